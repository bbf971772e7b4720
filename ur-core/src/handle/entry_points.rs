//! oneAPI's commands on buffers, with its argument lists. Each checks its handles and pointers, and then
//! submits a [`Request`].

#![expect(clippy::too_many_arguments, reason = "the argument lists are oneAPI's")]
#![expect(clippy::missing_errors_doc, reason = "the parent module has the errors, in their order")]

use std::ffi::c_void;
use std::slice;

use super::{EventOut, MemHandle, Request, WaitList};
use crate::api::Queue;
use crate::engine::command::{self, MapMode, MapRequest, RectSide, Side, SubmitOptions};
use crate::engine::memory::Span;
use crate::engine::work::HostPointer;
use crate::types::error::{Result, during, refuse};

/// A map flag: the host reads the bytes.
pub const MAP_READ: u32 = 1;
/// A map flag: the host writes the bytes, and sees the old ones.
pub const MAP_WRITE: u32 = 2;
/// A map flag: the host writes all of the bytes, which start as zeros.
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

fn pointer(name: &str, pointer: *const c_void) -> Result<HostPointer> {
    if pointer.is_null() {
        refuse!(NullPointer, "the {name} is null");
    }
    Ok(HostPointer(pointer.cast_mut().cast()))
}

/// The host memory from `start` on, whose only known bound is the end of the address space.
fn host_memory<'a>(start: HostPointer) -> Side<'a> {
    Side::Host { start, size: (usize::MAX - start.0.addr()).min(isize::MAX as usize) as u64 }
}

/// `size` bytes of host memory, which errors call `role`.
#[inline]
fn host_range<'a>(role: &str, start: HostPointer, size: u64) -> Result<Side<'a>> {
    let room = (usize::MAX - start.0.addr()) as u64;
    if size > room {
        refuse!(
            InvalidSize,
            "the {role} has {size} bytes, but the address space ends after {room}"
        );
    }
    Ok(Side::Host { start, size })
}

fn rect(side: Side<'_>, origin: [u64; 3], row_pitch: u64, slice_pitch: u64) -> RectSide<'_> {
    RectSide { side, origin, row_pitch, slice_pitch, stays_within_pitches: false }
}

/// `urEnqueueEventsWait` and its barrier forms, which are alike on an in-order queue.
///
/// # Safety
///
/// See the [module](super#safety).
pub unsafe fn wait(
    queue: Option<&Queue>,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("wait", || {
        let queue = present("queue", queue)?;
        let request = Request { queue, blocking: false, count, list, event, order_only: &[] };
        // SAFETY: the caller guarantees that the wait list is null or has `count` entries.
        unsafe { request.submit("wait", |options| command::barrier(options)) }
    })
}

/// `urEnqueueMemBufferRead`.
///
/// # Safety
///
/// See the [module](super#safety).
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
        let request = Request { queue, blocking, count, list, event, order_only: &[] };
        // SAFETY: the caller guarantees the wait list's length, and keeps the host memory valid.
        unsafe {
            request.submit("read", |options| {
                let source = Side::Buffer(buffer.part("source", offset, size)?);
                let target = host_range("target", data, size)?;
                command::copy(options, source, target)
            })
        }
    })
}

/// `urEnqueueMemBufferWrite`.
///
/// # Safety
///
/// See the [module](super#safety).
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
        let request = Request { queue, blocking, count, list, event, order_only: &[] };
        // SAFETY: the caller guarantees the wait list's length, and keeps the host memory valid.
        unsafe {
            request.submit("write", |options| {
                let target = Side::Buffer(buffer.part("target", offset, size)?);
                let source = host_range("source", data, size)?;
                command::copy(options, source, target)
            })
        }
    })
}

/// `urEnqueueMemBufferCopy`.
///
/// # Safety
///
/// See the [module](super#safety).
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
        let request = Request { queue, blocking: false, count, list, event, order_only: &[] };
        // SAFETY: the caller guarantees the wait list's length, and neither side is host memory.
        unsafe {
            request.submit("copy", |options| {
                let source = Side::Buffer(source.part("source", source_offset, size)?);
                let target = Side::Buffer(target.part("target", target_offset, size)?);
                command::copy(options, source, target)
            })
        }
    })
}

/// `urEnqueueMemBufferCopyRect`.
///
/// # Safety
///
/// See the [module](super#safety).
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
        let request = Request { queue, blocking: false, count, list, event, order_only: &[] };
        // SAFETY: the caller guarantees the wait list's length, and keeps any host memory valid.
        unsafe { request.copy_rect("copy_rect", source, target, region) }
    })
}

/// `urEnqueueMemBufferReadRect`.
///
/// # Safety
///
/// See the [module](super#safety).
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
        let request = Request { queue, blocking, count, list, event, order_only: &[] };
        // SAFETY: the caller guarantees the wait list's length, and keeps any host memory valid.
        unsafe { request.copy_rect("read_rect", source, target, region) }
    })
}

/// `urEnqueueMemBufferWriteRect`.
///
/// # Safety
///
/// See the [module](super#safety).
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
        let request = Request { queue, blocking, count, list, event, order_only: &[] };
        // SAFETY: the caller guarantees the wait list's length, and keeps any host memory valid.
        unsafe { request.copy_rect("write_rect", source, target, region) }
    })
}

/// `urEnqueueMemBufferFill`. It is stricter than [`Queue::fill_pattern`]: the pattern's size is a
/// power of two, the offset is a multiple of it, and the range is not empty.
///
/// # Safety
///
/// See the [module](super#safety). The pattern is copied during the call.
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
        let enqueue = |options: &SubmitOptions<'_>| {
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
            // SAFETY: the caller guarantees that the pattern has this size, which is at most a buffer's.
            let pattern = unsafe { slice::from_raw_parts(pattern.0, pattern_size as usize) };
            command::fill(options, target, pattern)
        };
        let request = Request { queue, blocking: false, count, list, event, order_only: &[] };
        // SAFETY: the caller guarantees that the wait list is null or has `count` entries.
        unsafe { request.submit("fill", enqueue) }
    })
}

/// `urEnqueueMemBufferMap`. Flags of 0 mean reading and writing. The pointer is set at once, and
/// the bytes are there when the command completes. It is valid until [`unmap`], or until the buffer
/// is dropped.
///
/// # Safety
///
/// See the [module](super#safety).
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
        let enqueue = |options: &SubmitOptions<'_>| {
            let span = buffer.part("map", offset, size)?;
            let mapping =
                command::map(options, &MapRequest { span, mode, align: 1, has_guard: false })?;
            *mapped = mapping.start.0.cast();
            Ok(mapping.tick)
        };
        let request = Request { queue, blocking, count, list, event, order_only: &[] };
        // SAFETY: the caller guarantees that the wait list is null or has `count` entries.
        unsafe { request.submit("map", enqueue) }
    })
}

/// `urEnqueueMemUnmap`, for a pointer that [`map`] gave.
///
/// # Safety
///
/// See the [module](super#safety). The host does not use the mapped bytes afterwards.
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
        let (allocation, mapped) = (buffer.allocation(), pointer("mapped pointer", mapped)?);
        let enqueue = |options: &SubmitOptions<'_>| {
            let id = allocation.lock().maps.find(mapped);
            command::unmap(options, allocation, id)
        };
        let request = Request { queue, blocking: false, count, list, event, order_only: &[] };
        // SAFETY: the caller guarantees that the wait list is null or has `count` entries.
        unsafe { request.submit("unmap", enqueue) }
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
