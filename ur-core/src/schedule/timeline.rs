//! An adapter's queue, with numbered commands and markers between them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use smallvec::SmallVec;

use super::backlog::{Backlog, Job};
use super::progress::Failures;
use super::task::Task;
use super::{Driver, Point, Tick};
use crate::Result;
use crate::adapter::{self, Command, Valid};
use crate::sync::{Condvar, Mutex, MutexGuard};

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
}

#[derive(Default)]
pub(super) struct State {
    /// The last tick that the adapter has been given. Later ones are in the backlog.
    pub(super) submitted: Tick,
    pub(super) markers: VecDeque<Marker>,
    last_marked: Tick,
    /// Complete events, each of which can be recorded again once nobody else holds it.
    pub(super) spare_events: VecDeque<Arc<dyn adapter::Event>>,
    /// The waits that the device was given, each with the tick of the command that needs it.
    pub(super) awaited: VecDeque<(Tick, Dependency)>,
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
    /// The host has a part in it, so it runs from the backlog.
    Host,
}

/// What `push` leaves for its caller to do once it holds no lock.
#[derive(Clone, Copy, Default)]
pub(super) struct Chores {
    pub(super) run_backlog: bool,
    pub(super) poll: bool,
}

impl Timeline {
    pub(crate) fn new(driver: &Arc<Driver>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            driver: Arc::clone(driver),
            native: driver.native.create_queue().inspect_err(|error| driver.note(error))?,
            state: Mutex::default(),
            changed: Condvar::default(),
            summoned: Condvar::default(),
            tail: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            failure_count: AtomicUsize::new(0),
        }))
    }

    #[inline]
    pub(crate) fn tail(&self) -> Tick {
        self.tail.load(Acquire)
    }

    /// Makes an idle timeline fit for another owner, unless it has a history of failure.
    pub(crate) fn reset(&self) -> bool {
        self.state.lock().contended = false;
        self.failure_count.load(Acquire) == 0
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.driver.check_alive()?;
        let _state = self.state.lock();
        self.native.flush().inspect_err(|error| self.driver.note(error))
    }

    /// Back-pressure: waits while too much is in flight.
    #[inline]
    pub(super) fn make_room(&self) {
        let tail = self.tail();
        if tail >= self.completed.load(Relaxed) + WINDOW {
            self.wait(tail - WINDOW + 2 * MARK_INTERVAL);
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
        mark: bool,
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
        if held {
            let dependencies = std::mem::take(dependencies);
            state.backlog.jobs.push_back(Job { tick, dependencies, task: task(), mark });
            chores.run_backlog = true;
        } else {
            while let Some(dependency) = dependencies.pop() {
                self.wait_on_device(&mut state, tick, dependency)?;
            }
            if let Route::Submit(command) = route {
                self.submit(&mut state, command)?;
            }
            chores.poll |= self.set_submitted(&mut state, tick, mark);
        }
        self.tail.store(tick, Release);
        Ok(tick)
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
        let unshared = state.spare_events.pop_front_if(|event| Arc::get_mut(event).is_some());
        let recorded = || {
            let mut event = match unshared {
                Some(event) => event,
                None => Arc::from(self.native.create_event()?),
            };
            self.native.record(Arc::get_mut(&mut event).expect("the event is new or unshared"))?;
            Ok(event)
        };
        if !state.spare_events.is_empty() && Arc::strong_count(&state.spare_events[0]) > 1 {
            state.spare_events.rotate_left(1);
        }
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

    /// Locks the timeline once the adapter has been given `tick`.
    pub(super) fn lock_when_submitted(&self, tick: Tick) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        while state.submitted < tick {
            state = self.sleep(state);
        }
        state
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
