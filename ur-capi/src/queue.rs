//! `urQueue`. Every queue runs in order, which is a valid schedule for one that need not.

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use unified_runtime::adapter::lock;
use unified_runtime::{QueueOptions, handle};

use crate::abi::*;
use crate::call::{Out, export};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::native::{Exports, ownership};
use crate::object::{Handle, Object, Shared, kind};
use crate::query::Query;

const PRIORITIES: u32 = UR_QUEUE_FLAG_PRIORITY_LOW | UR_QUEUE_FLAG_PRIORITY_HIGH;
const SUBMISSIONS: u32 = UR_QUEUE_FLAG_SUBMISSION_BATCHED | UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE;
/// The flags that every queue takes, and that change nothing.
pub(crate) const HINTS: ur_queue_flags_t = PRIORITIES
    | SUBMISSIONS
    | UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE
    | UR_QUEUE_FLAG_DISCARD_EVENTS
    | UR_QUEUE_FLAG_USE_DEFAULT_STREAM
    | UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM
    | UR_QUEUE_FLAG_LOW_POWER_EVENTS_SUPPORT_EXP;

static EXPORTS: Exports<Queue> = Exports::new();

pub(crate) struct Queue {
    pub(crate) core: unified_runtime::Queue,
    pub(crate) device: &'static Object<Device>,
    pub(crate) flags: ur_queue_flags_t,
    /// Whether other code has its native queue, and may have put work there.
    is_shared: AtomicBool,
    origin: Origin,
    pub(crate) context: Shared<Context>,
}

enum Origin {
    Own,
    Adopted,
    /// It was made from this one's native handle.
    Alias(Shared<Queue>),
}

kind!(Queue, ur_queue_handle_t, "queue", UR_RESULT_ERROR_INVALID_QUEUE);

impl Queue {
    fn finish(&self) -> Result<()> {
        // A command of our own behind the other code's gives the core something to wait for.
        let shared = if self.is_shared.load(Relaxed) { self.core.share(&[]) } else { Ok(()) };
        Ok(self.core.finish().and(shared)?)
    }

    fn is_adopted(&self) -> bool {
        match &self.origin {
            Origin::Alias(first) => first.is_adopted(),
            origin => matches!(origin, Origin::Adopted),
        }
    }

    /// A release cannot fail: the commands' events report what went wrong with them.
    fn close(&self) {
        if self.is_adopted() {
            // The client may now destroy the native queue, which its events would otherwise need.
            let _ = self.finish();
        } else {
            let _ = self.core.flush();
        }
    }
}

impl Context {
    pub(crate) fn device_queue(&self, device: &Object<Device>) -> Option<Shared<Queue>> {
        let all = lock(&self.device_queues).clone();
        all.iter().filter_map(Weak::upgrade).find(|queue| queue.device == device)
    }
}

fn check_flags(flags: ur_queue_flags_t, device: &Device) -> Result<()> {
    let has = |wanted| flags & wanted == wanted;
    let on_device = has(UR_QUEUE_FLAG_ON_DEVICE);
    let fault = if has(PRIORITIES) {
        "both priorities"
    } else if has(SUBMISSIONS) {
        "both modes of submission"
    } else if on_device && !has(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
        "ON_DEVICE without out-of-order execution"
    } else if has(UR_QUEUE_FLAG_ON_DEVICE_DEFAULT) && !on_device {
        "ON_DEVICE_DEFAULT without ON_DEVICE"
    } else if on_device && device.details.device_queue_bytes == 0 {
        refuse!(
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "{} has no on-device queues",
            device.core.id()
        );
    } else {
        return Ok(());
    };
    refuse!(UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES, "the flags {flags:#x} have {fault}")
}

