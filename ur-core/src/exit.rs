//! The end of the process. Drivers then free their memory and unload their code, while other threads
//! run on. So `exit` first gives the runtime's own threads a moment to finish with them.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

/// A thread may be waiting for work that never ends.
const GRACE: Duration = Duration::from_secs(1);

static AT_WORK: AtomicUsize = AtomicUsize::new(0);
/// Whether a driver may have added an exit handler since ours, and so would have that run first.
static IS_OVERTAKEN: AtomicBool = AtomicBool::new(false);

pub(crate) fn note_new_device() {
    IS_OVERTAKEN.store(true, Relaxed);
}

/// Lives while a thread of the runtime has work with a driver.
#[derive(Debug)]
pub(crate) struct AtWork(());

impl AtWork {
    pub(crate) fn new() -> Self {
        if IS_OVERTAKEN.load(Relaxed) && IS_OVERTAKEN.swap(false, Relaxed) {
            ur_system::at_exit(outwait);
        }
        AT_WORK.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for AtWork {
    fn drop(&mut self) {
        AT_WORK.fetch_sub(1, Release);
    }
}

extern "C" fn outwait() {
    static START: OnceLock<Instant> = OnceLock::new();
    let start = START.get_or_init(Instant::now);
    while AT_WORK.load(Acquire) > 0 && start.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(1));
    }
}
