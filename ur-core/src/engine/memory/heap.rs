//! A device's memory for buffers: a pool for each kind, and the blocks of dropped buffers that
//! commands may still use.
//!
//! Such a *retiring* block is filed under a queue that it waits for, so a slow queue delays only its
//! own blocks. Back-pressure goes by context, so one context never waits for another's work, unless
//! the device is out of memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::ranges::Points;
use crate::engine::driver::{Block, Driver, Pool};
use crate::engine::queue::{Point, Tick, Timeline};
use crate::threads::sync::Mutex;
use crate::threads::sync::atomic::AtomicU64;
use crate::types::error::Result;
use crate::types::info::DeviceInfo;
use crate::types::memory::{MemoryKind, Placement};

/// The queues that one allocation polls for blocks to reuse. Allocations take them in rotation.
const MOST_POLLED: usize = 16;

pub(crate) struct Heap {
    pools: Vec<(MemoryKind, Arc<Pool>)>,
    retiring: Mutex<Retiring>,
    /// The size of all retiring blocks, so that a heap with none takes no lock.
    retiring_bytes: AtomicU64,
}

#[derive(Default)]
struct Retiring {
    lists: BTreeMap<ListKey, List>,
    last_serial: u64,
    /// Where the next allocation begins to poll.
    next_to_poll: ListKey,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct ListKey {
    /// The number of the timeline that the blocks wait for next.
    timeline: u64,
    context: u64,
}

#[derive(Default)]
struct List {
    bytes: u64,
    /// By that timeline's tick and a serial number. Each block has its unfinished users, in the order
    /// of their timelines' numbers.
    blocks: BTreeMap<(Tick, u64), (Block, Points)>,
}

impl List {
    /// The command that frees its first block, or moves that to another list.
    fn next_user(&self) -> Option<Point> {
        self.blocks.values().next().map(|(_, users)| users[0].clone())
    }
}

impl Heap {
    pub(super) fn new(driver: &Driver, info: &DeviceInfo) -> Self {
        let mut pools = vec![(MemoryKind::default(), Arc::clone(&driver.device_pool))];
        for placement in [Placement::Device, Placement::Host, Placement::Shared] {
            for (addressable, uncached) in
                [(false, false), (false, true), (true, false), (true, true)]
            {
                let kind = MemoryKind { placement, addressable, uncached, staging: false };
                if kind != MemoryKind::default() {
                    pools.push((kind, Pool::new(&driver.native, info, kind, &driver.allocated)));
                }
            }
        }
        Self { pools, retiring: Mutex::default(), retiring_bytes: 0.into() }
    }

    /// A block for a buffer of the context with this number.
    pub(super) fn allocate(
        &self,
        size: u64,
        kind: MemoryKind,
        context: u64,
        is_pooled: bool,
    ) -> Result<Block> {
        let (_, pool) = self.pools.iter().find(|(own, _)| *own == kind).expect("each kind has one");
        if is_pooled && let Some(block) = pool.reuse(size) {
            return Ok(block);
        }
        self.poll_some();
        // A producer that drops buffers faster than the device finishes with them waits here.
        while let Some(user) = self.bottleneck(context, pool.budget())
            && user.timeline.may_hold_back_caller()
        {
            user.wait();
            self.collect_after(&user.timeline);
        }
        let take = || if is_pooled { pool.take(size) } else { pool.take_exact(size) };
        match take() {
            Err(error) if error.is_out_of_memory() => {
                self.collect_all(|user| {
                    if !user.timeline.is_behind_foreign_event() {
                        user.wait();
                    }
                    user.is_complete()
                });
                self.trim();
                take()
            }
            block => block,
        }
    }

    /// If the context's retiring blocks exceed `budget`, a command of the queue that holds the most.
    fn bottleneck(&self, context: u64, budget: u64) -> Option<Point> {
        if self.retiring_bytes.load(Relaxed) <= budget {
            return None;
        }
        let retiring = self.retiring.lock();
        let lists =
            retiring.lists.iter().filter(|(key, _)| key.context == context).map(|(_, list)| list);
        let total: u64 = lists.clone().map(|list| list.bytes).sum();
        lists.max_by_key(|list| list.bytes).filter(|_| total > budget)?.next_user()
    }

