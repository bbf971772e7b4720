//! All that Unified Runtime for Rust does differently on Linux, Windows and macOS.
//! It serves the runtime's own crates, and is not for programs to use.
//!
//! | Module | Job |
//! |---|---|
//! | [`gpu`] | whether there may be a GPU, without loading a driver |
//! | [`libraries`] | the names of the drivers' libraries, and where to look for them |
//! | [`machine`] | the processor and the size of memory |
//! | `memory` | host memory that stands in for a device's |
//! | [`private`] | files and folders that only their user can use |
//! | `signals` | keeping the program's signal handlers while a driver starts |
//! | `unix`, `other` | pages, reserved addresses and the monotonic clock, by system calls or without |

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "other.rs")]
mod calls;
pub mod gpu;
pub mod libraries;
pub mod machine;
mod memory;
pub mod private;
#[cfg(target_os = "linux")]
mod signals;

pub use memory::Memory;

/// A range of addresses that nothing else in the process gets. It gives an address to device memory
/// that has none on the host.
///
/// ```
/// let reservation = ur_system::Reservation::new(1 << 20, 4096).unwrap();
/// assert_eq!(reservation.start().addr() % 4096, 0);
/// ```
#[derive(Debug)]
pub struct Reservation {
    range: calls::Range,
    align: usize,
}

impl Reservation {
    /// Reserves `size` addresses from a multiple of `align`, unless the process has too few left.
    pub fn new(size: u64, align: usize) -> Option<Self> {
        let length = usize::try_from(size).ok()?.checked_add(align)?;
        Some(Self { range: calls::Range::new(length)?, align })
    }

    /// The first address of the range. The range must not be read or written.
    ///
    /// # Panics
    ///
    /// Panics if the reservation's alignment is 0.
    pub fn start(&self) -> *mut u8 {
        std::ptr::without_provenance_mut(self.range.start().next_multiple_of(self.align))
    }
}

/// Asks Linux to back a buffer of 64 MiB or more with huge pages. With small ones, its first write is mostly page
/// faults, and a copy misses the TLB every 4 KiB. A smaller buffer that is partly used would only waste them.
pub fn prefer_huge_pages(start: *mut u8, size: usize) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE_BYTES;
    if size >= 64 << 20 {
        let length = (size - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
        calls::advise_huge_pages(start.wrapping_add(skipped), length);
    }
}

/// The time in nanoseconds, on `CLOCK_MONOTONIC` where the system has that.
pub fn monotonic_time() -> u64 {
    calls::monotonic_time()
}

/// Has `exit` call `handler`, before the handlers of any library that is loaded by now.
pub fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    atexit(handler);
}

/// Whether this is the main thread, on a system whose `exit` drops that thread's thread-local values
/// before it calls any exit handler.
pub fn is_main_thread() -> bool {
    calls::is_main_thread()
}

/// Has `fork` call `handler` in the child. Does nothing on a system without `fork`.
pub fn in_forked_child(handler: extern "C" fn()) {
    calls::in_forked_child(handler);
}

/// Runs `body`, a call into a driver, and then undoes the driver's changes to the process's signal
/// handlers. It does so on Linux only.
///
/// A driver that handles `SIGFPE` apart from the other faults, as PoCL does for its kernels, keeps
/// getting that signal for faults in code that is loaded later.
pub fn preserving_handlers<T>(body: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    let _restore_on_drop = signals::Guard::new();
    body()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_are_aligned_and_apart() {
        let [a, b] = [0; 2].map(|_| Reservation::new(5 << 20, 1 << 20).unwrap());
        let [a, b] = [&a, &b].map(|reservation| reservation.start().addr());
        assert_eq!([a % (1 << 20), b % (1 << 20)], [0, 0]);
        assert!(a.abs_diff(b) >= 5 << 20);
    }

    #[test]
    fn more_addresses_than_there_are_cannot_be_reserved() {
        assert!([1 << 62, u64::MAX].iter().all(|&size| Reservation::new(size, 64).is_none()));
    }
}
