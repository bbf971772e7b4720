//! What oneAPI's queries and native handles need of the objects, beyond the typed API.

use std::time::Instant;

use super::WaitList;
use crate::adapter::{Details, KernelInfo};
use crate::error::during;
use crate::schedule::{self, Order, Point};
use crate::{Arg, Buffer, Device, Event, Kernel, Program, Queue, Result};

/// The rest of a device's description. Asking starts no work on it.
pub fn details(device: &Device) -> Result<&Details> {
    during("details", || device.details())
}

/// One moment during this call: in nanoseconds on the clock of the device's profiles, and on the host's.
pub fn clocks(device: &Device) -> Result<(u64, Instant)> {
    during("clocks", || device.driver().read_clock())
}

/// What `kernel` takes on `device`.
pub fn kernel_info<'a>(kernel: &'a Kernel, device: &Device) -> Result<&'a KernelInfo> {
    during("kernel_info", || Ok(&kernel.on(device)?.info))
}

/// The entry points of a program on its first device, if the driver lists them.
pub fn kernel_names(program: &Program) -> Option<Vec<String>> {
    program.first().kernel_names()
}

/// Whether all of a queue's commands have ended.
pub fn is_idle(queue: &Queue) -> bool {
    queue.timeline().poll(queue.timeline().tail())
}

/// Whether the driver has been given an event's command.
pub fn is_submitted(event: &Event) -> bool {
    event.point().is_submitted()
}

/// An event that is complete.
#[doc(hidden)]
pub fn complete_event(device: &Device) -> Result<Event> {
    let timeline = during("event", || device.take_timeline())?;
    let event = Event::new(Point::new(&timeline, 0), None);
    device.shelve(timeline);
    Ok(event)
}

/// Applies the rules of wait lists, for a caller that is about to refuse a command for its own reasons.
///
/// # Safety
///
/// See the [module](super#safety).
#[doc(hidden)]
pub unsafe fn check_wait_list(queue: &Queue, count: u32, list: WaitList<'_>) -> Result<()> {
    // SAFETY: rule 1.
    queue.order("wait", unsafe { super::events(count, list) }?).check_wait_list()
}

/// The size of a [native](crate::native) buffer, or of its allocation from this pointer on.
///
/// # Safety
///
/// `handle` is such a buffer on `device`.
#[doc(hidden)]
pub unsafe fn native_size(device: &Device, handle: u64) -> Result<u64> {
    // SAFETY: the caller's promise is the same.
    during("native_size", || unsafe { device.driver().native.size_of_buffer(handle) })
}

/// Puts a buffer's bytes on `device` and waits for that, unless they are there or on their way, so
/// that no zeroing or upload comes after what other code writes to the native buffer.
#[doc(hidden)]
pub fn settle(buffer: &Buffer<u8>, device: &Device) -> Result<()> {
    during("settle", || {
        let (replica, _) = buffer.allocation().replica_on(device)?;
        if buffer.allocation().lock().origin(replica).is_some() {
            return Ok(());
        }
        let courier = device.take_timeline()?;
        let order = Order { blocking: true, label: "settle", ..Order::plain(device, &courier) };
        let outcome = schedule::touch(order, &[Arg::read_write(buffer)]);
        courier.wait(courier.tail());
        device.shelve(courier);
        outcome.map(drop)
    })
}
