//! A Vulkan buffer and its range of the heap.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk::{self, BufferUsageFlags as Usage};
use ur_core::{Result, adapter};

use crate::context::Context;
use crate::error::Failed;
use crate::heap::{ATOM, Lease, Purpose};

pub(crate) struct Mem {
    context: Arc<Context>,
    pub(crate) buffer: vk::Buffer,
    pub(crate) address: vk::DeviceAddress,
    pub(crate) staging: bool,
    lease: Lease,
}

// SAFETY: it owns its range and never touches the bytes; the core orders those who do.
unsafe impl Send for Mem {}
// SAFETY: as above.
unsafe impl Sync for Mem {}

impl Mem {
    pub(crate) fn new(context: &Arc<Context>, size: u64, purpose: Purpose) -> Result<Self> {
        let device = &context.native;
        let usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::STORAGE_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS;
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        // SAFETY: the buffer is new, and the range meets its requirements.
        unsafe {
            let buffer = device.create_buffer(&info, None).failed("vkCreateBuffer")?;
            let needs = device.get_buffer_memory_requirements(buffer);
            let lease = context.heap.allocate(context, needs, purpose);
            let lease = lease.inspect_err(|_| device.destroy_buffer(buffer, None))?;
            let staging = purpose == Purpose::Staging;
            let mut mem = Self { context: Arc::clone(context), buffer, address: 0, staging, lease };
            device
                .bind_buffer_memory(buffer, mem.lease.memory, mem.lease.range.start)
                .failed("vkBindBufferMemory")?;
            mem.address = device
                .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
            Ok(mem)
        }
    }

    /// What must be flushed before the device reads these bytes, and invalidated after it has
    /// written them, if the memory is not coherent.
    pub(crate) fn incoherent(&self, bytes: &Range<u64>) -> Option<Atoms> {
        let Lease { memory, range, mapped, coherent } = &self.lease;
        let (start, end) = (bytes.start / ATOM * ATOM, bytes.end.next_multiple_of(ATOM));
        (mapped.is_some() && !coherent).then(|| Atoms {
            memory: *memory,
            offset: range.start + start,
            size: end - start,
        })
    }
}

/// A range of mapped memory, in whole atoms.
#[derive(Clone, Copy)]
pub(crate) struct Atoms {
    memory: vk::DeviceMemory,
    offset: u64,
    size: u64,
}

impl Atoms {
    fn range(self) -> [vk::MappedMemoryRange<'static>; 1] {
        [vk::MappedMemoryRange::default().memory(self.memory).offset(self.offset).size(self.size)]
    }

    /// # Safety
    ///
    /// The memory is still allocated.
    pub(crate) unsafe fn flush(self, device: &ash::Device) -> Result<()> {
        // SAFETY: the range is mapped, and aligned to atoms.
        unsafe { device.flush_mapped_memory_ranges(&self.range()) }
            .failed("vkFlushMappedMemoryRanges")
    }

    /// # Safety
    ///
    /// As for [`flush`](Self::flush).
    pub(crate) unsafe fn invalidate(self, device: &ash::Device) -> Result<()> {
        // SAFETY: as above.
        unsafe { device.invalidate_mapped_memory_ranges(&self.range()) }
            .failed("vkInvalidateMappedMemoryRanges")
    }
}

// SAFETY: a range is aligned to an atom and stays mapped. Only staging memory can be incoherent:
// each copy flushes and invalidates its side of that, and the core's stages share no atom.
unsafe impl adapter::Mem for Mem {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        self.lease.mapped
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        // SAFETY: both are ours, and the last command that used them is complete.
        unsafe {
            self.context.native.destroy_buffer(self.buffer, None);
            self.context.heap.free(&self.context, &self.lease);
        }
    }
}
