//! The IR's types, values and variables.

use half::f16;

/// The type of a value. Lowering splits WGSL's vectors and matrices into scalars, so the few types
/// here that are not scalars are those that hardware has instructions for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Ty {
    Bool,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
    /// Two `F16` in 32 bits, the first in the low half. Arithmetic works on both at once.
    F16x2,
    /// The bits of an 8-byte load or store. Only passes make this type and `U32x4`.
    U32x2,
    /// The bits of a 16-byte load or store.
    U32x4,
    /// A cooperative matrix. In private memory, the only kind that holds one, it counts as 4 bytes.
    Matrix(Matrix),
}

/// A square matrix that the lanes of a subgroup hold together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Matrix {
    pub(crate) role: Role,
    /// The number of rows, and of columns: 8 or 16.
    pub(crate) size: u8,
    /// Whether the elements are `F16`. Otherwise they are `F32`.
    pub(crate) is_half: bool,
}

/// The operand of `A * B + C` that a cooperative matrix can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Role {
    A,
    B,
    C,
}

impl Matrix {
    pub(crate) fn element(self) -> Ty {
        if self.is_half { Ty::F16 } else { Ty::F32 }
    }
}

impl Ty {
    /// Whether float arithmetic applies, as it does to pairs and to each element of a matrix.
    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64 | Self::F16x2 | Self::Matrix(_))
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Self::U32 | Self::I32 | Self::U64 | Self::I64)
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// Whether this is a 64-bit scalar.
    pub(crate) fn is_wide(self) -> bool {
        matches!(self, Self::U64 | Self::I64 | Self::F64)
    }

    pub(crate) fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::F16x2)
    }

    pub(crate) fn is_matrix(self) -> bool {
        matches!(self, Self::Matrix(_))
    }

    /// The type and number of a vector's components.
    pub(crate) fn components(self) -> Option<(Self, u32)> {
        match self {
            Self::F16x2 => Some((Self::F16, 2)),
            Self::U32x2 => Some((Self::U32, 2)),
            Self::U32x4 => Some((Self::U32, 4)),
            _ => None,
        }
    }

    /// The type of raw bits of this size: 4, 8 or 16 bytes.
    pub(crate) fn words(bytes: u32) -> Self {
        match bytes {
            16 => Self::U32x4,
            8 => Self::U32x2,
            _ => Self::U32,
        }
    }

    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::F16 => 16,
            Self::U32 | Self::I32 | Self::F32 | Self::F16x2 | Self::Matrix(_) => 32,
            Self::U64 | Self::I64 | Self::F64 | Self::U32x2 => 64,
            Self::U32x4 => 128,
        }
    }

    /// Size in memory, where a `Bool` cannot be.
    pub(crate) fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// A mask of all the bits that a constant of this type has.
    pub(crate) fn ones(self) -> u64 {
        u64::MAX >> (64 - self.bits().min(64))
    }

    /// `U64` for a 64-bit scalar, and otherwise `U32`.
    pub(crate) fn unsigned(self) -> Self {
        if self.is_wide() { Self::U64 } else { Self::U32 }
    }
}

/// An SSA value with its id, or a constant with its bits. A computed value is in scope for the
/// later statements of its own list, and for the lists inside those. The only constant of the types
/// `U32x2`, `U32x4` and `Matrix` is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Value {
    Computed(Ty, usize),
    Constant(Ty, u64),
}

impl Value {
    pub(crate) const TRUE: Self = Self::Constant(Ty::Bool, 1);
    pub(crate) const FALSE: Self = Self::Constant(Ty::Bool, 0);

    /// The constant nearest to `number`. Both halves of a pair get it.
    pub(crate) fn number(ty: Ty, number: f64) -> Self {
        let half = || u64::from(f16::from_f64(number).to_bits());
        let bits = match ty {
            Ty::F16 => half(),
            Ty::F16x2 => half() * 0x1_0001,
            Ty::F32 => (number as f32).to_bits().into(),
            Ty::F64 => number.to_bits(),
            _ => number as i128 as u64 & ty.ones(),
        };
        Self::Constant(ty, bits)
    }

    pub(crate) fn word(word: u32) -> Self {
        Self::Constant(Ty::U32, word.into())
    }

    pub(crate) fn ty(self) -> Ty {
        let (Self::Computed(ty, _) | Self::Constant(ty, _)) = self;
        ty
    }

    pub(crate) fn id(self) -> Option<usize> {
        if let Self::Computed(_, id) = self { Some(id) } else { None }
    }

    pub(crate) fn bits(self) -> Option<u64> {
        if let Self::Constant(_, bits) = self { Some(bits) } else { None }
    }

    /// The number that a constant scalar float stands for.
    pub(crate) fn float(self) -> Option<f64> {
        match self {
            Self::Constant(Ty::F16, bits) => Some(f16::from_bits(bits as u16).into()),
            Self::Constant(Ty::F32, bits) => Some(f32::from_bits(bits as u32).into()),
            Self::Constant(Ty::F64, bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }
}

/// A mutable variable, which is never a `Bool`. It belongs to one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Var {
    pub(crate) ty: Ty,
    pub(crate) id: usize,
}
