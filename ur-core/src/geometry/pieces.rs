//! A copy cut into smaller copies.

use super::{Extent, Layout, Shape};

/// The pieces of a [`Shape`]: whole slices where they fit, else whole rows, else parts of a row.
/// Any piece can be found from its index, so threads can share them out.
#[derive(Clone, Copy, Debug)]
pub struct Pieces {
    whole: Shape,
    largest: Extent,
    across: u64,
    down: u64,
    count: u64,
}

impl Pieces {
    pub(super) fn new(whole: Shape, bytes: u64) -> Self {
        let extent = whole.extent;
        if extent.bytes() <= bytes {
            return Self { whole, largest: extent, across: 1, down: 1, count: 1 };
        }
        let largest = Extent {
            width: extent.width.min(bytes),
            height: (bytes / extent.width).clamp(1, extent.height),
            depth: (bytes / (extent.width * extent.height)).clamp(1, extent.depth),
        };
        let across = extent.width.div_ceil(largest.width);
        let down = extent.height.div_ceil(largest.height);
        let count = across * down * extent.depth.div_ceil(largest.depth);
        Self { whole, largest, across, down, count }
    }

    /// How many pieces there are: at least one.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The piece with this index, which is below [`count`](Self::count).
    pub fn get(&self, index: u64) -> Shape {
        let Self { whole, largest, across, down, count } = *self;
        if count == 1 {
            return whole;
        }
        let x = index % across * largest.width;
        let y = index / across % down * largest.height;
        let z = index / across / down * largest.depth;
        let moved = |side: Layout| Layout { offset: side.at(x, y, z), ..side };
        let extent = Extent {
            width: largest.width.min(whole.extent.width - x),
            height: largest.height.min(whole.extent.height - y),
            depth: largest.depth.min(whole.extent.depth - z),
        };
        Shape { source: moved(whole.source), target: moved(whole.target), extent }
    }

    /// Every piece, in order.
    pub fn iter(self) -> impl Iterator<Item = Shape> {
        (0..self.count).map(move |index| self.get(index))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::geometry::tests::{moves, shapes};

    proptest! {
        #[test]
        fn pieces_stay_small_and_move_each_byte_once(shape in shapes(), bytes in 1..80u64) {
            let pieces = shape.pieces(bytes);
            prop_assert!(pieces.iter().all(|piece| piece.extent.bytes() <= bytes));
            prop_assert_eq!(pieces.iter().flat_map(moves).collect::<Vec<_>>(), moves(shape));
        }
    }
}