    /// Frees `block` once all of `users` are complete. They are in the order of their timelines.
    pub(crate) fn retire(&self, block: Block, context: u64, mut users: Points) {
        users.retain(|user| !user.is_complete());
        let Some(first) = users.first() else { return };
        let Retiring { lists, last_serial, .. } = &mut *self.retiring.lock();
        let list = lists.entry(ListKey { context, timeline: first.timeline.number }).or_default();
        *last_serial += 1;
        list.bytes += block.size();
        self.retiring_bytes.fetch_add(block.size(), Relaxed);
        list.blocks.insert((first.tick, *last_serial), (block, users));
    }

    /// Frees the blocks whose commands are known to be complete.
    #[inline]
    pub(crate) fn collect_finished(&self) {
        self.collect_all(Point::is_complete);
    }

    /// Gives all memory that no buffer or unfinished command uses back to the driver.
    pub(crate) fn trim(&self) {
        self.collect_all(Point::poll);
        self.pools.iter().for_each(|(_, pool)| pool.trim());
    }

    /// Frees the blocks that were waiting for commands of `timeline` which are known to be complete.
    #[inline]
    pub(crate) fn collect_after(&self, timeline: &Timeline) {
        let mut next = Some(ListKey { timeline: timeline.number, context: 0 });
        while let Some(key) = next.and_then(|from| self.list_from(from)) {
            next = (key.timeline == timeline.number).then(|| self.collect(key, Point::is_complete));
        }
    }

    fn poll_some(&self) {
        if self.retiring_bytes.load(Relaxed) == 0 {
            return;
        }
        let retiring = self.retiring.lock();
        let is_few = retiring.lists.len() <= MOST_POLLED;
        let mut from = if is_few { ListKey::default() } else { retiring.next_to_poll };
        drop(retiring);
        for _ in 0..MOST_POLLED {
            let Some(key) = self.list_from(from) else {
                from = ListKey::default();
                break;
            };
            from = self.collect(key, Point::poll);
        }
        if !is_few {
            self.retiring.lock().next_to_poll = from;
        }
    }

    fn collect_all(&self, has_ended: impl Fn(&Point) -> bool) {
        let mut from = ListKey::default();
        while let Some(key) = self.list_from(from) {
            from = self.collect(key, &has_ended);
        }
    }

    /// The first list at or after `key`.
    #[inline]
    fn list_from(&self, key: ListKey) -> Option<ListKey> {
        if self.retiring_bytes.load(Relaxed) == 0 {
            return None;
        }
        self.retiring.lock().lists.range(key..).next().map(|(key, _)| *key)
    }

    /// Frees one list's blocks for as long as `has_ended` holds for their users, and returns the key
    /// after that list's. `has_ended` runs outside the lock, so it may wait.
    fn collect(&self, key: ListKey, has_ended: impl Fn(&Point) -> bool) -> ListKey {
        let next_user = || self.retiring.lock().lists.get(&key)?.next_user();
        while next_user().is_some_and(|user| has_ended(&user)) {
            if let Some((block, users)) = self.pop_finished(key) {
                self.retire(block, key.context, users);
            }
        }
        ListKey { context: key.context + 1, ..key }
    }

    /// Takes a list's first block, if its user on that list's timeline is complete.
    fn pop_finished(&self, key: ListKey) -> Option<(Block, Points)> {
        let lists = &mut self.retiring.lock().lists;
        let list = lists.get_mut(&key)?;
        let first = list.blocks.first_entry().filter(|entry| entry.get().1[0].is_complete())?;
        let (block, users) = first.remove();
        list.bytes -= block.size();
        self.retiring_bytes.fetch_sub(block.size(), Relaxed);
        if list.blocks.is_empty() {
            lists.remove(&key);
        }
        Some((block, users))
    }
}
