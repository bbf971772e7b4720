//! The `cuda` backend. It needs NVIDIA's driver at run time, and no toolkit to build or to run.
//!
//! It works in each device's primary context, as CUDA's runtime API does, so other CUDA libraries
//! in the process see the same memory. Any thread may call it.
//!
//! ```
//! match ur_core::Device::from_adapter(&ur_cuda::Cuda::new()) {
//!     Ok(devices) => println!("{devices:?}"),
//!     Err(reason) => println!("no CUDA here: {reason}"),
//! }
//! ```
//!
//! `driver` loads the library, and `context` makes a device current on a thread. `transfer` chooses
//! between the driver's calls and our own kernels, and `wait` finds out when work has ended.

mod context;
mod details;
mod device;
mod driver;
mod error;
mod event;
mod graph;
mod kernel;
mod memory;
mod nvrtc;
mod program;
mod queue;
mod transfer;
mod wait;

use std::sync::Arc;

use ur_core::{Result, adapter};

const NAME: &str = "cuda";

/// The CUDA adapter. A device's index is its CUDA ordinal.
///
/// ```
/// use ur_core::adapter::Adapter;
///
/// assert_eq!(ur_cuda::Cuda::new().name(), "cuda");
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Cuda;

impl Cuda {
    /// Creates the adapter. It loads nothing until it is asked for its devices.
    pub fn new() -> Self {
        Self
    }
}

impl adapter::Adapter for Cuda {
    fn name(&self) -> &'static str {
        NAME
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        let count = driver::initialise()?;
        adapter::usable((0..count).map(device::Device::new))
    }
}
