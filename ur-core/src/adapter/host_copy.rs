//! Large copies on the host, shared among the [`Workers`], as one core cannot fill a PCIe link.
//!
//! The caller copies too, and waits only for parts that a worker has begun. So a worker that is slow
//! to wake, or cannot be started, costs nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::adapter;
use crate::threads::{Job, Priority, Workers};
use crate::types::geometry::{Pieces, Shape};

/// The bytes that a thread takes at a time.
const PART: u64 = 64 << 10;
/// The bytes that repay waking one more thread.
const BYTES_PER_THREAD: u64 = 128 << 10;
const BEYOND_CACHES: u64 = 12 << 20;
const MOST_THREADS: u64 = 12;
/// About what the largest piece of a staged transfer takes to cross the bus. Waking the workers anew
/// for each piece would take a third as long.
const SPIN_TIME: Duration = Duration::from_micros(700);

/// [`adapter::copy_rows`] or [`adapter::stream_rows`].
pub(crate) type CopyRows = unsafe fn(*const u8, *mut u8, &Shape);

struct SharedCopy {
    copy_rows: CopyRows,
    /// Atomic only so that the threads can share them.
    source: AtomicPtr<u8>,
    target: AtomicPtr<u8>,
    parts: Pieces,
    /// The number of parts that threads have taken, and of those that they have finished.
    taken: AtomicU64,
    finished: AtomicU64,
}

/// The way to copy to a target of this size that the caller may read next.
pub(crate) fn for_target_size(bytes: u64) -> CopyRows {
    if bytes >= BEYOND_CACHES { adapter::stream_rows } else { adapter::copy_rows }
}

/// Copies `source` to `target`, on several cores if it is large.
///
/// # Safety
///
/// `target` has room for the bytes, and none of it is in `source`.
pub unsafe fn copy_on_cores(source: &[u8], target: *mut u8) {
    let (start, bytes) = (source.as_ptr().cast_mut(), source.len() as u64);
    // SAFETY: the source is only read, and the caller guarantees the room in the target.
    unsafe { copy(for_target_size(bytes), start, target, &Shape::linear(0, 0, bytes)) }
}

/// Has `copy_rows` copy the shape, on several cores if it is large.
///
/// # Safety
///
/// The shape's bytes are readable from `source` and writable from `target`, and none is in both.
pub(crate) unsafe fn copy(copy_rows: CopyRows, source: *mut u8, target: *mut u8, shape: &Shape) {
    let threads = (shape.extent.bytes() / BYTES_PER_THREAD).min(MOST_THREADS);
    if threads < 2 || Workers::cores() < 2 {
        // SAFETY: the caller guarantees that both pointers hold the shape, with no byte in both.
        return unsafe { copy_rows(source, target, shape) };
    }
    let copy = Arc::new(SharedCopy {
        copy_rows,
        source: source.into(),
        target: target.into(),
        parts: shape.pieces(PART),
        taken: AtomicU64::new(0),
        finished: AtomicU64::new(0),
    });
    for _ in 1..threads.min(Workers::cores() as u64) {
        Workers::request(copy.clone(), Priority::Extra);
    }
    Arc::clone(&copy).run();
    Workers::withdraw(&*copy);
    let start = Instant::now();
    while copy.finished.load(Acquire) < copy.parts.count() {
        if start.elapsed() < SPIN_TIME { hint::spin_loop() } else { thread::yield_now() }
    }
}

impl Job for SharedCopy {
    fn run(self: Arc<Self>) {
        let (source, target) = (self.source.load(Relaxed), self.target.load(Relaxed));
        loop {
            let index = self.taken.fetch_add(1, Relaxed);
            if index >= self.parts.count() {
                return;
            }
            // SAFETY: no other thread has this part, and `copy` keeps the memory until it is finished.
            unsafe { (self.copy_rows)(source, target, &self.parts.get(index)) };
            self.finished.fetch_add(1, Release);
        }
    }

    fn spin_time(&self) -> Duration {
        SPIN_TIME
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::geometry::{Extent, Layout};

    #[test]
    fn callers_on_many_threads_each_get_all_their_rows_and_no_more() {
        let check = |width: usize| {
            let (height, pitch) = ((1 << 20) / width, width + 3);
            let extent = Extent { width: width as u64, height: height as u64, depth: 1 };
            let spread = Layout::packed(0, Extent { width: pitch as u64, ..extent });
            let shape = Shape { source: Layout::packed(0, extent), target: spread, extent };
            let mut source: Vec<u8> = (0..width * height).map(|at| 1 + (at % 251) as u8).collect();
            for copy_rows in [adapter::copy_rows as CopyRows, adapter::stream_rows].repeat(10) {
                let mut target = vec![0; pitch * height];
                // SAFETY: both vectors hold the shape.
                unsafe { copy(copy_rows, source.as_mut_ptr(), target.as_mut_ptr(), &shape) };
                let mut rows = target.chunks(pitch).zip(source.chunks(width));
                assert!(rows.all(|(found, row)| found.split_at(width) == (row, &[0; 3])));
            }
        };
        thread::scope(|scope| {
            [7, 4000, 70_001, 1 << 20].map(|width| drop(scope.spawn(move || check(width))))
        });
    }
}
