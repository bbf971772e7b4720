//! The `vulkan` backend, for Vulkan 1.2 and later. It reaches GPUs that have no compute driver
//! installed. The loader is opened at run time.
//!
//! ```
//! match ur_core::Device::from_adapter(&ur_vulkan::Vulkan::new()) {
//!     Ok(devices) => println!("{devices:?}"),
//!     Err(reason) => println!("no Vulkan here: {reason}"),
//! }
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `driver`, `device`, `features`, `details` | the instance, and what each physical device offers |
//! | `context`, `semaphore` | the logical device, and the objects that live as long as it does |
//! | `memory`, `heap` | buffers, and the blocks of memory that they are suballocated from |
//! | `transfer`, `kernel` | turn fills, copies and launches into an `operation` each |
//! | `reflect`, `pipeline` | read a shader's interface, and compile it |
//! | `batch`, `hazards`, `descriptors` | record operations into one command buffer, with barriers |
//! | `queue`, `stream`, `event`, `timestamp` | submit batches in order, and learn when they end |
//! | `submit_thread`, `run_time` | decide when to submit, and how much one batch may hold |
//! | `graph` | operations that are recorded once and replayed |

mod architecture;
mod batch;
mod context;
mod descriptors;
mod details;
mod device;
mod driver;
mod error;
mod event;
mod exit;
mod features;
mod graph;
mod hazards;
mod heap;
mod kernel;
mod memory;
mod operation;
mod pipeline;
mod queue;
mod reflect;
mod run_time;
mod semaphore;
mod stream;
mod submit_thread;
mod timestamp;
mod transfer;

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use ur_core::{Result, adapter};

const NAME: &str = "vulkan";

/// The Vulkan adapter. Its devices are numbered in the loader's order.
///
/// ```
/// use ur_core::adapter::Adapter;
///
/// assert_eq!(ur_vulkan::Vulkan::new().name(), "vulkan");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Vulkan {
    entry_point: Option<vk::PFN_vkGetInstanceProcAddr>,
}

impl Vulkan {
    /// Creates the adapter. It loads nothing until it is asked for its devices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates an adapter that reaches Vulkan through this function and not the system's loader, for
    /// a driver that the program links or loads itself.
    ///
    /// # Safety
    ///
    /// `get_instance_proc_addr` is a `vkGetInstanceProcAddr`, and stays loaded for as long as any
    /// object made through the adapter lives.
    pub unsafe fn with_entry_point(get_instance_proc_addr: NonNull<c_void>) -> Self {
        // SAFETY: the caller guarantees that the pointer is a `vkGetInstanceProcAddr`.
        let function = unsafe {
            std::mem::transmute::<NonNull<c_void>, vk::PFN_vkGetInstanceProcAddr>(
                get_instance_proc_addr,
            )
        };
        Self { entry_point: Some(function) }
    }
}

impl adapter::Adapter for Vulkan {
    fn name(&self) -> &'static str {
        NAME
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        let instance = Arc::new(driver::Instance::new(self.entry_point)?);
        let handles = instance.devices()?.into_iter();
        adapter::usable(handles.map(|handle| device::Device::new(&instance, handle)))
    }
}
