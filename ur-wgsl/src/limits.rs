//! The largest shader that the compiler accepts, on every backend. A source beyond one of these
//! limits is refused with the limit in the error. A device may take less memory and fewer items or
//! bindings: see its [limits](ur_core::Limits).

/// Size of a source, in bytes.
pub const SOURCE_BYTES: usize = 1 << 20;
/// Declarations at module scope.
pub const DECLARATIONS: usize = 4096;
/// Depth to which brackets of any kind, or types, may nest.
pub const NESTING: usize = 127;
/// Operators along one path through an expression; also arms of an `if`, with those of the
/// enclosing ones.
pub const CHAIN: usize = 512;
/// Scalar operations in an entry point, after inlining.
pub const OPERATIONS: usize = 200_000;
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
pub const WORKGROUP_BYTES: u32 = 48 << 10;
/// Items in a workgroup.
pub const WORKGROUP_ITEMS: u32 = 1024;
/// Size of a uniform binding's type, in bytes.
pub const UNIFORM_BYTES: u32 = 64 << 10;
/// Bindings that an entry point uses.
pub const BINDINGS: usize = 64;
