//! One physical device: what it has, and whether that is enough.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk;
use ur_core::adapter::{self, Lazy, Placement};
use ur_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Features, Result};

use crate::context::Context;
use crate::driver::Instance;
use crate::heap::{MemoryTypes, Purpose};
use crate::memory::Mem;
use crate::queue::Queue;

/// Vulkan has no portable count of compute units. This many keeps any GPU's fills wide enough.
const GPU_COMPUTE_UNITS: u32 = 128;

/// What the adapter needs to know of a physical device.
#[derive(Clone)]
pub(crate) struct Hardware {
    pub(crate) instance: Arc<Instance>,
    pub(crate) handle: vk::PhysicalDevice,
    pub(crate) info: DeviceInfo,
    pub(crate) limits: vk::PhysicalDeviceLimits,
    pub(crate) memory: MemoryTypes,
    /// The queue family to use, and how many queues it has.
    pub(crate) family: (u32, u32),
}

pub(crate) struct Device {
    hardware: Hardware,
    context: Lazy<Arc<Context>>,
}

fn text(name: Result<&CStr, impl Sized>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

impl Device {
    /// The error says what the device lacks.
    pub(crate) fn new(instance: &Arc<Instance>, handle: vk::PhysicalDevice) -> Result<Self> {
        let api = &instance.native;
        // SAFETY: the handle is this instance's.
        let basic = unsafe { api.get_physical_device_properties(handle) };
        let name = text(basic.device_name_as_c_str());
        let lacks = |what| Err(Error::new(ErrorKind::Unsupported, format!("{name} lacks {what}")));
        if basic.api_version < vk::API_VERSION_1_2 {
            return lacks("Vulkan 1.2");
        }
        let mut features = vk::PhysicalDeviceVulkan12Features::default();
        let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Properties::default().max_buffer_size(u64::MAX);
        let mut all =
            vk::PhysicalDeviceProperties2::default().push_next(&mut v11).push_next(&mut v12);
        if basic.api_version >= vk::API_VERSION_1_3 {
            all = all.push_next(&mut v13);
        }
        // SAFETY: as above, and the device's version has each structure of the chains.
        let (memory, families) = unsafe {
            api.get_physical_device_properties2(handle, &mut all);
            let chain = &mut vk::PhysicalDeviceFeatures2::default().push_next(&mut features);
            api.get_physical_device_features2(handle, chain);
            (
                api.get_physical_device_memory_properties(handle),
                api.get_physical_device_queue_family_properties(handle),
            )
        };
        let needs = [
            (features.timeline_semaphore, "the feature timelineSemaphore"),
            (features.buffer_device_address, "the feature bufferDeviceAddress"),
            (features.storage_buffer8_bit_access, "the feature storageBuffer8BitAccess"),
        ];
        if let Some((_, missing)) = needs.into_iter().find(|(has, _)| *has == vk::FALSE) {
            return lacks(missing);
        }
        let Some(family) = compute_family(&families) else { return lacks("a compute queue") };

        let (kind, unified) = match basic.device_type {
            vk::PhysicalDeviceType::CPU => (DeviceKind::Cpu, true),
            vk::PhysicalDeviceType::INTEGRATED_GPU => (DeviceKind::Gpu, true),
            vk::PhysicalDeviceType::OTHER => (DeviceKind::Accelerator, false),
            _ => (DeviceKind::Gpu, false),
        };
        let memory = MemoryTypes::new(memory, unified);
        let mut info = DeviceInfo::new(name, kind, memory.device_bytes());
        let (driver, version) = (v12.driver_name_as_c_str(), v12.driver_info_as_c_str());
        info.driver = format!("{} {}", text(driver), text(version));
        info.compute_units = match kind {
            DeviceKind::Cpu => std::thread::available_parallelism().map_or(1, |n| n.get() as u32),
            _ => GPU_COMPUTE_UNITS,
        };
        info.limits.buffer_bytes =
            info.memory_bytes.min(v11.max_memory_allocation_size).min(v13.max_buffer_size);
        info.features.set(Features::UNIFIED_MEMORY, unified);
        info.features.set(Features::DIRECT_MAP, memory.is_direct());
        let (instance, limits) = (Arc::clone(instance), basic.limits);
        let hardware = Hardware { instance, handle, info, limits, memory, family };
        Ok(Self { hardware, context: Lazy::new() })
    }

    fn context(&self) -> Result<&Arc<Context>> {
        self.context.get_or_try_init(|| Context::new(self.hardware.clone()).map(Arc::new))
    }
}

/// A family that leaves graphics to others if there is one, and then the one with the most queues.
fn compute_family(families: &[vk::QueueFamilyProperties]) -> Option<(u32, u32)> {
    let has = |family: &vk::QueueFamilyProperties, flag| family.queue_flags.contains(flag);
    (0..)
        .zip(families)
        .filter(|(_, family)| has(family, vk::QueueFlags::COMPUTE))
        .max_by_key(|(_, family)| (!has(family, vk::QueueFlags::GRAPHICS), family.queue_count))
        .map(|(index, family)| (index, family.queue_count))
}

// SAFETY: each allocation is a range of its own, mapped where it must be, and holds the context.
unsafe impl adapter::Device for Device {
    fn info(&self) -> DeviceInfo {
        self.hardware.info.clone()
    }

    fn allocate(&self, size: u64, placement: Placement) -> Result<Arc<dyn adapter::Mem>> {
        let purpose = if placement == Placement::Host { Purpose::Staging } else { Purpose::Device };
        Ok(Arc::new(Mem::new(self.context()?, size, purpose)?))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Queue::new(self.context()?)?))
    }
}
