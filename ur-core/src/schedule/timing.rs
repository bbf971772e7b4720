//! The times of commands, for profiles and traces.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::{Driver, Timeline};
use crate::adapter::{self, Edge, Stamp};
use crate::error::refuse;
use crate::sync::Mutex;
use crate::{Profile, Result};

/// Clocks drift apart by some tens of microseconds in this time.
const CALIBRATION_LIFE: Duration = Duration::from_secs(2);

/// The times of one command, as far as it has got.
pub(crate) struct Timing {
    queued: Instant,
    stamps: Mutex<Stamps>,
    profile: OnceLock<Result<Profile>>,
}

#[derive(Default)]
struct Stamps {
    submitted: Option<Instant>,
    edges: Vec<Result<Box<dyn Stamp>>>,
}

impl Timing {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            queued: Instant::now(),
            stamps: Mutex::default(),
            profile: OnceLock::new(),
        })
    }

    /// The caller holds the timeline's lock. A stamp that fails costs the profile, not the command.
    pub(super) fn stamp(&self, timeline: &Timeline, edge: Edge) {
        let mut stamps = self.stamps.lock();
        stamps.submitted.get_or_insert_with(Instant::now);
        stamps.edges.push(timeline.native.stamp(edge));
    }

    /// The command has ended well.
    pub(super) fn profile(&self, driver: &Driver) -> Result<Profile> {
        self.profile.get_or_init(|| self.resolve(driver)).clone()
    }

    fn resolve(&self, driver: &Driver) -> Result<Profile> {
        let Stamps { submitted, edges } = std::mem::take(&mut *self.stamps.lock());
        let (Some(submitted), Ok([start, end])) = (submitted, <[_; 2]>::try_from(edges)) else {
            refuse!(ProfilingUnavailable, "the command did not run");
        };
        let (start, end, calibration) = (start?, end?, driver.calibration()?);
        let submitted = calibration.on_device(submitted);
        let start = start.read()?.since(submitted).max(1);
        let complete = end.read()?.since(start).max(start);
        let end = end.parent_end().map_or(complete, |it| it.since(start).clamp(start, complete));
        // The host's times are only as good as the calibration, so the device's have the last word.
        let submitted = submitted.clamp(1, start);
        let queued = calibration.on_device(self.queued).clamp(1, submitted);
        Ok(Profile { queued, submitted, start, end, complete })
    }
}

/// One moment on both clocks.
#[derive(Clone, Copy)]
pub(super) struct Calibration {
    host: Instant,
    device: u64,
}

impl Calibration {
    pub(super) fn on_device(self, time: Instant) -> u64 {
        let nanoseconds = |time: Duration| time.as_nanos() as u64;
        let later = self.device + nanoseconds(time.saturating_duration_since(self.host));
        later.saturating_sub(nanoseconds(self.host.saturating_duration_since(time)))
    }
}

#[derive(Default)]
pub(super) struct Clock {
    queue: Option<Box<dyn adapter::Queue>>,
    last: Option<Calibration>,
}

impl Driver {
    pub(super) fn calibration(&self) -> Result<Calibration> {
        self.calibration_within(CALIBRATION_LIFE)
    }

    /// A new reading of the device's clock, and its time on the host's.
    pub(crate) fn read_clock(&self) -> Result<(u64, Instant)> {
        self.check_alive()?;
        self.calibration_within(Duration::ZERO).map(|it| (it.device, it.host))
    }

    /// Takes stamps on an idle queue, and trusts the one whose round trip was the shortest.
    fn calibration_within(&self, life: Duration) -> Result<Calibration> {
        let Clock { queue, last } = &mut *self.clock.lock();
        if let Some(recent) = last.filter(|last| last.host.elapsed() < life) {
            return Ok(recent);
        }
        let queue = match queue {
            Some(queue) => queue,
            empty => empty.insert(self.native.create_profiling_queue()?),
        };
        let mut tries = Vec::new();
        for _ in 0..3 {
            let before = Instant::now();
            let (stamps, finished) =
                ([Edge::Start, Edge::End].map(|it| queue.stamp(it)), queue.finish());
            let (trip, [start, end]) = (before.elapsed(), stamps);
            let (_, end) = (finished.and(start)?, end?);
            let device = end.read()?.since(last.map_or(0, |last| last.on_device(before)));
            tries.push((trip, Calibration { host: before + trip / 2, device }));
        }
        let best = tries.into_iter().min_by_key(|(trip, _)| *trip).expect("there were tries");
        Ok(*last.insert(best.1))
    }
}
