//! Fill and rect kernels for devices that compile a dialect of C, and the launches that run them.
//! They serve this project's own adapters, and may change in any release.
//!
//! [`SOURCE`] is written once, over a few names that an adapter defines for its dialect. Every
//! kernel takes its target, a copy kernel then its source, and last its parameters by value. Both
//! pointers are the start of an allocation, aligned to 16 bytes. Launches have one dimension.

mod fill;
mod rect;

pub use fill::{TABLE_OVERHANG, fill};
pub use rect::copy;

/// The kernels' text. Its first comment lists the names that a dialect must define before it.
pub const SOURCE: &str = include_str!("transfer.c");

/// The kernels' names, in the order of [`Launch::kernel`].
pub const NAMES: [&std::ffi::CStr; 7] =
    [c"fill", c"copy_1", c"copy_2", c"copy_4", c"copy_8", c"copy_16", c"copy_shifted"];

/// The groups that keep one compute unit of a GPU busy.
const GROUPS_IN_A_UNIT: u64 = 4;
/// With more stores for each item, the last groups of a fill leave much of a GPU idle.
const DEEPEST_GPU_FILL: u64 = 4;

/// How a device likes its work cut up.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Tuning {
    /// The items in a group, from 1 to 1,024.
    pub group_size: u32,
    /// The 16-byte words that each item of a fill stores, from 1 to 65,536.
    pub fill_depth: u32,
}

impl Tuning {
    /// A tuning with these fields, each brought into its range.
    pub fn new(group_size: u32, fill_depth: u32) -> Self {
        Self { group_size: group_size.clamp(1, 1 << 10), fill_depth: fill_depth.clamp(1, 1 << 16) }
    }

    /// The tuning of a GPU for a fill of `size` bytes. Items store more as the fill grows, once
    /// there are enough groups to keep every compute unit busy.
    pub fn for_gpu(group_size: u32, compute_units: u32, size: u64) -> Self {
        let one_wave = u64::from(group_size) * 16 * u64::from(compute_units) * GROUPS_IN_A_UNIT;
        Self::new(group_size, (size / one_wave.max(1)).min(DEEPEST_GPU_FILL) as u32)
    }
}

/// One launch of one kernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// The kernel's index in [`NAMES`].
    pub kernel: usize,
    /// The number of groups.
    pub groups: u64,
    /// The items in each.
    pub group_size: u32,
    /// The bytes of the kernel's last argument.
    pub parameters: &'a [u8],
}
