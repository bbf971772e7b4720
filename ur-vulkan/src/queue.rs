//! The adapter's face of a lane.

use std::sync::Arc;

use ur_core::Result;
use ur_core::adapter::{self, Command, Pacer, Valid, downcast, downcast_mut};

use crate::context::Context;
use crate::event::Event;
use crate::lane::{EVERYTHING, Lane};
use crate::transfer;

pub(crate) struct Queue {
    pacer: Pacer,
    pub(crate) lane: Arc<Lane>,
}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self { pacer: Pacer::default(), lane: Arc::new(Lane::new(context)?) })
    }

    /// Starts what has been recorded: now if the device has nothing else to do, else soon.
    fn start(&self) {
        if self.lane.is_idle() {
            self.lane.submit(EVERYTHING);
        } else {
            self.pacer.call(&self.lane);
        }
    }
}

// SAFETY: barriers order the commands that conflict, and batches end in order. `transfer` keeps to
// each command's bytes, and the lane keeps a failure until `recover`.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        // SAFETY: the caller keeps the memory for the command.
        unsafe {
            match &**command {
                Command::Fill(fill) => transfer::fill(self, fill),
                Command::Copy(copy) => transfer::copy(self, copy),
                other => Err(other.unsupported()),
            }
        }?;
        self.start();
        Ok(())
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event { lane: Arc::clone(&self.lane), batch: 0 }))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        downcast_mut::<Event>(event)?.batch = self.lane.close_if(|_| true);
        if self.lane.has_unsubmitted() {
            self.start();
        }
        Ok(())
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let Event { lane: other, batch } = downcast::<Event>(event)?;
        let value = other.submit(*batch);
        // A batch waits before it starts, which must not hold up the commands that came earlier.
        self.lane.close_if(|batch| batch.has_commands);
        self.lane.record(|batch| {
            batch.waits.push((Arc::clone(&other.semaphore), value));
            Ok(())
        })
    }

    fn finish(&self) -> Result<()> {
        self.lane.wait(self.lane.close_if(|_| true))
    }

    fn flush(&self) -> Result<()> {
        self.lane.submit(EVERYTHING);
        Ok(())
    }

    fn recover(&self) {
        self.lane.recover();
    }
}
