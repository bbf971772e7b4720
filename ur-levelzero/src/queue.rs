//! An immediate command list, made to run in order.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use level_zero_sys as ze;
use ur_core::adapter::{
    self, Command, Edge, Event as _, MemoryKind, Slots, TIME_PAGE_BYTES, Valid, downcast, insist,
    lock,
};
use ur_core::native::Ownership;
use ur_core::{Placement, Result};

use crate::context::Context;
use crate::driver::call;
use crate::event::{Event, Stamp};
use crate::memory::Mem;
use crate::{kernel, transfer};

pub(crate) struct Queue {
    /// No two threads may append at once.
    list: Mutex<List>,
    /// The events that no `finish` is using. One is there from the start, as a `finish` may be what
    /// ends a shortage of memory.
    spare_events: Mutex<Vec<Event>>,
    times: Slots<Mem>,
    ownership: Ownership,
    context: Arc<Context>,
}

struct List {
    handle: ze::ze_command_list_handle_t,
    /// Whether the driver orders the commands. If not, any two with no barrier between may overlap.
    in_order: bool,
    ends_in_barrier: bool,
}

// SAFETY: any one thread at a time may use a list.
unsafe impl Send for List {}

impl List {
    /// Puts the next command after all earlier ones.
    fn follow(&mut self) -> Result<()> {
        if !self.in_order && !self.ends_in_barrier {
            self.barrier(null_mut())?;
        }
        self.ends_in_barrier = false;
        Ok(())
    }

    fn barrier(&mut self, signal: ze::ze_event_handle_t) -> Result<()> {
        // SAFETY: the event is null or alive. With no events to wait for, it follows all commands.
        unsafe { call!(zeCommandListAppendBarrier(self.handle, signal, 0, null_mut())) }?;
        self.ends_in_barrier = true;
        Ok(())
    }
}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let (index, event) = (context.next_engine(), Event::new(context)?);
        let create = |in_order| {
            let description = ze::ze_command_queue_desc_t {
                ordinal: context.engines.ordinal,
                index,
                flags: if in_order { ze::ZE_COMMAND_QUEUE_FLAG_IN_ORDER } else { 0 },
                mode: ze::ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
                ..Default::default()
            };
            let (owner, device, mut handle) = (context.handle, context.device, null_mut());
            // SAFETY: the engine is the device's, and the pointers are to locals.
            unsafe { call!(zeCommandListCreateImmediate(owner, device, &description, &mut handle)) }
                .map(|()| List { handle, in_order, ends_in_barrier: true })
        };
        // The validation layer of a loader that is older than its driver refuses the flag.
        let unknown_flag = Some(ze::ZE_RESULT_ERROR_INVALID_ENUMERATION.into());
        let list = match create(context.engines.in_order) {
            Err(error) if error.native_code() == unknown_flag => create(false),
            list => list,
        };
        Ok(Self::over(context, list?, event, Ownership::Owned))
    }

    pub(crate) fn adopt(
        context: &Arc<Context>,
        handle: ze::ze_command_list_handle_t,
        ownership: Ownership,
    ) -> Result<Self> {
        let list = List { handle, in_order: false, ends_in_barrier: false };
        Ok(Self::over(context, list, Event::new(context)?, ownership))
    }

    fn over(context: &Arc<Context>, list: List, event: Event, ownership: Ownership) -> Self {
        Self {
            list: list.into(),
            spare_events: vec![event].into(),
            times: Slots::default(),
            ownership,
            context: Arc::clone(context),
        }
    }

    fn signal(&self, event: &Event) -> Result<()> {
        // SAFETY: the event is new, or complete with no list still waiting for it.
        unsafe { call!(zeEventHostReset(event.handle)) }?;
        lock(&self.list).barrier(event.handle)
    }
}

// SAFETY: the driver or a barrier orders each command, `transfer` keeps to its bytes, and work fails
// only with the device.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        let mut list = lock(&self.list);
        list.follow()?;
        // SAFETY: the list is locked, and the caller keeps the memory for the command.
        let appended = unsafe {
            match &**command {
                Command::Fill(fill) => transfer::fill(list.handle, fill),
                Command::Copy(copy) => transfer::copy(list.handle, copy),
                Command::Launch(launch) => kernel::launch(list.handle, launch),
                other => Err(other.unsupported()),
            }
        };
        drop(list);
        if matches!(**command, Command::Launch(_)) {
            return appended;
        }
        // A command may have several pieces, and the earlier ones must not be left in flight.
        appended.inspect_err(|_| drop(self.finish()))
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event::new(&self.context)?))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        self.signal(downcast(event)?)
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let mut event = downcast::<Event>(event)?.handle;
        // SAFETY: the list is locked, and the core keeps the event until this wait is over.
        unsafe { call!(zeCommandListAppendWaitOnEvents(lock(&self.list).handle, 1, &mut event)) }
    }

    /// Through an event, as waiting for a list itself came only with version 1.6.
    fn finish(&self) -> Result<()> {
        let spare = lock(&self.spare_events).pop();
        let event = spare.map_or_else(|| insist(|| Event::new(&self.context)), Ok)?;
        let outcome = insist(|| self.signal(&event)).and_then(|()| event.wait());
        lock(&self.spare_events).push(event);
        outcome
    }

    /// Nothing is batched, but other code may be about to add work, or have done so.
    fn flush(&self) -> Result<()> {
        lock(&self.list).barrier(null_mut())
    }

    fn stamp(&self, _: Edge) -> Result<Box<dyn adapter::Stamp>> {
        let mut kind = MemoryKind::default();
        kind.placement = Placement::Host;
        let slot = self.times.take(|| Mem::new(&self.context, TIME_PAGE_BYTES, kind))?;
        let (time, mut list) = (slot.page().at(slot.offset()).cast(), lock(&self.list));
        list.follow()?;
        // SAFETY: the list is locked, and the core keeps the stamp until it is complete.
        unsafe {
            call!(zeCommandListAppendWriteGlobalTimestamp(
                list.handle,
                time,
                null_mut(),
                0,
                null_mut()
            ))
        }?;
        Ok(Box::new(Stamp(slot, self.context.clock)))
    }

    fn native(&self) -> Option<u64> {
        Some(lock(&self.list).handle as u64)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.ownership == Ownership::Borrowed {
            return;
        }
        // The core drops a queue only once its commands have ended, but a flush's barrier may be left.
        let _ = adapter::Queue::finish(self);
        // SAFETY: the list is ours, and is empty.
        let _ = unsafe { call!(zeCommandListDestroy(lock(&self.list).handle)) };
    }
}
