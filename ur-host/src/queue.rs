//! The adapter's queue, which turns commands into a stream's operations.

use std::sync::Arc;

use ur_core::Result;
use ur_core::adapter::{
    self, Command, Edge, HostLaunch, Valid, Workers, downcast, downcast_mut, log,
};

use crate::event::Event;
use crate::memory::Mem;
use crate::stream::{Operation, Stream};
use crate::transfer::Transfer;
use crate::work::{Stamp, Work};

pub(crate) struct Queue(Arc<Stream>);

impl Queue {
    pub(crate) fn new() -> Self {
        Self(Stream::new())
    }
}

// SAFETY: a stream runs its operations one after another, a transfer touches only its command's
// bytes, and the stream keeps a kernel's panic until `recover`.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        if let Command::Launch(launch) = &**command {
            let launch = HostLaunch::new(launch, |mem| downcast::<Mem>(mem).map(Mem::start))?;
            log("by the worker threads");
            self.0.push(Operation::Work(Work::launch(launch, Workers::cores())));
            return Ok(());
        }
        // SAFETY: the caller keeps the memory for the command until it completes.
        let transfer = unsafe { Transfer::new(command) }?;
        if transfer.is_brief() && self.0.is_idle() {
            log("on this thread");
            transfer.run(0);
        } else {
            log("by the worker threads");
            self.0.push(Operation::Work(Work::Transfer(transfer)));
        }
        Ok(())
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event { stream: Arc::clone(&self.0), count: 0 }))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        downcast_mut::<Event>(event)?.count = self.0.pushed();
        Ok(())
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let event = downcast::<Event>(event)?;
        if !event.stream.has_done(event.count) {
            self.0.push(Operation::Wait(event.clone()));
        }
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        let count = self.0.pushed();
        self.0.wait(count);
        self.0.outcome(count)
    }

    fn recover(&self) {
        self.0.recover();
    }

    fn stamp(&self, _: Edge) -> Result<Box<dyn adapter::Stamp>> {
        let stamp = Stamp::default();
        self.0.push_or_stamp(&stamp);
        Ok(Box::new(stamp))
    }
}
