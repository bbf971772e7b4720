//! One device's OpenCL context, and what is made once in it.

use opencl3::command_queue::CommandQueue;
use opencl3::device::Device;
use opencl3::kernel::Kernel;
use opencl3::program::Program;
use ur_core::Result;
use ur_core::adapter::Lazy;

use crate::error::Failed;
use crate::transfer::{self, Routes};

pub(crate) struct Context {
    pub(crate) routes: Routes,
    pub(crate) device: Device,
    /// Our kernels, built at their first use.
    program: Lazy<Program>,
    pub(crate) native: opencl3::context::Context,
}

impl Context {
    pub(crate) fn new(device: Device, routes: Routes) -> Result<Self> {
        let native = opencl3::context::Context::from_device(&device).failed("clCreateContext")?;
        Ok(Self { routes, device, program: Lazy::new(), native })
    }

    /// An in-order queue, through the call that every version of OpenCL has.
    pub(crate) fn create_queue(&self) -> Result<CommandQueue> {
        // Deprecated only where another crate turns on opencl3's features for later versions.
        #[allow(deprecated)]
        CommandQueue::create_default(&self.native, 0).failed("clCreateCommandQueue")
    }

    pub(crate) fn create_kernel(&self, name: &str) -> Result<Kernel> {
        let program = self.program.get_or_try_init(|| transfer::build(&self.native))?;
        Kernel::create(program, name).failed("clCreateKernel")
    }
}
