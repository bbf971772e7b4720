//! The largest things that a shader may have, on every backend. A device may take less
//! memory and fewer items or bindings: see its [limits](ur_core::Limits).

/// The size of a source.
pub const SOURCE_BYTES: usize = 1 << 20;
/// Its declarations at module scope.
pub const DECLARATIONS: usize = 4096;
/// Brackets of any sort inside one another, and types likewise.
pub const NESTING: usize = 127;
/// The operators along one path through an expression, and the arms of an `if` with those around it.
pub const CHAIN: usize = 512;
/// The scalar operations of an entry point, with each call's function written out.
pub const OPERATIONS: usize = 200_000;
/// The size of the constant arrays and structs that it uses.
pub const CONSTANT_BYTES: u32 = 64 << 10;
/// The size of its immediate data.
pub const IMMEDIATE_BYTES: u32 = 128;
/// The arrays and large structs of one item: its private and function variables, and copies of them.
pub const PRIVATE_BYTES: u32 = 32 << 10;
/// As much of that as WGSL asks of every device.
pub const PORTABLE_PRIVATE_BYTES: u32 = 8 << 10;
/// The private memory of all the items of a workgroup, which CPU drivers keep on one thread's stack.
pub const GROUP_PRIVATE_BYTES: u32 = 2 << 20;
/// Its workgroup variables.
pub const WORKGROUP_BYTES: u32 = 48 << 10;
/// The items of a workgroup.
pub const WORKGROUP_ITEMS: u32 = 1024;
/// The size of a uniform binding's type.
pub const UNIFORM_BYTES: u32 = 64 << 10;
/// The bindings that it uses.
pub const BINDINGS: usize = 64;

/// Private memory up to this size may become registers.
pub(crate) const SMALL_BYTES: u32 = 256;
