//! Chooses memory types, and suballocates buffers from blocks of device memory.
//!
//! A device may allow as few as 4,096 allocations, so small buffers share a block. A block is freed as
//! soon as it is empty, because keeping idle memory is the core's job.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Mutex;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use range_alloc::RangeAllocator;
use ur_core::adapter::lock;
use ur_core::{Error, ErrorKind, Result};

use crate::context::Context;
use crate::error::Check;

/// A new block is as large as all blocks of its class together, within these sizes.
const BLOCK_SIZES: Range<u64> = 2 << 20..128 << 20;
/// A larger buffer has a block to itself.
const LARGEST_SHARED: u64 = 32 << 20;
/// No device has a larger `nonCoherentAtomSize`, so flushing one range never touches another.
pub(crate) const ATOM: u64 = 256;

const LOCAL: Flags = Flags::DEVICE_LOCAL;
const CACHED: Flags = Flags::from_raw(Flags::HOST_VISIBLE.as_raw() | Flags::HOST_CACHED.as_raw());
const COHERENT: Flags =
    Flags::from_raw(Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A user's buffer in the device's own memory.
    Device,
    /// The host's side of a transfer. The host reads it, which is slow unless it is cached.
    Staging,
    /// A user's buffer in host memory.
    Host,
    /// A user's buffer that the host can reach, in the device's own memory if possible.
    Shared,
    /// A few bytes that the host writes and a shader reads, or the counts of an indirect dispatch.
    Table,
}

#[derive(Clone, Copy)]
pub(crate) struct MemoryTypes {
    properties: vk::PhysicalDeviceMemoryProperties,
    unified: bool,
}

impl MemoryTypes {
    pub(crate) fn new(properties: vk::PhysicalDeviceMemoryProperties, unified: bool) -> Self {
        Self { properties, unified }
    }

    /// The ordinary types that have `flags`. Vulkan lists the plainer and the faster ones first.
    fn with(&self, flags: Flags) -> impl Iterator<Item = (u32, vk::MemoryType)> {
        let ordinary = LOCAL | CACHED | COHERENT;
        let types = (0..).zip(self.properties.memory_types_as_slice().iter().copied());
        types.filter(move |(_, memory_type)| {
            memory_type.property_flags.contains(flags)
                && ordinary.contains(memory_type.property_flags)
        })
    }

    /// Whether the host can work in the user's buffers at full speed.
    pub(crate) fn is_direct(&self) -> bool {
        self.unified && self.with(LOCAL | CACHED | COHERENT).next().is_some()
    }

    /// The types to try, the best first. A buffer is never put in slower memory for lack of room.
    fn candidates(&self, purpose: Purpose) -> impl Iterator<Item = (u32, vk::MemoryType)> {
        let preferences = match purpose {
            Purpose::Device if self.is_direct() => vec![LOCAL | CACHED | COHERENT],
            Purpose::Device => vec![LOCAL],
            Purpose::Staging => vec![CACHED | COHERENT, CACHED, COHERENT],
            Purpose::Host => vec![CACHED | COHERENT, COHERENT],
            Purpose::Shared => vec![LOCAL | CACHED | COHERENT, CACHED | COHERENT, COHERENT],
            Purpose::Table => vec![LOCAL | COHERENT, COHERENT],
        };
        preferences.into_iter().flat_map(|flags| self.with(flags))
    }

    pub(crate) fn device_bytes(&self) -> u64 {
        let best = self.candidates(Purpose::Device).next();
        best.map_or(0, |(_, memory_type)| self.heap_bytes(memory_type))
    }

    fn heap_bytes(&self, memory_type: vk::MemoryType) -> u64 {
        self.properties.memory_heaps[memory_type.heap_index as usize].size
    }
}

#[derive(Default)]
pub(crate) struct Heap(Mutex<Vec<Block>>);

/// Buffers share a block only if they are of one class.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Class {
    type_index: u32,
    /// The size of each range is a multiple of this, which keeps all of them aligned.
    alignment: u64,
    is_mapped: bool,
    is_coherent: bool,
}

struct Block {
    memory: vk::DeviceMemory,
    class: Class,
    mapped: Option<NonNull<u8>>,
    ranges: RangeAllocator<u64>,
}

// SAFETY: a block only hands its pointer on, and never touches the bytes.
unsafe impl Send for Block {}

