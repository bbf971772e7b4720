//! Transfers between a device and ordinary host memory, through memory that the device can reach.
//!
//! A transfer is cut into pieces, which take turns in three stages: the [crew] copies one on
//! the host while the device moves the others. A rect crosses the bus packed, and is spread out or
//! gathered on the device.

use std::sync::Arc;

use super::crew::{self, Copier};
use super::timeline::Timeline;
use crate::Result;
use crate::adapter::{self, Mem};
use crate::error::refuse;
use crate::geometry::{Layout, Pieces, Shape};
use crate::memory::{Block, CallerMemory};

/// A smaller piece would save less than its submit costs.
const SMALLEST_PIECE: u64 = 1 << 20;
const LARGEST_PIECE: u64 = 16 << 20;
/// Nothing overlaps the first piece or the last, so they should be a small share.
const PIECES: u64 = 4;
/// A device writes at half speed into lines that the cores still hold. With a third stage, they have
/// read enough since to have let go of them.
const STAGES: usize = 3;
/// From this size on, a stage is written around the caches, from which a device is slow to fetch it.
const STREAMED_WRITE: u64 = 256 << 10;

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
    copier: Copier,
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
    let size = (shape.extent.bytes() / PIECES).next_power_of_two();
    let pieces = shape.pieces(size.clamp(SMALLEST_PIECE, LARGEST_PIECE));
    let copier = match direction {
        Direction::Write if shape.extent.bytes() >= STREAMED_WRITE => adapter::stream_rows,
        _ => crew::copier_for(shape.extent.bytes()),
    };
    let mut stages = <[Stage; STAGES]>::default();
    Transfer { timeline, direction, device, host, pieces, copier }.run(&mut stages).inspect_err(
        |error| {
            timeline.driver.note(error);
            // The first error is the one to report; this wait only makes the stages safe to free.
            let _ = timeline.drain();
        },
    )
}

impl Transfer<'_> {
    fn run(&self, stages: &mut [Stage; STAGES]) -> Result<()> {
        for index in 0..self.pieces.count() + STAGES as u64 {
            let stage = &mut stages[index as usize % STAGES];
            self.land(stage)?;
            if index < self.pieces.count() {
                self.launch(stage, self.pieces.get(index))?;
            }
        }
        Ok(())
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
            unsafe { crew::copy(self.copier, self.host.0, start_of(host)?, &packing) };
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
            // SAFETY: the device has filled the stage, and the piece is part of the caller's memory.
            unsafe { crew::copy(self.copier, start_of(host)?, self.host.0, &unpacking) };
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
