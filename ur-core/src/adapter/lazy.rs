//! A value that is made at first use, where making it can fail.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::types::error::Result;

/// Locks a mutex, poisoned or not: an adapter must not panic.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A context, a program or anything else that is too costly to make before it is needed. One thread
/// makes it, and after a failure the next caller tries again.
///
/// ```
/// let context = ur_core::adapter::Lazy::new();
/// assert!(context.get_or_try_init(|| Err(ur_core::adapter::lacks("driver"))).is_err());
/// assert_eq!(context.get_or_try_init(|| Ok(7)).ok(), Some(&7));
/// ```
#[derive(Debug)]
pub struct Lazy<T> {
    value: OnceLock<T>,
    making: Mutex<()>,
}

impl<T> Lazy<T> {
    /// A value that has not been made yet.
    pub const fn new() -> Self {
        Self { value: OnceLock::new(), making: Mutex::new(()) }
    }

    /// The value, from `make` if there is none.
    #[inline]
    pub fn get_or_try_init(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        let _making = lock(&self.making);
        match self.value.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.value.get_or_init(|| value)),
        }
    }

    /// Takes the value out, if it was made.
    pub fn take(&mut self) -> Option<T> {
        self.value.take()
    }
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self::new()
    }
}
