//! An adapter's queue, with numbered commands and markers between them.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use smallvec::SmallVec;

use super::backlog::{Backlog, Job};
use super::progress::Failures;
use super::task::Task;
use super::timing::Timing;
use super::trace::{Trace, trace};
use super::watch::{IN_CALLBACK, Watch};
use super::{Driver, Point, Tick};
use crate::adapter::{self, Command, Edge, Valid, log};
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::{DeviceInfo, Features, Result};

/// The commands that may be in flight on one queue before its producer waits.
const WINDOW: Tick = 1024;
/// A marker follows at least every this many commands, so that progress can be seen.
const MARK_INTERVAL: Tick = 128;

pub(crate) struct Timeline {
    pub(super) driver: Arc<Driver>,
    pub(super) native: Box<dyn adapter::Queue>,
    pub(super) state: Mutex<State>,
    /// Signals a rise of `State::submitted`, and the end of a native `finish`.
    changed: Condvar,
    /// Signals the helper thread that the backlog is its to run.
    pub(super) summoned: Condvar,
    /// The last tick given out. Written under the lock.
    tail: AtomicU64,
    /// Every command up to this one has ended, and any failure among them is on record.
    pub(super) completed: AtomicU64,
    /// The number of failures on record. Written under the lock.
    pub(super) failure_count: AtomicUsize,
    /// Its name in logs and traces.
    pub(super) number: u64,
    /// Whether it may serve another queue afterwards.
    reusable: bool,
    /// Whether its native queue is other code's, which may destroy that once our queue is dropped.
    pub(crate) is_adopted: bool,
    pub(super) trace: Option<&'static Trace>,
    pub(super) watch: Watch,
    /// Whether it stands for a foreign event, and those that its commands are behind.
    pub(super) is_foreign: bool,
    pub(super) has_foreign: AtomicBool,
    pub(super) foreign: Mutex<Vec<Point>>,
}

#[derive(Default)]
pub(super) struct State {
    /// The last tick that the adapter has been given. Later ones are in the backlog.
    pub(super) submitted: Tick,
    pub(super) markers: VecDeque<Marker>,
    last_marked: Tick,
    /// Used events, each of which can be recorded again once it has ended and nobody else holds it.
    pub(super) spare_events: VecDeque<Arc<dyn adapter::Event>>,
    /// The waits that the device was given, each with the tick of the command that needs it.
    pub(super) awaited: VecDeque<(Tick, Dependency)>,
    /// What commands need until they have ended, such as their kernels.
    pub(super) kept: VecDeque<(Tick, Arc<dyn Any + Send + Sync>)>,
    /// The commands that are timed and have not ended, with their names if they are traced.
    pub(super) timed: VecDeque<(Tick, Arc<Timing>, String)>,
    pub(super) backlog: Backlog,
    pub(super) failures: Failures,
    /// Threads inside the adapter's `finish`. Nothing is submitted meanwhile, because some drivers
    /// would wait for that too, for as long as another thread kept the queue busy.
    pub(super) finishing: u32,
    /// Whether that has ever held a command back. If so, waits use markers instead.
    pub(super) contended: bool,
    sleepers: u32,
}

/// An adapter's event that completes with `tick`.
#[derive(Clone)]
pub(super) struct Marker {
    pub(super) tick: Tick,
    pub(super) event: Arc<dyn adapter::Event>,
}

/// A command of another queue that must end first.
#[derive(Clone)]
pub(super) struct Dependency {
    pub(super) point: Point,
    /// Whether its failure is ours too. A writer only needs an earlier reader out of the way.
    pub(super) must_succeed: bool,
    /// What the device can wait for. Without one, the host has to.
    pub(super) marker: Option<Marker>,
}

pub(super) type Dependencies = SmallVec<[Dependency; 8]>;

/// What a command asks of the adapter.
#[derive(Clone, Copy)]
pub(super) enum Route<'a> {
    /// Only its place in the order.
    Nothing,
    Submit(&'a Valid<Command<'a>>),
    /// Several commands. It runs from the backlog, which deals with a failure half-way, but need
    /// not wait for anything.
    Several,
    /// The host has a part in it, so it runs from the backlog.
    Host,
}

/// What is to be noted of a command.
#[derive(Clone, Copy)]
pub(super) struct Notes<'a> {
    pub(super) label: &'a str,
    /// Whether a marker is to follow it.
    pub(super) mark: bool,
    pub(super) timing: Option<&'a Arc<Timing>>,
}

/// What `push` leaves for its caller to do once it holds no lock.
#[derive(Default)]
pub(super) struct Chores {
    /// Why the command failed after a part of it had run.
    pub(super) failure: Option<crate::Error>,
    pub(super) run_backlog: bool,
    /// A job that the caller can run without blocking.
    pub(super) own_job: Tick,
    pub(super) poll: bool,
}

