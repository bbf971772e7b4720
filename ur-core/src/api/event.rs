//! The end of one command.

use std::fmt;

use crate::Result;
use crate::error::during;
use crate::schedule::Point;

/// Completes when its command has. It can stand in the wait list of any queue, on any device, and
/// stays usable after its queue is dropped.
#[derive(Clone)]
pub struct Event(Point);

impl Event {
    #[inline]
    pub(crate) fn new(point: Point) -> Self {
        Self(point)
    }

    #[inline]
    pub(crate) fn point(&self) -> &Point {
        &self.0
    }

    /// Blocks until the command has ended, and returns its error if it failed. Does not wait for
    /// work that was enqueued after it.
    pub fn wait(&self) -> Result<()> {
        self.0.wait();
        during("wait", || self.outcome())
    }

    /// Whether the command has ended, or its error if it has and failed. Does not block.
    pub fn is_complete(&self) -> Result<bool> {
        during(
            "is_complete",
            || if self.0.poll() { self.outcome().map(|()| true) } else { Ok(false) },
        )
    }

    fn outcome(&self) -> Result<()> {
        self.0.failure().map_or(Ok(()), Err)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event(command {})", self.0.tick)
    }
}
