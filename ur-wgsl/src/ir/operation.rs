//! The operations that compute a value. Those that only some devices have an instruction for stay
//! whole until a pass expands them for a target that lacks it.

use smallvec::SmallVec;

use super::{Address, Matrix, MatrixAccess, Value, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    /// Logical negation of a `Bool`, or bitwise negation of an integer.
    Not,
    /// Negates a float or a pair.
    Negate,
    /// The absolute value of a float or a pair.
    Abs,
    /// Rounds an `F32` or `F64` down.
    Floor,
    /// Rounds an `F32` or `F64` up.
    Ceil,
    /// Rounds an `F32` or `F64` towards zero.
    Trunc,
    /// Rounds an `F32` or `F64` to the nearest integer, and ties to even.
    Round,
    /// The square root of an `F32` or `F64`.
    Sqrt,
    /// The reciprocal square root of an `F32`.
    InverseSqrt,
    /// Two to the power of an `F32`.
    Exp2,
    /// The binary logarithm of an `F32`.
    Log2,
    /// The sine of an `F32`.
    Sin,
    /// The cosine of an `F32`.
    Cos,
    /// Counts the set bits of a `U32`.
    CountOnes,
    /// Counts the leading zeros of a `U32`.
    LeadingZeros,
    /// Converts an `F32` to the bits of the nearest f16, in a `U32`. With `FromHalf`, it stands in
    /// for `F16` on a target that lacks that type.
    ToHalf,
    /// Converts the f16 in the low bits of a `U32` to an `F32`.
    FromHalf,
    /// Converts between scalars of different sizes or kinds. A float must be in the range of the
    /// integer type. An `F16` converts only to and from `F32`.
    Convert,
    /// Reinterprets the bits as any type of the same size, which may be the operand's own.
    Bitcast,
}

/// An operation on two values. Integers wrap, and the operands' type says whether they are signed.
/// Floats round as IEEE 754 says, except that subnormals may be flushed to zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    /// Division, but not of `F16`. That of `F32` is as accurate as WGSL asks, and no more. The
    /// operands of an integer division never make it divide by zero or overflow.
    Div,
    /// The remainder of an integer division, which has the sign of the dividend.
    Rem,
    And,
    Or,
    Xor,
    /// Left shift. The amount of either shift is a `U32` below the operand's width in bits.
    Shl,
    Shr,
    /// The minimum. Given a number and a NaN, this and `Max` return the number.
    Min,
    Max,
    Eq,
    Lt,
    /// Less than or equal, for floats only.
    Le,
}

/// A built-in input of an item. Each is a `U32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    /// The local id along this axis.
    Item(usize),
    /// The workgroup's id along this axis, in the part of the grid that the driver has launched.
    Group(usize),
    /// The hidden argument with this index, which `convention` gives.
    Word(usize),
    Lane,
    Subgroup,
    Subgroups,
    SubgroupSize,
    /// The number of lanes in this subgroup, which for the last one may be below `SubgroupSize`.
    Lanes,
}

/// A relaxed read-modify-write of an integer. `Add` and `Exchange` also take an `F32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Atomic {
    Add,
    And,
    Or,
    Xor,
    Min,
    Max,
    Exchange,
    /// Compare-and-swap: exchanges only if the cell holds this value.
    Compare(Value),
}

/// The lanes whose values a collective operation combines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Extent {
    /// All of them.
    Reduce,
    /// Those up to this one.
    Inclusive,
    /// Those before this one. Only `Add` and `Mul` have this extent.
    Exclusive,
}

/// An operation on cooperative matrices, in which every lane of the subgroup takes part. They are
/// also added, subtracted and multiplied element by element, as `Binary` operations.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MatrixOp {
    /// The matrix whose elements all have this value.
    Splat(Value),
    Load(Box<MatrixAccess>),
    /// `A * B + C`.
    MultiplyAdd(Value, Value, Value),
    /// For Vulkan: how many elements of such a matrix one lane holds.
    Length(Matrix),
    /// For Vulkan: this lane's element with this index.
    Element(Value, Value),
    /// For Vulkan: the matrix, with this lane's element at this index replaced by this value.
    Replace(Value, Value, Value),
    /// For PTX: `mma.m16n8k16`, on this lane's registers of A, B and C.
    Mma(Value, Value, Value),
    /// For PTX: `ldmatrix.x4`, which loads four 8 by 8 tiles of `F16`, transposed if the flag is
    /// set. Each lane gives the address of one row.
    LoadTiles(Address, bool),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Unary(Unary, Value),
    Binary(Binary, Value, Value),
    /// A condition, the value if it is true, and the value if it is false. The two values are
    /// scalars or pairs, and never `Bool`.
    Select(Value, Value, Value),
    /// `a * b + c` of floats or pairs, with one rounding.
    Fma(Value, Value, Value),
    /// The dot product of the four bytes of two `U32`, plus a third value. The bytes are signed if
    /// that and the result are `I32`.
    Dot4(Value, Value, Value),
    /// A vector of these components.
    Construct(SmallVec<[Value; 4]>),
    /// The vector's component with this index.
    Extract(Value, u32),
    Input(Input),
    Get(Var),
    Load(Address),
    /// Returns the cell's old value.
    Atomic(Atomic, Address, Value),
    /// Reads a `U32` value from another lane of the subgroup. That lane must exist. If it does not
    /// take part, the result is any value.
    Shuffle(Value, Value),
    /// A bit for each lane in which the condition is true: the `U32` of lanes from 32 times this
    /// index on.
    Ballot(Value, u32),
    /// Combines the values of the lanes that take part, by `Add`, `Mul`, `Min`, `Max`, `And`, `Or`
    /// or `Xor`. They are scalars other than `F16`; a `Bool` is only reduced, by `And` or `Or`.
    Collective(Binary, Extent, Value),
    Matrix(MatrixOp),
}

impl Op {
    /// Whether the operands alone decide the result, wherever the operation stands.
    pub(crate) fn is_pure(&self) -> bool {
        use Op::{Binary, Construct, Dot4, Extract, Fma, Input, Select, Unary};
        matches!(
            self,
            Unary(..)
                | Binary(..)
                | Select(..)
                | Fma(..)
                | Dot4(..)
                | Construct(_)
                | Extract(..)
                | Input(_)
        )
    }

    /// Whether it exchanges values between lanes, or names the lanes.
    pub(crate) fn uses_subgroups(&self) -> bool {
        use Input::{Lane, Lanes, Subgroup, SubgroupSize, Subgroups};
        matches!(
            self,
            Self::Input(Lane | Lanes | Subgroup | Subgroups | SubgroupSize)
                | Self::Shuffle(..)
                | Self::Ballot(..)
                | Self::Collective(..)
        )
    }
}
