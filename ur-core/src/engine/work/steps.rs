//! Carries out work that is not one command of the adapter's: transfers of ordinary host memory,
//! fills with a pattern that the adapter declines, migrations, and graphs that it cannot record.
//!
//! A queue's backlog calls this, on a thread that may block and is the only one to submit.

use std::ptr::NonNull;

use super::staging::{self, Direction};
use super::{Bytes, HostBuffer, HostPointer, Route, Work};
use crate::adapter::{self, Command, Mem, Memory, host_copy, log};
use crate::engine::driver::{Driver, DriverEvent};
use crate::types::error::Result;
use crate::types::geometry::Shape;

/// The bytes that a migration through the host moves at a time.
const MIGRATION_STEP: u64 = 32 << 20;
/// The start of a fill that is written from the host: less than the copies that it saves cost.
const FILL_SEED: u64 = 64 << 10;

/// An adapter's queue, to the one thread that may submit to it.
pub(crate) trait Stream {
    fn driver(&self) -> &Driver;

    fn submit(&self, command: Command<'_>) -> Result<()>;

    /// Blocks until all that was submitted is complete.
    fn synchronize(&self) -> Result<()>;

    /// An event after all that was submitted.
    fn record_event(&self) -> Result<DriverEvent>;

    /// Blocks until such an event is complete, and takes it back for reuse.
    fn wait_for_event(&self, event: DriverEvent) -> Result<()>;

    fn submit_copy(&self, source: &dyn Mem, target: &dyn Mem, shape: Shape) -> Result<()> {
        let (source, target) = (Memory::Mem(source), Memory::Mem(target));
        self.submit(Command::Copy(adapter::Copy { source, target, shape }))
    }
}

/// The device that a migration reads from.
pub(crate) trait Peer: Send + Sync {
    fn driver(&self) -> &Driver;

    /// Calls `body` with an idle queue, as the device's own queues may be busy with unrelated work.
    fn with_transfer_queue(&self, body: &dyn Fn(&dyn Stream) -> Result<()>) -> Result<()>;
}

/// How far work had got when [`Work::run`] returned.
pub(crate) enum Progress {
    Submitted,
    Complete,
}

impl Work<'_> {
    pub(crate) fn run(&self, stream: &dyn Stream) -> Result<Progress> {
        let is_direct = self.route(stream.driver()) == Route::Direct;
        match self {
            Self::Fill { target, pattern } if !is_direct => {
                fill_by_doubling(stream, target, pattern)?
            }
            Self::Graph(graph) if !is_direct => {
                graph.steps.iter().try_for_each(|step| step.run(stream).map(drop))?;
            }
            Self::Copy { source, target, shape } if !is_direct => {
                transfer(stream, source.as_adapter(), target.as_adapter(), *shape)?;
                return Ok(Progress::Complete);
            }
            Self::Launch(launch) if !is_direct => return launch.run(stream),
            Self::Migrate { peer, source, target } => {
                migrate(stream, &**peer, source, target)?;
                return Ok(Progress::Complete);
            }
            _ => self.with_command(|command| stream.submit(command)).unwrap_or(Ok(()))?,
        }
        Ok(Progress::Submitted)
    }
}

/// Copies to or from host memory, and waits for the copy.
pub(super) fn transfer(
    stream: &dyn Stream,
    source: Memory<'_>,
    target: Memory<'_>,
    shape: Shape,
) -> Result<()> {
    if let (Memory::Caller(source), Memory::Caller(target)) = (source, target) {
        return copy_on_host(stream, source, target, &shape);
    }
    let copy = adapter::Copy { source, target, shape };
    let is_declined = !stream.driver().native.takes_caller_memory(&copy);
    let (direction, mem, host) = match (source, target) {
        (Memory::Caller(host), Memory::Mem(mem)) if is_declined => (Direction::Write, mem, host),
        (Memory::Mem(mem), Memory::Caller(host)) if is_declined => (Direction::Read, mem, host),
        _ => return stream.submit(Command::Copy(copy)).and_then(|()| stream.synchronize()),
    };
    let Some(device) = mem.host_pointer().map(NonNull::as_ptr) else {
        log("staged through page-locked memory");
        return staging::transfer(stream, direction, mem, HostPointer(host), shape);
    };
    log("through the buffer's host pointer");
    match direction {
        Direction::Write => copy_on_host(stream, host, device, &shape),
        Direction::Read => copy_on_host(stream, device, host, &shape),
    }
}

fn copy_on_host(
    stream: &dyn Stream,
    source: *mut u8,
    target: *mut u8,
    shape: &Shape,
) -> Result<()> {
    stream.synchronize()?;
    let copy_rows = host_copy::for_target_size(shape.extent.bytes());
    // SAFETY: all that the copy follows is complete, and nothing that follows it has been submitted.
    unsafe { host_copy::copy(copy_rows, source, target, shape) };
    Ok(())
}

/// Writes the start of a fill, then copies what is there after itself until the range is full.
fn fill_by_doubling(stream: &dyn Stream, target: &Bytes<'_>, pattern: &[u8]) -> Result<()> {
    let (mem, offset, size) = (target.mem(), target.offset, target.size);
    log("by writing the pattern and doubling it");
    let seed = pattern.repeat((size.min(FILL_SEED) as usize / pattern.len()).max(1));
    let mut filled = seed.len() as u64;
    let source = Memory::Caller(seed.as_ptr().cast_mut());
    transfer(stream, source, Memory::Mem(mem), Shape::linear(0, offset, filled))?;
    while filled < size {
        let step = filled.min(size - filled);
        stream.submit_copy(mem, mem, Shape::linear(offset, offset + filled, step))?;
        filled += step;
    }
    Ok(())
}

/// Takes the first route that exists: a copy between the devices, a transfer from or to the side
/// that the host can reach, or steps through host memory.
fn migrate(
    stream: &dyn Stream,
    peer: &dyn Peer,
    source: &Bytes<'_>,
    target: &Bytes<'_>,
) -> Result<()> {
    let (from, to) = (peer.driver(), stream.driver());
    from.check_alive()?;
    log(format_args!("{}: moving {} bytes from {}", to.id, source.size, from.id));
    let shape = Shape::linear(source.offset, target.offset, source.size);
    let (source, target) = (source.mem(), target.mem());
    if to.native.copies_from(&**from.native) {
        stream.submit_copy(source, target, shape)?;
        return stream.synchronize();
    }
    if let Some(bytes) = source.host_pointer() {
        return transfer(stream, Memory::Caller(bytes.as_ptr()), Memory::Mem(target), shape);
    }
    peer.with_transfer_queue(&|peer_stream| {
        if let Some(bytes) = target.host_pointer() {
            stream.synchronize()?;
            return transfer(
                peer_stream,
                Memory::Mem(source),
                Memory::Caller(bytes.as_ptr()),
                shape,
            );
        }
        let buffer = HostBuffer::new(shape.extent.width.min(MIGRATION_STEP), 1)?;
        let between = Memory::Caller(buffer.start().0);
        shape.pieces(MIGRATION_STEP).iter().try_for_each(|piece| {
            let (from, to, size) = (piece.source.offset, piece.target.offset, piece.extent.width);
            transfer(peer_stream, Memory::Mem(source), between, Shape::linear(from, 0, size))?;
            transfer(stream, between, Memory::Mem(target), Shape::linear(0, to, size))
        })
    })
}
