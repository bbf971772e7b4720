//! Events that the host can see, and timestamps.
//!
//! Queues signal events with barriers, and the core polls them and waits for them. An event is
//! destroyed only when no list is going to signal it or wait for it.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use level_zero_sys as ze;
use ur_core::Result;
use ur_core::adapter::{self, Reading, insist, insist_on_poll, lock};
use ur_core::native::Ownership;

use crate::context::{Context, EventSlot};
use crate::device::Clock;
use crate::driver::{call, loader};
use crate::error::check;
use crate::memory::Mem;

/// The longest that one call waits inside the driver, so that a thread is never stuck there.
const WAIT_SLICE: Duration = Duration::from_millis(100);

pub(crate) struct Event {
    context: Arc<Context>,
    origin: Origin,
    pub(crate) handle: ze::ze_event_handle_t,
}

enum Origin {
    /// The adapter created the event in this slot of one of its pools.
    Pool(EventSlot),
    /// Other code created the event, and signals it.
    Adopted(Ownership),
}

// SAFETY: any thread may use an event.
unsafe impl Send for Event {}
// SAFETY: any number of threads may wait for an event and query it at once.
unsafe impl Sync for Event {}

impl Event {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let (slot, mut handle) = (context.take_slot()?, ptr::null_mut());
        let (index, scope) = (slot.index, ze::ZE_EVENT_SCOPE_FLAG_HOST);
        let description =
            ze::ze_event_desc_t { index, signal: scope, wait: scope, ..Default::default() };
        let _guard = lock(&context.event_creation);
        // SAFETY: no other event has this slot, and the pointers are to locals.
        unsafe { call!(zeEventCreate(slot.pool, &description, &mut handle)) }
            .inspect_err(|_| context.return_slot(slot))?;
        Ok(Self { context: Arc::clone(context), origin: Origin::Pool(slot), handle })
    }

    pub(crate) fn adopt(
        context: &Arc<Context>,
        handle: ze::ze_event_handle_t,
        ownership: Ownership,
    ) -> Self {
        Self { context: Arc::clone(context), origin: Origin::Adopted(ownership), handle }
    }
}

/// The answer of a query or a timed wait: whether the event is signalled.
fn is_signalled(function: &str, result: ze::ze_result_t) -> Result<bool> {
    match result {
        ze::ZE_RESULT_NOT_READY => Ok(false),
        result => check(function, result).map(|()| true),
    }
}

/// Whether the event is signalled. This does not wait for the device.
///
/// # Safety
///
/// The event is alive, and the host can see it.
pub(crate) unsafe fn query(event: ze::ze_event_handle_t) -> Result<bool> {
    insist_on_poll(|| {
        // SAFETY: the caller guarantees that the event is alive and visible to the host.
        let result = unsafe { (loader()?.zeEventQueryStatus)(event) };
        is_signalled("zeEventQueryStatus", result)
    })
}

// SAFETY: the barrier that signals an event follows all earlier commands of its queue. A shortage
// aside, these calls fail only once the device is lost, and then it runs nothing.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        // SAFETY: the event is alive, and the host can see it.
        unsafe { query(self.handle) }
    }

    fn wait(&self) -> Result<()> {
        let (synchronize, timeout) =
            (loader()?.zeEventHostSynchronize, WAIT_SLICE.as_nanos() as u64);
        // SAFETY: the event is alive, and the host can see it.
        let wait_one_slice = || unsafe { synchronize(self.handle, timeout) };
        while !insist(|| is_signalled("zeEventHostSynchronize", wait_one_slice()))? {
            adapter::pause_if_exiting();
        }
        Ok(())
    }

    fn native(&self) -> Option<(u64, u64)> {
        Some((self.handle as u64, 0))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        match self.origin {
            Origin::Pool(slot) => {
                // SAFETY: the core or the queue keeps an event for as long as a list refers to it.
                let _ = unsafe { call!(zeEventDestroy(self.handle)) };
                self.context.return_slot(slot);
            }
            // SAFETY: the runtime owns the event, and this value was its only user.
            Origin::Adopted(Ownership::Owned) => unsafe {
                self.context.destroy_when_signalled(self.handle);
            },
            Origin::Adopted(Ownership::Borrowed) => {}
        }
    }
}

/// A time that the device writes to host memory.
pub(crate) struct Timestamp {
    pub(crate) slot: adapter::Slot<Mem>,
    pub(crate) clock: Clock,
}

impl adapter::Stamp for Timestamp {
    fn read(&self) -> Result<Reading> {
        // SAFETY: the slot's page is host memory of the right size, and the core reads a timestamp only
        // once the device has written it.
        let ticks = unsafe { self.slot.time() };
        Ok(Reading::new(ticks, self.clock.valid_bits, self.clock.nanoseconds_per_tick))
    }
}
