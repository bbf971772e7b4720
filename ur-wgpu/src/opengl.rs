//! What threads that call OpenGL must keep to: one calls it at a time, and none ends once the process is
//! exiting. Every call of wgpu that may reach OpenGL first takes a [`turn`] or calls [`register_thread`].

use std::cell::Cell;
use std::sync::{LazyLock, Mutex, MutexGuard, TryLockError};
use std::thread;
use std::time::Duration;

use libloading::Library;
use ur_core::adapter::{self, lock};

/// How long a thread's end is put off during the exit. If the process still runs by then, one of its own
/// exit handlers is waiting for the thread.
const PAUSE_LIMIT: Duration = Duration::from_secs(3);

/// wgpu lets one thread at a time use OpenGL, and panics in any other that has waited six seconds, as it
/// may behind a build or a long kernel. So they wait here instead.
static TURN: Mutex<()> = Mutex::new(());
static IS_EXITING: Mutex<bool> = Mutex::new(false);
static EGL: LazyLock<Option<Library>> = LazyLock::new(|| {
    adapter::at_exit(|| {
        RUNS_EXIT.set(true);
        *lock(&IS_EXITING) = true;
    });
    // SAFETY: wgpu loads the same library.
    unsafe { Library::new("libEGL.so.1") }.ok()
});

thread_local! {
    static RUNS_EXIT: Cell<bool> = const { Cell::new(false) };
    static THREAD_STATE: ThreadState = const { ThreadState };
}

/// Quirk `thread state freed twice`: libglvnd 1.6's EGL frees every thread's state at exit, and a thread that
/// ends after that frees its own again. So a thread releases its state before the exit, or does not end.
/// Shown by `a_thread_may_end_after_the_drivers_have_shut_down`.
struct ThreadState;

impl Drop for ThreadState {
    fn drop(&mut self) {
        let Some(egl) = EGL.as_ref().filter(|_| !RUNS_EXIT.get()) else { return };
        let is_exiting = lock(&IS_EXITING);
        if *is_exiting {
            drop(is_exiting);
            return thread::sleep(PAUSE_LIMIT);
        }
        // SAFETY: this is the function's signature, and any thread may call it at any time.
        if let Ok(release) = unsafe { egl.get::<extern "C" fn() -> u32>("eglReleaseThread") } {
            release();
        }
    }
}

/// Notes that this thread is about to call OpenGL.
pub(crate) fn register_thread() {
    if cfg!(target_os = "linux") {
        LazyLock::force(&EGL);
        // This fails only in a thread that is ending already.
        let _ = THREAD_STATE.try_with(|_| ());
    }
}

/// Waits until this thread may call OpenGL.
pub(crate) fn turn() -> MutexGuard<'static, ()> {
    register_thread();
    lock(&TURN)
}

/// As [`turn`], but gives `None` at once if another thread has it.
pub(crate) fn try_turn() -> Option<MutexGuard<'static, ()>> {
    register_thread();
    match TURN.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}
