//! One device's Level Zero context, and the pools that its events come from.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use level_zero_sys as ze;
use ur_core::Result;
use ur_core::adapter::lock;

use crate::device::Engines;
use crate::driver::{Handles, call};

const EVENTS_IN_A_POOL: u32 = 256;

/// A pool, and an index within it.
pub(crate) type Slot = (ze::ze_event_pool_handle_t, u32);

pub(crate) struct Context {
    pub(crate) handle: ze::ze_context_handle_t,
    pub(crate) device: ze::ze_device_handle_t,
    pub(crate) engines: Engines,
    /// The bits of its clock, and the nanoseconds of a tick.
    pub(crate) clock: (u32, f64),
    queues_made: AtomicU32,
    /// The slots that no event has. Each pool's first is among them once all events are gone.
    free_slots: Mutex<Vec<Slot>>,
    /// No two threads may make events in one pool at once.
    pub(crate) making_event: Mutex<()>,
}

// SAFETY: any thread may use a context and a device, and one at a time an event pool.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) fn new(
        Handles { driver, device }: Handles,
        engines: Engines,
        clock: (u32, f64),
    ) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver is the loader's, and the pointers are to locals.
        unsafe { call!(zeContextCreate(driver, &ze::ze_context_desc_t::default(), &mut handle)) }?;
        Ok(Self {
            handle,
            device,
            engines,
            clock,
            queues_made: 0.into(),
            free_slots: Mutex::default(),
            making_event: Mutex::default(),
        })
    }

    /// The engine for one more queue. They take turns.
    pub(crate) fn next_engine(&self) -> u32 {
        self.queues_made.fetch_add(1, Relaxed) % self.engines.count
    }

    pub(crate) fn take_slot(&self) -> Result<Slot> {
        let mut free = lock(&self.free_slots);
        if let Some(slot) = free.pop() {
            return Ok(slot);
        }
        let (mut pool, mut device) = (ptr::null_mut(), self.device);
        let description = ze::ze_event_pool_desc_t {
            flags: ze::ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
            count: EVENTS_IN_A_POOL,
            ..Default::default()
        };
        // SAFETY: the context is alive, and the pointers are to locals.
        unsafe { call!(zeEventPoolCreate(self.handle, &description, 1, &mut device, &mut pool)) }?;
        free.extend((1..EVENTS_IN_A_POOL).map(|index| (pool, index)));
        Ok((pool, 0))
    }

    pub(crate) fn give_back(&self, slot: Slot) {
        lock(&self.free_slots).push(slot);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: all memory, lists and events hold this value, so none is left.
        unsafe {
            for &(pool, _) in lock(&self.free_slots).iter().filter(|(_, index)| *index == 0) {
                let _ = call!(zeEventPoolDestroy(pool));
            }
            let _ = call!(zeContextDestroy(self.handle));
        }
    }
}
