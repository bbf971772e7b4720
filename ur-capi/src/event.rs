//! `urEvent`: the end of a command, or a native event that has been adopted. An event keeps its
//! queue and its context alive, so that queries can still name them.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;

use unified_runtime::native::NativeEvent;
use unified_runtime::{Profile, handle};

use crate::abi::*;
use crate::call::{Out, array, export};
use crate::context::Context;
use crate::error::{Failure, Result, refuse};
use crate::native::{Exports, ownership};
use crate::object::{Handle, Object, Shared, kind};
use crate::query::Query;
use crate::queue::Queue;

static EXPORTS: Exports<Event> = Exports::new();

pub(crate) struct Event {
    pub(crate) core: unified_runtime::Event,
    /// The step of the command that is profiled, if that is not the last.
    profiled: Option<unified_runtime::Event>,
    command: ur_command_t,
    native: OnceLock<NativeEvent>,
    origin: Origin,
}

enum Origin {
    Command(Shared<Queue>),
    Adopted(Shared<Context>),
    /// It was made from the native handle of this other event.
    Alias(Shared<Event>, Shared<Context>),
}

kind!(Event, ur_event_handle_t, "event", UR_RESULT_ERROR_INVALID_EVENT);

impl Event {
    #[inline]
    pub(crate) fn of_command(
        core: unified_runtime::Event,
        profiled: Option<unified_runtime::Event>,
        command: ur_command_t,
        queue: Shared<Queue>,
    ) -> ur_event_handle_t {
        let (native, origin) = (OnceLock::new(), Origin::Command(queue));
        Object::create(Self { core, profiled, command, native, origin })
    }

    #[inline]
    fn create(
        core: unified_runtime::Event,
        command: ur_command_t,
        origin: Origin,
    ) -> ur_event_handle_t {
        Object::create(Self { core, profiled: None, command, native: OnceLock::new(), origin })
    }

    fn queue(&self) -> Option<&Object<Queue>> {
        match &self.origin {
            Origin::Command(queue) => Some(queue),
            Origin::Adopted(_) => None,
            Origin::Alias(first, _) => first.queue(),
        }
    }

    fn profile(&self) -> Result<Profile> {
        match &self.origin {
            Origin::Alias(first, _) => first.profile(),
            _ => Ok(self.profiled.as_ref().unwrap_or(&self.core).profile()?),
        }
    }

    fn context(&self) -> &Object<Context> {
        match &self.origin {
            Origin::Command(queue) => &queue.context,
            Origin::Adopted(context) | Origin::Alias(_, context) => context,
        }
    }

    /// No driver tells cheaply when a command starts, so none reads as running.
    fn status(&self) -> ur_event_status_t {
        match self.core.is_complete() {
            Ok(true) => UR_EVENT_STATUS_COMPLETE,
            Ok(false) if handle::is_submitted(&self.core) => UR_EVENT_STATUS_SUBMITTED,
            Ok(false) => UR_EVENT_STATUS_QUEUED,
            Err(_) => UR_EVENT_STATUS_ERROR,
        }
    }

    fn native(&self) -> Result<usize> {
        if let Origin::Alias(first, _) = &self.origin {
            return first.native();
        }
        check_has_native_events(
            self.queue().map_or(self.context().devices[0], |queue| queue.device).backend(),
        )?;
        let native = match self.native.get() {
            Some(native) => native,
            None => self.core.native().map(|native| self.native.get_or_init(|| native))?,
        };
        Ok(native.handle as usize)
    }
}

fn check_has_native_events(backend: ur_backend_t) -> Result<()> {
    if backend == UR_BACKEND_UNKNOWN {
        refuse!(
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "a Vulkan event is a semaphore and a value, which one handle cannot hold"
        );
    }
    Ok(())
}

