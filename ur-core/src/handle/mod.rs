//! The commands for callers that hold C handles, in the argument order of oneAPI's `urEnqueue`
//! functions. A handle may be null, which is `None` here, and a wait list is a count and a pointer.
//! All numbers count bytes. [`ErrorKind::code`](crate::ErrorKind::code) gives the result code.
//!
//! The first rule that is broken decides: a null handle, an unknown flag, a null pointer, the wait
//! list, and then the rules of the typed API. A refused call leaves `event` alone.
//!
//! The module also has what else a C library needs beyond the typed API: commands in a
//! [general form](Request), the state of objects, and native programs and kernels.
//!
//! # Safety
//!
//! 1. A wait list that is not null points at `count` entries.
//! 2. A pointer to host memory is valid for the bytes that the command names. If the command does
//!    not block, they stay valid, and nothing else uses them in conflict, until it completes.

mod entry_points;
mod programs;
mod request;
mod state;

use std::slice;

pub use entry_points::{
    MAP_READ, MAP_WRITE, MAP_WRITE_INVALIDATE_REGION, copy, copy_rect, fill, finish, flush, map,
    read, read_rect, unmap, wait, write, write_rect,
};
pub use programs::{
    adopt_kernel, adopt_program, driver_binary, kernel_info, kernel_names, linked_source,
    native_kernel, native_program, program_of_kernel, subgroups,
};
pub use request::{
    Memory, MemoryRect, OrderOnly, Request, address_argument, check_launch, copy_memory,
    copy_memory_rect, fill_pattern, indirect_range, launch, offset_grid,
};
pub use state::{
    Clocks, check_wait_list, clocks, complete_event, details, has_failed_write, host_pointer,
    is_idle, is_mapped, is_pooling, is_submitted, make_current, native_size, wait_for_users,
};

use crate::api::{Event, Slice};
use crate::types::error::{Result, refuse};

/// A buffer or a part of one, or null.
pub type MemHandle<'a> = Option<Slice<'a, u8>>;
/// The first of a wait list's entries, each of which may be null.
pub type WaitList<'a> = *const Option<&'a Event>;
/// Where to put the command's event, or null if none is wanted.
pub type EventOut<'a> = Option<&'a mut Option<Event>>;

/// The events of a C wait list.
///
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
    // SAFETY: the caller guarantees that the list points at `count` entries.
    let entries = unsafe { slice::from_raw_parts(list, count as usize) };
    if let Some(index) = entries.iter().position(Option::is_none) {
        refuse!(InvalidWaitList, "event {index} of the wait list's {count} is null");
    }
    // SAFETY: none is null, and `Some(reference)` has the representation of the reference.
    Ok(unsafe { slice::from_raw_parts(list.cast(), entries.len()) })
}
