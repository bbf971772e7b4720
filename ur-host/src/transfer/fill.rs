//! Repeating a pattern with whole cache lines.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use ur_core::adapter::MAX_PATTERN;

use super::lines::{self, LINE};

#[derive(Clone, Copy)]
pub(super) struct Fill {
    start: *mut u8,
    length: usize,
    pattern: [MaybeUninit<u8>; MAX_PATTERN],
}

impl Fill {
    #[inline]
    pub(super) fn new(start: *mut u8, pattern: &[u8]) -> Self {
        let mut fill =
            Self { start, length: pattern.len(), pattern: [MaybeUninit::uninit(); MAX_PATTERN] };
        fill.pattern[..pattern.len()].write_copy_of_slice(pattern);
        fill
    }

    /// Fills the bytes in `range`, counted from the fill's start.
    ///
    /// # Safety
    ///
    /// They are writable. A streaming fill is followed by [`lines::fence`].
    #[inline]
    pub(super) unsafe fn run(&self, range: Range<usize>, streaming: bool) {
        // SAFETY: `new` set this many bytes.
        let pattern = unsafe { self.pattern[..self.length].assume_init_ref() };
        // SAFETY: every store below lies within `range`.
        unsafe {
            let (target, size) = (self.start.add(range.start), range.len());
            match pattern {
                &[byte] if !streaming => ptr::write_bytes(target, byte, size),
                _ if range == (0..pattern.len()) => {
                    ptr::copy_nonoverlapping(pattern.as_ptr(), target, size)
                }
                _ => repeat(pattern, range.start % pattern.len(), target, size, streaming),
            }
        }
    }
}

/// Writes `size` bytes of the endless pattern, from its byte `phase` on.
unsafe fn repeat(pattern: &[u8], phase: usize, target: *mut u8, size: usize, streaming: bool) {
    let length = pattern.len();
    // A line that starts anywhere in the pattern can be read from here in one piece.
    let mut table = [0; MAX_PATTERN + LINE];
    table[..length].copy_from_slice(pattern);
    let mut known = length;
    while known < length + LINE {
        let more = known.min(length + LINE - known);
        table.copy_within(..more, known);
        known += more;
    }
    let head = target.align_offset(LINE).min(size);
    let (lines, tail) = ((size - head) / LINE, (size - head) % LINE);
    // SAFETY: the head, the lines and the tail add up to the caller's `size` bytes.
    unsafe {
        ptr::copy_nonoverlapping(table[phase..].as_ptr(), target, head);
        lines::repeat_lines(
            &table[..length + LINE],
            (phase + head) % length,
            target.add(head),
            lines,
            streaming,
        );
        let last = &table[(phase + size - tail) % length..];
        ptr::copy_nonoverlapping(last.as_ptr(), target.add(size - tail), tail);
    }
}
