//! One device's OpenCL context, and what is made once in it.

use std::sync::atomic::AtomicUsize;

use opencl3::command_queue::{self, CommandQueue};
use opencl3::device::Device;
use opencl3::kernel::Kernel;
use opencl3::program::Program;
use opencl3::types::cl_context;
use ur_core::adapter::Lazy;
use ur_core::{Error, ErrorKind, Result};

use crate::error::Failed;
use crate::transfer::{self, Routes};

pub(crate) struct Context {
    pub(crate) routes: Routes,
    pub(crate) device: Device,
    /// The live allocations of shared virtual memory.
    pub(crate) virtual_count: AtomicUsize,
    /// Our kernels, built at their first use.
    program: Lazy<Program>,
    /// The default queue of kernels that launch others.
    device_queue: Lazy<CommandQueue>,
    pub(crate) native: opencl3::context::Context,
}

impl Context {
    pub(crate) fn new(device: Device, routes: Routes) -> Result<Self> {
        let native = opencl3::context::Context::from_device(&device).failed("clCreateContext")?;
        Ok(Self {
            routes,
            device,
            virtual_count: 0.into(),
            program: Lazy::new(),
            device_queue: Lazy::new(),
            native,
        })
    }

    /// An in-order queue, through the call that every version of OpenCL has.
    pub(crate) fn create_queue(&self, properties: u64) -> Result<CommandQueue> {
        // Deprecated only where another crate turns on opencl3's features for later versions.
        #[allow(deprecated)]
        CommandQueue::create_default(&self.native, properties).failed("clCreateCommandQueue")
    }

    /// The device must have the feature: PoCL 3.1 ends the process if it is asked for such a queue.
    pub(crate) fn ensure_device_queue(&self) -> Result<()> {
        let create = || {
            let size = self.device.queue_on_device_max_size().failed("clGetDeviceInfo")?;
            let properties = command_queue::CL_QUEUE_ON_DEVICE
                | command_queue::CL_QUEUE_ON_DEVICE_DEFAULT
                | command_queue::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
                | command_queue::CL_QUEUE_PROFILING_ENABLE;
            CommandQueue::create_default_with_properties(&self.native, properties, size as u32)
                .failed("clCreateCommandQueueWithProperties")
        };
        self.device_queue.get_or_try_init(create).map(drop)
    }

    pub(crate) fn check_owns(&self, what: &str, owner: cl_context) -> Result<()> {
        if owner == self.native.get() {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::InvalidValue,
            format!("the {what} is of another cl_context than the device's"),
        ))
    }

    pub(crate) fn create_kernel(&self, name: &str) -> Result<Kernel> {
        let program = self.program.get_or_try_init(|| transfer::build(&self.native))?;
        Kernel::create(program, name).failed("clCreateKernel")
    }
}
