//! CUDA events, and times.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUevent, CUevent_flags, CUresult};
use ur_core::Result;
use ur_core::adapter::{self, Reading, Slot, insist, insist_on_poll};
use ur_core::native::Ownership;

use crate::context::Context;
use crate::driver::{call, functions};
use crate::error::check;
use crate::memory::Mem;

pub(crate) struct Event {
    context: Arc<Context>,
    pub(crate) handle: CUevent,
    ownership: Ownership,
}

// SAFETY: the driver lets any thread use an event.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = ptr::null_mut();
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the context is current, and the pointer is to a local.
        context.enter(|| unsafe { call!(cuEventCreate(&mut handle, flags)) })?;
        Ok(Self::adopt(context, handle, Ownership::Owned))
    }

    pub(crate) fn adopt(context: &Arc<Context>, handle: CUevent, ownership: Ownership) -> Self {
        Self { context: Arc::clone(context), handle, ownership }
    }
}

// SAFETY: an event completes after all earlier work of its stream, and an error here means that the
// context has stopped all work.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        let ask = || match unsafe { functions::cuEventQuery(self.handle) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            result => check("cuEventQuery", result).map(|()| true),
        };
        insist_on_poll(|| self.context.enter(ask))
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        insist(|| self.context.enter(|| unsafe { call!(cuEventSynchronize(self.handle)) }))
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

/// A time that a kernel of ours writes.
pub(crate) struct Stamp(pub(crate) Slot<Mem>);

impl adapter::Stamp for Stamp {
    fn read(&self) -> Result<Reading> {
        // SAFETY: the queue made the page, and the core reads a stamp only once it is complete.
        Ok(Reading::nanoseconds(unsafe { self.0.time() }))
    }
}
