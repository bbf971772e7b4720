//! The textures and samplers of `--bind`, and PNG files as their contents.
//!
//! `contents` parses and loads them through here. A texture's texels are tightly packed, and a picture
//! goes only to and from a format that holds its samples as they are.

use std::io::{Cursor, Write};

use anyhow::{Context, Result, bail};
use png::{BitDepth, ColorType, Transformations};
use unified_runtime::wgsl::TexelFormat::{self, *};
use unified_runtime::wgsl::{Addressing, Compare, Filter, Sampler, Scalar, TextureType};

use crate::number;

const FILTERS: [(&str, Filter); 2] = [("nearest", Filter::Nearest), ("linear", Filter::Linear)];

const ADDRESSING: [(&str, Addressing); 3] = [
    ("clamp-to-edge", Addressing::ClampToEdge),
    ("repeat", Addressing::Repeat),
    ("mirror-repeat", Addressing::MirrorRepeat),
];

const COMPARISONS: [(&str, Compare); 8] = [
    ("never", Compare::Never),
    ("less", Compare::Less),
    ("equal", Compare::Equal),
    ("less-equal", Compare::LessEqual),
    ("greater", Compare::Greater),
    ("not-equal", Compare::NotEqual),
    ("greater-equal", Compare::GreaterEqual),
    ("always", Compare::Always),
];

/// The formats that a PNG can be, each with the picture's channels in the order of the texel's.
const PICTURES: [(TexelFormat, &[usize]); 11] = [
    (Rgba8Unorm, &[0, 1, 2, 3]),
    (Rgba8UnormSrgb, &[0, 1, 2, 3]),
    (Rgba8Uint, &[0, 1, 2, 3]),
    (Bgra8Unorm, &[2, 1, 0, 3]),
    (Bgra8UnormSrgb, &[2, 1, 0, 3]),
    (Rgba16Unorm, &[0, 1, 2, 3]),
    (Rgba16Uint, &[0, 1, 2, 3]),
    (R8Unorm, &[0]),
    (R8Uint, &[0]),
    (R16Unorm, &[0]),
    (R16Uint, &[0]),
];

/// The format and size of a texture.
#[derive(Clone, Copy)]
pub(super) struct Texels {
    pub(super) format: TexelFormat,
    pub(super) size: [usize; 3],
}

fn one_of<T: Copy>(word: &str, table: &[(&str, T)]) -> Result<T> {
    let found = table.iter().find(|(name, _)| *name == word.trim()).map(|&(_, value)| value);
    found.with_context(|| {
        let names: Vec<_> = table.iter().map(|(name, _)| *name).collect();
        format!("{word:?} is none of {}", names.join(", "))
    })
}

/// Parses `FILTER,ADDRESSING`, with a comparison after them for a `sampler_comparison`.
pub(super) fn parse_sampler(text: &str) -> Result<Sampler> {
    let words: Vec<_> = text.split(',').collect();
    let ([filter, addressing] | [filter, addressing, _]) = words[..] else {
        bail!("a sampler is written sampler:FILTER,ADDRESSING, such as sampler:linear,repeat");
    };
    let sampler = Sampler::new(one_of(filter, &FILTERS)?)
        .with_addressing([one_of(addressing, &ADDRESSING)?; 3]);
    words.get(2).map_or(Ok(sampler), |word| Ok(sampler.with_compare(one_of(word, &COMPARISONS)?)))
}

/// The size of each of a format's channels in bytes, unless they are packed with unequal widths.
pub(super) fn channel_bytes(format: TexelFormat) -> Option<usize> {
    let widths = format.channel_bits();
    widths.iter().all(|width| *width == widths[0]).then(|| widths[0] as usize / 8)
}

pub(super) fn is_png(bytes: &[u8]) -> bool {
    bytes.starts_with(super::format::PNG_SIGNATURE)
}

