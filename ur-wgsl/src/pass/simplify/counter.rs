//! Finds the counters of a loop: the integer variables to which each iteration adds a step, once,
//! and that it goes on only below a bound. From them `simplify` takes ranges, the number of
//! iterations, and whether the loop ends.

use std::collections::HashMap;

use crate::ir::{Binary, Op, Stmt, StmtKind, Unary, Value, Var, ends_in_break, walk};

pub(super) struct Counter {
    pub(super) var: Var,
    /// The bound and the step, where they are computed before the loop.
    pub(super) bound: Option<Value>,
    pub(super) step: Option<Value>,
    /// Whether the loop also goes on where the counter equals its bound.
    pub(super) is_inclusive: bool,
    /// The condition of the branch that leaves the loop, and its value when the loop goes on.
    pub(super) test: (Value, bool),
}

/// The counters of the loop that has this body.
pub(super) fn find(body: &[Stmt]) -> Vec<Counter> {
    let mut sets = HashMap::<Var, usize>::new();
    walk(body, &mut |statement| {
        if let StmtKind::Set(var, _) = statement.kind {
            *sets.entry(var).or_default() += 1;
        }
    });
    let mut ops = HashMap::new();
    // The values that a variable has at the start of the iteration.
    let mut starts = HashMap::new();
    let (mut steps, mut tests) = (HashMap::new(), Vec::new());
    for statement in body {
        match &statement.kind {
            StmtKind::Let(value, op) => {
                ops.insert(*value, op);
                if let Op::Get(var) = op
                    && sets.get(var) == Some(&1)
                {
                    starts.insert(*value, *var);
                }
            }
            StmtKind::Set(var, next) if var.ty.is_integer() => {
                sets.remove(var);
                if let Some(&&Op::Binary(Binary::Add, start, step)) = ops.get(next)
                    && starts.get(&start) == Some(var)
                {
                    steps.insert(*var, step);
                }
            }
            StmtKind::If(condition, then, otherwise) => {
                let goes_on_if = [(otherwise, true), (then, false)];
                let leaving = goes_on_if.into_iter().filter(|(arm, _)| ends_in_break(arm));
                tests.extend(leaving.map(|(_, holds)| (*condition, holds)));
            }
            _ => {}
        }
    }
    let counter = |test: (Value, bool)| {
        let (mut condition, mut holds) = test;
        while let Some(&&Op::Unary(Unary::Not, opposite)) = ops.get(&condition) {
            (condition, holds) = (opposite, !holds);
        }
        let &&Op::Binary(Binary::Lt, left, right) = ops.get(&condition)? else { return None };
        let (start, bound) = if holds { (left, right) } else { (right, left) };
        let var = *starts.get(&start)?;
        let [bound, step] =
            [bound, *steps.get(&var)?].map(|value| (!ops.contains_key(&value)).then_some(value));
        Some(Counter { var, bound, step, is_inclusive: !holds, test })
    };
    tests.into_iter().filter_map(counter).collect()
}