impl Timeline {
    /// Its commands can be timed if `profiling`, or if the process is traced and the device can.
    pub(crate) fn new(
        driver: &Arc<Driver>,
        info: &DeviceInfo,
        profiling: bool,
    ) -> Result<Arc<Self>> {
        let trace = trace()?.filter(|_| info.features.contains(Features::PROFILING));
        let native = if profiling || trace.is_some() {
            driver.calibration().and_then(|_| driver.native.create_profiling_queue())
        } else {
            driver.native.create_queue()
        };
        let native = native.inspect_err(|error| driver.note(error))?;
        // A trace has a track for each queue.
        let timeline =
            Self { trace, reusable: !profiling && trace.is_none(), ..Self::over(driver, native) };
        trace.inspect(|trace| trace.name_track(&timeline));
        Ok(Arc::new(timeline))
    }

    pub(crate) fn adopted(driver: &Arc<Driver>, native: Box<dyn adapter::Queue>) -> Arc<Self> {
        Arc::new(Self { is_adopted: true, ..Self::over(driver, native) })
    }

    pub(super) fn foreign(driver: &Arc<Driver>, native: Box<dyn adapter::Queue>) -> Arc<Self> {
        Arc::new(Self { is_foreign: true, ..Self::over(driver, native) })
    }

    fn over(driver: &Arc<Driver>, native: Box<dyn adapter::Queue>) -> Self {
        static MADE: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        Self {
            driver: Arc::clone(driver),
            native,
            state: Mutex::default(),
            changed: Condvar::default(),
            summoned: Condvar::default(),
            tail: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            failure_count: AtomicUsize::new(0),
            number: MADE.fetch_add(1, Relaxed) + 1,
            reusable: false,
            is_adopted: false,
            trace: None,
            watch: Watch::default(),
            is_foreign: false,
            has_foreign: AtomicBool::new(false),
            foreign: Mutex::default(),
        }
    }

    pub(crate) fn native_handle(&self) -> Option<u64> {
        self.native.native()
    }

    /// Blocks until the device has been given `tick`.
    pub(crate) fn hand_over(&self, tick: Tick) -> Result<()> {
        drop(self.lock_when_submitted(tick));
        self.failure(tick).map_or_else(|| self.flush(), Err)
    }

    /// Holds `object` until `tick` has ended.
    #[inline]
    pub(super) fn keep(&self, tick: Tick, object: Arc<dyn Any + Send + Sync>) {
        let mut state = self.state.lock();
        match state.kept.back_mut() {
            _ if self.is_complete(tick) => {}
            Some((last, kept)) if Arc::ptr_eq(kept, &object) => *last = tick.max(*last),
            _ => state.kept.push_back((tick, object)),
        }
    }

    #[inline]
    pub(crate) fn tail(&self) -> Tick {
        self.tail.load(Acquire)
    }

    /// Makes an idle timeline fit for another owner, unless it has a history of failure.
    pub(crate) fn reset(&self) -> bool {
        self.state.lock().contended = false;
        self.reusable && self.failure_count.load(Acquire) == 0
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.driver.check_alive()?;
        let _state = self.state.lock();
        self.native.flush().inspect_err(|error| self.driver.note(error))
    }

    /// The command that a producer has to wait for, if too much is in flight.
    #[inline]
    pub(crate) fn bottleneck(&self) -> Option<Tick> {
        let tail = self.tail();
        (tail >= self.completed.load(Relaxed) + WINDOW).then(|| tail - WINDOW + 2 * MARK_INTERVAL)
    }

    /// Back-pressure. It is off where the work in flight may be waiting for this very thread.
    #[inline]
    pub(super) fn make_room(&self) {
        if let Some(tick) = self.bottleneck()
            && !IN_CALLBACK.get()
            && !self.is_behind_foreign()
        {
            self.wait(tick);
        }
    }

