//! The largest shader that the compiler accepts, on every backend. A source beyond one of these
//! limits is refused with the limit in the error. A device may take less memory and fewer items or
//! bindings: see its [limits](ur_core::Limits).

/// Total size of a module's sources, in bytes.
pub const SOURCE_BYTES: usize = 1 << 20;
/// Declarations at module scope.
pub const DECLARATIONS: usize = 4096;
/// Depth to which brackets of any kind, or types, may nest.
pub const NESTING: usize = 127;
/// Operators along one path through an expression.
pub const CHAIN: usize = 512;
/// Length of a name, in bytes.
pub const NAME_BYTES: usize = 1024;
/// Parameters of a function; also members of a struct that an entry point takes or returns.
pub const PARAMETERS: usize = 255;
/// Size of any type, in bytes. A runtime-sized array counts as one element.
pub const TYPE_BYTES: u32 = i32::MAX as u32;
/// Scalar operations that an entry point compiles to. In a large one, a function that only computes
/// counts once, however often it is called.
pub const OPERATIONS: usize = 200_000;
/// Scalar operations in an entry point if every call were inlined, as some drivers do.
pub const INLINED_OPERATIONS: usize = 1_000_000;
/// Depth to which blocks and calls may nest, after inlining.
pub const INLINED_NESTING: usize = 1000;
/// Operators along one path through an expression and those of the functions that it calls.
pub const INLINED_CHAIN: usize = 8192;
/// Total size of the constant arrays and structs that an entry point uses, in bytes.
pub const CONSTANT_BYTES: u32 = 64 << 10;
/// Size of the immediate data, in bytes.
pub const IMMEDIATE_BYTES: u32 = 128;
/// Private memory of one item, in bytes: the arrays and large structs among its private and
/// function variables, and copies of them.
pub const PRIVATE_BYTES: u32 = 32 << 10;
/// The private memory for one item that WGSL requires of every device, in bytes.
pub const PORTABLE_PRIVATE_BYTES: u32 = 8 << 10;
/// Private memory of all the items of a workgroup, in bytes. CPU drivers keep it on one thread's
/// stack.
pub const GROUP_PRIVATE_BYTES: u32 = 2 << 20;
/// Total size of the workgroup variables, in bytes.
pub const WORKGROUP_BYTES: u32 = 256 << 10;
/// Items in a workgroup.
pub const WORKGROUP_ITEMS: u32 = 1024;
/// Size of a uniform binding's type, in bytes.
pub const UNIFORM_BYTES: u32 = 64 << 10;
/// Texels along one side of a texture, which an `f32` can count exactly.
pub const TEXTURE_SIZE: u32 = 1 << 24;
/// Bindings that an entry point uses, samplers included.
pub const BINDINGS: usize = 64;
/// Scalars that one call of `debugPrintf` prints.
pub const PRINTED_SCALARS: u32 = 32;
/// Messages of `debugPrintf` that one launch prints. Further ones are counted and dropped.
pub const PRINTED_MESSAGES: u32 = 16_384;

/// The most private memory that each item of a workgroup of this many may have, in bytes.
pub(crate) fn private_bytes(items: u32) -> u32 {
    PRIVATE_BYTES.min(GROUP_PRIVATE_BYTES / items)
}
