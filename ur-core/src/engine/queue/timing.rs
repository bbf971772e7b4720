//! The times of one command, for its profile and for the trace. The adapter takes a timestamp on each
//! side of the command, and they are read once it has ended.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::Timeline;
use crate::adapter::{Edge, Stamp};
use crate::engine::driver::Driver;
use crate::threads::gate::Guarded;
use crate::threads::sync::Mutex;
use crate::types::error::{Result, refuse};
use crate::types::profile::Profile;

pub(crate) struct Timing {
    queued: Instant,
    stamps: Mutex<Stamps>,
    profile: OnceLock<Result<Profile>>,
}

#[derive(Default)]
struct Stamps {
    submitted: Option<Instant>,
    /// The start and then the end.
    edges: Vec<Result<Guarded<Box<dyn Stamp>>>>,
}

impl Timing {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            queued: Instant::now(),
            stamps: Mutex::default(),
            profile: OnceLock::new(),
        })
    }

    /// The caller holds the timeline's lock. If the timestamp fails, so does the profile, but not the
    /// command.
    #[cold]
    pub(super) fn stamp(&self, timeline: &Timeline, edge: Edge) {
        let mut stamps = self.stamps.lock();
        stamps.submitted.get_or_insert_with(Instant::now);
        stamps.edges.push(timeline.native.stamp(edge).map(Guarded::new));
    }

    /// The times of a command that has ended well.
    pub(crate) fn profile(&self, driver: &Driver) -> Result<Profile> {
        self.profile.get_or_init(|| self.read(driver)).clone()
    }

    fn read(&self, driver: &Driver) -> Result<Profile> {
        let Stamps { submitted, edges } = std::mem::take(&mut *self.stamps.lock());
        let (Some(submitted), Ok([start, end])) = (submitted, <[_; 2]>::try_from(edges)) else {
            refuse!(ProfilingUnavailable, "the command did not run");
        };
        let (start, end, calibration) = (start?, end?, driver.calibration()?);
        let submitted = calibration.on_device(submitted);
        let start = start.read()?.since(submitted).max(1);
        let complete = end.read()?.since(start).max(start);
        let parent_end =
            end.parent_end().map(|reading| reading.since(start).clamp(start, complete));
        // The host's times are only as good as the calibration, so they yield to the device's.
        let submitted = submitted.clamp(1, start);
        let queued = calibration.on_device(self.queued).clamp(1, submitted);
        Ok(Profile { queued, submitted, start, end: parent_end.unwrap_or(complete), complete })
    }
}
