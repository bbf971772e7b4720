//! One OpenCL device.

use std::sync::Arc;

use opencl3::device::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU};
use opencl3::error_codes::ClError;
use ur_core::adapter::{self, Lazy, Placement};
use ur_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Features, Result};

use crate::context::Context;
use crate::error::Failed;
use crate::memory::Mem;
use crate::queue::Queue;
use crate::transfer::Routes;

pub(crate) struct Device {
    native: opencl3::device::Device,
    info: DeviceInfo,
    routes: Routes,
    context: Lazy<Arc<Context>>,
}

impl Device {
    pub(crate) fn new(
        native: opencl3::device::Device,
        tuned_for: Option<DeviceKind>,
    ) -> Result<Self> {
        let device = Self::query(native, tuned_for).failed("clGetDeviceInfo")?;
        match shortcoming(native).failed("clGetDeviceInfo")? {
            Some(what) => {
                Err(Error::new(ErrorKind::Unsupported, format!("{} {what}", device.info.name)))
            }
            None => Ok(device),
        }
    }

    fn query(
        native: opencl3::device::Device,
        tuned_for: Option<DeviceKind>,
    ) -> Result<Self, ClError> {
        let kind = match native.dev_type()? {
            bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
            bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
            _ => DeviceKind::Accelerator,
        };
        let platform = opencl3::platform::Platform::new(native.platform()?).name()?;
        let mut info = DeviceInfo::new(native.name()?.trim(), kind, native.global_mem_size()?);
        info.driver = format!("{platform} {}", native.driver_version()?);
        info.compute_units = native.max_compute_units()?;
        info.limits.buffer_bytes = native.max_mem_alloc_size()?.min(info.memory_bytes);
        // OpenCL 2.0 deprecated this query, so a driver may not answer it.
        let unified = native.host_unified_memory().unwrap_or(false) || kind == DeviceKind::Cpu;
        info.features.set(Features::UNIFIED_MEMORY, unified);
        let routes = Routes::new(tuned_for.unwrap_or(kind), &platform, info.compute_units);
        Ok(Self { native, info, routes, context: Lazy::new() })
    }

    fn context(&self) -> Result<&Arc<Context>> {
        self.context.get_or_try_init(|| Context::new(self.native, self.routes).map(Arc::new))
    }
}

/// Why the adapter cannot work with the device, if so.
fn shortcoming(native: opencl3::device::Device) -> Result<Option<&'static str>, ClError> {
    let version = native.version()?;
    let ancient = version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1");
    let shortcomings = [
        (ancient, "is older than OpenCL 1.2"),
        (!native.compiler_available()?, "has no compiler"),
        (!native.endian_little()?, "is big-endian"),
    ];
    Ok(shortcomings.into_iter().find_map(|(applies, what)| applies.then_some(what)))
}

// SAFETY: each allocation is a buffer of its own, host ones stay mapped, and OpenCL's objects keep
// their context alive.
unsafe impl adapter::Device for Device {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn allocate(&self, size: u64, placement: Placement) -> Result<Arc<dyn adapter::Mem>> {
        let context = self.context()?;
        Ok(Arc::new(match placement {
            Placement::Host => Mem::mapped(context, size as usize)?,
            _ => Mem::new(context, size as usize, self.info.kind)?,
        }))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Queue::new(Arc::clone(self.context()?))?))
    }

    /// OpenCL leaves it undefined what happens when two queues write one buffer at once, even in
    /// different places, and its sub-buffers cannot nest.
    fn shares_allocations(&self) -> bool {
        false
    }

    fn takes_caller_memory(&self, copy: &adapter::Copy<'_>) -> bool {
        self.routes.takes_caller_memory(copy)
    }
}
