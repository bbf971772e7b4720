//! The calls of Linux and macOS.

use std::ptr;

/// The host faults if it touches these addresses, and they cost no memory.
#[derive(Debug)]
pub(crate) struct Range {
    first: usize,
    length: usize,
}

impl Range {
    pub(crate) fn new(length: usize) -> Option<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the system chooses the place, so no memory is replaced.
        let first = unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0) };
        (first != libc::MAP_FAILED).then(|| Self { first: first.expose_provenance(), length })
    }

    pub(crate) fn first(&self) -> usize {
        self.first
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped.
        unsafe { libc::munmap(ptr::with_exposed_provenance_mut(self.first), self.length) };
    }
}

pub(crate) fn monotonic_time() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
