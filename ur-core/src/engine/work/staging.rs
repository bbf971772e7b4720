//! Transfers between a device and ordinary host memory, through page-locked staging memory.
//!
//! A transfer is cut into pieces, which use three stages in rotation: the host copies one piece while
//! the device moves the others. A rect crosses the bus packed, and is scattered or gathered on the
//! device.

use super::{HostPointer, Stream};
use crate::adapter::host_copy::{self, CopyRows};
use crate::adapter::{self, Mem};
use crate::engine::driver::{Block, DriverEvent};
use crate::types::error::{Result, refuse};
use crate::types::geometry::{Layout, Pieces, Shape};

/// A smaller piece would save less than its submission costs.
const SMALLEST_PIECE: u64 = 1 << 20;
const LARGEST_PIECE: u64 = 16 << 20;
/// Nothing overlaps the first piece or the last, so they should be a small share.
const PIECES: u64 = 4;
/// A device writes at half speed into cache lines that the cores still hold. With a third stage, the
/// cores have read enough since then to have evicted those lines.
const STAGES: usize = 3;
/// From this size on, a stage is written around the caches, from which a device is slow to fetch it.
const STREAMED_WRITE: u64 = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Write,
    Read,
}

struct Transfer<'a> {
    stream: &'a dyn Stream,
    direction: Direction,
    device: &'a dyn Mem,
    host: HostPointer,
    pieces: Pieces,
    copy_rows: CopyRows,
}

/// Room for one piece on its way.
#[derive(Default)]
struct Stage {
    host: Option<Block>,
    /// The packed form, on the device, of a piece that has gaps there.
    packed: Option<Block>,
    /// The piece that the device is moving, and the event after it.
    in_flight: Option<(Shape, Option<DriverEvent>)>,
}

/// Moves `shape` and waits for it. No part of it is in flight afterwards, even after an error.
pub(super) fn transfer(
    stream: &dyn Stream,
    direction: Direction,
    device: &dyn Mem,
    host: HostPointer,
    shape: Shape,
) -> Result<()> {
    let size = (shape.extent.bytes() / PIECES).next_power_of_two();
    let pieces = shape.pieces(size.clamp(SMALLEST_PIECE, LARGEST_PIECE));
    let copy_rows = match direction {
        Direction::Write if shape.extent.bytes() >= STREAMED_WRITE => adapter::stream_rows,
        _ => host_copy::for_target_size(shape.extent.bytes()),
    };
    let mut stages = <[Stage; STAGES]>::default();
    let transfer = Transfer { stream, direction, device, host, pieces, copy_rows };
    transfer.run(&mut stages).inspect_err(|error| {
        stream.driver().note(error);
        // The first error is the one to report; this wait only makes the stages safe to free.
        let _ = stream.synchronize();
    })
}

impl Transfer<'_> {
    fn run(&self, stages: &mut [Stage; STAGES]) -> Result<()> {
        for index in 0..self.pieces.count() + STAGES as u64 {
            let stage = &mut stages[index as usize % STAGES];
            self.finish_piece(stage)?;
            if index < self.pieces.count() {
                self.start_piece(stage, self.pieces.get(index))?;
            }
        }
        Ok(())
    }

    fn start_piece(&self, stage: &mut Stage, piece: Shape) -> Result<()> {
        let Self { stream, device, .. } = *self;
        let (extent, bytes) = (piece.extent, piece.extent.bytes());
        let largest = self.pieces.get(0).extent.bytes();
        let host = match &mut stage.host {
            Some(block) => block,
            empty => empty.insert(stream.driver().staging_pool.take(largest)?),
        };
        let on_device =
            if self.direction == Direction::Write { piece.target } else { piece.source };
        let span = on_device.span(extent);
        let packed = match &mut stage.packed {
            _ if span.end - span.start == bytes => None,
            Some(block) => Some(&*block),
            empty => Some(&*empty.insert(stream.driver().device_pool.take(largest)?)),
        };
        // The device's end of the copy over the bus.
        let (end, end_offset) =
            packed.map_or((device, on_device.offset), |block| (&**block.mem, block.offset));
        let tight = Layout::packed(end_offset, extent);
        if self.direction == Direction::Write {
            let packing = Shape { target: Layout::packed(0, extent), ..piece }.simplified();
            // SAFETY: the piece is part of the caller's memory, and the idle stage has room for it.
            unsafe { host_copy::copy(self.copy_rows, self.host.0, start_of(host)?, &packing) };
            stream.submit_copy(&**host.mem, end, Shape::linear(host.offset, end_offset, bytes))?;
            if packed.is_some() {
                stream.submit_copy(end, device, Shape { source: tight, ..piece }.simplified())?;
            }
        } else {
            if packed.is_some() {
                stream.submit_copy(device, end, Shape { target: tight, ..piece }.simplified())?;
            }
            stream.submit_copy(end, &**host.mem, Shape::linear(end_offset, host.offset, bytes))?;
        }
        // A lone piece needs no event of its own.
        let event = (self.pieces.count() > 1).then(|| stream.record_event());
        stage.in_flight = Some((piece, event.transpose()?));
        Ok(())
    }

    /// Waits for the stage's piece, if it has one, and delivers what was read.
    fn finish_piece(&self, stage: &mut Stage) -> Result<()> {
        let (Some((piece, event)), Some(host)) = (stage.in_flight.take(), &stage.host) else {
            return Ok(());
        };
        match event {
            Some(event) => self.stream.wait_for_event(event)?,
            None => self.stream.synchronize()?,
        }
        if self.direction == Direction::Read {
            let unpacking = Shape { source: Layout::packed(0, piece.extent), ..piece }.simplified();
            // SAFETY: the device has filled the stage, and the piece is part of the caller's memory.
            unsafe { host_copy::copy(self.copy_rows, start_of(host)?, self.host.0, &unpacking) };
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
