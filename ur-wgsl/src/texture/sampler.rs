//! Samplers. A sampler is one hidden argument, whose bits `convention` gives.

use crate::convention::sampler::{ADDRESSING, ADDRESSING_BITS, EQUAL, GREATER, LESS, LINEAR};

/// How a kernel samples a texture, for [`Bind::sampler`](crate::Bind::sampler).
///
/// ```
/// use ur_wgsl::{Addressing, Compare, Sampler};
/// let tiles = Sampler::LINEAR.with_addressing([Addressing::Repeat; 3]);
/// let shadow = Sampler::LINEAR.with_compare(Compare::Less);
/// assert_ne!(tiles, shadow);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    filter: Filter,
    addressing: [Addressing; 3],
    compare: Option<Compare>,
}

/// Which texels a sample is made from.
///
/// ```
/// use ur_wgsl::{Filter, Sampler};
/// assert_eq!(Sampler::new(Filter::Linear), Sampler::LINEAR);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The texel that the point lies in.
    Nearest,
    /// The two nearest along each axis, weighted by the distance to their centres.
    Linear,
}

/// What a sampler finds beyond the edge of a texture.
///
/// ```
/// use ur_wgsl::{Addressing, Sampler};
/// assert_eq!(Sampler::NEAREST.with_addressing([Addressing::ClampToEdge; 3]), Sampler::NEAREST);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Addressing {
    /// The texel at the edge.
    ClampToEdge,
    /// The texture again.
    Repeat,
    /// The texture mirrored, then as it is, and so on.
    MirrorRepeat,
}

/// The test of a `sampler_comparison`, which holds if the reference is less than the texel, and so on.
///
/// ```
/// let shadow = ur_wgsl::Sampler::NEAREST.with_compare(ur_wgsl::Compare::LessEqual);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is named as in WebGPU")]
pub enum Compare {
    Never,
    Less,
    Equal,
    LessEqual,
    Greater,
    NotEqual,
    GreaterEqual,
    Always,
}

impl Sampler {
    /// Takes the nearest texel, and clamps to the edge.
    pub const NEAREST: Self = Self::new(Filter::Nearest);
    /// Filters linearly, and clamps to the edge.
    pub const LINEAR: Self = Self::new(Filter::Linear);

    /// A `sampler` that clamps to the edge.
    pub const fn new(filter: Filter) -> Self {
        Self { filter, addressing: [Addressing::ClampToEdge; 3], compare: None }
    }

    /// The same sampler, with this addressing along the width, the height and the depth.
    #[must_use]
    pub const fn with_addressing(self, addressing: [Addressing; 3]) -> Self {
        Self { addressing, ..self }
    }

    /// The same sampler as a `sampler_comparison`.
    #[must_use]
    pub const fn with_compare(self, compare: Compare) -> Self {
        Self { compare: Some(compare), ..self }
    }

    pub(crate) fn compares(self) -> bool {
        self.compare.is_some()
    }

    pub(crate) fn word(self) -> u32 {
        let compare = match self.compare {
            None | Some(Compare::Never) => 0,
            Some(Compare::Less) => LESS,
            Some(Compare::Equal) => EQUAL,
            Some(Compare::LessEqual) => LESS | EQUAL,
            Some(Compare::Greater) => GREATER,
            Some(Compare::NotEqual) => LESS | GREATER,
            Some(Compare::GreaterEqual) => GREATER | EQUAL,
            Some(Compare::Always) => LESS | EQUAL | GREATER,
        };
        let filter = if self.filter == Filter::Linear { LINEAR } else { 0 };
        let modes = (0..).zip(self.addressing);
        modes.fold(compare | filter, |word, (axis, mode)| {
            word | (mode as u32) << (ADDRESSING + ADDRESSING_BITS * axis)
        })
    }
}
