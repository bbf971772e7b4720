//! A copy cut into smaller copies.

use super::{Extent, Layout, Shape};

/// The pieces of a [`Shape`]: whole slices where they fit, else whole rows, else parts of a row.
/// Any piece can be found from its index, so threads can share them out.
///
/// ```
/// use ur_core::adapter::{Extent, Layout, Shape};
///
/// let side = Layout { offset: 0, row_pitch: 64, slice_pitch: 256 };
/// let shape = Shape { source: side, target: side, extent: Extent { width: 16, height: 4, depth: 1 } };
/// assert!(shape.pieces(32).iter().map(|piece| piece.extent.height).eq([2, 2]));
/// ```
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
        Self::of_size(whole, largest)
    }

    /// Cuts further if need be, so that no side of a piece spans more than `bytes`, gaps included.
    /// A piece may still have a larger pitch, in a dimension of which it has only one.
    #[must_use]
    pub fn spanning(self, bytes: u64) -> Self {
        let Self { whole: whole @ Shape { source, target, extent }, largest, .. } = self;
        let row_pitch = source.row_pitch.max(target.row_pitch);
        let slice_pitch = source.slice_pitch.max(target.slice_pitch);
        let width = largest.width.min(bytes);
        let rows = if width < extent.width { 1 } else { (bytes - width) / row_pitch + 1 };
        let height = largest.height.min(rows);
        let slice = width + (height - 1) * row_pitch;
        let is_whole = (width, height) == (extent.width, extent.height);
        let depth = largest.depth.min(if is_whole { (bytes - slice) / slice_pitch + 1 } else { 1 });
        let cut = Extent { width, height, depth };
        if cut == largest { self } else { Self::of_size(whole, cut) }
    }

    fn of_size(whole: Shape, largest: Extent) -> Self {
        let extent = whole.extent;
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

    use crate::types::geometry::tests::{moves, shapes};

    proptest! {
        #[test]
        fn pieces_stay_small_and_move_each_byte_once(shape in shapes(), bytes in 1..80u64) {
            let pieces = shape.pieces(bytes);
            prop_assert!(pieces.iter().all(|piece| piece.extent.bytes() <= bytes));
            prop_assert_eq!(pieces.iter().flat_map(moves).collect::<Vec<_>>(), moves(shape));
        }

        #[test]
        fn pieces_keep_to_a_span(shape in shapes(), bytes in 1..200u64, span in 1..200u64) {
            let pieces = shape.pieces(bytes).spanning(span);
            for piece in pieces.iter() {
                let (moved, first) = (moves(piece), moves(piece)[0]);
                prop_assert!(moved.len() as u64 <= bytes);
                prop_assert!(moved.iter().all(|at| at.0 - first.0 < span && at.1 - first.1 < span));
            }
            prop_assert_eq!(pieces.iter().flat_map(moves).collect::<Vec<_>>(), moves(shape));
        }
    }
}
