//! The rules that a command must meet, for the typed API and the handle entry points alike.
//! Everything here counts bytes, in checked arithmetic. What comes out is simplified, and is the
//! only way to the scheduler.

mod launch;

use std::fmt;
use std::sync::Arc;

pub(crate) use launch::{CheckedLaunch, launch};

use crate::Result;
use crate::error::refuse;
use crate::geometry::{Extent, Footprint, Layout, Shape};
use crate::memory::{Allocation, CallerMemory};

/// A range of an allocation that is known to lie inside it.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    allocation: &'a Arc<Allocation>,
    offset: u64,
    size: u64,
}

impl<'a> Span<'a> {
    #[inline]
    pub(crate) fn whole(allocation: &'a Arc<Allocation>) -> Self {
        Self { allocation, offset: 0, size: allocation.size() }
    }

    /// A part of this span, which errors call `role`.
    #[inline]
    pub(crate) fn part(self, role: &str, offset: u64, size: u64) -> Result<Self> {
        if offset.checked_add(size).is_none_or(|end| end > self.size) {
            let (end, has) = (u128::from(offset) + u128::from(size), self.size);
            refuse!(
                InvalidSize,
                "the {role} ends at byte {end}, but its buffer has {has} (offset {offset}; size {size})"
            );
        }
        Ok(Self { offset: self.offset + offset, size, ..self })
    }

    #[inline]
    pub(crate) fn allocation(self) -> &'a Arc<Allocation> {
        self.allocation
    }

    #[inline]
    pub(crate) fn offset(self) -> u64 {
        self.offset
    }

    #[inline]
    pub(crate) fn size(self) -> u64 {
        self.size
    }
}

/// What one side of a copy reads or writes.
#[derive(Clone, Copy)]
pub(crate) enum Side<'a> {
    Buffer(Span<'a>),
    /// Host memory, and its size.
    Caller(CallerMemory, u64),
}

impl<'a> Side<'a> {
    #[inline]
    pub(crate) fn allocation(self) -> Option<&'a Allocation> {
        match self {
            Self::Buffer(span) => Some(span.allocation),
            Self::Caller(..) => None,
        }
    }

    #[inline]
    fn offset_and_size(self) -> (u64, u64) {
        match self {
            Self::Buffer(span) => (span.offset, span.size),
            Self::Caller(_, size) => (0, size),
        }
    }
}

/// A fill that has passed. Its pattern is its own shortest period.
#[non_exhaustive]
pub(crate) struct CheckedFill<'a> {
    pub(crate) target: Span<'a>,
    pub(crate) pattern: &'a [u8],
}

#[inline]
pub(crate) fn fill<'a>(target: Span<'a>, pattern: &'a [u8]) -> Result<CheckedFill<'a>> {
    let (size, length) = (target.size, pattern.len() as u64);
    if length == 0 {
        refuse!(InvalidSize, "the pattern is empty");
    }
    let rest = if length.is_power_of_two() { size & (length - 1) } else { size % length };
    if rest != 0 {
        refuse!(
            InvalidSize,
            "the target's {size} bytes are no whole number of {length}-byte patterns"
        );
    }
    Ok(CheckedFill { target, pattern: period(pattern) })
}

/// The shortest prefix of which `pattern` is a whole number of copies.
#[inline]
fn period(mut pattern: &[u8]) -> &[u8] {
    let repeats = |pattern: &[u8], step: usize| {
        pattern[0] == pattern[step] && pattern[step..] == pattern[..pattern.len() - step]
    };
    while pattern.len().is_multiple_of(2) && repeats(pattern, pattern.len() / 2) {
        pattern = &pattern[..pattern.len() / 2];
    }
    let mut unfactored = pattern.len() >> pattern.len().trailing_zeros();
    let mut factor = 3;
    while unfactored > 1 {
        if factor * factor > unfactored {
            factor = unfactored;
        }
        while unfactored.is_multiple_of(factor) {
            unfactored /= factor;
            if repeats(pattern, pattern.len() / factor) {
                pattern = &pattern[..pattern.len() / factor];
            }
        }
        factor += 2;
    }
    pattern
}

/// A copy that has passed. Its shape counts from the start of each allocation, and may be empty.
#[non_exhaustive]
pub(crate) struct CheckedCopy<'a> {
    pub(crate) source: Side<'a>,
    pub(crate) target: Side<'a>,
    pub(crate) shape: Shape,
}

/// A copy of all of `source` to all of `target`.
#[inline]
pub(crate) fn copy<'a>(source: Side<'a>, target: Side<'a>) -> Result<CheckedCopy<'a>> {
    let ((from, size), (to, room)) = (source.offset_and_size(), target.offset_and_size());
    if size != room {
        refuse!(InvalidSize, "the source has {size} bytes, but the target has {room}");
    }
    if same_allocation(source, target) && from.abs_diff(to) < size {
        refuse!(
            Overlap,
            "the source and the target overlap in one buffer (source offset {from}; target offset {to}; size {size})"
        );
    }
    Ok(CheckedCopy { source, target, shape: Shape::linear(from, to, size) })
}

