//! One device's OpenCL context, and what its queues share: our kernels, the on-device queue and the
//! flushing thread. Each device has a context of its own, which is created at its first use.

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicUsize;

use cl3::command_queue::{self, create_command_queue_with_properties};
use cl3::info_type::InfoType;
use opencl3::device::Device;
use ur_core::adapter::Lazy;
use ur_core::{Error, ErrorKind, Result};
use ur_system::preserving_handlers;

use crate::error::Failed;
use crate::flush::Flusher;
use crate::owned;
use crate::transfer::{self, Routes};

pub(crate) struct Context {
    /// The first field, so that its thread has ended before anything else is released.
    pub(crate) flusher: Flusher,
    pub(crate) routes: Routes,
    pub(crate) device: Device,
    /// The number of live allocations of shared virtual memory.
    pub(crate) virtual_count: AtomicUsize,
    /// Our kernels, built at their first use.
    program: Lazy<owned::Program>,
    /// The default queue of kernels that launch others.
    device_queue: Lazy<owned::Queue>,
    pub(crate) native: owned::Context,
}

impl Context {
    pub(crate) fn new(device: Device, routes: Routes) -> Result<Self> {
        let create = || cl3::context::create_context(&[device.id()], null(), None, null_mut());
        let native = preserving_handlers(create);
        Ok(Self {
            flusher: Flusher::default(),
            routes,
            device,
            virtual_count: 0.into(),
            program: Lazy::new(),
            device_queue: Lazy::new(),
            native: owned::Context::new(native.failed("clCreateContext")?),
        })
    }

    /// An in-order queue, through the call that every version of OpenCL has.
    pub(crate) fn create_queue(&self, properties: u64) -> Result<owned::Queue> {
        // Deprecated only where another crate turns on cl3's features for later versions.
        #[allow(deprecated)]
        // SAFETY: the device is the context's.
        let queue = unsafe {
            command_queue::create_command_queue(self.native.get(), self.device.id(), properties)
        };
        queue.map(owned::Queue::new).failed("clCreateCommandQueue")
    }

    /// The device must have the feature: PoCL 3.1 ends the process if it is asked for such a queue.
    pub(crate) fn ensure_device_queue(&self) -> Result<()> {
        let create = || {
            let size = self.device.queue_on_device_max_size().failed("clGetDeviceInfo")?;
            let flags = command_queue::CL_QUEUE_ON_DEVICE
                | command_queue::CL_QUEUE_ON_DEVICE_DEFAULT
                | command_queue::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
                | command_queue::CL_QUEUE_PROFILING_ENABLE;
            let [flags_key, size_key] =
                [command_queue::CL_QUEUE_PROPERTIES, command_queue::CL_QUEUE_SIZE].map(u64::from);
            let properties = [flags_key, flags, size_key, u64::from(size as u32), 0];
            let (context, device) = (self.native.get(), self.device.id());
            // SAFETY: the device is the context's, and the list ends in a zero.
            unsafe { create_command_queue_with_properties(context, device, properties.as_ptr()) }
                .map(owned::Queue::new)
                .failed("clCreateCommandQueueWithProperties")
        };
        self.device_queue.get_or_try_init(create).map(drop)
    }

    /// Fails unless `owner`, the context of an object that is being adopted, is this one.
    pub(crate) fn check_owns(&self, what: &str, owner: InfoType) -> Result<()> {
        if owner.to_ptr() == self.native.get() as isize {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::InvalidValue,
            format!("the {what} is of another cl_context than the device's"),
        ))
    }

    pub(crate) fn create_kernel(&self, name: &CStr) -> Result<owned::Kernel> {
        self.program.get_or_try_init(|| transfer::build(self))?.kernel(name)
    }
}
