//! Device memory, and page-locked host memory. Never managed memory.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use ur_core::Result;
use ur_core::adapter::{self, Placement};

use crate::context::Context;
use crate::driver::call;

pub(crate) struct Mem {
    pub(crate) context: Arc<Context>,
    pub(crate) address: Address,
}

#[derive(Clone, Copy)]
pub(crate) enum Address {
    Device(CUdeviceptr),
    Host(*mut u8),
}

// SAFETY: it owns its memory and never touches the bytes; the core orders those who do.
unsafe impl Send for Mem {}
// SAFETY: as above.
unsafe impl Sync for Mem {}

impl Mem {
    pub(crate) fn new(context: &Arc<Context>, size: usize, placement: Placement) -> Result<Self> {
        let (mut host, mut device) = (ptr::null_mut(), 0);
        // SAFETY: the context is current, and the pointers are to locals.
        let address = context.enter(|| unsafe {
            if placement == Placement::Host {
                call!(cuMemHostAlloc(&mut host, size, 0)).map(|()| Address::Host(host.cast()))
            } else {
                call!(cuMemAlloc_v2(&mut device, size)).map(|()| Address::Device(device))
            }
        })?;
        Ok(Self { context: Arc::clone(context), address })
    }
}

// SAFETY: page-locked memory is page-aligned, and coherent once a copy is complete.
unsafe impl adapter::Mem for Mem {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        match self.address {
            Address::Host(pointer) => NonNull::new(pointer),
            Address::Device(_) => None,
        }
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and the core drops it after its last command.
        let _ = self.context.enter(|| unsafe {
            match self.address {
                Address::Device(address) => call!(cuMemFree_v2(address)),
                Address::Host(pointer) => call!(cuMemFreeHost(pointer.cast())),
            }
        });
    }
}
