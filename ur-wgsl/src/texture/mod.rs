//! Textures and samplers as a launch takes them. A texture is a view of a slice, so no adapter knows
//! of it: the kernel gets its size and format as hidden arguments, and does the addressing, the
//! conversion and the filtering itself.

mod format;
mod launch;
mod sampler;

pub use format::TexelFormat;
pub(crate) use format::{Channels, Encoding};
pub use launch::Variable;
pub(crate) use launch::append_words;
pub use sampler::{Addressing, Compare, Filter, Sampler};
use ur_core::{Error, ErrorKind, Pod, Result, Slice};

use crate::convention::TextureWords;
use crate::limits::TEXTURE_SIZE;
use crate::{Dimension, TextureType};

/// A view of a slice as texels, for [`Bind::texture`](crate::Bind::texture). It has one mip level. To
/// fill, copy or read the texels, use the slice.
///
/// ```
/// # use ur_wgsl::{Bind, Module, Sampler, TexelFormat, Texture};
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let source = "@group(0) @binding(0) var ramp: texture_2d<f32>;
///     @group(0) @binding(1) var blend: sampler;
///     @group(0) @binding(2) var<storage, read_write> middle: f32;
///     @compute @workgroup_size(1) fn main() {
///         middle = textureSampleLevel(ramp, blend, vec2(0.5), 0).r;
///     }";
/// let (queue, texels, middle) = (context.queue()?, context.buffer(4)?, context.buffer::<f32>(1)?);
/// queue.write(&texels, &[0_u8, 0, 255, 255])?;
/// let ramp = Texture::new(&texels, TexelFormat::R8Unorm, [2, 2])?;
/// let binds =
///     [Bind::texture("ramp", ramp), Bind::sampler("blend", Sampler::LINEAR), Bind::name("middle", &middle)];
/// Module::new(source)?.kernel(&context, "main")?.launch(&queue, [1], &binds)?;
/// assert_eq!(queue.read_vec(&middle)?, [0.5]);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Texture<'a> {
    /// The whole 32-bit words from the first texel to the last.
    pub(crate) slice: Slice<'a, u8>,
    format: TexelFormat,
    size: [u32; 3],
    /// The texels from one row to the next, and from one layer to the next.
    pitches: [u32; 2],
}

impl<'a> Texture<'a> {
    /// Views the start of a slice as tightly packed texels. `size` has the width, then the height,
    /// then the depth or the number of layers.
    ///
    /// # Errors
    ///
    /// As for [`Texture::with_pitches`].
    pub fn new<T: Pod, const N: usize>(
        slice: impl Into<Slice<'a, T>>,
        format: TexelFormat,
        size: [usize; N],
    ) -> Result<Self> {
        Self::with_pitches(slice, format, size, [0, 0])
    }

    /// As [`Texture::new`], with the bytes from one row to the next and from one layer to the next.
    /// A pitch of zero means tightly packed.
    ///
    /// # Errors
    ///
    /// `InvalidSize` if a dimension is zero or beyond the [limit](crate::limits::TEXTURE_SIZE), if a
    /// pitch is too small, or if the slice ends before the 32-bit word of the last texel does.
    /// `Misaligned` if the slice does not start at a multiple of 4 bytes, or a pitch is not a whole
    /// number of texels.
    pub fn with_pitches<T: Pod, const N: usize>(
        slice: impl Into<Slice<'a, T>>,
        format: TexelFormat,
        size: [usize; N],
        [row_pitch, layer_pitch]: [usize; 2],
    ) -> Result<Self> {
        const { assert!(N >= 1 && N <= 3, "a texture has one to three dimensions") };
        let (slice, texel) = (slice.into().bytes(), format.size() as u128);
        let size @ [width, height, depth] =
            [0, 1, 2].map(|axis| *size.get(axis).unwrap_or(&1) as u128);
        let refuse = |kind, cause: String| {
            let message = format!("{cause} ({width}x{height}x{depth} texels of {format})");
            Err(Error::new(kind, message).during("texture").with_label("buffer", slice.label()))
        };
        if size.iter().any(|side| !(1..=TEXTURE_SIZE.into()).contains(side)) {
            return refuse(
                ErrorKind::InvalidSize,
                format!("a side must have 1 to {TEXTURE_SIZE} texels"),
            );
        }
        let row = if row_pitch == 0 { width * texel } else { row_pitch as u128 };
        let layer = if layer_pitch == 0 { height * row } else { layer_pitch as u128 };
        for (name, pitch, least) in [("row", row, width * texel), ("layer", layer, height * row)] {
            if pitch < least {
                return refuse(
                    ErrorKind::InvalidSize,
                    format!("the {name} pitch is {pitch} bytes, but a {name} has {least}"),
                );
            } else if !pitch.is_multiple_of(texel) {
                return refuse(
                    ErrorKind::Misaligned,
                    format!("the {name} pitch is {pitch} bytes, but a texel has {texel}"),
                );
            }
        }
        let end = ((depth - 1) * layer + (height - 1) * row + width * texel).next_multiple_of(4);
        let (offset, has) = (slice.offset_bytes(), slice.size_bytes());
        if end > has.into() {
            refuse(
                ErrorKind::InvalidSize,
                format!("the last texel's word ends at byte {end}, but the slice has {has}"),
            )
        } else if end / texel.min(4) > u32::MAX.into() {
            refuse(
                ErrorKind::InvalidSize,
                format!("its {end} bytes are more texels or words than a u32 counts"),
            )
        } else if !offset.is_multiple_of(4) {
            refuse(
                ErrorKind::Misaligned,
                format!("the slice starts at byte {offset}, but needs a multiple of 4"),
            )
        } else {
            // A pitch that does not fit is that of a single row or layer, and is multiplied by zero.
            let pitches = [row, layer].map(|pitch| (pitch / texel) as u32);
            Ok(Self {
                slice: slice.slice(..end as usize)?,
                format,
                size: size.map(|side| side as u32),
                pitches,
            })
        }
    }

    /// Why a variable of this type cannot be given this texture, if it cannot.
    pub(crate) fn mismatch(&self, ty: TextureType) -> Option<String> {
        let (format, [width, height, depth]) = (self.format, self.size);
        let is_depth = format == TexelFormat::Depth32Float;
        let fits = ty.format.map_or(format.scalar() == ty.scalar, |own| own == format);
        match ty.dimension {
            _ if !fits || ty.is_depth && !is_depth => Some(format!("texels of {format}")),
            Dimension::D1 if height > 1 || depth > 1 => {
                Some(format!("{width}x{height}x{depth} texels"))
            }
            Dimension::D2 if depth > 1 => Some(format!("{width}x{height}x{depth} texels")),
            _ => None,
        }
    }

    pub(crate) fn words(&self) -> TextureWords<u32> {
        TextureWords { size: self.size, pitches: self.pitches, format: self.format.words() }
    }
}
