//! What a cell does and how its bytes are checked, written once for every side.

mod bytes;
mod copy;
mod fill;
mod kernels;
mod launch;
mod lifetime;
mod shape;

use std::time::{Duration, Instant};

use unified_runtime::{Access, Result};

pub(crate) use self::bytes::{KIB, MIB, noise, size_name};
pub(crate) use self::copy::{Copy, Route};
pub(crate) use self::fill::Fill;
pub(crate) use self::kernels::Kernel;
pub(crate) use self::launch::Launch;
pub(crate) use self::lifetime::{Allocate, Queues, UsedQueue};
pub(crate) use self::shape::Shape;
use crate::measure::Trial;
use crate::side::{KernelLauncher, Launcher, Side};

/// What one side holds for one cell.
pub(crate) struct Rig<'a, S: Side> {
    side: &'a S,
    queue: S::Queue,
    buffers: Vec<S::Buffer>,
    host: Vec<u8>,
    launcher: Option<Launcher<S::Queue>>,
    kernel: Option<KernelLauncher<S>>,
}

impl<S: Side> Rig<'_, S> {
    fn finish(&self) -> Result<()> {
        self.side.finish(&self.queue)
    }

    /// The first `size` bytes of one of the buffers.
    fn read<'b>(&self, buffer: usize, size: usize, room: &'b mut Vec<u8>) -> Result<&'b mut [u8]> {
        // Otherwise a read that did nothing would pass on the bytes of the side before.
        room.clear();
        room.resize(size, 0);
        self.side.read(&self.queue, &self.buffers[buffer], room, &Shape::linear(size))?;
        Ok(room)
    }
}

impl<S: Side> Drop for Rig<'_, S> {
    fn drop(&mut self) {
        // After an error, commands may still be in flight.
        let _ = self.side.enter().and_then(|()| self.finish());
    }
}

/// Something to time.
pub(crate) trait Work {
    /// What kernels may do with its buffers.
    const ACCESS: Access = Access::ReadWrite;

    /// The sizes of the buffers that its rig holds.
    fn buffers(&self) -> Vec<usize>;

    /// Whether the host reaches one of them too.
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
    fn warm_up<S: Side>(&self, rig: &mut Rig<'_, S>) -> Result<()> {
        self.batch(rig, 1).map(drop)
    }

    /// Does the work `count` times and waits for it. Returns the part of the time that counts.
    fn batch<S: Side>(&self, rig: &mut Rig<'_, S>, count: usize) -> Result<Duration>;

    /// Fails unless the work left the right bytes.
    fn check<S: Side>(&self, rig: &mut Rig<'_, S>, scratch: &mut Vec<u8>) -> Result<()>;
}

/// Times `count` commands and one wait.
fn timed<S: Side>(
    rig: &mut Rig<'_, S>,
    count: usize,
    mut command: impl FnMut(&mut Rig<'_, S>) -> Result<()>,
) -> Result<Duration> {
    let start = Instant::now();
    for _ in 0..count {
        command(rig)?;
    }
    rig.finish()?;
    Ok(start.elapsed())
}

/// `work` on `side`, with a queue and buffers of its own.
pub(crate) fn trial<'a, S: Side, W: Work>(side: &'a S, work: &'a W) -> Result<Box<dyn Trial + 'a>> {
    side.enter()?;
    let queue = side.queue()?;
    let buffers = work.buffers().into_iter().enumerate().map(|(at, size)| {
        if work.is_shared(at) { side.shared_buffer(size) } else { side.buffer(size, W::ACCESS) }
    });
    let rig = Rig {
        side,
        queue,
        buffers: buffers.collect::<Result<_>>()?,
        host: Vec::new(),
        launcher: None,
        kernel: None,
    };
    Ok(Box::new(Rigged { rig, work }))
}

struct Rigged<'a, S: Side, W> {
    rig: Rig<'a, S>,
    work: &'a W,
}

impl<S: Side, W: Work> Trial for Rigged<'_, S, W> {
    fn warm_up(&mut self) -> Result<()> {
        self.rig.side.enter()?;
        self.work.warm_up(&mut self.rig)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        self.rig.side.enter()?;
        self.work.batch(&mut self.rig, count)
    }

    fn check(&mut self, scratch: &mut Vec<u8>) -> Result<()> {
        self.rig.side.enter()?;
        self.work.check(&mut self.rig, scratch).map_err(|error| error.during(S::NAME))
    }
}

/// Work with no set-up and no check, for a side that moves no bytes.
pub(crate) struct Unchecked<W>(pub(crate) W);

impl<W: Work> Work for Unchecked<W> {
    fn buffers(&self) -> Vec<usize> {
        self.0.buffers()
    }

    fn batch<S: Side>(&self, rig: &mut Rig<'_, S>, count: usize) -> Result<Duration> {
        self.0.batch(rig, count)
    }

    fn check<S: Side>(&self, _: &mut Rig<'_, S>, _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

/// The same work on two buffers, of which the host reaches those that are marked.
pub(crate) struct Shared<W>(pub(crate) W, pub(crate) [bool; 2]);

impl<W: Work> Work for Shared<W> {
    fn is_shared(&self, buffer: usize) -> bool {
        self.1[buffer]
    }

    fn buffers(&self) -> Vec<usize> {
        self.0.buffers()
    }

    fn warm_up<S: Side>(&self, rig: &mut Rig<'_, S>) -> Result<()> {
        self.0.warm_up(rig)
    }

    fn batch<S: Side>(&self, rig: &mut Rig<'_, S>, count: usize) -> Result<Duration> {
        self.0.batch(rig, count)
    }

    fn check<S: Side>(&self, rig: &mut Rig<'_, S>, scratch: &mut Vec<u8>) -> Result<()> {
        self.0.check(rig, scratch)
    }
}
