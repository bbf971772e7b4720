//! Device, host and shared allocations.
//!
//! The core allocates these, and drops one only after its last command has ended.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use level_zero_sys as ze;
use ur_core::adapter::{self, MemoryKind};
use ur_core::native::Ownership;
use ur_core::{Placement, Result};

use crate::context::Context;
use crate::driver::call;

/// The alignment of the core's smallest blocks.
const ALIGNMENT: usize = 256;

pub(crate) struct Mem {
    context: Arc<Context>,
    start: *mut c_void,
    placement: Placement,
    ownership: Ownership,
}

// SAFETY: a `Mem` never touches its bytes, and the core orders all access to them.
unsafe impl Send for Mem {}
// SAFETY: its methods only read an address, which never changes.
unsafe impl Sync for Mem {}

impl Mem {
    pub(crate) fn new(context: &Arc<Context>, size: usize, kind: MemoryKind) -> Result<Self> {
        let (owner, device, mut start) = (context.handle, context.device, ptr::null_mut());
        let hint = |flag| if kind.uncached { flag } else { 0 };
        let flags = hint(ze::ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_UNCACHED);
        let on_device = &ze::ze_device_mem_alloc_desc_t { flags, ..Default::default() };
        let flags = hint(ze::ZE_HOST_MEM_ALLOC_FLAG_BIAS_UNCACHED);
        let on_host = &ze::ze_host_mem_alloc_desc_t { flags, ..Default::default() };
        // SAFETY: the context is alive, and the pointers are to locals.
        unsafe {
            match kind.placement {
                Placement::Device => {
                    call!(zeMemAllocDevice(owner, on_device, size, ALIGNMENT, device, &mut start))
                }
                Placement::Host => {
                    call!(zeMemAllocHost(owner, on_host, size, ALIGNMENT, &mut start))
                }
                _ => call!(zeMemAllocShared(
                    owner, on_device, on_host, size, ALIGNMENT, device, &mut start
                )),
            }
        }?;
        Ok(Self {
            context: Arc::clone(context),
            start,
            placement: kind.placement,
            ownership: Ownership::Owned,
        })
    }

    /// The number of bytes from `pointer` to the end of its allocation.
    ///
    /// # Safety
    ///
    /// The pointer is into an allocation of the context.
    pub(crate) unsafe fn size_from(context: &Context, pointer: *const c_void) -> Result<u64> {
        let (mut start, mut size) = (ptr::null_mut(), 0);
        // SAFETY: the context is alive, and the other pointers are to locals.
        unsafe { call!(zeMemGetAddressRange(context.handle, pointer, &mut start, &mut size)) }?;
        Ok((start.addr() + size).saturating_sub(pointer.addr()) as u64)
    }

    pub(crate) fn adopt(context: &Arc<Context>, start: *mut c_void, ownership: Ownership) -> Self {
        Self { context: Arc::clone(context), start, placement: Placement::Device, ownership }
    }

    /// The address of a byte, as commands take it.
    pub(crate) fn at(&self, offset: u64) -> *mut c_void {
        self.start.wrapping_byte_add(offset as usize)
    }
}

// SAFETY: the host can use all but device allocations, and every event makes writes visible to it.
unsafe impl adapter::Mem for Mem {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.start.cast()).filter(|_| self.placement != Placement::Device)
    }

    fn address(&self) -> Option<u64> {
        Some(self.start as u64)
    }

    fn native(&self) -> Option<u64> {
        self.address()
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        if self.ownership == Ownership::Borrowed {
            return;
        }
        // SAFETY: this value owns the memory, and the core drops it after its last command.
        let _ = unsafe { call!(zeMemFree(self.context.handle, self.start)) };
    }
}
