//! Lowers calls of numeric built-ins, for `expression`. Those that work component by component are
//! defined here, in terms of the few functions that every target has.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use naga::{MathFunction, Span, TypeInner};

use super::arithmetic::{each, each_pair, rounded};
use super::{Scalars, bits, geometry};
use crate::front::{CompileResult, Diagnostic};
use crate::ir::{Term, Ty, Unary};

/// Lowers one call. If the result is a struct, the scalars of its two members follow one another.
pub(super) fn call<'a>(
    function: MathFunction,
    arguments: &[Scalars<'a>],
    ty: &TypeInner,
) -> CompileResult<Scalars<'a>> {
    if let Some(result) = of_any_precision(function, arguments) {
        return Ok(result);
    }
    // The other built-ins of `f16` are computed in `f32`, and rounded once.
    let widened: Vec<_> =
        arguments.iter().map(|numbers| each([numbers], |[x]| x.without_half())).collect();
    let arguments = &widened[..];
    let found = geometry::call(function, arguments, ty).or_else(|| algebraic(function, arguments));
    // Vulkan has the remaining built-ins for no 64-bit type, so no backend offers them.
    let is_wide = arguments[0][0].ty().is_wide();
    let narrow = || bits::call(function, arguments).or_else(|| transcendental(function, arguments));
    let found = found.or_else(|| (!is_wide).then(narrow)?);
    found.map(|numbers| rounded(numbers, ty.scalar())).ok_or_else(|| {
        let name = format!("{function:?}");
        let (initial, rest) = name.split_at(1);
        let operands = if is_wide { " of 64-bit numbers" } else { "" };
        Diagnostic::unsupported(
            Span::UNDEFINED,
            &format!("`{}{rest}`{operands} is", initial.to_lowercase()),
        )
    })
}

/// Lowers the built-ins that `f16` has instructions for.
fn of_any_precision<'a>(function: MathFunction, arguments: &[Scalars<'a>]) -> Option<Scalars<'a>> {
    use MathFunction::*;
    Some(match (function, arguments) {
        (Abs, [x]) => each_pair([x], |[x]| x.abs()),
        (Min, [x, y]) => each_pair([x, y], |[x, y]| x.min(y)),
        (Max, [x, y]) => each_pair([x, y], |[x, y]| x.max(y)),
        (Clamp, [x, low, high]) => each_pair([x, low, high], |[x, low, high]| x.clamp(low, high)),
        (Saturate, [x]) => each_pair([x], |[x]| x.clamp(0, 1)),
        (Fma, [x, y, z]) => each_pair([x, y, z], |[x, y, z]| x.fma(y, z)),
        _ => return None,
    })
}

fn algebraic<'a>(function: MathFunction, arguments: &[Scalars<'a>]) -> Option<Scalars<'a>> {
    use MathFunction::*;
    let x = &arguments[0];
    let unary = |op| each([x], |[x]| x.unary(op));
    Some(match (function, arguments) {
        (Sign, _) => {
            each([x], |[x]| x.gt(0).select(x.constant(1), x.lt(0).select(x.constant(-1.0), 0)))
        }
        (Ceil, _) => unary(Unary::Ceil),
        (Floor, _) => unary(Unary::Floor),
        (Round, _) => unary(Unary::Round),
        (Trunc, _) => unary(Unary::Trunc),
        (Sqrt, _) => unary(Unary::Sqrt),
        (InverseSqrt, _) if x[0].ty().is_wide() => {
            each([x], |[x]| x.constant(1) / x.unary(Unary::Sqrt))
        }
        (InverseSqrt, _) => unary(Unary::InverseSqrt),
        (Fract, _) => each([x], |[x]| x - x.unary(Unary::Floor)),
        (Modf, _) => {
            let whole = unary(Unary::Trunc);
            each([x, &whole], |[x, whole]| x - whole).into_iter().chain(whole).collect()
        }
        (Frexp, _) => {
            let (fractions, exponents): (Scalars<'a>, Scalars<'a>) =
                x.iter().map(|x| x.frexp()).unzip();
            fractions.into_iter().chain(exponents).collect()
        }
        (Ldexp, [_, exponent]) if exponent[0].ty() == Ty::I32 => {
            each([x, exponent], |[x, exponent]| x.ldexp(exponent))
        }
        (Mix, [_, y, share]) => {
            each([x, y, share], |[x, y, share]| x * (x.constant(1) - share) + y * share)
        }
        (Step, [edge, x]) => each([edge, x], |[edge, x]| edge.le(x).convert(x.ty())),
        (SmoothStep, [low, high, x]) => each([low, high, x], |[low, high, x]| {
            let along = ((x - low) / (high - low)).clamp(0, 1);
            along * along * (x.constant(3) - along * 2)
        }),
        (QuantizeToF16, _) => each([x], |[x]| x.convert(Ty::F16).convert(Ty::F32)),
        _ => return None,
    })
}

