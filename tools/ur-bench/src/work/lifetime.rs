//! The work of creating and releasing buffers and queues. Some variants use each object once, so that a
//! side which creates it lazily gains nothing.

use std::hint::black_box;
use std::time::{Duration, Instant};

use unified_runtime::{Access, Result};

use super::{Fixture, KIB, Shape, Work, bytes, timed};
use crate::side::Side;

const SMALL_BUFFER: usize = 64 * KIB;
const WARMING_ROUNDS: usize = 16;
const MESSAGE: &[u8; 16] = b"0123456789abcdef";

fn write_message<S: Side>(side: &S, queue: &S::Queue, buffer: &S::Buffer) -> Result<()> {
    side.write(queue, MESSAGE, buffer, &Shape::linear(MESSAGE.len()))
}

fn expect_messages<S: Side>(fixture: &Fixture<'_, S>, scratch: &mut Vec<u8>) -> Result<()> {
    // Reading thousands of them would take as long as the cell.
    (0..fixture.buffers.len()).step_by(fixture.buffers.len().div_ceil(100)).try_for_each(|buffer| {
        bytes::expect(fixture.read(buffer, MESSAGE.len(), scratch)?, MESSAGE, 0)
    })
}

/// Allocates a small buffer and frees it.
pub(crate) struct Allocate {
    /// Whether to fill the buffer and wait in between, which a lazy allocation cannot put off.
    pub(crate) used: bool,
}

impl Allocate {
    const PATTERN: &[u8] = b"used";

    fn allocate<S: Side>(&self, fixture: &Fixture<'_, S>) -> Result<S::Buffer> {
        let buffer = fixture.side.buffer(SMALL_BUFFER, Self::ACCESS)?;
        if self.used {
            fixture.side.fill(&fixture.queue, &buffer, 0..SMALL_BUFFER, Self::PATTERN)?;
            fixture.finish()?;
        }
        Ok(black_box(buffer))
    }
}

impl Work for Allocate {
    fn buffers(&self) -> Vec<usize> {
        Vec::new()
    }

    fn suits_peers(&self) -> bool {
        !self.used
    }

    fn batch<S: Side>(&self, fixture: &mut Fixture<'_, S>, count: usize) -> Result<Duration> {
        timed(fixture, count, |fixture| self.allocate(fixture).map(drop))
    }

    fn check<S: Side>(&self, fixture: &mut Fixture<'_, S>, scratch: &mut Vec<u8>) -> Result<()> {
        if !self.used {
            return Ok(());
        }
        fixture.buffers = vec![self.allocate(fixture)?];
        bytes::expect_pattern(fixture.read(0, SMALL_BUFFER, scratch)?, Self::PATTERN)
    }
}

/// Creates queues, writes to every live buffer through each, and destroys them. Only creation and
/// destruction are timed, for each queue.
pub(crate) struct Queues {
    pub(crate) queues: usize,
    pub(crate) buffers: usize,
    /// Whether the same round runs on one buffer before each timed step. That brings its code and the queues
    /// back into the caches, and leaves any cost that grows with the buffers as it is.
    pub(crate) warm: bool,
}

fn write_through<S: Side>(side: &S, queues: &[S::Queue], buffers: &[S::Buffer]) -> Result<()> {
    queues.iter().try_for_each(|queue| {
        buffers.iter().try_for_each(|buffer| write_message(side, queue, buffer))?;
        // A side may return from a small write before the device has run it.
        side.finish(queue)
    })
}

impl Queues {
    /// It is never inlined, so that the rounds which warm the caches run the very code that is timed.
    #[inline(never)]
    fn round<S: Side>(&self, side: &S, buffers: &[S::Buffer]) -> Result<Duration> {
        let warm_caches = |queues: &[S::Queue]| {
            let (spare, first) = (Self { warm: false, ..*self }, &buffers[..1]);
            (0..if self.warm { WARMING_ROUNDS } else { 0 }).try_for_each(|_| {
                write_through(side, queues, first)?;
                spare.round(side, first).map(drop)
            })
        };
        let mut queues = Vec::with_capacity(self.queues);
        warm_caches(&queues)?;
        let start = Instant::now();
        for _ in 0..self.queues {
            queues.push(side.queue()?);
        }
        let creation = start.elapsed();
        write_through(side, &queues, buffers)?;
        warm_caches(&queues)?;
        let start = Instant::now();
        queues.clear();
        Ok(creation + start.elapsed())
    }
}

impl Work for Queues {
    const ACCESS: Access = Access::WriteOnly;

    fn buffers(&self) -> Vec<usize> {
        vec![SMALL_BUFFER; self.buffers]
    }

    fn runs_on<S: Side>(&self, _: &S) -> bool {
        S::HAS_QUEUES
    }

    /// One buffer will do, since the others' first use is not timed.
    fn warm_up<S: Side>(&self, fixture: &mut Fixture<'_, S>) -> Result<()> {
        self.round(fixture.side, &fixture.buffers[..1]).map(drop)
    }

    fn batch<S: Side>(&self, fixture: &mut Fixture<'_, S>, count: usize) -> Result<Duration> {
        let rounds = (0..count).map(|_| self.round(fixture.side, &fixture.buffers));
        Ok(rounds.sum::<Result<Duration>>()? / self.queues as u32)
    }

    fn check<S: Side>(&self, fixture: &mut Fixture<'_, S>, scratch: &mut Vec<u8>) -> Result<()> {
        expect_messages(fixture, scratch)
    }
}

/// Creates a queue, writes through it once and destroys it, all timed, so that a lazy queue gains
/// nothing.
pub(crate) struct UsedQueue;

impl Work for UsedQueue {
    fn buffers(&self) -> Vec<usize> {
        vec![SMALL_BUFFER]
    }

    fn runs_on<S: Side>(&self, _: &S) -> bool {
        S::HAS_QUEUES
    }

    fn batch<S: Side>(&self, fixture: &mut Fixture<'_, S>, count: usize) -> Result<Duration> {
        timed(fixture, count, |fixture| {
            write_message(fixture.side, &fixture.side.queue()?, &fixture.buffers[0])
        })
    }

    fn check<S: Side>(&self, fixture: &mut Fixture<'_, S>, scratch: &mut Vec<u8>) -> Result<()> {
        expect_messages(fixture, scratch)
    }
}
