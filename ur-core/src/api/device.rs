//! A device, as programs hold it.

use std::fmt;
use std::sync::Arc;

use crate::adapter::Adapter;
use crate::engine::memory;
use crate::threads::{exit, gate};
use crate::types::error::Result;
use crate::types::info::{DeviceId, DeviceInfo};

/// Something that runs commands. Clones are the same device, and compare equal.
///
/// ```
/// let devices = ur_core::Device::from_adapter(&ur_host::Host::new().device_count(2))?;
/// assert_eq!(devices[1].id().to_string(), "host:1");
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(pub(crate) Arc<memory::Device>);

impl Device {
    /// The devices of an adapter of your own. Each call makes new devices, which share no memory or
    /// queues with those of another call.
    ///
    /// # Errors
    ///
    /// Fails with the adapter's reason if it has no device.
    pub fn from_adapter(adapter: &dyn Adapter) -> Result<Vec<Self>> {
        gate::check_not_forked()?;
        // Before, for an exit while the driver loads, and after, to get ahead of its own handlers.
        exit::register(exit::After::Loading);
        let _inside = gate::enter();
        // SAFETY: only the core gets the adapter's devices.
        let natives = unsafe { adapter.devices() }?.into_iter().enumerate();
        exit::register(exit::After::Loading);
        let id = |index| DeviceId { backend: adapter.name(), index };
        Ok(natives.map(|(index, native)| Self(memory::Device::new(id(index), native))).collect())
    }

    /// The device's name in `UR_BACKEND`.
    pub fn id(&self) -> DeviceId {
        self.0.id()
    }

    /// The device's description, limits and features.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Gives the driver back the pooled memory that no buffer or unfinished command uses, so that
    /// other libraries can have it. The runtime does this itself before it runs out.
    pub fn trim(&self) {
        if !gate::is_forked() {
            self.0.heap.trim();
            self.0.driver.staging_pool.trim();
        }
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id(), self.0.info.name)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
