//! One GPU.

use std::any::Any;
use std::ffi::CStr;
use std::sync::Arc;

use cudarc::driver::sys::{CUdevice, CUdevice_attribute as Attribute};
use ur_core::adapter::{self, Lazy, Memory, Placement};
use ur_core::{DeviceInfo, DeviceKind, Features, Result};

use crate::context::Context;
use crate::driver::call;
use crate::memory::Mem;
use crate::queue::Queue;

/// The driver returns from a pageable write of up to this size without waiting for the device. It
/// blocks in larger ones, and in every pageable read.
const LARGEST_PAGEABLE_WRITE: u64 = 64 << 10;

pub(crate) struct Device {
    handle: CUdevice,
    info: DeviceInfo,
    /// Made at first use, as it takes a good part of a second and hundreds of MiB.
    context: Lazy<Arc<Context>>,
}

impl Device {
    pub(crate) fn new(ordinal: i32) -> Result<Self> {
        let (mut handle, mut version, mut memory_bytes) = (0, 0, 0);
        let mut name = [0u8; 256];
        // SAFETY: every pointer is to a local, and the name's last byte stays zero.
        unsafe {
            call!(cuDeviceGet(&mut handle, ordinal))?;
            call!(cuDriverGetVersion(&mut version))?;
            call!(cuDeviceTotalMem_v2(&mut memory_bytes, handle))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, handle))?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the pointer is to a local.
            unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, handle)) }
                .map(|()| value as u32)
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let mut info = DeviceInfo::new(name, DeviceKind::Gpu, memory_bytes as u64);
        info.driver = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        info.compute_units = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let integrated = attribute(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        info.features.set(Features::UNIFIED_MEMORY, integrated);
        Ok(Self { handle, info, context: Lazy::new() })
    }

    fn context(&self) -> Result<&Arc<Context>> {
        self.context
            .get_or_try_init(|| Context::retain(self.handle, self.info.compute_units).map(Arc::new))
    }
}

// SAFETY: allocations are the driver's own, host ones have a pointer, and all hold the context.
unsafe impl adapter::Device for Device {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn allocate(&self, size: u64, placement: Placement) -> Result<Arc<dyn adapter::Mem>> {
        Ok(Arc::new(Mem::new(self.context()?, size as usize, placement)?))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Queue::new(self.context()?)?))
    }

    fn takes_caller_memory(&self, copy: &adapter::Copy<'_>) -> bool {
        matches!(copy.source, Memory::Caller(_))
            && copy.shape.is_linear()
            && copy.shape.extent.width <= LARGEST_PAGEABLE_WRITE
    }

    fn copies_from(&self, other: &dyn adapter::Device) -> bool {
        (other as &dyn Any).is::<Self>()
    }
}
