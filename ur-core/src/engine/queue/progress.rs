//! Learning which commands of a timeline have ended, and which of them failed.
//!
//! A timeline learns of progress when a thread waits or asks, and every 128 commands. It publishes
//! `completed` only once the outcome of every command up to there is on record.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use smallvec::SmallVec;

use super::timeline::{Marker, State};
use super::{Tick, Timeline};
use crate::threads::sync::MutexGuard;
use crate::threads::{callbacks, contain_panic, gate};
use crate::types::error::{Error, Result};

impl Timeline {
    #[inline]
    pub(crate) fn is_complete(&self, tick: Tick) -> bool {
        self.completed.load(Acquire) >= tick
    }

    #[inline]
    pub(crate) fn failure(&self, tick: Tick) -> Option<Error> {
        self.failures.of(tick)
    }

    /// The number of failures that have come to light so far.
    #[inline]
    pub(crate) fn failure_count(&self) -> usize {
        self.failures.count()
    }

    /// Waits for every command so far, and reports the first failure that no earlier call has.
    pub(crate) fn finish(self: &Arc<Self>) -> Result<()> {
        self.wait(self.tail());
        self.failures.take_unreported().map_or_else(|| self.driver.check_alive(), Err)
    }

    /// Blocks until `tick` has ended, well or not.
    pub(crate) fn wait(self: &Arc<Self>, tick: Tick) {
        if !self.is_complete(tick) {
            let _waiting = gate::enter_to_wait();
            self.wait_for_submitted(self.lock_when_submitted(tick), tick);
        }
    }

    /// As `wait`, for a tick that the adapter has been given.
    pub(super) fn wait_for_submitted<'a>(&'a self, mut state: MutexGuard<'a, State>, tick: Tick) {
        if self.is_complete(tick) {
            return;
        }
        // The adapter's `finish` is the cheaper way, but it waits for all that it has been given.
        let is_alone = state.submitted == self.tail() && !state.is_contended;
        if (!is_alone || state.marker_covering(tick).is_some())
            && let Ok(marker) = self.marker(&mut state, tick)
        {
            drop(state);
            let outcome = marker.event.wait();
            return self.advance(self.state.lock(), marker.tick, outcome);
        }
        let submitted = state.submitted;
        state.finishing += 1;
        drop(state);
        let outcome = self.native.finish();
        state = self.state.lock();
        state.finishing -= 1;
        self.wake_sleepers(&state);
        self.advance(state, submitted, outcome);
    }

    /// Whether `tick` has ended, asking the adapter if need be.
    pub(crate) fn poll(&self, tick: Tick) -> bool {
        if self.is_complete(tick) {
            return true;
        }
        let _call = gate::enter();
        let mut state = self.state.lock();
        if state.submitted < tick {
            return false;
        }
        match self.marker(&mut state, tick) {
            Ok(marker) => {
                drop(state);
                self.poll_marker(&marker)
            }
            // A queue that cannot record a marker would otherwise never be seen to end.
            Err(_) => {
                self.wait_for_submitted(state, tick);
                true
            }
        }
    }

    /// Catches up with the adapter, in at most two polls, so that memory and events are reused.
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
            outcome => self.advance(self.state.lock(), marker.tick, outcome.map(drop)),
        }
        true
    }

    /// Notes that the adapter is done with everything up to `tick`, with this outcome.
    ///
    /// A device does not pass a failure on through a wait, so the queues that these commands waited
    /// for advance first. Such a chain can be thousands of queues long, hence the explicit stack.
    pub(super) fn advance<'a>(
        &'a self,
        state: MutexGuard<'a, State>,
        tick: Tick,
        outcome: Result<()>,
    ) {
        let mut stack = SmallVec::<[(Arc<Self>, Tick); 4]>::new();
        let mut unknown = self.try_advance(state, tick, outcome);
        loop {
            let outcome = match unknown {
                Some((timeline, marker)) => {
                    stack.push((timeline, marker.tick));
                    marker.event.wait()
                }
                None if stack.pop().is_some() => Ok(()),
                None => return,
            };
            let (timeline, tick) = stack.last().map_or((self, tick), |(other, at)| (other, *at));
            unknown = timeline.try_advance(timeline.state.lock(), tick, outcome);
        }
    }

    /// Advances to `tick`, or returns a marker of another queue whose outcome must be known first.
    fn try_advance<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        tick: Tick,
        outcome: Result<()>,
    ) -> Option<(Arc<Self>, Marker)> {
        if let Err(error) = outcome {
            self.record_adapter_failure(&mut state, tick, error);
        }
        while let Some((waiter, dependency)) = state.device_waits.front()
            && *waiter <= tick
        {
            let other = &dependency.point.timeline;
            if !other.is_complete(dependency.must_succeed)
                && let Some(marker) = &dependency.marker
            {
                return Some((Arc::clone(other), marker.clone()));
            }
            if let Some(error) = dependency.failure() {
                let waiter = *waiter;
                self.fail_from(&mut state, waiter, error);
            }
            state.device_waits.pop_front();
        }
        self.check_counts(&mut state, tick);
        // The trace is written before the commands count as complete, as the program may then exit.
        while let Some(timed) = state.timed.pop_front_if(|timed| timed.tick <= tick) {
            if let Some(trace) = self.trace.filter(|_| self.failure(timed.tick).is_none()) {
                drop(state);
                trace.add_command(self, &timed);
                state = self.state.lock();
            }
        }
        // For the same reason, their callbacks become due first.
        let has_callbacks = state.watchers.make_callbacks_due(self, tick);
        // Other code may destroy the program that it has lent as soon as any thread sees them complete.
        while state.borrowers.pop_front_if(|(last, _)| *last <= tick).is_some() {}
        if !self.is_complete(tick) {
            self.completed.store(tick, Release);
        }
        while let Some(marker) = state.markers.pop_front_if(|marker| marker.tick <= tick) {
            state.spare_events.push_back(marker.event);
        }
        // Dropping a kernel may wait for the device, or run a closure's destructors.
        while let Some(kept) = state.kept.pop_front_if(|(last, _)| *last <= tick) {
            drop(state);
            contain_panic(|| drop(kept));
            state = self.state.lock();
        }
        drop(state);
        if has_callbacks {
            callbacks::start();
        }
        None
    }

    /// Records that some command up to `tick` failed. The markers narrow down which.
    #[cold]
    fn record_adapter_failure(&self, state: &mut State, tick: Tick, error: Error) {
        self.driver.note(&error);
        if self.is_complete(tick) || tick <= state.recovered {
            return;
        }
        let sound = state.markers.iter().take_while(|marker| {
            marker.tick <= state.recovered
                || (marker.tick < tick && matches!(marker.event.poll(), Ok(true)))
        });
        let last_sound = sound.last().map_or(0, |marker| marker.tick);
        let first = last_sound.max(self.completed.load(Acquire)).max(state.recovered) + 1;
        state.recovered = state.submitted;
        self.native.recover();
        self.record_failure(state, first, error);
    }

    /// Fails `first` and every later command so far, unless `first` has failed already.
    #[cold]
    pub(super) fn fail_from(&self, state: &mut State, first: Tick, error: Error) {
        if self.failure(first).is_none() {
            self.record_failure(state, first, error);
        }
    }

    /// Takes the state to show that the lock is held, so that no command is pushed meanwhile.
    fn record_failure(&self, _: &mut State, first: Tick, error: Error) {
        let error = error.with_label("queue", self.label.as_deref());
        self.failures.add(first..self.tail() + 1, error);
    }
}
