//! The arithmetic of rects, in bytes. All of it assumes numbers that validation has accepted, so
//! that nothing overflows, rows are no wider than their pitch and slices no taller than theirs.

mod overlap;
mod pieces;

use std::ops::Range;

pub(crate) use overlap::Footprint;
pub use pieces::Pieces;

/// The size of a rect. No dimension is zero.
///
/// ```
/// let extent = ur_core::adapter::Extent { width: 16, height: 4, depth: 2 };
/// assert_eq!((extent.rows(), extent.bytes()), (8, 128));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// Bytes in a row.
    pub width: u64,
    /// Rows in a slice.
    pub height: u64,
    /// The number of slices.
    pub depth: u64,
}

impl Extent {
    /// The rows of all slices together.
    #[inline]
    pub fn rows(self) -> u64 {
        self.height * self.depth
    }

    /// The bytes inside the rect.
    #[inline]
    pub fn bytes(self) -> u64 {
        self.width * self.rows()
    }
}

/// Where one side of a copy lies in its memory.
///
/// ```
/// let layout = ur_core::adapter::Layout { offset: 8, row_pitch: 64, slice_pitch: 256 };
/// assert_eq!(layout.at(1, 2, 1), 8 + 1 + 128 + 256);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The offset of the rect's first byte.
    pub offset: u64,
    /// Bytes from one row to the next: at least the width.
    pub row_pitch: u64,
    /// Bytes from one slice to the next: a multiple of the row pitch that holds all the rows.
    pub slice_pitch: u64,
}

impl Layout {
    /// `extent` with no gaps, from `offset` on.
    #[inline]
    pub(crate) fn packed(offset: u64, extent: Extent) -> Self {
        Self { offset, row_pitch: extent.width, slice_pitch: extent.width * extent.height }
    }

    /// The offset of byte `x` in row `y` of slice `z`.
    #[inline]
    pub fn at(self, x: u64, y: u64, z: u64) -> u64 {
        self.offset + x + y * self.row_pitch + z * self.slice_pitch
    }

    /// From the first byte of `extent` to just after its last.
    #[inline]
    pub fn span(self, extent: Extent) -> Range<u64> {
        self.offset..self.at(extent.width, extent.height - 1, extent.depth - 1)
    }
}

/// The geometry of a copy. A linear copy is a rect of one row.
///
/// ```
/// use ur_core::adapter::{Extent, Layout, Shape};
///
/// let side = Layout { offset: 0, row_pitch: 64, slice_pitch: 256 };
/// let shape = Shape { source: side, target: side, extent: Extent { width: 16, height: 4, depth: 1 } };
/// assert!(!shape.is_linear());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// Where the bytes are read.
    pub source: Layout,
    /// Where they are written.
    pub target: Layout,
    /// The size of the rect on both sides.
    pub extent: Extent,
}

impl Shape {
    #[inline]
    pub(crate) fn linear(source: u64, target: u64, size: u64) -> Self {
        let extent = Extent { width: size, height: 1, depth: 1 };
        Self {
            source: Layout::packed(source, extent),
            target: Layout::packed(target, extent),
            extent,
        }
    }

    /// Whether this is one run of `extent.width` bytes on both sides.
    #[inline]
    pub fn is_linear(&self) -> bool {
        self.extent.height == 1 && self.extent.depth == 1
    }

    /// The same copy in the fewest dimensions: those that are contiguous on both sides merge.
    pub(crate) fn simplified(self) -> Self {
        let Self { mut source, mut target, mut extent } = self;
        for _ in 0..2 {
            let tight = source.row_pitch == extent.width && target.row_pitch == extent.width;
            if extent.height == 1 || tight {
                extent =
                    Extent { width: extent.width * extent.height, height: extent.depth, depth: 1 };
                source.row_pitch = source.slice_pitch;
                target.row_pitch = target.slice_pitch;
            }
        }
        if extent.rows() == 1 {
            return Self::linear(source.offset, target.offset, extent.width);
        }
        let even = |side: Layout| side.slice_pitch == side.row_pitch * extent.height;
        if extent.depth == 1 || (even(source) && even(target)) {
            extent = Extent { height: extent.rows(), depth: 1, ..extent };
            source.slice_pitch = source.row_pitch * extent.height;
            target.slice_pitch = target.row_pitch * extent.height;
        }
        Self { source, target, extent }
    }

    /// Cuts the copy into smaller ones of at most `bytes` each, where `bytes` is not zero.
    pub fn pieces(self, bytes: u64) -> Pieces {
        Pieces::new(self, bytes)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;

    use super::*;

    pub(crate) fn shapes() -> impl Strategy<Value = Shape> {
        let side = || (0..200u64, 0..4u64, 0..3u64);
        (1..9u64, 1..5u64, 1..5u64, side(), side()).prop_map(|(width, height, depth, a, b)| {
            let layout = |(offset, gap, spare_rows): (u64, u64, u64)| Layout {
                offset,
                row_pitch: width + gap * gap,
                slice_pitch: (width + gap * gap) * (height + spare_rows),
            };
            Shape { source: layout(a), target: layout(b), extent: Extent { width, height, depth } }
        })
    }

    /// Each byte's source and target, in order.
    pub(crate) fn moves(shape: Shape) -> Vec<(u64, u64)> {
        let mut moves = Vec::new();
        for z in 0..shape.extent.depth {
            for y in 0..shape.extent.height {
                for x in 0..shape.extent.width {
                    let at = |l: Layout| l.offset + z * l.slice_pitch + y * l.row_pitch + x;
                    moves.push((at(shape.source), at(shape.target)));
                }
            }
        }
        moves
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn simplifying_moves_the_same_bytes_and_keeps_the_pitch_rules(shape in shapes()) {
            let simple = shape.simplified();
            prop_assert_eq!(moves(simple), moves(shape));
            for side in [simple.source, simple.target] {
                prop_assert!(side.row_pitch >= simple.extent.width);
                prop_assert!(side.slice_pitch >= side.row_pitch * simple.extent.height);
                prop_assert_eq!(side.slice_pitch % side.row_pitch, 0);
            }
        }

        #[test]
        fn a_copy_without_gaps_becomes_linear(shape in shapes()) {
            let gapless = moves(shape).windows(2).all(|w| w[1] == (w[0].0 + 1, w[0].1 + 1));
            prop_assert_eq!(shape.simplified().is_linear(), gapless);
        }
    }
}
