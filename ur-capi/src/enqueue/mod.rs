//! `urEnqueue`: what all commands share, and those that only wait.

pub(crate) mod buffer;
pub(crate) mod launch;
pub(crate) mod usm;

use std::ptr;

use smallvec::SmallVec;
use unified_runtime::handle::{self, EventOut, WaitList};

use crate::abi::*;
use crate::call::{Out, export};
use crate::error::{Result, refuse};
use crate::event::Event;
use crate::object::Handle;

/// A call's count, wait list and place for its event.
type Events = (u32, *const ur_event_handle_t, *mut ur_event_handle_t);

/// Calls one of the core's entry points with the queue, these arguments and the events.
macro_rules! forward {
    ($command:ident, $function:path, $queue:expr, $events:expr $(, $argument:expr)*) => {
        $crate::enqueue::enqueue($command, $queue, $events, |queue, count, list, event| {
            Ok($function(Some(queue), $($argument,)* count, list, event)?)
        })
    };
}
use forward;

/// Has `submit` enqueue a command, with the core's queue and events for the caller's. A handle in the
/// wait list that is no event goes as a null one, which the core refuses in its turn.
///
/// # Safety
///
/// The caller's promise.
#[inline]
unsafe fn enqueue(
    command: ur_command_t,
    handle: ur_queue_handle_t,
    (count, list, event): Events,
    submit: impl FnOnce(&unified_runtime::Queue, u32, WaitList<'_>, EventOut<'_>) -> Result<()>,
) -> Result<()> {
    // SAFETY: the same promise.
    unsafe {
        let queue = handle.get()?;
        if queue.flags & UR_QUEUE_FLAG_ON_DEVICE != 0 {
            refuse!(UR_RESULT_ERROR_INVALID_QUEUE, "only kernels enqueue on an on-device queue");
        }
        let mut events = SmallVec::<[_; 8]>::new();
        let mut translated = ptr::null();
        if !list.is_null() {
            let core = |at| list.add(at).read().get().ok().map(|event| &event.core);
            events.extend((0..count as usize).map(core));
            translated = events.as_ptr();
        }
        let (out, mut made) = (Out::optional(event), None);
        submit(&queue.core, count, translated, out.is_some().then_some(&mut made))?;
        match out.zip(made) {
            Some((out, made)) => out.set(Event::of_command(made, command, handle.share()?)),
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
        forward!(UR_COMMAND_EVENTS_WAIT, handle::wait, queue, (count, list, event))
    }

    fn urEnqueueEventsWaitWithBarrier(
        queue: ur_queue_handle_t,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, handle::wait, queue, (count, list, event))
    }

    fn urEnqueueEventsWaitWithBarrierExt(
        queue: ur_queue_handle_t,
        properties: *const ur_exp_enqueue_ext_properties_t,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        queue.get()?;
        ur_exp_enqueue_ext_flag_t.check_flags(properties.as_ref().map_or(0, |it| it.flags))?;
        forward!(UR_COMMAND_EVENTS_WAIT_WITH_BARRIER, handle::wait, queue, (count, list, event))
    }
);
