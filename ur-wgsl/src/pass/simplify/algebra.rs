//! Simplifies pure operations, whose operands are simplified already. An operation that was computed
//! before is not computed again.

use std::mem;

use super::facts::Key;
use super::range::{Range, is_tracked};
use super::{Simplifier, fold};
use crate::ir::{Binary, Input, Op, Ty, Unary, Value};

/// The longest chain of `Dot4` whose addend of zero is replaced.
const MAX_DOT_CHAIN: usize = 16;

impl Simplifier<'_> {
    pub(super) fn pure(&mut self, ty: Ty, op: Op) -> Value {
        match op {
            Op::Unary(op, operand) => self.unary(ty, op, operand),
            Op::Binary(op, left, right) => self.binary(ty, op, left, right),
            Op::Select(condition, then, otherwise) => match condition.bits() {
                Some(0) => otherwise,
                None if then != otherwise => {
                    let range = self.facts.range(then).union(self.facts.range(otherwise));
                    self.reuse(ty, op, range)
                }
                _ => then,
            },
            Op::Construct(ref parts) => {
                self.construct(ty, parts).unwrap_or_else(|| self.reuse(ty, op, Range::ALL))
            }
            Op::Extract(vector, index) => match (vector, self.facts.op(vector)) {
                (Value::Constant(_, bits), _) => {
                    Value::Constant(ty, bits.unbounded_shr(ty.bits() * index) & ty.ones())
                }
                (_, Some(Op::Construct(parts))) => parts[index as usize],
                _ => self.reuse(ty, op, Range::ALL),
            },
            Op::Input(input) => self.reuse(ty, op, self.input_range(input)),
            _ => self.reuse(ty, op, Range::ALL),
        }
    }

    /// The value of an operation whose result is in this range.
    fn reuse(&mut self, ty: Ty, op: Op, range: Range) -> Value {
        if let (Some(bits), true) = (range.single(), is_tracked(ty)) {
            return Value::Constant(ty, bits.into());
        }
        let value = self.reuse_or_emit(Key::Result(ty, op.clone()), ty, op);
        self.facts.restrict(value, range);
        self.facts.resolve(value)
    }

    fn input_range(&self, input: Input) -> Range {
        match (input, self.profile.subgroups.size) {
            (Input::Item(axis), _) => Range::up_to(self.kernel.size[axis] - 1),
            (Input::Lane, Some(size)) => Range::up_to(size - 1),
            (Input::SubgroupSize, Some(size)) => Range::only(size),
            _ => Range::ALL,
        }
    }

    /// The vector of these parts, if it exists already or is a constant.
    fn construct(&self, ty: Ty, parts: &[Value]) -> Option<Value> {
        match (parts, self.facts.op(parts[0])) {
            (&[Value::Constant(Ty::F16, low), Value::Constant(_, high)], _) => {
                Some(Value::Constant(ty, low | high << 16))
            }
            (_, Some(&Op::Extract(vector, _))) if vector.ty() == ty => {
                let is_own = |(&part, at)| self.facts.op(part) == Some(&Op::Extract(vector, at));
                parts.iter().zip(0..).all(is_own).then_some(vector)
            }
            _ => None,
        }
    }

    fn unary(&mut self, ty: Ty, op: Unary, operand: Value) -> Value {
        if let Some(value) = fold::unary(op, ty, operand) {
            return value;
        }
        let range = self.facts.range(operand);
        match (op, self.facts.op(operand)) {
            (Unary::Not, Some(&Op::Unary(Unary::Not, inner))) => self.facts.resolve(inner),
            (Unary::ToHalf, Some(&Op::Unary(Unary::FromHalf, inner))) => {
                self.binary(ty, Binary::And, inner, Value::word(0xffff))
            }
            (Unary::Convert, Some(&Op::Unary(Unary::Convert, inner)))
                if inner.ty() == Ty::F16 && ty == Ty::F16 =>
            {
                inner
            }
            (Unary::Bitcast, Some(&Op::Unary(Unary::Bitcast, inner))) => {
                let value = self.unary(ty, op, inner);
                self.facts.restrict(value, range);
                value
            }
            // The constant in a signed index goes outermost too.
            (Unary::Bitcast, _)
                if ty == Ty::U32 && self.facts.split_constant(operand).is_some() =>
            {
                let (rest, constant) =
                    self.facts.split_constant(operand).expect("it was just tested");
                let rest = self.unary(ty, op, rest);
                self.binary(ty, Binary::Add, rest, Value::word(constant))
            }
            _ => {
                let range = match op {
                    Unary::Bitcast => range,
                    Unary::CountOnes | Unary::LeadingZeros => Range::up_to(32),
                    Unary::ToHalf => Range::up_to(0xffff),
                    _ => Range::ALL,
                };
                self.reuse(ty, Op::Unary(op, operand), range)
            }
        }
    }

    pub(super) fn binary(
        &mut self,
        ty: Ty,
        op: Binary,
        mut left: Value,
        mut right: Value,
    ) -> Value {
        use Binary::*;
        if matches!(op, Add | Mul | And | Or | Xor | Min | Max | Eq) && left.bits().is_some() {
            mem::swap(&mut left, &mut right);
        }
        if let Some(value) = fold::binary(op, ty, left, right) {
            return value;
        }
        if !matches!(left.ty(), Ty::U32 | Ty::I32) {
            return self.reuse(ty, Op::Binary(op, left, right), Range::ALL);
        }
        let range = Range::binary(op, left.ty(), self.facts.range(left), self.facts.range(right));
        let value = self
            .by_ranges(ty, op, left, right)
            .or_else(|| self.reassociate(ty, op, left, right))
            .unwrap_or_else(|| self.reuse(ty, Op::Binary(op, left, right), range));
        self.facts.restrict(value, range);
        self.facts.resolve(value)
    }

    /// A cheaper form that the operands' ranges allow, for an operation on 32-bit integers.
    fn by_ranges(&mut self, ty: Ty, op: Binary, left: Value, right: Value) -> Option<Value> {
        use Binary::*;
        let [a, b] = [left, right].map(|operand| self.facts.range(operand));
        let is_unsigned = a.is_unsigned(left.ty()) && b.is_unsigned(left.ty());
        Some(match (op, b.single()) {
            (And, Some(mask)) if a.mask() & !mask == 0 => left,
            (And, Some(mask)) if mask.unbounded_shr(self.facts.zeros(left)) == 0 => {
                Value::Constant(ty, 0)
            }
            // This is a `Bool` that was stored to memory and loaded again.
            (Eq, Some(0)) => match *self.facts.op(left)? {
                Op::Select(condition, Value::Constant(_, 1), zero) if zero == right => {
                    self.unary(ty, Unary::Not, self.facts.resolve(condition))
                }
                _ => return None,
            },
            (Lt, _) if self.facts.is_below(left, right) => Value::TRUE,
            _ if !is_unsigned => return None,
            // This is how lowering extracts a field of bits.
            (Shr, Some(by))
                if let Some(&Op::Binary(Shl, whole, Value::Constant(_, up))) =
                    self.facts.op(left)
                    && (up..32).contains(&by.into())
                    && ty == Ty::U32 =>
            {
                let low = self.binary(ty, Shr, whole, Value::word(by - up as u32));
                self.binary(ty, And, low, Value::word(u32::MAX >> by))
            }
            (Min, _) if a.high <= b.low => left,
            (Max, _) if a.low >= b.high => left,
            (Rem, _) if a.high < b.low => left,
            (Div, Some(divisor)) if divisor.is_power_of_two() => {
                self.binary(ty, Shr, left, Value::word(divisor.ilog2()))
            }
            (Rem, Some(divisor)) if divisor.is_power_of_two() => {
                self.binary(ty, And, left, Value::Constant(ty, (divisor - 1).into()))
            }
            _ => return None,
        })
    }

    /// Moves a constant term to the outside of a sum or a product, where an address can take it as its
    /// offset. Also makes an addend the last operand of a `Dot4`.
    fn reassociate(&mut self, ty: Ty, op: Binary, left: Value, right: Value) -> Option<Value> {
        use Binary::{Add, Mul, Shl};
        for (own, other) in [(right, left), (left, right)] {
            if op == Add && self.is_dot_without_addend(own) {
                return Some(self.dot_with_addend(own, other));
            }
        }
        let ((rest, constant), other) = match (op, self.facts.split_constant(left), right) {
            (Add, Some(split), _) | (Mul | Shl, Some(split), Value::Constant(..)) => (split, right),
            (Add, None, _) => (self.facts.split_constant(right)?, left),
            _ => return None,
        };
        let constant = Value::Constant(ty, constant.into());
        if op == Add && other.bits().is_some() {
            let constant = self.binary(ty, Add, constant, other);
            return Some(self.binary(ty, Add, rest, constant));
        }
        // A sum that may wrap cannot give its constant to an address.
        if Range::binary(op, ty, self.facts.range(left), self.facts.range(right)) == Range::ALL {
            return None;
        }
        let constant = if op == Add { constant } else { self.binary(ty, op, constant, other) };
        let rest = self.binary(ty, op, rest, other);
        Some(self.binary(ty, Add, rest, constant))
    }

    fn is_dot_without_addend(&self, mut value: Value) -> bool {
        for _ in 0..MAX_DOT_CHAIN {
            let Some(&Op::Dot4(_, _, addend)) = self.facts.op(value) else { break };
            if addend.bits() == Some(0) {
                return true;
            }
            value = addend;
        }
        false
    }

    fn dot_with_addend(&mut self, dot: Value, addend: Value) -> Value {
        let Some(&Op::Dot4(a, b, inner)) = self.facts.op(dot) else { return addend };
        let inner = self.dot_with_addend(inner, addend);
        self.pure(dot.ty(), Op::Dot4(a, b, inner))
    }
}
