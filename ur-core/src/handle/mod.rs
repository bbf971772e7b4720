//! The commands for callers that hold C handles, in the argument order of oneAPI's `urEnqueue`
//! functions. A handle may be null, which is `None` here, and a wait list is a count and a pointer.
//! All numbers count bytes. [`ErrorKind::code`](crate::ErrorKind::code) gives the result code.
//!
//! The first rule that is broken decides: a null handle, an unknown flag, a null pointer, the wait
//! list, and then the rules of the typed API. A refused call leaves `event` alone.
//!
//! The module also has what else a C library needs beyond the typed API: commands in a
//! [general form](Request), and the state of objects.
//!
//! # Safety
//!
//! 1. A wait list that is not null points at `count` entries.
//! 2. A pointer to host memory is valid for the bytes that the command names. If the command does
//!    not block, they stay valid, and nothing else uses them in conflict, until it completes.

#![expect(clippy::too_many_arguments, reason = "the argument lists are oneAPI's")]

mod command;
mod state;

use std::ffi::c_void;
use std::slice;

pub use command::{
    Memory, MemoryRect, OrderOnly, Request, address_argument, check_launch, copy_memory,
    copy_memory_rect, fill_pattern, launch, offset_grid,
};
pub use state::{
    check_wait_list, clocks, complete_event, details, has_failed_write, host_pointer, is_idle,
    is_mapped, is_pooling, is_submitted, kernel_info, kernel_names, make_current, native_size,
    wait_for_users,
};

use crate::error::{during, refuse};
use crate::memory::{CallerMemory, MapKey};
use crate::schedule::{self, MapMode, MapRequest, Order, Point, Tick};
use crate::validate::{self, RectSide, Side, Span};
use crate::{Event, Queue, Result, Slice};

/// A buffer or a part of one, or null.
pub type MemHandle<'a> = Option<Slice<'a, u8>>;
/// The first of a wait list's entries, each of which may be null.
pub type WaitList<'a> = *const Option<&'a Event>;
/// Where to put the command's event, or null if none is wanted.
pub type EventOut<'a> = Option<&'a mut Option<Event>>;

/// A map flag: the host reads the bytes.
pub const MAP_READ: u32 = 1;
/// A map flag: the host writes the bytes, and sees the old ones.
pub const MAP_WRITE: u32 = 2;
/// A map flag: the host writes all of the bytes, so the old ones need not be fetched.
pub const MAP_WRITE_INVALIDATE_REGION: u32 = 4;

fn present<T>(name: &str, handle: Option<T>) -> Result<T> {
    match handle {
        Some(handle) => Ok(handle),
        None => refuse!(NullHandle, "the {name} is null"),
    }
}

fn memory<'a>(name: &str, handle: MemHandle<'a>) -> Result<Span<'a>> {
    Ok(present(name, handle)?.span)
}

fn pointer(name: &str, pointer: *const c_void) -> Result<CallerMemory> {
    if pointer.is_null() {
        refuse!(NullPointer, "the {name} is null");
    }
    Ok(CallerMemory(pointer.cast_mut().cast()))
}

/// The host memory from `start` on, whose only known bound is the end of the address space.
fn host_memory<'a>(start: CallerMemory) -> Side<'a> {
    Side::Caller(start, (usize::MAX - start.0.addr()).min(isize::MAX as usize) as u64)
}

/// `size` bytes of host memory, which errors call `role`.
#[inline]
fn host_range<'a>(role: &str, start: CallerMemory, size: u64) -> Result<Side<'a>> {
    let room = (usize::MAX - start.0.addr()) as u64;
    if size > room {
        refuse!(
            InvalidSize,
            "the {role} has {size} bytes, but the address space ends after {room}"
        );
    }
    Ok(Side::Caller(start, size))
}

