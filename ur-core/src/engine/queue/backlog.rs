//! Commands that a queue holds back, because the host has a part in them or in what they wait for.
//!
//! One thread at a time runs a backlog: a caller that would block anyway, or a thread of the device's
//! [monitor](super::Monitor). If the next command cannot start, the backlog is parked and takes no
//! thread, until the command that it waits for resumes it. So an adapter only ever waits for work
//! that it has been given, and cannot deadlock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::dependencies::{Dependencies, Dependency};
use super::timeline::State;
use super::{Point, Tick, Timeline, Timing, Watcher};
use crate::adapter::{Command, Edge};
use crate::engine::driver::{Driver, DriverEvent};
use crate::engine::work::{Progress, Route, Stream, Work};
use crate::threads::gate;
use crate::threads::sync::MutexGuard;
use crate::types::error::Result;

struct HeldCommand {
    tick: Tick,
    work: Work<'static>,
    route: Route,
    /// Those that it has yet to follow, and the first failure among the others.
    dependencies: Dependencies,
    outcome: Result<()>,
    mark: bool,
    timing: Option<Arc<Timing>>,
}

#[derive(Default)]
pub(super) struct Backlog {
    commands: VecDeque<HeldCommand>,
    status: Status,
    /// Parked queues, by the tick of this one that they wait to see submitted.
    dependents: BTreeMap<Tick, Vec<Arc<Timeline>>>,
}

impl Backlog {
    /// Takes the dependencies.
    #[cold]
    pub(super) fn push(
        &mut self,
        tick: Tick,
        work: &Work<'_>,
        route: Route,
        dependencies: &mut Dependencies,
        mark: bool,
        timing: Option<Arc<Timing>>,
    ) {
        let (work, dependencies) = (work.to_owned(), std::mem::take(dependencies));
        self.commands.push_back(HeldCommand {
            tick,
            work,
            route,
            dependencies,
            outcome: Ok(()),
            mark,
            timing,
        });
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Status {
    /// No thread runs it, and nothing will resume it.
    #[default]
    Idle,
    /// A thread runs it, or the monitor will have one do so.
    Running,
    /// It will be resumed when what its first command waits for is submitted or complete.
    Parked,
}

/// Whether the thread that runs a backlog may wait for a device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blocking {
    Allowed,
    Forbidden,
}

/// Why a held command cannot start yet.
enum Obstacle {
    NotSubmitted(Point),
    NotComplete(Point),
}

impl Timeline {
    /// Sees to it that the backlog runs. Its commands up to `last` may run on this thread.
    pub(super) fn start_backlog(self: &Arc<Self>, last: Tick) {
        let mut state = self.state.lock();
        if state.backlog.status == Status::Idle {
            state.backlog.status = Status::Running;
            drop(state);
            self.run_backlog(Blocking::Allowed, |tick| tick <= last);
        }
    }

    /// Has the monitor run the backlog, if it is parked.
    pub(super) fn resume_backlog(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.backlog.status == Status::Parked {
            state.backlog.status = Status::Running;
            drop(state);
            self.monitor.run_soon(self);
        }
    }

    /// Locks the timeline once the adapter has been given `tick`.
    pub(super) fn lock_when_submitted(&self, tick: Tick) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        while state.submitted < tick {
            state = self.sleep(state);
        }
        state
    }

    /// Runs held commands for as long as `may_run` holds for their ticks, and leaves any others to the
    /// monitor. The caller has set the status to `Running`.
    pub(super) fn run_backlog(
        self: &Arc<Self>,
        blocking: Blocking,
        may_run: impl Fn(Tick) -> bool,
    ) {
        let _call = gate::enter();
        loop {
            let mut state = self.state.lock();
            let backlog = &mut state.backlog;
            let Some(mut command) = backlog.commands.pop_front_if(|next| may_run(next.tick)) else {
                if backlog.commands.is_empty() {
                    backlog.status = Status::Idle;
                } else {
                    drop(state);
                    self.monitor.run_soon(self);
                }
                return;
            };
            drop(state);
            if let Some(obstacle) = self.follow_dependencies(&mut command, blocking) {
                return self.park(command, obstacle);
            }
            self.run(command);
        }
    }

    fn park(self: &Arc<Self>, command: HeldCommand, obstacle: Obstacle) {
        let mut state = self.state.lock();
        state.backlog.commands.push_front(command);
        state.backlog.status = Status::Parked;
        drop(state);
        match obstacle {
            Obstacle::NotComplete(Point { timeline, tick }) => {
                timeline.watch(tick, Watcher::Backlog(Arc::clone(self)));
            }
            Obstacle::NotSubmitted(Point { timeline, tick }) => {
                let mut other = timeline.state.lock();
                if other.submitted < tick {
                    return other
                        .backlog
                        .dependents
                        .entry(tick)
                        .or_default()
                        .push(Arc::clone(self));
                }
                drop(other);
                self.resume_backlog();
            }
        }
    }

