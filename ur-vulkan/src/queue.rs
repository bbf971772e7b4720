//! The adapter's face of a lane.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ash::vk::Handle;

use ur_core::Result;
use ur_core::adapter::{
    self, Background, Command, Edge, Slots, Valid, downcast, downcast_mut, lock,
};

use crate::batch::Record;
use crate::context::Context;
use crate::event::Event;
use crate::lane::{EVERYTHING, Lane};
use crate::stamp::{QueryPool, Stamp};
use crate::{graph, kernel, transfer};

pub(crate) struct Queue {
    pacer: Background,
    lane: Arc<Lane>,
    queries: Slots<QueryPool>,
    /// Between two stamps nothing is submitted, as the gap between submits would be timed too.
    timing: AtomicBool,
}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self {
            pacer: Background::default(),
            queries: Slots::default(),
            timing: false.into(),
            lane: Arc::new(Lane::new(context)?),
        })
    }

    /// Starts what has been recorded: now if the device has nothing else to do, else soon.
    fn start(&self) {
        if self.lane.is_due.load(Relaxed) {
            return;
        }
        if self.lane.is_idle() {
            self.lane.submit(EVERYTHING);
        } else {
            self.lane.is_due.store(true, Relaxed);
            self.pacer.call(&self.lane, Lane::flush_when_due);
        }
    }
}

/// # Safety
///
/// `command` has its memory until it completes.
pub(crate) unsafe fn record(recorder: &dyn Record, command: &Valid<Command<'_>>) -> Result<()> {
    // SAFETY: the caller's promise is the same.
    unsafe {
        match &**command {
            Command::Fill(fill) => transfer::fill(recorder, fill),
            Command::Copy(copy) => transfer::copy(recorder, copy),
            Command::Launch(launch) => kernel::launch(recorder, launch),
            Command::Graph(graph) => graph::replay(recorder, *graph),
            other => Err(other.unsupported()),
        }
    }
}

// SAFETY: barriers order the commands that conflict, and batches end in order. `transfer` keeps to
// each command's bytes, and the lane keeps a failure until `recover`.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        // SAFETY: the caller keeps the memory for the command.
        unsafe { record(&*self.lane, command) }?;
        if !self.timing.load(Relaxed) {
            self.start();
        }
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
        self.lane.record(&mut |batch| {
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

    fn stamp(&self, edge: Edge) -> Result<Box<dyn adapter::Stamp>> {
        let stamp = Stamp::new(&*self.lane, &self.queries);
        self.timing.store(edge == Edge::Start, Relaxed);
        if edge == Edge::End {
            self.start();
        }
        Ok(Box::new(stamp?))
    }

    fn native(&self) -> Option<u64> {
        Some(lock(&self.lane.queue).as_raw())
    }
}
