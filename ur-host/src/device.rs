//! The CPU as a device.

use std::any::Any;
use std::sync::Arc;

use ur_core::adapter::{self, Code, MemoryKind, Workers};
use ur_core::{DeviceInfo, DeviceKind, Features, Instructions, Result, Source};
use ur_system::machine;

use crate::memory::Mem;
use crate::queue::Queue;

#[derive(Clone)]
pub(crate) struct Device {
    info: DeviceInfo,
}

impl Device {
    pub(crate) fn new() -> Self {
        let name = machine::processor_name();
        let name = if name.is_empty() { "CPU".to_owned() } else { name };
        let memory_bytes = machine::memory_bytes().unwrap_or(isize::MAX as u64);
        let mut info = DeviceInfo::new(name, DeviceKind::Cpu, memory_bytes);
        info.driver = concat!("ur-host ", env!("CARGO_PKG_VERSION")).to_owned();
        info.compute_units = Workers::cores() as u32;
        info.features = Features::UNIFIED_MEMORY
            | Features::DIRECT_MAP
            | Features::SHARED_MEMORY
            | Features::ADDRESSES
            | Features::PROFILING
            | Features::DEVICE_ENQUEUE
            | Features::CLOSURES
            | Features::LOCAL_ARGUMENTS
            | Features::F16
            | Features::F64
            | Features::INT64
            | Features::INT64_ATOMICS
            | Features::SUBGROUPS;
        adapter::allow_closures(&mut info.limits);
        info.architecture.instructions.set(Instructions::FMA, machine::has_fma());
        Self { info }
    }
}

// SAFETY: every allocation is a heap block of its own, with a host pointer.
unsafe impl adapter::Device for Device {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn details(&self) -> Result<adapter::Details> {
        let mut details = adapter::Details::new(&self.info);
        details.set_floats([
            adapter::Floats::empty(),
            adapter::Floats::FULL,
            adapter::Floats::FULL,
        ]);
        (details.has_process_addresses, details.has_wide_atomics) = (true, true);
        // Only memory limits a closure's arguments.
        (details.parameter_bytes, details.constant_bytes) =
            (self.info.memory_bytes, self.info.memory_bytes);
        details.constant_arguments = u32::MAX;
        details.version = env!("CARGO_PKG_VERSION").into();
        let platform = &mut details.platform;
        (platform.name, platform.vendor) = ("Host".into(), "Unified Runtime for Rust".into());
        platform.version = details.version.clone();
        Ok(details)
    }

    fn allocate(&self, size: u64, _: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        Ok(Arc::new(Mem::new(size)?))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Queue::new()))
    }

    fn takes_caller_memory(&self, _: &adapter::Copy<'_>) -> bool {
        true
    }

    fn copies_from(&self, other: &dyn adapter::Device) -> bool {
        (other as &dyn Any).is::<Self>()
    }

    fn build(&self, source: &Source<'_>) -> Result<Arc<dyn adapter::Program>> {
        match source.code() {
            Code::Closures(kernels) => Ok(Arc::new(kernels.to_vec())),
            _ => Err(adapter::lacks("compiler")),
        }
    }

    fn create_profiling_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        self.create_queue()
    }

    unsafe fn import(&self, start: *mut u8, _: u64) -> Option<Arc<dyn adapter::Mem>> {
        Some(Arc::new(Mem::borrowed(start)?))
    }
}
