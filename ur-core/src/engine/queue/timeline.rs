//! An adapter's queue, with numbered commands and markers between them.
//!
//! [`Timeline::push`] is the only way in. It submits a command at once if it can, and otherwise
//! holds it back in the backlog, along with every later command until the backlog is empty.

use std::collections::VecDeque;
use std::fmt;
use std::hint::cold_path;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::backlog::Backlog;
use super::counts::PendingCounts;
use super::dependencies::{Dependencies, Dependency};
use super::failures::Failures;
use super::foreign::ForeignEvents;
use super::trace::{Trace, TraceLabel, trace};
use super::watch::Watchers;
use super::{Monitor, Tick, Timing};
use crate::adapter::{self, Command, Edge, Valid, is_logging, log};
use crate::engine::driver::{Driver, DriverEvent};
use crate::engine::work::{Keep, Kept, Pages, Route, Work};
use crate::threads::gate::{self, Guarded};
use crate::threads::sync::atomic::AtomicU64;
use crate::threads::sync::{Condvar, Mutex, MutexGuard};
use crate::threads::{callbacks, exit};
use crate::types::error::{Error, Result};
use crate::types::info::{DeviceInfo, Features};

/// The commands that may be in flight on one queue before its producer waits.
const WINDOW: Tick = 1024;
/// A marker follows at least every this many commands, so that progress can be seen.
const MARK_INTERVAL: Tick = 128;

pub(crate) struct Timeline {
    pub(crate) driver: Arc<Driver>,
    pub(super) monitor: Arc<Monitor>,
    pub(super) native: Guarded<Box<dyn adapter::Queue>>,
    pub(super) state: Mutex<State>,
    /// Signals a rise of `State::submitted`, and the end of a native `finish`.
    changed: Condvar,
    /// The last tick given out. Written under the lock.
    tail: AtomicU64,
    /// Every command up to this one has ended, and any failure among them is on record. Written
    /// under the lock.
    pub(super) completed: AtomicU64,
    /// Added to under the lock.
    pub(super) failures: Failures,
    pub(super) foreign_events: ForeignEvents,
    pub(crate) pages: Pages,
    /// Tells it from every other timeline of the process.
    pub(crate) number: u64,
    pub(crate) label: Option<Arc<str>>,
    pub(super) origin: Origin,
    pub(super) trace: Option<&'static Trace>,
}

/// Where a timeline's native queue comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// The runtime made it, and it may serve another queue afterwards.
    Pooled,
    /// The runtime made it for one queue, which is profiled, traced or labelled.
    Dedicated,
    /// Other code made it, and may destroy it once our queue is dropped.
    Adopted,
    /// It stands for one event of other code's.
    ForeignEvent,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct TimelineOptions {
    pub(crate) profiling: bool,
    pub(crate) label: Option<Arc<str>>,
}

#[derive(Default)]
pub(super) struct State {
    /// The last tick that the adapter has been given. Later ones are in the backlog.
    pub(super) submitted: Tick,
    pub(super) markers: VecDeque<Marker>,
    last_marked: Tick,
    /// Used events, each of which can be recorded again once it has ended and is not shared.
    pub(super) spare_events: VecDeque<DriverEvent>,
    /// The waits that the device was given, each with the tick of the command that needs it.
    pub(super) device_waits: VecDeque<(Tick, Dependency)>,
    /// Kernels and graphs, each with the last tick that needs it.
    pub(super) kept: VecDeque<(Tick, Kept)>,
    /// Those that [borrow a program](Work::borrows_program), which go before their tick is complete.
    pub(super) borrowers: VecDeque<(Tick, Kept)>,
    pub(super) counts: VecDeque<PendingCounts>,
    pub(super) timed: VecDeque<TimedCommand>,
    pub(super) backlog: Backlog,
    pub(super) watchers: Watchers,
    /// The adapter's errors about ticks up to this one are on record already.
    pub(super) recovered: Tick,
    /// Threads inside the adapter's `finish`. Nothing is submitted meanwhile, because some drivers
    /// would wait for that too, for as long as another thread kept the queue busy.
    pub(super) finishing: u32,
    /// Whether a `finish` has ever held a command back. If so, waits use markers instead.
    pub(super) is_contended: bool,
    sleepers: u32,
}

