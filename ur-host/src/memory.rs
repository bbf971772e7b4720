//! Heap blocks as device memory.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use ur_core::{Error, ErrorKind, Result, adapter};

/// Two cache lines, which some processors fetch together.
const ALIGN: usize = 128;

pub(crate) struct Mem {
    start: NonNull<u8>,
    /// None if it is the caller's.
    layout: Option<Layout>,
}

// SAFETY: it owns its block and never touches the bytes; the core orders those who do.
unsafe impl Send for Mem {}
// SAFETY: as above.
unsafe impl Sync for Mem {}

impl Mem {
    pub(crate) fn new(size: u64) -> Result<Self> {
        let allocate = || {
            let layout = Layout::from_size_align(usize::try_from(size.max(1)).ok()?, ALIGN).ok()?;
            // SAFETY: the size is not zero.
            let start = NonNull::new(unsafe { alloc::alloc(layout) })?;
            Some(Self { start, layout: Some(layout) })
        };
        allocate().ok_or_else(|| {
            Error::new(
                ErrorKind::OutOfDeviceMemory,
                format!("the host has no room for {size} bytes"),
            )
        })
    }

    /// The caller's memory, if it is aligned as a host pointer must be.
    pub(crate) fn borrowed(start: *mut u8) -> Option<Self> {
        NonNull::new(start)
            .filter(|_| start.addr().is_multiple_of(16))
            .map(|start| Self { start, layout: None })
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

// SAFETY: the pointer is the block itself, and completing a command publishes its writes.
unsafe impl adapter::Mem for Mem {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        Some(self.start)
    }

    fn address(&self) -> Option<u64> {
        Some(self.start().expose_provenance() as u64)
    }

    fn native(&self) -> Option<u64> {
        self.address()
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        if let Some(layout) = self.layout {
            // SAFETY: this is the pointer and layout that `new` allocated.
            unsafe { alloc::dealloc(self.start.as_ptr(), layout) }
        }
    }
}
