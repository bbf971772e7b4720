//! Finds the regions that need not run for every batch. In a reduction, most items are idle between
//! most barriers, and a loop's counter is often all that a region changes.

use std::collections::HashMap;
use std::ptr;

use super::Plan;
use super::shape::Level;
use crate::ir::{Address, Binary, Input, Op, Stmt, StmtKind, Unary, Value, walk};

/// The batches for which a region must run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Batches {
    /// All of them.
    All,
    /// One, as every batch would do the same.
    First,
    /// Those up to the first that skips this `If` or guarded store. All later ones would skip it too, and the region
    /// does nothing else that differs between batches.
    While(*const Stmt),
}

/// For each function that is a region, the batches for which it must run.
pub(super) fn busy_batches(plan: &Plan<'_>) -> Vec<Batches> {
    let kernel = &plan.program.kernel;
    let mut sources = HashMap::new();
    for body in &kernel.functions {
        walk(body, &mut |statement| {
            if let StmtKind::Let(
                value,
                op @ (Op::Input(_) | Op::Binary(..) | Op::Unary(Unary::Bitcast, _)),
            ) = &statement.kind
            {
                sources.insert(*value, op);
            }
        });
    }
    let search = Search { plan, sources };
    kernel.functions.iter().map(|body| search.list(body, false)).collect()
}

struct Search<'a> {
    plan: &'a Plan<'a>,
    sources: HashMap<Value, &'a Op>,
}

impl Search<'_> {
    fn is_common(&self, value: Value) -> bool {
        self.plan.shapes.of(value).level() == Level::Group
    }

    fn is_item_index(&self, value: Value) -> bool {
        match self.sources.get(&value) {
            Some(&&Op::Unary(_, copied)) => self.is_item_index(copied),
            source => matches!(source, Some(Op::Input(Input::Item(_)))),
        }
    }

    /// Whether a condition that is false for one item is false for all later ones.
    fn is_monotonic(&self, condition: Value) -> bool {
        match self.sources.get(&condition) {
            Some(&&Op::Binary(Binary::Lt, index, bound)) => {
                self.is_item_index(index) && self.is_common(bound)
            }
            Some(&&Op::Binary(Binary::Eq, index, only)) => {
                self.is_item_index(index) && only.bits() == Some(0)
            }
            _ => false,
        }
    }

    fn list(&self, list: &[Stmt], in_loop: bool) -> Batches {
        list.iter()
            .map(|statement| self.statement(statement, in_loop))
            .fold(Batches::First, Batches::and)
    }

    fn statement(&self, statement: &Stmt, in_loop: bool) -> Batches {
        let (shapes, layout) = (&self.plan.shapes, &self.plan.layout);
        let is_harmless = match statement.kind {
            StmtKind::If(condition, _, ref otherwise) if !self.is_common(condition) => {
                let ends = otherwise.is_empty() && !in_loop && self.is_monotonic(condition);
                return if ends { Batches::While(ptr::from_ref(statement)) } else { Batches::All };
            }
            StmtKind::If(..) | StmtKind::Block(..) | StmtKind::Loop(..) => {
                let in_loop = in_loop || matches!(statement.kind, StmtKind::Loop(..));
                let [first, second] = statement.lists().map(|inner| self.list(inner, in_loop));
                return first.and(second);
            }
            StmtKind::Store(Address { guard: Some(guard), .. }, _)
                if !in_loop && self.is_monotonic(guard) =>
            {
                return Batches::While(ptr::from_ref(statement));
            }
            StmtKind::Let(_, Op::Atomic(..)) => false,
            StmtKind::Let(value, _) => {
                self.is_common(value) || value.id().is_some_and(|id| layout.values[id].is_none())
            }
            StmtKind::Set(var, _) => {
                shapes.of_var(var).level() == Level::Group || layout.vars[var.id].is_none()
            }
            StmtKind::Break(_) => true,
            _ => false,
        };
        if is_harmless { Batches::First } else { Batches::All }
    }
}

impl Batches {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::First, only) | (only, Self::First) => only,
            _ => Self::All,
        }
    }
}
