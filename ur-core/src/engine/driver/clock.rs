//! The offset between a device's clock and the host's, for profiles and traces.

use std::time::{Duration, Instant};

use super::Driver;
use crate::adapter::{self, Edge};
use crate::threads::gate::Guarded;
use crate::types::error::Result;

/// The clocks drift apart by some tens of microseconds in this time.
const CALIBRATION_LIFE: Duration = Duration::from_secs(2);

/// One moment on both clocks.
#[derive(Clone, Copy)]
pub(crate) struct Calibration {
    pub(crate) host: Instant,
    /// In nanoseconds.
    pub(crate) device: u64,
}

impl Calibration {
    /// Converts a time of the host's to the device's clock.
    pub(crate) fn on_device(self, time: Instant) -> u64 {
        let nanoseconds = |time: Duration| time.as_nanos() as u64;
        let later = self.device + nanoseconds(time.saturating_duration_since(self.host));
        later.saturating_sub(nanoseconds(self.host.saturating_duration_since(time)))
    }
}

#[derive(Default)]
pub(super) struct Clock {
    /// An idle queue that only takes timestamps.
    queue: Option<Guarded<Box<dyn adapter::Queue>>>,
    last: Option<Calibration>,
}

impl Driver {
    /// A recent calibration.
    pub(crate) fn calibration(&self) -> Result<Calibration> {
        self.calibration_within(CALIBRATION_LIFE)
    }

    /// A calibration that is taken during this call.
    pub(crate) fn read_clock(&self) -> Result<Calibration> {
        self.check_alive()?;
        self.calibration_within(Duration::ZERO)
    }

    /// Takes three timestamps, and trusts the one whose round trip was the shortest.
    fn calibration_within(&self, life: Duration) -> Result<Calibration> {
        let Clock { queue, last } = &mut *self.clock.lock();
        if let Some(recent) = last.filter(|last| last.host.elapsed() < life) {
            return Ok(recent);
        }
        let queue = match queue {
            Some(queue) => queue,
            empty => empty.insert(Guarded::new(self.native.create_profiling_queue()?)),
        };
        let mut tries = Vec::new();
        for _ in 0..3 {
            let before = Instant::now();
            let [start, end] = [Edge::Start, Edge::End].map(|edge| queue.stamp(edge));
            let finished = queue.finish();
            let round_trip = before.elapsed();
            finished.and(start)?;
            let device = end?.read()?.since(last.map_or(0, |last| last.on_device(before)));
            tries.push((round_trip, Calibration { host: before + round_trip / 2, device }));
        }
        let (_, best) = tries.into_iter().min_by_key(|(trip, _)| *trip).expect("there are three");
        Ok(*last.insert(best))
    }
}
