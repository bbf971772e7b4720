//! An in-order queue, made of immediate command lists.
//!
//! The core submits commands here. Each is put after the earlier ones, by the driver or by a barrier.
//! No lock is held while a thread waits for the device.

use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use level_zero_sys as ze;
use ur_core::adapter::{
    self, Command, Edge, Event as _, MemoryKind, Slots, TIME_PAGE_BYTES, Valid, downcast, insist,
    lock,
};
use ur_core::native::Ownership;
use ur_core::{Error, Placement, Result};

use crate::context::Context;
use crate::driver::call;
use crate::event::{Event, Timestamp};
use crate::list::Lists;
use crate::memory::Mem;
use crate::{kernel, transfer};

pub(crate) struct Queue {
    lists: Mutex<Lists>,
    /// The events that no `finish` is using. One is there from the start, as a `finish` may be what
    /// ends a shortage of memory.
    spare_events: Mutex<Vec<Event>>,
    /// Host memory for the device to write timestamps to.
    times: Slots<Mem>,
    context: Arc<Context>,
}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self::from_parts(context, Event::new(context)?, Lists::new(context)?))
    }

    /// If this fails, the list still belongs to the caller.
    pub(crate) fn adopt(
        context: &Arc<Context>,
        handle: ze::ze_command_list_handle_t,
        ownership: Ownership,
    ) -> Result<Self> {
        let event = Event::new(context)?;
        Ok(Self::from_parts(context, event, Lists::adopt(context, handle, ownership)))
    }

    fn from_parts(context: &Arc<Context>, event: Event, lists: Lists) -> Self {
        Self {
            lists: lists.into(),
            spare_events: vec![event].into(),
            times: Slots::default(),
            context: Arc::clone(context),
        }
    }

    /// Has the event signalled after all work so far, and returns the number of switches before it.
    fn signal(&self, event: &Event) -> Result<usize> {
        // SAFETY: the event is new, or complete with no list still waiting for it.
        unsafe { call!(zeEventHostReset(event.handle)) }?;
        let mut lists = lock(&self.lists);
        lists.current().barrier(Some(event)).map(|()| lists.switch_count())
    }
}

/// # Safety
///
/// The core has validated `command`, and keeps its memory and kernel until it completes.
#[inline]
unsafe fn append(lists: &mut Lists, command: &Command<'_>) -> Result<()> {
    if matches!(command, Command::Fill(fill) if fill.pattern.len() > 1) {
        lists.reserve_pattern()?;
    }
    let list = lists.current();
    list.order_next()?;
    // SAFETY: no other thread has the list, and the caller guarantees that the command is valid and
    // that its objects stay alive.
    unsafe {
        match command {
            Command::Fill(fill) => transfer::fill(list.handle, fill),
            Command::Copy(copy) => transfer::copy(list.handle, copy),
            Command::Launch(launch) => kernel::launch(list.handle, launch),
            other => Err(other.unsupported()),
        }
    }
}

// SAFETY: the driver, a barrier or an event orders each command, `transfer` keeps to each command's
// bytes, and work fails only with the device.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        let mut lists = lock(&self.lists);
        // SAFETY: the command is valid, and the core keeps its objects until it completes.
        let appended = unsafe { append(&mut lists, command) };
        let returned = lists.return_to_shared_list();
        drop(lists);
        // A transfer may have several pieces, and the earlier ones must not be left in flight.
        let may_be_partial = appended.is_err() && !matches!(**command, Command::Launch(_));
        if !may_be_partial && returned.is_ok() {
            return appended;
        }
        let finished = self.finish();
        if returned.is_err() {
            lock(&self.lists).return_to_first_list_when_idle();
        }
        appended.and(finished.map_err(Error::after_partial_run))
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event::new(&self.context)?))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        self.signal(downcast(event)?).map(drop)
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        // SAFETY: the core keeps the event, and does not record it again, until this wait is over.
        unsafe { lock(&self.lists).current().wait_for(downcast(event)?) }
    }

    /// Waits through an event, as waiting for a list itself came only with version 1.6.
    fn finish(&self) -> Result<()> {
        let spare = lock(&self.spare_events).pop();
        let event = spare.map_or_else(|| insist(|| Event::new(&self.context)), Ok)?;
        let outcome = insist(|| self.signal(&event)).and_then(|switches| {
            event.wait().map(|()| lock(&self.lists).release_switches(switches))
        });
        lock(&self.spare_events).push(event);
        outcome
    }

    /// Appends a barrier. Nothing is batched, but other code may be about to add work, or have done so.
    fn flush(&self) -> Result<()> {
        lock(&self.lists).current().barrier(None)
    }

    fn stamp(&self, _: Edge) -> Result<Box<dyn adapter::Stamp>> {
        let mut kind = MemoryKind::default();
        kind.placement = Placement::Host;
        let slot = self.times.take(|| Mem::new(&self.context, TIME_PAGE_BYTES, kind))?;
        let (time, mut lists) = (slot.page().at(slot.offset()).cast(), lock(&self.lists));
        let list = lists.current();
        list.order_next()?;
        let (signal, waits) = (null_mut(), null_mut());
        // SAFETY: the list is locked, and the core keeps the timestamp's memory until it is complete.
        unsafe {
            call!(zeCommandListAppendWriteGlobalTimestamp(list.handle, time, signal, 0, waits))
        }?;
        Ok(Box::new(Timestamp { slot, clock: self.context.clock }))
    }

    fn native(&self) -> Option<u64> {
        lock(&self.lists).share().ok().map(|handle| handle as u64)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // The core drops a queue only once its commands have ended, but a flush's barrier may be left.
        // A borrowed list may be gone already.
        if !lock(&self.lists).is_borrowed() {
            let _ = adapter::Queue::finish(self);
        }
    }
}
