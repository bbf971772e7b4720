//! The state of devices, kernels, queues and buffers that the typed API does not show. A C library
//! answers its queries and manages its pointers with these.

use std::ptr::NonNull;
use std::time::Instant;

use super::WaitList;
use crate::adapter::{Details, KernelInfo};
use crate::error::during;
use crate::geometry::Footprint;
use crate::schedule::{self, Order, Point};
use crate::{Arg, Buffer, Context, Device, Event, Kernel, Program, Queue, Result, Slice};

/// The rest of a device's description. Asking starts no work on it.
///
/// # Errors
///
/// Fails if the driver refuses a query.
pub fn details(device: &Device) -> Result<&Details> {
    during("details", || device.details())
}

/// One moment during this call: in nanoseconds on the clock of the device's profiles, and on the host's.
///
/// # Errors
///
/// Fails if the device's clock cannot be read.
pub fn clocks(device: &Device) -> Result<(u64, Instant)> {
    during("clocks", || device.driver().read_clock())
}

/// What `kernel` takes on `device`.
///
/// # Errors
///
/// Fails if the kernel was not built for `device`.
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
///
/// # Errors
///
/// Fails if the device is lost, or cannot make a queue.
pub fn complete_event(device: &Device) -> Result<Event> {
    let timeline = during("event", || device.take_timeline())?;
    let event = Event::new(Point::new(&timeline, 0), None);
    device.shelve(timeline);
    Ok(event)
}

/// Applies the rules of wait lists, for a caller that is about to refuse a command for its own reasons.
///
/// # Errors
///
/// Fails if the count and the list disagree, or an event is null or has failed.
///
/// # Safety
///
/// See the [module](super#safety).
pub unsafe fn check_wait_list(queue: &Queue, count: u32, list: WaitList<'_>) -> Result<()> {
    // SAFETY: the caller guarantees that the list is null or has `count` entries.
    queue.order("wait", unsafe { super::events(count, list) }?).check_wait_list()
}

/// The size of a [native](crate::native) buffer, or of its allocation from this pointer on.
///
/// # Errors
///
/// Fails if the backend cannot tell the size.
///
/// # Safety
///
/// `handle` is such a buffer on `device`.
pub unsafe fn native_size(device: &Device, handle: u64) -> Result<u64> {
    // SAFETY: the caller guarantees that `handle` is a native buffer of this device.
    during("native_size", || unsafe { device.driver().native.size_of_buffer(handle) })
}

/// Puts a buffer's bytes on `device` and waits for that, unless they are there or on their way, so
/// that no zeroing or upload comes after what other code writes to the native buffer.
///
/// # Errors
///
/// Fails if the buffer's context does not hold `device`, or the zeroing or the copy fails.
pub fn make_current(buffer: &Buffer<u8>, device: &Device) -> Result<()> {
    during("make_current", || {
        let (replica, _) = buffer.allocation().replica_on(device)?;
        if buffer.allocation().lock().origin(replica).is_some() {
            return Ok(());
        }
        let timeline = device.take_timeline()?;
        let order =
            Order { blocking: true, label: "make_current", ..Order::plain(device, &timeline) };
        let outcome = schedule::touch(order, &[Arg::read_write(buffer)]);
        timeline.wait(timeline.tail());
        device.shelve(timeline);
        outcome.map(drop)
    })
}

/// Whether the context's buffers come from a [pool](crate::ContextOptions::pooling).
pub fn is_pooling(context: &Context) -> bool {
    context.members().pooled
}

/// The first byte of the buffer's memory on `device`, if the host can reach that. It does not
/// change while the buffer lives. Fill the buffer before the host uses it, as zeroing is lazy.
///
/// # Errors
///
/// Fails if the buffer's context does not hold `device`, or the device has no room for the buffer.
pub fn host_pointer(buffer: &Buffer<u8>, device: &Device) -> Result<Option<NonNull<u8>>> {
    let (_, block) = during("host_pointer", || buffer.allocation().replica_on(device))?;
    Ok(block.host_pointer().and_then(NonNull::new))
}

/// Blocks until the commands so far that use a byte of `slice` have ended.
pub fn wait_for_users(slice: Slice<'_, u8>) {
    slice.span.allocation().wait_for_users();
}

/// Whether a live map has a byte of `slice`.
#[inline]
pub fn is_mapped(slice: Slice<'_, u8>) -> bool {
    let footprint = Footprint::linear(slice.offset_bytes(), slice.size_bytes());
    slice.span.allocation().lock().check_maps(footprint, true).is_err()
}

/// Whether reading `slice` is known to fail, as the last write of some byte of it has.
#[inline]
pub fn has_failed_write(slice: Slice<'_, u8>) -> bool {
    let tracking = slice.span.allocation().lock();
    let mut copies = tracking.current().peekable();
    tracking.spoiled.is_some()
        || (copies.peek().is_some() && copies.all(|(_, origin)| origin.failure().is_some()))
}
