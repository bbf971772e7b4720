//! The times of one command.

use std::time::Duration;

/// When a command reached each stage, in nanoseconds on its device's clock. Each time is at least the
/// one before it, and none is 0.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let queue = context.queue_with(context.device(), ur_core::QueueOptions::new().profiling(true))?;
/// let profile = queue.with_event().fill(&context.buffer::<u8>(4096)?, 1)?.profile()?;
/// assert!(profile.queued <= profile.start && profile.start <= profile.end);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// When the command was enqueued. This and `submitted` are the host's times, converted to the
    /// device's clock.
    pub queued: u64,
    /// When the driver was given the command.
    pub submitted: u64,
    /// When the device began it.
    pub start: u64,
    /// When the device ended it.
    pub end: u64,
    /// When the device had also ended all the kernels that the command enqueued.
    pub complete: u64,
}

impl Profile {
    /// The time from `start` to `complete`.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.complete - self.start)
    }
}
