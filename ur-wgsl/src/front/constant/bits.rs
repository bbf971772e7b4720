//! Evaluates `bitcast`, and the built-ins that count, move and pack bits. The caller reduces each
//! integer result to its type's width.

use super::{Call, Number, Outcome};
use crate::front::builtin::Builtin::*;
use crate::front::types::{Scalar, Type};

/// Packs the low bits of each part into a `u32`, with the first part lowest.
fn pack(parts: Vec<Number>) -> Vec<Number> {
    let bits = 32 / parts.len();
    let append = |word: i128, part: &Number| word << bits | part.int() & ((1 << bits) - 1);
    vec![Number::Int(parts.iter().rev().fold(0, append))]
}

/// The `count` bits of `value` from `offset` on, sign-extended if `is_signed`.
fn field(value: i128, offset: i128, count: i128, is_signed: bool) -> i128 {
    let bits = value >> offset & ((1 << count) - 1);
    if is_signed && count > 0 && bits >> (count - 1) == 1 { bits - (1 << count) } else { bits }
}

fn unpack(word: Number, bits: i128, is_signed: bool) -> impl Iterator<Item = i128> {
    (0..32 / bits).map(move |at| field(word.int(), at * bits, bits, is_signed))
}

fn reinterpret(numbers: &[Number], from: Scalar, to: Scalar) -> Vec<Number> {
    let bytes = |number: &Number| number.to_bits(from).to_le_bytes().into_iter();
    let bytes: Vec<u8> =
        numbers.iter().flat_map(|number| bytes(number).take(from.size() as usize)).collect();
    let join = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    bytes.chunks(to.size() as usize).map(|bytes| Number::from_bits(join(bytes), to)).collect()
}

pub(super) fn call(call: &Call<'_>, result: &Type) -> Option<Outcome<Vec<Number>>> {
    let (first, spare) = (call.arguments[0], 64 - call.bits());
    let is_signed = matches!(call.scalar, Scalar::I32 | Scalar::I64);
    let of_bits =
        |f: &dyn Fn(u64) -> i128| call.each(|[x]| Ok(Number::Int(f(x.to_bits(call.scalar)))));
    let normalised = |low: f64, scale: f64| {
        call.floats(|[x]| (0.5 + scale * x.clamp(low, 1.0)).floor()).map(pack)
    };
    let fractions = |bits, is_signed, scale: f64| {
        let fraction = |part| Number::Float((part as f64 / scale).max(-1.0));
        Ok(unpack(first[0], bits, is_signed).map(fraction).collect())
    };
    Some(match call.function {
        Bitcast => Ok(reinterpret(first, call.scalar, result.scalar()?)),
        CountOneBits => of_bits(&|bits| bits.count_ones().into()),
        CountLeadingZeros => of_bits(&|bits| (bits.leading_zeros() - spare).into()),
        CountTrailingZeros => of_bits(&|bits| bits.trailing_zeros().min(call.bits()).into()),
        ReverseBits => of_bits(&|bits| (bits.reverse_bits() >> spare).into()),
        FirstTrailingBit => {
            of_bits(&|bits| if bits == 0 { -1 } else { bits.trailing_zeros().into() })
        }
        FirstLeadingBit => call.integers(|[x]| x.max(!x).checked_ilog2().map_or(-1, i128::from)),
        ExtractBits => call.integers(|[x, offset, count]| field(x, offset, count, is_signed)),
        InsertBits => call.integers(|[old, new, offset, count]| {
            let mask = ((1 << count) - 1) << offset;
            old & !mask | new << offset & mask
        }),
        Dot4I8Packed | Dot4U8Packed => call.each(|words: [Number; 2]| {
            let [a, b] = words.map(|word| unpack(word, 8, call.function == Dot4I8Packed));
            Ok(Number::Int(a.zip(b).map(|(a, b)| a * b).sum()))
        }),
        Pack4x8snorm => normalised(-1.0, 127.0),
        Pack4x8unorm => normalised(0.0, 255.0),
        Pack2x16snorm => normalised(-1.0, 32767.0),
        Pack2x16unorm => normalised(0.0, 65535.0),
        Pack2x16float => (call.each(|[x]| x.fit(Scalar::F16)))
            .map(|halves| reinterpret(&halves, Scalar::F16, Scalar::U32)),
        Pack4xI8 | Pack4xU8 => Ok(pack(first.to_vec())),
        Pack4xI8Clamp => call.integers(|[x]| x.clamp(-128, 127)).map(pack),
        Pack4xU8Clamp => call.integers(|[x]| x.min(255)).map(pack),
        Unpack4x8snorm => fractions(8, true, 127.0),
        Unpack4x8unorm => fractions(8, false, 255.0),
        Unpack2x16snorm => fractions(16, true, 32767.0),
        Unpack2x16unorm => fractions(16, false, 65535.0),
        Unpack2x16float => Ok(reinterpret(first, Scalar::U32, Scalar::F16)),
        Unpack4xI8 | Unpack4xU8 => {
            Ok(unpack(first[0], 8, call.function == Unpack4xI8).map(Number::Int).collect())
        }
        _ => return None,
    })
}