    /// Puts the command after its dependencies, as far as that takes no wait that is forbidden.
    /// Even a command that fails follows them all: later work counts on that.
    fn follow_dependencies(
        self: &Arc<Self>,
        command: &mut HeldCommand,
        blocking: Blocking,
    ) -> Option<Obstacle> {
        let must_poll = blocking == Blocking::Forbidden;
        // Work that the host has a part in waits for the queue, and so for all that the queue awaits.
        let waits_for_queue = command.route == Route::Host || self.state.lock().finishing > 0;
        while let Some(Dependency { point, .. }) = command.dependencies.0.last() {
            let is_same_device = Arc::ptr_eq(&point.timeline.driver, &self.driver);
            if !point.timeline.is_submitted(point.tick) {
                return Some(Obstacle::NotSubmitted(point.clone()));
            }
            if must_poll && (waits_for_queue || !is_same_device) && !point.poll() {
                return Some(Obstacle::NotComplete(point.clone()));
            }
            let dependency = command.dependencies.0.pop()?;
            let outcome = self.follow(command.tick, dependency, is_same_device);
            if command.outcome.is_ok() {
                command.outcome = outcome;
            }
        }
        let previous = command.tick - 1;
        let is_busy = must_poll && waits_for_queue && !self.poll(previous);
        is_busy.then(|| Obstacle::NotComplete(Point::new(self, previous)))
    }

    /// Puts `tick` after a submitted command: on the device if it can, and else by waiting here.
    fn follow(&self, tick: Tick, mut dependency: Dependency, is_same_device: bool) -> Result<()> {
        let point = &dependency.point;
        if is_same_device && !point.is_complete() {
            if dependency.marker.is_none() {
                dependency.marker = point.timeline.marker_if_submitted(point.tick);
            }
            let mut state = self.lock_to_submit();
            if dependency.marker.is_some() && self.wait_on_device(&dependency).is_ok() {
                let failure = dependency.failure();
                state.device_waits.push_back((tick, dependency));
                return failure.map_or(Ok(()), Err);
            }
        }
        dependency.point.wait();
        dependency.failure().map_or(Ok(()), Err)
    }

    /// Runs a command that has followed its dependencies.
    fn run(self: &Arc<Self>, command: HeldCommand) {
        let HeldCommand { tick, work, outcome, mark, timing, .. } = command;
        drop(self.lock_to_submit());
        let outcome = outcome
            .and_then(|()| self.failure(tick).map_or_else(|| self.driver.check_alive(), Err))
            .and_then(|()| self.run_timed(tick, &work, timing.as_deref()));
        if outcome.is_err() {
            // Parts of the work may be in flight.
            let earlier = self.synchronize();
            self.advance(self.state.lock(), tick - 1, earlier);
        }
        // Once the tick is complete the program may exit, so the work's memory is freed first.
        drop(work);
        let mut state = self.state.lock();
        if let Err(error) = &outcome {
            self.native.recover();
            self.fail_from(&mut state, tick, error.clone());
        }
        let is_in_flight = matches!(outcome, Ok(Progress::Submitted));
        let is_time_to_poll = self.set_submitted(&mut state, tick, mark && is_in_flight);
        let dependents = state.backlog.dependents.remove(&tick).unwrap_or_default();
        let is_watched = state.watchers.first_tick().is_some_and(|watched| watched <= tick);
        if is_in_flight {
            drop(state);
        } else {
            self.advance(state, tick, Ok(()));
        }
        dependents.iter().for_each(Self::resume_backlog);
        if is_watched {
            self.monitor.poll_soon(self);
        }
        if is_in_flight && is_time_to_poll {
            self.catch_up();
        }
    }

    fn run_timed(&self, tick: Tick, work: &Work<'_>, timing: Option<&Timing>) -> Result<Progress> {
        let run = || {
            let progress = work.run(self)?;
            let Some(counts) = work.counts() else { return Ok(progress) };
            self.copy_counts(&mut self.lock_to_submit(), tick, &counts)?;
            Ok(Progress::Submitted)
        };
        let Some(timing) = timing else { return run() };
        let stamp = |edge| {
            let _state = self.state.lock();
            timing.stamp(self, edge);
        };
        stamp(Edge::Start);
        let outcome = run();
        stamp(Edge::End);
        // The last timestamp is still in flight.
        outcome.map(|_| Progress::Submitted)
    }
}

impl Stream for Timeline {
    fn driver(&self) -> &Driver {
        &self.driver
    }

    fn submit(&self, command: Command<'_>) -> Result<()> {
        self.submit_locked(&mut self.lock_to_submit(), command)
    }

    fn synchronize(&self) -> Result<()> {
        let _waiting = gate::enter_to_wait();
        self.native.finish().inspect_err(|error| self.driver.note(error))
    }

    fn record_event(&self) -> Result<DriverEvent> {
        self.record(&mut self.state.lock())
    }

    fn wait_for_event(&self, event: DriverEvent) -> Result<()> {
        let _waiting = gate::enter_to_wait();
        event.wait()?;
        self.state.lock().spare_events.push_back(event);
        Ok(())
    }
}
