//! An in-order OpenCL queue.

use std::ptr;
use std::sync::Arc;

use opencl3::command_queue::CommandQueue;
use ur_core::Result;
use ur_core::adapter::{self, Command, Valid, downcast, downcast_mut};

use crate::context::Context;
use crate::driver::call;
use crate::error::Failed;
use crate::event::Event;
use crate::transfer::{self, Kernels};

pub(crate) struct Queue {
    pub(crate) native: CommandQueue,
    pub(crate) kernels: Kernels,
    pub(crate) context: Arc<Context>,
}

impl Queue {
    pub(crate) fn new(context: Arc<Context>) -> Result<Self> {
        Ok(Self { native: context.create_queue()?, kernels: Kernels::default(), context })
    }
}

// SAFETY: the queue is in order and is flushed after each command, and `transfer` keeps to each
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
        if ur_core::adapter::kernels::knob("NOFLUSH", 0) == 1 {
            return Ok(());
        }
        self.flush().inspect_err(|_| drop(self.finish()))
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::<Event>::default())
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        let event = downcast_mut::<Event>(event)?;
        // SAFETY: the wait list is empty.
        let marker = unsafe { self.native.enqueue_marker_with_wait_list(&[]) };
        event.0 = Some(marker.failed("clEnqueueMarkerWithWaitList")?);
        self.flush()
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let Some(event) = &downcast::<Event>(event)?.0 else { return Ok(()) };
        // SAFETY: the list is one live event of this context.
        unsafe {
            call!(clEnqueueBarrierWithWaitList(self.native.get(), 1, &event.get(), ptr::null_mut()))
        }
    }

    fn finish(&self) -> Result<()> {
        self.native.finish().failed("clFinish")
    }

    fn flush(&self) -> Result<()> {
        self.native.flush().failed("clFlush")
    }
}
