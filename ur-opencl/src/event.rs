//! The events of OpenCL markers, and their times.

use cl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END, get_event_info,
    get_event_profiling_info, wait_for_events,
};
use ur_core::Result;
use ur_core::adapter::{self, Reading, insist};

use crate::error::{Failed, describe};
use crate::owned;

impl owned::Event {
    fn poll(&self) -> Result<bool> {
        let ask = || get_event_info(self.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
        match insist(|| ask().failed("clGetEventInfo"))?.to_int() {
            code @ ..0 => Err(describe("a command", code)),
            status => Ok(status == CL_COMPLETE),
        }
    }

    /// Only the status says whether the work has ended, and how. NVIDIA's 580 and recent PoCL even let
    /// the wait for a failed event succeed.
    fn wait(&self) -> Result<()> {
        insist(|| {
            let waited = wait_for_events(&[self.get()]).failed("clWaitForEvents");
            match self.poll() {
                Ok(false) => waited.map(Ok),
                ended => Ok(ended.map(drop)),
            }
        })?
    }

    fn end(&self) -> Result<Reading> {
        let time = get_event_profiling_info(self.get(), CL_PROFILING_COMMAND_END);
        Ok(Reading::nanoseconds(time.failed("clGetEventProfilingInfo")?.to_ulong()))
    }
}

/// Empty until it is recorded. OpenCL cannot record an event twice, so each time makes a new one.
#[derive(Default)]
pub(crate) struct Event(pub(crate) Option<owned::Event>);

// SAFETY: a marker completes, or fails, only after every earlier command of its queue has.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        self.0.as_ref().map_or(Ok(true), owned::Event::poll)
    }

    fn wait(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), owned::Event::wait)
    }

    fn native(&self) -> Option<(u64, u64)> {
        Some((self.0.as_ref()?.get() as u64, 0))
    }
}

/// A marker of a profiling queue, and the launch just before it.
pub(crate) struct Stamp {
    pub(crate) marker: owned::Event,
    pub(crate) launch: Option<owned::Event>,
}

impl adapter::Stamp for Stamp {
    fn read(&self) -> Result<Reading> {
        // A driver may set an event's status some time after it has moved on.
        self.marker.wait()?;
        self.marker.end()
    }

    fn parent_end(&self) -> Option<Reading> {
        self.launch.as_ref()?.end().ok()
    }
}
