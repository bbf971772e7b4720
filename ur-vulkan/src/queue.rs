//! The core's view of a stream: an in-order queue.
//!
//! It turns each command into operations, starts a new batch whenever one is full, and has the stream
//! start the work. A command that fails part of the way is waited for before the error is returned.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ash::vk::Handle;
use ur_core::Result;
use ur_core::adapter::{self, Command, Edge, Slots, Valid, downcast, downcast_mut, lock, log};

use crate::batch::Batch;
use crate::context::Context;
use crate::event::Event;
use crate::graph::Graph;
use crate::operation::{self, Operation};
use crate::stream::{EVERYTHING, Stream};
use crate::timestamp::{QueryPool, Timestamp};

pub(crate) struct Queue {
    stream: Arc<Stream>,
    queries: Slots<QueryPool>,
    /// Set between a command's two timestamps. Nothing is submitted then, as the gap between two
    /// submissions would be timed too.
    is_timing: AtomicBool,
    is_batching: AtomicBool,
}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self {
            stream: Arc::new(Stream::new(context)?),
            queries: Slots::default(),
            is_timing: false.into(),
            is_batching: false.into(),
        })
    }

    #[inline]
    fn record_and_start(&self, record: impl FnOnce(&mut Batch) -> Result<()>) -> Result<()> {
        self.stream.record(Batch::is_full, record)?;
        if !self.is_timing.load(Relaxed) && !self.is_batching.load(Relaxed) {
            self.stream.start();
        }
        Ok(())
    }

    /// Runs a graph as its own command buffer if one batch may hold all of it, and otherwise passes
    /// its operations to `add` one by one.
    ///
    /// # Safety
    ///
    /// The graph stays alive until the replay completes.
    unsafe fn replay(
        &self,
        graph: &Graph,
        add: impl FnMut(&Operation<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some(whole) = graph.as_one_batch() else {
            log("by the graph's commands, one by one");
            return graph.operations().iter().try_for_each(add);
        };
        log("by vkCmdExecuteCommands");
        self.record_and_start(|batch| {
            // SAFETY: a graph's batch is an ended secondary one, and the caller keeps it alive.
            unsafe { batch.execute(&self.stream.context.native, whole) };
            Ok(())
        })
    }
}

// SAFETY: barriers order the commands that conflict, and batches end in order. `transfer` keeps to
// each command's bytes, and the stream keeps a failure until `recover`.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        let (context, mut has_begun) = (&self.stream.context, false);
        let add = |operation: &Operation<'_>| {
            self.record_and_start(|batch| batch.add(context, operation))?;
            has_begun = true;
            Ok(())
        };
        // SAFETY: the command is valid, and the core keeps its memory, kernel or graph alive until it
        // completes.
        let outcome = unsafe {
            match &**command {
                Command::Graph(graph) => self.replay(downcast(*graph)?, add),
                command => operation::for_each_of(context, command, add),
            }
        };
        match outcome {
            Err(error) if has_begun => {
                // The stream keeps any failure of that part for the next wait.
                let _ = self.finish();
                Err(error.after_partial_run())
            }
            outcome => outcome,
        }
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event { stream: Arc::clone(&self.stream), batch: 0 }))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        downcast_mut::<Event>(event)?.batch = self.stream.close();
        if self.stream.has_unsubmitted() {
            self.stream.start();
        }
        Ok(())
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let event = downcast::<Event>(event)?;
        let completion = event.stream.submit_through(event.batch);
        // A batch waits before it starts, which must not hold up the commands that came earlier.
        self.stream.record(
            |batch| batch.has_commands,
            |batch| {
                batch.waits.extend(completion);
                Ok(())
            },
        )
    }

    fn finish(&self) -> Result<()> {
        self.stream.wait(self.stream.close())
    }

    fn flush(&self) -> Result<()> {
        self.stream.submit_through(EVERYTHING);
        Ok(())
    }

    fn set_batching(&self, is_batching: bool) {
        self.is_batching.store(is_batching, Relaxed);
        if !is_batching && self.stream.has_unsubmitted() {
            self.stream.start();
        }
    }

    fn recover(&self) {
        self.stream.recover();
    }

    fn stamp(&self, edge: Edge) -> Result<Box<dyn adapter::Stamp>> {
        let timestamp = Timestamp::record(&self.stream, &self.queries, edge);
        self.is_timing.store(edge == Edge::Start, Relaxed);
        if edge == Edge::End {
            self.stream.start();
        }
        Ok(Box::new(timestamp?))
    }

    fn native(&self) -> Option<u64> {
        Some(lock(&self.stream.queue).as_raw())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.stream.context.submit_thread.forget(&self.stream);
        // The queue's events may outlive it, and a poll submits nothing.
        self.stream.submit_through(EVERYTHING);
    }
}
