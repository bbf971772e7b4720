//! Transfers between a device and ordinary host memory, through memory that the device can reach.
//!
//! A transfer is cut into pieces. Each of several threads keeps two stages going, so that it copies
//! one piece on the host while the device moves another. A rect crosses the bus packed, and is
//! spread out or gathered on the device.

use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread;

use super::timeline::Timeline;
use crate::Result;
use crate::adapter::{self, Mem, copy_rows};
use crate::error::refuse;
use crate::geometry::{Layout, Pieces, Shape};
use crate::memory::{Block, CallerMemory};

const SMALLEST_PIECE: u64 = 256 << 10;
const LARGEST_PIECE: u64 = 2 << 20;
/// The bytes that repay starting one more thread.
const BYTES_PER_THREAD: u64 = 4 << 20;
/// Enough threads to fill a PCIe link, if there are the cores.
static MOST_THREADS: LazyLock<u64> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(12) as u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Write,
    Read,
}

struct Transfer<'a> {
    timeline: &'a Timeline,
    direction: Direction,
    device: &'a dyn Mem,
    host: CallerMemory,
    pieces: Pieces,
    next: AtomicU64,
}

/// Room for one piece on its way.
#[derive(Default)]
struct Stage {
    host: Option<Block>,
    /// The packed form, on the device, of a piece that has gaps there.
    packed: Option<Block>,
    in_flight: Option<(Shape, Option<Arc<dyn adapter::Event>>)>,
}

/// Moves `shape` and waits for it. Nothing of it is in flight afterwards, even after an error.
pub(super) fn transfer(
    timeline: &Timeline,
    direction: Direction,
    device: &dyn Mem,
    host: CallerMemory,
    shape: Shape,
) -> Result<()> {
    let bytes = shape.extent.bytes();
    let pieces = shape.pieces((bytes / 8).next_power_of_two().clamp(SMALLEST_PIECE, LARGEST_PIECE));
    let transfer = Transfer { timeline, direction, device, host, pieces, next: AtomicU64::new(0) };
    if bytes < 2 * BYTES_PER_THREAD {
        return transfer.work().map_err(|(error, stages)| transfer.abandon(error, stages));
    }
    let failures = thread::scope(|scope| {
        let spawn = |_| {
            let builder = thread::Builder::new().name("ur-staging".into());
            builder.spawn_scoped(scope, || transfer.work()).ok()
        };
        let threads = (bytes / BYTES_PER_THREAD).min(*MOST_THREADS);
        let others: Vec<_> = (1..threads).map_while(spawn).collect();
        let own = transfer.work();
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).filter_map(Result::err).collect::<Vec<_>>()
    });
    let errors = failures.into_iter().map(|(error, stages)| transfer.abandon(error, stages));
    errors.last().map_or(Ok(()), Err)
}

impl Transfer<'_> {
    /// Moves pieces until none is left. An error comes with the stages, which may be in use.
    fn work(&self) -> Result<(), (crate::Error, Box<[Stage; 2]>)> {
        let mut stages = <[Stage; 2]>::default();
        let mut run = || {
            for turn in [0, 1].into_iter().cycle() {
                self.land(&mut stages[turn])?;
                let index = self.next.fetch_add(1, Relaxed);
                if index >= self.pieces.count() {
                    return self.land(&mut stages[1 - turn]);
                }
                self.launch(&mut stages[turn], self.pieces.get(index))?;
            }
            Ok(())
        };
        run().map_err(|error| {
            self.next.store(self.pieces.count(), Relaxed);
            (error, Box::new(stages))
        })
    }

    fn abandon(&self, error: crate::Error, stages: Box<[Stage; 2]>) -> crate::Error {
        self.timeline.driver.note(&error);
        // The first error is the one to report; this wait only makes the stages safe to free.
        let _ = self.timeline.drain();
        drop(stages);
        error
    }

    fn launch(&self, stage: &mut Stage, piece: Shape) -> Result<()> {
        let Self { timeline, device, .. } = *self;
        let (extent, bytes) = (piece.extent, piece.extent.bytes());
        let room = self.pieces.get(0).extent.bytes();
        let host = match &mut stage.host {
            Some(block) => block,
            empty => empty.insert(timeline.driver.staging_pool.take(room)?),
        };
        let spread = if self.direction == Direction::Write { piece.target } else { piece.source };
        let span = spread.span(extent);
        let packed = match &mut stage.packed {
            _ if span.end - span.start == bytes => None,
            Some(block) => Some(&*block),
            empty => Some(&*empty.insert(timeline.driver.device_pool.take(room)?)),
        };
        let (near, near_offset) = packed.map_or((device, spread.offset), |b| (&*b.mem, b.offset));
        let tight = Layout::packed(near_offset, extent);
        if self.direction == Direction::Write {
            let packing = Shape { target: Layout::packed(0, extent), ..piece }.simplified();
            // SAFETY: the piece is part of the caller's memory, and the idle stage has room for it.
            unsafe { copy_rows(self.host.0, start_of(host)?, &packing) };
            timeline.submit_copy(
                &*host.mem,
                near,
                Shape::linear(host.offset, near_offset, bytes),
            )?;
            if packed.is_some() {
                timeline.submit_copy(
                    near,
                    device,
                    Shape { source: tight, ..piece }.simplified(),
                )?;
            }
        } else {
            if packed.is_some() {
                timeline.submit_copy(
                    device,
                    near,
                    Shape { target: tight, ..piece }.simplified(),
                )?;
            }
            timeline.submit_copy(
                near,
                &*host.mem,
                Shape::linear(near_offset, host.offset, bytes),
            )?;
        }
        // A lone piece needs no event of its own.
        let event = (self.pieces.count() > 1).then(|| timeline.record(&mut timeline.state.lock()));
        stage.in_flight = Some((piece, event.transpose()?));
        Ok(())
    }

    /// Waits for the stage's piece, if it has one, and delivers what was read.
    fn land(&self, stage: &mut Stage) -> Result<()> {
        let (Some((piece, event)), Some(host)) = (stage.in_flight.take(), &stage.host) else {
            return Ok(());
        };
        if let Some(event) = event {
            event.wait()?;
            self.timeline.state.lock().spare_events.push_back(event);
        } else {
            self.timeline.drain()?;
        }
        if self.direction == Direction::Read {
            let unpacking = Shape { source: Layout::packed(0, piece.extent), ..piece }.simplified();
            // SAFETY: the device has filled the stage, and no other thread has this piece.
            unsafe { copy_rows(start_of(host)?, self.host.0, &unpacking) };
        }
        Ok(())
    }
}

fn start_of(stage: &Block) -> Result<*mut u8> {
    match stage.host_pointer() {
        Some(start) => Ok(start),
        None => refuse!(Unsupported, "the adapter's host memory has no host pointer"),
    }
}
