//! The main optimisation: one forward walk that folds constants, reuses common values, unrolls
//! short loops and removes the bounds checks that it can prove redundant. What it learns inside a
//! branch or loop is rolled back when it leaves.

use std::collections::HashMap;
use std::mem;

use naga::Span;

use super::{Profile, fold};
use crate::ir::{
    Address, Atomic, Binary, Counts, Input, Kernel, Label, Memory, Op, Space, Stmt, StmtKind, Ty,
    Unary, Value, Var, assigned, breaks_to,
};

/// A loop is unrolled only if it is known to end within this many iterations.
const MAX_ITERATIONS: usize = 64;
/// The most statements that one unrolled loop may become.
const MAX_UNROLLED: usize = 1024;
/// The number of statements that all attempts at unrolling may visit together. It bounds both time
/// and code growth.
const FUEL: usize = 100_000;

/// The key of a fact that holds at the current place in the kernel.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// The value that this pure operation has already produced.
    Result(Ty, Op),
    Content(Var),
    /// The constant that this condition is known to equal.
    Truth(Value),
    /// A constant that this `U32` does not exceed.
    UpperBound(Value),
}

enum Flow {
    FallsThrough,
    Exits,
    /// The loop that is being unrolled may or may not end here, so it cannot be unrolled.
    CannotUnroll,
}

struct Simplifier<'a> {
    memories: &'a [Memory],
    size: [u32; 3],
    profile: Profile,
    counts: Counts,
    out: Vec<Stmt>,
    /// The span of the old statement that is being simplified.
    span: Span,
    /// The replacement of each old value, by its id.
    values: Vec<Value>,
    /// The replacement of each old label.
    labels: Vec<Label>,
    /// The operation that defines each new value.
    ops: Vec<Op>,
    known: HashMap<Key, Value>,
    undo: Vec<(Key, Option<Value>)>,
    /// The number of branches and loops around the current statement.
    depth: usize,
    /// The loop that is being unrolled, and the depth of its body.
    unrolling: Option<(Label, usize)>,
    fuel: usize,
}

pub(super) fn simplify(kernel: &mut Kernel, profile: Profile) {
    let mut simplifier = Simplifier {
        memories: &kernel.memories,
        size: kernel.size,
        profile,
        counts: Counts { vars: kernel.counts.vars, ..Counts::default() },
        out: Vec::new(),
        span: kernel.span,
        values: vec![Value::Constant(Ty::Bool, 0); kernel.counts.values],
        labels: vec![0; kernel.counts.labels],
        ops: Vec::new(),
        known: HashMap::new(),
        undo: Vec::new(),
        depth: 0,
        unrolling: None,
        fuel: FUEL,
    };
    simplifier.list(&kernel.body);
    (kernel.body, kernel.counts) = (simplifier.out, simplifier.counts);
}

