//! A queue's operations, which run in order, and the threads that run them.
//!
//! The front operation is handed out in parts, to workers and to any thread that is waiting for the
//! stream anyway. At most one thread for each core is on a stream.

use std::cell::Cell;
use std::collections::VecDeque;
use std::hint;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};

use ur_core::adapter::{Job, Priority, Workers, lock};
use ur_core::{Error, Result};

use crate::event::Event;
use crate::work::{Stamp, Work, now};

/// How long a thread spins for the next operation before it sleeps: about what waking costs.
const SPIN_TIME: Duration = Duration::from_micros(50);

#[expect(
    clippy::large_enum_variant,
    reason = "boxing a transfer would cost each command an allocation"
)]
pub(crate) enum Operation {
    Work(Work),
    Wait(Event),
}

pub(crate) struct Stream {
    state: Mutex<State>,
    progressed: Condvar,
    /// Counts of operations. Both are written under the lock.
    pushed: AtomicU64,
    done: AtomicU64,
    has_failure: AtomicBool,
}

#[derive(Default)]
struct State {
    operations: VecDeque<Operation>,
    /// The parts of the front operation that have been handed out from its start and from its end,
    /// and that have been finished.
    taken: [u64; 2],
    finished: u64,
    /// Whether the front operation is a wait that the other stream knows of.
    parked: bool,
    /// The threads on the stream, with the workers that have been requested.
    threads: usize,
    /// The lowest count that a sleeping thread waits for.
    wake_at: Option<u64>,
    /// What to tell once this stream has done so many operations.
    followers: Vec<(u64, Follower)>,
    /// The descendants of the front launch that are yet to run, and when that launch itself ended.
    children: VecDeque<Work>,
    parent_end: Option<u64>,
    /// The count of the first operation that failed since the last recovery, and why.
    failure: Option<(u64, Error)>,
    /// The core has failed the operations up to this count already, so their failures are no news.
    recovered: u64,
}

pub(crate) enum Follower {
    /// A stream whose front operation waits for this one.
    Stream(Arc<Stream>),
    Waker(Waker),
}

type Guard<'a> = MutexGuard<'a, State>;

