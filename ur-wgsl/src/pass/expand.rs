//! Expands the operations that a target lacks into ones that it has: f16 conversions,
//! transcendental functions and subgroup inputs. `optimise` calls it between two runs of
//! `simplify`. The results stay within WGSL's accuracy.

use std::f64::consts::{FRAC_1_PI, LN_2, PI};
use std::mem;

use super::Profile;
use crate::ir::{Builder, Input, Kernel, Op, Stmt, StmtKind, Term, Ty, Unary};

pub(super) fn expand(kernel: &mut Kernel, profile: Profile) {
    let builder = Builder::after(kernel.counts);
    let size = kernel.size;
    let replacement = |op: &Op| match *op {
        Op::Unary(op, operand) => {
            let x = builder.term(operand);
            Some(match op {
                Unary::ToHalf if profile.lacks_f16 => to_half(x),
                Unary::FromHalf if profile.lacks_f16 => from_half(x),
                _ if !profile.lacks_transcendentals => return None,
                Unary::InverseSqrt => x.constant(1) / x.unary(Unary::Sqrt),
                Unary::Exp2 => exp2(x),
                Unary::Log2 => log2(x),
                Unary::Sin => sine(x, 0.0),
                Unary::Cos => sine(x, 0.5),
                _ => return None,
            })
        }
        Op::Input(input) => subgroup_input(&builder, input, size, profile.subgroup_size?),
        _ => None,
    };
    rewrite(&builder, &mut kernel.body, &replacement);
    kernel.counts = builder.counts();
}

fn rewrite<'a>(
    builder: &Builder,
    list: &mut Vec<Stmt>,
    replacement: &impl Fn(&Op) -> Option<Term<'a>>,
) {
    (*list, ()) = builder.list(|| {
        for mut statement in mem::take(list) {
            statement.lists_mut().for_each(|inner| rewrite(builder, inner, replacement));
            if let StmtKind::Let(_, op) = &mut statement.kind
                && let Some(term) = builder.at(statement.span, || replacement(op))
            {
                *op = Op::Unary(Unary::Bitcast, term.value);
            }
            builder.append(statement);
        }
    });
}

fn subgroup_input(builder: &Builder, input: Input, size: [u32; 3], width: u32) -> Option<Term<'_>> {
    let items = builder.number(Ty::U32, size.iter().product::<u32>());
    Some(match input {
        Input::SubgroupSize => items.constant(width),
        Input::Subgroups => (items + (width - 1)) / width,
        Input::Subgroup => builder.item_index(size) / width,
        Input::Lanes if size.iter().product::<u32>().is_multiple_of(width) => items.constant(width),
        Input::Lanes => (items - builder.item_index(size) / width * width).min(width),
        _ => return None,
    })
}

/// The difference between the exponent biases of f32 and f16, shifted to an f32's exponent field.
const REBIAS: u32 = (127 - 15) << 23;

fn to_half(x: Term<'_>) -> Term<'_> {
    let (bits, size) = (x.bitcast(Ty::U32), x.abs());
    let magnitude = size.bitcast(Ty::U32);
    // The last place of an f32 near 0.5 equals the smallest f16, so this addition does the
    // rounding.
    let subnormal = (size + 0.5).bitcast(Ty::U32) - 0.5_f32.to_bits();
    let normal = (magnitude - REBIAS + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    let number = magnitude.lt(REBIAS + (1 << 23)).select(subnormal, normal.min(0x7c00));
    magnitude.gt(f32::INFINITY.to_bits()).select(bits.constant(0x7e00), number)
        | ((bits >> 16) & 0x8000)
}

fn from_half(bits: Term<'_>) -> Term<'_> {
    let magnitude = bits & 0x7fff;
    let subnormal = magnitude.bitcast(Ty::I32).convert(Ty::F32) * 2_f64.powi(-24);
    let normal = (magnitude << 13) + magnitude.lt(0x7c00).select(bits.constant(REBIAS), 2 * REBIAS);
    (magnitude.lt(0x400).select(subnormal.bitcast(Ty::U32), normal) | ((bits & 0x8000) << 16))
        .bitcast(Ty::F32)
}

/// The first `count` Taylor coefficients of `exp(factor * x)`.
fn series(factor: f64, count: u32) -> Vec<f64> {
    let next = |term: &mut f64, n| Some(mem::replace(term, *term * factor / f64::from(n)));
    (1..=count).scan(1.0, next).collect()
}

fn exp2(x: Term<'_>) -> Term<'_> {
    let bounded = x.clamp(-160.0, 130.0);
    let whole = bounded.unary(Unary::Round);
    let power = (bounded - whole).polynomial(&series(LN_2, 8)).ldexp(whole.convert(Ty::I32));
    x.eq(x).select(power, x)
}

fn log2(x: Term<'_>) -> Term<'_> {
    let (fraction, exponent) = x.frexp();
    let low = fraction.lt(0.5_f64.sqrt());
    let near_one = low.select(fraction * 2, fraction);
    // The logarithm is twice the inverse hyperbolic tangent of this, which is small.
    let ratio = (near_one - 1) / (near_one + 1);
    let odd_powers = [1.0, 3.0, 5.0, 7.0, 9.0].map(|power| 2.0 / LN_2 / power);
    let whole = (exponent - low.convert(Ty::I32)).convert(Ty::F32);
    let finite =
        x.lt(f64::INFINITY).select(ratio * (ratio * ratio).polynomial(&odd_powers) + whole, x);
    x.gt(0).select(finite, x.eq(0).select(x.constant(f64::NEG_INFINITY), f64::NAN))
}

/// The sine of `x` plus `shift` times π.
fn sine(x: Term<'_>, shift: f64) -> Term<'_> {
    let halves = (x * FRAC_1_PI + shift).unary(Unary::Round);
    // The first two parts of π have so few bits that their products are exact.
    let parts = [3.140625, 0.0009675025939941406];
    let (turns, last) = (halves - shift, PI - parts[0] - parts[1]);
    // If `x` is too large to be reduced accurately, the clamp still keeps the result within [-1,
    // 1].
    let rest = (x - turns * parts[0] - turns * parts[1] - turns * last).clamp(-1.6, 1.6);
    let odd_terms: Vec<_> = series(1.0, 14).into_iter().skip(1).step_by(2).collect();
    let value = rest * (-(rest * rest)).polynomial(&odd_terms);
    let is_even = (halves * 0.5).unary(Unary::Floor).eq(halves * 0.5);
    x.abs().lt(f64::INFINITY).select(is_even.select(value, -value), f64::NAN)
}
