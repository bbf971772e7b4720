//! Promotes small private memories to variables, which targets keep in registers. It runs after
//! lowering and again after unrolling. A memory is promoted only if one function accesses it, and
//! only at constant addresses.

use std::collections::{HashMap, HashSet};

use super::flow::Flow;
use crate::ir::{Address, Builder, Kernel, Memory, Op, Space, StmtKind, Ty, Value, walk};

/// The size of the largest memory that is promoted, in bytes. A GPU's item has about as many bytes of
/// registers.
const MAX_PROMOTED_BYTES: u32 = 1024;

/// For each value, whether it depends on an input or on memory outside the item, so that no unrolling
/// can make it a constant.
pub(super) fn unknown_values(kernel: &Kernel) -> Vec<bool> {
    let mut unknown = Vec::new();
    let is_own = |at: &Address| {
        matches!(kernel.memories[at.memory].space, Space::Private | Space::Constant(_))
    };
    kernel.walk(|statement| match &statement.kind {
        StmtKind::Let(_, Op::Load(at)) if is_own(at) => {}
        StmtKind::Let(value, Op::Load(_) | Op::Atomic(..) | Op::Input(_)) => {
            unknown.extend(value.id())
        }
        _ => {}
    });
    Flow::forward(kernel).reached_from(unknown)
}

/// For each memory, whether unrolling may let it be promoted: it is small and private, and no index into
/// it is unknown.
pub(super) fn promotable(kernel: &Kernel) -> Vec<bool> {
    let is_unknown = unknown_values(kernel);
    let mut promotable: Vec<_> = kernel.memories.iter().map(is_small_and_private).collect();
    kernel.walk(|statement| {
        if let Some(at) = statement.address() {
            promotable[at.memory] &=
                !at.indices.iter().filter_map(|(index, _)| index.id()).any(|id| is_unknown[id]);
        }
    });
    promotable
}

fn is_small_and_private(memory: &Memory) -> bool {
    memory.space == Space::Private && memory.bytes <= MAX_PROMOTED_BYTES
}

/// For each memory, whether it can be promoted.
pub(super) fn candidates(kernel: &Kernel) -> Vec<bool> {
    let mut chosen: Vec<_> = kernel.memories.iter().map(is_small_and_private).collect();
    let mut owners = vec![None; chosen.len()];
    for (function, body) in kernel.bodies().enumerate() {
        walk(body, &mut |statement| {
            if let Some(at) = statement.address() {
                let owner = *owners[at.memory].get_or_insert(function);
                chosen[at.memory] &= at.is_constant() && owner == function;
            }
        });
    }
    chosen.into_iter().zip(owners).map(|(chosen, owner)| chosen && owner.is_some()).collect()
}

pub(super) fn promote(kernel: &mut Kernel) {
    let chosen = candidates(kernel);
    if !chosen.contains(&true) {
        return;
    }
    // WGSL cannot reinterpret memory, so a cell has one type, except that an `F16` can be half of a pair.
    let mut pairs = HashSet::new();
    kernel.walk(|statement| {
        if let StmtKind::Let(value, Op::Load(at)) | StmtKind::Store(at, value) = &statement.kind
            && value.ty() == Ty::F16x2
        {
            pairs.insert((at.memory, at.offset));
        }
    });
    let (builder, mut vars) = (Builder::after(kernel.counts), HashMap::new());
    // The variable that holds a cell, and which half of it the cell is if it is not the whole.
    let mut place = |at: &Address, ty: Ty, is_load: bool| {
        let word = (at.memory, at.offset & !3);
        let (key, own) =
            if pairs.contains(&word) { (word, Ty::F16x2) } else { ((at.memory, at.offset), ty) };
        let is_new = !vars.contains_key(&key);
        let var = *vars.entry(key).or_insert_with(|| builder.unset_var(own));
        if is_new && (is_load || own != ty) {
            builder.set(var, builder.term(Value::Constant(own, 0)));
        }
        (var, (own != ty).then_some(at.offset % 4 / 2))
    };
    for body in kernel.bodies_mut() {
        builder.rewrite(body, &mut |kind| match kind {
            StmtKind::Let(value, Op::Load(at)) if chosen[at.memory] => {
                let op = match place(&at, value.ty(), true) {
                    (var, None) => Op::Get(var),
                    (var, Some(half)) => Op::Extract(builder.get(var).value, half),
                };
                builder.push(StmtKind::Let(value, op));
            }
            StmtKind::Store(at, value) if chosen[at.memory] => {
                match place(&at, value.ty(), false) {
                    (var, None) => builder.push(StmtKind::Set(var, value)),
                    (var, Some(half)) => {
                        let mut halves = [builder.term(value); 2];
                        halves[1 - half as usize] = builder.get(var).extract(1 - half);
                        builder.set(var, builder.construct(&halves));
                    }
                }
            }
            kind => builder.push(kind),
        });
    }
    kernel.counts = builder.counts();
}
