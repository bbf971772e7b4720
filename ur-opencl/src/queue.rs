//! An in-order OpenCL queue. It hands each command to `transfer` or `kernel`, which enqueue it through
//! this module. Every command is flushed within about 2 ms (`flush`), and one that fails on the device
//! fails `finish` and every later event (`failures`).

use std::hint::cold_path;
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use cl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE,
    CL_QUEUE_PROPERTIES, get_command_queue_info,
};
use cl3::types::{cl_command_queue, cl_event};
use ur_core::adapter::{self, Command, Edge, Valid, downcast, downcast_mut, insist, lock};
use ur_core::native::Ownership;
use ur_core::{Error, ErrorKind, Result};

use crate::context::Context;
use crate::driver::call;
use crate::error::Failed;
use crate::event::{Event, Stamp};
use crate::failures::Failures;
use crate::flush::BatchedQueue;
use crate::transfer::{self, Kernels};
use crate::{kernel, owned};

pub(crate) struct Queue {
    /// Whether no command has been enqueued since the last `finish`.
    is_idle: AtomicBool,
    /// Whether a wait for another queue has been enqueued since the last `finish`.
    has_wait: AtomicBool,
    /// Whether a tiny command may run on the calling thread when neither has been enqueued. It may
    /// not if the driver times the commands, or if other code may have added some.
    may_run_inline: AtomicBool,
    is_batching: AtomicBool,
    /// Whether a command has found the queue idle since `is_batching` was set.
    was_idle: AtomicBool,
    is_profiling: bool,
    /// On a profiling queue, the event of the launch since the last stamp.
    last_launch: Mutex<Option<owned::Event>>,
    failures: Arc<Failures>,
    native: Arc<BatchedQueue>,
    pub(crate) kernels: Kernels,
    pub(crate) context: Arc<Context>,
}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>) -> Result<Self> {
        let may_run_inline = context.routes.runs_tiny_commands_inline().into();
        Ok(Self { may_run_inline, ..Self::wrap(context, context.create_queue(0)?) })
    }

    pub(crate) fn with_profiling(context: &Arc<Context>) -> Result<Self> {
        let handle = context.create_queue(CL_QUEUE_PROFILING_ENABLE)?;
        Ok(Self { is_profiling: true, ..Self::wrap(context, handle) })
    }

    /// # Safety
    ///
    /// `handle` is a live `cl_command_queue`.
    pub(crate) unsafe fn adopt(
        context: &Arc<Context>,
        handle: cl_command_queue,
        ownership: Ownership,
    ) -> Result<Self> {
        let ask = |what| get_command_queue_info(handle, what).failed("clGetCommandQueueInfo");
        context.check_owns("queue", ask(CL_QUEUE_CONTEXT)?)?;
        if ask(CL_QUEUE_PROPERTIES)?.to_ulong() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
            return Err(Error::new(ErrorKind::InvalidValue, "the queue runs out of order"));
        }
        // SAFETY: the caller guarantees that `handle` is a live queue.
        Ok(Self::wrap(context, unsafe { owned::Queue::adopt(handle, ownership) }?))
    }

    fn wrap(context: &Arc<Context>, handle: owned::Queue) -> Self {
        Self {
            is_idle: true.into(),
            has_wait: false.into(),
            may_run_inline: false.into(),
            is_batching: false.into(),
            was_idle: false.into(),
            is_profiling: false,
            last_launch: Mutex::default(),
            failures: Arc::default(),
            native: Arc::new(BatchedQueue::new(handle)),
            kernels: Kernels::default(),
            context: Arc::clone(context),
        }
    }

    /// Runs `call`, which is one `clEnqueue` call with this queue and this place for its event. That
    /// place is null if the event is not needed.
    #[inline]
    pub(crate) fn enqueue(
        &self,
        call: impl FnOnce(cl_command_queue, *mut cl_event) -> Result<()>,
    ) -> Result<()> {
        if self.context.routes.has_sticky_failures {
            return call(self.native.handle.get(), ptr::null_mut());
        }
        self.enqueue_with_event(call).map(|event| self.failures.watch(event))
    }

    /// As [`enqueue`](Self::enqueue), for a user's kernel, whose own end a profile shows.
    #[inline]
    pub(crate) fn enqueue_launch(
        &self,
        call: impl FnOnce(cl_command_queue, *mut cl_event) -> Result<()>,
    ) -> Result<()> {
        if !self.is_profiling {
            return self.enqueue(call);
        }
        cold_path();
        let event = self.enqueue_with_event(call)?;
        *lock(&self.last_launch) = event.retain().ok();
        self.failures.watch(event);
        Ok(())
    }

    #[inline]
    fn enqueue_with_event(
        &self,
        call: impl FnOnce(cl_command_queue, *mut cl_event) -> Result<()>,
    ) -> Result<owned::Event> {
        let mut event = ptr::null_mut();
        call(self.native.handle.get(), &mut event).map(|()| owned::Event::new(event))
    }

    fn marker(&self) -> Result<owned::Event> {
        // SAFETY: the wait list is empty, and `event` has room for a handle.
        self.enqueue_with_event(|queue, event| unsafe {
            call!(clEnqueueMarkerWithWaitList(queue, 0, ptr::null(), event))
        })
    }

    /// Flushes the commands so far: at once if the queue was idle before them, and otherwise soon.
    #[inline]
    fn start(&self, was_idle: bool) {
        let is_due = was_idle || self.native.is_overdue() || self.context.routes.has_one_thread;
        // The commands stand even if this fails. The flusher then tries again, as any wait does.
        if !(is_due && self.native.flush().is_ok()) {
            self.context.flusher.flush_soon(&self.native);
        }
    }

    /// Blocks until the driver has no work left on the queue. A failure is kept for `finish` and the
    /// events to report.
    pub(crate) fn drain(&self) -> Result<()> {
        self.is_idle.store(true, Relaxed);
        self.has_wait.store(false, Relaxed);
        self.native.end_batch();
        // A driver may report a command's failure as a shortage, so even an error that passes is kept.
        insist(|| {
            // SAFETY: the queue is alive.
            let outcome = unsafe { call!(clFinish(self.native.handle.get())) };
            outcome.inspect_err(|error| self.failures.fail_all(error))
        })
    }
}

