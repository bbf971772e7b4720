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
//! A `queue` records commands into the open `batch` of its `lane`, with a barrier where `hazards`
//! finds a conflict. The lane submits batches, at once if the device is idle and otherwise through
//! a pacer. Buffers are cut from the blocks of a `heap`. `transfer` chooses between Vulkan's
//! own commands and our shaders. A user's `kernel` is bound as `reflect` finds it.

mod batch;
mod context;
mod descriptors;
mod details;
mod device;
mod driver;
mod error;
mod event;
mod features;
mod graph;
mod hazards;
mod heap;
mod kernel;
mod lane;
mod memory;
mod queue;
mod reflect;
mod stamp;
mod transfer;

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use ur_core::{Result, adapter};

const NAME: &str = "vulkan";

/// The adapter. Devices are numbered in the loader's order.
#[derive(Clone, Debug, Default)]
pub struct Vulkan {
    entry_point: Option<vk::PFN_vkGetInstanceProcAddr>,
}

impl Vulkan {
    /// The adapter. It loads nothing until it is asked for its devices.
    pub fn new() -> Self {
        Self::default()
    }

    /// An adapter that reaches Vulkan through this function and not the system's loader, for a
    /// driver that the program links or loads itself.
    ///
    /// # Safety
    ///
    /// `get_instance_proc_addr` is a `vkGetInstanceProcAddr`, and stays loaded for as long as any
    /// object made through the adapter lives.
    pub unsafe fn with_entry_point(get_instance_proc_addr: NonNull<c_void>) -> Self {
        // SAFETY: the caller vouches for the function's type.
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
