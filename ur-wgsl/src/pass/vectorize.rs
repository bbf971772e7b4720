//! Merges loads, or stores, of neighbouring cells into one access of 4, 8 or 16 bytes. They must have
//! the same indices and guard, fill a range that is provably aligned, and have no conflicting access
//! between them. A merged load stands where the first was, and a merged store where the last was.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use super::{Accesses, Profile, alignment};
use crate::ir::{
    Address, Builder, Kernel, Memory, Op, Ordering, Space, Stmt, StmtKind, Term, Ty, Value,
};

#[derive(Clone, Copy)]
struct Cell {
    /// The index of its load or store in the list.
    statement: usize,
    value: Value,
    bytes: u32,
}

/// Accesses that differ only in their offsets, by which they are ordered.
type Cells = BTreeMap<u32, Cell>;

/// The accesses of one memory that later ones may still join, by their address without its offset.
#[derive(Default)]
struct Open {
    loads: HashMap<Address, Cells>,
    stores: Option<(Address, Cells)>,
}

/// One access that replaces several.
struct Merged {
    at: Address,
    is_store: bool,
    /// The cells, with their offsets from `at`.
    cells: Vec<(u32, Cell)>,
}

struct Vectorizer<'a> {
    builder: &'a Builder,
    memories: &'a [Memory],
    profile: &'a Profile,
    zeros: Vec<u32>,
}

pub(super) fn vectorize(kernel: &mut Kernel, profile: &Profile) {
    let (builder, memories) = (Builder::after(kernel.counts), kernel.memories.clone());
    let zeros = alignment::analyse(kernel);
    let vectorizer = Vectorizer { builder: &builder, memories: &memories, profile, zeros };
    kernel.bodies_mut().for_each(|body| vectorizer.list(body));
    kernel.counts = builder.counts();
}

