//! One Level Zero device: what it offers, and whether that is enough for the adapter.
//!
//! Listing devices only queries them. The context is created when the core first asks for memory, a
//! queue or a program.

use std::ffi::CStr;
use std::sync::Arc;

use level_zero_sys as ze;
use ur_core::adapter::{self, Lazy, MemoryKind};
use ur_core::native::{NativeDevice, Ownership};
use ur_core::{
    DeviceInfo, DeviceKind, Error, ErrorKind, Features, Instructions, Placement, Result, Source,
};

use crate::context::Context;
use crate::driver::{Handles, call, enumerate};
use crate::event::Event;
use crate::memory::Mem;
use crate::program::Program;
use crate::queue::Queue;
use crate::transfer;

/// The group of engines on which queues run.
#[derive(Clone, Copy)]
pub(crate) struct Engines {
    pub(crate) ordinal: u32,
    pub(crate) count: u32,
    /// The longest pattern of a fill, in bytes.
    pub(crate) longest_pattern: usize,
    /// Whether the driver knows the flag that makes a list run its commands in order.
    pub(crate) has_in_order_lists: bool,
}

/// The counter that timestamps read.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    pub(crate) valid_bits: u32,
    pub(crate) nanoseconds_per_tick: f64,
}

pub(crate) struct Device {
    handles: Handles,
    info: DeviceInfo,
    engines: Engines,
    clock: Clock,
    /// Whether the host may use a part of a shared allocation while the device uses another. If not,
    /// the driver may move all of it when the host touches it, and lose what the device writes.
    shares_concurrently: bool,
    context: Lazy<Arc<Context>>,
}

impl Device {
    /// Fails if the adapter cannot use the device, with an error that says what it lacks.
    pub(crate) fn new(handles: Handles) -> Result<Self> {
        let Handles { driver, device } = handles;
        let (mut properties, mut version) = (ze::ze_device_properties_t::default(), 0);
        let mut driver_properties = ze::ze_driver_properties_t::default();
        let mut compute = ze::ze_device_compute_properties_t::default();
        let mut modules = ze::ze_device_module_properties_t::default();
        let mut access = ze::ze_device_memory_access_properties_t::default();
        // SAFETY: the handles are the loader's, and each pointer has room for its answer.
        let (memories, groups) = unsafe {
            call!(zeDriverGetApiVersion(driver, &mut version))?;
            call!(zeDriverGetProperties(driver, &mut driver_properties))?;
            if version >= ze::ZE_API_VERSION_1_2 {
                // With this the clock's resolution is in ticks a second, not in whole nanoseconds.
                properties.stype = ze::ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
            }
            call!(zeDeviceGetProperties(device, &mut properties))?;
            call!(zeDeviceGetComputeProperties(device, &mut compute))?;
            call!(zeDeviceGetModuleProperties(device, &mut modules))?;
            call!(zeDeviceGetMemoryAccessProperties(device, &mut access))?;
            (
                enumerate(|count, out| call!(zeDeviceGetMemoryProperties(device, count, out)))?,
                enumerate(|count, out| {
                    call!(zeDeviceGetCommandQueueGroupProperties(device, count, out))
                })?,
            )
        };
        let name =
            CStr::from_bytes_until_nul(&properties.name).unwrap_or_default().to_string_lossy();
        let needed = ze::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE
            | ze::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        let suitable = (0..)
            .zip(groups)
            .find(|(_, group)| group.flags & needed == needed && group.numQueues > 0);
        let Some((ordinal, group)) = suitable else {
            let reason = format!("{name} lacks an engine that both computes and copies");
            return Err(Error::new(ErrorKind::Unsupported, reason));
        };
        let engines = Engines {
            ordinal,
            count: group.numQueues,
            longest_pattern: group.maxMemoryFillPatternSize,
            has_in_order_lists: version >= ze::ZE_API_VERSION_1_7,
        };

        let kind = match properties.r#type {
            ze::ZE_DEVICE_TYPE_GPU => DeviceKind::Gpu,
            ze::ZE_DEVICE_TYPE_CPU => DeviceKind::Cpu,
            _ => DeviceKind::Accelerator,
        };
        // An integrated GPU may list no memory of its own.
        let memory_bytes = memories.iter().map(|memory| memory.totalSize).sum::<u64>();
        let mut info = DeviceInfo::new(name, kind, memory_bytes.max(properties.maxMemAllocSize));
        // Quirk `uneven barriers`: Intel's compiler 2026.2 for CPUs, when it is given SPIR-V. Shown by
        // `wgsl/one_subgroup_passes_barriers_alone`.
        info.architecture.quirks.set(ur_core::Quirks::UNEVEN_BARRIERS, kind == DeviceKind::Cpu);
        let (major, minor, build) =
            (version >> 16, version & 0xffff, driver_properties.driverVersion);
        info.driver = format!("Level Zero {major}.{minor}, driver {build:#x}");
        info.compute_units = (properties.numSlices * properties.numSubslicesPerSlice).max(1);
        info.limits.buffer_bytes = properties.maxMemAllocSize;
        let integrated = properties.flags & ze::ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0;
        let (limits, resolution) = (&mut info.limits, properties.timerResolution as f64);
        (limits.binding_bytes, limits.group_items) =
            (limits.buffer_bytes, compute.maxTotalGroupSize);
        limits.group_size = [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ];
        limits.groups = [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ];
        limits.local_bytes = compute.maxSharedLocalMemory.into();
        let tick = if version >= ze::ZE_API_VERSION_1_2 { 1e9 / resolution } else { resolution };
        let clock = Clock { valid_bits: properties.timestampValidBits, nanoseconds_per_tick: tick };
        info.features = Features::SHARED_MEMORY | Features::ADDRESSES | Features::LOCAL_ARGUMENTS;
        if modules.spirvVersionSupported != 0 {
            info.features |=
                Features::KERNEL_SPIRV | Features::F16 | Features::INT64 | Features::SUBGROUPS;
            info.features.set(Features::F64, modules.flags & ze::ZE_DEVICE_MODULE_FLAG_FP64 != 0);
            let has = |flag| modules.flags & flag != 0;
            info.features
                .set(Features::INT64_ATOMICS, has(ze::ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS));
            let instructions = &mut info.architecture.instructions;
            instructions.set(Instructions::F16, has(ze::ZE_DEVICE_MODULE_FLAG_FP16));
            instructions.set(Instructions::FMA, modules.fp32flags & ze::ZE_DEVICE_FP_FLAG_FMA != 0);
            // Given several sizes, the driver's compiler picks one for each kernel.
            info.limits.subgroup_size =
                (compute.numSubGroupSizes == 1).then_some(compute.subGroupSizes[0]);
        }
        info.features.set(Features::PROFILING, resolution > 0.0);
        info.features.set(Features::UNIFIED_MEMORY, integrated);
        let shares_concurrently = access.sharedSingleDeviceAllocCapabilities
            & ze::ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT
            != 0;
        Ok(Self { handles, info, engines, clock, shares_concurrently, context: Lazy::new() })
    }

    fn context(&self) -> Result<&Arc<Context>> {
        self.context
            .get_or_try_init(|| Context::new(self.handles, self.engines, self.clock).map(Arc::new))
    }
}

