//! Timestamp queries, which time a profiling queue's commands.
//!
//! The core reads a timestamp only after a later event has completed without an error, so the query
//! has been written by then.

use std::sync::Arc;

use ash::vk;
use ur_core::Result;
use ur_core::adapter::{self, Edge, Reading, Slot, Slots};

use crate::batch::Batch;
use crate::context::Context;
use crate::error::Check;
use crate::stream::Stream;

pub(crate) struct QueryPool {
    context: Arc<Context>,
    handle: vk::QueryPool,
}

impl QueryPool {
    fn new(context: &Arc<Context>) -> Result<Self> {
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::TIMESTAMP)
            .query_count(Slots::<Self>::PER_PAGE);
        // SAFETY: the device is alive, and timestamp queries need no feature.
        let handle = unsafe { context.native.create_query_pool(&info, None) };
        Ok(Self { context: Arc::clone(context), handle: handle.check("vkCreateQueryPool")? })
    }
}

impl Drop for QueryPool {
    fn drop(&mut self) {
        // SAFETY: each timestamp holds its pool, and the core keeps it until its batch has ended.
        unsafe { self.context.native.destroy_query_pool(self.handle, None) }
    }
}

pub(crate) struct Timestamp(Slot<QueryPool>);

impl Timestamp {
    /// Records the time at which all of the stream's earlier commands have ended.
    pub(crate) fn record(stream: &Stream, queries: &Slots<QueryPool>, edge: Edge) -> Result<Self> {
        let slot = queries.take(|| QueryPool::new(&stream.context))?;
        let (device, pool, index) = (&stream.context.native, slot.page().handle, slot.index());
        // A command and its two timestamps share a batch, so that no gap between batches is timed.
        let should_close = |batch: &Batch| edge == Edge::Start && batch.is_full();
        stream.record(should_close, |batch| {
            // Without a barrier the next command could start before the time is taken.
            batch.order_all(device);
            let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
            // SAFETY: the batch is recording, its queue family has timestamps, and no pending command
            // uses this query.
            unsafe {
                device.cmd_reset_query_pool(batch.commands, pool, index, 1);
                device.cmd_write_timestamp(batch.commands, stage, pool, index);
            }
            Ok(())
        })?;
        Ok(Self(slot))
    }
}

impl adapter::Stamp for Timestamp {
    fn read(&self) -> Result<Reading> {
        let (QueryPool { context, handle }, mut ticks) = (self.0.page(), [0_u64]);
        // Without `WAIT`, a driver may answer "not ready" for a moment after the batch has ended.
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: the query has been written, and there is room for its result.
        unsafe {
            context.native.get_query_pool_results(*handle, self.0.index(), &mut ticks, flags)
        }
        .check("vkGetQueryPoolResults")?;
        let physical = &context.physical;
        let period = physical.limits.timestamp_period.into();
        Ok(Reading::new(ticks[0], physical.family.properties.timestamp_valid_bits, period))
    }
}
