//! What a stream has its threads do, in parts that they share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use ur_core::Result;
use ur_core::adapter::{self, HostLaunch, Reading};

use crate::transfer::Transfer;

/// Enough parts for each core to even out groups that take different times.
const PARTS_PER_CORE: u64 = 8;

#[derive(Clone)]
#[expect(
    clippy::large_enum_variant,
    reason = "boxing a transfer would cost each command an allocation"
)]
pub(crate) enum Work {
    Transfer(Transfer),
    Launch { launch: Arc<HostLaunch>, groups_per_part: u64 },
    Stamp(Stamp),
}

impl Work {
    pub(crate) fn launch(launch: HostLaunch, cores: usize) -> Self {
        let groups_per_part = launch.groups().div_ceil(cores as u64 * PARTS_PER_CORE);
        Self::Launch { launch: Arc::new(launch), groups_per_part }
    }

    pub(crate) fn parts(&self) -> u64 {
        match self {
            Self::Transfer(transfer) => transfer.parts(),
            Self::Launch { launch, groups_per_part: step } => launch.groups().div_ceil(*step),
            Self::Stamp(_) => 1,
        }
    }

    /// # Safety
    ///
    /// The command still has its memory, and each part is run once.
    pub(crate) unsafe fn run(&self, part: u64) -> Result<()> {
        match self {
            Self::Transfer(transfer) => transfer.run(part),
            Self::Launch { launch, groups_per_part: step } => {
                // SAFETY: the caller guarantees that the launch has its memory and this part runs once.
                return unsafe {
                    launch.run(part * step..launch.groups().min((part + 1).saturating_mul(*step)))
                };
            }
            Self::Stamp(stamp) => stamp.take_time(),
        }
        Ok(())
    }
}

/// Nanoseconds from a second before the first call, so that no time near it is 0.
pub(crate) fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    1_000_000_000 + START.elapsed().as_nanos() as u64
}

#[derive(Clone, Default)]
pub(crate) struct Stamp(Arc<Times>);

#[derive(Default)]
struct Times {
    reached: AtomicU64,
    /// When the launch before the timestamp ended without its children, or 0.
    parent_end: AtomicU64,
}

impl Stamp {
    pub(crate) fn take_time(&self) {
        self.0.reached.store(now(), Relaxed);
    }

    pub(crate) fn set_parent_end(&self, time: u64) {
        self.0.parent_end.store(time, Relaxed);
    }
}

impl adapter::Stamp for Stamp {
    fn read(&self) -> Result<Reading> {
        Ok(Reading::nanoseconds(self.0.reached.load(Relaxed)))
    }

    fn parent_end(&self) -> Option<Reading> {
        Some(self.0.parent_end.load(Relaxed)).filter(|&time| time != 0).map(Reading::nanoseconds)
    }
}