/// An adapter's event that completes with `tick`.
#[derive(Clone)]
pub(super) struct Marker {
    pub(super) tick: Tick,
    pub(super) event: DriverEvent,
}

/// A command that is timed and has not ended.
pub(super) struct TimedCommand {
    pub(super) tick: Tick,
    pub(super) timing: Arc<Timing>,
    /// None if it is left out of the trace.
    pub(super) trace_label: Option<TraceLabel>,
}

/// What [`Timeline::push`] needs to know of a command, besides its work and its dependencies.
pub(crate) struct CommandInfo<'a> {
    /// Its name in logs and traces, unless it is a launch.
    pub(crate) name: &'a str,
    /// The labels of its buffers, for a trace.
    pub(crate) buffer_labels: &'a dyn Fn() -> Vec<Arc<str>>,
    /// Whether a marker is to follow it.
    pub(crate) mark: bool,
    pub(crate) timing: Option<&'a Arc<Timing>>,
    /// The queue's [count of failures](Timeline::failure_count) before the caller checked that the
    /// command's inputs are sound.
    pub(crate) known_failures: usize,
}

/// What `push` leaves for its caller to do once it holds no lock.
#[derive(Default)]
pub(crate) struct AfterUnlock {
    /// Why the command failed after a part of it had run.
    failure: Option<Error>,
    /// The backlog needs a runner, and the caller can run it up to this tick without blocking.
    run_backlog: Option<Tick>,
    poll: bool,
}

impl Timeline {
    /// Its commands can be timed if the options say so, or if the process is traced and the device
    /// has profiling.
    pub(crate) fn new(
        driver: &Arc<Driver>,
        monitor: &Arc<Monitor>,
        info: &DeviceInfo,
        TimelineOptions { profiling, label }: TimelineOptions,
    ) -> Result<Arc<Self>> {
        let trace = trace()?.filter(|_| info.features.contains(Features::PROFILING));
        let is_timed = profiling || trace.is_some();
        let native = if is_timed {
            driver.calibration().and_then(|_| driver.native.create_profiling_queue())
        } else {
            driver.native.create_queue()
        };
        let native = native.inspect_err(|error| driver.note(error))?;
        let origin = if is_timed || label.is_some() { Origin::Dedicated } else { Origin::Pooled };
        let timeline = Self { trace, label, ..Self::over(driver, monitor, native, origin) };
        trace.inspect(|trace| trace.add_track(&timeline));
        Ok(Arc::new(timeline))
    }

    pub(crate) fn adopted(
        driver: &Arc<Driver>,
        monitor: &Arc<Monitor>,
        native: Box<dyn adapter::Queue>,
    ) -> Arc<Self> {
        Arc::new(Self::over(driver, monitor, native, Origin::Adopted))
    }

    pub(super) fn over(
        driver: &Arc<Driver>,
        monitor: &Arc<Monitor>,
        native: Box<dyn adapter::Queue>,
        origin: Origin,
    ) -> Self {
        static COUNT: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Self {
            driver: Arc::clone(driver),
            monitor: Arc::clone(monitor),
            native: Guarded::new(native),
            state: Mutex::default(),
            changed: Condvar::default(),
            tail: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            failures: Failures::default(),
            foreign_events: ForeignEvents::default(),
            pages: Pages::default(),
            number: COUNT.fetch_add(1, Relaxed) + 1,
            label: None,
            origin,
            trace: None,
        }
    }

    pub(crate) fn is_adopted(&self) -> bool {
        self.origin == Origin::Adopted
    }

    pub(crate) fn native_handle(&self) -> Option<u64> {
        self.native.native()
    }

    /// The tick of its last command.
    #[inline]
    pub(crate) fn tail(&self) -> Tick {
        self.tail.load(Acquire)
    }

    /// Makes an idle timeline fit for another owner, and says whether it may have one.
    pub(crate) fn reset(&self) -> bool {
        self.state.lock().is_contended = false;
        self.pages.shrink();
        self.origin == Origin::Pooled && self.failures.count() == 0
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.driver.check_alive()?;
        let _state = self.state.lock();
        self.native.flush().inspect_err(|error| self.driver.note(error))
    }

