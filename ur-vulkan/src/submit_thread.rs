//! The one thread of a device that submits for its busy streams.
//!
//! A stream whose earlier work is still running schedules itself here, so that the commands which are
//! recorded meanwhile share one submission. The thread only polls and never waits in the driver, so
//! one stream's long kernel does not hold up another stream.

use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use ur_core::adapter::{Background, lock, pause_if_exiting};

use crate::stream::Stream;

/// The pause after a submission. It lets commands gather when the device runs them faster than the
/// host records them.
const SHORTEST_PAUSE: Duration = Duration::from_micros(30);
/// The longest pause between two polls.
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// The pause grows to this fraction of the time since a stream was last ready.
const BACK_OFF_DIVISOR: u32 = 16;
/// One run of the job ends after this time, so that the end of the process never waits long for it.
const LONGEST_RUN: Duration = Duration::from_millis(100);

pub(crate) struct SubmitThread(Arc<Shared>);

struct Shared {
    /// This value itself, with which a run of the job asks for the next.
    this: Weak<Self>,
    background: Background,
    /// Streams that were scheduled since the thread last looked. Producers take only this lock.
    scheduled: Mutex<Vec<Arc<Stream>>>,
    /// Streams that the thread is polling. It holds this lock while it uses any of them.
    polled: Mutex<Vec<Arc<Stream>>>,
}

impl SubmitThread {
    /// Starts no thread until a stream is scheduled.
    pub(crate) fn new() -> Self {
        Self(Arc::new_cyclic(|this| Shared {
            this: Weak::clone(this),
            background: Background::default(),
            scheduled: Mutex::default(),
            polled: Mutex::default(),
        }))
    }

    /// Has the thread call [`Stream::submit_if_ready`] until that succeeds.
    pub(crate) fn schedule(&self, stream: &Arc<Stream>) {
        lock(&self.0.scheduled).push(Arc::clone(stream));
        self.0.background.call(&self.0, Shared::run);
    }

    /// Makes the thread let go of a stream. Its queue calls this when it is dropped, so the thread
    /// never holds the last reference to a stream, and never destroys a device behind its user's back.
    pub(crate) fn forget(&self, stream: &Arc<Stream>) {
        let mut polled = lock(&self.0.polled);
        polled.retain(|other| !Arc::ptr_eq(other, stream));
        lock(&self.0.scheduled).retain(|other| !Arc::ptr_eq(other, stream));
    }
}

impl Drop for SubmitThread {
    fn drop(&mut self) {
        // The thread holds `Shared`, so it would otherwise stay until it had been idle for a while.
        self.0.background.dismiss();
    }
}

impl Shared {
    fn run(&self) {
        let start = Instant::now();
        let mut last_ready = start;
        while start.elapsed() < LONGEST_RUN {
            let mut polled = lock(&self.polled);
            polled.append(&mut lock(&self.scheduled));
            let before = polled.len();
            polled.retain(|stream| !stream.submit_if_ready());
            let left = polled.len();
            drop(polled);
            if left < before {
                last_ready = Instant::now();
            }
            let pause = last_ready.elapsed() / BACK_OFF_DIVISOR;
            thread::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
            pause_if_exiting();
            if left == 0 {
                return;
            }
        }
        if let Some(this) = self.this.upgrade() {
            self.background.call(&this, Self::run);
        }
    }
}
