//! An in-order OpenCL queue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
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
/// flush after each would add a fifth to the cost of a small command, and so would one every 100 µs.
/// Whatever looks at the queue's progress flushes at once.
const LINGER: Duration = Duration::from_millis(2);

pub(crate) struct Native(pub(crate) CommandQueue);

impl Paced for Native {
    fn linger(&self) {
        thread::sleep(LINGER);
    }

    fn flush(&self) {
        // A wait flushes too, and reports the failure.
        let _ = self.0.flush();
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
        let native = Arc::new(Native(context.create_queue()?));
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
            self.native.flush();
        } else {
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
        let marker = unsafe { self.native.0.enqueue_marker_with_wait_list(&[]) };
        event.0 = Some(marker.failed("clEnqueueMarkerWithWaitList")?);
        self.flush()
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let Some(event) = &downcast::<Event>(event)?.0 else { return Ok(()) };
        // SAFETY: the list is one live event of this context.
        unsafe {
            call!(clEnqueueBarrierWithWaitList(
                self.native.0.get(),
                1,
                &event.get(),
                ptr::null_mut()
            ))
        }
    }

    fn finish(&self) -> Result<()> {
        self.idle.store(true, Relaxed);
        self.native.0.finish().failed("clFinish")
    }

    fn flush(&self) -> Result<()> {
        self.native.0.flush().failed("clFlush")
    }
}
