//! From oneAPI's global size, which counts work-items, to the core's grid, which counts groups.
//! The grid has exactly the items that were asked for.

use unified_runtime::adapter::KernelInfo;
use unified_runtime::{Grid, Limits, handle};

use crate::error::{Result, refuse};

/// The work-items of a launch, in one to three dimensions.
#[derive(Clone, Copy)]
pub(super) struct Items<'a> {
    /// The number of items in each dimension.
    pub(super) global: &'a [usize],
    /// The number of items in a group. Without it, a size that divides the global size is chosen.
    pub(super) local: Option<&'a [usize]>,
    /// The index of the first item.
    pub(super) offset: Option<&'a [usize]>,
}

fn padded(numbers: &[usize], rest: usize) -> [usize; 3] {
    [0, 1, 2].map(|axis| *numbers.get(axis).unwrap_or(&rest))
}

/// The largest group, up to the kernel's preferred size, that divides `items` in each dimension.
fn dividing_group(items: [usize; 3], kernel: &KernelInfo, limits: &Limits) -> [usize; 3] {
    let mut room = kernel.preferred_group.clamp(1, kernel.largest_group.max(1)) as usize;
    [0, 1, 2].map(|axis| {
        let most = room.min(limits.group_size[axis] as usize).min(items[axis]);
        let size = (1..=most).rfind(|&size| items[axis].is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    })
}

impl Items<'_> {
    pub(super) fn grid(self, kernel: &KernelInfo, limits: &Limits) -> Result<Grid> {
        let Self { global, local, offset } = self;
        if global.contains(&0) {
            refuse!(UR_RESULT_ERROR_INVALID_WORK_DIMENSION, "the global size {global:?} holds a 0");
        }
        let items = padded(global, 1);
        let size = match (local, kernel.required_group) {
            (Some(local), _) => padded(local, 1),
            (None, Some(required)) => required.map(|size| size as usize),
            (None, None) => dividing_group(items, kernel, limits),
        };
        if (0..3).any(|axis| !items[axis].is_multiple_of(size[axis])) {
            refuse!(
                UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
                "groups of {size:?} do not make up the global size {items:?}"
            );
        }
        let offset = padded(offset.unwrap_or_default(), 0);
        if (0..3).any(|axis| offset[axis].checked_add(items[axis]).is_none()) {
            refuse!(
                UR_RESULT_ERROR_INVALID_VALUE,
                "{items:?} items from {offset:?} on go beyond what a size counts"
            );
        }
        let grid = Grid::new([0, 1, 2].map(|axis| items[axis] / size[axis]), size);
        Ok(handle::offset_grid(grid, global.len(), offset.map(|first| first as u64)))
    }
}
