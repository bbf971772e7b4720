//! Allocations, and for each of their byte ranges the devices that hold it and the commands that last
//! used it.
//!
//! An allocation has a *replica* on each device that has used it: a block with room for all its
//! bytes. Each range is *current* on some replicas, and stale on the others.

mod allocation;
mod device;
mod heap;
mod maps;
mod partition;
mod ranges;

pub(crate) use allocation::{Allocation, DeviceSet, Home, Replica, Span, Tracking};
pub(crate) use device::Device;
pub(crate) use maps::{LiveMap, MapId, MapMemory, Maps};
pub(crate) use ranges::{LostWrite, RangeState};
