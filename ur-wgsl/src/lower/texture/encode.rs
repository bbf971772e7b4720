//! Converts and stores a texel of a storage texture, whose format is known. A value beyond a
//! channel's range is clamped to it, except that a float of 16 bits overflows to infinity.

use super::{Bound, word_of};
use crate::front::texture::Texels;
use crate::ir::{Address, Atomic, Op, Ordering, Term, Ty, Unary};
use crate::lower::bits::reinterpret;
use crate::texture::{Channels, Encoding};

/// The bits of the nearest `f16`, in both halves of a `U32`.
fn half_bits(float: Term<'_>) -> Term<'_> {
    reinterpret(&[float.convert(Ty::F16); 2], Ty::U32)[0]
}

/// The bits of a channel of this width, in the low bits of a `U32`.
fn encode(value: Term<'_>, encoding: Encoding, width: u32) -> Term<'_> {
    if width == 32 {
        return value.bitcast(Ty::U32);
    }
    let (ones, half) = ((1_u32 << width) - 1, f64::from(1_u32 << (width - 1)));
    let rounded = |low: f64, scale: f64| {
        // NaN gives zero.
        let fraction = value.eq(value).select(value.clamp(low, 1), 0);
        (fraction * scale + 0.5).unary(Unary::Floor).convert(Ty::I32)
    };
    let whole = match encoding {
        Encoding::Uint => value.min(ones),
        Encoding::Sint => value.clamp(-half, half - 1.0),
        Encoding::Snorm => rounded(-1.0, half - 1.0),
        Encoding::Float if width == 16 => half_bits(value),
        Encoding::Float => {
            let (dropped, largest) = (15 - width, 65536.0 - f64::from(1_u32 << (20 - width)));
            let bits = half_bits(value.clamp(0, largest)) & 0x7fff;
            (bits + (1 << (dropped - 1))) >> dropped
        }
        _ => rounded(0.0, ones.into()),
    };
    whole.bitcast(Ty::U32) & ones
}

impl<'a> Bound<'a> {
    pub(super) fn store(&self, at: &Address, index: Term<'a>, value: &[Term<'a>]) {
        let Texels::Storage(format, _) = self.ty.texels else {
            unreachable!("the checker has found a storage texture")
        };
        let (builder, bytes) = (self.builder, format.size() as u32);
        let channels @ Channels { encoding, widths, .. } = format.channels();
        let mut words = vec![builder.number(Ty::U32, 0); bytes.div_ceil(4) as usize];
        for ((&value, &width), offset) in value.iter().zip(widths).zip(channels.offsets()) {
            let word = &mut words[offset as usize / 32];
            *word = *word | (encode(value, encoding, width) << (offset % 32));
        }
        if bytes >= 4 {
            let store = |(word, bits)| builder.store(&word_of(at, index, bytes, word), bits);
            return (0..).zip(words).for_each(store);
        }
        // Other items may be storing the other texels of this word.
        let (word, first_bit) = self.within_word(at, index);
        let word = Address { bytes: 4, ordering: Ordering::Atomic, ..word };
        let others = !(index.constant((1_u32 << (8 * bytes)) - 1) << first_bit);
        builder.emit(Ty::U32, Op::Atomic(Atomic::And, word.clone(), others.value));
        builder.emit(Ty::U32, Op::Atomic(Atomic::Or, word, (words[0] << first_bit).value));
    }
}