#[inline]
fn same_allocation(source: Side<'_>, target: Side<'_>) -> bool {
    matches!((source.allocation(), target.allocation()), (Some(a), Some(b)) if std::ptr::eq(a, b))
}

/// One side of a rect copy as the caller gave it. A pitch of zero means tightly packed.
#[derive(Clone, Copy)]
pub(crate) struct RectSide<'a> {
    pub(crate) side: Side<'a>,
    pub(crate) origin: [u64; 3],
    pub(crate) row_pitch: u64,
    pub(crate) slice_pitch: u64,
}

pub(crate) fn copy_rect<'a>(
    source: RectSide<'a>,
    target: RectSide<'a>,
    region: [u64; 3],
) -> Result<CheckedCopy<'a>> {
    let [width, height, depth] = region;
    if region.contains(&0) {
        refuse!(InvalidSize, "the region is empty (region {width}x{height}x{depth})");
    }
    let shape = Shape {
        source: source.layout("source", region)?,
        target: target.layout("target", region)?,
        extent: Extent { width, height, depth },
    }
    .simplified();
    let read = Footprint { layout: shape.source, extent: shape.extent };
    if same_allocation(source.side, target.side) && read.overlaps(shape.target) {
        let (from, to) = (Numbers(source, region), Numbers(target, region));
        refuse!(Overlap, "the source {from} and the target {to} overlap in one buffer");
    }
    Ok(CheckedCopy { source: source.side, target: target.side, shape })
}

impl RectSide<'_> {
    pub(crate) fn layout(self, role: &str, region: [u64; 3]) -> Result<Layout> {
        let ([x, y, z], [width, height, depth]) = (self.origin, region);
        let numbers = Numbers(self, region);
        let row_pitch = if self.row_pitch == 0 { width } else { self.row_pitch };
        if row_pitch < width {
            refuse!(InvalidSize, "the {role}'s row pitch is below the width {numbers}");
        }
        let Some(rows) = row_pitch.checked_mul(height) else {
            refuse!(
                InvalidSize,
                "a slice of the {role} has more bytes than 64 bits count {numbers}"
            );
        };
        let slice_pitch = if self.slice_pitch == 0 { rows } else { self.slice_pitch };
        if slice_pitch < rows {
            refuse!(
                InvalidSize,
                "the {role}'s slice pitch is below the {rows} bytes of its rows {numbers}"
            );
        }
        if slice_pitch != rows && !slice_pitch.is_multiple_of(row_pitch) {
            refuse!(
                InvalidSize,
                "the {role}'s slice pitch is no multiple of its row pitch {numbers}"
            );
        }
        let offset_of = |x: u64, y: u64, z: u64| {
            x.checked_add(y.checked_mul(row_pitch)?)?.checked_add(z.checked_mul(slice_pitch)?)
        };
        let Some((start, end)) = offset_of(x, y, z).and_then(|start| {
            Some((start, start.checked_add(offset_of(width, height - 1, depth - 1)?)?))
        }) else {
            refuse!(InvalidSize, "the {role} ends beyond what 64 bits count {numbers}");
        };
        let (base, size) = self.side.offset_and_size();
        if end > size {
            let memory = if self.side.allocation().is_some() { "buffer" } else { "host memory" };
            refuse!(
                InvalidSize,
                "the {role} ends at byte {end}, but its {memory} has {size} {numbers}"
            );
        }
        Ok(Layout { offset: base + start, row_pitch, slice_pitch })
    }
}

/// One side's numbers and the region, as errors show them.
struct Numbers<'a>(RectSide<'a>, [u64; 3]);

impl fmt::Display for Numbers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(RectSide { origin: [x, y, z], row_pitch, slice_pitch, .. }, [w, h, d]) = self;
        write!(f, "(origin {x},{y},{z}; region {w}x{h}x{d}; row pitch {row_pitch}")?;
        if *slice_pitch != 0 {
            write!(f, "; slice pitch {slice_pitch}")?;
        }
        f.write_str(")")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::period;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn a_pattern_shrinks_to_its_shortest_period(
            unit in prop::collection::vec(0..2u8, 1..16), copies in 1..50usize,
        ) {
            let pattern = unit.repeat(copies);
            let shortest = (1..=pattern.len())
                .find(|&n| pattern.chunks(n).all(|chunk| chunk == &pattern[..n]));
            prop_assert_eq!(Some(period(&pattern).len()), shortest);
        }
    }
}
