//! The descriptor sets of one batch's launches.

use std::sync::Arc;

use ash::vk;
use smallvec::SmallVec;
use ur_core::Result;

use crate::context::Context;
use crate::error::Failed;

/// The descriptors of each type in a pool, which has a quarter as many sets.
pub(crate) const PER_POOL: u32 = 256;

struct Pool(Arc<Context>, vk::DescriptorPool);

#[derive(Default)]
pub(crate) struct Descriptors {
    pools: Vec<Pool>,
    /// How many of them have been drawn on.
    used: usize,
}

impl Descriptors {
    pub(crate) fn allocate(
        &mut self,
        context: &Arc<Context>,
        layouts: &[vk::DescriptorSetLayout],
    ) -> Result<SmallVec<[vk::DescriptorSet; 4]>> {
        let (device, mut sets) =
            (&context.native, SmallVec::from_elem(vk::DescriptorSet::null(), layouts.len()));
        let mut from = |Pool(_, pool): &Pool| {
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(*pool)
                .set_layouts(layouts);
            // SAFETY: the pool is this batch's alone, and there is room for each set's handle.
            unsafe {
                (device.fp_v1_0().allocate_descriptor_sets)(
                    device.handle(),
                    &info,
                    sets.as_mut_ptr(),
                )
            }
            .result()
        };
        if !layouts.is_empty()
            && self.pools[..self.used].last().is_none_or(|pool| from(pool).is_err())
        {
            if self.used == self.pools.len() {
                let types =
                    [vk::DescriptorType::STORAGE_BUFFER, vk::DescriptorType::UNIFORM_BUFFER];
                let sizes =
                    types.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: PER_POOL });
                let info = vk::DescriptorPoolCreateInfo::default()
                    .max_sets(PER_POOL / 4)
                    .pool_sizes(&sizes);
                // SAFETY: the description is complete.
                let pool = unsafe { device.create_descriptor_pool(&info, None) };
                self.pools.push(Pool(Arc::clone(context), pool.failed("vkCreateDescriptorPool")?));
            }
            self.used += 1;
            from(&self.pools[self.used - 1]).failed("vkAllocateDescriptorSets")?;
        }
        Ok(sets)
    }

    /// Takes all sets back, once the device is done with them.
    pub(crate) fn reset(&mut self) {
        for Pool(context, pool) in &self.pools[..std::mem::take(&mut self.used)] {
            // SAFETY: no pending command uses the sets. The call cannot fail.
            let _ = unsafe {
                context.native.reset_descriptor_pool(*pool, vk::DescriptorPoolResetFlags::empty())
            };
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: its batch is not pending.
        unsafe { self.0.native.destroy_descriptor_pool(self.1, None) }
    }
}
