//! Restricts control flow to what Vulkan's SPIR-V allows: a `Break` leaves only the innermost block or
//! loop, or the function. Afterwards each body is one block, and a break to that is a return.
//!
//! Most blocks become nested branches. A break across several levels sets a variable to its label, and
//! each level in between passes it on.

use std::collections::BTreeSet;
use std::mem;

use crate::ir::{
    Builder, Kernel, Label, Stmt, StmtKind, Ty, Var, breaks_to, ends_in_break, walk_mut,
};

/// How deep the branches that replace one block may nest. A longer `else if` chain keeps its block.
const MAX_DEPTH: usize = 24;

pub(super) fn structure(kernel: &mut Kernel) {
    let (builder, span) = (Builder::after(kernel.counts), kernel.span);
    for body in kernel.bodies_mut() {
        let end = builder.label();
        absorb_last_blocks(body, end);
        remove_blocks(body);
        let (list, ()) = builder.at(span, || {
            builder.list(|| {
                let pending = builder.var(builder.number(Ty::U32, 0));
                let mut levels = Levels { builder: &builder, pending, end };
                levels.list(body, end, &mut BTreeSet::new());
                mem::take(body).into_iter().for_each(|statement| builder.append(statement));
            })
        });
        *body = vec![Stmt { kind: StmtKind::Block(end, list), span }];
    }
    kernel.counts = builder.counts();
}

/// Dissolves the blocks that end where the block `label` does, whose list this is.
fn absorb_last_blocks(list: &mut Vec<Stmt>, label: Label) {
    while let Some(last) = list.pop_if(|last| matches!(last.kind, StmtKind::Block(..))) {
        let StmtKind::Block(inner, mut body) = last.kind else {
            unreachable!("it was just matched")
        };
        walk_mut(&mut body, &mut |statement| match &mut statement.kind {
            StmtKind::Break(target) if *target == inner => *target = label,
            _ => {}
        });
        list.append(&mut body);
    }
}

fn remove_blocks(list: &mut Vec<Stmt>) {
    for mut statement in mem::take(list) {
        if let StmtKind::Block(label, body) = &mut statement.kind {
            absorb_last_blocks(body, *label);
        }
        statement.lists_mut().for_each(remove_blocks);
        if let StmtKind::Block(label, body) = &mut statement.kind {
            remove_last_breaks(body, *label, MAX_DEPTH);
            if !breaks_to(body, *label) {
                list.append(body);
            } else {
                list.push(statement);
            }
        } else {
            list.push(statement);
        }
        if ends_in_break(list) {
            break;
        }
    }
}

/// Removes breaks to `label` from a list after which that block ends: `if c { a; break } b` becomes
/// `if c { a } else { b }`.
fn remove_last_breaks(list: &mut Vec<Stmt>, label: Label, depth: usize) {
    let is_break =
        |statement: &Stmt| matches!(statement.kind, StmtKind::Break(own) if own == label);
    let leaves = |arm: &[Stmt]| arm.last().is_some_and(is_break);
    list.pop_if(|last| is_break(last));
    let first = list.iter().position(|statement| {
        matches!(&statement.kind, StmtKind::If(_, then, otherwise) if leaves(then) || leaves(otherwise))
    });
    let (mut rest, depth) = match (first, depth.checked_sub(1)) {
        (Some(first), Some(depth)) => (list.split_off(first + 1), depth),
        _ => (Vec::new(), depth),
    };
    if let Some(Stmt { kind: StmtKind::If(_, then, otherwise), .. }) = list.last_mut() {
        for arm in [then, otherwise] {
            if !ends_in_break(arm) {
                arm.append(&mut rest);
            }
            remove_last_breaks(arm, label, depth);
        }
    }
}

struct Levels<'a> {
    builder: &'a Builder,
    /// One more than the label of the break that is being passed on, or zero.
    pending: Var,
    end: Label,
}

impl Levels<'_> {
    /// Rewrites a list whose innermost block or loop is `own`. Adds to `escapes` the labels beyond
    /// that which it breaks to.
    fn list(&mut self, list: &mut Vec<Stmt>, own: Label, escapes: &mut BTreeSet<Label>) {
        let builder = self.builder;
        (*list, ()) = builder.list(|| {
            for statement in mem::take(list) {
                builder.at(statement.span, || self.statement(statement.kind, own, escapes));
            }
        });
    }

    fn statement(&mut self, mut kind: StmtKind, own: Label, escapes: &mut BTreeSet<Label>) {
        let (builder, pending) = (self.builder, self.pending);
        let code = |label: Label| builder.number(Ty::U32, label as u32 + 1);
        let mut inner_escapes = BTreeSet::new();
        match &mut kind {
            StmtKind::Break(target) if ![own, self.end].contains(target) => {
                builder.set(pending, code(*target));
                escapes.insert(mem::replace(target, own));
            }
            StmtKind::If(_, then, otherwise) => {
                [then, otherwise].into_iter().for_each(|arm| self.list(arm, own, escapes));
            }
            StmtKind::Block(label, body) | StmtKind::Loop(label, body) => {
                self.list(body, *label, &mut inner_escapes);
            }
            _ => {}
        }
        builder.push(kind);
        if inner_escapes.is_empty() {
            return;
        }
        let target = builder.get(pending);
        builder.when(!target.eq(0), || {
            if inner_escapes.remove(&own) {
                builder.set(pending, target.eq(code(own)).select(target.constant(0), target));
            }
            builder.push(StmtKind::Break(own));
        });
        escapes.append(&mut inner_escapes);
    }
}
