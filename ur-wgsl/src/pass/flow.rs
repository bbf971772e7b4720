//! The graph of how data flows through a kernel's values, variables and private memories, whatever the
//! order of its statements. `guard` follows it back from indices, and `simplify` forward from inputs.

use crate::ir::{Kernel, Op, Space, StmtKind};

/// A directed graph. Its first nodes are the kernel's values, by their ids.
pub(super) struct Flow {
    edges: Vec<Vec<usize>>,
}

impl Flow {
    /// The graph whose edges go from what is read to what is made of it.
    pub(super) fn forward(kernel: &Kernel) -> Self {
        let first_var = kernel.counts.values;
        let first_memory = first_var + kernel.counts.vars;
        let mut flow = Self { edges: vec![Vec::new(); first_memory + kernel.memories.len()] };
        let private =
            |id: usize| (kernel.memories[id].space == Space::Private).then_some(first_memory + id);
        kernel.walk(|statement| {
            let (target, extra) = match &statement.kind {
                StmtKind::Let(value, Op::Get(var)) => (value.id(), Some(first_var + var.id)),
                StmtKind::Let(value, Op::Load(at)) => (value.id(), private(at.memory)),
                StmtKind::Let(value, _) => (value.id(), None),
                StmtKind::Set(var, _) => (Some(first_var + var.id), None),
                StmtKind::Store(at, _) => (private(at.memory), None),
                _ => (None, None),
            };
            if let Some(target) = target {
                let operands = statement.operands().into_iter().filter_map(|operand| operand.id());
                operands.chain(extra).for_each(|source| flow.connect(source, target));
            }
        });
        flow
    }

    pub(super) fn reversed(self) -> Self {
        let mut reversed = Self { edges: vec![Vec::new(); self.edges.len()] };
        for (source, targets) in self.edges.into_iter().enumerate() {
            targets.into_iter().for_each(|target| reversed.connect(target, source));
        }
        reversed
    }

    pub(super) fn connect(&mut self, from: usize, to: usize) {
        self.edges[from].push(to);
    }

    /// For each node, whether a path leads to it from one of these.
    pub(super) fn reached_from(mut self, mut pending: Vec<usize>) -> Vec<bool> {
        let mut reached = vec![false; self.edges.len()];
        while let Some(node) = pending.pop() {
            reached[node] = true;
            pending.append(&mut self.edges[node]);
        }
        reached
    }
}
