//! An allocation's live maps. Every command is checked against them, by byte range, in time that
//! grows with the logarithm of their number.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;

use crate::engine::work::{HostBuffer, HostPointer};
use crate::types::error::{Result, refuse};
use crate::types::geometry::Footprint;

/// The host memory that a map shows.
#[derive(Clone)]
pub(crate) enum MapMemory {
    /// The replica itself.
    Direct(HostPointer),
    /// The caller's memory that the buffer wraps.
    Wrapped(HostPointer),
    /// A copy that the map owns.
    Copy(Arc<HostBuffer>),
}

impl MapMemory {
    pub(crate) fn start(&self) -> HostPointer {
        match self {
            Self::Direct(start) | Self::Wrapped(start) => *start,
            Self::Copy(buffer) => buffer.start(),
        }
    }
}

pub(crate) struct LiveMap {
    pub(crate) range: Range<u64>,
    pub(crate) writes: bool,
    pub(crate) memory: MapMemory,
}

/// Names a live map of one allocation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct MapId {
    /// The pointer by which a C caller ends the map, or None if a guard does.
    address: Option<usize>,
    serial: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Mapped {
    /// By so many maps.
    ForReading(usize),
    ForWriting,
}

#[derive(Default)]
pub(crate) struct Maps {
    mapped: RangeMap<u64, Mapped>,
    live: BTreeMap<MapId, LiveMap>,
    last_serial: u64,
}

impl Maps {
    /// Whether no byte is mapped.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.mapped.is_empty()
    }

    /// Refuses a use of `footprint` that shares a byte with a live map, if either of them writes.
    pub(crate) fn check(&self, footprint: Footprint, writes: bool) -> Result<()> {
        let span = footprint.span();
        for (range, &mapped) in self.mapped.overlapping(&span) {
            if (writes || mapped == Mapped::ForWriting) && footprint.meets(range) {
                let verb = if writes { "written" } else { "read" };
                let purpose = if mapped == Mapped::ForWriting { "writing" } else { "reading" };
                refuse!(
                    InvalidOperation,
                    "bytes {span:?} cannot be {verb} while bytes {range:?} are mapped for {purpose}"
                );
            }
        }
        Ok(())
    }

    pub(crate) fn overlaps(&self, range: &Range<u64>) -> bool {
        !range.is_empty() && self.mapped.overlaps(range)
    }

    /// Adds a map that has passed [`check`](Self::check). Without a guard, it is found by its pointer.
    pub(crate) fn add(&mut self, map: LiveMap, has_guard: bool) -> MapId {
        self.change(&map.range, |mapped| match mapped {
            _ if map.writes => Some(Mapped::ForWriting),
            Some(Mapped::ForReading(count)) => Some(Mapped::ForReading(count + 1)),
            _ => Some(Mapped::ForReading(1)),
        });
        self.last_serial += 1;
        let address = (!has_guard).then(|| map.memory.start().0.addr());
        let id = MapId { address, serial: self.last_serial };
        self.live.insert(id, map);
        id
    }

    /// The latest map without a guard that starts at `pointer`.
    pub(crate) fn find(&self, pointer: HostPointer) -> Option<MapId> {
        let id = |serial| MapId { address: Some(pointer.0.addr()), serial };
        self.live.range(id(0)..=id(u64::MAX)).next_back().map(|(id, _)| *id)
    }

    /// Begins to end a map. Its bytes stay mapped until it is [released](Self::release) or put back.
    pub(crate) fn take(&mut self, id: MapId) -> Option<LiveMap> {
        self.live.remove(&id)
    }

    pub(crate) fn put_back(&mut self, id: MapId, map: LiveMap) {
        self.live.insert(id, map);
    }

    pub(crate) fn release(&mut self, map: &LiveMap) {
        self.change(&map.range, |mapped| match mapped {
            Some(Mapped::ForReading(count @ 2..)) => Some(Mapped::ForReading(count - 1)),
            _ => None,
        });
    }

    fn change(&mut self, range: &Range<u64>, change: impl Fn(Option<Mapped>) -> Option<Mapped>) {
        if range.is_empty() {
            return;
        }
        let clip = |part: &Range<u64>| part.start.max(range.start)..part.end.min(range.end);
        let mapped = self.mapped.overlapping(range).map(|(part, how)| (clip(part), Some(*how)));
        let parts: Vec<_> = mapped.chain(self.mapped.gaps(range).map(|gap| (gap, None))).collect();
        for (part, before) in parts {
            match change(before) {
                Some(after) => self.mapped.insert(part, after),
                None => self.mapped.remove(part),
            }
        }
    }
}
