//! Launches of a kernel that does nothing.

use std::time::Duration;

use unified_runtime::Result;

use super::{Rig, Work, timed};
use crate::side::Side;

pub(crate) struct Launch {
    /// More than one are a graph, on a side that has graphs.
    pub(crate) launches: usize,
    pub(crate) wait_for_each: bool,
}

impl Work for Launch {
    fn buffers(&self) -> Vec<usize> {
        Vec::new()
    }

    fn runs_on<S: Side>(&self, _: &S) -> bool {
        S::HAS_QUEUES
    }

    fn suits_peers(&self) -> bool {
        true
    }

    fn batch<S: Side>(&self, rig: &mut Rig<'_, S>, count: usize) -> Result<Duration> {
        let launch = rig.launcher.take().map_or_else(|| rig.side.launcher(self.launches), Ok)?;
        let time = timed(rig, count, |rig| {
            launch(&rig.queue)?;
            if self.wait_for_each { rig.finish() } else { Ok(()) }
        });
        rig.launcher = Some(launch);
        time
    }

    /// It leaves no bytes, so this is only whether the queue has failed.
    fn check<S: Side>(&self, rig: &mut Rig<'_, S>, _: &mut Vec<u8>) -> Result<()> {
        rig.finish()
    }
}
