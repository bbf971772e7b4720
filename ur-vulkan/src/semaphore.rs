//! Timeline semaphores: waiting for one, and deciding when one may be destroyed.
//!
//! A stream signals one semaphore, and other streams' submissions wait for it. A driver may still
//! hold a semaphore after the waiting work is seen to end: Mesa's submit thread releases its waits
//! only after it has signalled (22.3; the case
//! `queue/a_queue_can_be_dropped_once_its_waiter_has_finished` shows it). So the streams' semaphores
//! are reused, and destroyed only with their device, once that is idle.

use std::sync::Mutex;
use std::time::Duration;

use ash::vk;
use ur_core::adapter::{insist, insist_on_poll, lock, pause_if_exiting};
use ur_core::{Error, ErrorKind, Result};

use crate::error::Check;

/// The longest that one call waits inside the driver, so that a thread is never stuck there.
const WAIT_SLICE: Duration = Duration::from_millis(100);

/// A value of a timeline semaphore. The semaphore is alive wherever one of these is used: it belongs
/// to the device's [`SemaphorePool`], or to a caller who has promised to keep it.
#[derive(Clone, Copy)]
pub(crate) struct TimelinePoint {
    pub(crate) semaphore: vk::Semaphore,
    pub(crate) value: u64,
}

impl TimelinePoint {
    /// Whether the semaphore has reached the value. This does not wait for the device.
    pub(crate) fn is_reached(self, device: &ash::Device) -> Result<bool> {
        insist_on_poll(|| {
            // SAFETY: the semaphore is alive, and is a timeline semaphore of this device.
            let value = unsafe { device.get_semaphore_counter_value(self.semaphore) };
            Ok(value.check("vkGetSemaphoreCounterValue").map_err(as_retryable)? >= self.value)
        })
    }

    /// Blocks until the semaphore has reached the value, or the device is lost.
    pub(crate) fn wait(self, device: &ash::Device) -> Result<()> {
        let (semaphores, values) = ([self.semaphore], [self.value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        let wait_one_slice = || {
            // SAFETY: the semaphore is alive, and is a timeline semaphore of this device.
            match unsafe { device.wait_semaphores(&info, WAIT_SLICE.as_nanos() as u64) } {
                Err(vk::Result::TIMEOUT) => Ok(false),
                outcome => outcome.check("vkWaitSemaphores").map(|()| true).map_err(as_retryable),
            }
        };
        while !insist(wait_one_slice)? {
            pause_if_exiting();
        }
        Ok(())
    }
}

/// Gives a failed wait or poll a kind that [`insist`] retries. After any failure but the loss of
/// the device, the work may still be running.
pub(crate) fn as_retryable(error: Error) -> Error {
    match error.kind() {
        ErrorKind::DeviceLost | ErrorKind::OutOfHostMemory => error,
        _ => Error::new(ErrorKind::OutOfResources, error.message())
            .with_native_code(crate::NAME, error.native_code().unwrap_or_default()),
    }
}

/// The semaphores that a device owns and that no stream or event is using.
#[derive(Default)]
pub(crate) struct SemaphorePool {
    /// Semaphores of dropped streams, each with its current value.
    spare: Mutex<Vec<TimelinePoint>>,
    /// Adopted semaphores whose events were dropped, and whose signals may still be pending.
    adopted: Mutex<Vec<TimelinePoint>>,
}

impl SemaphorePool {
    /// Returns a semaphore for a new stream, with its current value.
    pub(crate) fn take(&self, device: &ash::Device) -> Result<TimelinePoint> {
        if let Some(spare) = lock(&self.spare).pop() {
            return Ok(spare);
        }
        let mut timeline =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
        // SAFETY: the device was created with the feature `timelineSemaphore`.
        let semaphore = unsafe { device.create_semaphore(&info, None) };
        Ok(TimelinePoint { semaphore: semaphore.check("vkCreateSemaphore")?, value: 0 })
    }

    /// Takes back a stream's semaphore, which has reached the last value that was submitted for it.
    /// Its value only rises, so submissions that still wait for it are not disturbed by its reuse.
    pub(crate) fn return_to_pool(&self, current: TimelinePoint) {
        lock(&self.spare).push(current);
    }

    /// Destroys an adopted semaphore if its signal has happened, and otherwise in a later call or
    /// with the device.
    ///
    /// # Safety
    ///
    /// The runtime owns the semaphore, and does not use it again.
    pub(crate) unsafe fn destroy_when_reached(&self, device: &ash::Device, point: TimelinePoint) {
        let mut adopted = lock(&self.adopted);
        adopted.push(point);
        for reached in adopted.extract_if(.., |point| point.is_reached(device).unwrap_or(false)) {
            // SAFETY: the semaphore's signal has happened, and no submission of ours refers to it.
            unsafe { device.destroy_semaphore(reached.semaphore, None) };
        }
    }

    /// # Safety
    ///
    /// The device is idle, and all of its streams have been dropped.
    pub(crate) unsafe fn destroy(&mut self, device: &ash::Device) {
        for point in lock(&self.spare).drain(..).chain(lock(&self.adopted).drain(..)) {
            // SAFETY: the caller guarantees that the device is idle, so nothing refers to it.
            unsafe { device.destroy_semaphore(point.semaphore, None) };
        }
    }
}
