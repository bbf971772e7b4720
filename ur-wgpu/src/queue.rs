//! Queues. Each adds its commands to the device's one stream, and remembers the batch of its last.
//!
//! A submission costs as much as dozens of dispatches. So a batch is submitted by whoever waits for it, or
//! else by a thread of the device's, a moment after its first command.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use ur_core::Result;
use ur_core::adapter::{self, Background, Command, Edge, Valid, downcast, downcast_mut};

use crate::batch::Batch;
use crate::command::{self, Prepared};
use crate::context::Context;
use crate::event::{Event, Failure, Stamp};
use crate::graph::{Encoder, Graph};
use crate::indirect::Checker;
use crate::interop::handle_of;
use crate::operations::Operation;
use crate::stream::Stream;
use crate::transfer::{self, Kernels};

/// How long commands gather before the device's thread submits them.
const GATHERING: Duration = Duration::from_micros(100);

/// What all the queues of a device share.
pub(crate) struct Shared {
    submitter: Background,
    encoder: Encoder,
    pub(crate) kernels: Kernels,
    pub(crate) checker: Checker,
    pub(crate) stream: Arc<Stream>,
}

impl Shared {
    pub(crate) fn new(context: Arc<Context>) -> Self {
        let (submitter, kernels, checker) = Default::default();
        Self {
            submitter,
            encoder: Encoder::new(&context),
            kernels,
            checker,
            stream: Arc::new(Stream::new(context)),
        }
    }
}

pub(crate) struct Queue {
    pub(crate) shared: Arc<Shared>,
    failure: Arc<Failure>,
    /// The serial number of the last batch that the queue has added to or waits for.
    last: AtomicU64,
}

impl Queue {
    pub(crate) fn new(shared: &Arc<Shared>) -> Self {
        Self { shared: Arc::clone(shared), failure: Arc::default(), last: 0.into() }
    }

    /// Adds the operations of one command to a batch: all of them, or none if `add` fails.
    pub(crate) fn append(&self, add: impl FnOnce(&mut Batch) -> Result<()>) -> Result<()> {
        self.append_where(|_| true, add)
    }

    /// As [`append`](Self::append), to a batch that `suits` the command. An empty one must.
    fn append_where(
        &self,
        suits: impl Fn(&Batch) -> bool,
        add: impl FnOnce(&mut Batch) -> Result<()>,
    ) -> Result<()> {
        let Shared { submitter, stream, .. } = &*self.shared;
        let (serial, is_first) = stream.append(&self.failure, suits, add)?;
        self.last.fetch_max(serial, Relaxed);
        if is_first {
            submitter.call(stream, |stream| {
                // A later batch has asked for a run of its own, and its thread may be about to submit it.
                let batch = stream.pending_batch();
                thread::sleep(GATHERING);
                if batch.is_some() && stream.pending_batch() == batch {
                    stream.submit();
                }
            });
        }
        Ok(())
    }

    /// As [`append`](Self::append), for operations that cannot fail.
    pub(crate) fn push(&self, add: impl FnOnce(&mut Batch)) -> Result<()> {
        self.append(|batch| {
            add(batch);
            Ok(())
        })
    }

    /// Adds a command that stays on the device.
    pub(crate) fn add(&self, command: Prepared<'_>) -> Result<()> {
        self.append(|batch| command.add_to(&self.shared, &mut batch.operations))
    }

    fn replay(&self, graph: &Graph) -> Result<()> {
        graph.parts.iter().try_for_each(|part| {
            let encoded = self.shared.encoder.take(part);
            let add = |batch: &mut Batch| {
                batch.operations.push_part(&part.operations, encoded);
                Ok(())
            };
            self.append_where(|batch| batch.operations.can_take(&part.operations), add)
        })
    }

    pub(crate) fn last_batch(&self) -> u64 {
        self.last.load(Relaxed)
    }

    /// The batch after which all so far is complete, with what other code has submitted to wgpu.
    fn end(&self) -> Result<u64> {
        if self.shared.stream.context.is_shared() {
            self.push(|batch| batch.operations.push(Operation::Nothing))?;
        }
        Ok(self.last_batch())
    }
}

// SAFETY: batches run in order, with wgpu's barriers between their operations, and the device's thread submits
// them. Stores to a part of a word are atomic. A failed batch fails each queue that has a command in it.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        match &**command {
            // SAFETY: the caller guarantees that the command's memory stays valid until it completes.
            Command::Copy(copy) => unsafe { transfer::copy(self, copy) },
            Command::Graph(graph) => self.replay(downcast(*graph)?),
            other => self.add(command::prepare(&self.shared, other)?),
        }
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        let (shared, failure) = (Arc::clone(&self.shared), Arc::clone(&self.failure));
        Ok(Box::new(Event { shared, failure, serial: 0 }))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        downcast_mut::<Event>(event)?.serial = self.end()?;
        Ok(())
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        self.last.fetch_max(downcast::<Event>(event)?.serial, Relaxed);
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        let serial = self.end()?;
        self.shared.stream.wait(serial);
        self.failure.through(serial)
    }

    fn flush(&self) -> Result<()> {
        self.shared.stream.submit();
        Ok(())
    }

    fn recover(&self) {
        self.failure.clear();
    }

    fn stamp(&self, _: Edge) -> Result<Box<dyn adapter::Stamp>> {
        let ticks = Arc::<AtomicU64>::default();
        self.push(|batch| batch.stamp(Arc::clone(&ticks)))?;
        let nanoseconds_per_tick = self.shared.stream.context.queue.get_timestamp_period();
        Ok(Box::new(Stamp { ticks, nanoseconds_per_tick }))
    }

    fn native(&self) -> Option<u64> {
        let context = &self.shared.stream.context;
        context.share();
        Some(handle_of(&context.queue))
    }
}