    /// Gives a command the next tick, and submits it or holds it back. `known_failures` is the
    /// count at which the caller checked that the command's inputs are sound.
    #[inline]
    pub(super) fn push(
        &self,
        dependencies: &mut Dependencies,
        route: Route<'_>,
        task: impl FnOnce() -> Task,
        Notes { label, mark, timing }: Notes<'_>,
        known_failures: usize,
        chores: &mut Chores,
    ) -> Result<Tick> {
        let mut state = self.state.lock();
        if let Some(error) = state.failures.since(known_failures) {
            return Err(error.passed_on("earlier work on the queue"));
        }
        let tick = self.tail.load(Relaxed) + 1;
        state.contended |= state.finishing > 0;
        let held = state.submitted + 1 < tick
            || state.finishing > 0
            || matches!(route, Route::Host)
            || dependencies.iter().any(|dependency| dependency.marker.is_none());
        let how = if held { "held back for the host or for other work" } else { "submitted" };
        log(format_args!("{self}, command {tick}: {label}, {how}"));
        let timing = timing.cloned().or_else(|| self.trace.map(|_| Timing::new()));
        if let Some(timing) = &timing {
            let name = if self.trace.is_some() { label.into() } else { String::new() };
            state.timed.push_back((tick, Arc::clone(timing), name));
        }
        if held || matches!(route, Route::Several) {
            let dependencies = std::mem::take(dependencies);
            state.backlog.jobs.push_back(Job { tick, dependencies, task: task(), mark, timing });
            (chores.run_backlog, chores.own_job) = (true, if held { 0 } else { tick });
        } else {
            while let Some(dependency) = dependencies.pop() {
                self.wait_on_device(&mut state, tick, dependency)
                    .inspect_err(|_| self.void(&mut state, tick))?;
            }
            timing.iter().for_each(|timing| timing.stamp(self, Edge::Start));
            let submitted = match route {
                Route::Submit(command) => self.submit(&mut state, command),
                _ => Ok(()),
            };
            timing.iter().for_each(|timing| timing.stamp(self, Edge::End));
            match submitted {
                // The command keeps its tick, so that its target counts as written by failed work.
                Err(error) if error.is_partial() => {
                    self.tail.store(tick, Release);
                    self.fail_from(&mut state, tick, error.clone());
                    chores.failure = Some(error);
                }
                submitted => submitted.inspect_err(|_| self.void(&mut state, tick))?,
            }
            chores.poll |= self.set_submitted(&mut state, tick, mark);
        }
        self.tail.store(tick, Release);
        Ok(tick)
    }

    /// Spends `tick` on what the adapter took of a command that it then refused. Those waits and stamps
    /// are in flight, so they must retire, and must not count as the next command's.
    #[cold]
    fn void(&self, state: &mut State, tick: Tick) {
        for (_, dependency) in state.awaited.iter_mut().filter(|(at, _)| *at == tick) {
            dependency.must_succeed = false;
        }
        // Without a name it is left out of the trace.
        state.timed.iter_mut().filter(|it| it.0 == tick).for_each(|it| it.2.clear());
        self.set_submitted(state, tick, false);
        self.tail.store(tick, Release);
    }

    /// Takes the state to show that the lock is held.
    #[inline]
    pub(super) fn submit(&self, _: &mut State, command: &Valid<Command<'_>>) -> Result<()> {
        // SAFETY: `order` made the command follow every conflicting one, and records its tick with
        // the memory, which is not freed before that tick is complete.
        unsafe { self.native.submit(command) }.inspect_err(|error| self.driver.note(error))
    }

    pub(super) fn wait_on_device(
        &self,
        state: &mut State,
        tick: Tick,
        dependency: Dependency,
    ) -> Result<()> {
        if let Some(marker) = &dependency.marker {
            self.native.wait(&*marker.event).inspect_err(|error| self.driver.note(error))?;
            state.awaited.push_back((tick, dependency));
        }
        Ok(())
    }

    /// Notes that the adapter has all of `tick`, and says whether it is time to look at progress.
    #[inline]
    pub(super) fn set_submitted(&self, state: &mut State, tick: Tick, mark: bool) -> bool {
        state.submitted = tick;
        if mark || tick >= state.last_marked + MARK_INTERVAL {
            // Without the marker, a wait falls back on the adapter's `finish`.
            let _ = self.marker(state, tick);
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

    /// What another queue of the device can wait for in place of `tick`, if the adapter has it yet.
    pub(super) fn marker_if_submitted(&self, tick: Tick) -> Option<Marker> {
        let mut state = self.state.lock();
        (state.submitted >= tick).then(|| self.marker(&mut state, tick).ok())?
    }

    /// An event after all that the adapter has been given.
    pub(super) fn record(&self, state: &mut State) -> Result<Arc<dyn adapter::Event>> {
        // A marker can outlast its tick: it may have been recorded after that work had ended.
        let is_free = |event: &mut Arc<dyn adapter::Event>| {
            Arc::get_mut(event).is_some_and(|event| !matches!(event.poll(), Ok(false)))
        };
        let unshared = state.spare_events.pop_front_if(is_free);
        if unshared.is_none() && !state.spare_events.is_empty() {
            state.spare_events.rotate_left(1);
        }
        let recorded = || {
            let mut event = match unshared {
                Some(event) => event,
                None => Arc::from(self.native.create_event()?),
            };
            self.native.record(Arc::get_mut(&mut event).expect("the event is new or unshared"))?;
            Ok(event)
        };
        recorded().inspect_err(|error| self.driver.note(error))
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
            self.changed.notify_all();
        }
    }

    /// Locks the timeline once no thread is in the adapter's `finish`. One that cannot record a marker
    /// goes there even while a job of the backlog is under way.
    pub(super) fn lock_to_submit(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        while state.finishing > 0 {
            state = self.sleep(state);
        }
        state
    }

    /// Locks the timeline once the adapter has been given `tick`.
    pub(super) fn lock_when_submitted(&self, tick: Tick) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        while state.submitted < tick {
            state = self.sleep(state);
        }
        state
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} queue {}", self.driver.id, self.number)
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
