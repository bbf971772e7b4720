//! The choice of a memory type, and blocks of memory that many buffers share. A device may allow as
//! few as 4,096 allocations.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Mutex;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use range_alloc::RangeAllocator;
use ur_core::adapter::lock;
use ur_core::{Error, ErrorKind, Result};

use crate::context::Context;
use crate::device::Hardware;
use crate::error::Failed;

/// Blocks grow with what their type already holds, between these sizes.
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
    /// The user's buffers.
    Device,
    /// The host's side of a transfer. The host reads it, which is slow unless it is cached.
    Staging,
    /// The user's buffers that the host reaches too.
    Host,
    Shared,
    /// A few bytes that the host writes and a shader reads.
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
        types.filter(move |(_, it)| {
            it.property_flags.contains(flags) && ordinary.contains(it.property_flags)
        })
    }

    /// Whether the host can work in the user's buffers at full speed.
    pub(crate) fn is_direct(&self) -> bool {
        self.unified && self.with(LOCAL | CACHED | COHERENT).next().is_some()
    }

    /// The types to try, the best first. A buffer is never put in slower memory for lack of room.
    fn candidates(&self, purpose: Purpose) -> impl Iterator<Item = (u32, vk::MemoryType)> {
        let wishes = match purpose {
            Purpose::Device if self.is_direct() => vec![LOCAL | CACHED | COHERENT],
            Purpose::Device => vec![LOCAL],
            Purpose::Staging => vec![CACHED | COHERENT, CACHED, COHERENT],
            Purpose::Host => vec![CACHED | COHERENT, COHERENT],
            Purpose::Shared => vec![LOCAL | CACHED | COHERENT, CACHED | COHERENT, COHERENT],
            Purpose::Table => vec![LOCAL | COHERENT, COHERENT],
        };
        wishes.into_iter().flat_map(|flags| self.with(flags))
    }

    pub(crate) fn device_bytes(&self) -> u64 {
        let best = self.candidates(Purpose::Device).next();
        best.map_or(0, |(_, it)| self.heap_bytes(it))
    }

    fn heap_bytes(&self, of: vk::MemoryType) -> u64 {
        self.properties.memory_heaps[of.heap_index as usize].size
    }
}

#[derive(Default)]
pub(crate) struct Heap(Mutex<Vec<Block>>);

struct Block {
    memory: vk::DeviceMemory,
    /// Its type, and the unit of its ranges, which keeps each of them aligned.
    class: (u32, u64),
    mapped: Option<NonNull<u8>>,
    ranges: RangeAllocator<u64>,
}

// SAFETY: the pointer is only handed on; the block never touches the bytes.
unsafe impl Send for Block {}

/// A range of a block, which goes back through [`Heap::free`].
pub(crate) struct Lease {
    pub(crate) memory: vk::DeviceMemory,
    pub(crate) range: Range<u64>,
    /// The range's first byte, if its type is visible to the host.
    pub(crate) mapped: Option<NonNull<u8>>,
    pub(crate) coherent: bool,
}

impl Heap {
    pub(crate) fn allocate(
        &self,
        context: &Context,
        needs: vk::MemoryRequirements,
        purpose: Purpose,
    ) -> Result<Lease> {
        let types = context.hardware.memory.candidates(purpose);
        let allowed = types.filter(|(index, _)| needs.memory_type_bits & 1 << index != 0);
        let mapped = purpose != Purpose::Device || context.hardware.memory.is_direct();
        let mut outcome = Err(Error::new(ErrorKind::Unsupported, "no memory type suits a buffer"));
        for (index, it) in allowed.take(if purpose == Purpose::Device { 1 } else { usize::MAX }) {
            let coherent = it.property_flags.contains(Flags::HOST_COHERENT);
            let (size, room) = (needs.size, context.hardware.memory.heap_bytes(it));
            outcome = if size > room {
                let message = format!("a heap of {room} bytes has no room for {size}");
                Err(Error::new(ErrorKind::OutOfDeviceMemory, message))
            } else {
                self.lease(context, needs, (index, it), mapped)
                    .map(|lease| Lease { coherent, ..lease })
            };
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    fn lease(
        &self,
        context: &Context,
        needs: vk::MemoryRequirements,
        (index, memory_type): (u32, vk::MemoryType),
        mapped: bool,
    ) -> Result<Lease> {
        let class = (index, needs.alignment.max(ATOM));
        let size = needs.size.next_multiple_of(class.1);
        let mut blocks = lock(&self.0);
        let mut held = 0;
        let alike = |block: &&mut Block| block.class == class && block.mapped.is_some() == mapped;
        for block in blocks.iter_mut().filter(alike).filter(|_| size <= LARGEST_SHARED) {
            held += block.ranges.initial_range().end;
            if let Some(lease) = block.lease(size) {
                return Ok(lease);
            }
        }
        let Hardware { info, memory, .. } = &context.hardware;
        let largest = info.limits.buffer_bytes.min(memory.heap_bytes(memory_type));
        let ceiling = BLOCK_SIZES.end.min(largest / 16);
        let roomy = held.max(BLOCK_SIZES.start).min(ceiling) / class.1 * class.1;
        let new = |size| Block::new(context, class, size, mapped);
        let mut block = if roomy > size { new(roomy).or_else(|_| new(size)) } else { new(size) }?;
        let lease = block.lease(size).expect("the block is large enough");
        blocks.push(block);
        Ok(lease)
    }

    /// Frees a block as soon as it is empty: keeping idle memory is the core's job.
    ///
    /// # Safety
    ///
    /// Nothing uses the range any more.
    pub(crate) unsafe fn free(&self, context: &Context, lease: &Lease) {
        let mut blocks = lock(&self.0);
        let Some(index) = blocks.iter().position(|it| it.memory == lease.memory) else { return };
        blocks[index].ranges.free_range(lease.range.clone());
        if blocks[index].ranges.is_empty() {
            blocks.swap_remove(index);
            drop(blocks);
            // SAFETY: this was the block's last range. Freeing it unmaps it.
            unsafe { context.native.free_memory(lease.memory, None) };
        }
    }
}

impl Block {
    fn new(context: &Context, class: (u32, u64), size: u64, mapped: bool) -> Result<Self> {
        let device = &context.native;
        let mut addressable =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(size)
            .memory_type_index(class.0)
            .push_next(&mut addressable);
        // SAFETY: the type is the device's, and is visible to the host if it is to be mapped.
        unsafe {
            let memory = device.allocate_memory(&info, None).failed("vkAllocateMemory")?;
            let start =
                mapped.then(|| device.map_memory(memory, 0, size, vk::MemoryMapFlags::empty()));
            let start = start.transpose().inspect_err(|_| device.free_memory(memory, None));
            let mapped = start.failed("vkMapMemory")?.and_then(|start| NonNull::new(start.cast()));
            Ok(Self { memory, class, mapped, ranges: RangeAllocator::new(0..size) })
        }
    }

    fn lease(&mut self, size: u64) -> Option<Lease> {
        let range = self.ranges.allocate_range(size).ok()?;
        // SAFETY: the range lies within the block, all of which is mapped.
        let mapped = self.mapped.map(|start| unsafe { start.add(range.start as usize) });
        Some(Lease { memory: self.memory, range, mapped, coherent: true })
    }
}
