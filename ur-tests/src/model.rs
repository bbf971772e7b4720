//! The expected results of rect commands, and random test data. The model is plain loops that share no
//! code with the runtime, so a bug in the runtime's arithmetic cannot hide in both.

use std::fmt;
use std::ops::Range;

use ur_core::Rect;

pub(crate) const KIB: usize = 1 << 10;
pub(crate) const MIB: usize = 1 << 20;

/// Random bytes, in which a shifted, missing or repeated run shows.
pub(crate) fn noise(size: usize, seed: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed as u64).fill(&mut bytes);
    bytes
}

/// A width in bytes, a height and a depth.
pub(crate) type Region = [usize; 3];

/// The source or the target of a rect, in bytes. A pitch of zero means tightly packed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Side {
    pub(crate) origin: [usize; 3],
    pub(crate) row: usize,
    pub(crate) slice: usize,
}

pub(crate) const fn side(origin: [usize; 3], row: usize, slice: usize) -> Side {
    Side { origin, row, slice }
}

impl Side {
    pub(crate) const PACKED: Self = side([0; 3], 0, 0);

    /// The row pitch and slice pitch, with zeros replaced by the packed values.
    pub(crate) fn pitches(self, [width, height, _]: Region) -> (usize, usize) {
        let row = if self.row == 0 { width } else { self.row };
        (row, if self.slice == 0 { row * height } else { self.slice })
    }

    /// The byte range of each row, in order.
    pub(crate) fn rows(self, region: Region) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let ([x, y, z], [width, height, depth]) = (self.origin, region);
        let (row, slice) = self.pitches(region);
        (z..z + depth).flat_map(move |z| {
            (y..y + height).map(move |y| z * slice + y * row + x).map(move |at| at..at + width)
        })
    }

    /// The byte range from the start of the first row to the end of the last.
    pub(crate) fn span(self, region: Region) -> Range<usize> {
        let (first, last) = (self.rows(region).next(), self.rows(region).next_back());
        first.map_or(0, |row| row.start)..last.map_or(0, |row| row.end)
    }

    /// The same side, this many bytes further on.
    pub(crate) fn moved(mut self, bytes: usize) -> Self {
        self.origin[0] += bytes;
        self
    }

    /// Whether the rect ends within the pitches that are given, as the typed API demands.
    pub(crate) fn stays_within_pitches(self, region @ [width, height, _]: Region) -> bool {
        let ([x, y, _], (row, _)) = (self.origin, self.pitches(region));
        (self.row == 0 || x + width <= self.row)
            && (self.slice == 0 || x + (y + height - 1) * row + width <= self.slice)
    }

    /// This side as the runtime's `Rect` over `memory`.
    pub(crate) fn of<M>(self, memory: M) -> Rect<M> {
        let [x, y, z] = self.origin;
        Rect::new(memory).at(x, y, z).row_pitch(self.row).slice_pitch(self.slice)
    }
}

/// The geometry of a rect command.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) source: Side,
    pub(crate) target: Side,
    pub(crate) region: Region,
}

pub(crate) const fn shape(source: Side, target: Side, region: Region) -> Shape {
    Shape { source, target, region }
}

impl Shape {
    /// The source's rows, one after another.
    pub(crate) fn gather(self, source: &[u8]) -> Vec<u8> {
        let mut packed = Vec::with_capacity(self.region.iter().product());
        self.source.rows(self.region).for_each(|row| packed.extend_from_slice(&source[row]));
        packed
    }

    /// Writes packed rows to the target's rows.
    pub(crate) fn scatter(self, packed: &[u8], target: &mut [u8]) {
        for (row, bytes) in self.target.rows(self.region).zip(packed.chunks(self.region[0])) {
            target[row].copy_from_slice(bytes);
        }
    }

    /// Whether some byte is on both sides, if they lie in one buffer.
    pub(crate) fn overlaps(self) -> bool {
        let mut read = vec![false; self.end()];
        self.source.rows(self.region).for_each(|row| read[row].fill(true));
        self.target.rows(self.region).any(|row| read[row].contains(&true))
    }

    /// Whether the typed API takes both sides. If not, only the handle entry points do.
    pub(crate) fn stays_within_pitches(self) -> bool {
        [self.source, self.target].iter().all(|side| side.stays_within_pitches(self.region))
    }

    /// The size of the smallest buffer that holds both sides.
    pub(crate) fn end(self) -> usize {
        self.source.span(self.region).end.max(self.target.span(self.region).end)
    }

    /// A small random shape. These occur too: pitches of zero, gaps, and origins beyond their pitches.
    pub(crate) fn random(rng: &mut fastrand::Rng, widest: usize) -> Self {
        let region = [rng.usize(1..=widest), rng.usize(1..6), rng.usize(1..4)];
        let mut random_side = || {
            let row = if rng.u8(..4) == 0 { 0 } else { region[0] + rng.usize(..2 * widest) };
            let rows = if rng.bool() { 0 } else { region[1] + rng.usize(..4) };
            let origin = [rng.usize(..3 * widest), rng.usize(..7), rng.usize(..3)];
            side(origin, row, rows * row.max(region[0]))
        };
        shape(random_side(), random_side(), region)
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} (pitches {}, {})", self.origin, self.row, self.slice)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} from {} to {}", self.region, self.source, self.target)
    }
}