impl Vectorizer<'_> {
    fn can_merge(&self, at: &Address) -> bool {
        at.ordering == Ordering::Plain
            && match self.memories[at.memory].space {
                Space::Buffer { .. } => true,
                Space::Workgroup => self.profile.accesses != Accesses::TypedInternal,
                _ => false,
            }
    }

    fn list(&self, list: &mut Vec<Stmt>) {
        let mut merged: Vec<_> = list.iter().map(|_| None).collect();
        let mut is_replaced = vec![false; list.len()];
        for (base, is_store, cells) in self.groups(list) {
            for access in self.merge(&base, is_store, cells) {
                let statements = access.cells.iter().map(|(_, cell)| cell.statement);
                statements.clone().for_each(|statement| is_replaced[statement] = true);
                let place = if is_store { statements.max() } else { statements.min() };
                merged[place.expect("it merges several cells")] = Some(access);
            }
        }
        (*list, ()) = self.builder.list(|| {
            for (index, mut statement) in mem::take(list).into_iter().enumerate() {
                statement.lists_mut().for_each(|inner| self.list(inner));
                match &merged[index] {
                    Some(access) => self.builder.at(statement.span, || self.emit(access)),
                    None if is_replaced[index] => {}
                    None => self.builder.append(statement),
                }
            }
        });
    }

    /// Finds the groups of accesses that may be moved together, each with whether they are stores.
    fn groups(&self, list: &[Stmt]) -> Vec<(Address, bool, Cells)> {
        let (mut open, mut groups) = (HashMap::<usize, Open>::new(), Vec::new());
        let mut close = |Open { loads, stores }| {
            groups.extend(loads.into_iter().map(|(base, cells)| (base, false, cells)));
            groups.extend(stores.map(|(base, cells)| (base, true, cells)));
        };
        for (index, statement) in list.iter().enumerate() {
            let (at, value, is_store) = match &statement.kind {
                StmtKind::Let(value, Op::Load(at)) if self.can_merge(at) => (at, *value, false),
                StmtKind::Store(at, value) if self.can_merge(at) => (at, *value, true),
                StmtKind::Let(..) | StmtKind::Set(..) | StmtKind::Store(..) => {
                    let ended = statement.address().and_then(|at| open.remove(&at.memory));
                    ended.into_iter().for_each(&mut close);
                    continue;
                }
                _ => {
                    mem::take(&mut open).into_values().for_each(&mut close);
                    continue;
                }
            };
            let base = Address { offset: 0, bytes: 0, ..at.clone() };
            let cell = Cell { statement: index, value, bytes: at.bytes };
            let own = open.entry(at.memory).or_default();
            let joins_stores = |(other, cells): &(Address, Cells)| {
                let before = cells.range(..at.offset + at.bytes).next_back();
                let is_apart = before.is_none_or(|(offset, cell)| offset + cell.bytes <= at.offset);
                is_store && *other == base && is_apart
            };
            if own.stores.as_ref().map_or(is_store, |stores| !joins_stores(stores)) {
                close(mem::take(own));
            }
            let cells = match is_store {
                true => &mut own.stores.get_or_insert_with(|| (base, Cells::new())).1,
                false => own.loads.entry(base).or_default(),
            };
            cells.entry(at.offset).or_insert(cell);
        }
        open.into_values().for_each(close);
        groups
    }

    /// The power of two that an address is a multiple of, without its offset.
    fn alignment(&self, base: &Address) -> u32 {
        let terms = base.indices.iter().map(|&(index, stride)| {
            let zeros = alignment::zeros_of(index, |id| self.zeros[id]) + stride.trailing_zeros();
            1 << zeros.min(4)
        });
        terms.fold(self.memories[base.memory].alignment, u32::min)
    }

    fn merge(&self, base: &Address, is_store: bool, mut cells: Cells) -> Vec<Merged> {
        let (alignment, mut merged) = (self.alignment(base), Vec::new());
        for bytes in [16, 8, 4].into_iter().filter(|&bytes| bytes <= alignment) {
            let starts = cells.keys().copied().filter(|offset| offset.is_multiple_of(bytes));
            for offset in starts.collect::<Vec<_>>() {
                let (mut filled, mut parts) = (0, Vec::new());
                while let (true, Some(&cell)) = (filled < bytes, cells.get(&(offset + filled))) {
                    parts.push((filled, cell));
                    filled += cell.bytes;
                }
                if filled == bytes && parts.len() > 1 {
                    parts.iter().for_each(|(part, _)| _ = cells.remove(&(offset + part)));
                    let at = Address { offset, bytes, ..base.clone() };
                    merged.push(Merged { at, is_store, cells: parts });
                }
            }
        }
        merged
    }

    fn emit(&self, Merged { at, is_store, cells }: &Merged) {
        let builder = self.builder;
        if *is_store {
            let words = pack(builder, cells);
            let whole = if let [word] = words[..] { word } else { builder.construct(&words) };
            return builder.store(at, whole);
        }
        let whole = builder.load(Ty::words(at.bytes), at);
        let word = |offset: u32| if at.bytes == 4 { whole } else { whole.extract(offset / 4) };
        for &(offset, Cell { value, bytes, .. }) in cells {
            let part = match (bytes, value.ty()) {
                (2, Ty::F16) => word(offset).bitcast(Ty::F16x2).extract(offset % 4 / 2),
                (2, _) => (word(offset) >> (offset % 4 * 8)) & 0xffff,
                (4, _) => word(offset),
                _ => builder.construct(&[word(offset), word(offset + 4)]),
            };
            builder.define(value, part);
        }
    }
}

/// The words that these neighbouring cells make up.
fn pack<'a>(builder: &'a Builder, cells: &[(u32, Cell)]) -> Vec<Term<'a>> {
    let mut words = Vec::new();
    for word in cells.chunk_by(|(a, _), (b, _)| a / 4 == b / 4) {
        let [first, last] = [0, word.len() - 1].map(|at| builder.term(word[at].1.value));
        match (word[0].1.bytes, first.ty()) {
            (2, Ty::F16) => words.push(builder.construct(&[first, last]).bitcast(Ty::U32)),
            (2, _) => words.push((first & 0xffff) | (last << 16)),
            (4, _) => words.push(first.bitcast(Ty::U32)),
            _ => words.extend([0, 1].map(|half| first.bitcast(Ty::U32x2).extract(half))),
        }
    }
    words
}
