//! A CUDA stream.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{CUstream, CUstream_flags};
use ur_core::adapter::{self, Command, Edge, Slots, TIME_PAGE_BYTES, Valid, downcast, insist};
use ur_core::native::Ownership;
use ur_core::{Placement, Result};

use crate::context::Context;
use crate::driver::call;
use crate::event::{Event, Stamp};
use crate::memory::Mem;
use crate::{graph, kernel, transfer};

pub(crate) struct Queue {
    pub(crate) context: Arc<Context>,
    pub(crate) stream: CUstream,
    ownership: Ownership,
    times: Slots<Mem>,
}

// SAFETY: the driver lets any thread use a stream.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let mut stream = ptr::null_mut();
        // Without this flag, other libraries' work on the default stream would hold ours up.
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current, and the pointer is to a local.
        context.enter(|| unsafe { call!(cuStreamCreate(&mut stream, flags)) })?;
        Ok(Self::adopt(context, stream, Ownership::Owned))
    }

    pub(crate) fn adopt(context: &Arc<Context>, stream: CUstream, ownership: Ownership) -> Self {
        Self { context: Arc::clone(context), stream, ownership, times: Slots::default() }
    }
}

// SAFETY: a stream is in order, `transfer` keeps to each command's bytes, and a command that fails
// on the device makes every later call fail.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        // SAFETY: the context is current, and the caller keeps the memory for the command.
        self.context.enter(|| unsafe {
            match &**command {
                Command::Fill(fill) => transfer::fill(self, fill),
                Command::Copy(copy) => transfer::copy(self, copy),
                Command::Launch(launch) => kernel::launch(self, launch),
                Command::Graph(graph) => graph::launch(self, *graph),
                other => Err(other.unsupported()),
            }
        })
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event::new(&self.context)?))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        let event = downcast::<Event>(event)?.handle;
        // SAFETY: both handles are alive.
        self.context.enter(|| unsafe { call!(cuEventRecord(event, self.stream)) })
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let event = downcast::<Event>(event)?.handle;
        // SAFETY: both handles are alive.
        self.context.enter(|| unsafe { call!(cuStreamWaitEvent(self.stream, event, 0)) })
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        insist(|| self.context.enter(|| unsafe { call!(cuStreamSynchronize(self.stream)) }))
    }

    fn stamp(&self, _: Edge) -> Result<Box<dyn adapter::Stamp>> {
        let slot = self.times.take(|| Mem::new(&self.context, TIME_PAGE_BYTES, Placement::Host))?;
        let address = slot.page().device + slot.offset();
        // SAFETY: the context is current, and the core keeps the stamp until it is complete.
        self.context.enter(|| unsafe { self.context.kernels()?.stamp(self.stream, address) })?;
        Ok(Box::new(Stamp(slot)))
    }

    fn native(&self) -> Option<u64> {
        Some(self.stream as u64)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.ownership == Ownership::Borrowed {
            return;
        }
        // SAFETY: the stream is ours, and the driver lets its work finish.
        let _ = self.context.enter(|| unsafe { call!(cuStreamDestroy_v2(self.stream)) });
    }
}
