//! Host memory that stands in for a device's.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::calls;

/// Two cache lines, which some processors fetch together.
const ALIGN: usize = 128;
/// From this size on, memory comes from the system itself. glibc would keep some of it in each of its
/// arenas after it is freed, of which a process may have eight for each core.
const LARGE: usize = 2 << 20;

/// Uninitialised bytes, aligned to 128.
#[derive(Debug)]
pub struct Memory {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns the bytes and never touches them.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    /// So many, unless there is no room.
    pub fn new(size: u64) -> Option<Self> {
        let layout = Layout::from_size_align(usize::try_from(size.max(1)).ok()?, ALIGN).ok()?;
        // SAFETY: the size is not zero.
        let start = unsafe {
            if layout.size() < LARGE { alloc::alloc(layout) } else { calls::allocate(layout) }
        };
        Some(Self { start: NonNull::new(start)?, layout })
    }

    /// The first.
    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let free = if self.layout.size() < LARGE { alloc::dealloc } else { calls::free };
        // SAFETY: this is what `new` allocated, in that way.
        unsafe { free(self.start.as_ptr(), self.layout) }
    }
}
