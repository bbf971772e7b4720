//! Finds out whether a stream's or an event's work has ended. Queues and events wait by polling here,
//! because the driver's own waits spin a core for as long as the work takes. No error counts as the
//! end of the work unless it shows that the device is lost.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use ur_core::adapter::pause_if_exiting;
use ur_core::{Error, ErrorKind, Result};
use ur_cuda_sys::{CUDA_ERROR_NOT_READY, CUresult};

use crate::error::check;

/// A wait polls without a pause for this long, as the shortest sleep takes some 70 µs.
const SPIN_TIME: Duration = Duration::from_millis(1);
/// After that it sleeps for the time so far divided by this, so it ends under 2% late.
const BACK_OFF_DIVISOR: u32 = 64;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// A device whose queries have all failed for this long is lost.
const LONGEST_ERROR_RUN: Duration = Duration::from_secs(1);

/// Blocks until `has_ended` returns true or fails.
#[inline]
pub(crate) fn until(mut has_ended: impl FnMut() -> Result<bool>) -> Result<()> {
    let mut start = None;
    while !has_ended()? {
        let waited = start.get_or_insert_with(Instant::now).elapsed();
        if waited > SPIN_TIME {
            thread::sleep((waited / BACK_OFF_DIVISOR).min(LONGEST_SLEEP));
            pause_if_exiting();
        }
    }
    Ok(())
}

/// The result of `cuEventQuery` or `cuStreamQuery`, as whether the work has ended.
#[inline]
pub(crate) fn has_ended(function: &str, result: CUresult) -> Result<bool> {
    if result == CUDA_ERROR_NOT_READY { Ok(false) } else { check(function, result).map(|()| true) }
}

/// The run of failed queries of one stream or event, up to now.
#[derive(Default)]
pub(crate) struct QueryErrors {
    /// When the first of them failed, by [`microseconds`]. It is 0 if the last query succeeded.
    since: AtomicU64,
}

impl QueryErrors {
    /// Passes a query's answer on, without blocking. An error that leaves the device alive says
    /// nothing about the work, so it becomes "not yet" until it has lasted a second.
    #[inline]
    pub(crate) fn filter(&self, answer: Result<bool>) -> Result<bool> {
        match answer {
            Err(error) if error.kind() != ErrorKind::DeviceLost => self.note(&error),
            answer => {
                if self.since.load(Relaxed) != 0 {
                    self.since.store(0, Relaxed);
                }
                answer
            }
        }
    }

    #[cold]
    fn note(&self, error: &Error) -> Result<bool> {
        let now = microseconds();
        let since = self.since.compare_exchange(0, now, Relaxed, Relaxed).err().unwrap_or(now);
        if Duration::from_micros(now.saturating_sub(since)) < LONGEST_ERROR_RUN {
            return Ok(false);
        }
        let lost = Error::new(ErrorKind::DeviceLost, error.message());
        Err(lost.with_native_code(crate::NAME, error.native_code().unwrap_or_default()))
    }
}

/// A monotonic time that is never 0.
fn microseconds() -> u64 {
    static START: OnceLock<Instant> = OnceLock::new();
    START.get_or_init(Instant::now).elapsed().as_micros() as u64 + 1
}
