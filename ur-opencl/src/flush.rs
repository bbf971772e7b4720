//! Flushes a device's queues, so that commands start without a call from the user. A flush after each
//! command would add a sixth to the cost of a small one on NVIDIA, so commands that follow each other
//! share a flush. One thread for each device sees to it that none waits for more than about 2 ms.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use ur_core::Result;
use ur_core::adapter::{Background, lock, pause_if_exiting};

use crate::driver::call;
use crate::owned;

/// How often the thread looks at the queues. It flushes a batch at the second look.
const INTERVAL: Duration = Duration::from_millis(1);

/// A `cl_command_queue`, and the state of its batch of unflushed commands.
pub(crate) struct BatchedQueue {
    pub(crate) handle: owned::Queue,
    /// Rises when a batch begins and when it is flushed, so it is odd while there is one.
    batch: AtomicU64,
    /// Whether the next command is to flush.
    is_overdue: AtomicBool,
}

impl BatchedQueue {
    pub(crate) fn new(handle: owned::Queue) -> Self {
        Self { handle, batch: AtomicU64::new(0), is_overdue: AtomicBool::new(false) }
    }

    #[inline]
    pub(crate) fn is_overdue(&self) -> bool {
        self.is_overdue.load(Relaxed)
    }

    /// Ends the batch, before a call that flushes.
    pub(crate) fn end_batch(&self) {
        self.is_overdue.store(false, Relaxed);
        let _ = self.batch.fetch_update(AcqRel, Acquire, |batch| Some(batch.next_multiple_of(2)));
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.end_batch();
        // SAFETY: the queue is alive.
        unsafe { call!(clFlush(self.handle.get())) }
    }
}

/// One batch of one queue, which the thread has yet to see flushed.
struct Batch {
    queue: Weak<BatchedQueue>,
    number: u64,
    has_asked_for_flush: bool,
}

impl Batch {
    /// Takes the next step towards a flush, and returns whether the batch is still unflushed.
    ///
    /// Quirk `second thread`: once a second thread has flushed for it, each of the first one's commands
    /// costs NVIDIA's driver 580 4 µs more, for about a second. So this first asks the next command to
    /// flush, and does so itself only if none comes. Shown by `ur bench latency`.
    fn advance(&mut self) -> bool {
        let is_unflushed = |queue: &Arc<BatchedQueue>| queue.batch.load(Acquire) == self.number;
        let Some(queue) = self.queue.upgrade().filter(is_unflushed) else { return false };
        if self.has_asked_for_flush {
            // A wait flushes too, and reports the failure.
            let _ = queue.flush();
            return false;
        }
        queue.is_overdue.store(true, Relaxed);
        self.has_asked_for_flush = true;
        true
    }
}

/// The flushing thread of one device. Dropping it ends the thread.
#[derive(Default)]
pub(crate) struct Flusher {
    thread: Background,
    new_batches: Arc<Mutex<Vec<Batch>>>,
}

impl Flusher {
    /// Has `queue` flushed soon, after a command that was not flushed.
    #[inline]
    pub(crate) fn flush_soon(&self, queue: &Arc<BatchedQueue>) {
        // Reading first saves the far more costly write, which only a batch's first command needs.
        if queue.batch.load(Acquire).is_multiple_of(2) {
            self.begin_batch(queue);
        }
    }

    #[cold]
    fn begin_batch(&self, queue: &Arc<BatchedQueue>) {
        let number = queue.batch.fetch_or(1, AcqRel) | 1;
        let batch = Batch { queue: Arc::downgrade(queue), number, has_asked_for_flush: false };
        lock(&self.new_batches).push(batch);
        self.thread.call(&self.new_batches, flush_until_idle);
    }
}

fn flush_until_idle(new_batches: &Mutex<Vec<Batch>>) {
    let mut batches = Vec::new();
    while !batches.is_empty() || !lock(new_batches).is_empty() {
        thread::sleep(INTERVAL);
        pause_if_exiting();
        batches.append(&mut lock(new_batches));
        batches.retain_mut(Batch::advance);
    }
}
