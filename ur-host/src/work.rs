//! What a lane has its threads do, in parts that they share.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use ur_core::Result;
use ur_core::adapter::{self, HostLaunch, Reading};

use crate::transfer::Transfer;

/// Enough parts for each core to even out groups that take different times.
const PARTS_FOR_A_CORE: u64 = 8;

#[derive(Clone)]
#[expect(
    clippy::large_enum_variant,
    reason = "boxing a transfer would cost each command an allocation"
)]
pub(crate) enum Work {
    Transfer(Transfer),
    /// A launch, and the groups in each of its parts.
    Launch(Arc<HostLaunch>, u64),
    Stamp(Stamp),
}

impl Work {
    pub(crate) fn launch(launch: HostLaunch, cores: usize) -> Self {
        let step = launch.groups().div_ceil(cores as u64 * PARTS_FOR_A_CORE);
        Self::Launch(Arc::new(launch), step)
    }

    pub(crate) fn parts(&self) -> u64 {
        match self {
            Self::Transfer(transfer) => transfer.parts(),
            Self::Launch(launch, step) => launch.groups().div_ceil(*step),
            Self::Stamp(_) => 1,
        }
    }

    /// # Safety
    ///
    /// The command still has its memory, and each part is run once.
    pub(crate) unsafe fn run(&self, part: u64) -> Result<()> {
        match self {
            Self::Transfer(transfer) => transfer.run(part),
            Self::Launch(launch, step) => {
                // SAFETY: the caller's promise is the same.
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

/// A time, and that at which the launch before it ended without its children, or 0.
#[derive(Clone, Default)]
pub(crate) struct Stamp(Arc<[AtomicU64; 2]>);

impl Stamp {
    pub(crate) fn take_time(&self) {
        self.0[0].store(now(), Relaxed);
    }

    pub(crate) fn set_parent_end(&self, time: u64) {
        self.0[1].store(time, Relaxed);
    }
}

impl adapter::Stamp for Stamp {
    fn read(&self) -> Result<Reading> {
        Ok(Reading::nanoseconds(self.0[0].load(Relaxed)))
    }

    fn parent_end(&self) -> Option<Reading> {
        Some(self.0[1].load(Relaxed)).filter(|&time| time != 0).map(Reading::nanoseconds)
    }
}
