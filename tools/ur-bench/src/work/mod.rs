//! The `Work` trait: what a cell does and how its bytes are checked, written once for every side. `trial`
//! gives a piece of work its own queue and buffers on one side, ready for `measure` to time.

mod bytes;
mod copy;
mod fill;
mod kernels;
mod launch;
mod lifetime;
mod shape;

use std::time::{Duration, Instant};

use unified_runtime::{Access, Result};

pub(crate) use self::bytes::{KIB, MIB, expect_pattern, noise, size_name};
pub(crate) use self::copy::{Copy, Route};
pub(crate) use self::fill::Fill;
pub(crate) use self::kernels::{APPLIED, DEMANDING, Kernel, LOOPS, PLAIN, Recipe};
pub(crate) use self::launch::Launch;
pub(crate) use self::lifetime::{Allocate, Queues, UsedQueue};
pub(crate) use self::shape::Shape;
use crate::measure::Trial;
use crate::side::{KernelLauncher, Launcher, Side};

/// What one side holds for one cell.
pub(crate) struct Fixture<'a, S: Side> {
    side: &'a S,
    queue: S::Queue,
    buffers: Vec<S::Buffer>,
    host: Vec<u8>,
    launcher: Option<Launcher<S::Queue>>,
    kernel: Option<KernelLauncher<S>>,
}

impl<S: Side> Fixture<'_, S> {
    fn finish(&self) -> Result<()> {
        self.side.finish(&self.queue)
    }

    /// The first `size` bytes of one of the buffers.
    fn read<'b>(
        &self,
        buffer: usize,
        size: usize,
        scratch: &'b mut Vec<u8>,
    ) -> Result<&'b mut [u8]> {
        // Otherwise a read that did nothing would pass on the bytes of the side before.
        scratch.clear();
        scratch.resize(size, 0);
        self.side.read(&self.queue, &self.buffers[buffer], scratch, &Shape::linear(size))?;
        Ok(scratch)
    }
}

impl<S: Side> Drop for Fixture<'_, S> {
    fn drop(&mut self) {
        // After an error, commands may still be in flight.
        let _ = self.side.enter().and_then(|()| self.finish());
    }
}

/// The work of one cell, which every side can do.
pub(crate) trait Work {
    /// What kernels may do with its buffers.
    const ACCESS: Access = Access::ReadWrite;

    /// The sizes of the buffers that its fixture holds.
    fn buffers(&self) -> Vec<usize>;

    /// Whether the host can access the buffer with this index too.
    fn is_shared(&self, _buffer: usize) -> bool {
        false
    }

    /// Whether a [`Peer`](crate::Peer) has the operation.
    fn suits_peers(&self) -> bool {
        false
    }

    /// Whether a raw driver has the operation.
    fn runs_on<S: Side>(&self, _: &S) -> bool {
        true
    }

    /// Sets up the buffers' bytes and does the work once.
    fn warm_up<S: Side>(&self, fixture: &mut Fixture<'_, S>) -> Result<()> {
        self.batch(fixture, 1).map(drop)
    }

    /// Does the work `count` times and waits for it. Returns the part of the time that counts.
    fn batch<S: Side>(&self, fixture: &mut Fixture<'_, S>, count: usize) -> Result<Duration>;

    /// Fails unless the work left the right bytes.
    fn check<S: Side>(&self, fixture: &mut Fixture<'_, S>, scratch: &mut Vec<u8>) -> Result<()>;
}

/// Times `count` commands and one wait.
fn timed<S: Side>(
    fixture: &mut Fixture<'_, S>,
    count: usize,
    mut command: impl FnMut(&mut Fixture<'_, S>) -> Result<()>,
) -> Result<Duration> {
    let start = Instant::now();
    for _ in 0..count {
        command(fixture)?;
    }
    fixture.finish()?;
    Ok(start.elapsed())
}

/// `work` on `side`, with a queue and buffers of its own.
pub(crate) fn trial<'a, S: Side, W: Work>(side: &'a S, work: &'a W) -> Result<Box<dyn Trial + 'a>> {
    side.enter()?;
    let queue = side.queue()?;
    let buffers = work.buffers().into_iter().enumerate().map(|(index, size)| {
        if work.is_shared(index) { side.shared_buffer(size) } else { side.buffer(size, W::ACCESS) }
    });
    let fixture = Fixture {
        side,
        queue,
        buffers: buffers.collect::<Result<_>>()?,
        host: Vec::new(),
        launcher: None,
        kernel: None,
    };
    Ok(Box::new(WorkTrial { fixture, work }))
}

struct WorkTrial<'a, S: Side, W> {
    fixture: Fixture<'a, S>,
    work: &'a W,
}

impl<S: Side, W: Work> Trial for WorkTrial<'_, S, W> {
    fn warm_up(&mut self) -> Result<()> {
        self.fixture.side.enter()?;
        self.work.warm_up(&mut self.fixture)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        self.fixture.side.enter()?;
        self.work.batch(&mut self.fixture, count)
    }

    fn check(&mut self, scratch: &mut Vec<u8>) -> Result<()> {
        self.fixture.side.enter()?;
        self.work.check(&mut self.fixture, scratch).map_err(|error| error.during(S::NAME))
    }
}

/// Work with no set-up and no check, for a side that moves no bytes.
pub(crate) struct Unchecked<W>(pub(crate) W);

impl<W: Work> Work for Unchecked<W> {
    fn buffers(&self) -> Vec<usize> {
        self.0.buffers()
    }

    fn batch<S: Side>(&self, fixture: &mut Fixture<'_, S>, count: usize) -> Result<Duration> {
        self.0.batch(fixture, count)
    }

    fn check<S: Side>(&self, _: &mut Fixture<'_, S>, _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

/// The same work on two buffers, either of which may be shared with the host.
pub(crate) struct Shared<W> {
    pub(crate) work: W,
    pub(crate) is_shared: [bool; 2],
}

impl<W: Work> Work for Shared<W> {
    fn is_shared(&self, buffer: usize) -> bool {
        self.is_shared[buffer]
    }

    fn buffers(&self) -> Vec<usize> {
        self.work.buffers()
    }

    fn warm_up<S: Side>(&self, fixture: &mut Fixture<'_, S>) -> Result<()> {
        self.work.warm_up(fixture)
    }

    fn batch<S: Side>(&self, fixture: &mut Fixture<'_, S>, count: usize) -> Result<Duration> {
        self.work.batch(fixture, count)
    }

    fn check<S: Side>(&self, fixture: &mut Fixture<'_, S>, scratch: &mut Vec<u8>) -> Result<()> {
        self.work.check(fixture, scratch)
    }
}
