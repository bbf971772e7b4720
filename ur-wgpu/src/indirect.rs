//! Indirect launches. A kernel of one item checks the numbers of workgroups against the limits, and the launch
//! is dispatched from its result. All of a device's launches share the buffer for that, as they run in order.

use ur_core::Result;
use ur_core::adapter::{GroupsFrom, Lazy, downcast};

use crate::bind_groups::Binding;
use crate::context::new_buffer;
use crate::kernel::{Bound, Kernel};
use crate::memory::{GRANULE, Mem, Storage};
use crate::operations::{Groups, Operations};
use crate::queue::Shared;

/// The kernel that checks, and the buffer that it writes.
#[derive(Default)]
pub(crate) struct Checker(Lazy<(Kernel, Storage)>);

/// The check of one launch.
pub(crate) struct Check {
    bound: Bound,
    values: [u32; 4],
    checked: wgpu::Buffer,
}

impl Check {
    pub(crate) fn new(shared: &Shared, from: GroupsFrom<'_>) -> Result<Self> {
        let context = &shared.stream.context;
        let (kernel, checked) = shared.checker.0.get_or_try_init(|| {
            let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::INDIRECT;
            let create = || Storage::new(new_buffer(&context.device, GRANULE, usage));
            let kernel = Kernel::built_in(context, include_str!("indirect.wgsl"))?;
            Ok((kernel, context.call("create_buffer", create)?))
        })?;
        let lead = from.offset % context.limits.slice_alignment;
        let size = (lead + size_of_val(&from.most) as u64).next_multiple_of(GRANULE);
        let storage = &downcast::<Mem>(from.mem)?.storage;
        let buffers = [
            Binding { storage, offset: from.offset - lead, size },
            Binding { storage: checked, offset: 0, size: GRANULE },
        ];
        let ([x, y, z], bound) = (from.most, kernel.bind([1; 3], &buffers)?);
        Ok(Self { bound, values: [lead as u32 / 4, x, y, z], checked: checked.buffer.clone() })
    }

    /// Adds the check to a list, and returns the grid for the dispatch that must follow it at once.
    pub(crate) fn dispatch(self, operations: &mut Operations) -> Groups {
        self.bound.dispatch(operations, Groups::Given([1; 3]), bytemuck::cast_slice(&self.values));
        Groups::Indirect(self.checked)
    }
}
