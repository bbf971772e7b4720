//! Evaluates the operators that work component by component. `arguments` has already refused a
//! divisor of zero and a shift that is too wide.

use super::number::range;
use super::{Call, Number, Outcome};
use crate::front::builtin::Builtin::*;
use crate::front::types::Scalar;

pub(super) fn call(call: &Call<'_>) -> Outcome<Vec<Number>> {
    let arithmetic = |f: fn(Number, Number) -> Number| call.each(|[a, b]| Ok(f(a, b)));
    let compare = |f: fn(&Number, &Number) -> bool| call.each(|[a, b]| Ok(f(&a, &b).into()));
    match call.function {
        Add => arithmetic(|a, b| a + b),
        Subtract => arithmetic(|a, b| a - b),
        Multiply => arithmetic(|a, b| a * b),
        Divide => call.each(|[a, b]| (a / b).fit(call.scalar)),
        // The remainder is an error wherever the quotient of integers overflows.
        Remainder if call.scalar.is_integer() => {
            call.each(|[a, b]| (a / b).fit(call.scalar).map(|_| a % b))
        }
        // The specification's formula, which rounds at each step. Those of `f16` are in `f32`, as at run time.
        Remainder => call.each(|[a, b]| {
            let steps = if call.scalar == Scalar::F16 { Scalar::F32 } else { call.scalar };
            let whole = Number::Float((a / b).fit(steps)?.float().trunc());
            Ok(a - (b * whole).fit(steps)?)
        }),
        Equal => compare(Number::eq),
        NotEqual => compare(Number::ne),
        Less => compare(Number::lt),
        LessEqual => compare(Number::le),
        Greater => compare(Number::gt),
        GreaterEqual => compare(Number::ge),
        And | LogicalAnd => call.integers(|[a, b]| a & b),
        Or | LogicalOr => call.integers(|[a, b]| a | b),
        Xor => call.integers(|[a, b]| a ^ b),
        ShiftLeft => call.each(|[a, by]| {
            let shifted = a.int().checked_mul(1 << by.int().min(64));
            let kept = shifted.filter(|shifted| range(call.scalar).contains(shifted));
            kept.map(Number::Int)
                .ok_or_else(|| format!("`{}` cannot hold {a} << {by}", call.scalar))
        }),
        ShiftRight => call.integers(|[a, by]| a >> by.min(64)),
        Negate => call.each(|[a]| Ok(-a)),
        Not => call.integers(|[a]| a ^ 1),
        Complement => call.integers(|[a]| !a),
        other => unreachable!("{other:?} is not an operator"),
    }
}
