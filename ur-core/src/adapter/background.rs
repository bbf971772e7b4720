//! A thread that is there only while it has something to do.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::lock;
use crate::exit::AtWork;

const IDLE_TIME: Duration = Duration::from_secs(1);

/// Runs one job soon after each call, such as flushing a queue so that the user need not. Calls that
/// come while it runs share the next run. Its thread starts on demand, and ends when it has been
/// idle or is dismissed.
#[derive(Debug, Default)]
pub struct Background(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    called: Condvar,
}

#[derive(Debug, Default)]
struct State {
    /// There from a call until its run begins.
    called: Option<AtWork>,
    running: bool,
    /// Taken to dismiss the thread.
    thread: Option<JoinHandle<()>>,
}

impl Background {
    /// Has `job` run on `owner`, both of which are the same in every call. With no thread to be had,
    /// it runs here.
    pub fn call<T: Send + Sync + 'static>(&self, owner: &Arc<T>, job: fn(&T)) {
        let mut state = lock(&self.0.state);
        if state.running {
            if state.called.is_none() {
                state.called = Some(AtWork::new());
                self.0.called.notify_one();
            }
            return;
        }
        let (shared, own) = (Arc::clone(&self.0), Arc::clone(owner));
        let builder = thread::Builder::new().name("ur-background".into());
        match builder.spawn(move || shared.run(|| job(&own))) {
            Ok(thread) => {
                (state.thread, state.running, state.called) =
                    (Some(thread), true, Some(AtWork::new()))
            }
            Err(_) => {
                drop(state);
                job(owner);
            }
        }
    }

    /// Lets the job run for the calls so far, and then ends the thread. Dropping does the same.
    pub fn dismiss(&self) {
        let thread = lock(&self.0.state).thread.take();
        if let Some(thread) = thread {
            self.0.called.notify_one();
            if thread.thread().id() != thread::current().id() {
                let _ = thread.join();
            }
        }
    }
}

impl Shared {
    fn run(&self, job: impl Fn()) {
        loop {
            let idle = |state: &mut State| state.called.is_none() && state.thread.is_some();
            let woken = self.called.wait_timeout_while(lock(&self.state), IDLE_TIME, idle);
            let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
            let Some(_at_work) = state.called.take() else {
                state.running = false;
                return;
            };
            drop(state);
            job();
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.dismiss();
    }
}
