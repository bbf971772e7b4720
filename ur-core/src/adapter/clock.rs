//! Timestamps on a device's clock, which an adapter takes on each side of a profiled command.

use std::sync::{Arc, Mutex};

use super::{Mem, lock};
use crate::types::error::Result;

/// Which side of a command a [`Stamp`] is on.
///
/// ```
/// let holds_back_submission = |edge| edge == ur_core::adapter::Edge::Start;
/// assert!(!holds_back_submission(ur_core::adapter::Edge::End));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// Before the command. An `End` always follows.
    Start,
    /// After the command.
    End,
}

/// The time at which a queue had done all that came before some point. The core keeps it until a
/// later event is complete, and reads it only then.
pub trait Stamp: Send + Sync {
    /// Reads the time.
    fn read(&self) -> Result<Reading>;

    /// After a launch, the time at which the kernel itself ended, if the device can tell that from
    /// the end of the kernels which it enqueued.
    fn parent_end(&self) -> Option<Reading> {
        None
    }
}

/// A value of a device's counter.
///
/// ```
/// // A 36-bit counter at 12 MHz.
/// let reading = ur_core::adapter::Reading::new(123_456, 36, 1e3 / 12.0);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    ticks: u64,
    bits: u32,
    femtoseconds: u128,
}

impl Reading {
    /// The value of a counter that wraps after `bits` bits, and whose ticks last this long.
    pub fn new(ticks: u64, bits: u32, nanoseconds_per_tick: f64) -> Self {
        let bits = bits.clamp(1, 64);
        let femtoseconds = ((nanoseconds_per_tick * 1e6).round() as u128).max(1);
        Self { ticks: ticks & u64::MAX >> (64 - bits), bits, femtoseconds }
    }

    /// The value of a counter of nanoseconds that never wraps.
    pub fn nanoseconds(nanoseconds: u64) -> Self {
        Self::new(nanoseconds, 64, 1.0)
    }

    /// In nanoseconds, with as many wraps as bring it to about `earliest` or later.
    pub(crate) fn since(self, earliest: u64) -> u64 {
        let (wrap, mut ticks) = (1 << self.bits, u128::from(self.ticks));
        if self.bits < 64 {
            let floor =
                (u128::from(earliest) * 1_000_000 / self.femtoseconds).saturating_sub(wrap / 8);
            ticks += floor.saturating_sub(ticks).next_multiple_of(wrap);
        }
        (ticks * self.femtoseconds / 1_000_000) as u64
    }
}

/// Numbered places in pages of type `P`, such as the queries of a pool, to be lent out one by one.
///
/// ```
/// let slots = ur_core::adapter::Slots::default();
/// let [first, second] = [(); 2].map(|()| slots.take(|| Ok("a query pool")).unwrap());
/// assert_eq!((first.index(), second.index()), (0, 1));
/// ```
#[derive(Debug)]
pub struct Slots<P>(Arc<Mutex<Places<P>>>);

type Places<P> = Vec<(Arc<P>, u32)>;

/// One place of some [`Slots`]. Dropping it gives it back.
///
/// ```
/// let slots = ur_core::adapter::Slots::default();
/// let take = || slots.take(|| Ok(())).unwrap();
/// drop(take());
/// assert_eq!(take().index(), 0);
/// ```
#[derive(Debug)]
pub struct Slot<P> {
    page: Arc<P>,
    index: u32,
    free: Slots<P>,
}

impl<P> Default for Slots<P> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<P> Slots<P> {
    /// The places in a page.
    pub const PER_PAGE: u32 = 256;

    /// A free place, in a page from `new_page` if there is none.
    pub fn take(&self, new_page: impl FnOnce() -> Result<P>) -> Result<Slot<P>> {
        let mut free = lock(&self.0);
        let (page, index) = match free.pop() {
            Some(place) => place,
            None => {
                let page = Arc::new(new_page()?);
                free.extend((1..Self::PER_PAGE).rev().map(|index| (Arc::clone(&page), index)));
                (page, 0)
            }
        };
        Ok(Slot { page, index, free: Self(Arc::clone(&self.0)) })
    }
}

impl<P> Slot<P> {
    /// The page that holds the slot.
    pub fn page(&self) -> &P {
        &self.page
    }

    /// The slot's index within its page.
    pub fn index(&self) -> u32 {
        self.index
    }
}

impl<P> Drop for Slot<P> {
    fn drop(&mut self) {
        lock(&self.free.0).push((Arc::clone(&self.page), self.index));
    }
}

/// The bytes of a page for [`Slot::time`].
pub const TIME_PAGE_BYTES: usize = 8 * Slots::<()>::PER_PAGE as usize;

impl<P: Mem> Slot<P> {
    /// Where its time is, in a page of times that the device writes.
    pub fn offset(&self) -> u64 {
        8 * u64::from(self.index)
    }

    /// Reads the slot's time.
    ///
    /// # Safety
    ///
    /// The page has [`TIME_PAGE_BYTES`] and a host pointer, and the device has written the time.
    pub unsafe fn time(&self) -> u64 {
        // SAFETY: the caller guarantees that the page holds this slot's time, and a host pointer is aligned.
        self.page
            .host_pointer()
            .map_or(0, |start| unsafe { start.cast::<u64>().add(self.index as usize).read() })
    }
}

#[cfg(test)]
mod tests {
    use super::Reading;

    const HOUR: u64 = 3_600_000_000_000;

    #[test]
    fn a_short_command_keeps_its_length_hours_after_start_up() {
        for (bits, period, base) in
            [(64, 1.0, 1_790_000_000_000_000_000), (32, 52.083, 5 * HOUR), (36, 83.333, HOUR)]
        {
            let first = (base as f64 / period) as u64;
            let [start, end] = [first, first + (20_000.0 / period).round() as u64]
                .map(|ticks| Reading::new(ticks, bits, period));
            // The host's estimate may be a little late.
            let start = start.since(base + 1_000_000);
            assert!(start.abs_diff(base) < 100, "{bits} bits: {start} is not {base}");
            assert!((end.since(start) - start).abs_diff(20_000) < 100, "{bits} bits");
        }
    }

    #[test]
    fn a_command_across_a_wrap_ends_after_it_starts() {
        let start = Reading::new((1 << 32) - 10, 32, 1.0).since(4_000_000_000);
        assert_eq!(Reading::new(5, 32, 1.0).since(start) - start, 15);
    }
}