    /// Tells the adapter whether more commands follow at once.
    pub(crate) fn set_batching(&self, is_batching: bool) {
        if !gate::is_forked() {
            let (_call, _state) = (gate::enter(), self.state.lock());
            self.native.set_batching(is_batching);
        }
    }

    /// The command that a producer has to wait for, if too much is in flight.
    #[inline]
    pub(crate) fn bottleneck(&self) -> Option<Tick> {
        let tail = self.tail();
        (tail >= self.completed.load(Relaxed) + WINDOW).then(|| tail - WINDOW + 2 * MARK_INTERVAL)
    }

    /// Whether back-pressure applies. It is off where the work in flight may be waiting for this very
    /// thread: in a callback, and behind an unfinished foreign event.
    pub(crate) fn may_hold_back_caller(&self) -> bool {
        !callbacks::is_inside() && !self.is_behind_foreign_event()
    }

    pub(crate) fn is_behind_foreign_event(&self) -> bool {
        self.foreign_events.any_is_unfinished()
    }

    #[inline]
    pub(crate) fn wait_for_room(self: &Arc<Self>) {
        if let Some(tick) = self.bottleneck().filter(|_| self.may_hold_back_caller()) {
            cold_path();
            self.wait(tick);
        }
    }

    /// Gives a command the next tick, and submits it or holds it back. Leaves `dependencies` empty.
    /// The caller then calls [`after_push`](Self::after_push), even after an error.
    #[inline]
    pub(crate) fn push(
        &self,
        work: &Work<'_>,
        dependencies: &mut Dependencies,
        info: &CommandInfo<'_>,
        after: &mut AfterUnlock,
    ) -> Result<Tick> {
        let are_all_marked = dependencies.0.is_empty() || dependencies.find_markers(self);
        let route = work.route(&self.driver);
        let state = &mut *self.state.lock();
        if let Some(error) = self.failures.since(info.known_failures) {
            return Err(error.passed_on("earlier work on the queue"));
        }
        let tick = self.tail.load(Relaxed) + 1;
        state.is_contended |= state.finishing > 0;
        let must_wait = state.submitted + 1 < tick
            || state.finishing > 0
            || route == Route::Host
            || !are_all_marked;
        let is_observed = info.timing.is_some() || self.trace.is_some() || is_logging();
        let timing =
            if is_observed { self.observe(state, tick, work, info, must_wait) } else { None };
        // From here on the tick is spent, even if the adapter refuses the command.
        self.tail.store(tick, Release);
        let kept = if work.borrows_program() { &mut state.borrowers } else { &mut state.kept };
        match work.object_to_keep(kept.back().map(|(_, object)| object)) {
            Keep::Nothing => {}
            Keep::Same => kept.back_mut().into_iter().for_each(|(last, _)| *last = tick),
            Keep::New(object) => kept.push_back((tick, object)),
        }
        if must_wait || route == Route::Several {
            state.backlog.push(tick, work, route, dependencies, info.mark, timing);
            after.run_backlog = Some(if must_wait { 0 } else { tick });
            return Ok(tick);
        }
        match self.submit_now(state, tick, work, dependencies, timing.as_deref()) {
            Ok(()) => {}
            // The command stands, so that its target counts as written by failed work.
            Err(error) if error.is_partial() => {
                self.fail_from(state, tick, error.clone());
                after.failure = Some(error);
            }
            Err(error) => {
                self.cancel(state, tick);
                return Err(error);
            }
        }
        after.poll |= self.set_submitted(state, tick, info.mark);
        Ok(tick)
    }

    /// Logs a command, and returns what it is timed with, if it is profiled or traced.
    #[cold]
    fn observe(
        &self,
        state: &mut State,
        tick: Tick,
        work: &Work<'_>,
        info: &CommandInfo<'_>,
        must_wait: bool,
    ) -> Option<Arc<Timing>> {
        let name = work.kernel_label().unwrap_or(info.name);
        let how = if must_wait { "held back for the host or for other work" } else { "submitted" };
        log(format_args!("{self}, command {tick}: {name}, {how}"));
        let timing = info.timing.cloned().or_else(|| self.trace.map(|_| Timing::new()))?;
        let trace_label =
            self.trace.map(|_| TraceLabel { name: name.into(), buffers: (info.buffer_labels)() });
        state.timed.push_back(TimedCommand { tick, timing: Arc::clone(&timing), trace_label });
        Some(timing)
    }

