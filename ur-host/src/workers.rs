//! The threads that serve lanes. They start on demand, and end when they have been idle.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use ur_core::adapter::lock;

use crate::lane::Lane;

const IDLE_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Workers {
    cores: usize,
    state: Mutex<State>,
    called: Condvar,
    /// Whether a lane is calling that no thread is free for.
    short_handed: AtomicBool,
}

#[derive(Default)]
struct State {
    /// One entry for each worker that a lane has asked for.
    calls: VecDeque<Arc<Lane>>,
    threads: usize,
    busy: usize,
}

impl Workers {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            cores: thread::available_parallelism().map_or(1, NonZero::get),
            state: Mutex::default(),
            called: Condvar::new(),
            short_handed: AtomicBool::new(false),
        })
    }

    pub(crate) fn cores(&self) -> usize {
        self.cores
    }

    pub(crate) fn is_short_handed(&self) -> bool {
        self.short_handed.load(Relaxed)
    }

    /// Has one worker serve `lane`. Says whether any thread exists to do so.
    pub(crate) fn call(self: &Arc<Self>, lane: &Arc<Lane>) -> bool {
        let mut state = lock(&self.state);
        if state.threads > state.busy + state.calls.len() {
            self.called.notify_one();
        } else if state.threads < self.cores {
            let workers = Arc::clone(self);
            let spawned =
                thread::Builder::new().name("ur-host".into()).spawn(move || workers.run());
            state.threads += usize::from(spawned.is_ok());
        }
        if state.threads > 0 {
            state.calls.push_back(Arc::clone(lane));
            self.take_stock(&state);
        }
        state.threads > 0
    }

    fn take_stock(&self, state: &State) {
        self.short_handed.store(state.busy + state.calls.len() > state.threads, Relaxed);
    }

    fn run(&self) {
        let mut state = lock(&self.state);
        loop {
            let woken =
                self.called.wait_timeout_while(state, IDLE_TIME, |state| state.calls.is_empty());
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            let Some(lane) = state.calls.pop_front() else { break };
            state.busy += 1;
            drop(state);
            lane.serve();
            state = lock(&self.state);
            state.busy -= 1;
            self.take_stock(&state);
        }
        state.threads -= 1;
    }
}
