//! Locks without poisoning. The core leaves its state consistent at every point that can unwind, so
//! a panic on one thread must not turn every later call into another.
//!
//! The code that orders commands takes its locks, atomics, threads and clock from here, so that
//! `ur-model` can run it under shuttle's scheduler.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

#[cfg(ur_model)]
use shuttle as system;
#[cfg(not(ur_model))]
use std as system;

use system::sync;
pub(crate) use system::sync::{MutexGuard, atomic};
pub(crate) use system::thread;

/// The current time. shuttle has no time, so under it the clock stands still.
pub(crate) fn now() -> Instant {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    if cfg!(ur_model) { *START } else { Instant::now() }
}

#[derive(Default)]
pub(crate) struct Mutex<T>(sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub(crate) struct Condvar(sync::Condvar);

impl Condvar {
    pub(crate) fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.0.wait(guard).unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `is_ready` holds or `limit` has passed.
    pub(crate) fn wait_until<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        limit: Duration,
        is_ready: impl Fn(&T) -> bool,
    ) -> MutexGuard<'a, T> {
        // Under shuttle the limit passes either at once or never.
        #[cfg(ur_model)]
        if shuttle::rand::Rng::gen_bool(&mut shuttle::rand::thread_rng(), 0.5) {
            return guard;
        }
        let woken = self.0.wait_timeout_while(guard, limit, |value| !is_ready(value));
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    pub(crate) fn notify_one(&self) {
        self.0.notify_one();
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}
