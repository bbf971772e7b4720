//! Addresses that nothing else in the process gets, for memory that has none.

use crate::Result;

/// The host faults if it touches them, and they cost no memory.
#[cfg(unix)]
pub(crate) struct Reservation {
    first: usize,
    length: usize,
    align: usize,
}

#[cfg(unix)]
impl Reservation {
    pub(crate) fn new(size: u64, align: usize) -> Result<Self> {
        let length = (size as usize).saturating_add(align);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the system chooses the place, so no memory is replaced.
        let first =
            unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0) };
        if first == libc::MAP_FAILED {
            crate::error::refuse!(OutOfHostMemory, "the host has no {size} addresses left");
        }
        Ok(Self { first: first.expose_provenance(), length, align })
    }

    pub(crate) fn start(&self) -> *mut u8 {
        std::ptr::without_provenance_mut(self.first.next_multiple_of(self.align))
    }
}

#[cfg(unix)]
impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(self.first), self.length) };
    }
}

/// Memory that is never touched.
#[cfg(not(unix))]
pub(crate) struct Reservation(super::Shadow);

#[cfg(not(unix))]
impl Reservation {
    pub(crate) fn new(size: u64, align: usize) -> Result<Self> {
        super::Shadow::new(size, align).map(Self)
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.0.start().0
    }
}
