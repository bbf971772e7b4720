//! Host memory as device memory.

use std::ptr::NonNull;

use ur_core::{Error, ErrorKind, Result, adapter};
use ur_system::Memory;

pub(crate) struct Mem {
    start: NonNull<u8>,
    /// None if it is the caller's.
    _owned: Option<Memory>,
}

// SAFETY: it owns its block and never touches the bytes; the core orders those who do.
unsafe impl Send for Mem {}
// SAFETY: a shared reference gives only a raw pointer.
unsafe impl Sync for Mem {}

impl Mem {
    pub(crate) fn new(size: u64) -> Result<Self> {
        let memory = Memory::new(size).ok_or_else(|| {
            let message = format!("the host has no room for {size} bytes");
            Error::new(ErrorKind::OutOfDeviceMemory, message)
        })?;
        Ok(Self { start: memory.start(), _owned: Some(memory) })
    }

    /// The caller's memory, if it is aligned as a host pointer must be.
    pub(crate) fn borrowed(start: *mut u8) -> Option<Self> {
        NonNull::new(start)
            .filter(|_| start.addr().is_multiple_of(16))
            .map(|start| Self { start, _owned: None })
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
