//! Fills and copies, as the driver's own commands within their limits.
//!
//! A large transfer is appended in several pieces. If a later piece fails, the error says that a part of
//! the command has run.

use std::ptr::null_mut;

use level_zero_sys::{self as ze, ze_command_list_handle_t as List};
use ur_core::adapter::{Copy, Extent, Fill, Layout, Memory, Shape, downcast};
use ur_core::{Error, ErrorKind, Result};

use crate::device::Engines;
use crate::driver::call_and_log;
use crate::memory::Mem;

/// The most bytes that one command spans. A region's numbers have 32 bits, and Intel's driver has
/// also computed offsets in 32 bits.
const LONGEST_SPAN: u64 = 1 << 30;

/// The driver fills with patterns whose length is a power of two, up to its limit. The
/// specification says nothing of alignment, so none is assumed to work but the pattern's own.
pub(crate) fn takes_fill(engines: Engines, fill: &Fill<'_>) -> bool {
    let length = fill.pattern.len();
    length.is_power_of_two()
        && length <= engines.longest_pattern
        && fill.offset.is_multiple_of(length as u64)
}

/// Calls `append` with each piece of one command.
fn append_pieces<T>(
    pieces: impl Iterator<Item = T>,
    append: impl Fn(T) -> Result<()>,
) -> Result<()> {
    pieces.enumerate().try_for_each(|(index, piece)| {
        append(piece).map_err(|error| if index > 0 { error.after_partial_run() } else { error })
    })
}

/// # Safety
///
/// No other thread uses the list. The core has validated `fill`, and keeps its memory until it
/// completes.
pub(crate) unsafe fn fill(list: List, fill: &Fill<'_>) -> Result<()> {
    let (target, pattern) = (downcast::<Mem>(fill.target)?, fill.pattern);
    append_pieces((0..fill.size).step_by(LONGEST_SPAN as usize), |done| {
        let (start, size) =
            (target.at(fill.offset + done), LONGEST_SPAN.min(fill.size - done) as usize);
        let (bytes, length) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the range is part of the fill's, and the driver copies the pattern in the call.
        unsafe {
            call_and_log!(zeCommandListAppendMemoryFill(
                list,
                start,
                bytes,
                length,
                size,
                null_mut(),
                0,
                null_mut()
            ))
        }
    })
}

/// # Safety
///
/// No other thread uses the list. The core has validated `copy`, and keeps its memory until it
/// completes.
#[rustfmt::skip]
pub(crate) unsafe fn copy(list: List, copy: &Copy<'_>) -> Result<()> {
    let (Memory::Mem(source), Memory::Mem(target)) = (copy.source, copy.target) else {
        return Err(Error::new(ErrorKind::Unsupported, "the adapter copies only its own memory"));
    };
    let (source, target) = (downcast::<Mem>(source)?, downcast::<Mem>(target)?);
    append_pieces(copy.shape.pieces(LONGEST_SPAN).spanning(LONGEST_SPAN).iter(), |piece| {
        let Shape { extent: Extent { width, height, depth }, .. } = piece;
        let (from, to) = (source.at(piece.source.offset), target.at(piece.target.offset));
        // A pitch that the piece never steps by may not fit, so it becomes the tightest one.
        let pitches = |side: Layout| {
            let row = if height > 1 { side.row_pitch } else { width };
            (row as u32, if depth > 1 { side.slice_pitch } else { row * height } as u32)
        };
        let ((from_row, from_slice), (to_row, to_slice)) = (pitches(piece.source), pitches(piece.target));
        let [width, height, depth] = [width, height, depth].map(|number| number as u32);
        let region = &ze::ze_copy_region_t { width, height, depth, ..Default::default() };
        // SAFETY: the bytes on both sides are part of the copy's.
        unsafe {
            if piece.is_linear() {
                call_and_log!(zeCommandListAppendMemoryCopy(list, to, from, width as usize, null_mut(), 0, null_mut()))
            } else {
                call_and_log!(zeCommandListAppendMemoryCopyRegion(
                    list, to, region, to_row, to_slice, from, region, from_row, from_slice,
                    null_mut(), 0, null_mut(),
                ))
            }
        }
    })
}
