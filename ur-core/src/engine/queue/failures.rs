//! The record of one queue's failed commands.
//!
//! A failure takes with it every later command that was enqueued before it came to light, since any
//! of them may have used its result. Commands that are enqueued afterwards check their inputs first.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Release};

use rangemap::RangeMap;

use super::Tick;
use crate::threads::sync::Mutex;
use crate::threads::sync::atomic::AtomicUsize;
use crate::types::error::Error;

/// Its lock is the last in the lock order, so any code may ask it.
#[derive(Default)]
pub(super) struct Failures {
    /// The length of `Record::errors`, so that a queue without failures takes no lock.
    count: AtomicUsize,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    /// In the order in which they came to light.
    errors: Vec<Error>,
    /// For each failed command, the index of its first error.
    by_tick: RangeMap<Tick, usize>,
    /// The number of errors that a `finish` has covered.
    reported: usize,
}

impl Failures {
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.count.load(Acquire)
    }

    #[inline]
    pub(super) fn of(&self, tick: Tick) -> Option<Error> {
        if self.count() == 0 { None } else { self.find(tick) }
    }

    #[cold]
    fn find(&self, tick: Tick) -> Option<Error> {
        let record = self.record.lock();
        record.by_tick.get(&tick).map(|&index| record.errors[index].clone())
    }

    /// The first error after the first `count`.
    #[inline]
    pub(super) fn since(&self, count: usize) -> Option<Error> {
        (self.count() > count).then(|| {
            std::hint::cold_path();
            self.record.lock().errors[count].clone()
        })
    }

    /// The first error that no earlier call has covered.
    #[inline]
    pub(super) fn take_unreported(&self) -> Option<Error> {
        if self.count() == 0 {
            return None;
        }
        let Record { errors, reported, .. } = &mut *self.record.lock();
        errors.get(std::mem::replace(reported, errors.len())).cloned()
    }

    pub(super) fn add(&self, ticks: Range<Tick>, error: Error) {
        let Record { errors, by_tick, .. } = &mut *self.record.lock();
        let not_yet_failed: Vec<_> = by_tick.gaps(&ticks).collect();
        by_tick.extend(not_yet_failed.into_iter().map(|ticks| (ticks, errors.len())));
        errors.push(error);
        self.count.store(errors.len(), Release);
    }
}
