//! The transcendental functions of `f64`, for `math`. No target has instructions for them, so they
//! are series after a reduction of the argument, accurate to a few units in the last place. Products
//! that must be exact have factors of half the bits, so it does not matter whether a device fuses them.

use std::f64::consts::{FRAC_2_PI, LN_2, LOG2_E, SQRT_2};

use super::math::with_sign_of;
use crate::front::builtin::Builtin::{self, *};
use crate::ir::{Term, Ty, Unary};

/// The bits of an `f64` that hold its sign, its exponent and 26 significant bits.
const UPPER_BITS: u64 = u64::MAX << 27;

/// The natural logarithm of 2, as 26 bits and the rest.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & UPPER_BITS);
const LN_2_LOW: f64 = LN_2 - LN_2_HIGH + 2.319_046_813_846_299_6e-17;

/// π/2 in base 2^24. The first digit is for 2^-24, and has the whole part too.
const HALF_PI: [u32; 6] = [0x192_1fb5, 0x44_42d1, 0x84_6989, 0x8c_c517, 0x01_b839, 0xa2_5204];

fn upper_half(x: Term<'_>) -> Term<'_> {
    let bits = x.bitcast(Ty::U64);
    (bits & bits.with_bits(UPPER_BITS)).bitcast(Ty::F64)
}

fn reciprocal_factorial(n: u32) -> f64 {
    (1..=n).map(f64::from).product::<f64>().recip()
}

/// A power of e, as `(1 + fraction) * 2^exponent`.
struct Power<'a> {
    fraction: Term<'a>,
    exponent: Term<'a>,
}

impl<'a> Power<'a> {
    /// `e^rest * 2^whole`, for a small `rest`.
    fn reduced(rest: Term<'a>, whole: Term<'a>) -> Self {
        let series: Vec<_> = (2..=13).map(reciprocal_factorial).collect();
        let fraction = rest + rest * rest * rest.polynomial(&series);
        Self { fraction, exponent: whole.clamp(-2000.0, 2000).convert(Ty::I32) }
    }

    /// `e^(high + low)`.
    fn of_sum(high: Term<'a>, low: Term<'a>) -> Self {
        let whole = ((high + low) * LOG2_E).unary(Unary::Round);
        Self::reduced((high - whole * LN_2_HIGH) + (low - whole * LN_2_LOW), whole)
    }

    fn of(x: Term<'a>) -> Self {
        Self::of_sum(limited(x, 1200.0), x.constant(0))
    }

    /// The power times `2^shift`.
    fn value(&self, shift: f64) -> Term<'a> {
        (self.fraction + 1).ldexp(self.exponent + shift)
    }

    /// The power less one, which keeps its accuracy near zero.
    fn less_one(&self) -> Term<'a> {
        self.exponent.eq(0).select(self.fraction, self.value(0.0) - 1)
    }
}

/// Clamps `x` to this magnitude, and keeps a NaN.
fn limited(x: Term<'_>, most: f64) -> Term<'_> {
    x.abs().gt(most).select(with_sign_of(x, x.constant(most)), x)
}

/// The natural logarithm of a positive, finite number, as `exponent * ln 2 + high + low`.
struct Logarithm<'a> {
    exponent: Term<'a>,
    high: Term<'a>,
    low: Term<'a>,
}

impl<'a> Logarithm<'a> {
    fn of(x: Term<'a>) -> Self {
        let (fraction, exponent) = x.frexp();
        let is_small = fraction.lt(SQRT_2 / 2.0);
        let near_one = is_small.select(fraction * 2, fraction);
        let exponent = is_small.select(exponent - 1, exponent).convert(Ty::F64);
        // The logarithm is twice the inverse hyperbolic tangent of this ratio.
        let (above, below) = (near_one - 1, near_one + 1);
        let ratio = above / below;
        let (ratio_high, below_high) = (upper_half(ratio), upper_half(below));
        let below_low = near_one - (below_high - 1);
        let ratio_low = (above - ratio_high * below_high - ratio_high * below_low) / below;
        let series: Vec<_> = (1..=11).map(|term| f64::from(2 * term + 1).recip()).collect();
        let square = ratio * ratio;
        let low = ratio_low + ratio * square * square.polynomial(&series);
        Self { exponent, high: ratio_high * 2, low: low * 2 }
    }

    /// The logarithm as a sum of two numbers, which is more accurate than one.
    fn sum(&self) -> (Term<'a>, Term<'a>) {
        let whole = self.exponent * LN_2_HIGH;
        let high = whole + self.high;
        (high, (whole - high) + self.high + (self.low + self.exponent * LN_2_LOW))
    }
}

/// A logarithm of `x` that is `ordinary` unless `x` is zero, negative, infinite or NaN.
fn with_special_cases<'a>(x: Term<'a>, ordinary: Term<'a>) -> Term<'a> {
    let not_positive = x.eq(0).select(x.constant(f64::NEG_INFINITY), f64::NAN);
    x.gt(0).select(x.lt(f64::INFINITY).select(ordinary, x), not_positive)
}

