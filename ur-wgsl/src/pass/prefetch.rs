//! Loads a loop's next tile while this one is in use. In a loop that copies a tile from a buffer to workgroup memory
//! and then waits at a barrier, every item would otherwise wait for memory at the same time.
//!
//! The loads move to the iteration before, and into variables. They run only if that is not the last, so the kernel
//! makes the same accesses as it did.

use std::collections::{HashMap, HashSet};
use std::slice;

use super::Profile;
use crate::ir::{
    Address, Binary, Builder, Kernel, Label, Memory, Op, Space, Stmt, StmtKind, Ty, Unary, Value,
    Var, any, assigned, walk,
};

pub(super) fn prefetch(kernel: &mut Kernel, profile: &Profile) {
    let (builder, memories) = (&Builder::after(kernel.counts), &kernel.memories);
    builder.rewrite(&mut kernel.body, &mut |mut kind| {
        if let StmtKind::Loop(label, body) = &mut kind
            && let Some(tiled) = TileLoop::find(builder, memories, *label, body)
            && (1..=profile.prefetch_bytes).contains(&tiled.bytes())
            && let Some(new) = tiled.load_ahead()
        {
            *body = new;
        }
        builder.push(kind);
    });
    kernel.counts = builder.counts();
}

/// A loop that is left only at its start, and that fills workgroup memory before a barrier.
struct TileLoop<'a> {
    builder: &'a Builder,
    body: &'a [Stmt],
    /// The conditions of its exits, each with its value when the loop goes on.
    tests: Vec<(Value, bool)>,
    /// The loads whose values are stored to workgroup memory.
    loads: Vec<(Value, &'a Address)>,
    /// The barrier's index in the body.
    barrier: usize,
}

/// The copies of a body's values for one iteration. Those that cannot be computed ahead have none.
struct Copies(HashMap<Value, Option<Value>>);

impl Copies {
    fn of(&self, value: Value) -> Option<Value> {
        self.0.get(&value).copied().unwrap_or(Some(value))
    }

    fn operation(&self, op: &Op) -> Option<Op> {
        let (mut copy, mut is_known) = (op.clone(), true);
        copy.each_operand_mut(&mut |operand| match self.of(*operand) {
            Some(value) => *operand = value,
            None => is_known = false,
        });
        is_known.then_some(copy)
    }
}

/// Whether it is integer arithmetic that is defined for any operands, as it also runs after the last iteration.
fn can_run_ahead(ty: Ty, op: &Op) -> bool {
    match op {
        Op::Binary(Binary::Div | Binary::Rem | Binary::Shl | Binary::Shr, _, right) => {
            ty.is_integer() && right.bits().is_some_and(|bits| (1..1 << 31).contains(&bits))
        }
        Op::Binary(..) | Op::Select(..) | Op::Input(_) => !ty.is_float(),
        _ => matches!(op, Op::Unary(Unary::Not | Unary::Bitcast, _)),
    }
}

/// Whether a `Break` in the statement goes to a block or loop around it.
fn is_left(statement: &Stmt) -> bool {
    let (mut inner, mut is_left) = (HashSet::new(), false);
    walk(slice::from_ref(statement), &mut |own| match own.kind {
        StmtKind::Block(label, _) | StmtKind::Loop(label, _) => _ = inner.insert(label),
        StmtKind::Break(label) => is_left |= !inner.contains(&label),
        _ => {}
    });
    is_left
}

impl<'a> TileLoop<'a> {
    fn find(
        builder: &'a Builder,
        memories: &[Memory],
        label: Label,
        body: &'a [Stmt],
    ) -> Option<Self> {
        let staged = |statement: &Stmt| match &statement.kind {
            StmtKind::Store(at, value) if memories[at.memory].space == Space::Workgroup => {
                Some(*value)
            }
            _ => None,
        };
        let first_store = body.iter().position(|statement| staged(statement).is_some())?;
        let is_barrier = |statement: &Stmt| matches!(statement.kind, StmtKind::Barrier { .. });
        let barrier = first_store + body[first_store..].iter().position(is_barrier)?;

        let is_exit =
            |arm: &[Stmt]| matches!(arm, [Stmt { kind: StmtKind::Break(to), .. }] if *to == label);
        let (mut tests, mut start) = (Vec::new(), 0);
        for (index, statement) in body.iter().enumerate().filter(|(_, own)| is_left(own)) {
            tests.push(match &statement.kind {
                StmtKind::If(test, then, arm) if then.is_empty() && is_exit(arm) => (*test, true),
                StmtKind::If(test, arm, rest) if rest.is_empty() && is_exit(arm) => (*test, false),
                _ => return None,
            });
            start = index;
        }

        let (mut is_staged, mut loads) = (HashSet::new(), Vec::new());
        for statement in body.get(start..barrier)?.iter().rev() {
            match &statement.kind {
                StmtKind::Let(value, _) if !is_staged.contains(value) => {}
                StmtKind::Let(value, Op::Load(at)) if memories[at.memory].is_read_only() => {
                    loads.push((*value, at));
                }
                StmtKind::Let(_, op) if op.is_pure() => is_staged.extend(statement.operands()),
                _ => is_staged.extend(staged(statement)),
            }
        }
        loads.reverse();
        // Beside an inner loop, one wait for memory is little.
        let is_long = any(body, |statement| matches!(statement.kind, StmtKind::Loop(..)));
        (!is_long).then_some(Self { builder, body, tests, loads, barrier })
    }

