//! Lowers operators and conversions, for `builtin` and `expression`. The edge cases that targets leave undefined,
//! such as division by zero or a wide shift, get the results that WGSL defines.

use super::Scalars;
use super::geometry::product;
use crate::front::builtin::Builtin;
use crate::front::types::Type;
use crate::ir::{Term, Ty, Unary};

/// Applies `f` component by component. A scalar operand is repeated for every component.
pub(super) fn each<'a, const N: usize>(
    operands: [&[Term<'a>]; N],
    f: impl Fn([Term<'a>; N]) -> Term<'a>,
) -> Scalars<'a> {
    let count = operands.iter().map(|operand| operand.len()).max().unwrap_or(0);
    (0..count).map(|at| f(operands.map(|operand| operand[at % operand.len()]))).collect()
}

/// Like `each`, but gives `f` two components of an `f16` vector at a time, as a pair.
pub(super) fn each_pair<'a, const N: usize>(
    operands: [&[Term<'a>]; N],
    f: impl Fn([Term<'a>; N]) -> Term<'a>,
) -> Scalars<'a> {
    let count = operands.iter().map(|operand| operand.len()).max().unwrap_or(0);
    let paired = if operands[0][0].ty() == Ty::F16 { count & !1 } else { 0 };
    let pair = |operand: &[Term<'a>], at: usize| {
        operand[0].builder.construct(&[at, at + 1].map(|at| operand[at % operand.len()]))
    };
    let pairs = (0..paired).step_by(2).flat_map(|at| {
        let both = f(operands.map(|operand| pair(operand, at)));
        [both.extract(0), both.extract(1)]
    });
    let rest = (paired..count).map(|at| f(operands.map(|operand| operand[at % operand.len()])));
    pairs.chain(rest).collect()
}

pub(super) fn operator<'a>(op: Builtin, operands: &[Scalars<'a>], types: &[&Type]) -> Scalars<'a> {
    use Builtin::*;
    use Type::{Matrix, Vector};
    let [left, right] = operands else {
        return each_pair(
            [&operands[0]],
            |[operand]| if op == Negate { -operand } else { !operand },
        );
    };
    match (op, types) {
        (Multiply, [Matrix { rows, .. }, Matrix { .. } | Vector(..)]) => {
            product(left, right, *rows as usize)
        }
        (Multiply, [Vector(..), Matrix { .. }]) => product(left, right, 1),
        (Add, _) => each_pair([left, right], |[a, b]| a + b),
        (Subtract, _) => each_pair([left, right], |[a, b]| a - b),
        (Multiply, _) => each_pair([left, right], |[a, b]| a * b),
        _ => each([left, right], |[a, b]| match op {
            Divide if a.ty().is_float() => (a.without_half() / b.without_half()).convert(a.ty()),
            Divide => a / divisor(a, b),
            Remainder if a.ty().is_float() => {
                remainder(a.without_half(), b.without_half()).convert(a.ty())
            }
            Remainder => a % divisor(a, b),
            Equal => a.eq(b),
            NotEqual => !a.eq(b),
            Less => a.lt(b),
            LessEqual => a.le(b),
            Greater => b.lt(a),
            GreaterEqual => b.le(a),
            And | LogicalAnd => a & b,
            Or | LogicalOr => a | b,
            Xor => a ^ b,
            ShiftLeft => a << (b & (a.ty().bits() - 1)),
            ShiftRight => a >> (b & (a.ty().bits() - 1)),
            other => unreachable!("{other:?} is not a binary operator"),
        }),
    }
}

/// The remainder of a division of floats, which has the dividend's sign. A quotient near a whole
/// number may round to the wrong side of it, so the result is corrected by one divisor.
fn remainder<'a>(dividend: Term<'a>, divisor: Term<'a>) -> Term<'a> {
    let (size, step) = (dividend.abs(), divisor.abs());
    let rest = (-(size / step).unary(Unary::Trunc)).fma(step, size);
    let rest = rest.lt(0).select(rest + step, step.le(rest).select(rest - step, rest));
    size.lt(step).select(dividend, dividend.lt(0).select(-rest, rest))
}

/// Replaces a divisor by 1 if it is zero, or if the division would overflow.
fn divisor<'a>(dividend: Term<'a>, divisor: Term<'a>) -> Term<'a> {
    let mut is_bad = divisor.eq(0);
    if divisor.ty().is_signed() {
        is_bad = is_bad
            | (divisor.eq(-1.0) & dividend.eq(dividend.with_bits(1 << (dividend.ty().bits() - 1))));
    }
    is_bad.select(divisor.constant(1), divisor)
}

/// Converts a scalar. A float saturates at the ends of the integer's range, or at the nearest
/// integers inside it that the float's type can hold. A NaN gives the lower end.
pub(super) fn convert(number: Term<'_>, ty: Ty) -> Term<'_> {
    if !number.ty().is_float() || ty.is_float() || ty == Ty::Bool {
        return number.convert(ty);
    }
    let (digits, largest) = match number.ty() {
        Ty::F16 => (11, half::f16::MAX.into()),
        Ty::F32 => (f32::MANTISSA_DIGITS, f64::MAX),
        _ => (f64::MANTISSA_DIGITS, f64::MAX),
    };
    let bits = ty.bits() - u32::from(ty.is_signed());
    let end = 2_f64.powi(bits as i32);
    let high = end - 2_f64.powi(bits.saturating_sub(digits) as i32);
    number
        .without_half()
        .clamp(if ty.is_signed() { -end.min(largest) } else { 0.0 }, high.min(largest))
        .convert(ty)
}