export!(
    fn urEventWait(count: u32, list: *const ur_event_handle_t) {
        let list = array("wait list", list, count as usize)?;
        if list.is_empty() {
            refuse!(UR_RESULT_ERROR_INVALID_VALUE, "the wait list is empty");
        }
        list.iter().try_for_each(|event| event.get().map(drop))?;
        let mut outcome = Ok(());
        for event in list {
            outcome = outcome.and(event.get()?.core.wait());
        }
        outcome.map_err(|error| {
            Failure::from(error).with_code(UR_RESULT_ERROR_IN_EVENT_LIST_EXEC_STATUS)
        })
    }

    fn urEventRetain(event: ur_event_handle_t) {
        event.retain()
    }

    fn urEventRelease(event: ur_event_handle_t) {
        event.release(|_| ())
    }

    fn urEventGetInfo(
        event: ur_event_handle_t,
        name: ur_event_info_t,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) {
        let event = event.get()?;
        let query = Query::new(ur_event_info_t, name, room, value, size)?;
        match name {
            UR_EVENT_INFO_COMMAND_QUEUE => {
                query.value(event.queue().map(Object::handle).unwrap_or_default())
            }
            UR_EVENT_INFO_CONTEXT => query.value(event.context().handle()),
            UR_EVENT_INFO_COMMAND_TYPE => query.value(event.command),
            UR_EVENT_INFO_COMMAND_EXECUTION_STATUS => query.value(event.status()),
            _ => query.value(event.count()),
        }
    }

    fn urEventGetProfilingInfo(
        event: ur_event_handle_t,
        name: ur_profiling_info_t,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) {
        let event = event.get()?;
        let query = Query::new(ur_profiling_info_t, name, room, value, size)?;
        if event.queue().is_none_or(|queue| queue.flags & UR_QUEUE_FLAG_PROFILING_ENABLE == 0) {
            refuse!(
                UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE,
                "the event is not of a queue that was made for profiling"
            );
        }
        if room == 0 && !value.is_null() {
            refuse!(
                UR_RESULT_ERROR_INVALID_VALUE,
                "the value's pointer is not null, but its size is 0"
            );
        }
        query.lazily(|| {
            let Profile { queued, submitted, start, end, complete, .. } = event.profile()?;
            Ok([queued, submitted, start, end, complete][name as usize])
        })
    }

    fn urEventSetCallback(
        event: ur_event_handle_t,
        status: ur_execution_info_t,
        callback: ur_event_callback_t,
        data: *mut c_void,
    ) {
        let event = event.share()?;
        ur_execution_info_t.member(status)?;
        let Some(callback) = callback else {
            refuse!(UR_RESULT_ERROR_INVALID_NULL_POINTER, "the callback is null")
        };
        let trigger = match status {
            UR_EXECUTION_INFO_QUEUED => {
                refuse!(UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION, "every event starts as queued")
            }
            UR_EXECUTION_INFO_SUBMITTED if handle::is_submitted(&event.core) => {
                handle::complete_event(&event.context().devices[0].core)?
            }
            _ => event.core.clone(),
        };
        let data = data.expose_provenance();
        trigger.on_complete(move |_| {
            callback(event.handle(), status, ptr::with_exposed_provenance_mut(data))
        });
        Ok(())
    }

    fn urEventGetNativeHandle(event: ur_event_handle_t, native: *mut ur_native_handle_t) {
        let (event, out) = (event.share()?, Out::new(native)?);
        let native = event.native()?;
        EXPORTS.add(native, &event);
        out.set(native)
    }

    fn urEventCreateWithNativeHandle(
        native: ur_native_handle_t,
        context: ur_context_handle_t,
        properties: *const ur_event_native_properties_t,
        event: *mut ur_event_handle_t,
    ) {
        let (context, out) = (context.share()?, Out::new(event)?);
        if let Some(first) = EXPORTS.find(native) {
            return out.set(Event::create(
                first.core.clone(),
                first.command,
                Origin::Alias(first, context),
            ));
        }
        let device = context.devices[0];
        let core = if native == 0 {
            handle::complete_event(&device.core)?
        } else {
            check_has_native_events(device.backend())?;
            let owned =
                ownership(properties.as_ref().is_some_and(|given| given.isNativeHandleOwned));
            device.core.adopt_event(native as u64, 0, owned)?
        };
        out.set(Event::create(core, UR_COMMAND_EVENTS_WAIT, Origin::Adopted(context)))
    }
);