// SAFETY: the queue is in order and is flushed soon after each command, `transfer` touches only each
// command's bytes, and `failures` has every command that could fail without a trace.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        let is_idle = self.is_idle.load(Relaxed);
        let may_inline =
            is_idle && self.may_run_inline.load(Relaxed) && !self.has_wait.load(Relaxed);
        // SAFETY: nothing is in flight or waited for, and the caller keeps the memory valid.
        if may_inline && unsafe { transfer::run_inline(command) } {
            return Ok(());
        }
        // SAFETY: the caller keeps the command's memory valid until it completes.
        unsafe {
            match &**command {
                Command::Fill(fill) => transfer::fill(self, fill),
                Command::Copy(copy) => transfer::copy(self, copy),
                Command::Launch(launch) => kernel::launch(self, launch),
                other => Err(other.unsupported()),
            }
        }?;
        self.is_idle.store(false, Relaxed);
        match self.is_batching.load(Relaxed) {
            true => _ = self.was_idle.fetch_or(is_idle, Relaxed),
            false => self.start(is_idle),
        }
        Ok(())
    }

    fn set_batching(&self, is_batching: bool) {
        self.is_batching.store(is_batching, Relaxed);
        if !is_batching && !self.is_idle.load(Relaxed) {
            self.start(self.was_idle.swap(false, Relaxed));
        }
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event { marker: None, position: 0, failures: Arc::clone(&self.failures) }))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        let event = downcast_mut::<Event>(event)?;
        (event.marker, event.position) = (Some(self.marker()?), self.failures.end());
        self.flush()
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let Some(marker) = &downcast::<Event>(event)?.marker else { return Ok(()) };
        self.has_wait.store(true, Relaxed);
        let queue = self.native.handle.get();
        // SAFETY: the list is one live event of this context.
        unsafe { call!(clEnqueueBarrierWithWaitList(queue, 1, &marker.get(), ptr::null_mut())) }
    }

    fn finish(&self) -> Result<()> {
        self.drain()?;
        self.failures.wait(self.failures.end())
    }

    fn recover(&self) {
        self.failures.clear();
    }

    fn flush(&self) -> Result<()> {
        self.native.flush()
    }

    fn stamp(&self, _: Edge) -> Result<Box<dyn adapter::Stamp>> {
        Ok(Box::new(Stamp { marker: self.marker()?, launch: lock(&self.last_launch).take() }))
    }

    fn native(&self) -> Option<u64> {
        self.may_run_inline.store(false, Relaxed);
        Some(self.native.handle.get() as u64)
    }
}
