//! A rect copy on the calling thread.

use std::mem::MaybeUninit;
use std::ptr;

use super::Shape;

/// From about this width on, `memcpy` uses the processor's string move.
const STRING_MOVES: usize = 2048;

/// Copies `shape` between two pieces of host memory, touching no byte outside its rows.
///
/// # Safety
///
/// The shape's bytes are readable from `source` and writable from `target`, and none is in both.
pub unsafe fn copy_rows(source: *const u8, target: *mut u8, shape: &Shape) {
    let width = shape.extent.width as usize;
    // A call to `memcpy` costs more than a narrow row, which one or two fixed-size moves cover.
    // SAFETY: each arm's moves stay within a row of that width, and the caller guarantees the rows.
    unsafe {
        match width {
            0 => {}
            1 => each_row(source, target, shape, |from, to| block::<1>(from, to)),
            2 => each_row(source, target, shape, |from, to| block::<2>(from, to)),
            3 => each_row(source, target, shape, |from, to| ends::<2>(from, to, width)),
            4 => each_row(source, target, shape, |from, to| block::<4>(from, to)),
            5..8 => each_row(source, target, shape, |from, to| ends::<4>(from, to, width)),
            8 => each_row(source, target, shape, |from, to| block::<8>(from, to)),
            9..16 => each_row(source, target, shape, |from, to| ends::<8>(from, to, width)),
            // One move for 16 bytes would run beyond the caches at half the speed, on an AMD EPYC.
            16..=32 => each_row(source, target, shape, |from, to| ends::<16>(from, to, width)),
            33..=64 => each_row(source, target, shape, |from, to| ends::<32>(from, to, width)),
            65..STRING_MOVES => each_row(source, target, shape, |from, to| {
                ptr::copy_nonoverlapping(from, to, width)
            }),
            _ => each_row(source, target, shape, |from, to| wide(from, to, width)),
        }
    }
}

/// As [`copy_rows`], for a target that this thread will not read soon. Where the processor can, wide rows
/// are stored around its caches, so that no line is first read, and a device finds none of them there.
///
/// # Safety
///
/// The shape's bytes are readable from `source` and writable from `target`, and none is in both.
pub unsafe fn stream_rows(source: *const u8, target: *mut u8, shape: &Shape) {
    #[cfg(target_arch = "x86_64")]
    if shape.extent.width >= x86::NARROWEST && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature, and the caller guarantees that both sides hold the shape.
        return unsafe { x86::stream_rows(source, target, shape) };
    }
    // SAFETY: the caller guarantees that both sides hold the shape, with no byte in both.
    unsafe { copy_rows(source, target, shape) }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_loadu_si256, _mm256_stream_si256};
    use std::ptr;

    use super::{Shape, each_row};

    /// In a narrower row, the ends that fill no whole line outweigh the gain.
    pub(super) const NARROWEST: u64 = 4096;
    const LINE: usize = 64;

    #[target_feature(enable = "avx2")]
    pub(super) unsafe fn stream_rows(source: *const u8, target: *mut u8, shape: &Shape) {
        let width = shape.extent.width as usize;
        each_row(source, target, shape, |from, to| {
            let head = to.addr().wrapping_neg() % LINE;
            let tail = width - (width - head) % LINE;
            // SAFETY: the head, the aligned lines and the tail add up to one of the caller's rows.
            unsafe {
                ptr::copy_nonoverlapping(from, to, head);
                for at in (head..tail).step_by(size_of::<__m256i>()) {
                    _mm256_stream_si256(to.add(at).cast(), _mm256_loadu_si256(from.add(at).cast()));
                }
                ptr::copy_nonoverlapping(from.add(tail), to.add(tail), width - tail);
            }
        });
        _mm_sfence();
    }
}

#[inline(always)]
fn each_row(source: *const u8, target: *mut u8, shape: &Shape, copy: impl Fn(*const u8, *mut u8)) {
    let shape = *shape;
    for z in 0..shape.extent.depth {
        let mut from = source.wrapping_add(shape.source.at(0, 0, z) as usize);
        let mut to = target.wrapping_add(shape.target.at(0, 0, z) as usize);
        for _ in 0..shape.extent.height {
            copy(from, to);
            from = from.wrapping_add(shape.source.row_pitch as usize);
            to = to.wrapping_add(shape.target.row_pitch as usize);
        }
    }
}

#[inline(always)]
unsafe fn block<const N: usize>(from: *const u8, to: *mut u8) {
    // SAFETY: the caller guarantees `N` bytes on each side, and a byte array needs no alignment.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

/// Copies the first `N` and the last `N` of `width` bytes.
#[inline(always)]
unsafe fn ends<const N: usize>(from: *const u8, to: *mut u8, width: usize) {
    // SAFETY: both blocks lie within the `width` bytes that the caller guarantees.
    unsafe {
        block::<N>(from, to);
        block::<N>(from.add(width - N), to.add(width - N));
    }
}

/// AMD's string move is twenty times slower where the target is just after the source within a page.
#[inline(always)]
unsafe fn wide(from: *const u8, to: *mut u8, width: usize) {
    const LINE: usize = 64;
    // SAFETY: each move lies within the `width` bytes that the caller guarantees.
    unsafe {
        if !(1..32).contains(&(to.addr().wrapping_sub(from.addr()) % 4096)) {
            return ptr::copy_nonoverlapping(from, to, width);
        }
        for at in (to.addr().wrapping_neg() % LINE..width - LINE).step_by(LINE) {
            block::<LINE>(from.add(at), to.add(at));
        }
        ends::<LINE>(from, to, width);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_row_is_exact_at_each_distance_within_a_page() {
        let before = (0..3 * 4096).map(|at| (at % 251) as u8).collect::<Vec<_>>();
        for (from, distance) in
            (0..64).flat_map(|from| (0..34).map(move |distance| (from, distance)))
        {
            let (to, width) = (from + 4096 + distance, STRING_MOVES + from * distance % 67);
            let (mut found, mut expected) = (before.clone(), before.clone());
            expected.copy_within(from..from + width, to);
            let (start, shape) =
                (found.as_mut_ptr(), Shape::linear(from as u64, to as u64, width as u64));
            // SAFETY: both ranges are within the vector, and apart.
            unsafe { copy_rows(start, start, &shape) };
            assert!(found == expected, "{width} bytes from {from} to {to}");
        }
    }
}