// SAFETY: allocations are the driver's own, host ones have a pointer, and all hold the context.
unsafe impl adapter::Device for Device {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn details(&self) -> Result<adapter::Details> {
        crate::details::describe(self.handles, &self.info, self.clock)
    }

    fn allocate(&self, size: u64, mut kind: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        if kind.placement == Placement::Shared && !self.shares_concurrently {
            kind.placement = Placement::Host;
        }
        Ok(Arc::new(Mem::new(self.context()?, size as usize, kind)?))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Queue::new(self.context()?)?))
    }

    fn takes_fill(&self, fill: &adapter::Fill<'_>) -> bool {
        transfer::takes_fill(self.engines, fill)
    }

    fn build(&self, source: &Source<'_>) -> Result<Arc<dyn adapter::Program>> {
        Ok(Arc::new(Program::build(self.context()?, source)?))
    }

    fn create_profiling_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        self.create_queue()
    }

    fn native(&self) -> Result<NativeDevice> {
        let Handles { driver, device } = self.handles;
        Ok(NativeDevice::new(driver as u64, device as u64, self.context()?.handle as u64))
    }

    unsafe fn size_of_buffer(&self, handle: u64) -> Result<u64> {
        // SAFETY: the caller guarantees that the handle points into an allocation of this device.
        unsafe { Mem::size_from(self.context()?, handle as _) }
    }

    unsafe fn adopt_buffer(
        &self,
        handle: u64,
        _: u64,
        ownership: Ownership,
    ) -> Result<Arc<dyn adapter::Mem>> {
        Ok(Arc::new(Mem::adopt(self.context()?, handle as _, ownership)))
    }

    unsafe fn adopt_queue(
        &self,
        handle: u64,
        ownership: Ownership,
    ) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Queue::adopt(self.context()?, handle as _, ownership)?))
    }

    unsafe fn adopt_event(
        &self,
        handle: u64,
        _: u64,
        ownership: Ownership,
    ) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event::adopt(self.context()?, handle as _, ownership)))
    }

    unsafe fn adopt_program(
        &self,
        handle: u64,
        ownership: Ownership,
    ) -> Result<Arc<dyn adapter::Program>> {
        // SAFETY: the caller guarantees that the handle is a live module of this device.
        Ok(Arc::new(unsafe { Program::adopt(self.context()?, handle as _, ownership) }))
    }

    /// Level Zero has no query for a kernel's module.
    unsafe fn program_of_kernel(&self, _: u64) -> Result<Option<u64>> {
        Ok(None)
    }
}
