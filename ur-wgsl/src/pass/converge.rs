//! Works round PoCL, which sends every item down the first item's branches between a barrier that is
//! under a condition and the next. Each branch or block that has a barrier gets one at the end of each of
//! its lists, and one after it.
//!
//! All items must then reach those, so a break that follows a list's last barrier only records its label,
//! and is taken after them. An earlier break is taken by all items or none, as a barrier follows it.

use std::collections::BTreeSet;
use std::slice;

use crate::ir::{Builder, Kernel, Label, Stmt, StmtKind, Ty, Var, any, walk, walk_mut};

const BARRIER: StmtKind = StmtKind::Barrier { storage: false };

fn has_barrier(statement: &Stmt) -> bool {
    any(slice::from_ref(statement), |inner| matches!(inner.kind, StmtKind::Barrier { .. }))
}

pub(super) fn converge(kernel: &mut Kernel) {
    let builder = Builder::after(kernel.counts);
    // One more than the label of the break that is still to be taken, or zero.
    let pending = builder.unset_var(Ty::U32);
    let zero = builder.number(Ty::U32, 0);
    builder.rewrite(&mut kernel.body, &mut |kind| {
        let mut statement = builder.statement(kind);
        let own = match statement.kind {
            StmtKind::If(..) if has_barrier(&statement) => None,
            StmtKind::Block(label, _) if has_barrier(&statement) => Some(label),
            _ => return builder.append(statement),
        };
        let mut deferred = BTreeSet::new();
        statement.lists_mut().for_each(|list| defer_breaks(&builder, list, pending, &mut deferred));
        builder.append(statement);
        builder.push(BARRIER);
        for label in deferred {
            builder.when(builder.get(pending).eq(label as u32 + 1), || {
                builder.set(pending, zero);
                if own != Some(label) {
                    builder.push(StmtKind::Break(label));
                }
            });
        }
    });
    let first = builder.at(kernel.span, || builder.statement(StmtKind::Set(pending, zero.value)));
    kernel.body.insert(0, first);
    kernel.counts = builder.counts();
}

/// Makes all that follows the list's last barrier end at a new one, and adds the labels of the breaks
/// out of that part to `deferred`.
fn defer_breaks(
    builder: &Builder,
    list: &mut Vec<Stmt>,
    pending: Var,
    deferred: &mut BTreeSet<Label>,
) {
    let mut tail = list.split_off(list.iter().rposition(has_barrier).map_or(0, |last| last + 1));
    if tail.is_empty() {
        return;
    }
    let (end, mut inner) = (builder.label(), BTreeSet::new());
    walk(&tail, &mut |statement| {
        if let StmtKind::Block(label, _) | StmtKind::Loop(label, _) = statement.kind {
            inner.insert(label);
        }
    });
    let mut defer = |list: &mut Vec<Stmt>| {
        if let Some(Stmt { kind: StmtKind::Break(label), .. }) = list.last_mut()
            && !inner.contains(label)
        {
            let code = builder.number(Ty::U32, *label as u32 + 1).value;
            deferred.insert(std::mem::replace(label, end));
            list.insert(list.len() - 1, builder.statement(StmtKind::Set(pending, code)));
        }
    };
    walk_mut(&mut tail, &mut |statement| statement.lists_mut().for_each(&mut defer));
    defer(&mut tail);
    list.extend([StmtKind::Block(end, tail), BARRIER].map(|kind| builder.statement(kind)));
}
