//! Removes what nothing reads. Loops stay, as one may never end.

use std::collections::HashMap;
use std::mem;

use crate::ir::{Kernel, Label, Op, Space, Stmt, walk};

/// For each variable, whether its value may still be read.
type Live = Vec<bool>;

struct Pruner {
    used: Vec<bool>,
    /// For each memory, whether a store to it can be seen.
    seen: Vec<bool>,
    exits: HashMap<Label, Live>,
    /// What is live at the top of each loop, as far as is known.
    heads: HashMap<Label, Live>,
    across_barriers: Live,
    grew: bool,
    removes: bool,
}

/// Says for each variable whether it holds a value across a barrier.
pub(crate) fn prune(kernel: &mut Kernel) -> Vec<bool> {
    let mut seen = Vec::from_iter(kernel.memories.iter().map(|it| it.space != Space::Private));
    walk(&kernel.body, &mut |statement| {
        if let Stmt::Let(_, Op::Load(at)) = statement {
            seen[at.memory] = true;
        }
    });
    let nothing = vec![false; kernel.counts.vars];
    let mut pruner = Pruner {
        used: vec![false; kernel.counts.values],
        seen,
        exits: HashMap::new(),
        heads: HashMap::new(),
        across_barriers: nothing.clone(),
        grew: true,
        removes: false,
    };
    while !pruner.removes {
        pruner.removes = !mem::take(&mut pruner.grew);
        pruner.list(&mut kernel.body, &mut nothing.clone());
    }
    pruner.across_barriers
}

/// Says whether `into` has grown.
fn unite(into: &mut Live, from: &Live) -> bool {
    into.iter_mut()
        .zip(from)
        .fold(false, |grew, (own, &other)| grew | (other & !mem::replace(own, *own | other)))
}

impl Pruner {
    /// Takes `live` from the end of the list to its start. Says whether any of it is needed.
    fn list(&mut self, list: &mut Vec<Stmt>, live: &mut Live) -> bool {
        let mut needed = Vec::from_iter(list.iter_mut().rev().map(|it| self.statement(it, live)));
        let any = needed.contains(&true);
        if self.removes {
            list.retain(|_| needed.pop() == Some(true));
        }
        any
    }

    fn statement(&mut self, statement: &mut Stmt, live: &mut Live) -> bool {
        let needed = match statement {
            Stmt::Let(value, op) => {
                let used = value.id().is_some_and(|id| self.used[id]);
                if let Op::Get(var) = op {
                    live[var.id] |= used;
                }
                used || matches!(op, Op::Atomic(..))
            }
            Stmt::Set(var, _) => mem::take(&mut live[var.id]),
            Stmt::Store(at, _) => self.seen[at.memory],
            Stmt::If(_, then, otherwise) => {
                let mut other = live.clone();
                let needed = self.list(then, live) | self.list(otherwise, &mut other);
                unite(live, &other);
                needed
            }
            Stmt::Block(label, body) => {
                self.exits.insert(*label, live.clone());
                let needed = self.list(body, live);
                self.exits.remove(label);
                needed
            }
            Stmt::Loop(label, body) => {
                let mut head = self.heads.remove(label).unwrap_or_else(|| vec![false; live.len()]);
                self.exits.insert(*label, mem::replace(live, head.clone()));
                self.list(body, live);
                self.grew |= unite(&mut head, live);
                self.heads.insert(*label, head);
                self.exits.remove(label);
                true
            }
            Stmt::Break(label) => {
                live.clone_from(&self.exits[label]);
                true
            }
            Stmt::Barrier { .. } => {
                unite(&mut self.across_barriers, live);
                true
            }
            Stmt::Converged(..) => true,
        };
        if needed {
            statement
                .operands()
                .iter()
                .filter_map(|it| it.id())
                .for_each(|id| self.used[id] = true);
        }
        needed
    }
}
