//! A device's memory for buffers: its pool, and the blocks that are on their way back to it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::tracking::Points;
use super::{Block, Pool};
use crate::Result;
use crate::schedule::Point;
use crate::sync::Mutex;

pub(crate) struct Heap {
    pool: Arc<Pool>,
    /// Blocks of dropped buffers, oldest first, each with the commands that may still use it.
    retiring: Mutex<VecDeque<(Block, Points)>>,
    retiring_bytes: AtomicU64,
}

impl Heap {
    pub(crate) fn new(pool: Arc<Pool>) -> Self {
        Self { pool, retiring: Mutex::default(), retiring_bytes: AtomicU64::new(0) }
    }

    pub(crate) fn allocate(&self, size: u64, pooled: bool) -> Result<Block> {
        if pooled && let Some(block) = self.pool.reuse(size) {
            return Ok(block);
        }
        // A producer that drops buffers faster than the device finishes with them waits here.
        self.collect(|point| {
            if self.retiring_bytes.load(Relaxed) > self.pool.budget() {
                point.wait();
            }
            point.poll()
        });
        let take = || if pooled { self.pool.take(size) } else { self.pool.take_exact(size) };
        match take() {
            Err(error) if error.is_out_of_memory() => {
                self.collect(|point| {
                    point.wait();
                    true
                });
                take()
            }
            block => block,
        }
    }

    /// Frees `block` once all of `users` are complete.
    pub(crate) fn retire(&self, block: Block, users: Points) {
        if !users.is_empty() {
            self.retiring_bytes.fetch_add(block.size(), Relaxed);
            self.retiring.lock().push_back((block, users));
        }
    }

    /// Frees the blocks whose commands are known to be complete.
    #[inline]
    pub(crate) fn collect_finished(&self) {
        self.collect(Point::is_complete);
    }

    /// Gives all memory that no buffer or unfinished command uses back to the driver.
    pub(crate) fn trim(&self) {
        self.collect(Point::poll);
        self.pool.trim();
    }

    /// Frees retiring blocks in order, for as long as `complete` holds for their users. It runs
    /// outside the lock, so it may wait.
    fn collect(&self, complete: impl Fn(&Point) -> bool) {
        while self.retiring_bytes.load(Relaxed) > 0 {
            let Some(users) = self.retiring.lock().front().map(|(_, users)| users.clone()) else {
                return;
            };
            if !users.iter().all(&complete) {
                return;
            }
            let finished = self
                .retiring
                .lock()
                .pop_front_if(|(_, users)| users.iter().all(Point::is_complete));
            if let Some((block, _)) = finished {
                self.retiring_bytes.fetch_sub(block.size(), Relaxed);
            }
        }
    }
}
