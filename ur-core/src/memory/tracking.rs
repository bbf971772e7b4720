//! An allocation's record: which replicas hold its bytes, who last used it, and its live maps.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{CallerMemory, Shadow};
use crate::error::refuse;
use crate::geometry::Footprint;
use crate::schedule::{Point, Tick, Timeline};
use crate::{Error, Result};

pub(crate) type Points = SmallVec<[Point; 4]>;

pub(crate) struct Tracking {
    /// For each replica that is current, the command that makes it so. None is in a new allocation.
    current: SmallVec<[Option<Point>; 1]>,
    /// Each queue's last read since the last write. A migration is a read.
    readers: Points,
    maps: Vec<LiveMap>,
    maps_made: u64,
    /// Whether one queue has had to wait for another over this memory. Commands on it are then
    /// marked at once, so that the next such wait covers no later work.
    pub(crate) shared: bool,
    /// Why the bytes are wrong although no command failed: a map's changes could not be enqueued.
    pub(crate) spoiled: Option<Error>,
}

#[derive(Clone)]
pub(crate) struct LiveMap {
    /// The key of a guard. A map made through a handle has none, and is found by its pointer.
    pub(crate) serial: Option<u64>,
    pub(crate) pointer: CallerMemory,
    pub(crate) range: Range<u64>,
    pub(crate) writes: bool,
    /// The memory behind `pointer`, unless that is the allocation's own.
    pub(crate) shadow: Option<Arc<Shadow>>,
}

#[derive(Clone, Copy)]
pub(crate) enum MapKey {
    Serial(u64),
    Pointer(CallerMemory),
}

impl Tracking {
    pub(super) fn new(replicas: usize) -> Self {
        Self {
            current: (0..replicas).map(|_| None).collect(),
            readers: Points::new(),
            maps: Vec::new(),
            maps_made: 0,
            shared: false,
            spoiled: None,
        }
    }

    /// The command that makes `replica` current, if one does.
    #[inline]
    pub(crate) fn origin(&self, replica: usize) -> Option<&Point> {
        self.current[replica].as_ref()
    }

    pub(crate) fn current(&self) -> impl Iterator<Item = (usize, &Point)> {
        self.current
            .iter()
            .enumerate()
            .filter_map(|(replica, point)| Some((replica, point.as_ref()?)))
    }

    /// The commands that a writer must follow. When they are complete, so is every earlier use.
    #[inline]
    pub(crate) fn users(&self) -> impl Iterator<Item = &Point> {
        self.current.iter().flatten().chain(self.readers.iter())
    }

    #[inline]
    pub(crate) fn record_read(&mut self, timeline: &Arc<Timeline>, tick: Tick) {
        if let Some(reader) = self.readers.iter_mut().find(|reader| reader.is_on(timeline)) {
            reader.tick = tick;
        } else {
            self.readers.retain(|reader| !reader.is_complete());
            self.readers.push(Point::new(timeline, tick));
        }
    }

    #[inline]
    pub(crate) fn record_write(&mut self, replica: usize, timeline: &Arc<Timeline>, tick: Tick) {
        for (index, origin) in self.current.iter_mut().enumerate() {
            match origin {
                _ if index != replica => *origin = None,
                Some(point) if point.is_on(timeline) => point.tick = tick,
                _ => *origin = Some(Point::new(timeline, tick)),
            }
        }
        self.readers.clear();
        self.spoiled = None;
    }

    pub(crate) fn record_migration(
        &mut self,
        replica: usize,
        timeline: &Arc<Timeline>,
        tick: Tick,
    ) {
        self.current[replica] = Some(Point::new(timeline, tick));
        self.record_read(timeline, tick);
    }

    /// Refuses a use of `footprint` that shares a byte with a live map, if either of them writes.
    #[inline]
    pub(crate) fn check_maps(&self, footprint: Footprint, writes: bool) -> Result<()> {
        let conflicts = |map: &&LiveMap| (writes || map.writes) && footprint.meets(&map.range);
        if let Some(LiveMap { range, writes: map_writes, .. }) = self.maps.iter().find(conflicts) {
            let verb = if writes { "written" } else { "read" };
            let purpose = if *map_writes { "writing" } else { "reading" };
            let span = footprint.span();
            refuse!(
                InvalidOperation,
                "bytes {span:?} cannot be {verb} while bytes {range:?} are mapped for {purpose}"
            );
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn is_mapped(&self) -> bool {
        !self.maps.is_empty()
    }

    pub(crate) fn next_serial(&mut self) -> u64 {
        self.maps_made += 1;
        self.maps_made
    }

    pub(crate) fn add_map(&mut self, map: LiveMap) {
        self.maps.push(map);
    }

    pub(crate) fn remove_map(&mut self, key: MapKey) -> Option<LiveMap> {
        let found = self.maps.iter().rposition(|map| match key {
            MapKey::Serial(serial) => map.serial == Some(serial),
            MapKey::Pointer(pointer) => map.serial.is_none() && map.pointer == pointer,
        });
        Some(self.maps.remove(found?))
    }
}
