//! A device's memory for buffers: a pool for each kind, and the blocks that are on their way back.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::tracking::Points;
use super::{Block, Pool};
use crate::adapter::MemoryKind;
use crate::schedule::{Driver, Point};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicU64;
use crate::{DeviceInfo, Placement, Result};

pub(crate) struct Heap {
    pools: Vec<(MemoryKind, Arc<Pool>)>,
    /// Blocks of dropped buffers, oldest first, each with the commands that may still use it.
    retiring: Mutex<VecDeque<(Block, Points)>>,
    retiring_bytes: AtomicU64,
}

impl Heap {
    pub(crate) fn new(driver: &Driver, info: &DeviceInfo) -> Self {
        let placements = [Placement::Device, Placement::Host, Placement::Shared];
        let kinds = placements.into_iter().flat_map(|placement| {
            [(false, false), (false, true), (true, false), (true, true)].map(
                |(addressable, uncached)| MemoryKind {
                    placement,
                    addressable,
                    uncached,
                    staging: false,
                },
            )
        });
        let pool = |kind| match kind == MemoryKind::default() {
            true => (kind, Arc::clone(&driver.device_pool)),
            false => (kind, Pool::new(&driver.native, info, kind, &driver.held)),
        };
        Self {
            pools: kinds.map(pool).collect(),
            retiring: Mutex::default(),
            retiring_bytes: 0.into(),
        }
    }

    pub(crate) fn allocate(&self, size: u64, kind: MemoryKind, pooled: bool) -> Result<Block> {
        let (_, pool) =
            self.pools.iter().find(|(it, _)| *it == kind).expect("each kind has a pool");
        if pooled && let Some(block) = pool.reuse(size) {
            return Ok(block);
        }
        // A producer that drops buffers faster than the device finishes with them waits here.
        self.collect(|point| {
            if self.retiring_bytes.load(Relaxed) > pool.budget() {
                point.wait();
            }
            point.poll()
        });
        let take = || if pooled { pool.take(size) } else { pool.take_exact(size) };
        match take() {
            Err(error) if error.is_out_of_memory() => {
                self.collect(|point| {
                    point.wait();
                    true
                });
                self.trim();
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
        self.pools.iter().for_each(|(_, pool)| pool.trim());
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
