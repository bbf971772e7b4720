//! What all the timelines of one device share.

use std::sync::{Arc, OnceLock};

use crate::adapter::{self, Fill, MAX_PATTERN, Placement};
use crate::memory::Pool;
use crate::{DeviceInfo, Error, ErrorKind, Result};

pub(crate) struct Driver {
    pub(crate) native: Arc<dyn adapter::Device>,
    pub(crate) device_pool: Arc<Pool>,
    pub(crate) staging_pool: Arc<Pool>,
    lost: OnceLock<Error>,
}

impl Driver {
    pub(crate) fn new(native: Arc<dyn adapter::Device>, info: &DeviceInfo) -> Self {
        Self {
            device_pool: Pool::new(&native, info, Placement::Device),
            staging_pool: Pool::new(&native, info, Placement::Host),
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
