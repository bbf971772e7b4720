//! One scalar of a constant. It is held in a type that is wide enough for every WGSL type, and is
//! wrapped or rounded to its own after each operation.

use std::fmt;
use std::ops::{self, RangeInclusive};

use half::f16;

use super::Outcome;
use crate::front::types::Scalar;

/// A `bool` is the integer 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Number {
    Int(i128),
    Float(f64),
}

/// The width of a type in bits. Abstract numbers have 64.
pub(super) fn bits(scalar: Scalar) -> u32 {
    if scalar.is_abstract() { 64 } else { 8 * scalar.size() }
}

/// The values of an integer type.
pub(super) fn range(scalar: Scalar) -> RangeInclusive<i128> {
    let count = 1 << bits(scalar);
    match scalar {
        Scalar::Bool => 0..=1,
        Scalar::U32 | Scalar::U64 => 0..=count - 1,
        _ => -count / 2..=count / 2 - 1,
    }
}

/// `x` times two to the power of `exponent`.
pub(in crate::front) fn scale(x: f64, exponent: i128) -> f64 {
    // Three factors that are normal floats reach from the smallest float to the largest.
    let all = exponent.clamp(-3000, 3000) as i32;
    x * 2_f64.powi(all / 3) * 2_f64.powi(all / 3) * 2_f64.powi(all - all / 3 * 2)
}

/// Splits a float into a fraction whose magnitude is in [0.5, 1), and an exponent.
pub(super) fn frexp(x: f64) -> (f64, i128) {
    let shift = if x.is_subnormal() { 64 } else { 0 };
    let biased = i128::from(scale(x, shift).to_bits() >> 52 & 0x7ff);
    let exponent = if x == 0.0 { 0 } else { biased - 1022 - shift };
    (scale(x, -exponent), exponent)
}

/// The nearest `f16`. Going through `f32` would round twice.
fn to_half(x: f64) -> f16 {
    let last_place = (frexp(x).1 - 11).max(-24);
    f16::from_f64(scale(scale(x, -last_place).round_ties_even(), last_place))
}

impl Number {
    pub(crate) fn int(self) -> i128 {
        match self {
            Self::Int(int) => int,
            Self::Float(float) => truncated(float),
        }
    }

    pub(crate) fn float(self) -> f64 {
        match self {
            Self::Int(int) => int as f64,
            Self::Float(float) => float,
        }
    }

    pub(crate) fn is_zero(self) -> bool {
        self.float() == 0.0
    }

    /// The whole number `value`, as an integer or a float like this one.
    pub(super) fn like(self, value: i128) -> Self {
        if let Self::Int(_) = self { Self::Int(value) } else { Self::Float(value as f64) }
    }

    /// Reduces a concrete integer to its type's width. Other numbers stay as they are.
    pub(super) fn wrap(self, scalar: Scalar) -> Self {
        match self {
            Self::Int(int) if scalar.is_integer() && !scalar.is_abstract() => {
                let low = *range(scalar).start();
                Self::Int((int.wrapping_sub(low) & ((1 << bits(scalar)) - 1)) + low)
            }
            _ => self,
        }
    }

    /// Rounds a number to a float type, or checks an integer against an integer type's range.
    pub(in crate::front) fn fit(self, scalar: Scalar) -> Outcome<Self> {
        let fitted = match (scalar, self) {
            (Scalar::F32, Self::Int(int)) => Self::Float((int as f32).into()),
            (Scalar::F32, Self::Float(float)) => Self::Float((float as f32).into()),
            (Scalar::F16, _) => Self::Float(to_half(self.float()).into()),
            _ if scalar.is_float() => Self::Float(self.float()),
            _ => self,
        };
        match fitted {
            Self::Int(int) if range(scalar).contains(&int) => Ok(fitted),
            Self::Float(float) if float.is_finite() => Ok(fitted),
            _ if self.float().is_finite() => Err(format!("`{scalar}` cannot hold {self}")),
            _ => Err(format!("this gives {self}, which a constant expression cannot be")),
        }
    }

    pub(super) fn convert(self, from: Scalar, to: Scalar) -> Outcome<Self> {
        match self {
            _ if to == Scalar::Bool => Ok((!self.is_zero()).into()),
            Self::Float(float) if to.is_integer() => {
                // A float saturates at the largest integer that both types hold.
                let (low, high) = range(to).into_inner();
                let digits = if from == Scalar::F32 { 24 } else { 53 };
                let spare = (high.ilog2() + 1).saturating_sub(digits);
                Ok(Self::Int(truncated(float).clamp(low, high >> spare << spare)))
            }
            _ if from.is_abstract() => self.fit(to),
            _ => self.wrap(to).fit(to),
        }
    }

    /// The bits that stand for this number in memory.
    pub(crate) fn to_bits(self, scalar: Scalar) -> u64 {
        match scalar {
            Scalar::F16 => to_half(self.float()).to_bits().into(),
            Scalar::F32 => (self.float() as f32).to_bits().into(),
            _ if scalar.is_float() => self.float().to_bits(),
            _ => self.int() as u64 & u64::MAX >> (64 - bits(scalar)),
        }
    }

    pub(super) fn from_bits(bits: u64, scalar: Scalar) -> Self {
        match scalar {
            Scalar::F16 => Self::Float(f16::from_bits(bits as u16).into()),
            Scalar::F32 => Self::Float(f32::from_bits(bits as u32).into()),
            _ if scalar.is_float() => Self::Float(f64::from_bits(bits)),
            _ => Self::Int(bits.into()).wrap(scalar),
        }
    }

    pub(super) fn min(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    pub(super) fn max(self, other: Self) -> Self {
        if other > self { other } else { self }
    }
}

impl From<bool> for Number {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(int) => write!(f, "{int}"),
            Self::Float(float) => write!(f, "{float:?}"),
        }
    }
}

/// Integers wrap at 128 bits, which keeps the low 64 right and hides no overflow of an `i64`.
macro_rules! operators {
    ($($name:ident $method:ident $wrapping:ident),*) => {$(
        impl ops::$name for Number {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                match (self, other) {
                    (Self::Int(a), Self::Int(b)) => Self::Int(a.$wrapping(b)),
                    _ => Self::Float(self.float().$method(other.float())),
                }
            }
        }
    )*};
}

operators!(
    Add add wrapping_add, Sub sub wrapping_sub, Mul mul wrapping_mul, Div div wrapping_div,
    Rem rem wrapping_rem
);

impl ops::Neg for Number {
    type Output = Self;

    fn neg(self) -> Self {
        self * self.like(-1)
    }
}

/// Inlined, this conversion also runs on the unset bytes of other variants, which valgrind reports.
#[inline(never)]
fn truncated(float: f64) -> i128 {
    float as i128
}
