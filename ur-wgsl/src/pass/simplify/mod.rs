//! The main optimisation: one forward walk that inlines calls, folds constants, reuses common values,
//! unrolls short loops and removes the bounds checks that it can prove needless. It learns from the
//! condition of a branch, and never from the end of a loop, which some drivers cut short.

mod algebra;
mod counter;
mod facts;
mod fold;
mod loops;
mod memory;
mod range;

use std::collections::BTreeSet;
use std::mem;

use self::facts::{Facts, Key, Mark};
use self::memory::Versions;
use super::{Profile, promote};
use crate::ir::{
    Counts, Kernel, Label, MatrixOp, Op, Span, Stmt, StmtKind, Ty, Unary, Value, Var, assigned,
    breaks_to, walk,
};

/// The number of statements that all attempts at unrolling may visit together. It bounds both time
/// and code growth.
const FUEL: usize = 200_000;
/// A kernel of up to this many statements after inlining keeps no function.
const MAX_INLINED_KERNEL: usize = 30_000;
/// A function of up to this many statements after inlining is always inlined.
const MAX_INLINED_FUNCTION: usize = 100;

/// Which loops a run unrolls.
#[derive(Clone, Copy)]
pub(super) enum Unrolling {
    Never,
    /// Those that are known to end soon.
    Fully,
    /// Small ones, several iterations at a time.
    Partly,
}

enum Flow {
    FallsThrough,
    Exits,
    /// The loop that is being unrolled may or may not end here, so it cannot be unrolled.
    CannotUnroll,
}

struct Simplifier<'a> {
    kernel: &'a Kernel,
    profile: &'a Profile,
    /// For each function, whether calls of it stay.
    is_kept: Vec<bool>,
    /// For each memory, whether unrolling may let it become variables.
    is_promotable: Vec<bool>,
    out: Vec<Stmt>,
    /// The span of the old statement that is being simplified.
    span: Span,
    /// The replacement of each old value, by its id.
    values: Vec<Value>,
    /// The replacement of each old label.
    labels: Vec<Label>,
    label_count: usize,
    facts: Facts,
    versions: Versions,
    finite_loops: BTreeSet<Label>,
    unrolls: Unrolling,
    /// While a loop is partly unrolled, the old condition of its exit, and the value that it has.
    assumed: Option<(Value, bool)>,
    /// The number of branches and loops around the current statement.
    depth: usize,
    /// The loop that is being unrolled, and the depth of its body.
    unrolling: Option<(Label, usize)>,
    /// The number of statements so far that are likely to become instructions.
    cost: usize,
    fuel: usize,
}

pub(super) fn simplify(kernel: &mut Kernel, profile: &Profile, unrolls: Unrolling) {
    let mut simplifier = Simplifier {
        kernel,
        profile,
        is_kept: kept_functions(kernel, profile),
        is_promotable: promote::promotable(kernel),
        out: Vec::new(),
        span: kernel.span,
        values: vec![Value::FALSE; kernel.counts.values],
        labels: vec![0; kernel.counts.labels],
        label_count: 0,
        facts: Facts::default(),
        versions: Versions::new(kernel.memories.len()),
        finite_loops: BTreeSet::new(),
        unrolls,
        assumed: None,
        depth: 0,
        unrolling: None,
        cost: 0,
        fuel: FUEL,
    };
    let mut bodies = Vec::new();
    for (index, body) in kernel.bodies().enumerate() {
        let is_needed = simplifier.is_kept.get(index) != Some(&false);
        bodies.push(if is_needed {
            simplifier.nested(|this| this.list(body)).0
        } else {
            Vec::new()
        });
    }
    let keeps_any = simplifier.is_kept.contains(&true);
    let (values, labels) = (simplifier.facts.count(), simplifier.label_count);
    kernel.finite_loops = simplifier.finite_loops;
    kernel.counts = Counts { values, labels, ..kernel.counts };
    kernel.body = bodies.pop().unwrap_or_default();
    kernel.functions = if keeps_any { bodies } else { Vec::new() };
}

