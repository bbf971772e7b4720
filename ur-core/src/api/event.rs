//! The end of one command.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::Result;
use crate::error::{during, refuse};
use crate::schedule::{Point, Timing, Watcher};

/// Completes when its command has. It can stand in the wait list of any queue, on any device, and
/// stays usable after its queue is dropped. It is a future too, on any executor.
#[derive(Clone)]
pub struct Event {
    point: Point,
    timing: Option<Arc<Timing>>,
}

/// When a command got how far, in nanoseconds on its device's clock. Each time is at least the one
/// before it, and none is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// It was enqueued. This and `submitted` are the host's times, moved to the device's clock.
    pub queued: u64,
    /// The driver was given it.
    pub submitted: u64,
    /// The device began it.
    pub start: u64,
    /// The device ended it.
    pub end: u64,
    /// The device also ended all the kernels that it had enqueued.
    pub complete: u64,
}

impl Profile {
    /// From `start` to `complete`.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.complete - self.start)
    }
}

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
        Self { point, timing }
    }

    #[inline]
    pub(crate) fn point(&self) -> &Point {
        &self.point
    }

    /// Blocks until the command has ended, and returns its error if it failed. Does not wait for
    /// work that was enqueued after it.
    pub fn wait(&self) -> Result<()> {
        self.point.wait();
        during("wait", || self.outcome())
    }

    /// As [`wait`](Self::wait), for at most `limit`. Says whether the command has ended.
    pub fn wait_timeout(&self, limit: Duration) -> Result<bool> {
        let start = Instant::now();
        while !self.point.poll() {
            let left = limit.saturating_sub(start.elapsed());
            if left.is_zero() {
                return Ok(false);
            }
            self.point.watch(Watcher::Task(UNPARK.with(Waker::clone)));
            thread::park_timeout(left);
        }
        during("wait", || self.outcome().map(|()| true))
    }

    /// Whether the command has ended, or its error if it has and failed. Does not block.
    pub fn is_complete(&self) -> Result<bool> {
        during("is_complete", || {
            if self.point.poll() { self.outcome().map(|()| true) } else { Ok(false) }
        })
    }

    /// Calls `callback` once with the command's outcome, when it has ended or at once if it has.
    ///
    /// All callbacks run on one thread of the runtime's own, so a slow one holds up the others. They
    /// may enqueue, wait for and drop anything. A panic ends only that callback.
    pub fn on_complete(&self, callback: impl FnOnce(Result<()>) + Send + 'static) {
        let event = self.clone();
        self.point.watch(Watcher::Callback(Box::new(move || callback(event.wait()))));
    }

    /// Waits for the command, and returns its times. Its queue must be a
    /// [profiling](crate::QueueOptions::profiling) one.
    pub fn profile(&self) -> Result<Profile> {
        during("profile", || {
            let Some(timing) = &self.timing else {
                refuse!(ProfilingUnavailable, "the event's queue was not made for profiling");
            };
            self.wait().and_then(|()| self.point.profile(timing))
        })
    }

    fn outcome(&self) -> Result<()> {
        self.point.failure().map_or(Ok(()), Err)
    }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<()>> {
        if self.point.poll() {
            return Poll::Ready(self.wait());
        }
        self.point.watch(Watcher::Task(context.waker().clone()));
        Poll::Pending
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event(command {})", self.point.tick)
    }
}
