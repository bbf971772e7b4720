//! The calling convention, which is the same on every backend. Lowering and the code generators
//! read the hidden arguments that `Kernel::launch` writes.
//!
//! A kernel takes its bindings' buffers; then a buffer of constant tables, if it has any; then a
//! report buffer, if it can fail its launch; and last one value that consists of these 32-bit words:
//!
//! | Words | Hold |
//! |---|---|
//! | 3 | where this part of the grid starts, in workgroups. A grid beyond the device's limit is split |
//! | 3 | the size of the whole grid, in workgroups |
//! | 2 for each binding | its offset from the start of its buffer, in bytes, and its array's length |
//! | the rest | the immediate data |

/// The index of the word that holds the origin of this part of the grid along an axis.
pub(crate) const fn origin(axis: usize) -> usize {
    axis
}

/// The index of the word that holds the number of workgroups along an axis.
pub(crate) const fn groups(axis: usize) -> usize {
    3 + axis
}

/// The index of the word that holds a binding's offset. A driver can bind only at a multiple of its
/// own alignment, and this is the rest.
pub(crate) const fn offset(binding: usize) -> usize {
    6 + 2 * binding
}

/// The index of the word that holds the length of a binding's runtime-sized array.
pub(crate) const fn length(binding: usize) -> usize {
    offset(binding) + 1
}

/// The index of the first word of immediate data, in a kernel with this many bindings.
pub(crate) const fn immediates(bindings: usize) -> usize {
    offset(bindings)
}

/// What a kernel writes to the first word of its report buffer when the driver has cut a loop short.
pub(crate) const LOOP_CUT_SHORT: u32 = 1;
