//! Device memory, and page-locked host memory that is mapped into the device. Never managed memory.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUdeviceptr};
use ur_core::native::Ownership;
use ur_core::{Placement, Result, adapter};

use crate::context::Context;
use crate::driver::call;

pub(crate) struct Mem {
    pub(crate) context: Arc<Context>,
    /// Where the device finds it, and the host if it can.
    pub(crate) device: CUdeviceptr,
    host: Option<NonNull<u8>>,
    ownership: Ownership,
}

// SAFETY: it never touches the bytes; the core orders those who do.
unsafe impl Send for Mem {}
// SAFETY: as above.
unsafe impl Sync for Mem {}

impl Mem {
    pub(crate) fn new(context: &Arc<Context>, size: usize, placement: Placement) -> Result<Self> {
        let (mut host, mut device) = (ptr::null_mut(), 0);
        // SAFETY: the context is current, and the pointers are to locals.
        context.enter(|| unsafe {
            if placement == Placement::Device {
                return call!(cuMemAlloc_v2(&mut device, size));
            }
            call!(cuMemHostAlloc(&mut host, size, CU_MEMHOSTALLOC_DEVICEMAP))?;
            call!(cuMemHostGetDevicePointer_v2(&mut device, host, 0))
                .inspect_err(|_| _ = call!(cuMemFreeHost(host)))
        })?;
        Ok(Self {
            context: Arc::clone(context),
            device,
            host: NonNull::new(host.cast()),
            ownership: Ownership::Owned,
        })
    }

    /// The bytes of its allocation from `device` on.
    ///
    /// # Safety
    ///
    /// The allocation is not being freed.
    pub(crate) unsafe fn size_from(context: &Context, device: CUdeviceptr) -> Result<u64> {
        let (mut start, mut size) = (0, 0);
        // SAFETY: the context is current, and the pointers are to locals.
        let ask = || unsafe { call!(cuMemGetAddressRange_v2(&mut start, &mut size, device)) };
        context.enter(ask)?;
        Ok(start + size as u64 - device)
    }

    pub(crate) fn adopt(context: &Arc<Context>, device: CUdeviceptr, ownership: Ownership) -> Self {
        Self { context: Arc::clone(context), device, host: None, ownership }
    }
}

// SAFETY: page-locked memory is page-aligned, and coherent once a command is complete.
unsafe impl adapter::Mem for Mem {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        self.host
    }

    fn address(&self) -> Option<u64> {
        Some(self.device)
    }

    fn native(&self) -> Option<u64> {
        Some(self.device)
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and the core drops it after its last command.
        let _ = self.context.enter(|| unsafe {
            match (self.ownership, self.host) {
                (Ownership::Borrowed, _) => Ok(()),
                (_, None) => call!(cuMemFree_v2(self.device)),
                (_, Some(pointer)) => call!(cuMemFreeHost(pointer.as_ptr().cast())),
            }
        });
    }
}
