//! Host memory that stands in for a device's, for the `host` backend and the suite's reference adapter.
//! Large allocations go back to the system as soon as they are freed.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::calls;

/// Two cache lines, which some processors fetch together.
const ALIGN: usize = 128;
/// From this size on, memory comes from the system itself. glibc would keep some of it in each of its
/// arenas after it is freed, of which a process may have eight for each core.
const LARGE: usize = 2 << 20;

/// An allocation of uninitialised bytes, aligned to 128.
///
/// ```
/// let memory = ur_system::Memory::new(1000).unwrap();
/// assert_eq!(memory.start().addr().get() % 128, 0);
/// ```
#[derive(Debug)]
pub struct Memory {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns the bytes and never touches them.
unsafe impl Send for Memory {}
// SAFETY: its one shared method only returns the address.
unsafe impl Sync for Memory {}

impl Memory {
    /// Allocates `size` bytes, unless there is no room.
    pub fn new(size: u64) -> Option<Self> {
        let layout = Layout::from_size_align(usize::try_from(size.max(1)).ok()?, ALIGN).ok()?;
        // SAFETY: the size is not zero.
        let start = unsafe {
            if layout.size() < LARGE { alloc::alloc(layout) } else { calls::allocate(layout) }
        };
        Some(Self { start: NonNull::new(start)?, layout })
    }

    /// The address of the first byte.
    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let free = if self.layout.size() < LARGE { alloc::dealloc } else { calls::free };
        // SAFETY: `new` allocated this pointer with this layout, from the allocator that `free` belongs to.
        unsafe { free(self.start.as_ptr(), self.layout) }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::Memory;

    /// Whether the mapping that holds `address` has the flag for huge pages.
    fn is_advised(address: usize) -> bool {
        let holds_address = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let [start, end] = [start, end].map(|text| usize::from_str_radix(text, 16).ok());
            Some((start?..end?).contains(&address))
        };
        let maps = fs::read_to_string("/proc/self/smaps").unwrap();
        let mut lines = maps.lines().skip_while(|line| holds_address(line) != Some(true));
        let flags = lines.find(|line| line.starts_with("VmFlags:")).unwrap();
        flags.split(' ').any(|flag| flag == "hg")
    }

    #[test]
    fn only_large_memory_asks_for_huge_pages() {
        let has_huge_pages = Path::new("/sys/kernel/mm/transparent_hugepage").exists();
        let [small, large] = [63 << 20, 64 << 20].map(|size| Memory::new(size).unwrap());
        let middle = |memory: &Memory| memory.start().addr().get() + (32 << 20);
        assert!(!is_advised(middle(&small)));
        assert_eq!(is_advised(middle(&large)), has_huge_pages);
    }
}
