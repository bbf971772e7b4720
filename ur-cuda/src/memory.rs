//! Device memory, and page-locked host memory that is mapped into the device. The core pools these
//! allocations, and drops one only after its last command. The adapter never allocates managed memory.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use ur_core::native::Ownership;
use ur_core::{Placement, Result, adapter};
use ur_cuda_sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUdeviceptr};

use crate::context::Context;
use crate::driver::call;

pub(crate) struct Mem {
    pub(crate) context: Arc<Context>,
    /// The allocation's address on the device.
    pub(crate) device: CUdeviceptr,
    /// Its address on the host, if it is page-locked memory.
    host: Option<NonNull<u8>>,
    ownership: Ownership,
}

// SAFETY: any thread may free the allocation, and this type never touches the bytes.
unsafe impl Send for Mem {}
// SAFETY: shared methods only read the addresses; the core orders access to the bytes.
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

    /// The number of bytes from the address `device` to the end of its allocation.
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
