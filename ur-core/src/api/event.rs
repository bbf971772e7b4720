//! The end of one command.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::call;
use crate::engine::queue::{self, Point, Timing, Watcher};
use crate::threads::{contain_panic, gate};
use crate::types::error::{Result, during, refuse};
use crate::types::profile::Profile;

/// Completes when its command has. It can stand in the wait list of any queue, on any device, and
/// stays usable after its queue is dropped. It is a future too, on any executor.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let filled = context.queue()?.with_event().fill(&context.buffer::<u8>(4096)?, 1)?;
/// filled.wait()?;
/// assert!(filled.is_complete()?);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone)]
#[repr(transparent)]
pub struct Event(queue::Event);

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

thread_local! {
    /// One for each thread, so that waiting again and again adds no watcher.
    static UNPARK: Waker = Arc::new(Unpark(thread::current())).into();
}

impl Event {
    #[inline]
    pub(crate) fn new(point: Point, timing: Option<Arc<Timing>>) -> Self {
        Self(queue::Event { point, timing })
    }

    #[inline]
    pub(crate) fn point(&self) -> &Point {
        &self.0.point
    }

    /// A wait list, as the engine takes it.
    #[inline]
    pub(crate) fn wait_list<'a>(events: &'a [&'a Self]) -> &'a [&'a queue::Event] {
        // SAFETY: `Event` is a transparent wrapper, so references to both types have one layout.
        unsafe { std::slice::from_raw_parts(events.as_ptr().cast(), events.len()) }
    }

    /// Blocks until the command has ended. Does not wait for work that was enqueued after it.
    ///
    /// # Errors
    ///
    /// Fails with the command's error if the command, or work that it needed, has failed.
    pub fn wait(&self) -> Result<()> {
        call("wait", || {
            self.point().wait();
            self.outcome()
        })
    }

    /// As [`wait`](Self::wait), for at most `limit`. Says whether the command has ended.
    ///
    /// # Errors
    ///
    /// Fails if the command has ended and failed.
    pub fn wait_timeout(&self, limit: Duration) -> Result<bool> {
        let start = Instant::now();
        while !during("wait", || self.is_complete())? {
            let left = limit.saturating_sub(start.elapsed());
            if left.is_zero() {
                return Ok(false);
            }
            self.watch(Watcher::Task(UNPARK.with(Waker::clone)));
            thread::park_timeout(left);
        }
        Ok(true)
    }

    /// Whether the command has ended. Does not block.
    ///
    /// # Errors
    ///
    /// Fails if the command has ended and failed.
    pub fn is_complete(&self) -> Result<bool> {
        call("is_complete", || {
            if self.point().poll() { self.outcome().map(|()| true) } else { Ok(false) }
        })
    }

    /// Calls `callback` once with the command's outcome, when it has ended or at once if it has.
    ///
    /// All callbacks run on one thread of the runtime's own, so a slow one holds up the others. They
    /// may enqueue, wait for and drop anything. A panic ends only that callback. At a normal exit, the
    /// callbacks of the commands that have been waited for still run.
    pub fn on_complete(&self, callback: impl FnOnce(Result<()>) + Send + 'static) {
        let callback = |outcome: Result<()>| callback(during("wait", || outcome));
        match gate::check_not_forked() {
            Ok(()) => self.point().timeline.on_complete(self.point().tick, Box::new(callback)),
            // The thread for callbacks is gone.
            error => contain_panic(|| callback(error)),
        }
    }

    /// Waits for the command, and returns its times.
    ///
    /// # Errors
    ///
    /// Fails if the queue is not a [profiling](super::QueueOptions::profiling) one, or if the command
    /// has failed.
    pub fn profile(&self) -> Result<Profile> {
        call("profile", || {
            let Some(timing) = &self.0.timing else {
                refuse!(ProfilingUnavailable, "the event's queue was not made for profiling");
            };
            self.wait().and_then(|()| timing.profile(&self.point().timeline.driver))
        })
    }

    pub(crate) fn watch(&self, watcher: Watcher) {
        self.point().timeline.watch(self.point().tick, watcher);
    }

    fn outcome(&self) -> Result<()> {
        self.point().failure().map_or(Ok(()), Err)
    }
}

/// The waker is called on the thread that polls all of the device's queues, so it must not block.
impl Future for Event {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        match during("wait", || self.is_complete()) {
            Ok(false) => {
                self.watch(Watcher::Task(context.waker().clone()));
                Poll::Pending
            }
            outcome => Poll::Ready(outcome.map(drop)),
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event(command {})", self.point().tick)
    }
}
