//! A count of a lane's operations.

use std::sync::Arc;

use ur_core::{Result, adapter};

use crate::lane::Lane;

#[derive(Clone)]
pub(crate) struct Event {
    pub(crate) lane: Arc<Lane>,
    pub(crate) count: u64,
}

// SAFETY: a lane counts an operation as done only after its last part has returned.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        if self.lane.has_done(self.count) {
            self.lane.outcome(self.count).map(|()| true)
        } else {
            Ok(false)
        }
    }

    fn wait(&self) -> Result<()> {
        self.lane.wait(self.count);
        self.lane.outcome(self.count)
    }
}
