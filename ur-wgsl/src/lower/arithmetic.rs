//! Operators and conversions, with the results that WGSL defines for their edge cases.

use naga::{BinaryOperator, Scalar, TypeInner};

use super::geometry::product;
use super::{Numbers, ty_of};
use crate::ir::{Term, Ty, Unary};

/// Applies `f` to each component. An operand that is a scalar serves them all.
pub(super) fn each<'a, const N: usize>(
    operands: [&[Term<'a>]; N],
    f: impl Fn([Term<'a>; N]) -> Term<'a>,
) -> Numbers<'a> {
    let count = operands.iter().map(|it| it.len()).max().unwrap_or(0);
    (0..count).map(|at| f(operands.map(|it| it[at % it.len()]))).collect()
}

pub(super) fn to_half_precision(number: Term<'_>) -> Term<'_> {
    number.unary(Unary::ToHalf).unary(Unary::FromHalf)
}

/// The results of an operation, at the precision of its type.
pub(super) fn rounded<'a>(numbers: Numbers<'a>, ty: &TypeInner) -> Numbers<'a> {
    if ty.scalar() == Some(Scalar::F16) {
        each([&numbers], |[it]| to_half_precision(it))
    } else {
        numbers
    }
}

pub(super) fn binary<'a>(
    op: BinaryOperator,
    [left, right]: [Numbers<'a>; 2],
    types: [&TypeInner; 2],
) -> Numbers<'a> {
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

/// One in place of a divisor that is zero or would overflow.
fn divisor<'a>(dividend: Term<'a>, divisor: Term<'a>) -> Term<'a> {
    let mut is_bad = divisor.eq(0);
    if divisor.ty().is_signed() {
        is_bad = is_bad
            | (divisor.eq(-1.0) & dividend.eq(dividend.with_bits(1 << (dividend.ty().bits() - 1))));
    }
    is_bad.select(divisor.like(1), divisor)
}

/// A float stops at the integers nearest the ends of the range that its own type has. A NaN gives the
/// lower one.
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
