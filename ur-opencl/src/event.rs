//! The event of an OpenCL marker.

use opencl3::event::CL_COMPLETE;
use ur_core::{Result, adapter};

use crate::error::{Failed, describe};

/// Empty until it is recorded. OpenCL cannot record an event twice, so each time makes a new one.
#[derive(Default)]
pub(crate) struct Event(pub(crate) Option<opencl3::event::Event>);

// SAFETY: a marker completes, or fails, only after every earlier command of its queue has.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        let Some(event) = &self.0 else { return Ok(true) };
        match event.command_execution_status().failed("clGetEventInfo")?.0 {
            code @ ..0 => Err(describe("a command", code)),
            status => Ok(status == CL_COMPLETE),
        }
    }

    fn wait(&self) -> Result<()> {
        let Some(event) = &self.0 else { return Ok(()) };
        // The event's status says why it failed; the wait only says that it did.
        event.wait().failed("clWaitForEvents").map_err(|error| self.poll().err().unwrap_or(error))
    }
}
