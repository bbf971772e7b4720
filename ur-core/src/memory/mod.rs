//! Allocations, where their current bytes are, and the pools behind them.

mod allocation;
mod heap;
mod host;
mod pool;
mod tracking;

pub(crate) use allocation::{Allocation, Home, Members};
pub(crate) use heap::Heap;
pub(crate) use host::{CallerMemory, Shadow};
pub(crate) use pool::{Block, Pool};
pub(crate) use tracking::{LiveMap, MapKey, Tracking};
