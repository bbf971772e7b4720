//! Orders the statements of a function, as Cranelift emits instructions in the order that it is given
//! them. `split` calls it on code with no barrier. No operation on the host can trap, so any pure one
//! may move to where more items run it.

use std::collections::HashSet;
use std::mem;

use crate::ir::{Memory, Op, Stmt, StmtKind};

pub(super) fn schedule(list: &mut Vec<Stmt>, memories: &[Memory]) {
    for mut statement in mem::take(list) {
        statement.lists_mut().for_each(|inner| schedule(inner, memories));
        if let StmtKind::Loop(_, body) = &mut statement.kind {
            hoist(body, list, memories);
        }
        list.push(statement);
    }
}

/// Moves what is the same in every iteration from a loop's body to the list before the loop.
fn hoist(body: &mut Vec<Stmt>, before: &mut Vec<Stmt>, memories: &[Memory]) {
    let mut changing = HashSet::new();
    before.extend(body.extract_if(.., |statement| {
        let StmtKind::Let(value, op) = &statement.kind else { return false };
        let can_move = match op {
            Op::Load(at) => {
                let memory = &memories[at.memory];
                let is_within = u64::from(at.offset) + u64::from(at.bytes) <= memory.bytes.into();
                at.is_constant() && is_within && memory.is_read_only()
            }
            _ => op.is_pure(),
        };
        let moves = can_move && !statement.operands().iter().any(|value| changing.contains(value));
        changing.extend((!moves).then_some(*value));
        moves
    }));
}