    fn bytes(&self) -> u32 {
        self.loads.iter().map(|(_, at)| at.bytes).sum()
    }

    /// Appends the body's arithmetic, for an iteration at whose start the variables have these values.
    /// `prune` removes what is not needed of it.
    fn copy(&self, at_start: impl Fn(Var) -> Option<Value>) -> Copies {
        let (mut copies, mut changed) = (Copies(HashMap::new()), HashSet::new());
        for statement in self.body {
            let StmtKind::Let(value, op) = &statement.kind else {
                changed.extend(assigned(slice::from_ref(statement)));
                continue;
            };
            let copy = self.builder.at(statement.span, || match op {
                Op::Get(var) if !changed.contains(var) => at_start(*var),
                _ if can_run_ahead(value.ty(), op) => {
                    copies.operation(op).map(|op| self.builder.emit(value.ty(), op).value)
                }
                _ => None,
            });
            copies.0.insert(*value, copy);
        }
        copies
    }

    /// Appends the arithmetic of the iteration that starts here.
    fn copy_this_iteration(&self) -> Copies {
        self.copy(|var| Some(self.builder.get(var).value))
    }

    /// Appends, at the start of an iteration, the arithmetic of the next.
    fn copy_next_iteration(&self) -> Copies {
        let (now, mut at_end) = (self.copy_this_iteration(), HashMap::new());
        for statement in self.body {
            match statement.kind {
                StmtKind::Set(var, value) => _ = at_end.insert(var, now.of(value)),
                _ => at_end
                    .extend(assigned(slice::from_ref(statement)).iter().map(|&var| (var, None))),
            }
        }
        self.copy(|var| at_end.get(&var).copied().unwrap_or(Some(self.builder.get(var).value)))
    }

    /// Appends the loads of an iteration, if all their operands are known.
    fn load(&self, iteration: &Copies, vars: &HashMap<Value, Var>) -> Option<()> {
        let builder = self.builder;
        let mut runs = builder.term(Value::TRUE);
        for &(test, goes_on) in &self.tests {
            let test = builder.term(iteration.of(test)?);
            runs = runs & if goes_on { test } else { !test };
        }
        for &(value, at) in &self.loads {
            let mut load = iteration.operation(&Op::Load(at.clone()))?;
            if let Op::Load(Address { guard, .. }) = &mut load {
                *guard = Some((runs & guard.unwrap_or(Value::TRUE)).value);
            }
            builder.set(vars[&value], builder.emit(value.ty(), load));
        }
        Some(())
    }

    /// Appends the first iteration's loads and returns the new body, or does neither.
    fn load_ahead(&self) -> Option<Vec<Stmt>> {
        let builder = self.builder;
        let vars: HashMap<_, _> =
            self.loads.iter().map(|&(value, _)| (value, builder.unset_var(value.ty()))).collect();
        let (mut body, next) = builder.list(|| self.copy_next_iteration());
        let (mut ahead, is_known) = builder.list(|| self.load(&next, &vars));
        is_known?;
        self.load(&self.copy_this_iteration(), &vars)?;
        for (index, statement) in self.body.iter().enumerate() {
            if index == self.barrier {
                body.append(&mut ahead);
            }
            body.push(match statement.kind {
                StmtKind::Let(value, _) if let Some(&var) = vars.get(&value) => {
                    Stmt { kind: StmtKind::Let(value, Op::Get(var)), span: statement.span }
                }
                _ => statement.clone(),
            });
        }
        Some(body)
    }
}
