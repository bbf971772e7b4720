//! An event, as the number of its stream's operations that come before it.

use std::sync::Arc;
use std::task::Waker;

use ur_core::{Result, adapter};

use crate::stream::{Follower, Stream};

#[derive(Clone)]
pub(crate) struct Event {
    pub(crate) stream: Arc<Stream>,
    pub(crate) count: u64,
}

// SAFETY: a stream counts an operation as done only after its last part has returned.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        if self.stream.has_done(self.count) {
            self.stream.outcome(self.count).map(|()| true)
        } else {
            Ok(false)
        }
    }

    fn wait(&self) -> Result<()> {
        self.stream.wait(self.count);
        self.stream.outcome(self.count)
    }

    fn notify(&self, waker: &Waker) -> bool {
        self.stream.add_follower(self.count, Follower::Waker(waker.clone()))
    }
}
