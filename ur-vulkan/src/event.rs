//! Timeline semaphores, and a value of one as an event.

use std::sync::Arc;

use ash::vk::{self, Handle};
use ur_core::adapter::{self, insist, insist_on_poll};
use ur_core::native::Ownership;
use ur_core::{Error, ErrorKind, Result};

use crate::context::Context;
use crate::error::Failed;
use crate::lane::Lane;

pub(crate) struct Semaphore {
    context: Arc<Context>,
    pub(crate) handle: vk::Semaphore,
    ownership: Ownership,
}

impl Semaphore {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let mut timeline =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
        // SAFETY: the device has timeline semaphores.
        let handle = unsafe { context.native.create_semaphore(&info, None) };
        Ok(Self::adopt(context, handle.failed("vkCreateSemaphore")?, Ownership::Owned))
    }

    pub(crate) fn adopt(
        context: &Arc<Context>,
        handle: vk::Semaphore,
        ownership: Ownership,
    ) -> Self {
        Self { context: Arc::clone(context), handle, ownership }
    }

    pub(crate) fn has_reached(&self, value: u64) -> Result<bool> {
        // SAFETY: the semaphore is alive.
        let ask = || unsafe { self.context.native.get_semaphore_counter_value(self.handle) };
        insist_on_poll(
            || Ok(ask().failed("vkGetSemaphoreCounterValue").map_err(in_doubt)? >= value),
        )
    }

    /// Blocks until a signal that has been submitted is reached, or the device is lost.
    pub(crate) fn wait(&self, value: u64) -> Result<()> {
        let (semaphores, values) = ([self.handle], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        insist(|| {
            loop {
                // SAFETY: the semaphore is alive.
                match unsafe { self.context.native.wait_semaphores(&info, u64::MAX) } {
                    Err(vk::Result::TIMEOUT) => {}
                    outcome => return outcome.failed("vkWaitSemaphores").map_err(in_doubt),
                }
            }
        })
    }
}

/// After any failure but the loss of the device, the work may still be running.
fn in_doubt(error: Error) -> Error {
    match error.kind() {
        ErrorKind::DeviceLost | ErrorKind::OutOfHostMemory => error,
        _ => Error::new(ErrorKind::OutOfResources, error.message())
            .with_native_code(crate::NAME, error.native_code().unwrap_or_default()),
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        if self.ownership == Ownership::Borrowed {
            return;
        }
        // SAFETY: its lane and every batch that waits for it hold this value until they are done.
        unsafe { self.context.native.destroy_semaphore(self.handle, None) }
    }
}

/// The end of a lane's batch with this number.
pub(crate) struct Event {
    pub(crate) lane: Arc<Lane>,
    pub(crate) batch: u64,
}

// SAFETY: a batch's signal follows all of its commands and those of earlier batches, and a lost
// device runs nothing.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        self.lane.poll(self.batch)
    }

    fn wait(&self) -> Result<()> {
        self.lane.wait(self.batch)
    }

    fn native(&self) -> Option<(u64, u64)> {
        Some((self.lane.semaphore.handle.as_raw(), self.lane.submit(self.batch)))
    }
}

/// A value of other code's semaphore.
pub(crate) struct Foreign(pub(crate) Semaphore, pub(crate) u64);

// SAFETY: no command of ours is before it.
unsafe impl adapter::Event for Foreign {
    fn poll(&self) -> Result<bool> {
        self.0.has_reached(self.1)
    }

    fn wait(&self) -> Result<()> {
        self.0.wait(self.1)
    }

    fn native(&self) -> Option<(u64, u64)> {
        Some((self.0.handle.as_raw(), self.1))
    }
}
