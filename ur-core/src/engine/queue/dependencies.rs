//! The commands of other queues that one command must follow. Queues run in order, so only the
//! latest of each queue's is kept.

use std::sync::Arc;

use smallvec::SmallVec;

use super::timeline::Marker;
use super::{Point, Tick, Timeline};
use crate::types::error::{Error, Result};

/// The entries that fit without an allocation, and that `add` searches for one to merge with.
const INLINE: usize = 8;

pub(super) struct Dependency {
    pub(super) point: Point,
    /// The last command of that queue whose failure is the dependent's too, or 0. A writer only needs
    /// an earlier reader out of the way.
    ///
    /// One tick stands for all the earlier ones: none had failed when it was added, and a failure
    /// takes with it every command that was enqueued before it came to light.
    pub(super) must_succeed: Tick,
    /// What the device can wait for. Without a marker, the host has to wait.
    pub(super) marker: Option<Marker>,
}

impl Dependency {
    /// The error that the dependent command gets, as far as is known.
    pub(super) fn failure(&self) -> Option<Error> {
        let error = self.point.timeline.failure(self.must_succeed)?;
        Some(error.passed_on("work on another queue"))
    }

    fn merge(&mut self, tick: Tick, must_succeed: Tick) {
        self.point.tick = self.point.tick.max(tick);
        self.must_succeed = self.must_succeed.max(must_succeed);
    }
}

#[derive(Default)]
pub(crate) struct Dependencies(pub(super) SmallVec<[Dependency; INLINE]>);

impl Dependencies {
    /// Adds a command of another queue whose result is needed, and says whether it is unfinished.
    pub(crate) fn add_input(&mut self, point: &Point) -> Result<bool> {
        let is_unfinished = self.add(point, point.tick);
        match point.failure() {
            Some(error) => Err(error.passed_on("work on another queue")),
            None => Ok(is_unfinished),
        }
    }

    /// Adds one that only has to end first, and says whether it is unfinished.
    pub(crate) fn add_hazard(&mut self, point: &Point) -> bool {
        self.add(point, 0)
    }

    fn add(&mut self, point: &Point, must_succeed: Tick) -> bool {
        if point.is_complete() {
            return false;
        }
        let mut recent = self.0.iter_mut().rev().take(INLINE);
        match recent.find(|known| known.point.is_on(&point.timeline)) {
            Some(known) => known.merge(point.tick, must_succeed),
            None => self.0.push(Dependency { point: point.clone(), must_succeed, marker: None }),
        }
        true
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// Finds a marker for each that the device of `timeline` can wait for, and says whether that is all of them.
    #[cold]
    pub(super) fn find_markers(&mut self, timeline: &Timeline) -> bool {
        if self.0.len() > INLINE {
            self.0.sort_unstable_by_key(|dependency| dependency.point.timeline.number);
            self.0.dedup_by(|next, kept| {
                let is_same = next.point.is_on(&kept.point.timeline);
                if is_same {
                    kept.merge(next.point.tick, next.must_succeed);
                }
                is_same
            });
        }
        for Dependency { point, marker, .. } in &mut self.0 {
            timeline.inherit_foreign(point);
            if Arc::ptr_eq(&point.timeline.driver, &timeline.driver) {
                *marker = point.timeline.marker_if_submitted(point.tick);
            }
        }
        self.0.iter().all(|dependency| dependency.marker.is_some())
    }
}
