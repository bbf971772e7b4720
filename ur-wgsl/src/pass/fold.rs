//! Constant folding and algebraic identities, for `simplify`. Floating-point arithmetic is never
//! folded, so it rounds as the target does.

use half::f16;

use crate::ir::{Binary, Ty, Unary, Value};

/// The value of a signed or unsigned integer with these bits.
fn integer(ty: Ty, bits: u64) -> i128 {
    match ty {
        Ty::I32 => (bits as i32).into(),
        Ty::I64 => (bits as i64).into(),
        _ => bits.into(),
    }
}

pub(super) fn unary(op: Unary, to: Ty, operand: Value) -> Option<Value> {
    let from = operand.ty();
    if op == Unary::Bitcast && from == to {
        return Some(operand);
    }
    let bits = operand.bits()?;
    let result = match op {
        Unary::Not => !bits,
        Unary::Bitcast => bits,
        Unary::CountOnes => bits.count_ones().into(),
        Unary::LeadingZeros => (bits as u32).leading_zeros().into(),
        Unary::ToHalf => f16::from_f32(f32::from_bits(bits as u32)).to_bits().into(),
        Unary::FromHalf => f16::from_bits(bits as u16).to_f32().to_bits().into(),
        Unary::Convert if from.is_float() => return None,
        Unary::Convert if to == Ty::F32 => (integer(from, bits) as f32).to_bits().into(),
        Unary::Convert if to == Ty::F64 => (integer(from, bits) as f64).to_bits(),
        Unary::Convert => integer(from, bits) as u64,
        _ => return None,
    };
    Some(Value::Constant(to, result & to.ones()))
}

/// Folds an integer operation. If it commutes, a constant operand must be on the right. Floats are
/// left to the target.
pub(super) fn binary(op: Binary, to: Ty, left: Value, right: Value) -> Option<Value> {
    use Binary::*;
    let ty = left.ty();
    let constant = |bits: u64| Some(Value::Constant(to, bits & to.ones()));
    if ty.is_float() {
        return None;
    }
    let bits = right.bits()?;
    let Some(a) = left.bits().map(|bits| integer(ty, bits)) else {
        return match (op, bits) {
            (Add | Sub | Or | Xor | Shl | Shr, 0) | (Mul | Div, 1) => Some(left),
            (Mul | And, 0) => Some(right),
            (Min | Lt, 0) if !ty.is_signed() => constant(0),
            (And, _) if bits == ty.ones() => Some(left),
            (Or, _) if bits == ty.ones() => Some(right),
            _ => None,
        };
    };
    let b = integer(right.ty(), bits);
    constant(match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div => a.checked_div(b)?,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << b,
        Shr => a >> b,
        Min => a.min(b),
        Max => a.max(b),
        Eq => (a == b).into(),
        Lt => (a < b).into(),
        Le => (a <= b).into(),
    } as u64)
}

/// An upper bound of a `U32` result, from upper bounds of its operands.
pub(super) fn upper_bound(op: Binary, left: u32, right: u32, constant: Option<u64>) -> Option<u32> {
    match op {
        Binary::Add => left.checked_add(right),
        Binary::Mul => left.checked_mul(right),
        Binary::And | Binary::Min => Some(left.min(right)),
        Binary::Max => Some(left.max(right)),
        Binary::Or | Binary::Xor => u32::MAX.checked_shr((left | right).leading_zeros()),
        Binary::Div => left.checked_div(constant.unwrap_or(1) as u32),
        Binary::Shr => left.checked_shr(constant.unwrap_or(0) as u32),
        Binary::Shl => left.checked_mul(1_u32.checked_shl(right)?),
        _ => None,
    }
}