export!(
    fn urQueueCreate(
        context: ur_context_handle_t,
        device: ur_device_handle_t,
        properties: *const ur_queue_properties_t,
        queue: *mut ur_queue_handle_t,
    ) {
        let (context, device) = (context.share()?, device.get()?);
        let flags = ur_queue_flag_t.check_flags(properties.as_ref().map_or(0, |it| it.flags))?;
        let out = Out::new(queue)?;
        context.check_holds(device)?;
        check_flags(flags, device)?;
        let options = QueueOptions::new().profiling(flags & UR_QUEUE_FLAG_PROFILING_ENABLE != 0);
        let core = context.core.queue_with(&device.core, options)?;
        let (is_shared, origin) = (false.into(), Origin::Own);
        let handle = Object::create(Queue { core, device, flags, is_shared, origin, context });
        if flags & UR_QUEUE_FLAG_ON_DEVICE_DEFAULT != 0 {
            let queue = handle.share()?;
            let mut all = lock(&queue.context.device_queues);
            all.retain(|it| it.strong_count() > 0);
            all.push(Arc::downgrade(&queue));
        }
        out.set(handle)
    }

    fn urQueueRetain(queue: ur_queue_handle_t) {
        queue.retain()
    }

    fn urQueueRelease(queue: ur_queue_handle_t) {
        queue.release(Queue::close)
    }

    fn urQueueGetInfo(
        queue: ur_queue_handle_t,
        name: ur_queue_info_t,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) {
        let queue = queue.get()?;
        let query = Query::new(ur_queue_info_t, name, room, value, size)?;
        match name {
            UR_QUEUE_INFO_CONTEXT => query.value(queue.context.handle()),
            UR_QUEUE_INFO_DEVICE => query.value(queue.device.handle()),
            UR_QUEUE_INFO_DEVICE_DEFAULT => query.value(
                queue.context.device_queue(queue.device).map(|it| it.handle()).unwrap_or_default(),
            ),
            UR_QUEUE_INFO_FLAGS => query.value(queue.flags),
            UR_QUEUE_INFO_REFERENCE_COUNT => query.value(queue.count()),
            UR_QUEUE_INFO_EMPTY => query.value(handle::is_idle(&queue.core)),
            _ if queue.flags & UR_QUEUE_FLAG_ON_DEVICE != 0 => {
                query.value(queue.device.details.device_queue_bytes)
            }
            _ => refuse!(UR_RESULT_ERROR_INVALID_QUEUE, "only an on-device queue has a size"),
        }
    }

    fn urQueueFinish(queue: ur_queue_handle_t) {
        queue.get()?.finish()
    }

    fn urQueueFlush(queue: ur_queue_handle_t) {
        Ok(handle::flush(Some(&queue.get()?.core))?)
    }

    fn urQueueGetNativeHandle(
        queue: ur_queue_handle_t,
        _description: *mut ur_queue_native_desc_t,
        native: *mut ur_native_handle_t,
    ) {
        let (queue, out) = (queue.share()?, Out::new(native)?);
        let native = queue.core.native()? as usize;
        queue.is_shared.store(true, Relaxed);
        EXPORTS.add(native, &queue);
        out.set(native)
    }

    fn urQueueCreateWithNativeHandle(
        native: ur_native_handle_t,
        context: ur_context_handle_t,
        device: ur_device_handle_t,
        properties: *const ur_queue_native_properties_t,
        queue: *mut ur_queue_handle_t,
    ) {
        let (context, device, out) = (context.share()?, device.optional()?, Out::new(queue)?);
        let first = EXPORTS.find(native);
        let device = first.as_ref().map(|it| it.device).or(device).unwrap_or(context.devices[0]);
        context.check_holds(device)?;
        let (core, flags, origin) = match first {
            Some(first) => (first.core.clone(), first.flags, Origin::Alias(first)),
            None => {
                let owned = ownership(properties.as_ref().is_some_and(|it| it.isNativeHandleOwned));
                (context.core.adopt_queue(&device.core, native as u64, owned)?, 0, Origin::Adopted)
            }
        };
        out.set(Object::create(Queue {
            core,
            device,
            flags,
            is_shared: true.into(),
            origin,
            context,
        }))
    }
);