    /// Does what `push` has left to do, and waits for the command `awaited`. Fails if a command
    /// failed as it was submitted, or if the awaited one fails.
    #[inline]
    pub(crate) fn after_push(
        self: &Arc<Self>,
        after: &mut AfterUnlock,
        awaited: Option<Tick>,
    ) -> Result<()> {
        if let Some(unblocked) = after.run_backlog {
            self.start_backlog(awaited.unwrap_or(unblocked));
        }
        if let Some(tick) = awaited {
            self.wait(tick);
        } else if after.poll {
            self.catch_up();
        }
        after.failure.take().or_else(|| self.failure(awaited?)).map_or(Ok(()), Err)
    }

    #[inline]
    fn submit_now(
        &self,
        state: &mut State,
        tick: Tick,
        work: &Work<'_>,
        dependencies: &mut Dependencies,
        timing: Option<&Timing>,
    ) -> Result<()> {
        if !dependencies.0.is_empty() {
            self.wait_for_all_on_device(state, tick, dependencies)?;
        }
        timing.inspect(|timing| timing.stamp(self, Edge::Start));
        let mut outcome = work.with_command(|command| self.submit_locked(state, command));
        if let Some(counts) = work.counts()
            && let Some(Ok(())) = outcome
        {
            outcome =
                Some(self.copy_counts(state, tick, &counts).map_err(Error::after_partial_run));
        }
        timing.inspect(|timing| timing.stamp(self, Edge::End));
        outcome.unwrap_or(Ok(()))
    }

    #[cold]
    fn wait_for_all_on_device(
        &self,
        state: &mut State,
        tick: Tick,
        dependencies: &mut Dependencies,
    ) -> Result<()> {
        while let Some(dependency) = dependencies.0.pop() {
            self.wait_on_device(&dependency)?;
            state.device_waits.push_back((tick, dependency));
        }
        Ok(())
    }

    /// Turns a command that the adapter refused into one that does nothing. The waits and timestamps
    /// before it are in flight, so they must retire, and must not count as the next command's.
    #[cold]
    fn cancel(&self, state: &mut State, tick: Tick) {
        for (_, dependency) in state.device_waits.iter_mut().rev().take_while(|(at, _)| *at == tick)
        {
            dependency.must_succeed = 0;
        }
        if let Some(timed) = state.timed.back_mut().filter(|timed| timed.tick == tick) {
            timed.trace_label = None;
        }
        self.set_submitted(state, tick, false);
    }

    /// Takes the state to show that the lock is held.
    #[inline]
    pub(super) fn submit_locked(&self, _: &mut State, command: Command<'_>) -> Result<()> {
        // SAFETY: `command::submit` has made the command follow every conflicting one, and records its
        // tick with the memory, which is not freed before that tick is complete.
        unsafe { self.native.submit(&Valid(command)) }.inspect_err(|error| self.driver.note(error))
    }

    /// Has the device wait for the dependency's marker. The caller holds the lock.
    pub(super) fn wait_on_device(&self, dependency: &Dependency) -> Result<()> {
        let Some(marker) = &dependency.marker else { return Ok(()) };
        self.native.wait(&***marker.event).inspect_err(|error| self.driver.note(error))
    }

    /// Notes that the adapter has all of `tick`, and says whether it is time to look at progress.
    #[inline]
    pub(super) fn set_submitted(&self, state: &mut State, tick: Tick, mark: bool) -> bool {
        state.submitted = tick;
        if mark || tick >= state.last_marked + MARK_INTERVAL {
            cold_path();
            // Without the marker, a wait uses the adapter's `finish`.
            let _ = self.marker(state, tick);
        }
        if tick.is_power_of_two() {
            cold_path();
            exit::register(exit::After::Command);
        }
        self.wake_sleepers(state);
        tick.is_multiple_of(MARK_INTERVAL)
    }

