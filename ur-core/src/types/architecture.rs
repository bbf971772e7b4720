//! What a compiler needs to know of a device to make code for it. Adapters fill it in, and `ur-wgsl`
//! reads it. The default describes a device with no optional instruction, whose code runs everywhere.

use super::info::flag_names;

/// A device's instruction set, and the habits of its driver's compiler.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let architecture = &context.device().info().architecture;
/// assert_eq!(architecture.compute_capability, None);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Architecture {
    /// The optional instructions that its kernel format may use.
    pub instructions: Instructions,
    /// On NVIDIA's GPUs, ten times the major version plus the minor: 90 for an H100.
    pub compute_capability: Option<u32>,
    /// The cooperative matrix products that it has instructions for.
    pub matrix_shapes: Vec<MatrixShape>,
    /// On Vulkan, the size of its push constants, in bytes.
    pub push_constant_bytes: u32,
    /// The known faults of its driver's compiler.
    pub quirks: Quirks,
    /// Whether its adapter can [take a grid from a buffer](crate::adapter::Launch::groups_from).
    pub has_indirect_launch: bool,
}

impl Architecture {
    /// What PTX may use on an NVIDIA GPU of this compute capability, such as 90.
    pub fn nvidia(compute_capability: u32) -> Self {
        let mut instructions = Instructions::FMA | Instructions::ATOMIC_ADD_F32;
        instructions.set(Instructions::F16, compute_capability >= 53);
        instructions.set(Instructions::PACKED_DOT, compute_capability >= 61);
        let sums = [MatrixScalar::F32, MatrixScalar::F16].into_iter();
        let shapes = sums.map(|sum| MatrixShape::new([16; 3], MatrixScalar::F16, sum));
        Self {
            instructions,
            compute_capability: Some(compute_capability),
            matrix_shapes: if compute_capability >= 80 { shapes.collect() } else { Vec::new() },
            ..Self::default()
        }
    }
}

bitflags::bitflags! {
    /// Instructions that only some devices have. A WGSL kernel gives the same results without them.
    ///
    /// ```
    /// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
    /// let instructions = context.device().info().architecture.instructions;
    /// println!("fused: {}", instructions.contains(ur_core::Instructions::FMA));
    /// # Ok::<(), ur_core::Error>(())
    /// ```
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Instructions: u32 {
        /// A multiplication and an addition with one rounding.
        const FMA = 1 << 0;
        /// Arithmetic on `f16`.
        const F16 = 1 << 1;
        /// Dot products of four 8-bit integers.
        const PACKED_DOT = 1 << 2;
        /// Atomic addition of `f32`, in buffers and in workgroup memory.
        const ATOMIC_ADD_F32 = 1 << 3;
        /// Vulkan's `SignedZeroInfNanPreserve` for `f16`.
        const PRESERVE_F16 = 1 << 4;
        /// Vulkan's `SignedZeroInfNanPreserve` for `f32`.
        const PRESERVE_F32 = 1 << 5;
        /// Vulkan's `SignedZeroInfNanPreserve` for `f64`.
        const PRESERVE_F64 = 1 << 6;
        /// Vulkan's explicit layout of workgroup memory, with 16-bit access.
        const WORKGROUP_LAYOUT = 1 << 7;
    }
}

bitflags::bitflags! {
    /// Faults of a driver's compiler, which the code of a WGSL kernel works round or detects.
    ///
    /// ```
    /// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
    /// assert_eq!(context.device().info().architecture.quirks, ur_core::Quirks::empty());
    /// # Ok::<(), ur_core::Error>(())
    /// ```
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Quirks: u32 {
        /// It silently ends an item's loops after a fixed number of iterations in all.
        const SHORT_LOOPS = 1 << 0;
        /// It folds `x * 0.0` and `x + 0.0`, whatever sign or NaN `x` has.
        const FOLDED_ZEROS = 1 << 1;
        /// It rounds an `f64` to a whole number wrongly at ties, or loses the sign of zero.
        const DOUBLE_ROUNDING = 1 << 2;
        /// It silently ignores conditions and loops that are nested more than 80 deep.
        const SHALLOW_NESTING = 1 << 3;
        /// After a barrier that is under a condition, all items take the first item's branches.
        const CONDITIONAL_BARRIERS = 1 << 4;
        /// Its optimiser gives wrong results for some private arrays, or aborts on them.
        const PRIVATE_ARRAYS = 1 << 5;
        /// It takes the wrong branch of a `switch` on the few bits that its optimiser has left of an integer.
        const NARROW_SWITCHES = 1 << 6;
        /// It crashes the process on kernels whose accesses are all guarded, so WGSL is refused on it.
        const UNSAFE_GUARDS = 1 << 7;
        /// It abandons a subgroup that passes more subgroup barriers than another. Its lanes run in step.
        const UNEVEN_BARRIERS = 1 << 8;
        /// A subgroup's reduction of integers may leave lanes out.
        const PARTIAL_REDUCTIONS = 1 << 9;
    }
}

impl Quirks {
    /// The quirks' names as `ur devices` prints them, such as `short-loops`.
    pub fn names(self) -> impl Iterator<Item = String> {
        flag_names(self)
    }
}

impl Instructions {
    /// The instructions' names as `ur devices` prints them, such as `packed-dot`.
    pub fn names(self) -> impl Iterator<Item = String> {
        flag_names(self)
    }
}

/// A cooperative matrix product: an `m` by `k` matrix times a `k` by `n` one, added to an `m` by `n` one.
///
/// ```
/// use ur_core::{MatrixScalar, MatrixShape};
///
/// let shape = MatrixShape::new([16, 16, 16], MatrixScalar::F16, MatrixScalar::F32);
/// assert_eq!(shape.to_string(), "16x16x16 f16 into f32");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatrixShape {
    /// The sizes `m`, `n` and `k`.
    pub size: [u32; 3],
    /// The type of the two factors' elements.
    pub factors: MatrixScalar,
    /// The type of the sum's elements.
    pub sum: MatrixScalar,
}

/// The type of a cooperative matrix's elements.
///
/// ```
/// assert_eq!(ur_core::MatrixScalar::F16.to_string(), "f16");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum MatrixScalar {
    /// Half-precision floats.
    F16,
    /// Single-precision floats.
    F32,
}

impl MatrixShape {
    /// A product of these sizes and types.
    pub const fn new(size: [u32; 3], factors: MatrixScalar, sum: MatrixScalar) -> Self {
        Self { size, factors, sum }
    }
}

impl std::fmt::Display for MatrixShape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { size: [m, n, k], factors, sum } = self;
        write!(f, "{m}x{n}x{k} {factors} into {sum}")
    }
}

impl std::fmt::Display for MatrixScalar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::F16 => "f16",
            Self::F32 => "f32",
        })
    }
}
