//! Maps and unmaps.
//!
//! Where a buffer has one replica and the host can reach it, a map is a pointer into that replica, and
//! only takes its place in the order. Otherwise the host works on a copy, which is read when the map
//! begins and written back when it ends. For a buffer that wraps the caller's memory, that memory is
//! the copy. So no migration ever meets mapped bytes.
//!
//! The bytes count as mapped from before the map's command is enqueued until after the unmap's is, so
//! no conflicting command can come between.

use std::borrow::Cow;
use std::sync::Arc;

use super::submit::submit_unchecked;
use super::{Access, Mode, SubmitOptions, barrier};
use crate::engine::memory::{
    Allocation, Home, LiveMap, LostWrite, MapId, MapMemory, Replica, Span,
};
use crate::engine::queue::Tick;
use crate::engine::work::{HostBuffer, HostPointer, Memory, Work};
use crate::types::error::{Error, Result, refuse};
use crate::types::geometry::{Footprint, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MapMode {
    Read,
    Update,
    /// The map starts as zeros, so the old bytes need not be fetched.
    Overwrite,
}

pub(crate) struct MapRequest<'a> {
    pub(crate) span: Span<'a>,
    pub(crate) mode: MapMode,
    /// What the map's address must be a multiple of.
    pub(crate) align: usize,
    /// Whether a guard will end the map. If not, it is found by its pointer.
    pub(crate) has_guard: bool,
}

/// A map that has begun.
pub(crate) struct Mapping {
    /// The command after which the bytes are there.
    pub(crate) tick: Tick,
    pub(crate) start: HostPointer,
    pub(crate) id: MapId,
}

pub(crate) fn map(options: &SubmitOptions<'_>, request: &MapRequest<'_>) -> Result<Mapping> {
    let allocation = request.span.allocation();
    let replica = allocation.replica_on(options.device)?;
    let (id, memory) = reserve(request, replica).map_err(|error| allocation.label_error(error))?;
    match fetch(options, request, replica, &memory) {
        Ok(tick) => Ok(Mapping { tick, start: memory.start(), id }),
        Err(error) => {
            let maps = &mut allocation.lock().maps;
            maps.take(id).inspect(|map| maps.release(map));
            Err(error)
        }
    }
}

/// Marks the bytes as mapped, and chooses the memory that the host will see.
fn reserve(request: &MapRequest<'_>, replica: Replica<'_>) -> Result<(MapId, MapMemory)> {
    let &MapRequest { span, mode, align, has_guard } = request;
    let (allocation, range, writes) = (span.allocation(), span.range(), mode != MapMode::Read);
    let at_offset = |start: *mut u8| {
        let start = start.wrapping_add(range.start as usize);
        start.addr().is_multiple_of(align).then_some(HostPointer(start))
    };
    let maps = &mut allocation.lock().maps;
    maps.check(Footprint::linear(span.offset(), span.size()), writes)?;
    let in_place = match allocation.home() {
        // Another map is reading those of the caller's bytes, so they must not be fetched anew.
        Home::Host(_) if has_guard && maps.overlaps(&range) => None,
        Home::Host(start) => at_offset(start.0).map(MapMemory::Wrapped),
        _ if allocation.devices().len() > 1 => None,
        _ => replica.block.host_pointer().and_then(at_offset).map(MapMemory::Direct),
    };
    let memory = match in_place {
        Some(memory) => memory,
        None => MapMemory::Copy(Arc::new(HostBuffer::new(span.size(), align)?)),
    };
    Ok((maps.add(LiveMap { range, writes, memory: memory.clone() }, has_guard), memory))
}

/// Enqueues what gives a reserved map its bytes.
fn fetch(
    options: &SubmitOptions<'_>,
    &MapRequest { span, mode, .. }: &MapRequest<'_>,
    replica: Replica<'_>,
    memory: &MapMemory,
) -> Result<Tick> {
    // A new copy is zeros already.
    if span.size() == 0 || (mode == MapMode::Overwrite && matches!(memory, MapMemory::Copy(_))) {
        return barrier(options);
    }
    let bytes = replica.bytes(&span.range());
    let submit = |options: &SubmitOptions<'_>, work: Work<'_>, mode| {
        submit_unchecked(options, work, Access::new(span, replica.number, mode))
    };
    if mode == MapMode::Overwrite {
        let work = Work::Fill { target: bytes.clone(), pattern: Cow::Borrowed(&[0]) };
        if let MapMemory::Direct(_) = memory {
            return submit(options, work, Mode::Replace);
        }
        let step = SubmitOptions { has_event: false, is_blocking: false, timing: None, ..*options };
        submit(&step, work, Mode::Replace)?;
    }
    let work = host_side(memory).map_or(Work::Nothing, |target| Work::Copy {
        shape: Shape::linear(bytes.offset, 0, bytes.size),
        source: Memory::Device(bytes.mem),
        target,
    });
    let writes_in_place = mode != MapMode::Read && !matches!(memory, MapMemory::Copy(_));
    submit(options, work, if writes_in_place { Mode::ReadExclusive } else { Mode::Read })
}

/// The host's side of a map's copies, unless it needs none.
fn host_side(memory: &MapMemory) -> Option<Memory<'static>> {
    match memory {
        MapMemory::Direct(_) => None,
        MapMemory::Wrapped(start) => Some(Memory::Host(*start)),
        MapMemory::Copy(buffer) => Some(Memory::Buffer(Arc::clone(buffer))),
    }
}

/// Ends the map `id`. After an error it is still live.
pub(crate) fn unmap(
    options: &SubmitOptions<'_>,
    allocation: &Arc<Allocation>,
    id: Option<MapId>,
) -> Result<Tick> {
    let replica = allocation.replica_on(options.device)?;
    let Some((id, map)) = id.and_then(|id| Some((id, allocation.lock().maps.take(id)?))) else {
        refuse!(InvalidBuffer, "the buffer has no live map at this pointer");
    };
    let outcome = if map.writes && !map.range.is_empty() {
        let bytes = replica.bytes(&map.range);
        let (work, mode) = match host_side(&map.memory) {
            Some(source) => {
                let shape = Shape::linear(0, bytes.offset, bytes.size);
                (Work::Copy { source, target: Memory::Device(bytes.mem), shape }, Mode::Replace)
            }
            None => (Work::Nothing, Mode::Update),
        };
        submit_unchecked(
            options,
            work,
            Access::new(Span::from_range(allocation, &map.range), replica.number, mode),
        )
    } else {
        barrier(options)
    };
    let maps = &mut allocation.lock().maps;
    match outcome {
        Ok(_) => maps.release(&map),
        Err(_) => maps.put_back(id, map),
    }
    outcome
}

/// Ends a map whose unmap was refused with `error`. Its changes are lost, so reads of its bytes fail
/// from here on.
pub(crate) fn abandon_map(allocation: &Allocation, id: MapId, error: Error) {
    let tracking = &mut *allocation.lock();
    let Some(map) = tracking.maps.take(id) else { return };
    tracking.maps.release(&map);
    if map.writes && !map.range.is_empty() {
        let lost = LostWrite(Arc::new(error));
        tracking.ranges.update(&map.range, |state| state.lost_write = Some(lost.clone()));
    }
}
