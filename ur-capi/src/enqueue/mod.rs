//! `urEnqueue`: what all commands share, and the commands that only wait. Every entry point goes
//! through [`enqueue`], which translates the wait list and makes the event.

pub(crate) mod buffer;
mod grid;
pub(crate) mod launch;
mod pointers;
pub(crate) mod usm;

use std::ptr;

use smallvec::SmallVec;
use unified_runtime::handle::{self, EventOut, OrderOnly, Request, WaitList};

use crate::abi::*;
use crate::call::{Out, export};
use crate::error::{Result, refuse};
use crate::event::Event;
use crate::object::Handle;
use crate::queue::Queue;

/// A call's last three arguments: the wait list's count, the wait list, and the place for its
/// event.
type Events = (u32, *const ur_event_handle_t, *mut ur_event_handle_t);

/// One call of an entry point, on its way to the core.
struct Command<'a> {
    queue: &'a Queue,
    count: u32,
    /// Null, or `count` entries.
    list: WaitList<'a>,
    wants_event: bool,
    event: Option<unified_runtime::Event>,
    /// The step whose times the client's event reports, if that is not the last.
    profiled: Option<unified_runtime::Event>,
}

impl<'a> Command<'a> {
    #[inline]
    fn event_out(&mut self) -> EventOut<'_> {
        self.wants_event.then_some(&mut self.event)
    }

    /// The request for the command, or for the last of its steps.
    #[inline]
    fn request<'b>(&'b mut self, blocking: bool, order_only: &'b [OrderOnly<'b>]) -> Request<'b> {
        let step = self.step(order_only);
        Request { blocking, event: self.event_out(), ..step }
    }

    /// The request for an earlier step, which has the wait list but no event.
    #[inline]
    fn step<'b>(&self, order_only: &'b [OrderOnly<'b>]) -> Request<'b>
    where
        'a: 'b,
    {
        let Self { queue, count, list, .. } = *self;
        Request { queue: &queue.core, blocking: false, count, list, event: None, order_only }
    }

    /// Applies the rules of wait lists ahead of a check that oneAPI puts after them.
    #[inline]
    fn check_wait_list(&self) -> Result<()> {
        // SAFETY: the list is null or has `count` entries.
        Ok(unsafe { handle::check_wait_list(&self.queue.core, self.count, self.list) }?)
    }

    /// Enqueues a command that only waits.
    fn wait(&mut self) -> Result<()> {
        // SAFETY: the list is null or has `count` entries.
        unsafe { forward!(self, handle::wait) }
    }
}

/// Calls one of the core's entry points with a command's queue, these arguments and its events.
macro_rules! forward {
    ($command:expr, $function:path $(, $argument:expr)*) => {{
        let $crate::enqueue::Command { queue, count, list, .. } = *$command;
        $function(Some(&queue.core), $($argument,)* count, list, $command.event_out())
            .map_err($crate::error::Failure::from)
    }};
}
use forward;

/// Has `submit` enqueue a command, and gives the client its event. A handle in the wait list that
/// is no event goes to the core as a null one, which it refuses when it checks the list.
///
/// # Safety
///
/// The queue and the wait list's entries are null or live handles, the list is null or has `count`
/// entries, and the place for the event is null or writable.
#[inline]
unsafe fn enqueue(
    kind: ur_command_t,
    handle: ur_queue_handle_t,
    (count, list, event): Events,
    submit: impl FnOnce(&mut Command<'_>) -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller guarantees that the handles are live and the pointers valid, unless null.
    unsafe {
        let queue = handle.get()?;
        if queue.flags & UR_QUEUE_FLAG_ON_DEVICE != 0 {
            refuse!(UR_RESULT_ERROR_INVALID_QUEUE, "only kernels enqueue on an on-device queue");
        }
        let mut events = SmallVec::<[_; 8]>::new();
        let mut translated = ptr::null();
        if !list.is_null() {
            let core = |index| list.add(index).read().get().ok().map(|event| &event.core);
            events.extend((0..count as usize).map(core));
            translated = events.as_ptr();
        }
        let out = Out::optional(event);
        let (list, wants_event) = (translated, out.is_some());
        let mut command = Command { queue, count, list, wants_event, event: None, profiled: None };
        queue.order_with_default_stream()?;
        submit(&mut command)?;
        queue.order_with_default_stream()?;
        match out.zip(command.event) {
            Some((out, event)) => {
                out.set(Event::of_command(event, command.profiled, kind, handle.share()?))
            }
            None => Ok(()),
        }
    }
}

export!(
    fn urEnqueueEventsWait(
        queue: ur_queue_handle_t,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        enqueue(UR_COMMAND_EVENTS_WAIT, queue, (count, list, event), |command| command.wait())
    }

    fn urEnqueueEventsWaitWithBarrier(
        queue: ur_queue_handle_t,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        enqueue(UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, queue, (count, list, event), |command| {
            command.wait()
        })
    }

    fn urEnqueueEventsWaitWithBarrierExt(
        queue: ur_queue_handle_t,
        properties: *const ur_exp_enqueue_ext_properties_t,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        queue.get()?;
        ur_exp_enqueue_ext_flag_t
            .check_flags(properties.as_ref().map_or(0, |given| given.flags))?;
        enqueue(UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, queue, (count, list, event), |command| {
            command.wait()
        })
    }
);
