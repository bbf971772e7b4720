//! The thread that submits what was recorded while the device was busy.
//!
//! A submit costs many times what recording a command does. The pacer keeps two in flight, so that
//! the device never runs dry, and all that is recorded meanwhile shares the next.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ur_core::adapter::lock;

use crate::lane::{EVERYTHING, Lane};

const IDLE_TIME: Duration = Duration::from_secs(1);

/// Its thread starts on demand, and ends when it has been idle.
#[derive(Default)]
pub(crate) struct Pacer(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    called: Condvar,
}

#[derive(Default)]
struct State {
    called: bool,
    dismissed: bool,
    running: bool,
    thread: Option<JoinHandle<()>>,
}

impl Pacer {
    /// Sees to it that all that the lane has recorded is submitted soon.
    pub(crate) fn call(&self, lane: &Arc<Lane>) {
        let mut state = lock(&self.0.state);
        if state.running {
            if !std::mem::replace(&mut state.called, true) {
                self.0.called.notify_one();
            }
            return;
        }
        let (shared, own) = (Arc::clone(&self.0), Arc::clone(lane));
        match thread::Builder::new().name("ur-vulkan".into()).spawn(move || shared.run(&own)) {
            Ok(thread) => (state.thread, state.running, state.called) = (Some(thread), true, true),
            Err(_) => _ = lane.submit(EVERYTHING),
        }
    }
}

impl Shared {
    fn run(&self, lane: &Lane) {
        loop {
            let idle = |state: &mut State| !state.called && !state.dismissed;
            let woken = self.called.wait_timeout_while(lock(&self.state), IDLE_TIME, idle);
            let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
            if !state.called {
                state.running = false;
                return;
            }
            drop(state);
            if lane.has_unsubmitted() {
                lane.wait_for_room();
            }
            // Only now, so that the commands which this submit takes along woke nobody.
            lock(&self.state).called = false;
            lane.submit(EVERYTHING);
        }
    }
}

impl Drop for Pacer {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.dismissed = true;
        let thread = state.thread.take();
        drop(state);
        self.0.called.notify_one();
        if let Some(thread) = thread {
            let _ = thread.join();
        }
    }
}
