//! A Vulkan buffer and its range of the heap.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk::{self, BufferUsageFlags as Usage, Handle};
use ur_core::native::Ownership;
use ur_core::{Result, adapter};

use crate::context::Context;
use crate::error::Failed;
use crate::heap::{ATOM, Lease, Purpose};

pub(crate) struct Mem {
    context: Arc<Context>,
    pub(crate) buffer: vk::Buffer,
    pub(crate) address: vk::DeviceAddress,
    pub(crate) staging: bool,
    /// None if other code has bound its memory.
    lease: Option<Lease>,
    ownership: Ownership,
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
            | Usage::UNIFORM_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS;
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        // SAFETY: the buffer is new, and the range meets its requirements.
        unsafe {
            let buffer = device.create_buffer(&info, None).failed("vkCreateBuffer")?;
            let needs = device.get_buffer_memory_requirements(buffer);
            let lease = context.heap.allocate(context, needs, purpose);
            let lease = lease.inspect_err(|_| device.destroy_buffer(buffer, None))?;
            if let Err(error) = device
                .bind_buffer_memory(buffer, lease.memory, lease.range.start)
                .failed("vkBindBufferMemory")
            {
                device.destroy_buffer(buffer, None);
                context.heap.free(context, &lease);
                return Err(error);
            }
            let mut mem = Self::adopt(context, buffer, Ownership::Owned);
            (mem.staging, mem.lease) = (purpose == Purpose::Staging, Some(lease));
            Ok(mem)
        }
    }

    /// # Safety
    ///
    /// The buffer is bound, and has the usage for addresses.
    pub(crate) unsafe fn adopt(
        context: &Arc<Context>,
        buffer: vk::Buffer,
        ownership: Ownership,
    ) -> Self {
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer);
        // SAFETY: the caller's promise is the same.
        let address = unsafe { context.native.get_buffer_device_address(&info) };
        Self {
            context: Arc::clone(context),
            buffer,
            address,
            staging: false,
            lease: None,
            ownership,
        }
    }

    /// What must be flushed before the device reads these bytes, and invalidated after it has
    /// written them, if the memory is not coherent.
    pub(crate) fn incoherent(&self, bytes: &Range<u64>) -> Option<Atoms> {
        let Lease { memory, range, mapped, coherent } = self.lease.as_ref()?;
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
        self.lease.as_ref()?.mapped
    }

    fn address(&self) -> Option<u64> {
        Some(self.address)
    }

    fn native(&self) -> Option<u64> {
        Some(self.buffer.as_raw())
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        if self.ownership == Ownership::Borrowed {
            return;
        }
        // SAFETY: both are ours, and the last command that used them is complete.
        unsafe {
            self.context.native.destroy_buffer(self.buffer, None);
            self.lease.iter().for_each(|lease| self.context.heap.free(&self.context, lease));
        }
    }
}
