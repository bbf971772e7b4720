//! One GPU: its description, and the factory of its memory, queues and programs. Listing a device
//! creates no context; the first call that needs one does.

use std::any::Any;
use std::ffi::CStr;
use std::sync::Arc;

use ur_core::adapter::{self, Lazy, Memory, MemoryKind};
use ur_core::native::{NativeDevice, Ownership};
use ur_core::{Architecture, DeviceInfo, DeviceKind, Error, ErrorKind, Features, Result, Source};
use ur_cuda_sys::{self as sys, CUdevice, CUdevice_attribute};

use crate::context::Context;
use crate::driver::call;
use crate::event::Event;
use crate::graph::Recorder;
use crate::memory::Mem;
use crate::nvrtc::{self, Compiler};
use crate::program::Program;
use crate::queue::Queue;

/// The driver returns from a pageable write of up to this size without waiting for the device. It
/// blocks in larger ones, and in every pageable read.
const LARGEST_PAGEABLE_WRITE: u64 = 64 << 10;
/// The target of our own PTX, and of the PTX that WGSL compiles to.
const OLDEST_ARCHITECTURE: u32 = 50;
/// `CU_STREAM_PER_THREAD`.
const PER_THREAD_STREAM: u64 = 2;

pub(crate) struct Device {
    handle: CUdevice,
    info: DeviceInfo,
    /// The compute capability, such as 90 for `sm_90`.
    architecture: u32,
    compiler: Option<Compiler>,
    /// Created at first use, as that takes a good part of a second and hundreds of MiB.
    context: Lazy<Arc<Context>>,
}

pub(crate) fn attribute_of(device: CUdevice, attribute: CUdevice_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the pointer is to a local.
    unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value as u32)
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
        let attribute = |attribute| attribute_of(handle, attribute);
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        let mut info = DeviceInfo::new(name, DeviceKind::Gpu, memory_bytes as u64);
        info.driver = format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        info.compute_units = attribute(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let integrated = attribute(sys::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        info.features = Features::SHARED_MEMORY
            | Features::ADDRESSES
            | Features::PROFILING
            | Features::PTX
            | Features::LOCAL_ARGUMENTS
            | Features::F16
            | Features::F64
            | Features::INT64
            | Features::INT64_ATOMICS
            | Features::SUBGROUPS;
        info.features.set(Features::UNIFIED_MEMORY, integrated);
        let limits = &mut info.limits;
        limits.binding_bytes = limits.buffer_bytes;
        limits.group_items = attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        limits.group_size = [
            attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ];
        limits.groups = [
            attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ];
        limits.local_bytes = attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            .max(attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?)
            .into();
        limits.subgroup_size = Some(attribute(sys::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?);
        let architecture = 10 * attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if architecture < OLDEST_ARCHITECTURE {
            let reason = format!("{} is older than sm_{OLDEST_ARCHITECTURE}", info.name);
            return Err(Error::new(ErrorKind::Unsupported, reason));
        }
        info.architecture = Architecture::nvidia(architecture);
        let compiler = Compiler::find(version / 1000, architecture);
        info.features.set(Features::CUDA_C, compiler.is_some());
        info.features.set(Features::DEVICE_ENQUEUE, nvrtc::device_runtime().is_some());
        Ok(Self { handle, info, architecture, compiler, context: Lazy::new() })
    }

    fn context(&self) -> Result<&Arc<Context>> {
        self.context.get_or_try_init(|| Context::retain(self.handle, &self.info).map(Arc::new))
    }
}

// SAFETY: allocations are the driver's own, host ones have a pointer, and all hold the context.
unsafe impl adapter::Device for Device {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn details(&self) -> Result<adapter::Details> {
        crate::details::describe(self.handle, &self.info, self.architecture)
    }

    fn allocate(&self, size: u64, kind: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        Ok(Arc::new(Mem::new(self.context()?, size as usize, kind.placement)?))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Queue::new(self.context()?)?))
    }

    fn takes_caller_memory(&self, copy: &adapter::Copy<'_>) -> bool {
        matches!((copy.source, copy.target), (Memory::Caller(_), Memory::Mem(mem)) if mem.host_pointer().is_none())
            && copy.shape.is_linear()
            && copy.shape.extent.width <= LARGEST_PAGEABLE_WRITE
    }

    fn copies_from(&self, other: &dyn adapter::Device) -> bool {
        (other as &dyn Any).is::<Self>()
    }

    fn build(&self, source: &Source<'_>) -> Result<Arc<dyn adapter::Program>> {
        Ok(Arc::new(Program::build(self.context()?, self.compiler.as_ref(), source)?))
    }

    fn create_profiling_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        self.create_queue()
    }

    fn record_graph(&self) -> Result<Option<Box<dyn adapter::Recorder>>> {
        Ok(Some(Box::new(Recorder::new(self.context()?)?)))
    }

    fn native(&self) -> Result<NativeDevice> {
        Ok(NativeDevice::new(0, self.handle as u64, self.context()?.handle as u64))
    }

    unsafe fn size_of_buffer(&self, handle: u64) -> Result<u64> {
        // SAFETY: the caller guarantees that `handle` points into a live allocation of this device.
        unsafe { Mem::size_from(self.context()?, handle) }
    }

    unsafe fn adopt_buffer(
        &self,
        handle: u64,
        _: u64,
        ownership: Ownership,
    ) -> Result<Arc<dyn adapter::Mem>> {
        Ok(Arc::new(Mem::adopt(self.context()?, handle, ownership)))
    }

    unsafe fn adopt_queue(
        &self,
        handle: u64,
        ownership: Ownership,
    ) -> Result<Box<dyn adapter::Queue>> {
        if handle == PER_THREAD_STREAM {
            let reason =
                "the per-thread stream cannot be adopted: it is a different stream on each thread";
            return Err(Error::new(ErrorKind::InvalidValue, reason));
        }
        Ok(Box::new(Queue::adopt(self.context()?, handle as _, ownership)))
    }

    unsafe fn adopt_event(
        &self,
        handle: u64,
        _: u64,
        ownership: Ownership,
    ) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event::adopt(self.context()?, handle as _, ownership)))
    }
}
