//! An adapter's device, with what all of its queues share: pools of memory, its clock, and whether
//! it is lost.

mod clock;
mod pool;

use std::hint::cold_path;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use clock::Clock;
pub(crate) use pool::{Block, Pool};

use crate::adapter::{self, KernelInfo};
use crate::threads::gate::Guarded;
use crate::threads::sync::Mutex;
use crate::types::convention::{Convention, Indirect};
use crate::types::error::{Error, ErrorKind, Result};
use crate::types::info::{DeviceId, DeviceInfo};
use crate::types::memory::{MemoryKind, Placement};

/// An adapter's allocation.
pub(crate) type Mem = Guarded<Arc<dyn adapter::Mem>>;
/// An adapter's event. It can be recorded again only while it is not shared.
pub(crate) type DriverEvent = Arc<Guarded<Box<dyn adapter::Event>>>;

/// A kernel on one device.
#[derive(Clone)]
pub(crate) struct DriverKernel {
    pub(crate) name: String,
    pub(crate) label: Option<Arc<str>>,
    pub(crate) native: Guarded<Arc<dyn adapter::Kernel>>,
    /// Its parameters are those that a caller gives, so a report is not among them.
    pub(crate) info: KernelInfo,
    /// None for a native kernel.
    pub(crate) convention: Option<Arc<Convention>>,
    /// The device's limit on the groups of one command.
    pub(crate) most_groups: [u64; 3],
}

impl DriverKernel {
    /// How it takes its grid from a buffer, if it does.
    #[inline]
    pub(crate) fn indirect(&self) -> Option<&Indirect> {
        self.convention.as_ref()?.indirect.as_ref()
    }
}

pub(crate) struct Driver {
    pub(crate) id: DeviceId,
    pub(crate) native: Guarded<Arc<dyn adapter::Device>>,
    pub(crate) device_pool: Arc<Pool>,
    pub(crate) staging_pool: Arc<Pool>,
    /// The bytes of the device's own memory that its pools have allocated.
    pub(crate) allocated: Arc<AtomicU64>,
    clock: Mutex<Clock>,
    lost: OnceLock<Error>,
}

impl Driver {
    pub(crate) fn new(
        id: DeviceId,
        native: Guarded<Arc<dyn adapter::Device>>,
        info: &DeviceInfo,
    ) -> Self {
        let staging =
            MemoryKind { placement: Placement::Host, staging: true, ..MemoryKind::default() };
        let allocated = Arc::default();
        Self {
            id,
            device_pool: Pool::new(&native, info, MemoryKind::default(), &allocated),
            staging_pool: Pool::new(&native, info, staging, &allocated),
            allocated,
            clock: Mutex::default(),
            native,
            lost: OnceLock::new(),
        }
    }

    #[inline]
    pub(crate) fn check_alive(&self) -> Result<()> {
        let Some(error) = self.lost.get() else { return Ok(()) };
        cold_path();
        Err(error.clone())
    }

    /// Marks the device as lost if this error of its adapter says so.
    #[cold]
    pub(crate) fn note(&self, error: &Error) {
        if error.kind() == ErrorKind::DeviceLost {
            self.lost.get_or_init(|| error.clone());
        }
    }
}
