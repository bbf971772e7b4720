//! An in-order OpenCL queue.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;
use std::{ptr, thread};

use opencl3::command_queue::CommandQueue;
use ur_core::Result;
use ur_core::adapter::{self, Command, Paced, Pacer, Valid, downcast, downcast_mut};

use crate::context::Context;
use crate::driver::call;
use crate::error::Failed;
use crate::event::Event;
use crate::transfer::{self, Kernels};

/// The longest that a command waits for its flush while earlier ones may be running. On NVIDIA a
/// flush after each would add a sixth to the cost of a small command.
const LINGER: Duration = Duration::from_millis(2);

pub(crate) struct Native {
    pub(crate) queue: CommandQueue,
    /// Rises with each run of commands and with the flush that ends it, so it is odd in between.
    phase: AtomicU64,
}

impl Native {
    fn note_flush(&self) {
        let _ = self.phase.fetch_update(AcqRel, Acquire, |phase| Some(phase.next_multiple_of(2)));
    }

    fn flush(&self) -> Result<()> {
        self.note_flush();
        self.queue.flush().failed("clFlush")
    }
}

impl Paced for Native {
    /// Quirk `second thread`: while a second thread that has called NVIDIA's driver 580 lives, each
    /// command costs 4 µs more. So this calls it only if nobody else flushes in time, as markers and
    /// waits do. Shown by `ur bench latency`.
    fn flush_when_due(&self) {
        let mut seen = self.phase.load(Acquire);
        while seen % 2 == 1 {
            thread::sleep(LINGER);
            if std::mem::replace(&mut seen, self.phase.load(Acquire)) == seen {
                // A wait flushes too, and reports the failure.
                return drop(self.flush());
            }
        }
    }
}

pub(crate) struct Queue {
    pacer: Pacer,
    /// Whether nothing has been enqueued since the last `finish`.
    idle: AtomicBool,
    pub(crate) native: Arc<Native>,
    pub(crate) kernels: Kernels,
    pub(crate) context: Arc<Context>,
}

impl Queue {
    pub(crate) fn new(context: Arc<Context>) -> Result<Self> {
        let native = Arc::new(Native { queue: context.create_queue()?, phase: 0.into() });
        Ok(Self {
            pacer: Pacer::default(),
            idle: true.into(),
            native,
            kernels: Kernels::default(),
            context,
        })
    }
}

// SAFETY: the queue is in order and is flushed soon after each command, and `transfer` keeps to each
// command's bytes.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        // SAFETY: the caller keeps the memory for the command.
        unsafe {
            match &**command {
                Command::Fill(fill) => transfer::fill(self, fill),
                Command::Copy(copy) => transfer::copy(self, copy),
                other => Err(other.unsupported()),
            }
        }?;
        if self.idle.swap(false, Relaxed) {
            return self.flush().inspect_err(|_| drop(self.finish()));
        }
        if self.native.phase.fetch_or(1, AcqRel).is_multiple_of(2) {
            self.pacer.call(&self.native);
        }
        Ok(())
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::<Event>::default())
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        let event = downcast_mut::<Event>(event)?;
        // SAFETY: the wait list is empty.
        let marker = unsafe { self.native.queue.enqueue_marker_with_wait_list(&[]) };
        event.0 = Some(marker.failed("clEnqueueMarkerWithWaitList")?);
        self.flush()
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let Some(event) = &downcast::<Event>(event)?.0 else { return Ok(()) };
        // SAFETY: the list is one live event of this context.
        unsafe {
            call!(clEnqueueBarrierWithWaitList(
                self.native.queue.get(),
                1,
                &event.get(),
                ptr::null_mut()
            ))
        }
    }

    fn finish(&self) -> Result<()> {
        self.idle.store(true, Relaxed);
        self.native.note_flush();
        self.native.queue.finish().failed("clFinish")
    }

    fn flush(&self) -> Result<()> {
        self.native.flush()
    }
}
