//! For each byte range of an allocation: the replicas on which it is current, and the commands that
//! last used it.
//!
//! An allocation that is used whole has one state, which is updated in place. A command on a part
//! splits it. Finished commands are forgotten and equal neighbours merge, so the number of ranges
//! follows the work in flight and not the history.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::partition::Partition;
use crate::engine::queue::{Point, Tick, Timeline};
use crate::types::error::{Error, Result};

/// The ranges that may be added, beyond a doubling, before finished commands are forgotten.
const COMPACTION_SLACK: usize = 64;

pub(crate) type Points = SmallVec<[Point; 2]>;

/// What is known of bytes that all have the same history.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct RangeState {
    /// The replicas that hold the bytes. There is none until the bytes are first written or zeroed.
    pub(crate) copies: SmallVec<[CurrentCopy; 2]>,
    /// Each queue's last read since the last write.
    readers: Points,
    /// Why the bytes are wrong although no command failed: a map's changes could not be enqueued.
    pub(crate) lost_write: Option<LostWrite>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct CurrentCopy {
    pub(crate) replica: usize,
    /// The write or migration that puts the bytes there. None once it is known to have succeeded.
    pub(crate) writer: Option<Point>,
    /// Whether that writer is the runtime's own zeroing or first upload.
    pub(crate) is_initializing: bool,
}

#[derive(Clone)]
pub(crate) struct LostWrite(pub(crate) Arc<Error>);

impl PartialEq for LostWrite {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl CurrentCopy {
    /// Why the bytes are not there after all, as far as is known.
    #[inline]
    pub(crate) fn failure(&self) -> Option<Error> {
        self.writer.as_ref()?.failure()
    }
}

impl RangeState {
    #[inline]
    pub(crate) fn copy_on(&self, replica: usize) -> Option<&CurrentCopy> {
        self.copies.iter().find(|copy| copy.replica == replica)
    }

    /// The copy on `replica`, unless it is stale or is known to be wrong.
    #[inline]
    pub(crate) fn sound_copy_on(&self, replica: usize) -> Option<&CurrentCopy> {
        self.copy_on(replica).filter(|copy| self.lost_write.is_none() && copy.failure().is_none())
    }

    /// Whether the bytes are sound on `replica` and only `timeline` has used them since they were
    /// written, so that a command there has nothing to wait for.
    #[inline(always)]
    pub(crate) fn is_private_to(&self, timeline: &Timeline, replica: usize) -> bool {
        let [CurrentCopy { replica: only, writer: Some(writer), .. }] = &self.copies[..] else {
            return false;
        };
        *only == replica
            && writer.is_on(timeline)
            && timeline.failure_count() == 0
            && self.lost_write.is_none()
            && self.readers.iter().all(|reader| reader.is_on(timeline))
    }

    #[inline]
    fn writers(&self) -> impl Iterator<Item = &Point> {
        self.copies.iter().filter_map(|copy| copy.writer.as_ref())
    }

    /// The commands that a writer must follow. When they are complete, so is every earlier use.
    #[inline]
    pub(crate) fn users(&self) -> impl Iterator<Item = &Point> {
        self.writers().chain(&self.readers)
    }

    #[inline(always)]
    pub(crate) fn record_read(&mut self, timeline: &Arc<Timeline>, tick: Tick) {
        match self.readers.iter_mut().find(|reader| reader.is_on(timeline)) {
            Some(reader) => reader.tick = tick,
            None => self.add_reader(Point::new(timeline, tick)),
        }
    }

    fn add_reader(&mut self, reader: Point) {
        self.readers.retain(|reader| !reader.is_complete());
        self.readers.push(reader);
    }

    #[inline(always)]
    pub(crate) fn record_write(&mut self, replica: usize, timeline: &Arc<Timeline>, tick: Tick) {
        match &mut self.copies[..] {
            // This spares the common case the reference counts.
            [CurrentCopy { replica: only, writer: Some(writer), is_initializing: false }]
                if writer.is_on(timeline) && self.lost_write.is_none() =>
            {
                (*only, writer.tick) = (replica, tick);
                if !self.readers.is_empty() {
                    self.readers.clear();
                }
            }
            _ => self.replace_writer(replica, Point::new(timeline, tick)),
        }
    }

    fn replace_writer(&mut self, replica: usize, writer: Point) {
        self.copies.clear();
        self.copies.push(CurrentCopy { replica, writer: Some(writer), is_initializing: false });
        self.readers.clear();
        self.lost_write = None;
    }

    pub(crate) fn record_initialization(
        &mut self,
        replica: usize,
        timeline: &Arc<Timeline>,
        tick: Tick,
    ) {
        self.replace_writer(replica, Point::new(timeline, tick));
        self.copies[0].is_initializing = true;
    }

    /// The zeroing or first upload, if that is the last write of the bytes and may not have ended.
    pub(crate) fn initializer(&self) -> Option<&Point> {
        self.copies.iter().find(|copy| copy.is_initializing)?.writer.as_ref()
    }

