//! The `host` backend: commands run on the CPU's own threads, so every program runs on every machine.
//!
//! ```
//! use ur_core::{Context, Device};
//!
//! let devices = Device::from_adapter(&ur_host::Host::new().device_count(2))?;
//! let context = Context::new(&devices)?;
//! let buffer = context.buffer::<u8>(3)?;
//! context.queue_on(&devices[0])?.fill(&buffer, 7)?;
//! assert_eq!(context.queue_on(&devices[1])?.read_vec(&buffer)?, [7, 7, 7]);
//! # Ok::<(), ur_core::Error>(())
//! ```
//!
//! A `queue` turns commands into `work`, such as that of `transfer`, and puts them on its `stream`, whose
//! front operation the core's pool of workers shares in parts.

mod device;
mod event;
mod memory;
mod queue;
mod stream;
mod transfer;
mod work;

use std::env;
use std::sync::Arc;

use ur_core::{Error, ErrorKind, Result, adapter};

const MOST_DEVICES: usize = 1024;

/// The adapter.
///
/// ```
/// let devices = ur_core::Device::from_adapter(&ur_host::Host::new().device_count(3))?;
/// assert_eq!(devices.len(), 3);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Host {
    device_count: Option<usize>,
}

impl Host {
    /// An adapter with as many devices as `UR_HOST_DEVICES` says, or one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Offers this many devices, from 1 to 1,024. Each has its own memory; they share the cores.
    #[must_use]
    pub fn device_count(mut self, count: usize) -> Self {
        self.device_count = Some(count);
        self
    }

    fn checked_count(&self) -> Result<usize> {
        let (name, text) = match self.device_count {
            Some(count) => ("the device count", count.to_string()),
            None => {
                let value = env::var_os("UR_HOST_DEVICES").unwrap_or_default();
                ("UR_HOST_DEVICES", value.to_string_lossy().trim().to_owned())
            }
        };
        let count = if text.is_empty() { Some(1) } else { text.parse().ok() };
        count.filter(|count| (1..=MOST_DEVICES).contains(count)).ok_or_else(|| {
            let message =
                format!("{name} is {text:?}, but must be a number from 1 to {MOST_DEVICES}");
            Error::new(ErrorKind::InvalidValue, message)
        })
    }
}

impl adapter::Adapter for Host {
    fn name(&self) -> &'static str {
        "host"
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        let count = self.checked_count()?;
        let device = device::Device::new();
        Ok((0..count).map(|_| Arc::new(device.clone()) as _).collect())
    }
}
