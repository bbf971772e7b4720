//! The immediate command lists behind one queue.
//!
//! Intel's driver keeps the pattern of each fill that is longer than a byte until its list is
//! destroyed (22.43; the test `patterns_do_not_pile_up_in_a_list`). Newer drivers also free them in
//! `zeCommandListHostSynchronize`, but only on an idle list, which a busy queue never has. So a list
//! takes a limited number of such fills, and the queue then goes on in a new one. An event orders the
//! two, so all commands still run in the order of the calls.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys as ze;
use ur_core::Result;
use ur_core::adapter::Event as _;
use ur_core::native::Ownership;

use crate::context::Context;
use crate::driver::call;
use crate::event::Event;

/// The most patterns that one list is left holding. Each may be an allocation of its own.
const MOST_PATTERNS: u32 = 256;

/// One immediate command list. No two threads may append to it at once.
pub(crate) struct List {
    pub(crate) handle: ze::ze_command_list_handle_t,
    ownership: Ownership,
    /// Whether the driver orders the commands. If not, any two with no barrier between may overlap.
    is_in_order: bool,
    ends_in_barrier: bool,
    patterns: u32,
}

// SAFETY: any thread may use a list, as long as only one does at a time.
unsafe impl Send for List {}

impl List {
    fn new(context: &Context, engine: u32) -> Result<Self> {
        let create = |is_in_order| {
            let description = ze::ze_command_queue_desc_t {
                ordinal: context.engines.ordinal,
                index: engine,
                flags: if is_in_order { ze::ZE_COMMAND_QUEUE_FLAG_IN_ORDER } else { 0 },
                mode: ze::ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
                ..Default::default()
            };
            let (owner, device, mut handle) = (context.handle, context.device, null_mut());
            // SAFETY: the engine is the device's, and the pointers are to locals.
            unsafe {
                call!(zeCommandListCreateImmediate(owner, device, &description, &mut handle))
            }?;
            let ownership = Ownership::Owned;
            Ok::<_, ur_core::Error>(Self {
                handle,
                ownership,
                is_in_order,
                ends_in_barrier: true,
                patterns: 0,
            })
        };
        // The validation layer of a loader that is older than its driver refuses the flag.
        let unknown_flag = Some(ze::ZE_RESULT_ERROR_INVALID_ENUMERATION.into());
        match create(context.engines.has_in_order_lists) {
            Err(error) if error.native_code() == unknown_flag => create(false),
            list => list,
        }
    }

    /// Puts the next command after all earlier ones.
    pub(crate) fn order_next(&mut self) -> Result<()> {
        if !self.is_in_order && !self.ends_in_barrier {
            self.barrier(None)?;
        }
        self.ends_in_barrier = false;
        Ok(())
    }

    /// Appends a barrier, which signals the event if one is given.
    pub(crate) fn barrier(&mut self, signal: Option<&Event>) -> Result<()> {
        let signal = signal.map_or(null_mut(), |event| event.handle);
        // SAFETY: the event is null or alive. With no events to wait for, a barrier follows all
        // earlier commands.
        unsafe { call!(zeCommandListAppendBarrier(self.handle, signal, 0, null_mut())) }?;
        self.ends_in_barrier = true;
        Ok(())
    }

    /// Holds later commands back until the event is signalled.
    ///
    /// # Safety
    ///
    /// The event is neither reset nor destroyed until a later barrier of this list has been passed.
    pub(crate) unsafe fn wait_for(&mut self, event: &Event) -> Result<()> {
        let mut event = event.handle;
        // SAFETY: the caller guarantees that the event is kept until the wait is over.
        unsafe { call!(zeCommandListAppendWaitOnEvents(self.handle, 1, &mut event)) }
    }
}

impl Drop for List {
    fn drop(&mut self) {
        if self.ownership == Ownership::Owned {
            // SAFETY: the runtime owns the list, and drops it only when its commands have ended.
            let _ = unsafe { call!(zeCommandListDestroy(self.handle)) };
        }
    }
}

/// A queue's first list, and the lists that take over from it. Drop it only when they are idle.
pub(crate) struct Lists {
    /// The list that the queue began with, which is its native handle.
    first: List,
    /// The list that takes fills once the first can take no more.
    overflow: Option<List>,
    /// Whether the next command goes to `overflow`.
    is_on_overflow: bool,
    /// Whether other code has the first list's handle. All work then returns there after each command.
    is_shared: bool,
    /// The switches between lists that the device may not have passed, oldest first.
    switches: VecDeque<Switch>,
    /// The number of switches that have been removed from `switches`.
    passed_switches: usize,
    engine: u32,
    context: Arc<Context>,
}