impl Stream {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            progressed: Condvar::new(),
            pushed: AtomicU64::new(0),
            done: AtomicU64::new(0),
            has_failure: AtomicBool::new(false),
        })
    }

    pub(crate) fn pushed(&self) -> u64 {
        self.pushed.load(Relaxed)
    }

    pub(crate) fn has_done(&self, count: u64) -> bool {
        self.done.load(Acquire) >= count
    }

    /// The outcome of the first `count` operations, which are done.
    pub(crate) fn outcome(&self, count: u64) -> Result<()> {
        if !self.has_failure.load(Relaxed) {
            return Ok(());
        }
        let failure = lock(&self.state).failure.clone();
        failure.filter(|(first, _)| *first <= count).map_or(Ok(()), |(_, error)| Err(error))
    }

    pub(crate) fn recover(&self) {
        let mut state = lock(&self.state);
        (state.failure, state.recovered) = (None, self.pushed());
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.has_done(self.pushed())
    }

    pub(crate) fn push(self: &Arc<Self>, operation: Operation) {
        let mut state = lock(&self.state);
        state.operations.push_back(operation);
        self.pushed.store(self.pushed() + 1, Relaxed);
        self.ensure_progress(state);
    }

    /// An idle stream takes the time at once, which spares a brief command the waking of a worker.
    pub(crate) fn push_or_stamp(self: &Arc<Self>, stamp: &Stamp) {
        if self.is_idle() {
            stamp.take_time();
            stamp.set_parent_end(lock(&self.state).parent_end.take().unwrap_or(0));
        } else {
            self.push(Operation::Work(Work::Stamp(stamp.clone())));
        }
    }

    /// Blocks until `count` operations are done, and runs parts of them meanwhile.
    pub(crate) fn wait(self: &Arc<Self>, count: u64) {
        if self.has_done(count) {
            return;
        }
        let mut state = lock(&self.state);
        state.threads += 1;
        state = self.work(state, true, |_| self.has_done(count));
        state.threads -= 1;
        self.ensure_progress(state);
        state = lock(&self.state);
        while !self.has_done(count) {
            state.wake_at = Some(state.wake_at.map_or(count, |lowest| lowest.min(count)));
            state = self.progressed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Requests workers for the front operation, or runs the stream here if no thread can be started.
    fn ensure_progress<'a>(self: &'a Arc<Self>, mut state: Guard<'a>) {
        if !self.request_workers(&mut state) {
            state.threads += 1;
            self.work(state, false, |_| false).threads -= 1;
        }
    }

    /// Says whether a thread is on the stream, if it needs one.
    fn request_workers(self: &Arc<Self>, state: &mut State) -> bool {
        let wanted = match state.operations.front() {
            Some(Operation::Work(work)) => work.parts() - state.taken[0] - state.taken[1],
            Some(Operation::Wait(_)) => u64::from(!state.parked),
            None => 0,
        };
        let wanted = (wanted as usize).min(Workers::cores());
        let priority = |threads| if threads == 0 { Priority::First } else { Priority::Extra };
        while state.threads < wanted && Workers::request(self.clone(), priority(state.threads)) {
            state.threads += 1;
        }
        wanted == 0 || state.threads > 0
    }

    /// Runs parts until `should_stop` holds or none is left. Working from opposite ends lets
    /// two threads each find their half of a buffer in their own cache the next time.
    fn work<'a>(
        self: &'a Arc<Self>,
        mut state: Guard<'a>,
        from_end: bool,
        should_stop: impl Fn(&State) -> bool,
    ) -> Guard<'a> {
        while !should_stop(&state) {
            let [first, last] = state.taken;
            match state.operations.front() {
                Some(Operation::Work(work)) if first + last < work.parts() => {
                    let (work, parts) = (work.clone(), work.parts());
                    state.taken[usize::from(from_end)] += 1;
                    drop(state);
                    // SAFETY: each part is handed out once, and the operation is not done yet.
                    let outcome =
                        unsafe { work.run(if from_end { parts - 1 - last } else { first }) };
                    drop(work);
                    state = lock(&self.state);
                    let count = self.done.load(Relaxed) + 1;
                    if let Some(error) = outcome.err().filter(|_| count > state.recovered) {
                        state.failure.get_or_insert((count, error));
                        self.has_failure.store(true, Relaxed);
                    }
                    state.finished += 1;
                    if state.finished == parts && !self.start_next_child(&mut state) {
                        state = self.complete_front(state);
                    }
                }
                Some(Operation::Wait(event)) if !state.parked => {
                    let event = event.clone();
                    state.parked = true;
                    drop(state);
                    let parked =
                        event.stream.add_follower(event.count, Follower::Stream(Arc::clone(self)));
                    state = lock(&self.state);
                    if !parked {
                        state = self.complete_front(state);
                    }
                }
                _ => {
                    let seen = (self.done.load(Relaxed), state.operations.is_empty());
                    drop(state);
                    self.spin(seen);
                    state = lock(&self.state);
                    if seen == (self.done.load(Relaxed), state.operations.is_empty()) {
                        break;
                    }
                }
            }
        }
        state
    }

    /// Spins briefly for a change in how much is done, or in whether the stream is idle. On one core that would
    /// only keep the other thread from making the change.
    fn spin(&self, seen: (u64, bool)) {
        let start = Instant::now();
        while seen == (self.done.load(Relaxed), self.is_idle())
            && Workers::cores() > 1
            && !Workers::is_saturated()
            && start.elapsed() < SPIN_TIME
        {
            hint::spin_loop();
        }
    }

    /// Has `follower` told when `count` is done. Returns false if it is done already.
    pub(crate) fn add_follower(&self, count: u64, follower: Follower) -> bool {
        let mut state = lock(&self.state);
        let pending = !self.has_done(count);
        if pending {
            state.followers.push((count, follower));
        }
        pending
    }

    /// Puts the next descendant of the front launch in its place, if there is one.
    fn start_next_child(self: &Arc<Self>, state: &mut State) -> bool {
        match &state.operations[0] {
            Operation::Work(Work::Launch { launch, .. }) => {
                let children = launch.take_children().into_iter();
                state.children.extend(children.map(|child| Work::launch(child, Workers::cores())));
            }
            Operation::Work(Work::Stamp(stamp)) => {
                stamp.set_parent_end(state.parent_end.take().unwrap_or(0))
            }
            _ => {}
        }
        let Some(child) = state.children.pop_front() else { return false };
        state.parent_end.get_or_insert_with(now);
        state.operations[0] = Operation::Work(child);
        (state.taken, state.finished) = ([0, 0], 0);
        self.request_workers(state);
        true
    }

    fn complete_front<'a>(self: &'a Arc<Self>, mut state: Guard<'a>) -> Guard<'a> {
        state.operations.pop_front();
        (state.taken, state.finished, state.parked) = ([0, 0], 0, false);
        let done = self.done.load(Relaxed) + 1;
        self.done.store(done, Release);
        if state.wake_at.take_if(|count| *count <= done).is_some() {
            self.progressed.notify_all();
        }
        self.request_workers(&mut state);
        while let Some(index) = state.followers.iter().position(|&(count, _)| count <= done) {
            let (_, follower) = state.followers.swap_remove(index);
            drop(state);
            match follower {
                // The follower's own worker sees that the wait is over, so chains do not recurse.
                Follower::Stream(follower) => {
                    let mut resumed = lock(&follower.state);
                    resumed.parked = false;
                    follower.ensure_progress(resumed);
                }
                Follower::Waker(waker) => waker.wake(),
            }
            state = lock(&self.state);
        }
        state
    }
}

impl Job for Stream {
    /// The stream counted this worker when it requested it.
    fn run(self: Arc<Self>) {
        let has_begun = Cell::new(false);
        // Giving way after each part keeps one long kernel from starving the other streams.
        let mut state = self.work(lock(&self.state), false, |state| {
            state.threads > Workers::cores() || (has_begun.replace(true) && Workers::is_saturated())
        });
        state.threads -= 1;
        self.ensure_progress(state);
    }
}
