//! Simplifies loads and stores: drops the guards that are decided, moves constants into offsets, and
//! reuses what was loaded or stored before. A memory gets a new version whenever it may have changed.

use super::Simplifier;
use super::facts::Key;
use super::range::Range;
use crate::ir::{Address, Op, Ordering, Space, Stmt, StmtKind, Ty, Value, walk};

/// Numbers the states of each memory. Versions are never rolled back, so a load is not reused after
/// a branch that may have written its memory.
#[derive(Default)]
pub(super) struct Versions {
    each: Vec<usize>,
    /// The last version at which any memory may have changed.
    all: usize,
    last: usize,
}

impl Versions {
    pub(super) fn new(memories: usize) -> Self {
        Self { each: vec![0; memories], ..Self::default() }
    }

    /// Records the changes that this statement, without its nested lists, may make or reveal.
    pub(super) fn record(&mut self, statement: &Stmt) {
        self.last += 1;
        match (&statement.kind, statement.address()) {
            (StmtKind::Barrier { .. } | StmtKind::SubgroupBarrier | StmtKind::Call(_), _) => {
                self.all = self.last;
            }
            (_, Some(at)) if statement.writes_memory() => self.each[at.memory] = self.last,
            _ => {}
        }
    }

    pub(super) fn record_all(&mut self, list: &[Stmt]) {
        walk(list, &mut |statement| self.record(statement));
    }
}

impl Simplifier<'_> {
    /// Simplifies an address, whose operands are simplified already. Returns false if the access
    /// never happens.
    pub(super) fn address(&self, at: &mut Address) -> bool {
        if at.guard == Some(Value::FALSE) {
            return false;
        }
        at.guard.take_if(|guard| *guard == Value::TRUE);
        for (index, stride) in std::mem::take(&mut at.indices) {
            *at = match self.facts.split_constant(index) {
                Some((rest, constant)) => {
                    at.indexed(Value::word(constant), stride).indexed(rest, stride)
                }
                None => at.indexed(index, stride),
            };
        }
        // An earlier run may have removed the guard under a condition that this one finds false.
        let memory = &self.kernel.memories[at.memory];
        memory.is_buffer() || at.offset + at.bytes <= memory.bytes
    }

    fn cell(&self, ty: Ty, at: &Address) -> Key {
        let version = match self.kernel.memories[at.memory].is_read_only() {
            true => 0,
            false => self.versions.each[at.memory].max(self.versions.all),
        };
        Key::Cell(ty, at.clone(), version)
    }

    pub(super) fn load(&mut self, ty: Ty, mut at: Address) -> Value {
        if !self.address(&mut at) {
            return Value::Constant(ty, 0);
        }
        let memory = &self.kernel.memories[at.memory];
        if memory.is_read_only() && at.ordering == Ordering::Atomic {
            at.ordering = Ordering::Plain;
        }
        if let (Space::Constant(data), true) = (&memory.space, at.is_constant()) {
            let cell = &data[at.offset as usize..][..at.bytes as usize];
            return Value::Constant(
                ty,
                cell.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            );
        }
        let range = if at.bytes == 2 { Range::up_to(0xffff) } else { Range::ALL };
        let value = match at.ordering {
            Ordering::Plain => self.reuse_or_emit(self.cell(ty, &at), ty, Op::Load(at)),
            _ => self.emit(ty, Op::Load(at)),
        };
        self.facts.restrict(value, range);
        value
    }

    /// Emits a store, whose change to the memory's version is recorded already.
    pub(super) fn store(&mut self, mut at: Address, value: Value) {
        if !self.address(&mut at) {
            return;
        }
        if at.guard.is_none() && at.ordering == Ordering::Plain && at.bytes == value.ty().bytes() {
            self.facts.set(self.cell(value.ty(), &at), Some(value));
        }
        self.cost += usize::from(!self.is_register(&at));
        self.push(StmtKind::Store(at, value));
    }

    /// Whether the cell is likely to become a variable.
    pub(super) fn is_register(&self, at: &Address) -> bool {
        at.is_constant() && self.is_promotable[at.memory]
    }
}
