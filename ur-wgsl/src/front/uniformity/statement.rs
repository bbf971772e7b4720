//! The uniformity of control flow. After a statement that can only be left at its end, the items
//! that entered it together are together again.

use super::Analysis;
use super::graph::Node;
use super::variables::Target;
use crate::front::tree::{Behaviour, Block, Expr, LocalId, Stmt, StmtKind};

impl Analysis<'_> {
    fn block(&mut self, block: &Block) {
        block.statements.iter().for_each(|statement| self.statement(statement));
    }

    /// Analyses a block whose end leads to `end`, and returns the control flow there.
    pub(super) fn arm(&mut self, block: &Block, end: Target) -> Node {
        let mark = self.variables.mark();
        self.block(block);
        if block.behaviour.contains(Behaviour::NEXT) {
            self.jump(Some(end));
        }
        self.variables.undo(mark);
        self.control
    }

    pub(super) fn jump(&mut self, target: Option<Target>) {
        if let Some(target) = target {
            self.variables.jump(target, &mut self.graph);
        }
    }

    /// The node of a value as it is in the current control flow.
    pub(super) fn value_here(&mut self, value: &Expr) -> Node {
        let node = self.expression(value);
        self.graph.join(node, self.control)
    }

    fn statement(&mut self, statement: &Stmt) {
        let before = self.control;
        match &statement.kind {
            StmtKind::Let(id, value) => self.values[*id] = self.value_here(value),
            StmtKind::Var(id, value) => {
                let node = self.value_here(value);
                self.variables.set(*id, node);
            }
            StmtKind::Assign(target, value) => {
                let (address, value) = (self.expression(target), self.expression(value));
                self.store(target, address, value);
            }
            StmtKind::Evaluate(value) => _ = self.expression(value),
            StmtKind::Block(block) => self.block(block),
            StmtKind::If(arms, otherwise) => self.branches(arms, otherwise),
            StmtKind::Switch(selector, clauses) => {
                let (selector, end) = (self.value_here(selector), self.variables.open());
                self.breaks.push(end);
                let after = self.graph.node([]);
                for clause in clauses {
                    self.control = selector;
                    let control = self.arm(&clause.body, end);
                    self.graph.edge(after, control);
                }
                self.breaks.pop();
                self.variables.close();
                self.control = after;
            }
            StmtKind::Loop { body, continuing, assigned } => {
                self.repeat(body, continuing, assigned)
            }
            StmtKind::Break => self.jump(self.breaks.last().copied()),
            StmtKind::Continue => self.jump(self.continues.last().copied()),
            StmtKind::Return(value) => {
                if let Some(value) = value {
                    let node = self.value_here(value);
                    self.graph.edge(self.result, node);
                }
                self.jump(Some(self.exit));
            }
        }
        if statement.behaviour == Behaviour::NEXT {
            self.control = before;
        }
    }

    /// Each `else if` counts as an `if` inside an `else`.
    fn branches(&mut self, arms: &[(Expr, Block)], otherwise: &Block) {
        let (end, mut flows) = (self.variables.open(), Vec::new());
        for (condition, block) in arms {
            let (before, condition) = (self.control, self.value_here(condition));
            self.control = condition;
            flows.push((before, self.arm(block, end), block.behaviour));
            self.control = condition;
        }
        let (mut after, mut behaviour) = (self.arm(otherwise, end), otherwise.behaviour);
        for (before, own_end, own) in flows.into_iter().rev() {
            behaviour |= own;
            after =
                if behaviour == Behaviour::NEXT { before } else { self.graph.join(after, own_end) };
        }
        self.variables.close();
        self.control = after;
    }

    fn repeat(&mut self, body: &Block, continuing: &Block, assigned: &[LocalId]) {
        let (exit, start) = (self.variables.open(), self.graph.node([self.control]));
        let heads: Vec<_> =
            assigned.iter().map(|&id| (id, self.graph.node([self.variables.get(id)]))).collect();
        heads.iter().for_each(|&(id, head)| self.variables.set(id, head));
        self.control = start;

        let next = self.variables.open();
        self.breaks.push(exit);
        self.continues.push(next);
        self.arm(body, next);
        self.continues.pop();
        self.variables.close();
        if body.behaviour.intersects(Behaviour::NEXT | Behaviour::CONTINUE) {
            self.block(continuing);
            heads.iter().for_each(|&(id, head)| self.graph.edge(head, self.variables.get(id)));
            self.graph.edge(start, self.control);
        }
        self.breaks.pop();
        self.variables.close();
    }
}
