//! Events that the host can see, and times.

use std::ptr;
use std::sync::Arc;

use level_zero_sys as ze;
use ur_core::Result;
use ur_core::adapter::{self, Reading, insist, insist_on_poll, lock};
use ur_core::native::Ownership;

use crate::context::{Context, Slot};
use crate::driver::{call, loader};
use crate::error::check;
use crate::memory::Mem;

pub(crate) struct Event {
    context: Arc<Context>,
    /// None if other code has made it.
    slot: Option<Slot>,
    ownership: Ownership,
    pub(crate) handle: ze::ze_event_handle_t,
}

// SAFETY: any number of threads may wait for an event and ask about it.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let (slot @ (pool, index), mut handle) = (context.take_slot()?, ptr::null_mut());
        let scope = ze::ZE_EVENT_SCOPE_FLAG_HOST;
        let description =
            ze::ze_event_desc_t { index, signal: scope, wait: scope, ..Default::default() };
        let _alone = lock(&context.making_event);
        // SAFETY: no other event has this slot, and the pointers are to locals.
        unsafe { call!(zeEventCreate(pool, &description, &mut handle)) }
            .inspect_err(|_| context.give_back(slot))?;
        Ok(Self {
            context: Arc::clone(context),
            slot: Some(slot),
            handle,
            ownership: Ownership::Owned,
        })
    }

    pub(crate) fn adopt(
        context: &Arc<Context>,
        handle: ze::ze_event_handle_t,
        ownership: Ownership,
    ) -> Self {
        Self { context: Arc::clone(context), slot: None, handle, ownership }
    }
}

// SAFETY: the barrier that signals an event follows all earlier commands of its list. A shortage
// aside, these calls fail only once the device is lost, and then it runs nothing.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        insist_on_poll(|| match unsafe { (loader()?.zeEventQueryStatus)(self.handle) } {
            ze::ZE_RESULT_NOT_READY => Ok(false),
            result => check("zeEventQueryStatus", result).map(|()| true),
        })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        insist(|| unsafe { call!(zeEventHostSynchronize(self.handle, u64::MAX)) })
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
        // SAFETY: the event is ours, and the core keeps it for as long as a list refers to it.
        let _ = unsafe { call!(zeEventDestroy(self.handle)) };
        self.slot.into_iter().for_each(|slot| self.context.give_back(slot));
    }
}

/// A time that the device writes, with the bits and the tick of its clock.
pub(crate) struct Stamp(pub(crate) adapter::Slot<Mem>, pub(crate) (u32, f64));

impl adapter::Stamp for Stamp {
    fn read(&self) -> Result<Reading> {
        let Self(slot, (bits, tick)) = self;
        // SAFETY: the queue made the page, and the core reads a stamp only once it is complete.
        Ok(Reading::new(unsafe { slot.time() }, *bits, *tick))
    }
}
