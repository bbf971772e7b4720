//! Threads that exist only while they have something to do. They start on demand, and end after a
//! second without work, so an idle program has none.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use super::gate;
use super::sync::thread::{self, JoinHandle};
use super::sync::{Condvar, Mutex};

const IDLE_TIME: Duration = Duration::from_secs(1);

/// Runs one job on another thread soon after each call, such as flushing a device's queues so that
/// the user need not. Calls that come while the job runs share the next run.
///
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
///
/// let (flusher, is_flushed) = (ur_core::adapter::Background::default(), Arc::default());
/// flusher.call(&is_flushed, |flag: &AtomicBool| flag.store(true, Relaxed));
/// flusher.dismiss();
/// assert!(is_flushed.load(Relaxed));
/// ```
pub struct Background(Arc<Shared>);

struct Shared {
    name: &'static str,
    most_threads: usize,
    /// Whether each run of the job counts as inside a driver.
    enters_gate: bool,
    state: Mutex<State>,
    called: Condvar,
}

#[derive(Default)]
struct State {
    /// Runs that were asked for and have not begun: at most one for each thread.
    pending: usize,
    /// Threads that are waiting for a call.
    idle: usize,
    threads: Vec<JoinHandle<()>>,
    /// Threads that have left their loop, and may still hold the job's owner.
    ending: Vec<JoinHandle<()>>,
    /// Whether a new thread has yet to reach its loop. It then starts the next, to spare the caller.
    is_starting: bool,
    is_dismissed: bool,
}

impl Default for Background {
    fn default() -> Self {
        Self::new("ur-background", 1, true)
    }
}

impl Background {
    /// Up to `most_threads` threads, for a job that enters the gate itself if it calls a driver.
    pub(crate) fn outside_gate(name: &'static str, most_threads: usize) -> Self {
        Self::new(name, most_threads, false)
    }

    fn new(name: &'static str, most_threads: usize, enters_gate: bool) -> Self {
        let (state, called) = Default::default();
        Self(Arc::new(Shared { name, most_threads, enters_gate, state, called }))
    }

    /// Has `job` run on `owner`, both of which are the same in every call. If no thread can be
    /// started, the job runs on this one.
    pub fn call<T: Send + Sync + 'static>(&self, owner: &Arc<T>, job: fn(&T)) {
        if !self.try_call(owner, job) {
            job(owner);
        }
    }

    /// As [`call`](Self::call), but returns false if there is no thread and none can be started.
    pub(crate) fn try_call<T: Send + Sync + 'static>(&self, owner: &Arc<T>, job: fn(&T)) -> bool {
        let mut state = self.0.state.lock();
        if state.pending == self.0.most_threads {
            return true;
        }
        state.pending += 1;
        if state.pending <= state.idle {
            self.0.called.notify_one();
        }
        self.0.add_thread(&mut state, owner, job);
        if state.threads.is_empty() && !state.is_starting {
            state.pending = 0;
        }
        state.pending > 0
    }

    /// Lets the job run for the calls so far, and waits for the thread to end. Dropping does the same.
    pub fn dismiss(&self) {
        // After `fork` the threads are gone, and during `exit` they may be paused.
        if gate::is_closed() {
            return;
        }
        let mut state = self.0.state.lock();
        state.is_dismissed = true;
        let threads = [mem::take(&mut state.threads), mem::take(&mut state.ending)];
        drop(state);
        self.0.called.notify_all();
        for other in threads.into_iter().flatten().filter(|handle| !is_current(handle)) {
            let _ = other.join();
        }
    }
}

fn is_current(handle: &JoinHandle<()>) -> bool {
    handle.thread().id() == thread::current().id()
}

impl Shared {
    /// Starts a thread, if a pending run has none and there is room for one.
    fn add_thread<T: Send + Sync + 'static>(
        self: &Arc<Self>,
        state: &mut State,
        owner: &Arc<T>,
        job: fn(&T),
    ) {
        let is_full = state.threads.len() == self.most_threads;
        if state.pending <= state.idle || state.is_starting || is_full {
            return;
        }
        let (shared, owner) = (Arc::clone(self), Arc::clone(owner));
        let builder = thread::Builder::new().name(self.name.into());
        if let Ok(thread) = builder.spawn(move || shared.run(&owner, job)) {
            state.threads.push(thread);
            state.ending.clear();
            state.is_starting = true;
        }
    }

    fn run<T: Send + Sync + 'static>(self: &Arc<Self>, owner: &Arc<T>, job: fn(&T)) {
        let mut state = self.state.lock();
        state.is_starting = false;
        while state.pending > 0 {
            state.pending -= 1;
            self.add_thread(&mut state, owner, job);
            drop(state);
            let inside = self.enters_gate.then(gate::enter_to_wait);
            job(owner);
            drop(inside);
            state = self.state.lock();
            state.idle += 1;
            let is_woken = |state: &State| state.pending > 0 || state.is_dismissed;
            state = self.called.wait_until(state, IDLE_TIME, is_woken);
            state.idle -= 1;
        }
        if let Some(index) = state.threads.iter().position(is_current) {
            let own = state.threads.swap_remove(index);
            state.ending.push(own);
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.dismiss();
    }
}

impl fmt::Debug for Background {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Background({})", self.0.name)
    }
}
