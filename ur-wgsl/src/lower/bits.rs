//! Lowers `bitcast`, and the built-ins that count, move and pack bits, for `math`.
//! Every shift that is generated here is by less than the operand's width.

use smallvec::smallvec;

use super::Scalars;
use super::arithmetic::each;
use super::geometry::sum;
use crate::front::builtin::Builtin;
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

/// The low and the high word of a `U64`.
fn words(bits: Term<'_>) -> [Term<'_>; 2] {
    [bits, bits >> 32].map(|word| word.convert(Ty::U32))
}

fn count_ones(bits: Term<'_>) -> Term<'_> {
    if !bits.ty().is_wide() {
        return bits.unary(Unary::CountOnes);
    }
    sum(words(bits).map(count_ones)).convert(Ty::U64)
}

fn leading_zeros(bits: Term<'_>) -> Term<'_> {
    if !bits.ty().is_wide() {
        return bits.unary(Unary::LeadingZeros);
    }
    let [low, high] = words(bits).map(leading_zeros);
    high.eq(32).select(high + low, high).convert(Ty::U64)
}

fn trailing_zeros(bits: Term<'_>) -> Term<'_> {
    count_ones((bits - 1) & !bits)
}

fn reversed(bits: Term<'_>) -> Term<'_> {
    (0..bits.ty().bits().ilog2()).map(|step| 1_u32 << step).fold(bits, |bits, width| {
        let low = bits.with_bits(u64::MAX / ((1 << width) + 1));
        ((bits >> width) & low) | ((bits & low) << width)
    })
}

/// Clamps a bit field's offset and width to the `all` bits of an integer.
fn field<'a>(offset: Term<'a>, count: Term<'a>, all: u32) -> (Term<'a>, Term<'a>) {
    let offset = offset.min(all);
    (offset, count.min(offset.constant(all) - offset))
}

pub(super) fn call<'a>(function: Builtin, arguments: &[Scalars<'a>]) -> Option<Scalars<'a>> {
    use Builtin::*;
    let (x, first) = (&arguments[0], arguments[0][0]);
    let (raw, all) = (first.ty().unsigned(), first.ty().bits());
    let (last, ones) = (all - 1, first.builder.term(Value::Constant(raw, raw.ones())));
    let unsigned = |f: &dyn Fn(Term<'a>) -> Term<'a>| {
        each([x], |[value]| f(value.bitcast(raw)).bitcast(value.ty()))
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
        (CountOneBits, _) => unsigned(&count_ones),
        (CountLeadingZeros, _) => unsigned(&leading_zeros),
        (CountTrailingZeros, _) => unsigned(&trailing_zeros),
        (ReverseBits, _) => unsigned(&reversed),
        (FirstTrailingBit, _) => unsigned(&|bits| bits.eq(0).select(ones, trailing_zeros(bits))),
        (FirstLeadingBit, _) => each([x], |[value]| {
            let differing = if value.ty().is_signed() { value ^ (value >> last) } else { value };
            value.constant(last) - leading_zeros(differing.bitcast(raw)).bitcast(value.ty())
        }),
        (ExtractBits, [_, offset, count]) => {
            let (offset, count) = field(offset[0], count[0], all);
            let spare = count.constant(all) - count;
            each([x], |[value]| {
                let bits = (value << ((spare - offset) & last)) >> (spare & last);
                count.eq(0).select(value.constant(0), bits)
            })
        }
        (InsertBits, [_, new, offset, count]) => {
            let (offset, count) = field(offset[0], count[0], all);
            let mask = (ones >> ((count.constant(all) - count) & last)) << (offset & last);
            let mask = count.eq(0).select(mask.constant(0), mask).bitcast(first.ty());
            each([x, new], |[old, new]| (old & !mask) | ((new << (offset & last)) & mask))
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
