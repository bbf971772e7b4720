//! A logical device, and what is made once in it.

use std::sync::{Arc, Mutex};

use ash::vk;
use ur_core::Result;

use crate::device::Hardware;
use crate::driver;
use crate::error::Failed;
use crate::features::Enabled;
use crate::heap::Heap;
use crate::transfer::Pipelines;

/// Enough for transfers and kernels to overlap. On NVIDIA each adds 20 ms to start-up.
const MOST_QUEUES: u32 = 3;

pub(crate) struct Context {
    pub(crate) native: ash::Device,
    pub(crate) hardware: Hardware,
    pub(crate) heap: Heap,
    pub(crate) pipelines: Pipelines,
    queues: Vec<Arc<Mutex<vk::Queue>>>,
}

impl Context {
    pub(crate) fn new(hardware: Hardware) -> Result<Self> {
        let (family, count) = (hardware.family.0, hardware.family.1.queue_count.min(MOST_QUEUES));
        let priorities = &[0.5; MOST_QUEUES as usize][..count as usize];
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(priorities)];
        let Enabled { v10, mut v11, mut v12 } = hardware.enabled;
        let info =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&v10);
        let mut info = info.push_next(&mut v11).push_next(&mut v12);
        // A device that offers this must be made with it.
        let (api, subset) = (&hardware.instance.native, ash::khr::portability_subset::NAME);
        let names = [subset.as_ptr()];
        // SAFETY: the handle is this instance's.
        let offered = unsafe { api.enumerate_device_extension_properties(hardware.handle) };
        if driver::lists(&offered.failed("vkEnumerateDeviceExtensionProperties")?, subset) {
            info = info.enabled_extension_names(&names);
        }
        // SAFETY: the device has these features and this many queues.
        let native =
            unsafe { api.create_device(hardware.handle, &info, None) }.failed("vkCreateDevice")?;
        // SAFETY: the queues were asked for above.
        let queue = |index| Arc::new(Mutex::new(unsafe { native.get_device_queue(family, index) }));
        let queues = (0..count).map(queue).collect();
        Ok(Self {
            native,
            hardware,
            heap: Heap::default(),
            pipelines: Pipelines::default(),
            queues,
        })
    }

    /// The device's queue that the fewest lanes use.
    pub(crate) fn share_queue(&self) -> Arc<Mutex<vk::Queue>> {
        let least_used = self.queues.iter().min_by_key(|queue| Arc::strong_count(queue));
        Arc::clone(least_used.expect("a family has at least one queue"))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: all memory and lanes hold this value, so nothing else of the device is left.
        unsafe {
            self.pipelines.destroy(&self.native);
            self.native.destroy_device(None);
        }
    }
}
