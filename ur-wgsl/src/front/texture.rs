//! The types of textures, for `types`. All of WGSL's are checked, since a module's vertex and
//! fragment functions may use them. `reflect` refuses those that a kernel cannot take.

use std::fmt;

use ur_core::Access;

use super::types::{Scalar, Type};
use crate::TexelFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Texture {
    pub(crate) shape: Shape,
    pub(crate) texels: Texels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    D1,
    D2,
    D2Array,
    D3,
    Cube,
    CubeArray,
    Multisampled,
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Texels {
    Sampled(Scalar),
    Depth,
    Storage(TexelFormat, Access),
}

/// Each shape with the end of its types' names.
pub(super) const SHAPES: [(&str, Shape); 8] = [
    ("1d", Shape::D1),
    ("2d", Shape::D2),
    ("2d_array", Shape::D2Array),
    ("3d", Shape::D3),
    ("cube", Shape::Cube),
    ("cube_array", Shape::CubeArray),
    ("multisampled_2d", Shape::Multisampled),
    ("external", Shape::External),
];

pub(super) const ACCESS_MODES: [(&str, Access); 3] =
    [("read", Access::ReadOnly), ("write", Access::WriteOnly), ("read_write", Access::ReadWrite)];

impl Shape {
    /// The number of coordinates of a texel, without the layer.
    pub(crate) fn coordinates(self) -> u32 {
        match self {
            Self::D1 => 1,
            Self::D3 | Self::Cube | Self::CubeArray => 3,
            _ => 2,
        }
    }

    pub(crate) fn has_layers(self) -> bool {
        matches!(self, Self::D2Array | Self::CubeArray)
    }

    pub(crate) fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::CubeArray)
    }
}

impl Texture {
    /// The type of a texel's channels in a shader.
    pub(crate) fn scalar(self) -> Scalar {
        match self.texels {
            Texels::Sampled(scalar) => scalar,
            Texels::Depth => Scalar::F32,
            Texels::Storage(format, _) => match format.scalar() {
                crate::Scalar::U32 => Scalar::U32,
                crate::Scalar::I32 => Scalar::I32,
                _ => Scalar::F32,
            },
        }
    }

    /// The type of a texel in a shader.
    pub(crate) fn texel(self) -> Type {
        if self.texels == Texels::Depth { Type::F32 } else { Type::Vector(4, self.scalar()) }
    }
}

fn name_in<T: PartialEq>(table: &[(&'static str, T)], value: &T) -> &'static str {
    table.iter().find(|(_, known)| known == value).map_or("", |(name, _)| name)
}

impl fmt::Display for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = name_in(&SHAPES, &self.shape);
        match self.texels {
            _ if self.shape == Shape::External => write!(f, "texture_{shape}"),
            Texels::Sampled(scalar) => write!(f, "texture_{shape}<{scalar}>"),
            Texels::Depth => write!(f, "texture_depth_{shape}"),
            Texels::Storage(format, access) => {
                write!(f, "texture_storage_{shape}<{format}, {}>", name_in(&ACCESS_MODES, &access))
            }
        }
    }
}
