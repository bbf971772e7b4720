//! The calling convention of generated kernels, which `ur-wgsl` compiles to and the engine launches by.
//!
//! Such a kernel takes its buffers, then a report if it has one, then one value, and then any local
//! memory. The value starts with three `u32`: the origin of the part of the grid that is being run. A
//! launch's caller leaves out the report, and gives zeros for the origin.

use super::error::{Result, refuse};
use super::info::Limits;

/// The bytes of the origin.
pub(crate) const ORIGIN_BYTES: usize = 12;
/// Every buffer argument ends at a multiple of this many bytes where its memory has room,
/// so that the widest load stays inside it.
pub(crate) const LEAST_ALIGNMENT: u64 = 16;

/// The bytes of the three `u32` from which an indirect launch takes its grid.
pub(crate) const COUNT_BYTES: u64 = 12;

/// What the engine needs to know of a generated kernel.
#[derive(Debug)]
pub struct Convention {
    /// What errors call each of the buffers that come first.
    pub buffers: Vec<String>,
    /// How the kernel fails its launch, if it can. Such a launch runs from the queue's backlog.
    pub report: Option<Report>,
    /// Set if the last of the buffers starts with the number of workgroups along each axis.
    pub indirect: Option<Indirect>,
}

/// How a kernel runs a grid whose size it finds in a buffer. Counts beyond `most_groups`, or whose
/// product does not fit a `u32`, run nothing. The engine reads them back later, and fails the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Indirect {
    /// The most workgroups along each axis.
    pub most_groups: [u32; 3],
    /// Whether the adapter launches that grid. If not, the grid that is launched loops over it.
    pub is_native: bool,
}

impl Indirect {
    /// Refuses the counts that run nothing, though they are not empty.
    pub(crate) fn check(&self, name: &str, counts: [u32; 3]) -> Result<()> {
        let (most, all) = (self.most_groups, counts.map(u128::from).iter().product::<u128>());
        if all > u32::MAX.into() || (0..3).any(|axis| counts[axis] > most[axis]) {
            refuse!(
                InvalidGrid,
                "the buffer gave {name:?} a grid of {counts:?} workgroups, but it takes {most:?}, \
                and {} in all",
                u32::MAX
            );
        }
        Ok(())
    }
}

/// A buffer that is zeroed before a launch and read after it.
pub struct Report {
    /// Its length in `u32`, which is at least 1.
    pub words: usize,
    /// Gives the launch's outcome from those words, unless the first is still zero.
    pub read: Box<ReadReport>,
}

type ReadReport = dyn Fn(&[u32]) -> Result<()> + Send + Sync;

impl std::fmt::Debug for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Report({} words)", self.words)
    }
}

/// How many bytes before a slice its buffer argument starts, if the slice is at `offset` in its buffer.
#[inline]
pub fn lead_bytes(offset: u64, limits: &Limits) -> u64 {
    offset & (limits.slice_alignment.next_power_of_two() - 1)
}
