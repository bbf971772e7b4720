//! Lowers calls of numeric built-ins, for `builtin`. Those that work component by component are
//! defined here, in terms of the few functions that every target has.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use smallvec::smallvec;

use super::arithmetic::{each, each_pair};
use super::{Scalars, bits, double, geometry};
use crate::front::builtin::Builtin;
use crate::front::types::Type;
use crate::ir::{Term, Ty, Unary};

/// Lowers one call whose first argument is a `first`, and whose result has scalars of type `result`.
/// If the result is a struct, the scalars of its two members follow one another.
pub(super) fn call<'a>(
    function: Builtin,
    arguments: &[Scalars<'a>],
    first: &Type,
    result: Ty,
) -> Scalars<'a> {
    if let Some(numbers) = of_any_precision(function, arguments, result) {
        return numbers;
    }
    // The other built-ins of `f16` are computed in `f32`, and rounded once.
    let widened: Vec<_> =
        arguments.iter().map(|numbers| each([numbers], |[x]| x.without_half())).collect();
    let numbers = geometry::call(function, &widened, first)
        .or_else(|| algebraic(function, &widened))
        .or_else(|| bits::call(function, &widened))
        .unwrap_or_else(|| transcendental(function, &widened));
    each(
        [&numbers],
        |[number]| if number.ty() == Ty::F32 { number.convert(result) } else { number },
    )
}

/// Lowers the built-ins that `f16` has instructions for.
fn of_any_precision<'a>(
    function: Builtin,
    arguments: &[Scalars<'a>],
    result: Ty,
) -> Option<Scalars<'a>> {
    use Builtin::*;
    Some(match (function, arguments) {
        (Bitcast, [x]) => bits::reinterpret(x, result),
        (All, [x]) => smallvec![x.iter().copied().reduce(|all, own| all & own)?],
        (Any, [x]) => smallvec![x.iter().copied().reduce(|any, own| any | own)?],
        (Select, [no, yes, test]) => each([no, yes, test], |[no, yes, test]| test.select(yes, no)),
        (Abs, [x]) => each_pair([x], |[x]| x.abs()),
        (Min, [x, y]) => each_pair([x, y], |[x, y]| x.min(y)),
        (Max, [x, y]) => each_pair([x, y], |[x, y]| x.max(y)),
        (Clamp, [x, low, high]) => each_pair([x, low, high], |[x, low, high]| x.clamp(low, high)),
        (Saturate, [x]) => each_pair([x], |[x]| x.clamp(0, 1)),
        (Fma, [x, y, z]) => each_pair([x, y, z], |[x, y, z]| x.fma(y, z)),
        _ => return None,
    })
}

fn algebraic<'a>(function: Builtin, arguments: &[Scalars<'a>]) -> Option<Scalars<'a>> {
    use Builtin::*;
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
        (Ldexp, [_, exponent]) => each([x, exponent], |[x, exponent]| x.ldexp(exponent)),
        (Mix, [_, y, share]) => {
            each([x, y, share], |[x, y, share]| x * (x.constant(1) - share) + y * share)
        }
        (Step, [edge, x]) => each([edge, x], |[edge, x]| edge.le(x).convert(x.ty())),
        (Smoothstep, [low, high, x]) => each([low, high, x], |[low, high, x]| {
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
pub(super) fn with_sign_of<'a>(x: Term<'a>, size: Term<'a>) -> Term<'a> {
    let [from, to] = [x, size].map(|number| number.bitcast(x.ty().unsigned()));
    (to | (from & from.with_bits(1 << (x.ty().bits() - 1)))).bitcast(x.ty())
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
    let slope = near.eq(0).select(near, near.eq(far).select(x.constant(1), near / far));
    // Reduce the angle from at most π/4 to at most π/8, where the series converges quickly.
    let is_reduced = slope.gt(SQRT_2 - 1.0);
    let small = is_reduced.select((slope - 1) / (slope + 1), slope);
    let terms = if x.ty().is_wide() { 20 } else { 8 };
    let series: Vec<_> =
        (0..terms).map(|term| (-1_f64).powi(term) / f64::from(2 * term + 1)).collect();
    let angle =
        small * (small * small).polynomial(&series) + is_reduced.select(x.constant(FRAC_PI_4), 0);
    let angle = is_steep.select(x.constant(FRAC_PI_2) - angle, angle);
    let is_left = with_sign_of(x, x.constant(1)).lt(0);
    with_sign_of(y, is_left.select(x.constant(PI) - angle, angle))
}

/// The power, with the special cases of IEEE 754: a negative base needs a whole exponent.
fn pow<'a>(base: Term<'a>, exponent: Term<'a>) -> Term<'a> {
    let size = match exponent.value.float() {
        Some(2.0) => return base * base,
        Some(3.0) => return base * base * base,
        Some(4.0) => return (base * base) * (base * base),
        _ if base.ty().is_wide() => double::pow(base.abs(), exponent),
        _ => (exponent * base.abs().unary(Unary::Log2)).unary(Unary::Exp2),
    };
    let size = (exponent.eq(0) | base.abs().eq(1)).select(base.constant(1), size);
    let is_whole = |number: Term<'a>| number.unary(Unary::Trunc).eq(number);
    let is_odd = is_whole(exponent) & !is_whole(exponent * 0.5);
    let is_invalid = base.lt(0) & base.gt(f64::NEG_INFINITY) & !is_whole(exponent);
    is_invalid.select(base.constant(f64::NAN), is_odd.select(with_sign_of(base, size), size))
}

fn transcendental<'a>(function: Builtin, arguments: &[Scalars<'a>]) -> Scalars<'a> {
    use Builtin::*;
    let formula: fn(Term<'a>) -> Term<'a> = match (function, arguments) {
        (Atan2, [y, x]) => return each([y, x], |[y, x]| atan2(y, x)),
        (Pow, [x, y]) => return each([x, y], |[x, y]| pow(x, y)),
        (_, [x])
            if x[0].ty().is_wide()
                && let Some(formula) = double::formula(function) =>
        {
            formula
        }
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
        // WGSL bounds only its absolute error, and activation functions call it in inner loops.
        (Tanh, _) => |x| {
            let square = (x * (2.0 * LOG2_E)).unary(Unary::Exp2);
            x.constant(1) - x.constant(1) / (square + 1) * 2
        },
        (Asinh, _) => |x| odd(x, -1.0 / 6.0, |x| inverse_hyperbolic(x, 1.0)),
        (Acosh, _) => |x| inverse_hyperbolic(x, -1.0),
        (Atanh, _) => |x| odd(x, 1.0 / 3.0, |x| log((x + 1) / (x.constant(1) - x)) * 0.5),
        (other, _) => unreachable!("{other:?} is not a numeric built-in"),
    };
    each([&arguments[0]], |[x]| formula(x))
}