/// A range of a block, which is returned through [`Heap::free`].
pub(crate) struct Suballocation {
    pub(crate) block: vk::DeviceMemory,
    pub(crate) range: Range<u64>,
    /// The range's first byte, if the block is mapped.
    pub(crate) mapped: Option<NonNull<u8>>,
    pub(crate) is_coherent: bool,
}

impl Heap {
    pub(crate) fn allocate(
        &self,
        context: &Context,
        needs: vk::MemoryRequirements,
        purpose: Purpose,
    ) -> Result<Suballocation> {
        let types = context.physical.memory.candidates(purpose);
        let allowed = types.filter(|(index, _)| needs.memory_type_bits & 1 << index != 0);
        let is_mapped = purpose != Purpose::Device || context.physical.memory.is_direct();
        let mut outcome = Err(Error::new(ErrorKind::Unsupported, "no memory type suits a buffer"));
        let tries = if purpose == Purpose::Device { 1 } else { usize::MAX };
        for (type_index, memory_type) in allowed.take(tries) {
            let is_coherent = memory_type.property_flags.contains(Flags::HOST_COHERENT);
            let class =
                Class { type_index, alignment: needs.alignment.max(ATOM), is_mapped, is_coherent };
            let (size, room) = (needs.size, context.physical.memory.heap_bytes(memory_type));
            outcome = if size > room {
                let message = format!("a heap of {room} bytes has no room for {size}");
                Err(Error::new(ErrorKind::OutOfDeviceMemory, message))
            } else {
                self.suballocate(context, class, size, room)
            };
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Takes a range from an existing block of this class, or else from a new one.
    fn suballocate(
        &self,
        context: &Context,
        class: Class,
        size: u64,
        heap_bytes: u64,
    ) -> Result<Suballocation> {
        let size = size.next_multiple_of(class.alignment);
        let mut blocks = lock(&self.0);
        let mut held = 0;
        for block in
            blocks.iter_mut().filter(|block| block.class == class && size <= LARGEST_SHARED)
        {
            held += block.ranges.initial_range().end;
            if let Some(range) = block.suballocate(size) {
                return Ok(range);
            }
        }
        let largest = context.physical.info.limits.buffer_bytes.min(heap_bytes);
        let ceiling = BLOCK_SIZES.end.min(largest / 16);
        let preferred =
            held.max(BLOCK_SIZES.start).min(ceiling) / class.alignment * class.alignment;
        let new = |size| Block::new(context, class, size);
        let mut block =
            if preferred > size { new(preferred).or_else(|_| new(size)) } else { new(size) }?;
        let range = block.suballocate(size).expect("the block is large enough");
        blocks.push(block);
        Ok(range)
    }

    /// Returns a range to its block, and frees the block if that leaves it empty.
    ///
    /// # Safety
    ///
    /// Nothing uses the range any more.
    pub(crate) unsafe fn free(&self, context: &Context, freed: &Suballocation) {
        let mut blocks = lock(&self.0);
        let Some(index) = blocks.iter().position(|block| block.memory == freed.block) else {
            return;
        };
        blocks[index].ranges.free_range(freed.range.clone());
        if blocks[index].ranges.is_empty() {
            blocks.swap_remove(index);
            drop(blocks);
            // SAFETY: this was the block's last range, so nothing uses the memory. Freeing unmaps it.
            unsafe { context.native.free_memory(freed.block, None) };
        }
    }
}

impl Block {
    fn new(context: &Context, class: Class, size: u64) -> Result<Self> {
        let device = &context.native;
        let mut addressable =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(size)
            .memory_type_index(class.type_index)
            .push_next(&mut addressable);
        // SAFETY: the type is the device's, and is visible to the host if it is to be mapped.
        unsafe {
            let memory = device.allocate_memory(&info, None).check("vkAllocateMemory")?;
            let start = class
                .is_mapped
                .then(|| device.map_memory(memory, 0, size, vk::MemoryMapFlags::empty()));
            let start = start.transpose().inspect_err(|_| device.free_memory(memory, None));
            let mapped = start.check("vkMapMemory")?.and_then(|start| NonNull::new(start.cast()));
            Ok(Self { memory, class, mapped, ranges: RangeAllocator::new(0..size) })
        }
    }

    fn suballocate(&mut self, size: u64) -> Option<Suballocation> {
        let range = self.ranges.allocate_range(size).ok()?;
        // SAFETY: the range lies within the block, all of which is mapped.
        let mapped = self.mapped.map(|start| unsafe { start.add(range.start as usize) });
        Some(Suballocation {
            block: self.memory,
            range,
            mapped,
            is_coherent: self.class.is_coherent,
        })
    }
}
