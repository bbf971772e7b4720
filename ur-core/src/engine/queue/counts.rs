//! Fails an indirect launch whose counts the device could not run, with no wait on the host.
//!
//! The device runs nothing for such counts. The command ends with a copy of them to staging memory, and
//! the timeline checks that copy before it counts the command as complete.

use std::sync::Arc;

use super::timeline::State;
use super::{Tick, Timeline};
use crate::adapter::{self, Command, Memory};
use crate::engine::driver::DriverKernel;
use crate::engine::work::{Counts, PageKind, PageSlot};
use crate::types::error::Result;
use crate::types::geometry::Shape;

/// The counts of one indirect launch, which are in host memory once `tick` has ended.
pub(super) struct PendingCounts {
    tick: Tick,
    slot: PageSlot,
    /// Their position among the counts in the slot.
    index: usize,
    kernel: Arc<DriverKernel>,
}

impl Timeline {
    /// Submits the copy of the counts that the command `tick` has just used.
    #[cold]
    pub(super) fn copy_counts(
        &self,
        state: &mut State,
        tick: Tick,
        counts: &Counts<'_>,
    ) -> Result<()> {
        let slot = self.pages.take(&self.driver, PageKind::Staging, counts.size())?;
        let (source, target) = (Memory::Mem(&***counts.mem), slot.memory());
        let shape = Shape::linear(counts.offset, slot.offset, counts.size());
        self.submit_locked(state, Command::Copy(adapter::Copy { source, target, shape }))?;
        let kernels = counts.kernels.iter().cloned().enumerate();
        state.counts.extend(kernels.map(|(index, kernel)| PendingCounts {
            tick,
            slot: slot.clone(),
            index,
            kernel,
        }));
        Ok(())
    }

    /// Checks the counts of the commands up to `ended`, which the adapter is done with.
    #[inline]
    pub(super) fn check_counts(&self, state: &mut State, ended: Tick) {
        while let Some(pending) = state.counts.pop_front_if(|pending| pending.tick <= ended) {
            let PendingCounts { tick, slot, index, kernel } = pending;
            let Some(indirect) = kernel.indirect().filter(|_| self.failure(tick).is_none()) else {
                continue;
            };
            // SAFETY: the command has ended well, so its copy has filled the slot.
            let counts = unsafe { slot.start().cast::<[u32; 3]>().add(index).read_unaligned() };
            if let Err(error) = indirect.check(&kernel.name, counts) {
                self.fail_from(state, tick, error.with_label("kernel", kernel.label.as_deref()));
            }
        }
    }
}
