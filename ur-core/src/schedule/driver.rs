//! What all the timelines of one device share.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use super::timing::Clock;
use crate::adapter::{self, Fill, MAX_PATTERN, MemoryKind};
use crate::memory::Pool;
use crate::sync::Mutex;
use crate::{DeviceId, DeviceInfo, Error, ErrorKind, Placement, Result};

pub(crate) struct Driver {
    pub(super) id: DeviceId,
    pub(crate) native: Arc<dyn adapter::Device>,
    pub(crate) device_pool: Arc<Pool>,
    pub(crate) staging_pool: Arc<Pool>,
    /// The bytes of the device's own memory that its pools hold.
    pub(crate) held: Arc<AtomicU64>,
    pub(super) clock: Mutex<Clock>,
    lost: OnceLock<Error>,
}

impl Driver {
    pub(crate) fn new(id: DeviceId, native: Arc<dyn adapter::Device>, info: &DeviceInfo) -> Self {
        let staging =
            MemoryKind { placement: Placement::Host, staging: true, ..MemoryKind::default() };
        let held = Arc::default();
        Self {
            id,
            device_pool: Pool::new(&native, info, MemoryKind::default(), &held),
            staging_pool: Pool::new(&native, info, staging, &held),
            held,
            clock: Mutex::default(),
            native,
            lost: OnceLock::new(),
        }
    }

    /// Whether the adapter carries `fill` out itself.
    #[inline]
    pub(crate) fn takes_fill(&self, fill: &Fill<'_>) -> bool {
        fill.pattern.len() <= MAX_PATTERN && self.native.takes_fill(fill)
    }

    #[inline]
    pub(crate) fn check_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Takes note of an adapter's error, in case it says that the device is lost.
    #[cold]
    pub(crate) fn note(&self, error: &Error) {
        if error.kind() == ErrorKind::DeviceLost {
            self.lost.get_or_init(|| error.clone());
        }
    }
}
