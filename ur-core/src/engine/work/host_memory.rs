//! Ordinary host memory that commands read and write.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::types::error::{Result, refuse};

/// A pointer to host memory that outlives the command which carries it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct HostPointer(pub(crate) *mut u8);

// SAFETY: whoever enqueues the command gives the memory up to it, on any thread, until it completes.
unsafe impl Send for HostPointer {}
// SAFETY: threads that share the pointer work on different bytes.
unsafe impl Sync for HostPointer {}

/// Zeroed host memory that the core owns. Maps and migrations use it for bytes that the host cannot
/// reach on their device.
pub(crate) struct HostBuffer {
    start: HostPointer,
    allocated: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its memory as a `Box` would, and only hands out raw pointers.
unsafe impl Send for HostBuffer {}
// SAFETY: a shared reference gives only a raw pointer.
unsafe impl Sync for HostBuffer {}

impl HostBuffer {
    pub(crate) fn new(size: u64, align: usize) -> Result<Self> {
        // Aligning by hand keeps the allocator on `calloc`, which gets large blocks already zeroed.
        let align = align.max(64);
        let padded = usize::try_from(size).ok().and_then(|size| size.checked_add(align));
        let allocated = padded.and_then(|size| Layout::array::<u8>(size).ok()).and_then(|layout| {
            // SAFETY: the padding makes the size at least 64.
            Some((NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout))
        });
        let Some((allocated, layout)) = allocated else {
            refuse!(OutOfHostMemory, "the host has no room for {size} bytes");
        };
        let start = allocated.as_ptr().map_addr(|address| address.next_multiple_of(align));
        Ok(Self { start: HostPointer(start), allocated, layout })
    }

    pub(crate) fn start(&self) -> HostPointer {
        self.start
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        // SAFETY: this is the pointer and layout that `new` allocated.
        unsafe { alloc::dealloc(self.allocated.as_ptr(), self.layout) }
    }
}
