//! The launch of the `fill` kernel.

use bytemuck::{Pod, Zeroable};

use super::{Launch, Tuning};
use crate::adapter::{Fill, MAX_PATTERN};
use crate::types::error::Result;

/// The bytes by which the kernel's table repeats its pattern. A word may start at the pattern's last
/// byte, and is put together from five aligned 4-byte loads.
pub const TABLE_OVERHANG: usize = 20;
const TABLE_BYTES: usize = (MAX_PATTERN + TABLE_OVERHANG).next_multiple_of(8);

/// `struct Fill` of `transfer.c`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Parameters {
    offset: u64,
    words: u64,
    head: u32,
    tail: u32,
    tail_phase: u32,
    length: u32,
    lanes: u32,
    depth: u32,
    table: [u8; TABLE_BYTES],
}

// SAFETY: integers only, with no padding between or after them.
unsafe impl Zeroable for Parameters {}
// SAFETY: the fields are plain integers, with no padding between them.
unsafe impl Pod for Parameters {}

/// Carries out `fill` with one call of `launch`.
pub fn fill(
    fill: &Fill<'_>,
    tuning: Tuning,
    launch: impl FnOnce(Launch<'_>) -> Result<()>,
) -> Result<()> {
    let length = fill.pattern.len() as u32;
    let head = (fill.offset.wrapping_neg() % 16).min(fill.size);
    let words = (fill.size - head) / 16;
    let tail = (fill.size - head) % 16;
    // The words repeat after this many, so an item that steps by a multiple of it keeps its value.
    let period = length >> length.trailing_zeros().min(4);
    // Runs that are whole cache lines, or at least whole sectors, share none with their neighbours.
    let step = [8, 2, 1].map(|words| period * (words >> period.trailing_zeros()).max(1));
    let step = step.into_iter().find(|&step| step <= tuning.group_size).unwrap_or(period);
    let lanes = (tuning.group_size / step).max(1) * step;
    let mut parameters = Parameters {
        offset: fill.offset,
        words,
        head: head as u32,
        tail: tail as u32,
        tail_phase: ((fill.size - tail) % u64::from(length)) as u32,
        length,
        lanes,
        depth: tuning.fill_depth,
        table: [0; TABLE_BYTES],
    };
    let used = &mut parameters.table[..fill.pattern.len() + TABLE_OVERHANG];
    for (byte, value) in used.iter_mut().zip(fill.pattern.iter().cycle()) {
        *byte = *value;
    }
    crate::adapter::log("by our fill kernel");
    launch(Launch {
        kernel: 0,
        groups: words.div_ceil(u64::from(lanes * tuning.fill_depth)).max(1),
        group_size: tuning.group_size,
        parameters: bytemuck::bytes_of(&parameters),
    })
}