    /// Whether the bytes are still to be zeroed or uploaded. They are again if that has failed.
    pub(crate) fn is_unwritten(&self) -> bool {
        let has_failed = self.initializer().is_some_and(|point| point.failure().is_some());
        self.lost_write.is_none() && (self.copies.is_empty() || has_failed)
    }

    /// Adds a copy. It counts among the users, so a writer waits until its source has been read.
    pub(crate) fn record_migration(
        &mut self,
        replica: usize,
        timeline: &Arc<Timeline>,
        tick: Tick,
    ) {
        self.copies.retain(|copy| copy.replica != replica);
        let position = self.copies.partition_point(|copy| copy.replica < replica);
        let writer = Some(Point::new(timeline, tick));
        self.copies.insert(position, CurrentCopy { replica, writer, is_initializing: false });
    }

    fn forget_finished(&mut self) {
        self.readers.retain(|reader| !reader.is_complete());
        for copy in &mut self.copies {
            copy.writer.take_if(|writer| writer.is_complete() && writer.failure().is_none());
            copy.is_initializing &= copy.writer.is_some();
        }
    }
}

pub(crate) struct Ranges {
    size: u64,
    /// The state of every byte, while `parts` is empty.
    whole: RangeState,
    /// Otherwise they cover the allocation.
    parts: Partition<RangeState>,
    /// The weight of `parts` at which the next compaction happens.
    compact_at: usize,
}

impl Ranges {
    pub(super) fn new(size: u64) -> Self {
        let (whole, parts) = Default::default();
        Self { size, whole, parts, compact_at: COMPACTION_SLACK }
    }

    /// Whether all of `range` has one state, and that passes `test`.
    #[inline(always)]
    pub(crate) fn is_uniformly(
        &self,
        range: &Range<u64>,
        test: impl Fn(&RangeState) -> bool,
    ) -> bool {
        if self.parts.is_empty() {
            return test(&self.whole);
        }
        let (state, end) = self.parts.get(range.start);
        range.end <= end && test(state)
    }

    /// Whether a command of `timeline` on `range` would be the first on a part, while that queue's last
    /// command on the whole may still be running.
    #[inline(always)]
    pub(crate) fn is_first_split(&self, range: &Range<u64>, timeline: &Timeline) -> bool {
        let is_running = |user: &Point| user.is_on(timeline) && !user.is_complete();
        self.parts.is_empty() && *range != (0..self.size) && self.whole.users().any(is_running)
    }

    /// Calls `visit` with each run of `range` that has one state, in order.
    #[inline]
    pub(crate) fn try_for_each(
        &self,
        range: &Range<u64>,
        mut visit: impl FnMut(Range<u64>, &RangeState) -> Result<()>,
    ) -> Result<()> {
        if self.parts.is_empty() {
            return visit(range.clone(), &self.whole);
        }
        let mut start = range.start;
        while start < range.end {
            let (state, end) = self.parts.get(start);
            visit(start..end.min(range.end), state)?;
            start = end;
        }
        Ok(())
    }

    /// As `try_for_each`, for a visitor that cannot fail.
    pub(crate) fn for_each(
        &self,
        range: &Range<u64>,
        mut visit: impl FnMut(Range<u64>, &RangeState),
    ) {
        let _ = self.try_for_each(range, |part, state| {
            visit(part, state);
            Ok(())
        });
    }

    /// Applies `change` to the state of every byte in `range`.
    #[inline(always)]
    pub(crate) fn update(&mut self, range: &Range<u64>, change: impl Fn(&mut RangeState)) {
        let in_place = if self.parts.is_empty() {
            (*range == (0..self.size)).then_some(&mut self.whole)
        } else {
            self.parts.exact_mut(range)
        };
        match in_place {
            Some(state) => change(state),
            None => self.update_parts(range, &change),
        }
    }

    fn update_parts(&mut self, range: &Range<u64>, change: &dyn Fn(&mut RangeState)) {
        if self.parts.is_empty() {
            self.parts.cover(self.size, mem::take(&mut self.whole));
        }
        self.parts.update(range, |state| {
            state.forget_finished();
            change(state);
        });
        // This happens once for each doubling of the parts, so its cost for each command is constant.
        if self.parts.weight() >= self.compact_at {
            self.parts.rebuild(RangeState::forget_finished);
            self.compact_at = 2 * self.parts.weight() + COMPACTION_SLACK;
        }
        if let Some(state) = self.parts.take_single() {
            self.whole = state;
        }
    }

    /// Each queue's last unfinished command on `range`, in the order of the timelines' numbers.
    pub(crate) fn unfinished_users(&self, range: &Range<u64>) -> Points {
        let mut users = Points::new();
        self.for_each(range, |_, state| {
            users.extend(state.users().filter(|user| !user.is_complete()).cloned());
        });
        users.sort_unstable_by_key(|user| (user.timeline.number, std::cmp::Reverse(user.tick)));
        users.dedup_by_key(|user| user.timeline.number);
        users
    }
}
