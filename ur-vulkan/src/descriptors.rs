//! The descriptor sets of one batch's dispatches.
//!
//! Each dispatch gets new sets, and all of them are taken back at once when the batch is reused.

use std::sync::Arc;

use ash::vk;
use smallvec::SmallVec;
use ur_core::Result;

use crate::context::Context;
use crate::error::Check;

/// The descriptors of each type in a pool. A pool has a quarter as many sets.
pub(crate) const DESCRIPTORS_PER_POOL: u32 = 256;

struct Pool {
    context: Arc<Context>,
    handle: vk::DescriptorPool,
}

impl Pool {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let sizes = [vk::DescriptorType::STORAGE_BUFFER, vk::DescriptorType::UNIFORM_BUFFER]
            .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: DESCRIPTORS_PER_POOL });
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(DESCRIPTORS_PER_POOL / 4)
            .pool_sizes(&sizes);
        // SAFETY: the device is alive, and none of the counts is zero.
        let handle = unsafe { context.native.create_descriptor_pool(&info, None) };
        Ok(Self { context: Arc::clone(context), handle: handle.check("vkCreateDescriptorPool")? })
    }

    /// Fills `sets`, which has a place for each layout. ash's own method would allocate a vector.
    fn allocate(
        &mut self,
        layouts: &[vk::DescriptorSetLayout],
        sets: &mut [vk::DescriptorSet],
    ) -> Result<(), vk::Result> {
        let device = &self.context.native;
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.handle)
            .set_layouts(layouts);
        let allocate = device.fp_v1_0().allocate_descriptor_sets;
        // SAFETY: no other thread is using the pool, and `sets` has room for each set's handle.
        unsafe { allocate(device.handle(), &info, sets.as_mut_ptr()) }.result()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: the pool's batch is dropped only when it is not pending.
        unsafe { self.context.native.destroy_descriptor_pool(self.handle, None) }
    }
}

#[derive(Default)]
pub(crate) struct DescriptorPools {
    pools: Vec<Pool>,
    /// The number of pools that sets have been allocated from since the last reset.
    used: usize,
}

impl DescriptorPools {
    /// Allocates one set for each layout, from the next pool if the current one has no room.
    #[inline]
    pub(crate) fn allocate(
        &mut self,
        context: &Arc<Context>,
        layouts: &[vk::DescriptorSetLayout],
    ) -> Result<SmallVec<[vk::DescriptorSet; 4]>> {
        let mut sets = SmallVec::from_elem(vk::DescriptorSet::null(), layouts.len());
        let current = self.pools[..self.used].last_mut();
        if layouts.is_empty()
            || current.is_some_and(|pool| pool.allocate(layouts, &mut sets).is_ok())
        {
            return Ok(sets);
        }
        if self.used == self.pools.len() {
            self.pools.push(Pool::new(context)?);
        }
        self.used += 1;
        self.pools[self.used - 1].allocate(layouts, &mut sets).check("vkAllocateDescriptorSets")?;
        Ok(sets)
    }

    /// Takes all sets back. The device must have finished with them.
    pub(crate) fn reset(&mut self) {
        for Pool { context, handle } in &self.pools[..std::mem::take(&mut self.used)] {
            let flags = vk::DescriptorPoolResetFlags::empty();
            // SAFETY: no pending command uses the sets. The call cannot fail.
            let _ = unsafe { context.native.reset_descriptor_pool(*handle, flags) };
        }
    }
}
