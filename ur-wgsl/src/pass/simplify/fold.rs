//! Constant folding and algebraic identities, for `simplify`. A float is folded only to the result
//! that IEEE 754 gives, and no identity is applied to floats.

use half::f16;

use crate::ir::{Binary, Ty, Unary, Value};

/// The value of a signed or unsigned integer with these bits.
pub(super) fn integer(ty: Ty, bits: u64) -> i128 {
    match ty {
        Ty::I32 => (bits as i32).into(),
        Ty::I64 => (bits as i64).into(),
        _ => bits.into(),
    }
}

/// The constant nearest to a result. A NaN is left to the target, which chooses its bits.
fn float(ty: Ty, number: f64) -> Option<Value> {
    (!number.is_nan()).then(|| Value::number(ty, number))
}

pub(super) fn unary(op: Unary, to: Ty, operand: Value) -> Option<Value> {
    let from = operand.ty();
    if op == Unary::Bitcast && from == to {
        return Some(operand);
    }
    let bits = operand.bits()?;
    let result = match op {
        Unary::Not => !bits,
        Unary::Bitcast if to.components().is_none() || to == Ty::F16x2 || bits == 0 => bits,
        Unary::CountOnes => bits.count_ones().into(),
        Unary::LeadingZeros => (bits as u32).leading_zeros().into(),
        Unary::ToHalf => f16::from_f32(f32::from_bits(bits as u32)).to_bits().into(),
        Unary::FromHalf => f16::from_bits(bits as u16).to_f32().to_bits().into(),
        Unary::Negate => return float(to, -operand.float()?),
        Unary::Abs => return float(to, operand.float()?.abs()),
        Unary::Floor => return float(to, operand.float()?.floor()),
        Unary::Ceil => return float(to, operand.float()?.ceil()),
        Unary::Trunc => return float(to, operand.float()?.trunc()),
        Unary::Round => return float(to, operand.float()?.round_ties_even()),
        Unary::Convert if from.is_float() => return float(to, operand.float()?),
        Unary::Convert if to == Ty::F32 => (integer(from, bits) as f32).to_bits().into(),
        Unary::Convert if to == Ty::F64 => (integer(from, bits) as f64).to_bits(),
        Unary::Convert => integer(from, bits) as u64,
        _ => return None,
    };
    Some(Value::Constant(to, result & to.ones()))
}

/// Folds an operation on two constant floats. Narrower floats are computed in `f64`, which has
/// enough digits that rounding twice gives the same result as rounding once.
fn floats(op: Binary, to: Ty, a: f64, b: f64) -> Option<Value> {
    let truth = |holds: bool| Some(Value::Constant(to, holds.into()));
    match op {
        Binary::Add => float(to, a + b),
        Binary::Sub => float(to, a - b),
        Binary::Mul => float(to, a * b),
        Binary::Div => float(to, a / b),
        Binary::Eq => truth(a == b),
        Binary::Lt => truth(a < b),
        Binary::Le => truth(a <= b),
        _ => None,
    }
}

/// Folds an operation. If it commutes, a constant operand must be on the right.
pub(super) fn binary(op: Binary, to: Ty, left: Value, right: Value) -> Option<Value> {
    use Binary::*;
    let ty = left.ty();
    let constant = |bits: u64| Some(Value::Constant(to, bits & to.ones()));
    if ty.is_float() {
        return floats(op, to, left.float()?, right.float()?);
    }
    if left == right && left.id().is_some() {
        return match op {
            And | Or | Min | Max => Some(left),
            Sub | Xor | Lt => constant(0),
            Eq => constant(1),
            _ => None,
        };
    }
    let bits = right.bits()?;
    let Some(a) = left.bits().map(|bits| integer(ty, bits)) else {
        return match (op, bits) {
            (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div, 1) => Some(left),
            (Mul | And, 0) | (Rem, 1) => constant(0),
            (And, _) if bits == ty.ones() => Some(left),
            (Or, _) if bits == ty.ones() => Some(right),
            _ => None,
        };
    };
    let b = integer(right.ty(), bits);
    // In code that never runs, the mask of a shift's amount may have been removed.
    let amount = b as u32 % ty.bits();
    constant(match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div => a.checked_div(b)?,
        Rem => a.checked_rem(b)?,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << amount,
        Shr => a >> amount,
        Min => a.min(b),
        Max => a.max(b),
        Eq => (a == b).into(),
        Lt => (a < b).into(),
        Le => (a <= b).into(),
    } as u64)
}
