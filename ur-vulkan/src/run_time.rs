//! Estimates of how long operations run, which bound the work in one batch.
//!
//! A kernel driver's watchdog times each submission as a whole (amdgpu allows 2 seconds), so many
//! sound kernels in one batch would lose the device. Streams measure their submissions and store the
//! results here. An estimate is an upper bound of the last measured run, and an operation that has
//! not been measured counts as too long to be followed by another.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// A batch takes no further operation once its estimate reaches this many nanoseconds. That leaves
/// the watchdog room for runs that are many times slower than the measured one.
pub(crate) const BATCH_LIMIT: u64 = 100_000_000;

/// The nanoseconds assumed for a fill or a copy that is too small to be worth measuring.
const SMALL_TRANSFER: u64 = 10_000;

/// The estimates for one kernel or one kind of transfer, in nanoseconds, by size class. The sizes
/// within a class differ by less than a factor of two.
pub(crate) struct RunTimes([AtomicU32; u64::BITS as usize]);

impl Default for RunTimes {
    fn default() -> Self {
        Self(std::array::from_fn(|_| AtomicU32::new(u32::MAX)))
    }
}

/// Where to find one operation's estimate.
#[derive(Clone)]
pub(crate) enum Cost<'a> {
    SmallTransfer,
    Measured { times: Cow<'a, Arc<RunTimes>>, class: usize },
}

impl<'a> Cost<'a> {
    /// The cost of an operation of this size, in whatever unit the owner of `times` uses.
    #[inline]
    pub(crate) fn measured(times: &'a Arc<RunTimes>, size: u64) -> Self {
        Self::Measured { times: Cow::Borrowed(times), class: size.max(1).ilog2() as usize }
    }

    pub(crate) fn to_owned(&self) -> Cost<'static> {
        match self {
            Self::SmallTransfer => Cost::SmallTransfer,
            Self::Measured { times, class } => {
                Cost::Measured { times: Cow::Owned(Arc::clone(times)), class: *class }
            }
        }
    }

    /// The operation's estimate, in nanoseconds.
    #[inline]
    pub(crate) fn estimate(&self) -> u64 {
        match self {
            Self::SmallTransfer => SMALL_TRANSFER,
            Self::Measured { times, class } => times.0[*class].load(Relaxed).into(),
        }
    }
}

/// The operations of a batch, a submission or a graph, counted by their estimates.
#[derive(Default)]
pub(crate) struct Workload {
    measured: Vec<Repeats>,
    small_transfers: u64,
}

/// A number of operations that share one estimate.
#[derive(Clone)]
struct Repeats {
    times: Arc<RunTimes>,
    class: usize,
    count: u64,
}

impl Workload {
    #[inline]
    pub(crate) fn add(&mut self, cost: &Cost<'_>) {
        match (cost, self.measured.last_mut()) {
            (Cost::SmallTransfer, _) => self.small_transfers += 1,
            (Cost::Measured { times, class }, Some(last))
                if Arc::ptr_eq(times, &last.times) && *class == last.class =>
            {
                last.count += 1;
            }
            (Cost::Measured { times, class }, _) => {
                self.measured.push(Repeats { times: Arc::clone(times), class: *class, count: 1 });
            }
        }
    }

    /// Adds copies of all of `other`'s operations.
    pub(crate) fn add_all(&mut self, other: &Self) {
        self.measured.extend_from_slice(&other.measured);
        self.small_transfers += other.small_transfers;
    }

    /// Moves all of `other`'s operations here.
    pub(crate) fn append(&mut self, other: &mut Self) {
        self.measured.append(&mut other.measured);
        self.small_transfers += std::mem::take(&mut other.small_transfers);
    }

    pub(crate) fn has_measured_operations(&self) -> bool {
        !self.measured.is_empty()
    }

    /// Merges the entries that share an estimate.
    pub(crate) fn merge_repeats(&mut self) {
        let key = |repeats: &Repeats| (Arc::as_ptr(&repeats.times), repeats.class);
        self.measured.sort_unstable_by_key(key);
        self.measured.dedup_by(|next, kept| {
            let is_same = key(next) == key(kept);
            kept.count += if is_same { next.count } else { 0 };
            is_same
        });
    }

    /// The sum of the operations' current estimates, in nanoseconds.
    pub(crate) fn estimate(&self) -> u64 {
        let each = self.measured.iter().map(|Repeats { times, class, count }| {
            count.saturating_mul(times.0[*class].load(Relaxed).into())
        });
        each.fold(self.small_transfers * SMALL_TRANSFER, u64::saturating_add)
    }

    /// Stores the result of a measurement: all of these operations ended within `elapsed`. Any one
    /// kind of them may have taken all of that time, so each kind is charged with the whole.
    pub(crate) fn store_measurement(mut self, elapsed: Duration) {
        self.merge_repeats();
        let elapsed = u64::try_from(elapsed.as_nanos()).unwrap_or(u64::MAX);
        for Repeats { times, class, count } in self.measured {
            times.0[class].store(elapsed.div_ceil(count).try_into().unwrap_or(u32::MAX), Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_operation_is_charged_with_the_whole_time_and_other_sizes_stay_unmeasured() {
        let (first, second) = (Arc::default(), Arc::default());
        let mut workload = Workload::default();
        for (times, size) in [(&first, 64), (&second, 64), (&first, 100), (&first, 127)] {
            workload.add(&Cost::measured(times, size));
        }
        workload.store_measurement(Duration::from_micros(60));
        assert_eq!(Cost::measured(&first, 64).estimate(), 20_000);
        assert_eq!(Cost::measured(&second, 64).estimate(), 60_000);
        assert!(Cost::measured(&first, 63).estimate() >= BATCH_LIMIT);
        assert!(Cost::measured(&first, 128).estimate() >= BATCH_LIMIT);
    }
}