/// # Safety
///
/// A `list` that is not null points at `count` entries, which outlive `'a`.
unsafe fn events<'a>(count: u32, list: WaitList<'a>) -> Result<&'a [&'a Event]> {
    match (count, list.is_null()) {
        (0, true) => return Ok(&[]),
        (0, false) => refuse!(InvalidWaitList, "the wait list is not null, but its count is 0"),
        (_, true) => refuse!(InvalidWaitList, "the wait list is null, but its count is {count}"),
        (_, false) => {}
    }
    // SAFETY: the caller vouches for `count` entries.
    let entries = unsafe { slice::from_raw_parts(list, count as usize) };
    if let Some(index) = entries.iter().position(Option::is_none) {
        refuse!(InvalidWaitList, "event {index} of the wait list's {count} is null");
    }
    // SAFETY: none is null, and `Some(reference)` has the representation of the reference.
    Ok(unsafe { slice::from_raw_parts(list.cast(), entries.len()) })
}

/// Checks the wait list, runs `command`, and hands out its event.
///
/// # Safety
///
/// As for [`events`].
unsafe fn enqueue(
    label: &str,
    queue: &Queue,
    blocking: bool,
    (count, list, event): (u32, WaitList<'_>, EventOut<'_>),
    command: impl FnOnce(Order<'_>) -> Result<Tick>,
) -> Result<()> {
    // SAFETY: the caller guarantees that the list is null or has `count` entries.
    let after = unsafe { events(count, list) }?;
    let timing = event.as_ref().and_then(|_| queue.timing());
    let (wanted, order) = (event.is_some(), queue.order(label, after));
    let order = Order { blocking, event: wanted && !blocking, timing: timing.as_ref(), ..order };
    order.check_wait_list()?;
    let tick = command(order)?;
    if let Some(event) = event {
        *event = Some(Event::new(Point::new(queue.timeline(), tick), timing));
    }
    Ok(())
}

/// `urEnqueueEventsWait` and its barrier forms, which are alike on an in-order queue.
///
/// # Safety
///
/// See the [module](self#safety).
pub unsafe fn wait(
    queue: Option<&Queue>,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    // SAFETY: rule 1.
    during("wait", || unsafe {
        enqueue("wait", present("queue", queue)?, false, (count, list, event), schedule::wait)
    })
}

/// `urEnqueueMemBufferRead`.
///
/// # Safety
///
/// See the [module](self#safety).
pub unsafe fn read(
    queue: Option<&Queue>,
    buffer: MemHandle<'_>,
    blocking: bool,
    offset: u64,
    size: u64,
    data: *mut c_void,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("read", || {
        let (queue, buffer) = (present("queue", queue)?, memory("buffer", buffer)?);
        let data = pointer("host pointer", data)?;
        // SAFETY: rules 1 and 2.
        unsafe {
            enqueue("read", queue, blocking, (count, list, event), |order| {
                let source = Side::Buffer(buffer.part("source", offset, size)?);
                let target = host_range("target", data, size)?;
                schedule::copy(order, &validate::copy(source, target)?)
            })
        }
    })
}

/// `urEnqueueMemBufferWrite`.
///
/// # Safety
///
/// See the [module](self#safety).
pub unsafe fn write(
    queue: Option<&Queue>,
    buffer: MemHandle<'_>,
    blocking: bool,
    offset: u64,
    size: u64,
    data: *const c_void,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("write", || {
        let (queue, buffer) = (present("queue", queue)?, memory("buffer", buffer)?);
        let data = pointer("host pointer", data)?;
        // SAFETY: rules 1 and 2.
        unsafe {
            enqueue("write", queue, blocking, (count, list, event), |order| {
                let target = Side::Buffer(buffer.part("target", offset, size)?);
                let source = host_range("source", data, size)?;
                schedule::copy(order, &validate::copy(source, target)?)
            })
        }
    })
}

/// `urEnqueueMemBufferCopy`.
///
/// # Safety
///
/// See the [module](self#safety).
pub unsafe fn copy(
    queue: Option<&Queue>,
    source: MemHandle<'_>,
    target: MemHandle<'_>,
    source_offset: u64,
    target_offset: u64,
    size: u64,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("copy", || {
        let queue = present("queue", queue)?;
        let (source, target) = (memory("source", source)?, memory("target", target)?);
        // SAFETY: rule 1; neither side is host memory.
        unsafe {
            enqueue("copy", queue, false, (count, list, event), |order| {
                let source = Side::Buffer(source.part("source", source_offset, size)?);
                let target = Side::Buffer(target.part("target", target_offset, size)?);
                schedule::copy(order, &validate::copy(source, target)?)
            })
        }
    })
}

fn rect(side: Side<'_>, origin: [u64; 3], row_pitch: u64, slice_pitch: u64) -> RectSide<'_> {
    RectSide { side, origin, row_pitch, slice_pitch }
}

/// # Safety
///
/// See the [module](self#safety).
unsafe fn enqueue_rect(
    label: &str,
    queue: &Queue,
    blocking: bool,
    [source, target]: [RectSide<'_>; 2],
    region: [u64; 3],
    events: (u32, WaitList<'_>, EventOut<'_>),
) -> Result<()> {
    // SAFETY: rules 1 and 2.
    unsafe {
        enqueue(label, queue, blocking, events, |order| {
            schedule::copy(order, &validate::copy_rect(source, target, region)?)
        })
    }
}

/// `urEnqueueMemBufferCopyRect`.
///
/// # Safety
///
/// See the [module](self#safety).
pub unsafe fn copy_rect(
    queue: Option<&Queue>,
    source: MemHandle<'_>,
    target: MemHandle<'_>,
    source_origin: [u64; 3],
    target_origin: [u64; 3],
    region: [u64; 3],
    source_row_pitch: u64,
    source_slice_pitch: u64,
    target_row_pitch: u64,
    target_slice_pitch: u64,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("copy_rect", || {
        let queue = present("queue", queue)?;
        let source = Side::Buffer(memory("source", source)?);
        let target = Side::Buffer(memory("target", target)?);
        let source = rect(source, source_origin, source_row_pitch, source_slice_pitch);
        let target = rect(target, target_origin, target_row_pitch, target_slice_pitch);
        // SAFETY: the caller guarantees the wait list's length, and keeps any host memory valid.
        unsafe {
            enqueue_rect("copy_rect", queue, false, [source, target], region, (count, list, event))
        }
    })
}

/// `urEnqueueMemBufferReadRect`.
///
/// # Safety
///
/// See the [module](self#safety).
pub unsafe fn read_rect(
    queue: Option<&Queue>,
    buffer: MemHandle<'_>,
    blocking: bool,
    buffer_origin: [u64; 3],
    host_origin: [u64; 3],
    region: [u64; 3],
    buffer_row_pitch: u64,
    buffer_slice_pitch: u64,
    host_row_pitch: u64,
    host_slice_pitch: u64,
    data: *mut c_void,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("read_rect", || {
        let (queue, buffer) = (present("queue", queue)?, Side::Buffer(memory("buffer", buffer)?));
        let source = rect(buffer, buffer_origin, buffer_row_pitch, buffer_slice_pitch);
        let data = pointer("host pointer", data)?;
        let target = rect(host_memory(data), host_origin, host_row_pitch, host_slice_pitch);
        // SAFETY: the caller guarantees the wait list's length, and keeps any host memory valid.
        unsafe {
            enqueue_rect(
                "read_rect",
                queue,
                blocking,
                [source, target],
                region,
                (count, list, event),
            )
        }
    })
}

/// `urEnqueueMemBufferWriteRect`.
///
/// # Safety
///
/// See the [module](self#safety).
pub unsafe fn write_rect(
    queue: Option<&Queue>,
    buffer: MemHandle<'_>,
    blocking: bool,
    buffer_origin: [u64; 3],
    host_origin: [u64; 3],
    region: [u64; 3],
    buffer_row_pitch: u64,
    buffer_slice_pitch: u64,
    host_row_pitch: u64,
    host_slice_pitch: u64,
    data: *const c_void,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("write_rect", || {
        let (queue, buffer) = (present("queue", queue)?, Side::Buffer(memory("buffer", buffer)?));
        let target = rect(buffer, buffer_origin, buffer_row_pitch, buffer_slice_pitch);
        let data = pointer("host pointer", data)?;
        let source = rect(host_memory(data), host_origin, host_row_pitch, host_slice_pitch);
        // SAFETY: the caller guarantees the wait list's length, and keeps any host memory valid.
        unsafe {
            enqueue_rect(
                "write_rect",
                queue,
                blocking,
                [source, target],
                region,
                (count, list, event),
            )
        }
    })
}

/// `urEnqueueMemBufferFill`. It is stricter than [`Queue::fill_pattern`]: the pattern's size is a
/// power of two, the offset is a multiple of it, and the range is not empty.
///
/// # Safety
///
/// See the [module](self#safety). The pattern is copied during the call.
pub unsafe fn fill(
    queue: Option<&Queue>,
    buffer: MemHandle<'_>,
    pattern: *const c_void,
    pattern_size: u64,
    offset: u64,
    size: u64,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("fill", || {
        let (queue, buffer) = (present("queue", queue)?, memory("buffer", buffer)?);
        let pattern = pointer("pattern", pattern)?;
        let command = |order: Order<'_>| {
            let broken = if !pattern_size.is_power_of_two() {
                Some("the pattern's size is no power of two")
            } else if size < pattern_size {
                Some("the range is shorter than the pattern")
            } else {
                (!offset.is_multiple_of(pattern_size))
                    .then_some("the offset is no multiple of the pattern's size")
            };
            if let Some(rule) = broken {
                refuse!(
                    InvalidSize,
                    "{rule} (pattern size {pattern_size}; offset {offset}; size {size})"
                );
            }
            let target = buffer.part("target", offset, size)?;
            // SAFETY: rule 2; the size is no more than a buffer's, so it fits.
            let pattern = unsafe { slice::from_raw_parts(pattern.0, pattern_size as usize) };
            schedule::fill(order, &validate::fill(target, pattern)?)
        };
        // SAFETY: rule 1.
        unsafe { enqueue("fill", queue, false, (count, list, event), command) }
    })
}

/// `urEnqueueMemBufferMap`. Flags of 0 mean reading and writing. The pointer is set at once, and
/// the bytes are there when the command completes. It is valid until [`unmap`], or until the buffer
/// is dropped.
///
/// # Safety
///
/// See the [module](self#safety).
pub unsafe fn map(
    queue: Option<&Queue>,
    buffer: MemHandle<'_>,
    blocking: bool,
    flags: u32,
    offset: u64,
    size: u64,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
    mapped: Option<&mut *mut c_void>,
) -> Result<()> {
    during("map", || {
        let (queue, buffer) = (present("queue", queue)?, memory("buffer", buffer)?);
        let mode = match flags {
            MAP_READ => MapMode::Read,
            MAP_WRITE_INVALIDATE_REGION => MapMode::Overwrite,
            _ if flags & !(MAP_READ | MAP_WRITE | MAP_WRITE_INVALIDATE_REGION) == 0 => {
                MapMode::Update
            }
            _ => refuse!(
                InvalidFlag,
                "the flags {flags:#x} hold more than read, write and invalidate"
            ),
        };
        let Some(mapped) = mapped else { refuse!(NullPointer, "the result pointer is null") };
        let command = |order: Order<'_>| {
            let span = buffer.part("map", offset, size)?;
            let (tick, start, _) =
                schedule::map(order, &MapRequest { span, mode, align: 1, guarded: false })?;
            *mapped = start.0.cast();
            Ok(tick)
        };
        // SAFETY: rule 1.
        unsafe { enqueue("map", queue, blocking, (count, list, event), command) }
    })
}

/// `urEnqueueMemUnmap`, for a pointer that [`map`] gave.
///
/// # Safety
///
/// See the [module](self#safety). The host does not use the mapped bytes afterwards.
pub unsafe fn unmap(
    queue: Option<&Queue>,
    buffer: MemHandle<'_>,
    mapped: *mut c_void,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("unmap", || {
        let (queue, buffer) = (present("queue", queue)?, memory("buffer", buffer)?);
        let key = MapKey::Pointer(pointer("mapped pointer", mapped)?);
        let command = |order: Order<'_>| schedule::unmap(order, buffer.allocation(), key);
        // SAFETY: rule 1.
        unsafe { enqueue("unmap", queue, false, (count, list, event), command) }
    })
}

/// `urQueueFlush`.
pub fn flush(queue: Option<&Queue>) -> Result<()> {
    during("flush", || present("queue", queue)?.flush())
}

/// `urQueueFinish`.
pub fn finish(queue: Option<&Queue>) -> Result<()> {
    during("finish", || present("queue", queue)?.finish())
}
