//! Lowers `bitcast`, and the built-ins that count, move and pack bits, for `expression` and `math`.
//! Every shift that is generated here is by less than the operand's width.

use naga::MathFunction;
use smallvec::smallvec;

use super::Scalars;
use super::arithmetic::each;
use super::geometry::sum;
use crate::ir::{Op, Term, Ty, Unary, Value};

/// Packs the low `bits` bits of each part into one integer, with the first part lowest.
fn pack<'a>(parts: &[Term<'a>], bits: u32, ty: Ty) -> Term<'a> {
    sum((0..).zip(parts).map(|(at, part)| {
        let part = part.bitcast(part.ty().unsigned());
        (part & part.with_bits(u64::MAX >> (64 - bits))).convert(ty) << (at * bits)
    }))
}

/// Splits an integer into parts of `bits` bits, the lowest first. They are sign-extended if its
/// type is signed.
fn unpack(whole: Term<'_>, bits: u32) -> Scalars<'_> {
    let all = whole.ty().bits();
    (1..=all / bits).map(|count| (whole << (all - count * bits)) >> (all - bits)).collect()
}

pub(super) fn reinterpret<'a>(numbers: &[Term<'a>], to: Ty) -> Scalars<'a> {
    if numbers[0].ty() == to {
        return numbers.into();
    }
    let raw: Scalars<'a> = match numbers[0].ty() {
        Ty::F16 => numbers.chunks(2).map(|pair| pair[0].builder.construct(pair)).collect(),
        _ => numbers.into(),
    };
    let raw = each([&raw], |[number]| number.bitcast(number.ty().unsigned()));
    let raw = match (raw[0].ty().is_wide(), to.is_wide()) {
        (false, true) => raw.chunks(2).map(|parts| pack(parts, 32, Ty::U64)).collect(),
        (true, false) => {
            let halves = raw.into_iter().flat_map(|whole| unpack(whole, 32));
            halves.map(|half| half.convert(Ty::U32)).collect()
        }
        _ => raw,
    };
    if to == Ty::F16 {
        let pairs = raw.into_iter().map(|word| word.bitcast(Ty::F16x2));
        return pairs.flat_map(|pair| [pair.extract(0), pair.extract(1)]).collect();
    }
    each([&raw], |[word]| word.bitcast(to))
}

fn trailing_zeros(bits: Term<'_>) -> Term<'_> {
    ((bits - 1) & !bits).unary(Unary::CountOnes)
}

fn reversed(bits: Term<'_>) -> Term<'_> {
    [1, 2, 4, 8, 16].into_iter().fold(bits, |bits, width: u32| {
        let low = u32::MAX / ((1 << width) + 1);
        ((bits >> width) & low) | ((bits & low) << width)
    })
}

/// Clamps a bit field's offset and width to the 32 bits of a word.
fn field<'a>(offset: Term<'a>, count: Term<'a>) -> (Term<'a>, Term<'a>) {
    let offset = offset.min(32);
    (offset, count.min(offset.constant(32) - offset))
}

pub(super) fn call<'a>(function: MathFunction, arguments: &[Scalars<'a>]) -> Option<Scalars<'a>> {
    use MathFunction::*;
    let (x, first) = (&arguments[0], arguments[0][0]);
    let unsigned = |f: &dyn Fn(Term<'a>) -> Term<'a>| {
        each([x], |[value]| f(value.bitcast(Ty::U32)).bitcast(value.ty()))
    };
    let packed = |bits, f: &dyn Fn(Term<'a>) -> Term<'a>| {
        smallvec![pack(&each([x], |[value]| f(value)), bits, Ty::U32)]
    };
    let normalised = |low: f64, scale: f64| {
        move |value: Term<'a>| {
            (value.clamp(low, 1) * scale + 0.5).unary(Unary::Floor).convert(Ty::I32)
        }
    };
    // For each of these scales, the product with its rounded reciprocal is exactly 1.
    let fractions = |ty, bits, scale: f64| {
        let parts = unpack(first.bitcast(ty), bits);
        each([&parts], |[part]| (part.convert(Ty::F32) * scale.recip()).max(-1.0))
    };
    Some(match (function, arguments) {
        (CountOneBits, _) => unsigned(&|word| word.unary(Unary::CountOnes)),
        (CountLeadingZeros, _) => unsigned(&|word| word.unary(Unary::LeadingZeros)),
        (CountTrailingZeros, _) => unsigned(&trailing_zeros),
        (ReverseBits, _) => unsigned(&reversed),
        (FirstTrailingBit, _) => {
            unsigned(&|word| word.eq(0).select(word.constant(u32::MAX), trailing_zeros(word)))
        }
        (FirstLeadingBit, _) => each([x], |[value]| {
            let differing = if value.ty().is_signed() { value ^ (value >> 31) } else { value };
            value.constant(31)
                - differing.bitcast(Ty::U32).unary(Unary::LeadingZeros).bitcast(value.ty())
        }),
        (ExtractBits, [_, offset, count]) => {
            let (offset, count) = field(offset[0], count[0]);
            let spare = count.constant(32) - count;
            each([x], |[value]| {
                count
                    .eq(0)
                    .select(value.constant(0), (value << ((spare - offset) & 31)) >> (spare & 31))
            })
        }
        (InsertBits, [_, new, offset, count]) => {
            let (offset, count) = field(offset[0], count[0]);
            let ones =
                (count.constant(u32::MAX) >> ((count.constant(32) - count) & 31)) << (offset & 31);
            let mask = count.eq(0).select(count, ones).bitcast(first.ty());
            each([x, new], |[old, new]| (old & !mask) | ((new << (offset & 31)) & mask))
        }
        (Dot4I8Packed | Dot4U8Packed, [_, other]) => {
            let ty = if function == Dot4I8Packed { Ty::I32 } else { Ty::U32 };
            let product = Op::Dot4(first.value, other[0].value, Value::Constant(ty, 0));
            smallvec![first.builder.emit(ty, product)]
        }
        (Pack4x8snorm, _) => packed(8, &normalised(-1.0, 127.0)),
        (Pack4x8unorm, _) => packed(8, &normalised(0.0, 255.0)),
        (Pack2x16snorm, _) => packed(16, &normalised(-1.0, 32767.0)),
        (Pack2x16unorm, _) => packed(16, &normalised(0.0, 65535.0)),
        (Pack2x16float, _) => reinterpret(&each([x], |[x]| x.convert(Ty::F16)), Ty::U32),
        (Pack4xI8 | Pack4xU8, _) => packed(8, &|value| value),
        (Pack4xI8Clamp, _) => packed(8, &|value| value.clamp(-128.0, 127)),
        (Pack4xU8Clamp, _) => packed(8, &|value| value.min(255)),
        (Unpack4x8snorm, _) => fractions(Ty::I32, 8, 127.0),
        (Unpack4x8unorm, _) => fractions(Ty::U32, 8, 255.0),
        (Unpack2x16snorm, _) => fractions(Ty::I32, 16, 32767.0),
        (Unpack2x16unorm, _) => fractions(Ty::U32, 16, 65535.0),
        (Unpack2x16float, _) => each([&reinterpret(x, Ty::F16)], |[x]| x.without_half()),
        (Unpack4xI8, _) => unpack(first.bitcast(Ty::I32), 8),
        (Unpack4xU8, _) => unpack(first, 8),
        _ => return None,
    })
}
