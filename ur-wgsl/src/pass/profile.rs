//! What the passes know of the device and of the kernel format that they make code for. `codegen`
//! fills it in from the device's description. What a profile lacks is expanded into simpler
//! operations, so the default, which lacks everything, suits any target.

use ur_core::generated::Indirect;
use ur_core::{Instructions, MatrixShape, Quirks};

/// The `unroll_budget` that suits a driver's compiler.
pub(crate) const UNROLL_BUDGET: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Profile {
    /// The optional instructions. With `FMA`, products and sums are fused; without `F16`, the IR has
    /// no such type.
    pub(crate) instructions: Instructions,
    /// Whether the target's `Fma` rounds once even where it is no instruction.
    pub(crate) has_exact_fma: bool,
    /// Whether the target has `F64`, and `U64` for its bits.
    pub(crate) has_f64: bool,
    /// Whether `Min` and `Max` are among its `F16` instructions.
    pub(crate) has_half_minimum: bool,
    /// Whether the target has `ToHalf` and `FromHalf`.
    pub(crate) has_half_conversions: bool,
    /// Whether the target has `Exp2`, `Log2`, `Sin`, `Cos` and `InverseSqrt`.
    pub(crate) has_transcendentals: bool,
    pub(crate) subgroups: Subgroups,
    pub(crate) matrices: Matrices,
    pub(crate) accesses: Accesses,
    /// Whether the code may assume that bindings are aligned to 16 bytes, and not only as their
    /// types are.
    pub(crate) has_aligned_bindings: bool,
    /// The most operations that unrolling may make of a loop. One that indexes a small private
    /// array may become four times as many, as the array can then be in registers.
    pub(crate) unroll_budget: usize,
    /// The most cells of a private array among which a run-time index chooses in registers.
    pub(crate) max_selected_cells: usize,
    /// Whether small loops run several iterations at a time, so that their loads overlap.
    pub(crate) unrolls_partly: bool,
    /// The most bytes of its next tile that an item loads ahead in one loop. They take registers throughout.
    pub(crate) prefetch_bytes: u32,
    /// Whether a volatile load from a read-only memory stays before a barrier, and costs no more.
    pub(crate) pins_loads: bool,
    /// Whether the target has `Call`. Even so, only a kernel that is too large to inline keeps any.
    pub(crate) has_calls: bool,
    /// Whether the code goes to a driver's compiler, which may assume that there is no data race.
    pub(crate) has_driver_compiler: bool,
    /// Whether that compiler makes the code between two barriers a loop over the items, as a CPU's does.
    pub(crate) loops_over_items: bool,
    /// Whether the kernel format leaves an endless loop undefined.
    pub(crate) assumes_loops_end: bool,
    /// Whether a `Break` can leave only the innermost block or loop, or the function.
    pub(crate) is_structured: bool,
    pub(crate) quirks: Quirks,
    /// Set if the code is for indirect launches.
    pub(crate) indirect: Option<Indirect>,
}

/// The target's subgroup operations, beside `Shuffle` and `Lane`, which it must have to run a kernel
/// that uses subgroups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Subgroups {
    /// The number of lanes, if every kernel gets the same.
    pub(crate) size: Option<u32>,
    pub(crate) inputs: SubgroupInputs,
    /// Whether `Ballot` is always there. A kernel whose subgroups diverge needs it in any case.
    pub(crate) has_ballot: bool,
    pub(crate) collectives: Collectives,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum SubgroupInputs {
    #[default]
    All,
    /// All but `Lanes`.
    Vulkan,
    /// Only `Lane`: a subgroup is `size` items with consecutive indices.
    Lane,
}

/// The `Collective` operations that are instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Collectives {
    #[default]
    None,
    /// Reductions of `Bool`.
    Votes,
    /// Those, and reductions of 32-bit integers other than `Mul`.
    IntegerReductions,
    /// All those of types up to 32 bits.
    All,
}

/// The target's instructions for cooperative matrices.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Matrices {
    #[default]
    None,
    /// PTX's `mma` and `ldmatrix`, on registers whose layout is specified.
    Mma,
    /// Vulkan's matrix types, whose layout is the driver's secret, for products of these shapes.
    Opaque(Vec<MatrixShape>),
    /// wgpu's matrix types, which are only loaded and stored whole, for products of these shapes.
    Staged(Vec<MatrixShape>),
}

/// The sizes of the cells that the target can load and store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Accesses {
    /// Scalars, in any memory.
    #[default]
    Scalar,
    /// Scalars, and 8 or 16 bytes of a buffer or of workgroup memory.
    Wide,
    /// The same, but a private memory is an array of one scalar type.
    TypedPrivate,
    /// The same, but a workgroup memory is such an array too.
    TypedInternal,
}