/// Decides for each function whether it stays one. Inlined code is faster, as it keeps its arguments
/// in registers, but takes longer to compile.
fn kept_functions(kernel: &Kernel, profile: &Profile) -> Vec<bool> {
    let mut sizes: Vec<usize> = Vec::new();
    for body in kernel.bodies() {
        let mut size = 0_usize;
        walk(body, &mut |statement| match statement.kind {
            StmtKind::Call(callee) => size = size.saturating_add(sizes[callee]),
            _ => size = size.saturating_add(1),
        });
        sizes.push(size);
    }
    let is_large = sizes.pop() > Some(MAX_INLINED_KERNEL) && profile.has_calls;
    sizes.into_iter().map(|size| is_large && size > MAX_INLINED_FUNCTION).collect()
}

impl Simplifier<'_> {
    fn push(&mut self, kind: StmtKind) {
        self.out.push(Stmt { kind, span: self.span });
    }

    fn emit(&mut self, ty: Ty, op: Op) -> Value {
        self.cost += match &op {
            Op::Get(_) | Op::Extract(..) | Op::Construct(_) | Op::Unary(Unary::Bitcast, _) => 0,
            Op::Load(at) if self.is_register(at) => 0,
            _ => 1,
        };
        let value = self.facts.define(ty, op.clone());
        self.push(StmtKind::Let(value, op));
        value
    }

    fn reuse_or_emit(&mut self, key: Key, ty: Ty, op: Op) -> Value {
        self.facts.get(&key).unwrap_or_else(|| {
            let value = self.emit(ty, op);
            self.facts.set(key, Some(value));
            value
        })
    }

    fn get(&mut self, var: Var) -> Value {
        self.reuse_or_emit(Key::Content(var), var.ty, Op::Get(var))
    }

    /// The replacement of an old value.
    fn value(&self, old: Value) -> Value {
        self.facts.resolve(old.id().map_or(old, |id| self.values[id]))
    }

    fn rename(&mut self, old: Label) -> Label {
        self.labels[old] = self.label_count;
        self.label_count += 1;
        self.labels[old]
    }

    fn forget_assigned(&mut self, list: &[Stmt]) {
        assigned(list).into_iter().for_each(|var| self.facts.set(Key::Content(var), None));
    }

    fn list(&mut self, list: &[Stmt]) -> Flow {
        for statement in list {
            self.fuel = self.fuel.saturating_sub(self.unrolling.is_some().into());
            let outer = mem::replace(&mut self.span, statement.span);
            let flow = self.statement(statement);
            self.span = outer;
            match flow {
                Flow::FallsThrough => {}
                flow => return flow,
            }
        }
        Flow::FallsThrough
    }

    /// Makes a list that may run never or many times. `fill` emits its statements.
    fn nested(&mut self, fill: impl FnOnce(&mut Self) -> Flow) -> (Vec<Stmt>, Flow) {
        let (outer, mark) = (mem::take(&mut self.out), self.facts.mark());
        self.depth += 1;
        let flow = fill(self);
        self.depth -= 1;
        self.facts.roll_back(mark);
        (mem::replace(&mut self.out, outer), flow)
    }

    fn statement(&mut self, statement: &Stmt) -> Flow {
        self.versions.record(statement);
        match &statement.kind {
            StmtKind::If(condition, then, otherwise) => {
                if let Some((_, holds)) = self.assumed.filter(|(own, _)| own == condition) {
                    self.facts.assume(self.value(*condition), holds);
                    return self.list(if holds { then } else { otherwise });
                }
                return self.branch(self.value(*condition), then, otherwise);
            }
            StmtKind::Block(old, body) => {
                let (start, mark, label) = (self.out.len(), self.facts.mark(), self.rename(*old));
                let flow = self.list(body);
                return self.close(label, start, mark, flow);
            }
            StmtKind::Loop(old, body) => return self.repeat(*old, body),
            StmtKind::Break(old) => {
                let label = self.labels[*old];
                if self.unrolling.is_some_and(|(own, depth)| own == label && depth != self.depth) {
                    return Flow::CannotUnroll;
                }
                self.push(StmtKind::Break(label));
                return Flow::Exits;
            }
            &StmtKind::Call(function) if !self.is_kept[function] => {
                return self.list(&self.kernel.functions[function]);
            }
            kind => {
                let mut kind = kind.clone();
                kind.each_operand_mut(&mut |operand| *operand = self.value(*operand));
                self.simple_statement(kind);
            }
        }
        Flow::FallsThrough
    }

    /// Simplifies a statement that has no nested list, and whose operands are replaced already.
    fn simple_statement(&mut self, kind: StmtKind) {
        match kind {
            StmtKind::Let(old, op) => {
                let new = self.evaluate(old.ty(), op);
                old.id().into_iter().for_each(|id| self.values[id] = new);
            }
            StmtKind::Set(var, value) => {
                self.push(kind);
                self.facts.set(Key::Content(var), Some(value));
            }
            StmtKind::Store(at, value) => self.store(at, value),
            _ => {
                self.cost += 1;
                self.push(kind);
            }
        }
    }

    fn evaluate(&mut self, ty: Ty, op: Op) -> Value {
        match op {
            Op::Get(var) => self.get(var),
            Op::Load(at) => self.load(ty, at),
            Op::Atomic(kind, mut at, value) => match self.address(&mut at) {
                true => self.emit(ty, Op::Atomic(kind, at, value)),
                false => Value::Constant(ty, 0),
            },
            Op::Matrix(MatrixOp::LoadTiles(mut at, transposes)) => match self.address(&mut at) {
                true => self.emit(ty, Op::Matrix(MatrixOp::LoadTiles(at, transposes))),
                false => Value::Constant(ty, 0),
            },
            Op::Shuffle(constant @ Value::Constant(..), _) => constant,
            _ if op.is_pure() => self.pure(ty, op),
            _ => self.emit(ty, op),
        }
    }

    fn branch(&mut self, condition: Value, then: &[Stmt], otherwise: &[Stmt]) -> Flow {
        if let Some(holds) = condition.bits() {
            return self.list(if holds != 0 { then } else { otherwise });
        }
        if let Some(&Op::Unary(Unary::Not, opposite)) = self.facts.op(condition) {
            return self.branch(self.facts.resolve(opposite), otherwise, then);
        }
        let [(then, first), (otherwise, second)] =
            [(then, true), (otherwise, false)].map(|(arm, holds)| {
                self.nested(|this| {
                    this.facts.assume(condition, holds);
                    this.list(arm)
                })
            });
        for (list, flow) in [(&then, &first), (&otherwise, &second)] {
            if let Flow::FallsThrough = flow {
                self.forget_assigned(list);
            }
        }
        self.cost += 1;
        self.push(StmtKind::If(condition, then, otherwise));
        match (first, second) {
            (Flow::CannotUnroll, _) | (_, Flow::CannotUnroll) => return Flow::CannotUnroll,
            (Flow::Exits, Flow::Exits) => return Flow::Exits,
            (Flow::Exits, Flow::FallsThrough) => self.facts.assume(condition, false),
            (Flow::FallsThrough, Flow::Exits) => self.facts.assume(condition, true),
            (Flow::FallsThrough, Flow::FallsThrough) => {}
        }
        Flow::FallsThrough
    }

    /// Wraps the statements from `start` on in a block, if any of them breaks to `label`.
    fn close(&mut self, label: Label, start: usize, mark: Mark, mut flow: Flow) -> Flow {
        let last = self.out[start..].last().map(|statement| &statement.kind);
        if matches!(last, Some(&StmtKind::Break(target)) if target == label) {
            self.out.pop();
            flow = Flow::FallsThrough;
        }
        if matches!(flow, Flow::CannotUnroll) || !breaks_to(&self.out[start..], label) {
            return flow;
        }
        let body = self.out.split_off(start);
        self.facts.roll_back(mark);
        self.forget_assigned(&body);
        self.push(StmtKind::Block(label, body));
        Flow::FallsThrough
    }
}
