//! The commands on buffers.

use std::ffi::c_void;
use std::ptr;

use unified_runtime::adapter::lock;
use unified_runtime::handle::{self, MemHandle};

use super::{enqueue, forward};
use crate::abi::*;
use crate::call::{export, not_null};
use crate::error::{Result, refuse};
use crate::object::Handle;

/// # Safety
///
/// The caller's promise.
#[inline]
unsafe fn bytes<'a>(buffer: ur_mem_handle_t) -> Result<MemHandle<'a>> {
    // SAFETY: the same promise.
    Ok(unsafe { buffer.optional() }?.map(|mem| mem.bytes()))
}

impl From<ur_rect_offset_t> for [u64; 3] {
    fn from(origin: ur_rect_offset_t) -> Self {
        [origin.x, origin.y, origin.z]
    }
}

impl From<ur_rect_region_t> for [u64; 3] {
    fn from(region: ur_rect_region_t) -> Self {
        [region.width, region.height, region.depth]
    }
}

export!(
    fn urEnqueueMemBufferRead(
        queue: ur_queue_handle_t,
        buffer: ur_mem_handle_t,
        blocking: bool,
        offset: usize,
        size: usize,
        target: *mut c_void,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_MEM_BUFFER_READ,
            handle::read,
            queue,
            (count, list, event),
            bytes(buffer)?,
            blocking,
            offset as u64,
            size as u64,
            target
        )
    }

    fn urEnqueueMemBufferWrite(
        queue: ur_queue_handle_t,
        buffer: ur_mem_handle_t,
        blocking: bool,
        offset: usize,
        size: usize,
        source: *const c_void,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_MEM_BUFFER_WRITE,
            handle::write,
            queue,
            (count, list, event),
            bytes(buffer)?,
            blocking,
            offset as u64,
            size as u64,
            source
        )
    }

    fn urEnqueueMemBufferReadRect(
        queue: ur_queue_handle_t,
        buffer: ur_mem_handle_t,
        blocking: bool,
        buffer_origin: ur_rect_offset_t,
        host_origin: ur_rect_offset_t,
        region: ur_rect_region_t,
        buffer_row_pitch: usize,
        buffer_slice_pitch: usize,
        host_row_pitch: usize,
        host_slice_pitch: usize,
        target: *mut c_void,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_MEM_BUFFER_READ_RECT,
            handle::read_rect,
            queue,
            (count, list, event),
            bytes(buffer)?,
            blocking,
            buffer_origin.into(),
            host_origin.into(),
            region.into(),
            buffer_row_pitch as u64,
            buffer_slice_pitch as u64,
            host_row_pitch as u64,
            host_slice_pitch as u64,
            target
        )
    }

    fn urEnqueueMemBufferWriteRect(
        queue: ur_queue_handle_t,
        buffer: ur_mem_handle_t,
        blocking: bool,
        buffer_origin: ur_rect_offset_t,
        host_origin: ur_rect_offset_t,
        region: ur_rect_region_t,
        buffer_row_pitch: usize,
        buffer_slice_pitch: usize,
        host_row_pitch: usize,
        host_slice_pitch: usize,
        source: *mut c_void,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_MEM_BUFFER_WRITE_RECT,
            handle::write_rect,
            queue,
            (count, list, event),
            bytes(buffer)?,
            blocking,
            buffer_origin.into(),
            host_origin.into(),
            region.into(),
            buffer_row_pitch as u64,
            buffer_slice_pitch as u64,
            host_row_pitch as u64,
            host_slice_pitch as u64,
            source
        )
    }

    fn urEnqueueMemBufferCopy(
        queue: ur_queue_handle_t,
        source: ur_mem_handle_t,
        target: ur_mem_handle_t,
        source_offset: usize,
        target_offset: usize,
        size: usize,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_MEM_BUFFER_COPY,
            handle::copy,
            queue,
            (count, list, event),
            bytes(source)?,
            bytes(target)?,
            source_offset as u64,
            target_offset as u64,
            size as u64
        )
    }

    fn urEnqueueMemBufferCopyRect(
        queue: ur_queue_handle_t,
        source: ur_mem_handle_t,
        target: ur_mem_handle_t,
        source_origin: ur_rect_offset_t,
        target_origin: ur_rect_offset_t,
        region: ur_rect_region_t,
        source_row_pitch: usize,
        source_slice_pitch: usize,
        target_row_pitch: usize,
        target_slice_pitch: usize,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_MEM_BUFFER_COPY_RECT,
            handle::copy_rect,
            queue,
            (count, list, event),
            bytes(source)?,
            bytes(target)?,
            source_origin.into(),
            target_origin.into(),
            region.into(),
            source_row_pitch as u64,
            source_slice_pitch as u64,
            target_row_pitch as u64,
            target_slice_pitch as u64
        )
    }

    fn urEnqueueMemBufferFill(
        queue: ur_queue_handle_t,
        buffer: ur_mem_handle_t,
        pattern: *const c_void,
        pattern_size: usize,
        offset: usize,
        size: usize,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        forward!(
            UR_COMMAND_MEM_BUFFER_FILL,
            handle::fill,
            queue,
            (count, list, event),
            bytes(buffer)?,
            pattern,
            pattern_size as u64,
            offset as u64,
            size as u64
        )
    }

    fn urEnqueueMemBufferMap(
        queue: ur_queue_handle_t,
        buffer: ur_mem_handle_t,
        blocking: bool,
        flags: ur_map_flags_t,
        offset: usize,
        size: usize,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
        mapped: *mut *mut c_void,
    ) {
        let (device, mem) = (queue.get()?.device, buffer.get()?);
        enqueue(
            UR_COMMAND_MEM_BUFFER_MAP,
            queue,
            (count, list, event),
            |queue, count, list, event| {
                let mut start = ptr::null_mut();
                let out = (!mapped.is_null()).then_some(&mut start);
                let (queue, bytes, offset, size) =
                    (Some(queue), Some(mem.bytes()), offset as u64, size as u64);
                handle::map(queue, bytes, blocking, flags, offset, size, count, list, event, out)?;
                lock(&mem.maps).push((start.expose_provenance(), device));
                mapped.write(start);
                Ok(())
            },
        )
    }

    fn urEnqueueMemUnmap(
        queue: ur_queue_handle_t,
        buffer: ur_mem_handle_t,
        mapped: *mut c_void,
        count: u32,
        list: *const ur_event_handle_t,
        event: *mut ur_event_handle_t,
    ) {
        enqueue(UR_COMMAND_MEM_UNMAP, queue, (count, list, event), |queue, count, list, event| {
            let mem = buffer.get()?;
            not_null("mapped pointer", mapped)?;
            // The core would also find a map that was made through a parent or a sub-buffer.
            let take = |maps: &mut Vec<(usize, _)>| {
                Some(maps.swap_remove(maps.iter().position(|map| map.0 == mapped.addr())?))
            };
            let Some(map) = take(&mut lock(&mem.maps)) else {
                handle::check_wait_list(queue, count, list)?;
                refuse!(
                    UR_RESULT_ERROR_INVALID_MEM_OBJECT,
                    "the buffer has no live map at {mapped:p}"
                );
            };
            let ended = handle::unmap(Some(queue), Some(mem.bytes()), mapped, count, list, event);
            Ok(ended.inspect_err(|_| lock(&mem.maps).push(map))?)
        })
    }
);