fn log(x: Term<'_>) -> Term<'_> {
    let (high, low) = Logarithm::of(x).sum();
    with_special_cases(x, high + low)
}

/// The logarithm of `1 + x`, which keeps its accuracy near zero.
fn log_of_one_plus(x: Term<'_>) -> Term<'_> {
    let sum = x + 1;
    log(sum) + sum.lt(f64::INFINITY).select((x - (sum - 1)) / sum, 0)
}

/// A power of a base that is not negative.
pub(super) fn pow<'a>(base: Term<'a>, exponent: Term<'a>) -> Term<'a> {
    let (high, low) = Logarithm::of(base).sum();
    let rough = exponent * with_special_cases(base, high + low);
    let (log_high, exponent_high) = (upper_half(high + low), upper_half(exponent));
    let rest = (exponent - exponent_high) * log_high + exponent * ((high - log_high) + low);
    let is_in_range = rough.abs().lt(1200);
    let high = is_in_range.select(exponent_high * log_high, limited(rough, 1200.0));
    Power::of_sum(high, is_in_range.select(rest, 0)).value(0.0)
}

/// The sine and the cosine. Beyond 2^50 the reduction to one quadrant is no longer exact.
fn sine_and_cosine(x: Term<'_>) -> (Term<'_>, Term<'_>) {
    let quadrants = (x * FRAC_2_PI).unary(Unary::Round);
    let high = (quadrants * 2_f64.powi(-26)).unary(Unary::Trunc) * 2_f64.powi(26);
    let low = quadrants - high;
    let rest = HALF_PI.into_iter().zip(1..).fold(x, |rest, (digit, place)| {
        let part = f64::from(digit) * 2_f64.powi(-24 * place);
        rest - high * part - low * part
    });
    let rest = limited(quadrants.eq(0).select(x, rest), 1.5);
    // The series in the square, from the term of this power on.
    let series = |first: u32| {
        let sign = |term: u32| if term.is_multiple_of(2) { -1.0 } else { 1.0 };
        let terms: Vec<_> =
            (0..9).map(|term| sign(term) * reciprocal_factorial(first + 2 * term)).collect();
        rest * rest * (rest * rest).polynomial(&terms)
    };
    let (sine, cosine) = (rest.eq(0).select(rest, rest + rest * series(3)), series(2) + 1);
    let quadrant = quadrants - (quadrants * 0.25).unary(Unary::Floor) * 4;
    let is_odd = quadrant.eq(1) | quadrant.eq(3);
    let (sine, cosine) = (is_odd.select(cosine, sine), is_odd.select(-sine, cosine));
    let is_opposite = quadrant.gt(1);
    (is_opposite.select(-sine, sine), is_opposite.select(-cosine, cosine))
}

/// The logarithm of `1 + near`, or for a large `x`, whose square would overflow, that of `2 * x`.
fn inverse_hyperbolic<'a>(x: Term<'a>, near: Term<'a>) -> Term<'a> {
    let is_large = x.gt(1e9);
    log_of_one_plus(is_large.select(x - 1, near)) + is_large.select(x.constant(LN_2), 0)
}

/// Lowers a function of one `f64`, if it is one of those that are defined here.
pub(super) fn formula<'a>(function: Builtin) -> Option<fn(Term<'a>) -> Term<'a>> {
    Some(match function {
        Exp => |x| Power::of(x).value(0.0),
        Exp2 => |x| {
            let x = limited(x, 1200.0);
            let whole = x.unary(Unary::Round);
            Power::reduced((x - whole) * LN_2, whole).value(0.0)
        },
        Log => |x| log(x),
        Log2 => |x| {
            let Logarithm { exponent, high, low } = Logarithm::of(x);
            with_special_cases(x, exponent + (high + low) * LOG2_E)
        },
        Sin => |x| sine_and_cosine(x).0,
        Cos => |x| sine_and_cosine(x).1,
        Tan => |x| {
            let (sine, cosine) = sine_and_cosine(x);
            sine / cosine
        },
        Sinh => |x| {
            let power = Power::of(x.abs());
            let less_one = power.less_one();
            let small = (less_one + less_one / (less_one + 1)) * 0.5;
            with_sign_of(x, x.abs().gt(20).select(power.value(-1.0), small))
        },
        Cosh => |x| {
            let half = Power::of(x.abs()).value(-1.0);
            half + x.constant(0.25) / half
        },
        Tanh => |x| {
            let less_one = Power::of(limited(x.abs(), 20.0) * 2).less_one();
            with_sign_of(x, less_one / (less_one + 2))
        },
        Asinh => |x| {
            let near = x.abs() + x * x / ((x * x + 1).unary(Unary::Sqrt) + 1);
            with_sign_of(x, inverse_hyperbolic(x.abs(), near))
        },
        Acosh => |x| {
            let near = x - 1 + ((x - 1) * (x + 1)).unary(Unary::Sqrt);
            x.lt(1).select(x.constant(f64::NAN), inverse_hyperbolic(x, near))
        },
        Atanh => |x| {
            let size = log_of_one_plus(x.abs() * 2 / (x.constant(1) - x.abs())) * 0.5;
            with_sign_of(x, size.abs())
        },
        _ => return None,
    })
}
