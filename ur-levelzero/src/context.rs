//! One device's Level Zero context, and the pools that its events come from.
//!
//! A device creates its context at first use. All memory, lists, events and modules hold it, so it is
//! destroyed last.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use level_zero_sys as ze;
use ur_core::Result;
use ur_core::adapter::lock;

use crate::device::{Clock, Engines};
use crate::driver::{Handles, call};
use crate::event;

const EVENTS_PER_POOL: u32 = 256;

/// The place of one event in a pool.
#[derive(Clone, Copy)]
pub(crate) struct EventSlot {
    pub(crate) pool: ze::ze_event_pool_handle_t,
    pub(crate) index: u32,
}

pub(crate) struct Context {
    pub(crate) handle: ze::ze_context_handle_t,
    pub(crate) driver: ze::ze_driver_handle_t,
    pub(crate) device: ze::ze_device_handle_t,
    pub(crate) engines: Engines,
    pub(crate) clock: Clock,
    queues_created: AtomicU32,
    /// The slots that no event has. Once all events are gone, they include each pool's slot 0.
    free_slots: Mutex<Vec<EventSlot>>,
    /// Held while an event is created, which no two threads may do in one pool at once.
    pub(crate) event_creation: Mutex<()>,
    /// Adopted events that were dropped, and that a list of other code may still be going to signal.
    dropped_events: Mutex<Vec<ze::ze_event_handle_t>>,
}

// SAFETY: any thread may use a driver, a context, a device, an event pool and an event.
unsafe impl Send for Context {}
// SAFETY: threads may share a driver, a context and a device, and the pools and events are used under locks.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) fn new(
        Handles { driver, device }: Handles,
        engines: Engines,
        clock: Clock,
    ) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver is the loader's, and the pointers are to locals.
        unsafe { call!(zeContextCreate(driver, &ze::ze_context_desc_t::default(), &mut handle)) }?;
        Ok(Self {
            handle,
            driver,
            device,
            engines,
            clock,
            queues_created: 0.into(),
            free_slots: Mutex::default(),
            event_creation: Mutex::default(),
            dropped_events: Mutex::default(),
        })
    }

    /// The engine for a new queue. Engines are assigned round-robin.
    pub(crate) fn next_engine(&self) -> u32 {
        self.queues_created.fetch_add(1, Relaxed) % self.engines.count
    }

    pub(crate) fn take_slot(&self) -> Result<EventSlot> {
        let mut free = lock(&self.free_slots);
        if let Some(slot) = free.pop() {
            return Ok(slot);
        }
        let (mut pool, mut device) = (ptr::null_mut(), self.device);
        let description = ze::ze_event_pool_desc_t {
            flags: ze::ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
            count: EVENTS_PER_POOL,
            ..Default::default()
        };
        // SAFETY: the context is alive, and the pointers are to locals.
        unsafe { call!(zeEventPoolCreate(self.handle, &description, 1, &mut device, &mut pool)) }?;
        free.extend((1..EVENTS_PER_POOL).map(|index| EventSlot { pool, index }));
        Ok(EventSlot { pool, index: 0 })
    }

    pub(crate) fn return_slot(&self, slot: EventSlot) {
        lock(&self.free_slots).push(slot);
    }

    /// Destroys an adopted event if it is signalled, and otherwise in a later call or with the context.
    ///
    /// # Safety
    ///
    /// The runtime owns the event and does not use it again, and the host can see it.
    pub(crate) unsafe fn destroy_when_signalled(&self, event: ze::ze_event_handle_t) {
        let mut dropped = lock(&self.dropped_events);
        dropped.push(event);
        // SAFETY: each event in the list is alive and visible to the host. Once it is signalled, no
        // list of the runtime or of its former owner refers to it.
        unsafe {
            for signalled in dropped.extract_if(.., |event| event::query(*event).unwrap_or(false)) {
                let _ = call!(zeEventDestroy(signalled));
            }
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: all memory, lists, modules and events in use hold the context, so none is left.
        unsafe {
            for &event in lock(&self.dropped_events).iter() {
                let _ = call!(zeEventDestroy(event));
            }
            for slot in lock(&self.free_slots).iter().filter(|slot| slot.index == 0) {
                let _ = call!(zeEventPoolDestroy(slot.pool));
            }
            let _ = call!(zeContextDestroy(self.handle));
        }
    }
}
