//! The adapter's face of a lane.

use std::sync::Arc;

use ur_core::Result;
use ur_core::adapter::{self, Command, Valid, downcast, downcast_mut};

use crate::event::Event;
use crate::lane::{Lane, Operation};
use crate::transfer::Transfer;
use crate::workers::Workers;

pub(crate) struct Queue(Arc<Lane>);

impl Queue {
    pub(crate) fn new(workers: &Arc<Workers>) -> Self {
        Self(Lane::new(workers))
    }
}

// SAFETY: a lane runs its operations one after another, a transfer touches only its command's
// bytes, and nothing fails once it has been accepted.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        // SAFETY: the caller keeps the memory for the command until it completes.
        let transfer = unsafe { Transfer::new(command) }?;
        if transfer.is_brief() && self.0.is_idle() {
            transfer.run(0);
        } else {
            self.0.push(Operation::Transfer(transfer));
        }
        Ok(())
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event { lane: Arc::clone(&self.0), count: 0 }))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        downcast_mut::<Event>(event)?.count = self.0.pushed();
        Ok(())
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let event = downcast::<Event>(event)?;
        if !event.lane.has_done(event.count) {
            self.0.push(Operation::Wait(event.clone()));
        }
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        self.0.wait(self.0.pushed());
        Ok(())
    }
}
