//! The `level_zero` backend, for Intel's GPUs. The loader is opened at run time.
//!
//! **It has not run on Intel hardware.** It is tested on a strict driver of this project's own, and
//! on Intel's driver in simulation. `ur conform --backend level_zero` checks it on a real GPU.
//!
//! ```
//! match ur_core::Device::from_adapter(&ur_levelzero::LevelZero::new()) {
//!     Ok(devices) => println!("{devices:?}"),
//!     Err(reason) => println!("no Level Zero here: {reason}"),
//! }
//! ```
//!
//! Each device has a `context` of its own, and each `queue` is an immediate command list.
//! `transfer` keeps fills and copies within the specification's limits.

mod context;
mod details;
mod device;
mod driver;
mod error;
mod event;
mod kernel;
mod memory;
mod queue;
mod transfer;

use std::sync::Arc;

use ur_core::{Result, adapter};

const NAME: &str = "level_zero";

/// The adapter. Devices are numbered across all drivers, in the loader's order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LevelZero;

impl LevelZero {
    /// The adapter. It loads nothing until it is asked for its devices.
    pub fn new() -> Self {
        Self
    }
}

impl adapter::Adapter for LevelZero {
    fn name(&self) -> &'static str {
        NAME
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        let found = driver::devices()?.into_iter();
        adapter::usable(found.map(|found| found.and_then(device::Device::new)))
    }
}
