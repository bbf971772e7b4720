//! Evaluates the numeric built-ins that work component by component. Floats are computed in `f64`,
//! and the caller rounds the result. An argument outside a function's domain gives NaN, which the
//! caller refuses. Some come from the `libm` crate, as MinGW's C library computes them inexactly.

use super::number::{frexp, scale};
use super::{Call, Number, Outcome};
use crate::front::builtin::Builtin::{self, *};
use crate::front::types::Scalar;

fn of_one_float(function: Builtin) -> fn(f64) -> f64 {
    match function {
        Acos => f64::acos,
        Acosh => f64::acosh,
        Asin => f64::asin,
        Asinh => f64::asinh,
        Atan => f64::atan,
        Atanh => f64::atanh,
        Ceil => f64::ceil,
        Cos => libm::cos,
        Cosh => f64::cosh,
        Degrees => f64::to_degrees,
        Exp => f64::exp,
        Exp2 => f64::exp2,
        Floor => f64::floor,
        Fract => |x| x - x.floor(),
        InverseSqrt => |x| x.sqrt().recip(),
        Log => f64::ln,
        Log2 => f64::log2,
        Radians => f64::to_radians,
        Round => f64::round_ties_even,
        Saturate => |x| x.clamp(0.0, 1.0),
        Sin => libm::sin,
        Sinh => f64::sinh,
        Sqrt => f64::sqrt,
        Tan => libm::tan,
        Tanh => f64::tanh,
        Trunc => f64::trunc,
        other => unreachable!("{other:?} is not a function of one float"),
    }
}

/// If the result is a struct, the scalars of its two members follow one another.
pub(super) fn call(call: &Call<'_>) -> Outcome<Vec<Number>> {
    let first = call.arguments[0];
    match call.function {
        All => Ok(vec![first.iter().all(|number| !number.is_zero()).into()]),
        Any => Ok(vec![first.iter().any(|number| !number.is_zero()).into()]),
        Select => call.each(|[no, yes, condition]| Ok(if condition.is_zero() { no } else { yes })),
        Abs if call.scalar.is_float() => call.floats(|[x]| x.abs()),
        Abs => call.integers(|[x]| x.abs()),
        Sign => call.each(|[x]| Ok(x.like(i128::from(x > x.like(0)) - i128::from(x < x.like(0))))),
        Min => call.each(|[x, y]| Ok(x.min(y))),
        Max => call.each(|[x, y]| Ok(x.max(y))),
        Clamp => call.each(|[x, low, high]| Ok(x.max(low).min(high))),
        Atan2 => call.floats(|[y, x]| y.atan2(x)),
        Pow => call.floats(|[x, y]| libm::pow(x, y)),
        Step => call.floats(|[edge, x]| f64::from(edge <= x)),
        Fma => call.floats(|[x, y, z]| libm::fma(x, y, z)),
        Mix => call.floats(|[x, y, share]| x * (1.0 - share) + y * share),
        Smoothstep => call.floats(|[low, high, x]| {
            let along = ((x - low) / (high - low)).clamp(0.0, 1.0);
            along * along * (3.0 - 2.0 * along)
        }),
        Ldexp => call.floats(|[x, exponent]| scale(x, exponent as i128)),
        Frexp => {
            let exponents = call.each(|[x]| Ok(Number::Int(frexp(x.float()).1)))?;
            Ok([call.floats(|[x]| frexp(x).0)?, exponents].concat())
        }
        Modf => Ok([call.floats(|[x]| x.fract())?, call.floats(|[x]| x.trunc())?].concat()),
        QuantizeToF16 => call.each(|[x]| x.fit(Scalar::F16)),
        other => call.floats(|[x]| of_one_float(other)(x)),
    }
}
