//! Work on disjoint ranges of one buffer, beside the same work on two buffers. The two should take the
//! same time, as only commands on the same bytes are ordered and only stale bytes move.

use std::ops::Range;
use std::time::{Duration, Instant};

use unified_runtime::{Buffer, Context, Device, DeviceKind, Queue, Result, Slice};

use crate::measure::Trial;
use crate::runner::{Cell, Runner, Trials, Unit};
use crate::side::other_host_device;
use crate::work::{KIB, MIB, expect_pattern};

/// The size of each half of the one buffer, and of each of the two buffers.
const HALF: usize = 32 * MIB;
/// The size of 16 floats.
const READ_BYTES: usize = 64;

#[derive(Clone, Copy)]
enum Layout {
    OneBuffer,
    TwoBuffers,
}

pub(super) fn run(runner: &mut Runner<'_>, device: &Device) -> Result<()> {
    runner.plan(5, 3.0);
    let host = other_host_device(device)?;
    for (who, second) in [("two_queues", device), ("two_devices", &host)] {
        for (what, size, batch) in [("halves", HALF, 20), ("4KiB", 4 * KIB, 2000)] {
            let cell = Cell::new(format!("{who}/{what}"), Unit::Microseconds, batch);
            compare(runner, cell, |layout| {
                Ok(Fills { halves: Halves::new([device, second], layout)?, size, round: 0 })
            });
        }
    }
    let fills = if device.info().kind == DeviceKind::Cpu { 8 } else { 200 };
    compare(runner, Cell::new("read_beside_fills/16floats", Unit::Microseconds, 3), |layout| {
        Ok(ReadBesideFills { halves: Halves::new([device; 2], layout)?, fills })
    });
    Ok(())
}

fn compare<T: Trial>(runner: &mut Runner<'_>, cell: Cell, trial: impl Fn(Layout) -> Result<T>) {
    runner.measure(cell, || {
        Ok(Trials {
            ours: Box::new(trial(Layout::OneBuffer)?),
            driver: None,
            references: vec![("two buffers", Box::new(trial(Layout::TwoBuffers)?))],
        })
    });
}

/// Two queues, each with [`HALF`] bytes of its own.
struct Halves {
    queues: [Queue; 2],
    /// One buffer that holds both halves, or a buffer for each.
    buffers: Vec<Buffer<u8>>,
}

impl Halves {
    fn new(devices: [&Device; 2], layout: Layout) -> Result<Self> {
        let distinct = if devices[0].id() == devices[1].id() { 1 } else { 2 };
        let context = Context::new(devices.into_iter().take(distinct))?;
        let buffers = match layout {
            Layout::OneBuffer => vec![context.buffer(2 * HALF)?],
            Layout::TwoBuffers => vec![context.buffer(HALF)?, context.buffer(HALF)?],
        };
        Ok(Self { queues: [context.queue_on(devices[0])?, context.queue_on(devices[1])?], buffers })
    }

    /// Some bytes of the first or the second half.
    fn slice(&self, half: usize, bytes: Range<usize>) -> Result<Slice<'_, u8>> {
        match self.buffers.get(half) {
            Some(buffer) => buffer.slice(bytes),
            None => self.buffers[0].slice(HALF + bytes.start..HALF + bytes.end),
        }
    }

    fn finish(&self) -> Result<()> {
        self.queues.iter().try_for_each(Queue::finish)
    }
}

/// A pattern with no shorter period, which differs between the halves and from round to round.
fn pattern(half: usize, round: u8) -> [u8; 4] {
    [half as u8 + 1, round, 3, 4]
}

/// Both queues fill the first `size` bytes of their halves, in turns.
struct Fills {
    halves: Halves,
    size: usize,
    round: u8,
}

impl Trial for Fills {
    fn warm_up(&mut self) -> Result<()> {
        self.batch(2).map(drop)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        let start = Instant::now();
        for _ in 0..count {
            self.round = self.round.wrapping_add(1);
            for (half, queue) in self.halves.queues.iter().enumerate() {
                queue.fill_pattern(
                    self.halves.slice(half, 0..self.size)?,
                    &pattern(half, self.round),
                )?;
            }
        }
        self.halves.finish()?;
        Ok(start.elapsed())
    }

    /// Each half is read through the queue that did not write it.
    fn check(&mut self, scratch: &mut Vec<u8>) -> Result<()> {
        for (half, queue) in self.halves.queues.iter().rev().enumerate() {
            scratch.clear();
            scratch.resize(HALF, u8::MAX);
            queue.read(self.halves.slice(half, 0..HALF)?, scratch)?;
            expect_pattern(&scratch[..self.size], &pattern(half, self.round))?;
            expect_pattern(&scratch[self.size..], &[0])?;
        }
        Ok(())
    }
}

/// The second queue reads 16 floats of its half, while the first is busy with fills of its own half.
/// Only the read is timed.
struct ReadBesideFills {
    halves: Halves,
    fills: u8,
}

impl Trial for ReadBesideFills {
    fn warm_up(&mut self) -> Result<()> {
        self.halves.queues[1].fill_pattern(self.halves.slice(1, 0..HALF)?, &pattern(1, 0))?;
        self.batch(1).map(drop)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        let (Self { halves, fills }, mut time) = (&*self, Duration::ZERO);
        for _ in 0..count {
            for round in 0..*fills {
                halves.queues[0].fill_pattern(halves.slice(0, 0..HALF)?, &pattern(0, round))?;
            }
            let (start, mut bytes) = (Instant::now(), [0; READ_BYTES]);
            halves.queues[1].read(halves.slice(1, 0..READ_BYTES)?, &mut bytes)?;
            time += start.elapsed();
            halves.finish()?;
            expect_pattern(&bytes, &pattern(1, 0))?;
        }
        Ok(time)
    }

    fn is_mostly_set_up(&self) -> bool {
        true
    }
}
