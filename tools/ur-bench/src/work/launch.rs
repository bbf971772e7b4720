//! The work of launching a kernel that does nothing, singly or as a graph. `latency` uses it to measure
//! the cost of a launch itself.

use std::time::Duration;

use unified_runtime::Result;

use super::{Fixture, Work, timed};
use crate::side::Side;

pub(crate) struct Launch {
    /// The launches in each repetition. Several form a graph, on a side that has graphs.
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

    fn batch<S: Side>(&self, fixture: &mut Fixture<'_, S>, count: usize) -> Result<Duration> {
        let launch =
            fixture.launcher.take().map_or_else(|| fixture.side.launcher(self.launches), Ok)?;
        let time = timed(fixture, count, |fixture| {
            launch(&fixture.queue)?;
            if self.wait_for_each { fixture.finish() } else { Ok(()) }
        });
        fixture.launcher = Some(launch);
        time
    }

    /// The kernel writes no bytes, so this only checks whether the queue has failed.
    fn check<S: Side>(&self, fixture: &mut Fixture<'_, S>, _: &mut Vec<u8>) -> Result<()> {
        fixture.finish()
    }
}
