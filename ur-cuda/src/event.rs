//! CUDA events, which mark a place in a stream, and the timestamps of profiling queues. An event
//! reports the end of its work only when the driver confirms it, or when the device is lost.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ur_core::Result;
use ur_core::adapter::{self, Reading, Slot};
use ur_core::native::Ownership;
use ur_cuda_sys::{CU_EVENT_DISABLE_TIMING, CUevent, cuEventQuery};

use crate::context::Context;
use crate::driver::call;
use crate::memory::Mem;
use crate::wait::{self, QueryErrors};

pub(crate) struct Event {
    context: Arc<Context>,
    pub(crate) handle: CUevent,
    ownership: Ownership,
    errors: QueryErrors,
}

// SAFETY: the driver lets any thread use an event.
unsafe impl Send for Event {}
// SAFETY: the driver lets several threads query an event at once.
unsafe impl Sync for Event {}

impl Event {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the context is current, and the pointer is to a local.
        context.enter(|| unsafe { call!(cuEventCreate(&mut handle, CU_EVENT_DISABLE_TIMING)) })?;
        Ok(Self::adopt(context, handle, Ownership::Owned))
    }

    pub(crate) fn adopt(context: &Arc<Context>, handle: CUevent, ownership: Ownership) -> Self {
        Self { context: Arc::clone(context), handle, ownership, errors: QueryErrors::default() }
    }
}

// SAFETY: an event completes after all earlier work of its stream, and the only error that passes
// `QueryErrors` is the loss of the device, which stops all work.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        let query = || wait::has_ended("cuEventQuery", unsafe { cuEventQuery(self.handle) });
        let answer = self.errors.filter(self.context.enter(query));
        if !matches!(answer, Ok(false)) && self.context.may_print.load(Relaxed) {
            // SAFETY: the event is alive. Its work has ended, so the call returns at once.
            let _ = self.context.enter(|| unsafe { call!(cuEventSynchronize(self.handle)) });
        }
        answer
    }

    fn wait(&self) -> Result<()> {
        wait::until(|| self.poll())
    }

    fn native(&self) -> Option<(u64, u64)> {
        Some((self.handle as u64, 0))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.ownership == Ownership::Borrowed {
            return;
        }
        // SAFETY: the event is ours, and the driver keeps it for as long as a stream needs it.
        let _ = self.context.enter(|| unsafe { call!(cuEventDestroy_v2(self.handle)) });
    }
}

/// A timestamp, which our `stamp` kernel writes into page-locked memory.
pub(crate) struct Stamp(pub(crate) Slot<Mem>);

impl adapter::Stamp for Stamp {
    fn read(&self) -> Result<Reading> {
        // SAFETY: the queue made the page, and the core reads a stamp only once it is complete.
        Ok(Reading::nanoseconds(unsafe { self.0.time() }))
    }
}
