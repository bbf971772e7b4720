//! An in-order OpenCL queue.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{ptr, thread};

use cl3::command_queue::{
    CL_QUEUE_CONTEXT, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE,
    CL_QUEUE_PROPERTIES, get_command_queue_info,
};
use cl3::types::cl_command_queue;
use ur_core::adapter::{
    self, Background, Command, Edge, Valid, downcast, downcast_mut, insist, lock,
};
use ur_core::native::Ownership;
use ur_core::{Error, ErrorKind, Result};

use crate::context::Context;
use crate::driver::call;
use crate::error::Failed;
use crate::event::{Event, Failure, Stamp};
use crate::transfer::{self, Kernels};
use crate::{kernel, owned};

/// The longest that a command waits for its flush while earlier ones may be running. On NVIDIA a
/// flush after each would add a sixth to the cost of a small command.
const LINGER: Duration = Duration::from_millis(2);

pub(crate) struct Native {
    pub(crate) queue: owned::Queue,
    /// Rises with each run of commands and with the flush that ends it, so it is odd in between.
    phase: AtomicU64,
    /// Whether the next command is to flush.
    is_overdue: AtomicBool,
}

impl Native {
    fn note_flush(&self) {
        self.is_overdue.store(false, Relaxed);
        let _ = self.phase.fetch_update(AcqRel, Acquire, |phase| Some(phase.next_multiple_of(2)));
    }

    fn flush(&self) -> Result<()> {
        self.note_flush();
        // SAFETY: the queue is alive.
        unsafe { call!(clFlush(self.queue.get())) }
    }

    /// Quirk `second thread`: once a second thread has flushed for it, each of the first one's commands
    /// costs NVIDIA's driver 580 4 µs more, for about a second. So this first asks the next command to
    /// flush, and does so itself only if none comes. Shown by `ur bench latency`.
    fn flush_when_due(&self) {
        let mut seen = self.phase.load(Acquire);
        while seen % 2 == 1 {
            thread::sleep(LINGER / 2);
            let is_stale = std::mem::replace(&mut seen, self.phase.load(Acquire)) == seen;
            if is_stale && self.is_overdue.swap(true, Relaxed) {
                // A wait flushes too, and reports the failure.
                return drop(self.flush());
            }
        }
    }
}

pub(crate) struct Queue {
    pacer: Background,
    /// Whether nothing has been enqueued since the last `finish`.
    idle: AtomicBool,
    /// Whether it has been given no wait since then either.
    unhindered: AtomicBool,
    /// Whether a tiny command may skip the driver while it is both. Not if the driver times its
    /// commands, or other code may have added some.
    runs_at_once: AtomicBool,
    failure: Arc<Failure>,
    pub(crate) native: Arc<Native>,
    pub(crate) kernels: Kernels,
    pub(crate) context: Arc<Context>,
    pub(crate) profiling: bool,
    /// If it is, the launch since the last stamp.
    launch: Mutex<Option<owned::Event>>,
}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>, profiling: bool) -> Result<Self> {
        let queue = context.create_queue(if profiling { CL_QUEUE_PROFILING_ENABLE } else { 0 })?;
        let runs_at_once = (context.routes.runs_at_once() && !profiling).into();
        Ok(Self { profiling, runs_at_once, ..Self::over(context, queue) })
    }

    /// # Safety
    ///
    /// `handle` is a queue.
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
        // SAFETY: the caller vouches for the handle.
        Ok(Self::over(context, unsafe { owned::Queue::adopt(handle, ownership) }?))
    }

    fn over(context: &Arc<Context>, queue: owned::Queue) -> Self {
        Self {
            pacer: Background::default(),
            idle: true.into(),
            unhindered: true.into(),
            runs_at_once: false.into(),
            failure: Arc::default(),
            native: Arc::new(Native { queue, phase: 0.into(), is_overdue: false.into() }),
            kernels: Kernels::default(),
            context: Arc::clone(context),
            profiling: false,
            launch: Mutex::default(),
        }
    }

    fn marker(&self) -> Result<owned::Event> {
        let (queue, mut event) = (self.native.queue.get(), ptr::null_mut());
        // SAFETY: the wait list is empty, and the pointer is to a local.
        unsafe { call!(clEnqueueMarkerWithWaitList(queue, 0, ptr::null(), &mut event)) }?;
        Ok(owned::Event::new(event))
    }
}

// SAFETY: the queue is in order and is flushed soon after each command, and `transfer` keeps to each
// command's bytes.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        let is_free =
            [&self.runs_at_once, &self.idle, &self.unhindered].iter().all(|it| it.load(Relaxed));
        // SAFETY: nothing is in flight or waited for, and the caller keeps the memory.
        if is_free && unsafe { transfer::at_once(command) } {
            return Ok(());
        }
        // SAFETY: the caller keeps the memory for the command.
        unsafe {
            match &**command {
                Command::Fill(fill) => transfer::fill(self, fill),
                Command::Copy(copy) => transfer::copy(self, copy),
                Command::Launch(launch) => kernel::launch(self, launch).map(|event| {
                    event.into_iter().for_each(|event| *lock(&self.launch) = Some(event));
                }),
                other => Err(other.unsupported()),
            }
        }?;
        // Each is read before it is changed, as a change costs far more and is seldom needed.
        let is_due = self.idle.load(Relaxed) || self.native.is_overdue.load(Relaxed);
        if is_due || self.context.routes.has_one_thread {
            self.idle.store(false, Relaxed);
            // The command stands even if this fails. The pacer then tries again, as any wait does.
            if self.flush().is_ok() {
                return Ok(());
            }
        }
        let phase = &self.native.phase;
        if phase.load(Acquire).is_multiple_of(2) && phase.fetch_or(1, AcqRel).is_multiple_of(2) {
            self.pacer.call(&self.native, Native::flush_when_due);
        }
        Ok(())
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event { marker: None, failure: Arc::clone(&self.failure) }))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        downcast_mut::<Event>(event)?.marker = Some(self.marker()?);
        self.flush()
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        let Some(event) = &downcast::<Event>(event)?.marker else { return Ok(()) };
        self.unhindered.store(false, Relaxed);
        // SAFETY: the list is one live event of this context.
        unsafe {
            call!(clEnqueueBarrierWithWaitList(
                self.native.queue.get(),
                1,
                &event.get(),
                ptr::null_mut()
            ))
        }
    }

    fn finish(&self) -> Result<()> {
        self.idle.store(true, Relaxed);
        self.unhindered.store(true, Relaxed);
        self.native.note_flush();
        // A command's failure may come in the words of a shortage.
        insist(|| {
            // SAFETY: the queue is alive.
            let outcome = unsafe { call!(clFinish(self.native.queue.get())) };
            outcome.inspect_err(|error| self.failure.set(Some(error)))
        })?;
        self.failure.check()
    }

    fn recover(&self) {
        self.failure.set(None);
    }

    fn flush(&self) -> Result<()> {
        self.native.flush()
    }

    fn stamp(&self, _: Edge) -> Result<Box<dyn adapter::Stamp>> {
        Ok(Box::new(Stamp { marker: self.marker()?, launch: lock(&self.launch).take() }))
    }

    fn native(&self) -> Option<u64> {
        self.runs_at_once.store(false, Relaxed);
        Some(self.native.queue.get() as u64)
    }
}
