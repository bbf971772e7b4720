//! Threads that share in large copies on the host, as one core cannot fill a PCIe link.
//!
//! They never call a driver. The caller copies too, and waits only for parts that a helper has begun,
//! so a helper that is slow to wake, or cannot be started, costs nothing.

use std::num::NonZero;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::adapter;
use crate::geometry::{Pieces, Shape};
use crate::memory::CallerMemory;
use crate::sync::{Condvar, Mutex};

/// What a thread takes at a time.
const PART: u64 = 64 << 10;
/// The bytes that repay calling one more thread.
const BYTES_PER_THREAD: u64 = 128 << 10;
const BEYOND_CACHES: u64 = 12 << 20;
const MOST_THREADS: u64 = 12;
/// About what the largest piece of a transfer takes to cross the bus. Waking the helpers anew for
/// each piece would take a third as long.
const ALERT_TIME: Duration = Duration::from_micros(700);
const IDLE_TIME: Duration = Duration::from_millis(500);

static CREW: LazyLock<Crew> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, NonZero::get) as u64;
    Crew { most_helpers: cores.min(MOST_THREADS) - 1, ..Crew::default() }
});

#[derive(Default)]
struct Crew {
    most_helpers: u64,
    state: Mutex<State>,
    called: Condvar,
    /// The jobs so far, which alert helpers watch without the lock.
    posted: AtomicU64,
}

#[derive(Default)]
struct State {
    /// Those whose callers are still copying.
    jobs: Vec<Arc<Job>>,
    helpers: u64,
    sleepers: u64,
}

/// [`adapter::copy_rows`] or [`adapter::stream_rows`].
pub(super) type Copier = unsafe fn(*const u8, *mut u8, &Shape);

struct Job {
    copier: Copier,
    source: CallerMemory,
    target: CallerMemory,
    parts: Pieces,
    next: AtomicU64,
    done: AtomicU64,
}

/// The copier for a target of this size that the caller may read next.
pub(super) fn copier_for(bytes: u64) -> Copier {
    if bytes >= BEYOND_CACHES { adapter::stream_rows } else { adapter::copy_rows }
}

/// Has `copier` copy the shape, on several cores if it is large.
///
/// # Safety
///
/// As for [`adapter::copy_rows`].
pub(super) unsafe fn copy(copier: Copier, source: *mut u8, target: *mut u8, shape: &Shape) {
    let helpers = (shape.extent.bytes() / BYTES_PER_THREAD).saturating_sub(1);
    if helpers == 0 || CREW.most_helpers == 0 {
        // SAFETY: the caller's promise is the same.
        return unsafe { copier(source, target, shape) };
    }
    let (source, target, parts) = (CallerMemory(source), CallerMemory(target), shape.pieces(PART));
    let job = Arc::new(Job { copier, source, target, parts, next: 0.into(), done: 0.into() });
    CREW.post(&job, helpers);
    job.work();
    CREW.state.lock().jobs.retain(|it| !Arc::ptr_eq(it, &job));
    let is_done = || job.done.load(Acquire) == job.parts.count();
    while !soon(is_done) {
        thread::yield_now();
    }
}

/// Whether `holds` comes true within the time that a thread stays alert.
fn soon(holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > ALERT_TIME {
            return false;
        }
        hint::spin_loop();
    }
    true
}

impl Job {
    fn work(&self) {
        let take = || Some(self.next.fetch_add(1, Relaxed)).filter(|&it| it < self.parts.count());
        while let Some(index) = take() {
            // SAFETY: no other thread has this part, and the caller keeps the memory until it is done.
            unsafe { (self.copier)(self.source.0, self.target.0, &self.parts.get(index)) };
            self.done.fetch_add(1, Release);
        }
    }
}

impl Crew {
    fn post(&'static self, job: &Arc<Job>, wanted: u64) {
        let (mut state, wanted) = (self.state.lock(), wanted.min(self.most_helpers));
        state.jobs.push(Arc::clone(job));
        self.posted.fetch_add(1, Relaxed);
        let (awake, missing) =
            (state.helpers - state.sleepers, wanted.saturating_sub(state.helpers));
        let to_wake = wanted.saturating_sub(awake).min(state.sleepers);
        state.helpers += missing;
        drop(state);
        (0..to_wake).for_each(|_| self.called.notify_one());
        self.hire(missing);
    }

    /// Starts so many helpers, which are counted already. Each starts the next, to spare the caller.
    fn hire(&'static self, count: u64) {
        let start = move || {
            self.hire(count - 1);
            self.help();
        };
        if count > 0 && thread::Builder::new().name("ur-copy".into()).spawn(start).is_err() {
            self.state.lock().helpers -= count;
        }
    }

    fn help(&self) {
        let is_open = |job: &&Arc<Job>| job.next.load(Relaxed) < job.parts.count();
        loop {
            let state = self.state.lock();
            let (job, seen) = (state.jobs.iter().find(is_open).cloned(), self.posted.load(Relaxed));
            drop(state);
            let is_called = || self.posted.load(Relaxed) != seen;
            if let Some(job) = job {
                job.work();
            } else if !soon(is_called) {
                let mut state = self.state.lock();
                state.sleepers += 1;
                state = self.called.wait_until(state, IDLE_TIME, |_| is_called());
                state.sleepers -= 1;
                if !is_called() {
                    state.helpers -= 1;
                    return;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::{Extent, Layout};

    #[test]
    fn callers_on_many_threads_each_get_all_their_rows_and_no_more() {
        let check = |width: usize| {
            let (height, pitch) = ((1 << 20) / width, width + 3);
            let extent = Extent { width: width as u64, height: height as u64, depth: 1 };
            let spread = Layout::packed(0, Extent { width: pitch as u64, ..extent });
            let shape = Shape { source: Layout::packed(0, extent), target: spread, extent };
            let mut source = Vec::from_iter((0..width * height).map(|at| 1 + (at % 251) as u8));
            for copier in [adapter::copy_rows as Copier, adapter::stream_rows].repeat(10) {
                let mut target = vec![0; pitch * height];
                // SAFETY: both hold the shape.
                unsafe { copy(copier, source.as_mut_ptr(), target.as_mut_ptr(), &shape) };
                let mut rows = target.chunks(pitch).zip(source.chunks(width));
                assert!(rows.all(|(found, row)| found.split_at(width) == (row, &[0; 3])));
            }
        };
        thread::scope(|scope| {
            [7, 4000, 70_001, 1 << 20].map(|it| drop(scope.spawn(move || check(it))))
        });
    }
}
