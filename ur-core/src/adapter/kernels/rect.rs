//! The choice of a copy kernel, and its launches.

use bytemuck::{Pod, Zeroable};

use super::{Launch, Tuning};
use crate::adapter::Shape;
use crate::types::error::Result;

/// The items that one thread moves: `DEPTH` in `transfer.c`.
const DEPTH: u32 = 4;
/// Keeps a launch's item numbers below 2^31, where [`Divisor`] is exact.
const LAUNCH_BYTES: u64 = 1 << 30;
/// Lets a kernel count from the first byte of each side in 32 bits, with room for a row's last word.
const LAUNCH_SPAN: u64 = (1 << 32) - 64;
/// Rows of this many words repay the bytewise ends of `copy_shifted`.
const SHIFTED_FROM_WORDS: u64 = 96;
const SHIFTED_KERNEL: usize = 6;

/// Division of any `n` below 2^31 as `(high_half(n * magic) + n) >> shift`, since GPUs have no
/// instruction for it.
#[derive(Clone, Copy)]
#[repr(C)]
struct Divisor {
    value: u32,
    magic: u32,
    shift: u32,
}

impl Divisor {
    fn new(value: u64) -> Self {
        let shift = value.next_power_of_two().trailing_zeros();
        let magic = (((1 << shift) - value) << 32) / value + 1;
        Self { value: value as u32, magic: magic as u32, shift }
    }
}

/// `struct Rect` of `transfer.c`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Parameters {
    source: [u64; 3],
    target: [u64; 3],
    columns: Divisor,
    height: Divisor,
    items: u32,
    width: u32,
}

// SAFETY: integers only, with no padding between or after them.
unsafe impl Zeroable for Parameters {}
// SAFETY: the fields are plain integers, with no padding between them.
unsafe impl Pod for Parameters {}

/// Carries out a copy of `shape` with one call of `launch` for each GiB or so. If a later one
/// fails it calls `abandon`, which must see to it that the earlier ones are not left in flight.
pub fn copy(
    shape: &Shape,
    tuning: Tuning,
    abandon: impl FnOnce(),
    mut launch: impl FnMut(Launch<'_>) -> Result<()>,
) -> Result<()> {
    let mut begun = false;
    let launched = shape.pieces(LAUNCH_BYTES).spanning(LAUNCH_SPAN).iter().try_for_each(
        |Shape { source, target, extent }| {
            let pitches =
                source.row_pitch | target.row_pitch | source.slice_pitch | target.slice_pitch;
            let word_bits =
                (extent.width | source.offset | target.offset | pitches | 16).trailing_zeros();
            let words = extent.width >> word_bits;
            let (kernel, columns) = if word_bits < 2 && words >= SHIFTED_FROM_WORDS {
                // A row that starts at a word's last byte touches this many of the target's words.
                (SHIFTED_KERNEL, (extent.width + 15).div_ceil(16))
            } else {
                (1 + word_bits as usize, words)
            };
            let items = columns * extent.rows();
            let parameters = Parameters {
                source: [source.offset, source.row_pitch, source.slice_pitch],
                target: [target.offset, target.row_pitch, target.slice_pitch],
                columns: Divisor::new(columns),
                height: Divisor::new(extent.height),
                items: items as u32,
                width: extent.width as u32,
            };
            crate::adapter::log(format_args!("by our kernel {:?}", super::NAMES[kernel]));
            launch(Launch {
                kernel,
                groups: items.div_ceil(u64::from(tuning.group_size * DEPTH)),
                group_size: tuning.group_size,
                parameters: bytemuck::bytes_of(&parameters),
            })
            .inspect(|()| begun = true)
        },
    );
    if launched.is_err() && begun {
        abandon();
    }
    launched
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn multiplying_divides_exactly(bits in 0..=30u32, seed: u64, n in 0..1u32 << 31) {
            let value = seed % (1 << bits) + 1;
            let Divisor { magic, shift, .. } = Divisor::new(value);
            let multiple = n - n % value as u32;
            for n in [n, multiple, multiple.saturating_sub(1), (1 << 31) - 1] {
                let high = ((u64::from(n) * u64::from(magic)) >> 32) as u32;
                prop_assert_eq!((high + n) >> shift, n / value as u32);
            }
        }
    }
}
