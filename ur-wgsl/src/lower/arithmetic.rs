//! Lowers operators and conversions, for `expression`. The edge cases that targets leave undefined,
//! such as division by zero or a wide shift, get the results that WGSL defines.

use naga::{BinaryOperator, Scalar, TypeInner};

use super::geometry::product;
use super::{Scalars, ty_of};
use crate::ir::{Term, Ty, Unary};

/// Applies `f` component by component. A scalar operand is repeated for every component.
pub(super) fn each<'a, const N: usize>(
    operands: [&[Term<'a>]; N],
    f: impl Fn([Term<'a>; N]) -> Term<'a>,
) -> Scalars<'a> {
    let count = operands.iter().map(|operand| operand.len()).max().unwrap_or(0);
    (0..count).map(|at| f(operands.map(|operand| operand[at % operand.len()]))).collect()
}

pub(super) fn to_half_precision(number: Term<'_>) -> Term<'_> {
    number.unary(Unary::ToHalf).unary(Unary::FromHalf)
}

/// Rounds the results of an operation to the precision of its type.
pub(super) fn rounded<'a>(numbers: Scalars<'a>, ty: &TypeInner) -> Scalars<'a> {
    if ty.scalar() == Some(Scalar::F16) {
        each([&numbers], |[number]| to_half_precision(number))
    } else {
        numbers
    }
}

pub(super) fn binary<'a>(
    op: BinaryOperator,
    [left, right]: [Scalars<'a>; 2],
    types: [&TypeInner; 2],
) -> Scalars<'a> {
    use BinaryOperator::*;
    use TypeInner::{Matrix, Vector};
    match (op, types) {
        (Multiply, [&Matrix { rows, .. }, Matrix { .. } | Vector { .. }]) => {
            product(&left, &right, rows as usize)
        }
        (Multiply, [Vector { .. }, Matrix { .. }]) => product(&left, &right, 1),
        _ => each([&left, &right], |[a, b]| match op {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide if a.ty().is_float() => a / b,
            Divide => a / divisor(a, b),
            Modulo if a.ty().is_float() => a - b * (a / b).unary(Unary::Trunc),
            Modulo => {
                let b = divisor(a, b);
                a - a / b * b
            }
            Equal => a.eq(b),
            NotEqual => !a.eq(b),
            Less => a.lt(b),
            LessEqual => a.le(b),
            Greater => b.lt(a),
            GreaterEqual => b.le(a),
            And | LogicalAnd => a & b,
            InclusiveOr | LogicalOr => a | b,
            ExclusiveOr => a ^ b,
            ShiftLeft => a << (b & (a.ty().bits() - 1)),
            ShiftRight => a >> (b & (a.ty().bits() - 1)),
        }),
    }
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
pub(super) fn convert(number: Term<'_>, from: Scalar, to: Scalar) -> Term<'_> {
    let ty = ty_of(to);
    if !number.ty().is_float() || ty.is_float() || ty == Ty::Bool {
        return number.convert(ty);
    }
    let (digits, largest) = match from {
        Scalar::F16 => (11, half::f16::MAX.into()),
        Scalar::F32 => (f32::MANTISSA_DIGITS, f64::MAX),
        _ => (f64::MANTISSA_DIGITS, f64::MAX),
    };
    let bits = ty.bits() - u32::from(ty.is_signed());
    let end = 2_f64.powi(bits as i32);
    let high = end - 2_f64.powi(bits.saturating_sub(digits) as i32);
    number
        .clamp(if ty.is_signed() { -end.min(largest) } else { 0.0 }, high.min(largest))
        .convert(ty)
}
