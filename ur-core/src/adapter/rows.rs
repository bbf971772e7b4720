//! A rect copy on the calling thread.

use std::mem::MaybeUninit;
use std::ptr;

use super::Shape;

/// Copies `shape` between two pieces of host memory, touching no byte outside its rows.
///
/// # Safety
///
/// The shape's bytes are readable from `source` and writable from `target`, and none is in both.
pub unsafe fn copy_rows(source: *const u8, target: *mut u8, shape: &Shape) {
    let width = shape.extent.width as usize;
    // A call to `memcpy` costs more than a narrow row, which one or two fixed-size moves cover.
    // SAFETY: each arm's moves stay within a row of that width, and the caller vouches for the rows.
    unsafe {
        match width {
            1 => each_row(source, target, shape, |from, to| block::<1>(from, to)),
            2 => each_row(source, target, shape, |from, to| block::<2>(from, to)),
            3 => each_row(source, target, shape, |from, to| ends::<2>(from, to, width)),
            4 => each_row(source, target, shape, |from, to| block::<4>(from, to)),
            5..8 => each_row(source, target, shape, |from, to| ends::<4>(from, to, width)),
            8 => each_row(source, target, shape, |from, to| block::<8>(from, to)),
            9..16 => each_row(source, target, shape, |from, to| ends::<8>(from, to, width)),
            16 => each_row(source, target, shape, |from, to| block::<16>(from, to)),
            17..=32 => each_row(source, target, shape, |from, to| ends::<16>(from, to, width)),
            33..=64 => each_row(source, target, shape, |from, to| ends::<32>(from, to, width)),
            _ => each_row(source, target, shape, |from, to| {
                ptr::copy_nonoverlapping(from, to, width)
            }),
        }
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
    // SAFETY: the caller vouches for `N` bytes on each side, and a byte array needs no alignment.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

/// Copies `width` bytes, from `N` to twice that, as its first `N` and its last `N`.
#[inline(always)]
unsafe fn ends<const N: usize>(from: *const u8, to: *mut u8, width: usize) {
    // SAFETY: both blocks lie within the `width` bytes that the caller vouches for.
    unsafe {
        block::<N>(from, to);
        block::<N>(from.add(width - N), to.add(width - N));
    }
}
