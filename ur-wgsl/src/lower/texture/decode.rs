//! Loads texels and converts their channels. A sampled texture's format is known only at the launch,
//! so the code branches on it, the same way in every item. A storage texture's format is a constant,
//! and `simplify` leaves only its branch.

use std::array;

use super::{Bound, Texel, word_of};
use crate::convention::FormatWords;
use crate::front::texture::Texels;
use crate::ir::{Address, Term, Ty, Unary, Var};
use crate::lower::bits::reinterpret;
use crate::lower::ty_of;
use crate::texture::Encoding::{self, *};

/// The byte of a word that belongs to this channel.
fn byte_of(word: Term<'_>, channel: usize) -> Term<'_> {
    (word >> (8 * channel as u32)) & 0xff
}

fn srgb_to_linear(x: Term<'_>) -> Term<'_> {
    let curve = (((x + 0.055) * 1.055_f64.recip()).unary(Unary::Log2) * 2.4).unary(Unary::Exp2);
    x.le(0.04045).select(x * 12.92_f64.recip(), x.lt(1).select(curve, 1))
}

impl<'a> Bound<'a> {
    /// Loads the texels with these indices from the texture at `at`. All loads come before any
    /// conversion, so that they can overlap.
    pub(super) fn load(&self, at: &Address, indices: &[Term<'a>]) -> Vec<Texel<'a>> {
        let (builder, format, ty) = (self.builder, &self.words.format, ty_of(self.ty.scalar()));
        let words = self.load_words(at, indices);
        let variables = |_| array::from_fn(|_| builder.var(builder.number(ty, 0)));
        let texels: Vec<[Var; 4]> = indices.iter().map(variables).collect();
        let set_all = |convert: &dyn Fn([Term<'a>; 4]) -> Texel<'a>| {
            for (texel, &words) in texels.iter().zip(&words) {
                texel
                    .iter()
                    .zip(convert(words))
                    .for_each(|(&channel, value)| builder.set(channel, value));
            }
        };
        let encodings: &[Encoding] = match (self.ty.texels, ty) {
            (Texels::Storage(format, _), _) => &[format.channels().encoding],
            (Texels::Depth, _) => &[],
            (_, Ty::U32) => &[Uint],
            (_, Ty::I32) => &[Sint],
            _ => &[Unorm, Srgb, Snorm, Float, SharedExponent],
        };
        let narrow = || {
            for &encoding in encodings {
                let convert = |words| format.convert(encoding, words);
                builder.when(format.encoding().eq(encoding as u32), || set_all(&convert));
            }
        };
        let whole_words = || set_all(&|words| words.map(|word| word.bitcast(ty)));
        builder.branch(byte_of(format.widths, 0).eq(32), whole_words, narrow);
        let has_alpha = !byte_of(format.widths, 3).eq(0);
        let finish = |texel: &[Var; 4]| {
            let [red, green, blue, alpha] = texel.map(|channel| builder.get(channel));
            [red, green, blue, has_alpha.select(alpha, 1)]
        };
        texels.iter().map(finish).collect()
    }

    /// The words of each texel, with zeros beyond its size. A texel of less than a word is in the low
    /// bits of the first, with those of its neighbours above it.
    fn load_words(&self, at: &Address, indices: &[Term<'a>]) -> Vec<[Term<'a>; 4]> {
        let (builder, shift) = (self.builder, self.words.format.size_shift());
        let variables = |_| array::from_fn(|_| builder.var(builder.number(Ty::U32, 0)));
        let words: Vec<[Var; 4]> = indices.iter().map(variables).collect();
        builder.when(shift.le(2), || {
            for (&index, own) in indices.iter().zip(&words) {
                let (word, first_bit) = self.within_word(at, index);
                builder.set(own[0], builder.load(Ty::U32, &word) >> first_bit);
            }
        });
        for bytes in [8_u32, 16] {
            builder.when(shift.eq(bytes.ilog2()), || {
                for (&index, own) in indices.iter().zip(&words) {
                    for (word, &variable) in (0..bytes / 4).zip(own) {
                        builder
                            .set(variable, builder.load(Ty::U32, &word_of(at, index, bytes, word)));
                    }
                }
            });
        }
        words.iter().map(|own| own.map(|word| builder.get(word))).collect()
    }

    /// The word that holds a texel of up to 4 bytes, and the texel's first bit in it.
    pub(super) fn within_word(&self, at: &Address, index: Term<'a>) -> (Address, Term<'a>) {
        let shift = self.words.format.size_shift();
        let word = index >> ((shift.constant(2) - shift) & 31);
        (word_of(at, word, 4, 0), (index << (shift + 3)) & 31)
    }
}

impl<'a> FormatWords<Term<'a>> {
    fn encoding(&self) -> Term<'a> {
        byte_of(self.kind, 0)
    }

    /// The binary logarithm of a texel's size in bytes.
    fn size_shift(&self) -> Term<'a> {
        (self.kind >> 8) & 7
    }

    /// Converts a texel whose channels have at most 16 bits. One that the format lacks is zero.
    fn convert(&self, encoding: Encoding, words: [Term<'a>; 4]) -> Texel<'a> {
        let width = |channel| byte_of(self.widths, channel) & 31;
        let unsigned = |channel: usize| {
            let (offset, one) = (byte_of(self.offsets, channel), self.kind.constant(1));
            // Only blue and alpha can be in the second word.
            let word =
                if channel < 2 { words[0] } else { offset.lt(32).select(words[0], words[1]) };
            (word >> (offset & 31)) & ((one << width(channel)) - 1)
        };
        let signed = |channel| {
            let spare = -width(channel) & 31;
            (unsigned(channel) << spare).bitcast(Ty::I32) >> spare
        };
        let fraction = |whole: Term<'a>, channel: usize| {
            whole.convert(Ty::F32) * self.scales[channel / 3].bitcast(Ty::F32)
        };
        array::from_fn(|channel| match encoding {
            Uint => unsigned(channel),
            Sint => signed(channel),
            Srgb if channel < 3 => srgb_to_linear(fraction(unsigned(channel), channel)),
            Unorm | Srgb => fraction(unsigned(channel), channel),
            Snorm => fraction(signed(channel), channel).max(-1.0),
            Float => {
                // A float of 10 or 11 bits is an `f16` without its sign and its lowest bits.
                let missing = self.kind.constant(15) - width(channel).min(15);
                reinterpret(&[unsigned(channel) << missing], Ty::F16)[0].without_half()
            }
            SharedExponent if channel == 3 => self.kind.builder.number(Ty::F32, 1),
            SharedExponent => {
                // The exponent's bias is 15, and 9 bits follow the point.
                let power = ((unsigned(3) + (127 - 15 - 9)) << 23).bitcast(Ty::F32);
                unsigned(channel).convert(Ty::F32) * power
            }
        })
    }
}
