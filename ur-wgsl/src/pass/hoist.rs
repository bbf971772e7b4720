//! Moves what does not change between iterations out of loops. That lets `simplify` see a loop's bound
//! and step before it. Loads move too, which no driver's compiler may do for one under a branch.

use std::mem;

use crate::ir::{Binary, Kernel, Memory, Op, Stmt, StmtKind};

/// The most loads that leave one loop, as each then takes a register throughout.
const MAX_LOADS: usize = 8;

struct Hoister<'a> {
    memories: &'a [Memory],
    /// For each value, the number of loops around its definition.
    depths: Vec<usize>,
    /// For each loop around the current statement, what goes before it, and how many loads that has.
    hoisted: Vec<(Vec<Stmt>, usize)>,
}

pub(super) fn hoist(kernel: &mut Kernel) {
    let (memories, depths) = (kernel.memories.clone(), vec![0; kernel.counts.values]);
    let mut hoister = Hoister { memories: &memories, depths, hoisted: Vec::new() };
    kernel.bodies_mut().for_each(|body| hoister.list(body, false));
}

impl Hoister<'_> {
    /// `is_conditional` says that the list is not itself the body of the innermost loop.
    fn list(&mut self, list: &mut Vec<Stmt>, is_conditional: bool) {
        for mut statement in mem::take(list) {
            if let StmtKind::Loop(_, body) = &mut statement.kind {
                self.hoisted.push(Default::default());
                self.list(body, false);
                let (before, _) = self.hoisted.pop().unwrap_or_default();
                before.into_iter().for_each(|own| self.place(own, list, is_conditional));
            } else {
                statement.lists_mut().for_each(|inner| self.list(inner, true));
            }
            self.place(statement, list, is_conditional);
        }
    }

    /// Appends a statement to its list, or moves it before the innermost loop.
    fn place(&mut self, statement: Stmt, list: &mut Vec<Stmt>, is_conditional: bool) {
        let depth = self.hoisted.len();
        let (StmtKind::Let(value, op), Some((before, loads))) =
            (&statement.kind, self.hoisted.last_mut())
        else {
            return list.push(statement);
        };
        let operands = statement.operands();
        let is_invariant =
            operands.iter().filter_map(|own| own.id()).all(|id| self.depths[id] < depth);
        let can_move = match op {
            Op::Load(at) => {
                let memory = &self.memories[at.memory];
                let is_always_there = at.is_constant() && at.offset + at.bytes <= memory.bytes;
                memory.is_read_only() && is_always_there && *loads < MAX_LOADS
            }
            Op::Input(_) => true,
            // A branch may be what keeps the divisor from being zero, or the shift from being too far.
            Op::Binary(Binary::Div | Binary::Rem | Binary::Shl | Binary::Shr, _, right) => {
                !is_conditional && right.bits().is_some_and(|bits| bits < 1 << 31 && bits != 0)
            }
            _ => !is_conditional && op.is_pure(),
        };
        let moves = is_invariant && can_move;
        value.id().into_iter().for_each(|id| self.depths[id] = depth - usize::from(moves));
        *loads += usize::from(moves && matches!(op, Op::Load(_)));
        if moves { before } else { list }.push(statement);
    }
}
