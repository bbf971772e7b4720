//! The exit handler. It runs the callbacks that are due and then closes the [gate](super::gate).
//!
//! It must run before the drivers' handlers. `exit` runs the latest handler first, and a driver adds
//! more whenever it first uses a part of itself, even in the middle of a build. So the handler is
//! registered in two ways: with the main thread's thread-local values, which `exit` drops before it
//! runs any handler, and again and again with `atexit`, for a program that exits on another thread.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, Once, PoisonError};

use super::{callbacks, gate};

/// The kinds of call in which a driver may add an exit handler of its own.
#[derive(Clone, Copy)]
pub(crate) enum After {
    Loading,
    Context,
    Build,
    Command,
}

static HOOKS: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

/// Has `hook` called at exit, once no other thread can call a driver and before any driver's own handler.
pub fn at_exit(hook: fn()) {
    HOOKS.lock().unwrap_or_else(PoisonError::into_inner).push(hook);
}

struct OnMainThreadExit;

impl Drop for OnMainThreadExit {
    fn drop(&mut self) {
        on_exit();
    }
}

thread_local! {
    static ON_MAIN_THREAD_EXIT: OnMainThreadExit = const { OnMainThreadExit };
}

/// Puts the handler ahead of the drivers'. A registration takes memory, so they get ever rarer.
#[cold]
pub(crate) fn register(after: After) {
    static FORK_HANDLER: Once = Once::new();
    static CALLS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];
    if cfg!(ur_model) {
        return;
    }
    FORK_HANDLER.call_once(|| ur_system::in_forked_child(gate::close_in_forked_child));
    let calls = CALLS[after as usize].fetch_add(1, Relaxed);
    if calls < 32 || calls.is_power_of_two() {
        ur_system::at_exit(on_exit);
        if ur_system::is_main_thread() {
            // It is gone if the process is exiting already.
            let _ = ON_MAIN_THREAD_EXIT.try_with(|_| ());
        }
    }
}

extern "C" fn on_exit() {
    if !gate::is_forked() {
        callbacks::wait_for_due();
    }
    if !gate::is_closed() {
        gate::close();
        let hooks = std::mem::take(&mut *HOOKS.lock().unwrap_or_else(PoisonError::into_inner));
        hooks.into_iter().for_each(|hook| hook());
    }
}
