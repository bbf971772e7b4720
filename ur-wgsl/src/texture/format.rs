//! The formats of texels: WebGPU's uncompressed colour formats, and 32-bit depth. The front end
//! reads their names, lowering converts by their channels, and launches check sizes against them.

use std::fmt;
use std::str::FromStr;

use ur_core::{Error, ErrorKind};

use crate::Scalar;
use crate::convention::FormatWords;

/// What the bits of a channel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// A fraction from 0 to 1.
    Unorm,
    /// As `Unorm`, with the sRGB curve on all channels but alpha.
    Srgb,
    /// A fraction from -1 to 1.
    Snorm,
    Uint,
    Sint,
    /// A float of 32 or 16 bits, or one of 11 or 10 bits that has no sign.
    Float,
    /// Three fractions, and in the top 5 bits their exponent.
    SharedExponent,
}

/// The layout of a texel.
#[derive(Clone, Copy)]
pub(crate) struct Channels {
    pub(crate) encoding: Encoding,
    /// The width of each channel in bits, from the lowest bits of the texel on.
    pub(crate) widths: &'static [u32],
    /// Whether blue comes first and red third.
    is_bgra: bool,
}

impl Channels {
    /// The first bit of red, green, blue and alpha in a texel.
    pub(crate) fn offsets(self) -> [u32; 4] {
        let order = if self.is_bgra { [2, 1, 0, 3] } else { [0, 1, 2, 3] };
        order.map(|before| self.widths.iter().take(before).sum())
    }
}

/// Declares [`TexelFormat`] from each format's name, encoding and widths.
macro_rules! formats {
    ($($variant:ident $name:literal $encoding:ident $widths:expr,)*) => {
        /// The format of a texture's texels. It parses from, and prints as, its name in WebGPU.
        ///
        /// ```
        /// let format: ur_wgsl::TexelFormat = "rgba8unorm-srgb".parse()?;
        /// assert_eq!((format, format.size()), (ur_wgsl::TexelFormat::Rgba8UnormSrgb, 4));
        /// # Ok::<(), ur_core::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum TexelFormat {
            $(#[doc = concat!("`", $name, "`.")] $variant,)*
        }

        impl TexelFormat {
            /// Every format.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(crate) fn channels(self) -> Channels {
                let (encoding, widths): (_, &[u32]) = match self {
                    $(Self::$variant => (Encoding::$encoding, &$widths),)*
                };
                Channels { encoding, widths, is_bgra: matches!(self, Self::Bgra8Unorm | Self::Bgra8UnormSrgb) }
            }
        }
    };
}

formats! {
    R8Unorm "r8unorm" Unorm [8],
    R8Snorm "r8snorm" Snorm [8],
    R8Uint "r8uint" Uint [8],
    R8Sint "r8sint" Sint [8],
    R16Unorm "r16unorm" Unorm [16],
    R16Snorm "r16snorm" Snorm [16],
    R16Uint "r16uint" Uint [16],
    R16Sint "r16sint" Sint [16],
    R16Float "r16float" Float [16],
    R32Uint "r32uint" Uint [32],
    R32Sint "r32sint" Sint [32],
    R32Float "r32float" Float [32],
    Rg8Unorm "rg8unorm" Unorm [8; 2],
    Rg8Snorm "rg8snorm" Snorm [8; 2],
    Rg8Uint "rg8uint" Uint [8; 2],
    Rg8Sint "rg8sint" Sint [8; 2],
    Rg16Unorm "rg16unorm" Unorm [16; 2],
    Rg16Snorm "rg16snorm" Snorm [16; 2],
    Rg16Uint "rg16uint" Uint [16; 2],
    Rg16Sint "rg16sint" Sint [16; 2],
    Rg16Float "rg16float" Float [16; 2],
    Rg32Uint "rg32uint" Uint [32; 2],
    Rg32Sint "rg32sint" Sint [32; 2],
    Rg32Float "rg32float" Float [32; 2],
    Rgba8Unorm "rgba8unorm" Unorm [8; 4],
    Rgba8UnormSrgb "rgba8unorm-srgb" Srgb [8; 4],
    Rgba8Snorm "rgba8snorm" Snorm [8; 4],
    Rgba8Uint "rgba8uint" Uint [8; 4],
    Rgba8Sint "rgba8sint" Sint [8; 4],
    Bgra8Unorm "bgra8unorm" Unorm [8; 4],
    Bgra8UnormSrgb "bgra8unorm-srgb" Srgb [8; 4],
    Rgba16Unorm "rgba16unorm" Unorm [16; 4],
    Rgba16Snorm "rgba16snorm" Snorm [16; 4],
    Rgba16Uint "rgba16uint" Uint [16; 4],
    Rgba16Sint "rgba16sint" Sint [16; 4],
    Rgba16Float "rgba16float" Float [16; 4],
    Rgba32Uint "rgba32uint" Uint [32; 4],
    Rgba32Sint "rgba32sint" Sint [32; 4],
    Rgba32Float "rgba32float" Float [32; 4],
    Rgb10a2Unorm "rgb10a2unorm" Unorm [10, 10, 10, 2],
    Rgb10a2Uint "rgb10a2uint" Uint [10, 10, 10, 2],
    Rg11b10Ufloat "rg11b10ufloat" Float [11, 11, 10],
    Rgb9e5Ufloat "rgb9e5ufloat" SharedExponent [9, 9, 9, 5],
    Depth32Float "depth32float" Float [32],
}

impl TexelFormat {
    /// Size of a texel, in bytes.
    pub fn size(self) -> usize {
        self.channels().widths.iter().sum::<u32>() as usize / 8
    }

    /// The width of each channel in bits, from the lowest bits of a texel on.
    pub fn channel_bits(self) -> &'static [u32] {
        self.channels().widths
    }

    /// The type of a channel in a shader: `F32`, `U32` or `I32`.
    pub fn scalar(self) -> Scalar {
        match self.channels().encoding {
            Encoding::Uint => Scalar::U32,
            Encoding::Sint => Scalar::I32,
            _ => Scalar::F32,
        }
    }

    pub(crate) fn words(self) -> FormatWords<u32> {
        let channels @ Channels { encoding, widths, .. } = self.channels();
        let widths = [0, 1, 2, 3].map(|channel| widths.get(channel).copied().unwrap_or(0));
        let bytes = |numbers: [u32; 4]| u32::from_le_bytes(numbers.map(|number| number as u8));
        let scale = |width: u32| {
            let largest = (1_u64 << width >> u32::from(encoding == Encoding::Snorm)).max(2) - 1;
            (largest as f32).recip().to_bits()
        };
        FormatWords {
            kind: encoding as u32 | self.size().ilog2() << 8,
            offsets: bytes(channels.offsets()),
            widths: bytes(widths),
            scales: [widths[0], widths[3]].map(scale),
        }
    }

    /// Whether a storage texture can have this format.
    pub(crate) fn is_storable(self) -> bool {
        !matches!(self.channels().encoding, Encoding::Srgb | Encoding::SharedExponent)
            && self != Self::Depth32Float
    }
}

impl fmt::Display for TexelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for TexelFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|format| format.name() == name).ok_or_else(|| {
            let all = Self::ALL.iter().map(|format| format.name()).collect::<Vec<_>>().join(", ");
            Error::new(ErrorKind::InvalidValue, format!("{name:?} is not a texel format: {all}"))
        })
    }
}
