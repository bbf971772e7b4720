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
//! | Module | Job |
//! |---|---|
//! | `driver`, `device`, `details` | the loader, and what each device offers |
//! | `context`, `memory`, `event` | one context for each device, with its allocations and events |
//! | `queue`, `list` | an in-order queue, made of immediate command lists |
//! | `program`, `owned` | modules, and the handles that other code may have too |
//! | `transfer`, `kernel` | append fills and copies within the specification's limits, and launches |

mod context;
mod details;
mod device;
mod driver;
mod error;
mod event;
mod kernel;
mod list;
mod memory;
mod owned;
mod program;
mod queue;
mod transfer;

use std::sync::Arc;

use ur_core::{Result, adapter};

const NAME: &str = "level_zero";

/// The Level Zero adapter. Its devices are numbered across all drivers, in the loader's order.
///
/// ```
/// use ur_core::adapter::Adapter;
///
/// assert_eq!(ur_levelzero::LevelZero::new().name(), "level_zero");
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LevelZero;

impl LevelZero {
    /// Creates the adapter. It loads nothing until it is asked for its devices.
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
        adapter::usable(found.map(|handles| handles.and_then(device::Device::new)))
    }
}
