//! Timestamp queries.

use std::sync::Arc;

use ash::vk;
use ur_core::Result;
use ur_core::adapter::{self, Reading, Slot, Slots};

use crate::batch::Record;
use crate::context::Context;
use crate::error::Failed;

pub(crate) struct QueryPool(Arc<Context>, vk::QueryPool);

pub(crate) struct Stamp(Slot<QueryPool>);

impl Stamp {
    pub(crate) fn new(recorder: &dyn Record, slots: &Slots<QueryPool>) -> Result<Self> {
        let (context, device) = (recorder.context(), &recorder.context().native);
        let slot = slots.take(|| {
            let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
            // SAFETY: the queue's family has timestamps.
            let pool = unsafe {
                device.create_query_pool(&info.query_count(Slots::<QueryPool>::PER_PAGE), None)
            };
            Ok(QueryPool(Arc::clone(context), pool.failed("vkCreateQueryPool")?))
        })?;
        let (pool, index) = (slot.page().1, slot.index());
        recorder.record(&mut |batch| {
            // Without a barrier the next command could start before the time is taken.
            batch.order_all(device);
            // SAFETY: the batch is recording, and no pending command has this query.
            unsafe {
                device.cmd_reset_query_pool(batch.commands, pool, index, 1);
                device.cmd_write_timestamp(
                    batch.commands,
                    vk::PipelineStageFlags::BOTTOM_OF_PIPE,
                    pool,
                    index,
                );
            }
            Ok(())
        })?;
        Ok(Self(slot))
    }
}

impl adapter::Stamp for Stamp {
    fn read(&self) -> Result<Reading> {
        let (QueryPool(context, pool), mut ticks) = (self.0.page(), [0_u64]);
        // SAFETY: the query is complete, and there is room for its result.
        unsafe {
            context.native.get_query_pool_results(
                *pool,
                self.0.index(),
                &mut ticks,
                vk::QueryResultFlags::TYPE_64,
            )
        }
        .failed("vkGetQueryPoolResults")?;
        let hardware = &context.hardware;
        Ok(Reading::new(
            ticks[0],
            hardware.family.1.timestamp_valid_bits,
            hardware.limits.timestamp_period.into(),
        ))
    }
}

impl Drop for QueryPool {
    fn drop(&mut self) {
        // SAFETY: its stamps hold it until they are complete.
        unsafe { self.0.native.destroy_query_pool(self.1, None) }
    }
}
