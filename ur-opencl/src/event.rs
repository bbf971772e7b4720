//! The core's events, each of which is an OpenCL marker, and the timestamps of profiling queues. An
//! event succeeds only if its marker and every command before it on its queue have.

use std::sync::Arc;

use cl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_EVENT_COMMAND_QUEUE,
    CL_PROFILING_COMMAND_END, CL_QUEUED, get_event_info, get_event_profiling_info, wait_for_events,
};
use cl3::types::cl_event;
use ur_core::Result;
use ur_core::adapter::{self, Reading, insist, insist_on_poll};
use ur_core::native::Ownership;

use crate::driver::call;
use crate::error::{Failed, describe};
use crate::failures::{Failures, Position};
use crate::owned;

/// Whether a command with this execution status has ended, or its error if it has failed.
fn ended(status: i32) -> Result<bool> {
    if status < 0 { Err(describe("a command", status)) } else { Ok(status == CL_COMPLETE) }
}

impl owned::Event {
    fn status(&self) -> Result<i32> {
        let status = get_event_info(self.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
        Ok(status.failed("clGetEventInfo")?.to_int())
    }

    /// Another reference to the event.
    pub(crate) fn retain(&self) -> Result<Self> {
        // SAFETY: `self` keeps the event alive.
        unsafe { Self::adopt(self.get(), Ownership::Borrowed) }
    }

    pub(crate) fn poll(&self) -> Result<bool> {
        let mut answer = Ok(false);
        insist_on_poll(|| {
            answer = ended(self.status()?);
            Ok(true)
        })?;
        answer
    }

    /// Only the status says whether the work has ended, and how. NVIDIA's 580 and recent PoCL even let
    /// the wait for a failed event succeed.
    pub(crate) fn wait(&self) -> Result<()> {
        insist(|| {
            let waited = wait_for_events(&[self.get()]).failed("clWaitForEvents");
            match ended(self.status()?) {
                Ok(false) => waited.map(Ok),
                outcome => Ok(outcome.map(drop)),
            }
        })?
    }

    fn end(&self) -> Result<Reading> {
        let time = get_event_profiling_info(self.get(), CL_PROFILING_COMMAND_END);
        Ok(Reading::nanoseconds(time.failed("clGetEventProfilingInfo")?.to_ulong()))
    }
}

pub(crate) struct Event {
    /// None until it is recorded. OpenCL cannot record an event twice, so each time makes a new one.
    pub(crate) marker: Option<owned::Event>,
    /// Where the marker is among the commands of `failures`.
    pub(crate) position: Position,
    pub(crate) failures: Arc<Failures>,
}

impl Event {
    /// Wraps other code's event. It flushes that event's queue, as a poll alone would never start it.
    ///
    /// # Safety
    ///
    /// `handle` is a live `cl_event`.
    pub(crate) unsafe fn adopt(handle: cl_event, ownership: Ownership) -> Result<Self> {
        let ask = |what| get_event_info(handle, what).failed("clGetEventInfo");
        if ask(CL_EVENT_COMMAND_EXECUTION_STATUS)?.to_int() == CL_QUEUED {
            let queue = ask(CL_EVENT_COMMAND_QUEUE)?.to_ptr();
            // SAFETY: a queue stays alive while it has a command. Nothing is lost if the call fails.
            let _ = (queue != 0).then(|| unsafe { call!(clFlush(queue as _)) });
        }
        // SAFETY: the caller guarantees that `handle` is a live event.
        let marker = Some(unsafe { owned::Event::adopt(handle, ownership) }?);
        Ok(Self { marker, position: 0, failures: Arc::default() })
    }
}

// SAFETY: a marker completes, or fails, only after every earlier command of its queue has.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        let has_ended = self.marker.as_ref().map_or(Ok(true), owned::Event::poll)?;
        Ok(has_ended && self.failures.poll(self.position)?)
    }

    fn wait(&self) -> Result<()> {
        self.marker.as_ref().map_or(Ok(()), owned::Event::wait)?;
        self.failures.wait(self.position)
    }

    fn native(&self) -> Option<(u64, u64)> {
        Some((self.marker.as_ref()?.get() as u64, 0))
    }
}

/// A marker of a profiling queue, and the launch just before it.
pub(crate) struct Stamp {
    pub(crate) marker: owned::Event,
    pub(crate) launch: Option<owned::Event>,
}

impl adapter::Stamp for Stamp {
    fn read(&self) -> Result<Reading> {
        // A driver may set an event's status some time after it has completed later commands.
        self.marker.wait()?;
        self.marker.end()
    }

    fn parent_end(&self) -> Option<Reading> {
        self.launch.as_ref()?.end().ok()
    }
}
