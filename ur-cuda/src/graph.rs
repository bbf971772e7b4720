//! CUDA graphs. The core hands a `Recorder` its commands, which it submits to a private stream under
//! capture, so a graph's commands take the same routes as any others.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use ur_core::Result;
use ur_core::adapter::{self, Command, Queue as _, Valid, downcast, lock};
use ur_cuda_sys::{CU_STREAM_CAPTURE_MODE_RELAXED, CUgraph, CUgraphExec};

use crate::context::Context;
use crate::driver::{call, route};
use crate::queue::Queue;

pub(crate) struct Recorder {
    queue: Queue,
    capturing: bool,
}

pub(crate) struct Graph {
    context: Arc<Context>,
    /// The driver's graphs are not safe for two threads at once.
    handle: Mutex<CUgraphExec>,
}

// SAFETY: any thread may use a graph.
unsafe impl Send for Graph {}
// SAFETY: the mutex lets only one thread at a time use the graph.
unsafe impl Sync for Graph {}

impl Recorder {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let queue = Queue::for_recording(context)?;
        // In this mode, other threads may make any call meanwhile but a wait for the whole context.
        let mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the context is current, and the stream is new.
        context.enter(|| unsafe { call!(cuStreamBeginCapture_v2(queue.stream, mode)) })?;
        Ok(Self { queue, capturing: true })
    }

    /// Ends the capture, and runs `body` on the captured graph before destroying it.
    fn end<T>(&mut self, body: impl FnOnce(CUgraph) -> Result<T>) -> Result<T> {
        self.capturing = false;
        let mut graph = null_mut();
        // SAFETY: the context is current, the stream is capturing, and the graph is ours.
        self.queue.context.enter(|| unsafe {
            call!(cuStreamEndCapture(self.queue.stream, &mut graph))?;
            let outcome = body(graph);
            let _ = call!(cuGraphDestroy(graph));
            outcome
        })
    }
}

impl adapter::Recorder for Recorder {
    unsafe fn add(&mut self, command: &Valid<Command<'_>>) -> Result<()> {
        // SAFETY: the command is only captured, and the caller keeps its memory alive for the graph.
        unsafe { self.queue.submit(command) }
    }

    fn finish(mut self: Box<Self>) -> Result<Box<dyn adapter::Graph>> {
        let mut handle = null_mut();
        // SAFETY: the graph is alive, and the pointer is to a local.
        self.end(|graph| unsafe { call!(cuGraphInstantiateWithFlags(&mut handle, graph, 0)) })?;
        Ok(Box::new(Graph { context: Arc::clone(&self.queue.context), handle: handle.into() }))
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        if self.capturing {
            let _ = self.end(|_| Ok(()));
        }
    }
}

impl adapter::Graph for Graph {}

/// # Safety
///
/// The context is current, and the graph's memory stays valid until the launch completes.
pub(crate) unsafe fn launch(queue: &Queue, graph: &dyn adapter::Graph) -> Result<()> {
    let handle = lock(&downcast::<Graph>(graph)?.handle);
    // SAFETY: both handles are alive.
    unsafe { route!(cuGraphLaunch(*handle, queue.stream)) }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and the core keeps it until its launches have ended.
        let _ = self.context.enter(|| unsafe { call!(cuGraphExecDestroy(*lock(&self.handle))) });
    }
}
