//! Graphs. wgpu cannot submit a command buffer twice, so a graph keeps its operations with their pipelines and bind
//! groups. While one replay runs, a thread of the device's encodes them for the next.

use std::mem;
use std::sync::{Arc, Mutex, Weak};

use ur_core::Result;
use ur_core::adapter::{self, Background, Command, Valid, lock};

use crate::command;
use crate::context::Context;
use crate::operations::Operations;
use crate::queue::Shared;

/// As much of a graph as fits into one batch.
pub(crate) struct Part {
    pub(crate) operations: Arc<Operations>,
    /// Its commands for the next replay, once they are ready.
    encoded: Mutex<Option<wgpu::CommandBuffer>>,
}

/// The thread that encodes a device's graphs ahead of time.
pub(crate) struct Encoder {
    thread: Background,
    requests: Arc<Requests>,
}

struct Requests {
    parts: Mutex<Vec<Weak<Part>>>,
    context: Arc<Context>,
}

impl Encoder {
    pub(crate) fn new(context: &Arc<Context>) -> Self {
        let requests = Arc::new(Requests { parts: Mutex::default(), context: Arc::clone(context) });
        Self { thread: Background::default(), requests }
    }

    /// Takes the part's commands if they are ready, and asks for the next.
    pub(crate) fn take(&self, part: &Arc<Part>) -> Option<wgpu::CommandBuffer> {
        // Only one thread at a time can use OpenGL.
        if self.requests.context.is_opengl {
            return None;
        }
        let encoded = lock(&part.encoded).take();
        lock(&self.requests.parts).push(Arc::downgrade(part));
        self.thread.call(&self.requests, Requests::serve);
        encoded
    }
}

impl Requests {
    fn serve(&self) {
        let (context, parts) = (&self.context, mem::take(&mut *lock(&self.parts)));
        for part in parts.iter().filter_map(Weak::upgrade) {
            if lock(&part.encoded).is_none() {
                // After a failure the replay encodes the part itself, and reports that.
                let encoded =
                    context.call("encode", || part.operations.encode(context, None, None));
                *lock(&part.encoded) = encoded.ok().flatten();
            }
        }
    }
}

pub(crate) struct Graph {
    pub(crate) parts: Vec<Arc<Part>>,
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
        let operations = Arc::new(mem::replace(&mut self.open, next));
        self.parts.push(Arc::new(Part { operations, encoded: Mutex::default() }));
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
