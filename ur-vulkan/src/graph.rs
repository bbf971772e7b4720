//! A graph as a secondary command buffer, which is recorded once.

use std::sync::{Arc, Mutex};

use ash::vk;
use ur_core::Result;
use ur_core::adapter::{self, Command, Valid, downcast, lock, log};

use crate::batch::{Batch, CommandPool, Record};
use crate::context::Context;
use crate::queue;

pub(crate) struct Graph {
    batch: Mutex<Batch>,
    pool: CommandPool,
}

impl Graph {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let pool = CommandPool::new(context)?;
        // SAFETY: the pool is this graph's alone.
        let mut batch = unsafe { Batch::new(&pool, vk::CommandBufferLevel::SECONDARY) }?;
        batch.begin(&context.native, vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)?;
        Ok(Self { batch: batch.into(), pool })
    }
}

impl Record for Graph {
    fn context(&self) -> &Arc<Context> {
        &self.pool.context
    }

    fn record(&self, body: &mut dyn FnMut(&mut Batch) -> Result<()>) -> Result<()> {
        body(&mut lock(&self.batch))
    }
}

impl adapter::Recorder for Graph {
    unsafe fn add(&mut self, command: &Valid<Command<'_>>) -> Result<()> {
        // SAFETY: the memory outlives the graph.
        unsafe { queue::record(self, command) }
    }

    fn finish(self: Box<Self>) -> Result<Box<dyn adapter::Graph>> {
        self.record(&mut |batch| {
            batch.end(&self.pool.context.native, 0);
            batch.recorded.clone()
        })?;
        Ok(self)
    }
}

impl adapter::Graph for Graph {}

/// # Safety
///
/// The graph and its memory are kept until the batch completes.
pub(crate) unsafe fn replay(recorder: &dyn Record, graph: &dyn adapter::Graph) -> Result<()> {
    let commands = lock(&downcast::<Graph>(graph)?.batch).commands;
    log("by vkCmdExecuteCommands");
    recorder.record(&mut |batch| {
        // SAFETY: the caller's promise is the same.
        unsafe { batch.execute(&recorder.context().native, commands) };
        Ok(())
    })
}
