//! Maps, as commands.
//!
//! Where a buffer has one replica and the host can reach it, a map is a pointer into it and only
//! takes its place in the order. Otherwise the host works on a shadow, which is read when the map
//! begins and written back when it ends; for a buffer that wraps the caller's memory, that is the
//! shadow. So no migration ever meets mapped bytes.

use std::sync::Arc;

use super::Tick;
use super::order::{Order, Use, enqueue};
use super::task::{Place, Task};
use super::timeline::Route;
use crate::error::refuse;
use crate::geometry::{Footprint, Shape};
use crate::memory::{Allocation, CallerMemory, Home, LiveMap, MapKey, Shadow};
use crate::validate::Span;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MapMode {
    Read,
    Update,
    /// The host will write every byte, so the old ones need not be fetched.
    Overwrite,
}

pub(crate) struct MapRequest<'a> {
    pub(crate) span: Span<'a>,
    pub(crate) mode: MapMode,
    pub(crate) align: usize,
    /// Whether a guard will end the map, by its serial number.
    pub(crate) guarded: bool,
}

pub(crate) fn map(
    order: Order<'_>,
    request: &MapRequest<'_>,
) -> Result<(Tick, CallerMemory, MapKey)> {
    let &MapRequest { span, mode, align, guarded } = request;
    let (allocation, offset, size) = (span.allocation(), span.offset(), span.size());
    let writes = mode != MapMode::Read;
    let (_, block) = allocation.replica_on(order.device)?;
    let at_offset = |start: *mut u8| {
        Some(CallerMemory(start.wrapping_add(offset as usize)))
            .filter(|it| it.0.addr().is_multiple_of(align))
    };
    let home = if let Home::Caller(memory) = allocation.home() { Some(memory.0) } else { None };
    let direct = block
        .host_pointer()
        .filter(|_| allocation.devices().len() == 1 && home.is_none())
        .and_then(at_offset);
    let mut shadow = match (direct, home.and_then(at_offset)) {
        (Some(_), _) => None,
        (None, Some(home)) => Some(Arc::new(Shadow::borrowed(home))),
        (None, None) => Some(Arc::new(Shadow::new(size, align)?)),
    };

    let mut key = None;
    let placed = enqueue(order, |turn| {
        let replica = turn.replica(allocation)?;
        let tracking = &mut *allocation.lock();
        tracking.check_maps(Footprint::linear(offset, size), writes)?;
        if home.is_some()
            && guarded
            && tracking.check_maps(Footprint::linear(offset, size), true).is_err()
        {
            // Another map is reading those of the caller's bytes, so they must not be fetched anew.
            shadow = Some(Arc::new(Shadow::new(size, align)?));
        }
        let pointer =
            direct.or(shadow.as_ref().map(|it| it.start())).expect("there is one or the other");
        // The caller's memory may still be on its way to the device, so that is waited for.
        let tick =
            if size == 0 || (shadow.is_some() && home.is_none() && mode == MapMode::Overwrite) {
                turn.push_nothing()?
            } else {
                let using = if writes && shadow.is_none() { Use::Update } else { Use::Read };
                turn.prepare(replica, tracking, using)?;
                turn.follow(replica, tracking, using)?;
                let tick = match &shadow {
                    Some(shadow) => turn.push(Route::Host, || Task::Copy {
                        source: Place::Mem(Arc::clone(&block.mem)),
                        target: Place::Shadow(Arc::clone(shadow)),
                        shape: Shape::linear(block.offset + offset, 0, size),
                    })?,
                    None => turn.push_nothing()?,
                };
                tracking.record_read(order.timeline, tick);
                tick
            };
        let serial = guarded.then(|| tracking.next_serial());
        tracking.add_map(LiveMap { serial, pointer, range: offset..offset + size, writes, shadow });
        key = Some((pointer, serial.map_or(MapKey::Pointer(pointer), MapKey::Serial)));
        Ok(tick)
    });
    match (placed, key) {
        (Ok(tick), Some((pointer, key))) => Ok((tick, pointer, key)),
        (placed, key) => {
            // A blocking map can fail after it has become live.
            key.and_then(|(_, key)| allocation.lock().remove_map(key));
            Err(placed.expect_err("a map that is placed has a key"))
        }
    }
}

/// Ends a map. After an error it is still live.
pub(crate) fn unmap(order: Order<'_>, allocation: &Allocation, key: MapKey) -> Result<Tick> {
    enqueue(order, |turn| {
        let replica = turn.replica(allocation)?;
        let tracking = &mut *allocation.lock();
        let Some(map) = tracking.remove_map(key) else {
            refuse!(InvalidBuffer, "the buffer has no live map at this pointer");
        };
        let (offset, size) = (map.range.start, map.range.end - map.range.start);
        if size == 0 || !map.writes {
            return turn.push_nothing().inspect_err(|_| tracking.add_map(map));
        }
        let mut write_back = || {
            let using =
                if map.shadow.is_some() { Use::writing(size, allocation) } else { Use::Update };
            turn.prepare(replica, tracking, using)?;
            turn.follow(replica, tracking, using)?;
            let tick = match &map.shadow {
                Some(shadow) => turn.push(Route::Host, || Task::Copy {
                    source: Place::Shadow(Arc::clone(shadow)),
                    target: Place::Mem(Arc::clone(&replica.block.mem)),
                    shape: Shape::linear(0, replica.block.offset + offset, size),
                })?,
                None => turn.push_nothing()?,
            };
            tracking.record_write(replica.index, order.timeline, tick);
            Ok(tick)
        };
        write_back().inspect_err(|_| tracking.add_map(map))
    })
}

/// Ends a map whose unmap was refused with `error`. Its changes are lost, so reads of the buffer
/// fail from here on.
pub(crate) fn abandon_map(allocation: &Allocation, key: MapKey, error: &Error) {
    let mut tracking = allocation.lock();
    if tracking.remove_map(key).is_some_and(|map| map.writes) {
        tracking.spoiled = Some(error.clone());
    }
}