impl Simplifier<'_> {
    fn push(&mut self, kind: StmtKind) {
        self.out.push(Stmt { kind, span: self.span });
    }

    fn record(&mut self, key: Key, value: Option<Value>) {
        let old = match value {
            Some(value) => self.known.insert(key.clone(), value),
            None => self.known.remove(&key),
        };
        self.undo.push((key, old));
    }

    /// Restores the facts that were known when `undo` had this length.
    fn roll_back(&mut self, mark: usize) {
        for (key, old) in self.undo.drain(mark..).rev() {
            match old {
                Some(old) => self.known.insert(key, old),
                None => self.known.remove(&key),
            };
        }
    }

    fn invalidate_assigned(&mut self, list: &[Stmt]) {
        assigned(list).into_iter().for_each(|var| self.record(Key::Content(var), None));
    }

    fn value(&self, old: Value) -> Value {
        self.resolve_condition(old.id().map_or(old, |id| self.values[id]))
    }

    fn resolve_condition(&self, value: Value) -> Value {
        let truth = (value.ty() == Ty::Bool).then(|| self.known.get(&Key::Truth(value)));
        truth.flatten().copied().unwrap_or(value)
    }

    fn op(&self, value: Value) -> Option<&Op> {
        value.id().map(|id| &self.ops[id])
    }

    fn upper_bound(&self, value: Value) -> u32 {
        let bound = self.known.get(&Key::UpperBound(value)).unwrap_or(&value);
        bound.bits().map_or(u32::MAX, |bits| bits as u32)
    }

    fn limit(&mut self, value: Value, upper_bound: u32) {
        if value.ty() == Ty::U32 && upper_bound < self.upper_bound(value) && value.id().is_some() {
            self.record(Key::UpperBound(value), Some(Value::Constant(Ty::U32, upper_bound.into())));
        }
    }

    fn assume(&mut self, condition: Value, holds: bool) {
        if self.profile.is_masked {
            return;
        }
        self.record(Key::Truth(condition), Some(Value::Constant(Ty::Bool, holds.into())));
        if let (Some(&Op::Binary(Binary::Lt, less, more)), true) = (self.op(condition), holds) {
            self.limit(less, self.upper_bound(more).saturating_sub(1));
        }
    }

    fn address(&self, old: &Address) -> Address {
        let mut new = Address { indices: Default::default(), ..*old };
        for &(index, stride) in &old.indices {
            let index = self.value(index);
            let offset =
                index.bits().map(|index| index * u64::from(stride) + u64::from(new.offset));
            match offset.and_then(|offset| i32::try_from(offset).ok()) {
                Some(offset) => new.offset = offset as u32,
                None => new.indices.push((index, stride)),
            }
        }
        new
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

    /// Simplifies a list that may run never or many times, and in which `assumed` holds.
    fn nested(&mut self, list: &[Stmt], assumed: Option<(Value, bool)>) -> (Vec<Stmt>, Flow) {
        let (outer, mark) = (mem::take(&mut self.out), self.undo.len());
        assumed.into_iter().for_each(|(condition, holds)| self.assume(condition, holds));
        self.depth += 1;
        let flow = self.list(list);
        self.depth -= 1;
        self.roll_back(mark);
        (mem::replace(&mut self.out, outer), flow)
    }

    fn statement(&mut self, statement: &Stmt) -> Flow {
        match &statement.kind {
            StmtKind::Let(old, op) => {
                let new = self.evaluate(old.ty(), op);
                old.id().into_iter().for_each(|id| self.values[id] = new);
            }
            StmtKind::Set(var, value) => {
                let value = self.value(*value);
                self.push(StmtKind::Set(*var, value));
                self.record(Key::Content(*var), Some(value));
            }
            StmtKind::Store(at, value) => {
                self.push(StmtKind::Store(self.address(at), self.value(*value)))
            }
            StmtKind::If(condition, then, otherwise) => {
                return self.branch(self.value(*condition), then, otherwise);
            }
            StmtKind::Block(old, body) => {
                let (start, mark, label) = (self.out.len(), self.undo.len(), self.rename(*old));
                let flow = self.list(body);
                return self.close(label, start, mark, flow);
            }
            StmtKind::Loop(old, body) => {
                return self.try_unroll(*old, body).unwrap_or_else(|| self.keep_loop(*old, body));
            }
            StmtKind::Break(old) => {
                let label = self.labels[*old];
                if self.unrolling.is_some_and(|(own, depth)| own == label && depth != self.depth) {
                    return Flow::CannotUnroll;
                }
                self.push(StmtKind::Break(label));
                return Flow::Exits;
            }
            StmtKind::Barrier { .. } => self.push(statement.kind.clone()),
            StmtKind::Converged(..) => {}
        }
        Flow::FallsThrough
    }

    fn rename(&mut self, old: Label) -> Label {
        self.labels[old] = self.counts.label();
        self.labels[old]
    }

    fn branch(&mut self, condition: Value, then: &[Stmt], otherwise: &[Stmt]) -> Flow {
        if let Some(holds) = condition.bits() {
            return self.list(if holds != 0 { then } else { otherwise });
        }
        if let Some(&Op::Unary(Unary::Not, opposite)) = self.op(condition) {
            return self.branch(self.resolve_condition(opposite), otherwise, then);
        }
        let (then, first) = self.nested(then, Some((condition, true)));
        let (otherwise, second) = self.nested(otherwise, Some((condition, false)));
        for (list, flow) in [(&then, &first), (&otherwise, &second)] {
            if let Flow::FallsThrough = flow {
                self.invalidate_assigned(list);
            }
        }
        self.push(StmtKind::If(condition, then, otherwise));
        match (first, second) {
            (Flow::CannotUnroll, _) | (_, Flow::CannotUnroll) => return Flow::CannotUnroll,
            (Flow::Exits, Flow::Exits) => return Flow::Exits,
            (Flow::Exits, Flow::FallsThrough) => self.assume(condition, false),
            (Flow::FallsThrough, Flow::Exits) => self.assume(condition, true),
            (Flow::FallsThrough, Flow::FallsThrough) => {}
        }
        Flow::FallsThrough
    }

    /// Wraps the statements from `start` on in a block, if any of them breaks to `label`.
    fn close(&mut self, label: Label, start: usize, mark: usize, mut flow: Flow) -> Flow {
        let last = self.out[start..].last().map(|statement| &statement.kind);
        if matches!(last, Some(&StmtKind::Break(target)) if target == label) {
            self.out.pop();
            flow = Flow::FallsThrough;
        }
        if matches!(flow, Flow::CannotUnroll) || !breaks_to(&self.out[start..], label) {
            return flow;
        }
        let body = self.out.split_off(start);
        self.roll_back(mark);
        self.invalidate_assigned(&body);
        self.push(StmtKind::Block(label, body));
        Flow::FallsThrough
    }

    fn try_unroll(&mut self, old: Label, body: &[Stmt]) -> Option<Flow> {
        let (start, mark, values) = (self.out.len(), self.undo.len(), self.counts.values);
        let label = self.rename(old);
        let outer = self.unrolling.replace((label, self.depth));
        let (mut flow, mut iterations) = (Flow::FallsThrough, 0..=MAX_ITERATIONS);
        while let (Flow::FallsThrough, Some(_)) = (&flow, iterations.next())
            && self.fuel > 0
            && self.counts.values - values + self.out.len() - start < 2 * MAX_UNROLLED
        {
            flow = self.list(body);
        }
        self.unrolling = outer;
        if let Flow::Exits = flow {
            return Some(self.close(label, start, mark, flow));
        }
        self.out.truncate(start);
        self.roll_back(mark);
        self.ops.truncate(values);
        self.counts.values = values;
        None
    }

    fn keep_loop(&mut self, old: Label, body: &[Stmt]) -> Flow {
        for var in assigned(body) {
            // Setting it again here leaves the first `Set` dead, and the variable local to this list.
            if let Some(&value) = self.known.get(&Key::Content(var)) {
                self.push(StmtKind::Set(var, value));
            }
            self.record(Key::Content(var), None);
        }
        let label = self.rename(old);
        let (body, flow) = self.nested(body, None);
        let ends = breaks_to(&body, label);
        self.push(StmtKind::Loop(label, body));
        match flow {
            Flow::CannotUnroll => flow,
            _ if ends => Flow::FallsThrough,
            _ => Flow::Exits,
        }
    }

    fn emit(&mut self, ty: Ty, op: Op) -> Value {
        let value = self.counts.value(ty);
        self.ops.push(op.clone());
        self.push(StmtKind::Let(value, op));
        value
    }

    fn reuse_or_emit(&mut self, key: Key, ty: Ty, op: Op) -> Value {
        self.known.get(&key).copied().unwrap_or_else(|| {
            let value = self.emit(ty, op);
            self.record(key, Some(value));
            value
        })
    }

    fn pure(&mut self, ty: Ty, op: Op, upper_bound: Option<u32>) -> Value {
        let value = self.reuse_or_emit(Key::Result(ty, op.clone()), ty, op);
        self.limit(value, upper_bound.unwrap_or(u32::MAX));
        value
    }

    fn evaluate(&mut self, ty: Ty, op: &Op) -> Value {
        match *op {
            Op::Get(var) => self.reuse_or_emit(Key::Content(var), ty, Op::Get(var)),
            Op::Unary(op, operand) => self.unary(ty, op, self.value(operand)),
            Op::Binary(op, left, right) => self.binary(ty, op, self.value(left), self.value(right)),
            Op::Select(condition, then, otherwise) => {
                let [condition, then, otherwise] =
                    [condition, then, otherwise].map(|operand| self.value(operand));
                match condition.bits() {
                    Some(0) => otherwise,
                    None if then != otherwise => {
                        let upper_bound = self.upper_bound(then).max(self.upper_bound(otherwise));
                        self.pure(ty, Op::Select(condition, then, otherwise), Some(upper_bound))
                    }
                    _ => then,
                }
            }
            Op::Input(Input::Item(axis)) if self.size[axis] == 1 => Value::Constant(ty, 0),
            Op::Input(input) => {
                let count = match input {
                    Input::Item(axis) => Some(self.size[axis]),
                    Input::Lane => self.profile.subgroup_size,
                    _ => None,
                };
                self.pure(ty, Op::Input(input), count.map(|count| count - 1))
            }
            Op::Load(ref at) => {
                let (at, memory) = (self.address(at), &self.memories[at.memory]);
                match &memory.space {
                    Space::Constant(data) if at.indices.is_empty() => {
                        // An earlier run may have removed the clamp under a condition. The cell is
                        // then out of bounds only in code that never runs, where any value will do.
                        let start = at.offset as usize;
                        let cell = data.get(start..start + at.bytes as usize).unwrap_or_default();
                        Value::Constant(
                            ty,
                            cell.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                        )
                    }
                    _ if memory.is_read_only() => self.pure(ty, Op::Load(at), None),
                    _ => self.emit(ty, Op::Load(at)),
                }
            }
            Op::Atomic(mut kind, ref at, value) => {
                if let Atomic::Compare(expected) = &mut kind {
                    *expected = self.value(*expected);
                }
                self.emit(ty, Op::Atomic(kind, self.address(at), self.value(value)))
            }
            Op::Shuffle(value, lane) => match self.value(value) {
                constant @ Value::Constant(..) => constant,
                value => self.emit(ty, Op::Shuffle(value, self.value(lane))),
            },
        }
    }

    fn unary(&mut self, ty: Ty, op: Unary, operand: Value) -> Value {
        match (op, self.op(operand)) {
            (Unary::Not, Some(&Op::Unary(Unary::Not, inner)))
            | (Unary::ToHalf, Some(&Op::Unary(Unary::FromHalf, inner))) => inner,
            (Unary::Bitcast, Some(&Op::Unary(Unary::Bitcast, inner))) if inner.ty() == ty => inner,
            _ => fold::unary(op, ty, operand)
                .unwrap_or_else(|| self.pure(ty, Op::Unary(op, operand), None)),
        }
    }

    fn binary(&mut self, ty: Ty, op: Binary, mut left: Value, mut right: Value) -> Value {
        use Binary::*;
        if matches!(op, Add | Mul | And | Or | Xor | Min | Max | Eq) && left.bits().is_some() {
            mem::swap(&mut left, &mut right);
        }
        if let Some(value) = fold::binary(op, ty, left, right) {
            return value;
        }
        let (upper_bound, constant) =
            (self.upper_bound(left), right.bits().map(|bits| bits as u32));
        match (left.ty(), op, constant) {
            (Ty::U32, Min, _) if self.is_at_most(left, right) => return left,
            (Ty::U32, Lt, Some(bound)) if upper_bound < bound => return Value::Constant(ty, 1),
            (Ty::U32, Div, Some(divisor)) if divisor.is_power_of_two() => {
                return self.binary(ty, Shr, left, Value::Constant(ty, divisor.ilog2().into()));
            }
            // This is a `Bool` that was stored to memory and loaded again.
            (Ty::U32, Eq, Some(0)) => {
                if let Some(&Op::Select(condition, Value::Constant(_, 1), zero)) = self.op(left)
                    && zero == right
                {
                    return self.unary(ty, Unary::Not, condition);
                }
            }
            // This is an index that is counted from the end, and cannot wrap.
            (Ty::U32, Sub, None)
                if left.bits().is_some() && self.upper_bound(right) <= upper_bound =>
            {
                return self.pure(ty, Op::Binary(Sub, left, right), Some(upper_bound));
            }
            // This may be a remainder, which lowering writes as `a - a / b * b`.
            (Ty::U32, Sub, None) => {
                if let Some(divisor) = self.divisor_of_multiple(left, right) {
                    let op = match divisor.is_power_of_two() {
                        true => Op::Binary(And, left, Value::Constant(ty, divisor - 1)),
                        false => Op::Binary(Sub, left, right),
                    };
                    return self.pure(ty, op, Some(upper_bound.min(divisor as u32 - 1)));
                }
            }
            _ => {}
        }
        let upper_bound = fold::upper_bound(op, upper_bound, self.upper_bound(right), right.bits());
        match upper_bound {
            Some(0) if ty == Ty::U32 => Value::Constant(ty, 0),
            _ => self.pure(ty, Op::Binary(op, left, right), upper_bound),
        }
    }

    /// Returns the constant `c` if `multiple` is `value / c * c`.
    fn divisor_of_multiple(&self, value: Value, multiple: Value) -> Option<u64> {
        let &Op::Binary(Binary::Mul, quotient, Value::Constant(_, factor)) = self.op(multiple)?
        else {
            return None;
        };
        match *self.op(quotient)? {
            Op::Binary(Binary::Div, dividend, by)
                if dividend == value && by.bits() == Some(factor) =>
            {
                Some(factor)
            }
            Op::Binary(Binary::Shr, dividend, Value::Constant(_, by))
                if dividend == value && 1 << by == factor =>
            {
                Some(factor)
            }
            _ => None,
        }
    }

    fn is_at_most(&self, index: Value, last: Value) -> bool {
        match (last, self.op(last)) {
            (Value::Constant(_, last), _) => u64::from(self.upper_bound(index)) <= last,
            (_, Some(&Op::Binary(Binary::Sub, length, Value::Constant(_, 1)))) => {
                let test =
                    self.known.get(&Key::Result(Ty::Bool, Op::Binary(Binary::Lt, index, length)));
                test.is_some_and(|&test| self.resolve_condition(test).bits() == Some(1))
            }
            _ => false,
        }
    }
}
