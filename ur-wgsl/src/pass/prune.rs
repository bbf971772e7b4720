//! Dead code elimination, by a backward liveness analysis. It is the last step of `optimise`, and
//! also tells the host target which variables to spill at barriers. Loops are never removed, as one
//! may be endless.

use std::collections::HashMap;
use std::mem;

use crate::ir::{Kernel, Label, Op, Space, Stmt, StmtKind, walk};

/// For each variable, whether its value may still be read.
type Live = Vec<bool>;

struct Pruner {
    used: Vec<bool>,
    /// For each memory, whether a store to it can be observed.
    observable: Vec<bool>,
    exits: HashMap<Label, Live>,
    /// The variables that are live at the top of each loop, as known so far.
    heads: HashMap<Label, Live>,
    across_barriers: Live,
    changed: bool,
    removes: bool,
}

/// Removes dead statements. Returns for each variable whether it is live across a barrier.
pub(super) fn prune(kernel: &mut Kernel) -> Vec<bool> {
    let mut observable: Vec<_> =
        kernel.memories.iter().map(|memory| memory.space != Space::Private).collect();
    walk(&kernel.body, &mut |statement| {
        if let StmtKind::Let(_, Op::Load(at)) = &statement.kind {
            observable[at.memory] = true;
        }
    });
    let nothing = vec![false; kernel.counts.vars];
    let mut pruner = Pruner {
        used: vec![false; kernel.counts.values],
        observable,
        exits: HashMap::new(),
        heads: HashMap::new(),
        across_barriers: nothing.clone(),
        changed: true,
        removes: false,
    };
    while !pruner.removes {
        pruner.removes = !mem::take(&mut pruner.changed);
        pruner.list(&mut kernel.body, &mut nothing.clone());
    }
    pruner.across_barriers
}

/// Adds `from` to `into`, and returns whether `into` has changed.
fn union_into(into: &mut Live, from: &Live) -> bool {
    into.iter_mut()
        .zip(from)
        .fold(false, |changed, (own, &other)| changed | (other & !mem::replace(own, *own | other)))
}

impl Pruner {
    /// Updates `live` from the end of the list to its start. Returns whether any statement in the
    /// list is needed.
    fn list(&mut self, list: &mut Vec<Stmt>, live: &mut Live) -> bool {
        let mut needed: Vec<_> =
            list.iter_mut().rev().map(|statement| self.statement(statement, live)).collect();
        let any = needed.contains(&true);
        if self.removes {
            list.retain(|_| needed.pop() == Some(true));
        }
        any
    }

    fn statement(&mut self, statement: &mut Stmt, live: &mut Live) -> bool {
        let needed = match &mut statement.kind {
            StmtKind::Let(value, op) => {
                let used = value.id().is_some_and(|id| self.used[id]);
                if let Op::Get(var) = op {
                    live[var.id] |= used;
                }
                used || matches!(op, Op::Atomic(..))
            }
            StmtKind::Set(var, _) => mem::take(&mut live[var.id]),
            StmtKind::Store(at, _) => self.observable[at.memory],
            StmtKind::If(_, then, otherwise) => {
                let mut other = live.clone();
                let needed = self.list(then, live) | self.list(otherwise, &mut other);
                union_into(live, &other);
                needed
            }
            StmtKind::Block(label, body) => {
                self.exits.insert(*label, live.clone());
                let needed = self.list(body, live);
                self.exits.remove(label);
                needed
            }
            StmtKind::Loop(label, body) => {
                let mut head = self.heads.remove(label).unwrap_or_else(|| vec![false; live.len()]);
                self.exits.insert(*label, mem::replace(live, head.clone()));
                self.list(body, live);
                self.changed |= union_into(&mut head, live);
                self.heads.insert(*label, head);
                self.exits.remove(label);
                true
            }
            StmtKind::Break(label) => {
                live.clone_from(&self.exits[label]);
                true
            }
            StmtKind::Barrier { .. } => {
                union_into(&mut self.across_barriers, live);
                true
            }
            StmtKind::Converged(..) => true,
        };
        if needed {
            statement
                .operands()
                .iter()
                .filter_map(|operand| operand.id())
                .for_each(|id| self.used[id] = true);
        }
        needed
    }
}
