//! Pages, reserved addresses and the clock with only the standard library, for Windows. It has the same
//! items as `unix.rs`, and `lib.rs` picks one of the two.

pub(crate) use std::alloc::{alloc as allocate, dealloc as free};
use std::sync::LazyLock;
use std::time::Instant;

pub(crate) fn advise_huge_pages(_start: *mut u8, _length: usize) {}

/// Memory that is never touched.
#[derive(Debug)]
pub(crate) struct Range(Vec<u8>);

impl Range {
    pub(crate) fn new(length: usize) -> Option<Self> {
        let mut untouched = Vec::new();
        untouched.try_reserve_exact(length).ok()?;
        Some(Self(untouched))
    }

    pub(crate) fn start(&self) -> usize {
        self.0.as_ptr().addr()
    }
}

pub(crate) fn monotonic_time() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

pub(crate) fn in_forked_child(_handler: extern "C" fn()) {}

pub(crate) fn is_main_thread() -> bool {
    false
}
