//! The events of OpenCL markers, and their times.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};

use cl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END, get_event_info,
    get_event_profiling_info, wait_for_events,
};
use ur_core::adapter::{self, Reading, insist, insist_on_poll, lock};
use ur_core::{Error, Result};

use crate::error::{Failed, describe};
use crate::owned;

fn ended(status: i32) -> Result<bool> {
    if status < 0 { Err(describe("a command", status)) } else { Ok(status == CL_COMPLETE) }
}

impl owned::Event {
    fn status(&self) -> Result<i32> {
        let status = get_event_info(self.get(), CL_EVENT_COMMAND_EXECUTION_STATUS);
        Ok(status.failed("clGetEventInfo")?.to_int())
    }

    fn poll(&self) -> Result<bool> {
        let mut answer = Ok(false);
        insist_on_poll(|| {
            answer = ended(self.status()?);
            Ok(true)
        })?;
        answer
    }

    /// Only the status says whether the work has ended, and how. NVIDIA's 580 and recent PoCL even let
    /// the wait for a failed event succeed.
    fn wait(&self) -> Result<()> {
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

/// What `clFinish` has told of a queue's commands, until the core has failed them. A driver may tell
/// it only once.
#[derive(Default)]
pub(crate) struct Failure(AtomicBool, Mutex<Option<Error>>);

impl Failure {
    pub(crate) fn set(&self, error: Option<&Error>) {
        let mut known = lock(&self.1);
        *known = error.cloned();
        self.0.store(known.is_some(), Release);
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.0.load(Acquire).then(|| lock(&self.1).clone()).flatten().map_or(Ok(()), Err)
    }
}

#[derive(Default)]
pub(crate) struct Event {
    /// None until it is recorded. OpenCL cannot record an event twice, so each time makes a new one.
    pub(crate) marker: Option<owned::Event>,
    pub(crate) failure: Arc<Failure>,
}

// SAFETY: a marker completes, or fails, only after every earlier command of its queue has.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        let has_ended = self.marker.as_ref().map_or(Ok(true), owned::Event::poll)?;
        if has_ended { self.failure.check().map(|()| true) } else { Ok(false) }
    }

    fn wait(&self) -> Result<()> {
        self.marker.as_ref().map_or(Ok(()), owned::Event::wait)?;
        self.failure.check()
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
        // A driver may set an event's status some time after it has moved on.
        self.marker.wait()?;
        self.marker.end()
    }

    fn parent_end(&self) -> Option<Reading> {
        self.launch.as_ref()?.end().ok()
    }
}
