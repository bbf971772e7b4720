//! From oneAPI's global size, which counts work-items, to the core's grid, which counts groups.
//! The grid has exactly the items that were asked for.

use unified_runtime::adapter::KernelInfo;
use unified_runtime::{Grid, Limits, handle};

use crate::error::{Result, refuse};
use crate::loader;
use crate::program::GroupLimits;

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
fn dividing_group(
    items: [usize; 3],
    kernel: &KernelInfo,
    stated: GroupLimits,
    limits: &Limits,
) -> [usize; 3] {
    let preferred = kernel.preferred_group.clamp(1, kernel.largest_group.max(1));
    let mut room = stated.items.unwrap_or(u64::MAX).min(preferred.into()) as usize;
    let largest = stated.largest.unwrap_or([u32::MAX; 3]);
    [0, 1, 2].map(|axis| {
        let most = room.min(limits.group_size[axis].min(largest[axis]) as usize).min(items[axis]);
        let size = (1..=most).rfind(|&size| items[axis].is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    })
}

/// Refuses a group size that the program's metadata rules out. The core checks what the code
/// states.
fn check_stated(size: [usize; 3], stated: GroupLimits) -> Result<()> {
    let wide = |sizes: [u32; 3]| sizes.map(|size| size as usize);
    let items = size.into_iter().fold(1, usize::saturating_mul) as u64;
    let rule = if let Some(required) = stated.required.filter(|&required| wide(required) != size) {
        format!("exactly {required:?}")
    } else if let Some(largest) = stated.largest
        && size.iter().zip(wide(largest)).any(|(&size, most)| size > most)
    {
        format!("at most {largest:?}")
    } else if let Some(most) = stated.items.filter(|&most| items > most) {
        format!("at most {most} items")
    } else {
        return Ok(());
    };
    refuse!(
        UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
        "the group size is {size:?}, but the program's metadata asks for {rule}"
    )
}

impl Items<'_> {
    pub(super) fn grid(
        self,
        kernel: &KernelInfo,
        stated: GroupLimits,
        limits: &Limits,
    ) -> Result<Grid> {
        let Self { global, local, offset } = self;
        // The rule is checked in the validation layer of Intel's loader. SYCL runs without that, and launches empty ranges.
        if global.contains(&0) && !loader::is_adapter() {
            refuse!(UR_RESULT_ERROR_INVALID_WORK_DIMENSION, "the global size {global:?} holds a 0");
        }
        let items = padded(global, 1);
        let size = match (local, stated.required.or(kernel.required_group)) {
            (Some(local), _) => padded(local, 1),
            (None, Some(required)) => required.map(|size| size as usize),
            (None, None) => dividing_group(items, kernel, stated, limits),
        };
        if (0..3).any(|axis| size[axis] == 0 || !items[axis].is_multiple_of(size[axis])) {
            refuse!(
                UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
                "groups of {size:?} do not make up the global size {items:?}"
            );
        }
        check_stated(size, stated)?;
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
