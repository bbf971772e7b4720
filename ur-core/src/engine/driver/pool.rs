//! A cache of one device's idle memory, by size class. Buffers and staged transfers take their
//! blocks from it, and a block returns to it when it is dropped.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Mem;
use crate::adapter;
use crate::threads::gate::{self, Guarded};
use crate::threads::sync::Mutex;
use crate::types::error::{Result, refuse};
use crate::types::info::{DeviceInfo, Features};
use crate::types::memory::{MemoryKind, Placement};

/// The smallest class, and so the alignment of every block within its allocation.
const SMALLEST: u64 = 256;
/// Blocks up to this size are cut from slabs, where the device allows it.
const LARGEST_IN_SLAB: u64 = 256 << 10;
const SLAB: u64 = 2 << 20;

/// A range of an adapter's allocation. Dropping it frees it, so no command may still use it.
pub(crate) struct Block {
    pub(crate) mem: Mem,
    pub(crate) offset: u64,
    size: u64,
    /// Whether it returns to the pool, rather than to the driver.
    cached: bool,
    /// None for memory that other code allocated.
    pool: Option<Arc<Pool>>,
}

impl Block {
    pub(crate) fn foreign(mem: Mem, size: u64) -> Self {
        Self { mem, offset: 0, size, cached: false, pool: None }
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn host_pointer(&self) -> Option<*mut u8> {
        Some(self.mem.host_pointer()?.as_ptr().wrapping_add(self.offset as usize))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        match &self.pool {
            // A thread that is gone may hold the pool's lock.
            _ if gate::is_forked() => {}
            Some(pool) if self.cached => pool.put_back(self),
            Some(pool) => _ = pool.allocated.fetch_sub(self.size, Relaxed),
            None => {}
        }
    }
}

pub(crate) struct Pool {
    device: Guarded<Arc<dyn adapter::Device>>,
    kind: MemoryKind,
    /// Whether small blocks are cut from slabs.
    slabs: bool,
    capacity: u64,
    largest_cached: u64,
    /// The idle bytes beyond which the pool gives memory back.
    budget: u64,
    /// The bytes allocated from the adapter. Drivers for CPUs overcommit, and the process would be
    /// killed at first use, so the pool itself keeps this within the device's capacity.
    /// The pools of the device's own memory share the count.
    allocated: Arc<AtomicU64>,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    classes: Vec<Class>,
    bytes: u64,
    /// The idle bytes that the last trim had to keep, as their slabs were partly in use.
    kept: u64,
}

struct Class {
    size: u64,
    /// Each idle block's allocation and offset.
    blocks: Vec<(Mem, u64)>,
}

impl Idle {
    fn class(&mut self, size: u64) -> &mut Class {
        let found = self.classes.binary_search_by_key(&size, |class| class.size);
        let index = found.unwrap_or_else(|index| {
            self.classes.insert(index, Class { size, blocks: Vec::new() });
            index
        });
        &mut self.classes[index]
    }
}

impl Pool {
    pub(crate) fn new(
        device: &Guarded<Arc<dyn adapter::Device>>,
        info: &DeviceInfo,
        kind: MemoryKind,
        allocated: &Arc<AtomicU64>,
    ) -> Arc<Self> {
        let on_device = !kind.staging
            && (kind.placement == Placement::Device
                || info.features.contains(Features::UNIFIED_MEMORY));
        let budget = (info.memory_bytes / 16).min(1 << 30);
        Arc::new(Self {
            device: device.clone(),
            kind,
            slabs: device.shares_allocations() && budget.min(info.limits.buffer_bytes) >= 8 * SLAB,
            capacity: if on_device { info.memory_bytes } else { u64::MAX },
            largest_cached: budget.min(info.limits.buffer_bytes / 2) / 2,
            budget,
            allocated: if on_device { Arc::clone(allocated) } else { Arc::default() },
            idle: Mutex::default(),
        })
    }

    pub(crate) fn budget(&self) -> u64 {
        self.budget
    }

    /// The size that is cached for requests of `size`: a power of two for small ones, and at most
    /// an eighth more than asked for otherwise.
    fn class_of(&self, size: u64) -> Option<u64> {
        (size <= self.largest_cached).then(|| match size {
            ..=LARGEST_IN_SLAB => size.next_power_of_two().max(SMALLEST),
            _ => size.next_multiple_of(1 << (size.ilog2() - 3)),
        })
    }

