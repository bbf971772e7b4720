//! Events: the end of one of a stream's batches, or a value of another library's semaphore.
//!
//! The core creates, polls and waits for them. A poll never waits for the device.

use std::sync::Arc;

use ash::vk::Handle;
use ur_core::native::Ownership;
use ur_core::{Result, adapter};

use crate::context::Context;
use crate::semaphore::TimelinePoint;
use crate::stream::Stream;

/// The end of the stream's batch with this number.
pub(crate) struct Event {
    pub(crate) stream: Arc<Stream>,
    pub(crate) batch: u64,
}

// SAFETY: a batch's signal follows all of its commands and those of earlier batches, and a lost
// device runs nothing.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        self.stream.poll(self.batch)
    }

    fn wait(&self) -> Result<()> {
        self.stream.wait(self.batch)
    }

    fn native(&self) -> Option<(u64, u64)> {
        let signal = self.stream.submit_through(self.batch)[0];
        Some((signal.semaphore.as_raw(), signal.value))
    }
}

/// A value of a semaphore that other code created and signals.
pub(crate) struct AdoptedEvent {
    pub(crate) context: Arc<Context>,
    pub(crate) point: TimelinePoint,
    pub(crate) ownership: Ownership,
}

// SAFETY: none of the runtime's commands comes before an adopted event.
unsafe impl adapter::Event for AdoptedEvent {
    fn poll(&self) -> Result<bool> {
        self.point.is_reached(&self.context.native)
    }

    fn wait(&self) -> Result<()> {
        self.point.wait(&self.context.native)
    }

    fn native(&self) -> Option<(u64, u64)> {
        Some((self.point.semaphore.as_raw(), self.point.value))
    }
}

impl Drop for AdoptedEvent {
    fn drop(&mut self) {
        if self.ownership == Ownership::Owned {
            let Context { native: device, semaphores, .. } = &*self.context;
            // SAFETY: the runtime owns the semaphore, and this event was its only user.
            unsafe { semaphores.destroy_when_reached(device, self.point) };
        }
    }
}
