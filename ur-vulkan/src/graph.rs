//! A graph: operations that are recorded once into a secondary command buffer.
//!
//! A command buffer cannot be split between batches. So the graph also keeps its operations, and a
//! queue records those again, one by one, for as long as the whole may be too long for one batch.

use std::sync::Arc;

use ash::vk;
use ur_core::Result;
use ur_core::adapter::{self, Command, Valid};

use crate::batch::{Batch, CommandPool};
use crate::context::Context;
use crate::operation::{self, Operation};
use crate::run_time::BATCH_LIMIT;

pub(crate) struct Graph {
    operations: Vec<Operation<'static>>,
    batch: Batch,
    pool: CommandPool,
}

impl Graph {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let pool = CommandPool::new(context)?;
        // SAFETY: the pool is new, so no other thread is using it.
        let mut batch = unsafe { Batch::new(&pool, vk::CommandBufferLevel::SECONDARY) }?;
        batch.begin(&context.native, vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)?;
        Ok(Self { operations: Vec::new(), batch, pool })
    }

    /// The secondary batch, if the current estimates say that one batch may hold all of it.
    pub(crate) fn as_one_batch(&self) -> Option<&Batch> {
        (self.batch.workload.estimate() < BATCH_LIMIT).then_some(&self.batch)
    }

    pub(crate) fn operations(&self) -> &[Operation<'static>] {
        &self.operations
    }
}

impl adapter::Recorder for Graph {
    unsafe fn add(&mut self, command: &Valid<Command<'_>>) -> Result<()> {
        let context = &self.pool.context;
        let record = |operation: &Operation<'_>| {
            self.batch.add(context, operation)?;
            self.operations.push(operation.to_owned());
            Ok(())
        };
        // SAFETY: the command is valid, and the caller guarantees that its memory and kernel outlive
        // the graph.
        unsafe { operation::for_each_of(context, command, record) }
    }

    fn finish(mut self: Box<Self>) -> Result<Box<dyn adapter::Graph>> {
        self.batch.workload.merge_repeats();
        self.batch.end(&self.pool.context.native);
        self.batch.recorded.clone()?;
        Ok(self)
    }
}

impl adapter::Graph for Graph {}
