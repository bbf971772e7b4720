//! A thread that starts what a queue has batched, so that the user need not flush.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::lock;

const IDLE_TIME: Duration = Duration::from_secs(1);

/// A queue on which handing commands to the device costs much more than taking one.
pub trait Paced: Send + Sync + 'static {
    /// Blocks for as long as the device can do without the commands so far, and then hands it any
    /// that it still lacks. A failure must show when they are waited for.
    fn flush_when_due(&self);
}

/// Flushes one [`Paced`] queue soon after each call, so that the commands in between share a flush.
/// Its thread starts on demand, and ends when it has been idle or is dropped.
#[derive(Debug, Default)]
pub struct Pacer(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    called: Condvar,
}

#[derive(Debug, Default)]
struct State {
    called: bool,
    dismissed: bool,
    running: bool,
    thread: Option<JoinHandle<()>>,
}

impl Pacer {
    /// Sees to it that `queue`, which is the same in every call, is flushed soon.
    pub fn call(&self, queue: &Arc<impl Paced>) {
        let mut state = lock(&self.0.state);
        if state.running {
            if !std::mem::replace(&mut state.called, true) {
                self.0.called.notify_one();
            }
            return;
        }
        let (shared, own) = (Arc::clone(&self.0), Arc::clone(queue));
        match thread::Builder::new().name("ur-pacer".into()).spawn(move || shared.run(&*own)) {
            Ok(thread) => (state.thread, state.running, state.called) = (Some(thread), true, true),
            Err(_) => {
                drop(state);
                queue.flush_when_due();
            }
        }
    }
}

impl Shared {
    fn run(&self, queue: &dyn Paced) {
        loop {
            let idle = |state: &mut State| !state.called && !state.dismissed;
            let woken = self.called.wait_timeout_while(lock(&self.state), IDLE_TIME, idle);
            let mut state = woken.unwrap_or_else(PoisonError::into_inner).0;
            if !std::mem::take(&mut state.called) {
                state.running = false;
                return;
            }
            drop(state);
            queue.flush_when_due();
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
