//! Graphs. wgpu cannot submit a command buffer twice, so a graph keeps its operations with their pipelines and bind
//! groups, and each replay only encodes them again.

use std::mem;
use std::sync::Arc;

use ur_core::Result;
use ur_core::adapter::{self, Command, Valid};

use crate::command;
use crate::operations::Operations;
use crate::queue::Shared;

pub(crate) struct Graph {
    /// Each fits into one batch.
    pub(crate) parts: Vec<Arc<Operations>>,
    /// The part that is being recorded.
    open: Operations,
    shared: Arc<Shared>,
}

impl Graph {
    pub(crate) fn new(shared: &Arc<Shared>) -> Self {
        let open = Operations::new(&shared.stream.context);
        Self { parts: Vec::new(), open, shared: Arc::clone(shared) }
    }

    fn close_part(&mut self) {
        let next = Operations::new(&self.shared.stream.context);
        self.parts.push(Arc::new(mem::replace(&mut self.open, next)));
    }
}

impl adapter::Recorder for Graph {
    unsafe fn add(&mut self, command: &Valid<Command<'_>>) -> Result<()> {
        if self.open.is_full() {
            self.close_part();
        }
        command::prepare(&self.shared, command)?.add_to(&self.shared, &mut self.open)
    }

    fn finish(mut self: Box<Self>) -> Result<Box<dyn adapter::Graph>> {
        self.close_part();
        Ok(self)
    }
}

impl adapter::Graph for Graph {}

impl Drop for Graph {
    fn drop(&mut self) {
        self.close_part();
        let _turn = self.shared.stream.context.turn();
        self.parts.clear();
    }
}