impl Texels {
    /// Parses a format's name and `WxH[xD]`.
    pub(super) fn parse(format: &str, size: &str) -> Result<Self> {
        let size = match size.split('x').map(number::count).collect::<Result<Vec<_>>>()?[..] {
            [width] => [width, 1, 1],
            [width, height] => [width, height, 1],
            [width, height, depth] => [width, height, depth],
            _ => bail!("a texture has at most three dimensions"),
        };
        if size.contains(&0) {
            bail!("a side of a texture cannot be zero");
        }
        Ok(Self { format: format.trim().parse()?, size })
    }

    /// Size of all the texels, in bytes.
    pub(super) fn bytes(self) -> Result<usize> {
        let bytes = self.size.into_iter().try_fold(self.format.size(), usize::checked_mul);
        bytes.filter(|bytes| isize::try_from(*bytes).is_ok()).context("the texture is too large")
    }

    /// The picture's channel that each of a texel's is, and the bytes of one.
    pub(super) fn as_picture(self) -> Result<(&'static [usize], usize)> {
        let Some((_, channels)) = PICTURES.iter().find(|(format, _)| *format == self.format) else {
            let names: Vec<_> = PICTURES.iter().map(|(format, _)| format.to_string()).collect();
            bail!("a PNG cannot hold {}, but only {}", self.format, names.join(", "));
        };
        if self.size[2] > 1 {
            bail!("a PNG has one layer, and the texture has {}", self.size[2]);
        }
        Ok((channels, self.format.size() / channels.len()))
    }

    /// Decodes a PNG for a variable of type `ty`, to the format `wanted` if there is one. Otherwise
    /// it has four channels of the picture's own depth.
    pub(super) fn read_png(
        file: &[u8],
        ty: TextureType,
        wanted: Option<TexelFormat>,
    ) -> Result<(Self, Vec<u8>)> {
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(Transformations::ALPHA);
        let mut reader = decoder.read_info()?;
        let (size, mut pixels) =
            (reader.output_buffer_size().context("it is too large")?, Vec::new());
        pixels.try_reserve_exact(size).context("it is too large")?;
        pixels.resize(size, 0);
        let frame = reader.next_frame(&mut pixels)?;
        let is_deep = frame.bit_depth == BitDepth::Sixteen;
        let format = wanted.or(ty.format).unwrap_or(match (ty.scalar, is_deep) {
            (Scalar::U32, false) => Rgba8Uint,
            (Scalar::U32, true) => Rgba16Uint,
            (_, false) => Rgba8Unorm,
            (_, true) => Rgba16Unorm,
        });
        let texels = Self { format, size: [frame.width as usize, frame.height as usize, 1] };
        let ((channels, width), is_grey) =
            (texels.as_picture()?, frame.color_type != ColorType::Rgba);
        if width != 1 + usize::from(is_deep) {
            bail!("its samples have {} bits, which {format} has not", frame.bit_depth as u8);
        } else if channels.len() == 1 && !is_grey {
            bail!("it is in colour, and {format} has one channel");
        }
        let mut bytes = Vec::with_capacity(texels.bytes()?);
        for pixel in pixels[..frame.buffer_size()].chunks(width * frame.color_type.samples()) {
            for &channel in channels {
                // A grey pixel has one sample for all three colours, and then alpha. PNG is big-endian.
                let sample = if is_grey { channel / 3 } else { channel };
                bytes.extend(pixel[sample * width..][..width].iter().rev());
            }
        }
        Ok((texels, bytes))
    }

    pub(super) fn write_png(self, bytes: &[u8], file: &mut dyn Write) -> Result<()> {
        let (channels, width) = self.as_picture()?;
        let mut pixels = Vec::with_capacity(bytes.len());
        for texel in bytes.chunks(self.format.size()) {
            // Each order of channels is its own inverse.
            channels
                .iter()
                .for_each(|channel| pixels.extend(texel[channel * width..][..width].iter().rev()));
        }
        let mut encoder =
            png::Encoder::new(file, self.size[0].try_into()?, self.size[1].try_into()?);
        encoder.set_color(if channels.len() == 1 { ColorType::Grayscale } else { ColorType::Rgba });
        encoder.set_depth(if width == 1 { BitDepth::Eight } else { BitDepth::Sixteen });
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels)?;
        Ok(writer.finish()?)
    }
}