    /// The first marker at or after `tick`, which has been submitted. Records one if there is none.
    pub(super) fn marker(&self, state: &mut State, tick: Tick) -> Result<Marker> {
        if let Some(marker) = state.marker_covering(tick) {
            return Ok(marker.clone());
        }
        let marker = Marker { tick: state.submitted, event: self.record(state)? };
        state.last_marked = marker.tick;
        state.markers.push_back(marker.clone());
        Ok(marker)
    }

    /// Sees to it that a marker follows the commands that the adapter has now.
    #[cold]
    pub(crate) fn mark_submitted(&self) {
        let state = &mut *self.state.lock();
        // Without the marker, another queue waits for a later one.
        let _ = self.marker(state, state.submitted);
    }

    /// What another queue of the device can wait for in place of `tick`, if the adapter has it yet.
    pub(super) fn marker_if_submitted(&self, tick: Tick) -> Option<Marker> {
        let mut state = self.state.lock();
        (state.submitted >= tick).then(|| self.marker(&mut state, tick).ok())?
    }

    /// An event after all that the adapter has been given.
    pub(super) fn record(&self, state: &mut State) -> Result<DriverEvent> {
        // A marker can outlast its tick: it may have been recorded after that work had ended.
        let is_free = |event: &mut DriverEvent| {
            Arc::get_mut(event).is_some_and(|event| !matches!(event.poll(), Ok(false)))
        };
        let unshared = state.spare_events.pop_front_if(is_free);
        if unshared.is_none() && !state.spare_events.is_empty() {
            state.spare_events.rotate_left(1);
        }
        let record = || {
            let mut event = match unshared {
                Some(event) => event,
                None => Arc::new(Guarded::new(self.native.create_event()?)),
            };
            let native = Arc::get_mut(&mut event).expect("the event is new or unshared");
            self.native.record(&mut ***native)?;
            Ok(event)
        };
        record().inspect_err(|error| self.driver.note(error))
    }

    /// Whether the adapter has been given `tick`.
    pub(crate) fn is_submitted(&self, tick: Tick) -> bool {
        self.is_complete(tick) || (!gate::is_forked() && self.state.lock().submitted >= tick)
    }

    /// Blocks until the driver has been given `tick`, for other code that uses the native queue.
    pub(crate) fn flush_through(self: &Arc<Self>, tick: Tick) -> Result<()> {
        let _waiting = gate::enter_to_wait();
        drop(self.lock_when_submitted(tick));
        self.failure(tick).map_or_else(|| self.flush(), Err)
    }

    /// An adapter's event at or after `tick`, which the driver has been given.
    pub(crate) fn native_marker(self: &Arc<Self>, tick: Tick) -> Result<DriverEvent> {
        let _waiting = gate::enter_to_wait();
        let marker = self.marker(&mut self.lock_when_submitted(tick), tick)?;
        self.flush()?;
        if self.is_complete(marker.tick) {
            // The marker is new, and no wait for a command would ever see it end.
            marker.event.wait()?;
        }
        Ok(marker.event)
    }

    pub(super) fn sleep<'a>(&self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        state.sleepers += 1;
        state = self.changed.wait(state);
        state.sleepers -= 1;
        state
    }

    #[inline]
    pub(super) fn wake_sleepers(&self, state: &State) {
        if state.sleepers > 0 {
            cold_path();
            self.changed.notify_all();
        }
    }

    /// Locks the timeline once no thread is in the adapter's `finish`. A thread that cannot record a
    /// marker goes there even while a command of the backlog is under way.
    pub(super) fn lock_to_submit(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        while state.finishing > 0 {
            state = self.sleep(state);
        }
        state
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} queue {}", self.driver.id, self.number)?;
        self.label.as_ref().map_or(Ok(()), |label| write!(f, " ({label})"))
    }
}

impl State {
    pub(super) fn marker_covering(&self, tick: Tick) -> Option<&Marker> {
        if tick > self.last_marked {
            return None;
        }
        self.markers.get(self.markers.partition_point(|marker| marker.tick < tick))
    }
}
