//! Whether a rect shares a byte with a range or with another rect, exactly.

use std::ops::Range;

use super::{Extent, Layout};

/// The bytes that one side of a command touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Footprint {
    pub(crate) layout: Layout,
    pub(crate) extent: Extent,
}

impl Footprint {
    #[inline]
    pub(crate) fn linear(offset: u64, size: u64) -> Self {
        let extent = Extent { width: size, height: 1, depth: 1 };
        Self { layout: Layout::packed(offset, extent), extent }
    }

    pub(crate) fn span(self) -> Range<u64> {
        self.layout.span(self.extent)
    }

    /// Whether any of its bytes lies in `range`. Takes constant time.
    pub(crate) fn meets(self, range: &Range<u64>) -> bool {
        self.first_byte_from(range.start).is_some_and(|byte| byte < range.end)
    }

    fn first_byte_from(self, position: u64) -> Option<u64> {
        let Self { layout, extent } = self;
        let span = self.span();
        if span.is_empty() || position >= span.end {
            return None;
        }
        let Some(inside) = position.checked_sub(span.start) else { return Some(span.start) };
        let (z, in_slice) = (inside / layout.slice_pitch, inside % layout.slice_pitch);
        let (y, x) = (in_slice / layout.row_pitch, in_slice % layout.row_pitch);
        Some(if y < extent.height && x < extent.width {
            position
        } else if y + 1 < extent.height {
            layout.at(0, y + 1, z)
        } else {
            layout.at(0, 0, z + 1)
        })
    }

    /// Whether the same extent at `other` shares a byte with this one. Takes constant time for
    /// disjoint spans or equal pitches, and otherwise a step for each row.
    pub(crate) fn overlaps(self, other: Layout) -> bool {
        let Self { layout, extent } = self;
        let (ours, theirs) = (self.span(), other.span(extent));
        if ours.end <= theirs.start || theirs.end <= ours.start {
            return false;
        }
        if (layout.row_pitch, layout.slice_pitch) == (other.row_pitch, other.slice_pitch) {
            // They overlap if the distance is some whole slices and rows, each fewer than the
            // extent has, give or take less than a width.
            return remainders(
                layout.offset.abs_diff(other.offset),
                layout.slice_pitch,
                extent.depth,
            )
            .flat_map(|rest| remainders(rest, layout.row_pitch, extent.height))
            .any(|rest| rest < extent.width);
        }
        (0..extent.depth).any(|z| {
            (0..extent.height)
                .any(|y| self.meets(&(other.at(0, y, z)..other.at(extent.width, y, z))))
        })
    }
}

/// How far `distance` lies from the multiples of `pitch` on either side of it, of the first `count`.
fn remainders(distance: u64, pitch: u64, count: u64) -> impl Iterator<Item = u64> {
    let (steps, rest) = (distance / pitch, distance % pitch);
    [(steps, rest), (steps + 1, pitch - rest)]
        .into_iter()
        .filter_map(move |(steps, rest)| (steps < count).then_some(rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::types::geometry::tests::{moves, shapes};

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn overlap_agrees_with_comparing_every_byte(mut shape in shapes(), same_pitches: bool) {
            if same_pitches {
                shape.target = Layout { offset: shape.target.offset, ..shape.source };
            }
            let moves = moves(shape);
            let expected = moves.iter().any(|a| moves.iter().any(|b| a.0 == b.1));
            for shape in [shape, shape.simplified()] {
                let source = Footprint { layout: shape.source, extent: shape.extent };
                prop_assert_eq!(source.overlaps(shape.target), expected);
            }
        }

        #[test]
        fn meeting_a_range_agrees_with_comparing_every_byte(
            shape in shapes(), start in 0..400u64, size in 0..12u64,
        ) {
            let range = start..start + size;
            let expected = moves(shape).iter().any(|(byte, _)| range.contains(byte));
            let source = Footprint { layout: shape.source, extent: shape.extent };
            prop_assert_eq!(source.meets(&range), expected);
        }
    }
}
