//! The rules for arguments that are known at compile time, which hold even if a call's other
//! arguments are not: a divisor is not zero, an index is in bounds, and so on.

use std::ops::RangeInclusive;

use super::number::bits;
use super::{Number, Outcome, Value};
use crate::front::builtin::Builtin::{self, *};
use crate::front::builtin::Kind;
use crate::front::tree::{Expr, ExprKind, Phase};
use crate::front::types::{Count, Scalar, Type};

/// The largest subgroup that WGSL allows.
const LANES: i128 = 128;

/// The scalars of an expression, or none if it is not known.
fn known(expression: &Expr) -> &[Number] {
    expression.value().map_or(&[], Value::numbers)
}

fn within(expression: &Expr, what: &str, range: RangeInclusive<i128>) -> Outcome<()> {
    let (low, high) = (range.start(), range.end());
    match known(expression).iter().find(|number| !range.contains(&number.int())) {
        None => Ok(()),
        Some(number) if *low == i128::MIN => {
            Err(format!("{what} is {number}, but can be at most {high}"))
        }
        Some(number) => Err(format!("{what} is {number}, but must be from {low} to {high}")),
    }
}

fn constant_within(expression: &Expr, what: &str, range: RangeInclusive<i128>) -> Outcome<()> {
    if expression.phase != Phase::Const {
        return Err(format!("{what} must be a constant expression"));
    }
    within(expression, what, range)
}

pub(in crate::front) fn check_arguments(kind: &ExprKind) -> Outcome<()> {
    match kind {
        ExprKind::Index(operands) => {
            let [base, index] = &**operands;
            let last = match base.ty.view().map_or(&base.ty, |view| &view.ty).elements() {
                Some((_, Count::Fixed(count), _)) => (count - 1).into(),
                _ => u64::MAX.into(),
            };
            within(index, "the index", 0..=last)
        }
        ExprKind::Builtin { function, arguments, .. } => check_call(*function, arguments),
        _ => Ok(()),
    }
}

fn check_call(function: Builtin, arguments: &[Expr]) -> Outcome<()> {
    let scalar = arguments.first().and_then(|first| first.ty.scalar()).unwrap_or(Scalar::Bool);
    let width = i128::from(bits(scalar));
    let find_pair = |a: &Expr, b: &Expr, test: fn(&Number, &Number) -> bool| {
        known(a).iter().zip(known(b)).map(|(a, b)| (*a, *b)).find(|(a, b)| test(a, b))
    };
    match (function, arguments) {
        (Divide | Remainder, [_, divisor])
            if scalar.is_integer() && known(divisor).iter().any(|number| number.is_zero()) =>
        {
            Err("this divides by zero".to_owned())
        }
        (ShiftLeft | ShiftRight, [_, amount]) if !scalar.is_abstract() => {
            within(amount, "the shift", 0..=width - 1)
        }
        (Clamp, [_, low, high]) if let Some((low, high)) = find_pair(low, high, Number::gt) => Err(
            format!("the lower bound of `clamp` is {low}, which is above its upper bound {high}"),
        ),
        (Smoothstep, [low, high, _]) if let Some((edge, _)) = find_pair(low, high, Number::eq) => {
            Err(format!("both edges of `smoothstep` are {edge}"))
        }
        (ExtractBits | InsertBits, [.., offset, count]) => match (known(offset), known(count)) {
            (&[offset], &[count]) if (offset + count).int() > width => {
                Err(format!("{count} bits from bit {offset} do not fit in `{scalar}`"))
            }
            _ => Ok(()),
        },
        (Ldexp, [_, exponent]) => {
            let most = match width {
                16 => 16,
                32 => 128,
                _ => 1024,
            };
            within(exponent, "the exponent", i128::MIN..=most)
        }
        (SubgroupBroadcast, [_, lane]) => constant_within(lane, "the lane", 0..=LANES - 1),
        (QuadBroadcast, [_, lane]) => constant_within(lane, "the lane", 0..=3),
        (
            SubgroupShuffle | SubgroupShuffleUp | SubgroupShuffleDown | SubgroupShuffleXor,
            [_, lane],
        ) => within(lane, "the second argument", 0..=LANES - 1),
        _ if matches!(function.kind(), Kind::Texture | Kind::Derivative) => {
            if function == TextureGather && scalar.is_integer() {
                constant_within(&arguments[0], "the component", 0..=3)?;
            }
            let samples =
                arguments.iter().any(|argument| matches!(argument.ty, Type::Sampler { .. }));
            match arguments.last() {
                Some(offset @ Expr { ty: Type::Vector(_, Scalar::I32), .. }) if samples => {
                    constant_within(offset, "the offset", -8..=7)
                }
                _ => Ok(()),
            }
        }
        _ => Ok(()),
    }
}
