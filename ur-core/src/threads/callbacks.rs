//! The one thread that runs the program's callbacks, in the order in which they became due. A
//! callback may block there without stalling any device or future.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::sync::{Condvar, Mutex};
use super::{Background, contain_panic};
use crate::types::error::Result;

/// How long `exit` waits for each callback. One may be waiting for the thread that exits.
const EXIT_LIMIT: Duration = Duration::from_secs(5);

/// What is called with a command's outcome.
pub(crate) type Callback = Box<dyn FnOnce(Result<()>) + Send>;

struct Callbacks {
    state: Mutex<State>,
    returned: Condvar,
    thread: Background,
}

#[derive(Default)]
struct State {
    due: VecDeque<(Callback, Result<()>)>,
    /// The number of callbacks that have ever been due, and of those that have returned.
    pushed: u64,
    returned: u64,
    /// The callback, by its number, that `exit` has given up on.
    stuck: Option<u64>,
}

static CALLBACKS: LazyLock<Arc<Callbacks>> = LazyLock::new(|| {
    let thread = Background::outside_gate("ur-callbacks", 1);
    Arc::new(Callbacks { state: Mutex::default(), returned: Condvar::default(), thread })
});

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running a callback.
#[inline]
pub(crate) fn is_inside() -> bool {
    IS_INSIDE.get()
}

/// Makes a callback due. The caller may hold locks, and calls [`start`] once it holds none.
pub(crate) fn push(callback: Callback, outcome: Result<()>) {
    let mut state = CALLBACKS.state.lock();
    state.due.push_back((callback, outcome));
    state.pushed += 1;
}

/// Has the due callbacks run.
pub(crate) fn start() {
    CALLBACKS.thread.call(&CALLBACKS, Callbacks::run);
}

/// Blocks until the callbacks that are due now have returned, or one of them seems stuck.
pub(super) fn wait_for_due() {
    let mut state = CALLBACKS.state.lock();
    let last = state.pushed;
    if state.returned == last || state.stuck == Some(state.returned) {
        return;
    }
    let count = state.due.len();
    drop(state);
    if is_inside() {
        // A callback has called `exit`, so no other thread will run the rest.
        CALLBACKS.run_some(count);
        let mut state = CALLBACKS.state.lock();
        state.stuck = Some(state.returned);
        return;
    }
    start();
    state = CALLBACKS.state.lock();
    while state.returned < last && state.stuck != Some(state.returned) {
        let before = state.returned;
        state = CALLBACKS.returned.wait_until(state, EXIT_LIMIT, |state| state.returned > before);
        state.stuck = Some(before).filter(|_| state.returned == before);
    }
}

impl Callbacks {
    fn run(&self) {
        self.run_some(usize::MAX);
    }

    fn run_some(&self, count: usize) {
        let was_inside = IS_INSIDE.replace(true);
        let due = std::iter::from_fn(|| self.state.lock().due.pop_front());
        for (callback, outcome) in due.take(count) {
            contain_panic(|| callback(outcome));
            self.state.lock().returned += 1;
            self.returned.notify_all();
        }
        IS_INSIDE.set(was_inside);
    }
}
