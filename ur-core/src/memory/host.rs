//! Ordinary host memory that commands read and write.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::Result;
use crate::error::refuse;

/// A pointer to host memory that outlives the command which carries it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallerMemory(pub(crate) *mut u8);

// SAFETY: whoever enqueues the command gives the memory up to it, on any thread, until it completes.
unsafe impl Send for CallerMemory {}
// SAFETY: as above; threads that share one work on different bytes.
unsafe impl Sync for CallerMemory {}

/// Zeroed host memory of the core's own, which stands in for bytes that the host cannot reach.
pub(crate) struct Shadow {
    start: CallerMemory,
    /// None if it is the memory that a buffer wraps.
    allocated: Option<(NonNull<u8>, Layout)>,
}

// SAFETY: it owns its memory as a `Box` would, and only hands out raw pointers.
unsafe impl Send for Shadow {}
// SAFETY: as above.
unsafe impl Sync for Shadow {}

impl Shadow {
    pub(crate) fn new(size: u64, align: usize) -> Result<Self> {
        // Aligning by hand keeps the allocator on `calloc`, which gets large blocks already zeroed.
        let align = align.max(64);
        let padded = usize::try_from(size).ok().and_then(|size| size.checked_add(align));
        let allocated = padded.and_then(|size| Layout::array::<u8>(size).ok()).and_then(|layout| {
            // SAFETY: the padding makes the size at least 64.
            Some((NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout))
        });
        let Some(allocated) = allocated else {
            refuse!(OutOfHostMemory, "the host has no room for {size} bytes");
        };
        let start = allocated.0.as_ptr().map_addr(|address| address.next_multiple_of(align));
        Ok(Self { start: CallerMemory(start), allocated: Some(allocated) })
    }

    pub(crate) fn borrowed(start: CallerMemory) -> Self {
        Self { start, allocated: None }
    }

    pub(crate) fn start(&self) -> CallerMemory {
        self.start
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        if let Some((start, layout)) = self.allocated {
            // SAFETY: this is the pointer and layout that `new` allocated.
            unsafe { alloc::dealloc(start.as_ptr(), layout) }
        }
    }
}
