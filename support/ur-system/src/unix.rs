//! Pages, reserved addresses and the clock through the system calls of Linux and macOS. It has the same
//! items as `other.rs`, and `lib.rs` picks one of the two.

use std::alloc::Layout;
use std::ptr;

fn map(length: usize, access: i32) -> Option<*mut u8> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the system chooses the place, so no memory is replaced.
    let start = unsafe { libc::mmap(ptr::null_mut(), length, access, flags, -1, 0) };
    (start != libc::MAP_FAILED).then_some(start.cast())
}

/// # Safety
///
/// As for [`std::alloc::alloc`], with at most a page's alignment.
pub(crate) unsafe fn allocate(layout: Layout) -> *mut u8 {
    let Some(start) = map(layout.size(), libc::PROT_READ | libc::PROT_WRITE) else {
        return ptr::null_mut();
    };
    crate::prefer_huge_pages(start, layout.size());
    start
}

#[cfg(target_os = "linux")]
pub(crate) fn advise_huge_pages(start: *mut u8, length: usize) {
    // SAFETY: this advice changes no contents, and fails for a range that is not mapped.
    unsafe { libc::madvise(start.cast(), length, libc::MADV_HUGEPAGE) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn advise_huge_pages(_start: *mut u8, _length: usize) {}

/// # Safety
///
/// `start` is from [`allocate`] with this layout, and is not used again.
pub(crate) unsafe fn free(start: *mut u8, layout: Layout) {
    // SAFETY: the caller guarantees that this range is a mapping from `allocate` that is no longer used.
    unsafe { libc::munmap(start.cast(), layout.size()) };
}

/// The host faults if it touches these addresses, and they cost no memory.
#[derive(Debug)]
pub(crate) struct Range {
    start: usize,
    length: usize,
}

impl Range {
    pub(crate) fn new(length: usize) -> Option<Self> {
        Some(Self { start: map(length, libc::PROT_NONE)?.expose_provenance(), length })
    }

    pub(crate) fn start(&self) -> usize {
        self.start
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.start), self.length) };
    }
}

pub(crate) fn monotonic_time() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

pub(crate) fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function, and the other two are absent.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) fn is_main_thread() -> bool {
    // SAFETY: the system call takes no argument, and only returns the thread's id.
    unsafe { libc::syscall(libc::SYS_gettid) == std::process::id().into() }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn is_main_thread() -> bool {
    false
}
