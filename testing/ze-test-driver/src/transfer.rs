//! Fills, copies and timestamps.
//!
//! Each is checked against the specification's limits when it is appended, and holds its allocations
//! until it has run.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::UNIX_EPOCH;
use std::{ptr, slice};

use level_zero_sys::{ZE_RESULT_ERROR_INVALID_ARGUMENT, ze_copy_region_t as Region};

use crate::device::{CLOCK_BITS, LONGEST_PATTERN, LOST, TICKS_IN_A_SECOND};
use crate::list::{Order, append, keep_pattern};
use crate::memory::allocation_of;
use crate::{Handle, Outcome, is_variant, require};

fn bytes_at(address: usize) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address)
}

pub(crate) unsafe extern "C" fn fill(
    list: Handle,
    target: *mut c_void,
    pattern: *const u8,
    length: usize,
    size: usize,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Outcome {
    require!(length.is_power_of_two() && length <= LONGEST_PATTERN, "a {length}-byte pattern");
    require!(size.is_multiple_of(length), "a fill of {size} bytes with a {length}-byte pattern");
    if length > 1 {
        unsafe { keep_pattern(list) };
    }
    let run = unsafe { slice::from_raw_parts(pattern, length) }.repeat(size.min(4096) / length);
    let start = target.expose_provenance();
    unsafe {
        append(list, Order::Unordered, (signal, count, waits), |context| {
            let memory = allocation_of(context, target, size);
            Box::new(move || {
                LOST.fetch_or(run[0] == 0xde && is_variant("lost"), SeqCst);
                for chunk in slice::from_raw_parts_mut(bytes_at(start), size).chunks_mut(run.len())
                {
                    chunk.copy_from_slice(&run[..chunk.len()]);
                }
                drop(memory);
            })
        })
    }
}

pub(crate) unsafe extern "C" fn copy(
    list: Handle,
    target: *mut c_void,
    source: *const c_void,
    size: usize,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Outcome {
    let (from, to) = (source.expose_provenance(), target.expose_provenance());
    require!(from.abs_diff(to) >= size, "a copy's sides overlap");
    static IS_SECOND: AtomicBool = AtomicBool::new(false);
    if size == 13 && is_variant("refusing") && IS_SECOND.fetch_not(SeqCst) {
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    }
    unsafe {
        append(list, Order::Unordered, (signal, count, waits), |context| {
            let memory =
                [allocation_of(context, source, size), allocation_of(context, target, size)];
            Box::new(move || {
                ptr::copy_nonoverlapping(bytes_at(from), bytes_at(to), size);
                drop(memory);
            })
        })
    }
}

/// One side of a region copy.
#[derive(Clone, Copy)]
struct Side {
    start: usize,
    row_pitch: usize,
    slice_pitch: usize,
}

impl Side {
    fn new(memory: *const c_void, region: &Region, row_pitch: u32, slice_pitch: u32) -> Self {
        let [x, y, z] =
            [region.originX, region.originY, region.originZ].map(|origin| origin as usize);
        let (row_pitch, slice_pitch) = (row_pitch as usize, slice_pitch as usize);
        require!(x + region.width as usize <= row_pitch, "a row runs over its pitch");
        let rows = (y + region.height as usize) * row_pitch;
        require!(region.depth == 0 || rows <= slice_pitch, "a slice runs over its pitch");
        let start = memory.expose_provenance() + x + y * row_pitch + z * slice_pitch;
        Self { start, row_pitch, slice_pitch }
    }

    fn row(self, y: usize, z: usize) -> *mut u8 {
        bytes_at(self.start + y * self.row_pitch + z * self.slice_pitch)
    }
}

pub(crate) unsafe extern "C" fn copy_region(
    list: Handle,
    target: *mut c_void,
    target_region: &Region,
    target_row_pitch: u32,
    target_slice_pitch: u32,
    source: *const c_void,
    source_region: &Region,
    source_row_pitch: u32,
    source_slice_pitch: u32,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Outcome {
    let extent = |region: &Region| {
        [region.width, region.height, region.depth.max(1)].map(|size| size as usize)
    };
    let [width, height, depth] = extent(source_region);
    require!(extent(target_region) == [width, height, depth], "a copy's regions differ in size");
    let from = Side::new(source, source_region, source_row_pitch, source_slice_pitch);
    let to = Side::new(target, target_region, target_row_pitch, target_slice_pitch);
    unsafe {
        append(list, Order::Unordered, (signal, count, waits), |context| {
            let memory = [from, to].map(|side| {
                let span = side.row(height - 1, depth - 1).addr() + width - side.start;
                allocation_of(context, side.row(0, 0).cast(), span)
            });
            Box::new(move || {
                for z in (0..depth).rev() {
                    (0..height).rev().for_each(|y| ptr::copy(from.row(y, z), to.row(y, z), width));
                }
                drop(memory);
            })
        })
    }
}

pub(crate) unsafe extern "C" fn timestamp(
    list: Handle,
    target: *mut u64,
    signal: Handle,
    count: u32,
    waits: *const Handle,
) -> Outcome {
    let address = target.expose_provenance();
    unsafe {
        append(list, Order::Unordered, (signal, count, waits), |context| {
            let memory = allocation_of(context, target.cast(), 8);
            Box::new(move || {
                let ticks = UNIX_EPOCH.elapsed().unwrap().as_nanos()
                    * u128::from(TICKS_IN_A_SECOND)
                    / 1_000_000_000;
                bytes_at(address).cast::<u64>().write(ticks as u64 % (1 << CLOCK_BITS));
                drop(memory);
            })
        })
    }
}
