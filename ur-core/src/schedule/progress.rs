//! Learning which commands of a timeline have ended, and which of them failed.
//!
//! A failure takes with it every later command that was enqueued before it came to light, since
//! any of them may have used its result. Commands enqueued afterwards check their inputs first.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::Tick;
use super::timeline::{Marker, State, Timeline};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Failures {
    ranges: Vec<(RangeInclusive<Tick>, Error)>,
    /// How many of them a `finish` has reported.
    reported: usize,
    /// The adapter's errors about ticks up to this one are on record already.
    recovered: Tick,
}

impl Failures {
    /// The first failure after the first `count`.
    #[inline]
    pub(super) fn since(&self, count: usize) -> Option<Error> {
        self.ranges.get(count).map(|(_, error)| error.clone())
    }

    fn of(&self, tick: Tick) -> Option<&Error> {
        self.ranges.iter().find(|(ticks, _)| ticks.contains(&tick)).map(|(_, error)| error)
    }
}

impl Timeline {
    #[inline]
    pub(crate) fn is_complete(&self, tick: Tick) -> bool {
        self.completed.load(Acquire) >= tick
    }

    #[inline]
    pub(crate) fn failure(&self, tick: Tick) -> Option<Error> {
        if self.failure_count.load(Acquire) == 0 {
            return None;
        }
        self.state.lock().failures.of(tick).cloned()
    }

    /// Waits for every command so far, and reports the first failure that no earlier call has.
    pub(crate) fn finish(&self) -> Result<()> {
        self.wait(self.tail());
        if self.failure_count.load(Acquire) > 0 {
            let failures = &mut self.state.lock().failures;
            let reported = std::mem::replace(&mut failures.reported, failures.ranges.len());
            if let Some(error) = failures.since(reported) {
                return Err(error);
            }
        }
        self.driver.check_alive()
    }

    /// Blocks until `tick` has ended, well or not.
    pub(crate) fn wait(&self, tick: Tick) {
        if self.is_complete(tick) {
            return;
        }
        let mut state = self.lock_when_submitted(tick);
        if self.is_complete(tick) {
            return;
        }
        // The adapter's `finish` is the cheaper way, but it waits for all that it has been given.
        let alone = state.submitted == self.tail() && !state.contended;
        if (!alone || state.marker_covering(tick).is_some())
            && let Ok(marker) = self.marker(&mut state, tick)
        {
            drop(state);
            return self.wait_for_marker(&marker);
        }
        let submitted = state.submitted;
        state.finishing += 1;
        drop(state);
        let outcome = self.native.finish();
        self.advance(submitted, outcome, |state| {
            state.finishing -= 1;
            self.wake_sleepers(state);
        });
    }

    fn wait_for_marker(&self, marker: &Marker) {
        if !self.is_complete(marker.tick) {
            self.advance(marker.tick, marker.event.wait(), |_| ());
        }
    }

    /// Whether `tick` has ended, asking the adapter if need be.
    pub(crate) fn poll(&self, tick: Tick) -> bool {
        if self.is_complete(tick) {
            return true;
        }
        let mut state = self.state.lock();
        if state.submitted < tick {
            return false;
        }
        let marker = self.marker(&mut state, tick);
        drop(state);
        match marker {
            Ok(marker) => self.poll_marker(&marker),
            // A queue that cannot mark would otherwise never be seen to end.
            Err(_) => {
                self.wait(tick);
                true
            }
        }
    }

    /// Catches up with the adapter, in at most two questions, so that memory and events are reused.
    pub(super) fn catch_up(&self) {
        let state = self.state.lock();
        let count = state.markers.len();
        let recent = state.markers.get(count.wrapping_sub(2)).cloned();
        let halfway = state.markers.get(count / 2).filter(|_| count > 4).cloned();
        drop(state);
        recent.iter().chain(&halfway).any(|marker| self.poll_marker(marker));
    }

    fn poll_marker(&self, marker: &Marker) -> bool {
        match marker.event.poll() {
            Ok(false) => return false,
            outcome => self.advance(marker.tick, outcome.map(drop), |_| ()),
        }
        true
    }

    /// Notes that the adapter is done with everything up to `tick`. Runs `first` under the lock.
    pub(super) fn advance(&self, tick: Tick, outcome: Result<()>, first: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        first(&mut state);
        if let Err(error) = outcome {
            self.adapter_failed(&mut state, tick, error);
        }
        // The device does not pass a failure on through a wait, so the core does, before anyone can
        // take these ticks for good. An entry stays in the list until it has been dealt with.
        while let Some((waiter, dependency)) = state.awaited.front().filter(|(at, _)| *at <= tick) {
            let (waiter, dependency) = (*waiter, dependency.clone());
            drop(state);
            let point = &dependency.point;
            let failure =
                dependency.marker.as_ref().filter(|_| dependency.must_succeed).and_then(|marker| {
                    point.timeline.wait_for_marker(marker);
                    point.failure()
                });
            state = self.state.lock();
            if let Some(error) = failure {
                self.fail_from(&mut state, waiter, error.passed_on("work on another queue"));
            }
            state.awaited.pop_front_if(|(at, front)| {
                (*at, front.point.tick, front.must_succeed)
                    == (waiter, point.tick, dependency.must_succeed)
                    && Arc::ptr_eq(&front.point.timeline, &point.timeline)
            });
        }
        // Before the commands count as complete, after which their owner may end the process.
        while let Some((at, timing, name)) = state.timed.pop_front_if(|(at, ..)| *at <= tick) {
            if let Some(trace) =
                self.trace.filter(|_| !name.is_empty() && state.failures.of(at).is_none())
            {
                drop(state);
                trace.add(self, at, &name, &timing);
                state = self.state.lock();
            }
        }
        if !self.is_complete(tick) {
            self.completed.store(tick, Release);
        }
        while let Some(marker) = state.markers.pop_front_if(|marker| marker.tick <= tick) {
            state.spare_events.push_back(marker.event);
        }
        // Dropping a kernel may wait for the device, or run a closure's destructors.
        while let Some(kept) = state.kept.pop_front_if(|(at, _)| *at <= tick) {
            drop(state);
            drop(kept);
            state = self.state.lock();
        }
    }

    /// Records that some command up to `tick` failed. Markers narrow down which.
    #[cold]
    fn adapter_failed(&self, state: &mut State, tick: Tick, error: Error) {
        self.driver.note(&error);
        if self.is_complete(tick) || tick <= state.failures.recovered {
            return;
        }
        let sound = state.markers.iter().take_while(|marker| {
            marker.tick <= state.failures.recovered
                || (marker.tick < tick && matches!(marker.event.poll(), Ok(true)))
        });
        let last_sound = sound.last().map_or(0, |marker| marker.tick);
        let first = last_sound.max(self.completed.load(Acquire)).max(state.failures.recovered) + 1;
        state.failures.recovered = state.submitted;
        self.native.recover();
        self.record_failure(state, first, error);
    }

    /// Fails `first` and every later command so far, unless `first` has failed already.
    #[cold]
    pub(super) fn fail_from(&self, state: &mut State, first: Tick, error: Error) {
        if state.failures.of(first).is_none() {
            self.record_failure(state, first, error);
        }
    }

    fn record_failure(&self, state: &mut State, first: Tick, error: Error) {
        state.failures.ranges.push((first..=self.tail(), error));
        self.failure_count.store(state.failures.ranges.len(), Release);
    }
}
