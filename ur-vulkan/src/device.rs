//! One physical device: what it has, and whether that is enough.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk::{self, Handle};
use ur_core::adapter::{self, Lazy, MemoryKind};
use ur_core::native::{NativeDevice, Ownership};
use ur_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Features, Placement, Result, Source};

use crate::context::Context;
use crate::driver::Instance;
use crate::event::{Foreign, Semaphore};
use crate::features::Enabled;
use crate::graph::Graph;
use crate::heap::{MemoryTypes, Purpose};
use crate::kernel::Program;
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
    pub(crate) enabled: Enabled,
    pub(crate) limits: vk::PhysicalDeviceLimits,
    pub(crate) memory: MemoryTypes,
    /// The queue family to use, by its number.
    pub(crate) family: (u32, vk::QueueFamilyProperties),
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
        let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Properties::default().max_buffer_size(u64::MAX);
        let mut all =
            vk::PhysicalDeviceProperties2::default().push_next(&mut v11).push_next(&mut v12);
        if basic.api_version >= vk::API_VERSION_1_3 {
            all = all.push_next(&mut v13);
        }
        // SAFETY: as above, and the device's version has each structure of the chains.
        let (enabled, memory, families) = unsafe {
            api.get_physical_device_properties2(handle, &mut all);
            (
                Enabled::query(api, handle),
                api.get_physical_device_memory_properties(handle),
                api.get_physical_device_queue_family_properties(handle),
            )
        };
        if let Some(missing) = enabled.missing() {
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
        let (limits, has) = (&mut info.limits, &basic.limits);
        limits.binding_bytes = limits.buffer_bytes.min(has.max_storage_buffer_range.into());
        limits.slice_alignment =
            has.min_storage_buffer_offset_alignment.max(has.min_uniform_buffer_offset_alignment);
        (limits.group_items, limits.group_size) =
            (has.max_compute_work_group_invocations, has.max_compute_work_group_size);
        (limits.groups, limits.local_bytes) =
            (has.max_compute_work_group_count, has.max_compute_shared_memory_size.into());
        info.features = Features::SHARED_MEMORY | Features::ADDRESSES | Features::VULKAN_SPIRV;
        info.features |= enabled.of_shaders(v11.subgroup_supported_operations);
        info.features.set(Features::PROFILING, family.1.timestamp_valid_bits > 0);
        info.features.set(Features::UNIFIED_MEMORY, unified);
        info.features.set(Features::DIRECT_MAP, memory.is_direct());
        let (instance, limits) = (Arc::clone(instance), basic.limits);
        let hardware = Hardware { instance, handle, info, enabled, limits, memory, family };
        Ok(Self { hardware, context: Lazy::new() })
    }

    fn context(&self) -> Result<&Arc<Context>> {
        self.context.get_or_try_init(|| Context::new(self.hardware.clone()).map(Arc::new))
    }
}

/// A family that leaves graphics to others if there is one, and then the one with the most queues.
fn compute_family(
    families: &[vk::QueueFamilyProperties],
) -> Option<(u32, vk::QueueFamilyProperties)> {
    let has = |family: &vk::QueueFamilyProperties, flag| family.queue_flags.contains(flag);
    (0..)
        .zip(families)
        .filter(|(_, family)| has(family, vk::QueueFlags::COMPUTE))
        .max_by_key(|(_, family)| (!has(family, vk::QueueFlags::GRAPHICS), family.queue_count))
        .map(|(index, family)| (index, *family))
}

// SAFETY: each allocation is a range of its own, mapped where it must be, and holds the context.
unsafe impl adapter::Device for Device {
    fn info(&self) -> DeviceInfo {
        self.hardware.info.clone()
    }

    fn details(&self) -> Result<adapter::Details> {
        Ok(crate::details::describe(&self.hardware))
    }

    fn allocate(&self, size: u64, kind: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        let purpose = match kind.placement {
            _ if kind.staging => Purpose::Staging,
            Placement::Device => Purpose::Device,
            Placement::Host => Purpose::Host,
            _ => Purpose::Shared,
        };
        Ok(Arc::new(Mem::new(self.context()?, size, purpose)?))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Queue::new(self.context()?)?))
    }

    fn build(&self, source: &Source<'_>) -> Result<Arc<dyn adapter::Program>> {
        Ok(Arc::new(Program::build(self.context()?, source)?))
    }

    fn create_profiling_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        self.create_queue()
    }

    fn record_graph(&self) -> Result<Option<Box<dyn adapter::Recorder>>> {
        Ok(Some(Box::new(Graph::new(self.context()?)?)))
    }

    fn native(&self) -> Result<NativeDevice> {
        let Hardware { instance, handle, .. } = &self.hardware;
        Ok(NativeDevice::new(
            instance.native.handle().as_raw(),
            handle.as_raw(),
            self.context()?.native.handle().as_raw(),
        ))
    }

    unsafe fn adopt_buffer(
        &self,
        handle: u64,
        _: u64,
        ownership: Ownership,
    ) -> Result<Arc<dyn adapter::Mem>> {
        // SAFETY: the caller's promise is the same.
        Ok(Arc::new(unsafe { Mem::adopt(self.context()?, Handle::from_raw(handle), ownership) }))
    }

    unsafe fn adopt_event(
        &self,
        handle: u64,
        value: u64,
        ownership: Ownership,
    ) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Foreign(
            Semaphore::adopt(self.context()?, Handle::from_raw(handle), ownership),
            value,
        )))
    }
}
