//! The events of OpenCL markers, and their times.

use opencl3::event::CL_COMPLETE;
use ur_core::Result;
use ur_core::adapter::{self, Reading};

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
        // Only the status says why it failed. NVIDIA's 580 and recent PoCL even let the wait succeed.
        let waited = event.wait().failed("clWaitForEvents");
        self.poll().and(waited)
    }

    fn native(&self) -> Option<(u64, u64)> {
        Some((self.0.as_ref()?.get() as u64, 0))
    }
}

/// A marker of a profiling queue, and the launch just before it.
pub(crate) struct Stamp {
    pub(crate) marker: opencl3::event::Event,
    pub(crate) launch: Option<opencl3::event::Event>,
}

impl adapter::Stamp for Stamp {
    fn read(&self) -> Result<Reading> {
        // A driver may set an event's status some time after it has moved on.
        self.marker.wait().failed("clWaitForEvents")?;
        self.marker
            .profiling_command_end()
            .failed("clGetEventProfilingInfo")
            .map(Reading::nanoseconds)
    }

    fn parent_end(&self) -> Option<Reading> {
        self.launch.as_ref()?.profiling_command_end().ok().map(Reading::nanoseconds)
    }
}
