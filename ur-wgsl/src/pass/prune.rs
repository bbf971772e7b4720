//! Dead code elimination. A statement stays if it has an effect, or if one that stays depends on it:
//! on its value, or on the variable or private memory that it writes. Loops are never removed, as one
//! may be endless.

use std::collections::HashSet;
use std::mem;

use crate::ir::{Kernel, Op, Space, Stmt, StmtKind};

/// What the statements that stay depend on. Statements are numbered in the order of `ir::walk`.
struct Graph<'a> {
    kernel: &'a Kernel,
    /// For each node, the nodes that are needed if it is. Values, variables, memories and functions
    /// come first, then the statements.
    needs: Vec<Vec<usize>>,
}

impl Graph<'_> {
    fn var(&self, id: usize) -> usize {
        self.kernel.counts.values + id
    }

    fn memory(&self, id: usize) -> usize {
        self.var(self.kernel.counts.vars) + id
    }

    fn function(&self, index: usize) -> usize {
        self.memory(self.kernel.memories.len()) + index
    }

    /// Adds a list of the function that is the node `function`. `parent` is the statement around it.
    fn list(&mut self, list: &[Stmt], function: usize, parent: usize) {
        for statement in list {
            let own = self.needs.len();
            let mut needs = vec![parent];
            statement.kind.each_operand(&mut |operand| needs.extend(operand.id()));
            let is_private = |memory: usize| self.kernel.memories[memory].space == Space::Private;
            let needed_by = match &statement.kind {
                StmtKind::Let(_, Op::Atomic(..)) => Some(function),
                StmtKind::Let(value, op) => {
                    needs.extend(statement.address().map(|at| self.memory(at.memory)));
                    needs.extend(if let Op::Get(var) = op { Some(self.var(var.id)) } else { None });
                    value.id()
                }
                StmtKind::Set(var, _) => Some(self.var(var.id)),
                StmtKind::Store(at, _) if is_private(at.memory) => Some(self.memory(at.memory)),
                StmtKind::If(..) | StmtKind::Block(..) => None,
                &StmtKind::Call(callee) => {
                    needs.push(self.function(callee));
                    Some(function)
                }
                _ => Some(function),
            };
            self.needs.push(needs);
            needed_by.into_iter().for_each(|node| self.needs[node].push(own));
            statement.lists().into_iter().for_each(|inner| self.list(inner, function, own));
        }
    }
}

pub(super) fn prune(kernel: &mut Kernel) {
    kernel.bodies_mut().for_each(remove_overwritten);
    let mut graph = Graph { kernel, needs: Vec::new() };
    let entry_point = graph.function(kernel.functions.len());
    graph.needs.resize(entry_point + 1, Vec::new());
    for (index, body) in kernel.bodies().enumerate() {
        let function = graph.function(index);
        graph.list(body, function, function);
    }
    let (mut is_needed, mut pending) = (vec![false; graph.needs.len()], vec![entry_point]);
    while let Some(node) = pending.pop() {
        is_needed[node] = true;
        pending.append(&mut graph.needs[node]);
    }
    let mut statements = is_needed.into_iter().skip(entry_point + 1);
    kernel.bodies_mut().for_each(|body| retain(body, &mut statements));
}

fn retain(list: &mut Vec<Stmt>, is_needed: &mut impl Iterator<Item = bool>) {
    list.retain_mut(|statement| {
        let stays = is_needed.next() == Some(true);
        statement.lists_mut().for_each(|inner| retain(inner, is_needed));
        stays
    });
}

/// Removes each `Set` whose variable is set again before any `Get` or branch. Unrolling leaves many.
fn remove_overwritten(list: &mut Vec<Stmt>) {
    let mut overwritten = HashSet::new();
    list.reverse();
    list.retain_mut(|statement| {
        match &statement.kind {
            StmtKind::Set(var, _) => return overwritten.insert(*var),
            StmtKind::Let(_, Op::Get(var)) => _ = overwritten.remove(var),
            _ if statement.is_compound() => drop(mem::take(&mut overwritten)),
            _ => {}
        }
        statement.lists_mut().for_each(remove_overwritten);
        true
    });
    list.reverse();
}