    fn allocation_size(&self, class: u64) -> u64 {
        if self.slabs && class <= LARGEST_IN_SLAB { SLAB } else { class }
    }

    /// An idle block of at least `size` bytes.
    pub(crate) fn reuse(self: &Arc<Self>, size: u64) -> Option<Block> {
        let size = self.class_of(size)?;
        let mut idle = self.idle.lock();
        let (mem, offset) = idle.class(size).blocks.pop()?;
        idle.bytes -= size;
        idle.kept = idle.kept.min(idle.bytes);
        Some(Block { mem, offset, size, cached: true, pool: Some(Arc::clone(self)) })
    }

    /// An idle block or a new one. Before it reports that there is no memory, it gives back what is
    /// idle and asks for the exact size.
    pub(crate) fn take(self: &Arc<Self>, size: u64) -> Result<Block> {
        if let Some(block) = self.reuse(size) {
            return Ok(block);
        }
        let Some(class) = self.class_of(size) else { return self.take_exact(size) };
        let whole = self.allocation_size(class);
        let mem = match self.allocate(whole) {
            Err(error) if error.is_out_of_memory() => return self.take_exact(size),
            mem => mem?,
        };
        let mut idle = self.idle.lock();
        let rest = (1..whole / class).rev().map(|index| (mem.clone(), index * class));
        idle.class(class).blocks.extend(rest);
        idle.bytes += whole - class;
        Ok(Block { mem, offset: 0, size: class, cached: true, pool: Some(Arc::clone(self)) })
    }

    /// An allocation of its own, which goes back to the driver when it is dropped.
    pub(crate) fn take_exact(self: &Arc<Self>, size: u64) -> Result<Block> {
        let mem = match self.allocate(size) {
            Err(error) if error.is_out_of_memory() => {
                self.trim();
                self.allocate(size)?
            }
            mem => mem?,
        };
        Ok(Block { mem, offset: 0, size, cached: false, pool: Some(Arc::clone(self)) })
    }

    fn allocate(&self, size: u64) -> Result<Mem> {
        let fits =
            |allocated: u64| allocated.checked_add(size).filter(|&total| total <= self.capacity);
        if let Err(allocated) = self.allocated.fetch_update(Relaxed, Relaxed, fits) {
            let capacity = self.capacity;
            refuse!(
                OutOfDeviceMemory,
                "the device has no room for {size} more bytes ({allocated} of {capacity} are in use)"
            );
        }
        self.device.allocate(size, self.kind).map(Guarded::new).inspect_err(|_| {
            self.allocated.fetch_sub(size, Relaxed);
        })
    }

    fn put_back(&self, block: &Block) {
        let mut idle = self.idle.lock();
        if idle.bytes + block.size > idle.kept + self.budget {
            // Older blocks go first: they are the less likely to be asked for again.
            drop(idle);
            self.trim();
            idle = self.idle.lock();
        }
        idle.class(block.size).blocks.push((block.mem.clone(), block.offset));
        idle.bytes += block.size;
    }

    /// Gives every allocation that is wholly idle back to the driver.
    pub(crate) fn trim(&self) {
        let identity = |mem: &Mem| Arc::as_ptr(&**mem).addr();
        let mut freed = Vec::new();
        let mut bytes = 0;
        let mut idle = self.idle.lock();
        for Class { size, blocks } in &mut idle.classes {
            let mut idle_bytes = HashMap::<usize, u64>::new();
            for (mem, _) in blocks.iter() {
                *idle_bytes.entry(identity(mem)).or_default() += *size;
            }
            let (whole, before) = (self.allocation_size(*size), blocks.len());
            freed.extend(blocks.extract_if(.., |(mem, _)| idle_bytes[&identity(mem)] == whole));
            bytes += (before - blocks.len()) as u64 * *size;
        }
        idle.bytes -= bytes;
        idle.kept = idle.bytes;
        // A driver may wait for the device when it frees memory.
        drop(idle);
        drop(freed);
        self.allocated.fetch_sub(bytes, Relaxed);
    }
}