struct Switch {
    /// The full list that the new one replaces.
    replaced: Option<List>,
    /// The old list signals this event, and the new one waits for it.
    event: Event,
}

impl Lists {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let engine = context.next_engine();
        Ok(Self::starting_with(context, List::new(context, engine)?, engine))
    }

    pub(crate) fn adopt(
        context: &Arc<Context>,
        handle: ze::ze_command_list_handle_t,
        ownership: Ownership,
    ) -> Self {
        let first =
            List { handle, ownership, is_in_order: false, ends_in_barrier: false, patterns: 0 };
        Self { is_shared: true, ..Self::starting_with(context, first, context.next_engine()) }
    }

    fn starting_with(context: &Arc<Context>, first: List, engine: u32) -> Self {
        Self {
            first,
            overflow: None,
            is_on_overflow: false,
            is_shared: false,
            switches: VecDeque::new(),
            passed_switches: 0,
            engine,
            context: Arc::clone(context),
        }
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        self.first.ownership == Ownership::Borrowed
    }

    /// The list that takes the next command.
    #[inline]
    pub(crate) fn current(&mut self) -> &mut List {
        match &mut self.overflow {
            Some(overflow) if self.is_on_overflow => overflow,
            _ => &mut self.first,
        }
    }

    /// Makes the current list one that can take another fill's pattern, and counts that pattern.
    pub(crate) fn reserve_pattern(&mut self) -> Result<()> {
        if self.current().patterns == MOST_PATTERNS {
            let has_room = self.overflow.as_ref().is_some_and(|list| list.patterns < MOST_PATTERNS);
            let new = (!has_room).then(|| List::new(&self.context, self.engine)).transpose()?;
            self.signal_switch()?;
            let switch = self.switches.back_mut().expect("a switch was just added");
            match new {
                Some(mut new) => {
                    // SAFETY: a switch is kept until a later barrier of the new list has been passed.
                    unsafe { new.wait_for(&switch.event) }?;
                    switch.replaced = self.overflow.replace(new);
                }
                None => {
                    let overflow = self.overflow.as_mut().expect("the overflow list has room");
                    // SAFETY: a switch is kept until a later barrier of the new list has been passed.
                    unsafe { overflow.wait_for(&switch.event) }?;
                }
            }
            self.is_on_overflow = true;
        }
        self.current().patterns += 1;
        Ok(())
    }

    /// If other code has the first list, makes that the current one, after all work so far.
    #[inline]
    pub(crate) fn return_to_shared_list(&mut self) -> Result<()> {
        if self.is_shared && self.is_on_overflow {
            self.signal_switch()?;
            let switch = self.switches.back().expect("a switch was just added");
            // SAFETY: a switch is kept until a later barrier of the new list has been passed.
            unsafe { self.first.wait_for(&switch.event) }?;
            self.is_on_overflow = false;
        }
        Ok(())
    }

    /// Makes the first list the current one with no event between them. All lists must be idle.
    pub(crate) fn return_to_first_list_when_idle(&mut self) {
        self.is_on_overflow = false;
    }

    /// Returns the handle of the first list, for other code to append to.
    pub(crate) fn share(&mut self) -> Result<ze::ze_command_list_handle_t> {
        self.is_shared = true;
        self.return_to_shared_list().map(|()| self.first.handle)
    }

    /// Adds a switch whose event is signalled after all work so far.
    fn signal_switch(&mut self) -> Result<()> {
        // A switch's event follows the wait of the switch before it.
        while self.switches.get(1).is_some_and(|next| matches!(next.event.poll(), Ok(true))) {
            self.release_switches(self.passed_switches + 1);
        }
        let event = Event::new(&self.context)?;
        self.current().barrier(Some(&event))?;
        self.switches.push_back(Switch { replaced: None, event });
        Ok(())
    }

    /// The number of switches so far.
    pub(crate) fn switch_count(&self) -> usize {
        self.passed_switches + self.switches.len()
    }

    /// Frees the events and the replaced lists of the first `count` switches, which have been passed.
    pub(crate) fn release_switches(&mut self, count: usize) {
        self.switches.drain(..count.saturating_sub(self.passed_switches));
        self.passed_switches = self.passed_switches.max(count);
    }
}