fn exp(x: Term<'_>) -> Term<'_> {
    (x * LOG2_E).unary(Unary::Exp2)
}

fn half_exp(x: Term<'_>) -> Term<'_> {
    (x * LOG2_E - 1).unary(Unary::Exp2)
}

/// The cosine of the angle whose sine is `x`.
fn cosine_from_sine(x: Term<'_>) -> Term<'_> {
    ((x.constant(1) - x) * (x + 1)).unary(Unary::Sqrt)
}

fn log(x: Term<'_>) -> Term<'_> {
    x.unary(Unary::Log2) * LN_2
}

/// Gives `size`, which is not negative, the sign of `x`.
fn with_sign_of<'a>(x: Term<'a>, size: Term<'a>) -> Term<'a> {
    (size.bitcast(Ty::U32) | (x.bitcast(Ty::U32) & (1 << 31))).bitcast(Ty::F32)
}

/// Evaluates an odd function from its formula for positive numbers. Near zero the formula would
/// cancel, so there the result is `x + cubic * x³`.
fn odd<'a>(x: Term<'a>, cubic: f64, formula: impl Fn(Term<'a>) -> Term<'a>) -> Term<'a> {
    x.abs().lt(1.0 / 32.0).select(x + x * x * x * cubic, with_sign_of(x, formula(x.abs())))
}

/// The logarithm of `x + sqrt(x² + shift)`, without overflow in the square.
fn inverse_hyperbolic(x: Term<'_>, shift: f64) -> Term<'_> {
    let is_large = x.gt(1e9);
    log(is_large.select(x, x + (x * x + shift).unary(Unary::Sqrt)))
        + is_large.select(x.constant(LN_2), 0)
}

fn atan2<'a>(y: Term<'a>, x: Term<'a>) -> Term<'a> {
    let (across, up) = (x.abs(), y.abs());
    let is_steep = up.gt(across);
    let (near, far) = (is_steep.select(across, up), is_steep.select(up, across));
    let slope = near.eq(0).select(near, near / far);
    // Reduce the angle from at most π/4 to at most π/8, where the series converges quickly.
    let is_reduced = slope.gt(SQRT_2 - 1.0);
    let small = is_reduced.select((slope - 1) / (slope + 1), slope);
    let series = [1.0, -3.0, 5.0, -7.0, 9.0, -11.0, 13.0, -15.0].map(f64::recip);
    let angle =
        small * (small * small).polynomial(&series) + is_reduced.select(x.constant(FRAC_PI_4), 0);
    let angle = is_steep.select(x.constant(FRAC_PI_2) - angle, angle);
    with_sign_of(y, x.bitcast(Ty::I32).lt(0).select(x.constant(PI) - angle, angle))
}

/// The power, with the special cases of IEEE 754: a negative base needs a whole exponent.
fn pow<'a>(base: Term<'a>, exponent: Term<'a>) -> Term<'a> {
    let size = (exponent * base.abs().unary(Unary::Log2)).unary(Unary::Exp2);
    let size = (exponent.eq(0) | base.abs().eq(1)).select(base.constant(1), size);
    let is_whole = |number: Term<'a>| number.unary(Unary::Trunc).eq(number);
    let is_odd = is_whole(exponent) & !is_whole(exponent * 0.5);
    let is_invalid = base.lt(0) & base.gt(f64::NEG_INFINITY) & !is_whole(exponent);
    is_invalid.select(base.constant(f64::NAN), is_odd.select(with_sign_of(base, size), size))
}

fn transcendental<'a>(function: MathFunction, arguments: &[Scalars<'a>]) -> Option<Scalars<'a>> {
    use MathFunction::*;
    let formula: fn(Term<'a>) -> Term<'a> = match (function, arguments) {
        (Atan2, [y, x]) => return Some(each([y, x], |[y, x]| atan2(y, x))),
        (Pow, [x, y]) => return Some(each([x, y], |[x, y]| pow(x, y))),
        (Radians, _) => |x| x * (PI / 180.0),
        (Degrees, _) => |x| x * (180.0 / PI),
        (Exp, _) => |x| exp(x),
        (Exp2, _) => |x| x.unary(Unary::Exp2),
        (Log, _) => |x| log(x),
        (Log2, _) => |x| x.unary(Unary::Log2),
        (Sin, _) => |x| x.unary(Unary::Sin),
        (Cos, _) => |x| x.unary(Unary::Cos),
        (Tan, _) => |x| x.unary(Unary::Sin) / x.unary(Unary::Cos),
        (Asin, _) => |x| atan2(x, cosine_from_sine(x)),
        (Acos, _) => |x| atan2(cosine_from_sine(x), x),
        (Atan, _) => |x| atan2(x, x.constant(1)),
        (Sinh, _) => |x| odd(x, 1.0 / 6.0, |x| half_exp(x) - half_exp(-x)),
        (Cosh, _) => |x| half_exp(x) + half_exp(-x),
        (Tanh, _) => |x| odd(x, -1.0 / 3.0, |x| x.constant(1) - x.constant(2) / (exp(x * 2) + 1)),
        (Asinh, _) => |x| odd(x, -1.0 / 6.0, |x| inverse_hyperbolic(x, 1.0)),
        (Acosh, _) => |x| inverse_hyperbolic(x, -1.0),
        (Atanh, _) => |x| odd(x, 1.0 / 3.0, |x| log((x + 1) / (x.constant(1) - x)) * 0.5),
        _ => return None,
    };
    Some(each([&arguments[0]], |[x]| formula(x)))
}
