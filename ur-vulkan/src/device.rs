//! One physical device: what it offers, and whether that is enough for the adapter.
//!
//! Listing devices only queries them. The logical device is created when the core first asks for
//! memory, a queue or a program.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk::{self, Handle};
use ur_core::adapter::{self, Lazy, MemoryKind};
use ur_core::native::{NativeDevice, Ownership};
use ur_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Features, Placement, Result, Source};

use crate::architecture;
use crate::context::Context;
use crate::driver::Instance;
use crate::error::Check;
use crate::event::AdoptedEvent;
use crate::features::{self, EnabledFeatures};
use crate::graph::Graph;
use crate::heap::{MemoryTypes, Purpose};
use crate::kernel::Program;
use crate::memory::Mem;
use crate::pipeline::SubgroupControl;
use crate::queue::Queue;
use crate::semaphore::TimelinePoint;

/// Vulkan has no portable count of compute units. This many keeps any GPU's fills wide enough.
const GPU_COMPUTE_UNITS: u32 = 128;

/// What the adapter needs to know of a physical device.
#[derive(Clone)]
pub(crate) struct PhysicalDevice {
    pub(crate) instance: Arc<Instance>,
    pub(crate) handle: vk::PhysicalDevice,
    pub(crate) info: DeviceInfo,
    /// The extensions that the logical device is created with.
    pub(crate) extensions: Vec<&'static CStr>,
    pub(crate) features: EnabledFeatures,
    pub(crate) subgroup_control: SubgroupControl,
    pub(crate) limits: vk::PhysicalDeviceLimits,
    pub(crate) memory: MemoryTypes,
    /// The family of all the queues that the adapter uses.
    pub(crate) family: QueueFamily,
    /// Whether the driver is MoltenVK, which has the quirks `resident buffers` and `bytewise copies`.
    pub(crate) is_molten_vk: bool,
    /// Whether the driver is Mesa's for Apple's GPUs, which has the quirk `many exits`.
    pub(crate) is_apple_mesa: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct QueueFamily {
    pub(crate) index: u32,
    pub(crate) properties: vk::QueueFamilyProperties,
}

pub(crate) struct Device {
    physical: PhysicalDevice,
    context: Lazy<Arc<Context>>,
}

fn text(name: Result<&CStr, impl Sized>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

impl Device {
    /// Fails if the adapter cannot use the device, with an error that says what it lacks.
    pub(crate) fn new(instance: &Arc<Instance>, handle: vk::PhysicalDevice) -> Result<Self> {
        let api = &instance.native;
        // SAFETY: the handle is this instance's.
        let basic = unsafe { api.get_physical_device_properties(handle) };
        let name = text(basic.device_name_as_c_str());
        let lacks = |what| Err(Error::new(ErrorKind::Unsupported, format!("{name} lacks {what}")));
        if basic.api_version < vk::API_VERSION_1_2 {
            return lacks("Vulkan 1.2");
        }
        let has_vulkan_1_3 = basic.api_version >= vk::API_VERSION_1_3;
        // SAFETY: the handle is this instance's.
        let offered = unsafe { api.enumerate_device_extension_properties(handle) };
        let offered = offered.check("vkEnumerateDeviceExtensionProperties")?;
        let extensions = features::extensions(&offered, basic.api_version);
        // SAFETY: the handle is this instance's, and the version and the extensions are the device's.
        let features =
            unsafe { EnabledFeatures::query(api, handle, basic.api_version, &extensions) };

        let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Properties::default().max_buffer_size(u64::MAX);
        let mut subgroup_limits = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let mut matrices = vk::PhysicalDeviceCooperativeMatrixPropertiesKHR::default();
        let mut all =
            vk::PhysicalDeviceProperties2::default().push_next(&mut v11).push_next(&mut v12);
        if has_vulkan_1_3 {
            all = all.push_next(&mut v13);
        }
        if features.subgroup_control.is_some() {
            all = all.push_next(&mut subgroup_limits);
        }
        if features.has_matrices() {
            all = all.push_next(&mut matrices);
        }
        // SAFETY: the handle is this instance's, and the device knows each structure of the chains.
        let (memory, families) = unsafe {
            api.get_physical_device_properties2(handle, &mut all);
            (
                api.get_physical_device_memory_properties(handle),
                api.get_physical_device_queue_family_properties(handle),
            )
        };
        if let Some(missing) = features.missing() {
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
            DeviceKind::Cpu => {
                std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
            }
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
        info.features |= features.for_shaders(v11.subgroup_supported_operations);
        info.features.set(Features::PROFILING, family.properties.timestamp_valid_bits > 0);
        info.features.set(Features::UNIFIED_MEMORY, unified);
        info.features.set(Features::DIRECT_MAP, memory.is_direct());
        let mut shapes = Vec::new();
        if matrices.cooperative_matrix_supported_stages.contains(vk::ShaderStageFlags::COMPUTE) {
            // SAFETY: only a device with the extension was asked for those stages.
            shapes = unsafe { architecture::matrix_shapes(instance, handle) }?;
        }
        info.architecture = architecture::describe(&basic, &v12, &features, shapes);
        let (instance, limits) = (Arc::clone(instance), basic.limits);
        let subgroup_features = features.subgroup_control.unwrap_or_default();
        let subgroup_control =
            SubgroupControl::new(v11.subgroup_size, subgroup_features, subgroup_limits);
        if info.features.contains(Features::SUBGROUPS) {
            info.limits.subgroup_size = subgroup_control.fixed_size(info.limits.group_items);
        }
        let physical = PhysicalDevice {
            instance,
            handle,
            info,
            extensions,
            features,
            subgroup_control,
            limits,
            memory,
            family,
            is_molten_vk: v12.driver_id == vk::DriverId::MOLTENVK,
            is_apple_mesa: v12.driver_id == vk::DriverId::MESA_AGXV,
        };
        Ok(Self { physical, context: Lazy::new() })
    }

    fn context(&self) -> Result<&Arc<Context>> {
        self.context.get_or_try_init(|| {
            let context = Arc::new(Context::new(self.physical.clone())?);
            if self.physical.info.kind == DeviceKind::Cpu {
                crate::exit::finish_at_exit(&context);
            }
            Ok(context)
        })
    }
}

/// Chooses a compute family: one without graphics if there is one, and then the one with the most
/// queues.
fn compute_family(families: &[vk::QueueFamilyProperties]) -> Option<QueueFamily> {
    let has = |family: &vk::QueueFamilyProperties, flag| family.queue_flags.contains(flag);
    (0..)
        .zip(families)
        .filter(|(_, family)| has(family, vk::QueueFlags::COMPUTE))
        .max_by_key(|(_, family)| (!has(family, vk::QueueFlags::GRAPHICS), family.queue_count))
        .map(|(index, &properties)| QueueFamily { index, properties })
}

// SAFETY: each allocation is a range of its own, mapped where it must be, and holds the context.
unsafe impl adapter::Device for Device {
    fn info(&self) -> DeviceInfo {
        self.physical.info.clone()
    }

    fn details(&self) -> Result<adapter::Details> {
        Ok(crate::details::describe(&self.physical))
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
        let PhysicalDevice { instance, handle, .. } = &self.physical;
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
        // SAFETY: the caller guarantees that the handle is a bound buffer of this device, with the
        // usage for addresses.
        Ok(Arc::new(unsafe { Mem::adopt(self.context()?, Handle::from_raw(handle), ownership) }))
    }

    unsafe fn adopt_event(
        &self,
        handle: u64,
        value: u64,
        ownership: Ownership,
    ) -> Result<Box<dyn adapter::Event>> {
        let point = TimelinePoint { semaphore: Handle::from_raw(handle), value };
        Ok(Box::new(AdoptedEvent { context: Arc::clone(self.context()?), point, ownership }))
    }
}
