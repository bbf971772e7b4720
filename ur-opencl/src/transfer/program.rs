//! Our fill and rect kernels, built from the core's source in OpenCL C's dialect. The context builds the
//! program at first use, and each queue creates its own kernel objects from it.

use std::ptr;
use std::sync::Mutex;

use cl3::kernel::{CL_KERNEL_WORK_GROUP_SIZE, get_kernel_work_group_info};
use cl3::types::cl_mem;
use ur_core::Result;
use ur_core::adapter::kernels::{Launch, NAMES, SOURCE};
use ur_core::adapter::{Code, lock};

use crate::context::Context;
use crate::driver::call;
use crate::error::Failed;
use crate::owned::{Kernel, Program};
use crate::queue::Queue;

pub(crate) fn build(context: &Context) -> Result<Program> {
    // Some drivers print warnings on the process's standard error.
    Program::build(context, Code::OpenClC(&[include_str!("dialect.cl"), SOURCE].concat()), "-w")
}

/// A queue's own kernel objects, since setting an argument is the one OpenCL call that threads
/// cannot share.
#[derive(Default)]
pub(crate) struct Kernels(Mutex<Option<Built>>);

pub(super) struct Built {
    kernels: Vec<Kernel>,
    /// The largest group in which all of them run.
    pub(super) largest_group: u32,
}

impl Kernels {
    pub(super) fn with<T>(
        &self,
        queue: &Queue,
        body: impl FnOnce(&Built) -> Result<T>,
    ) -> Result<T> {
        body(match &mut *lock(&self.0) {
            Some(built) => built,
            empty => empty.insert(Built::new(queue)?),
        })
    }
}

impl Built {
    fn new(queue: &Queue) -> Result<Self> {
        let device = queue.context.device;
        let sizes = device.max_work_item_sizes().failed("clGetDeviceInfo")?;
        let mut largest_group = sizes.first().copied().unwrap_or(1);
        let mut kernels = Vec::new();
        for name in NAMES {
            let kernel = queue.context.create_kernel(name)?;
            let size =
                get_kernel_work_group_info(kernel.get(), device.id(), CL_KERNEL_WORK_GROUP_SIZE);
            largest_group = largest_group.min(size.failed("clGetKernelWorkGroupInfo")?.to_size());
            kernels.push(kernel);
        }
        Ok(Self { kernels, largest_group: largest_group.try_into().unwrap_or(u32::MAX) })
    }

    /// # Safety
    ///
    /// `buffers` are the allocations that `launch` was planned for, in the kernel's order.
    pub(super) unsafe fn launch(
        &self,
        queue: &Queue,
        buffers: &[cl_mem],
        launch: Launch<'_>,
    ) -> Result<()> {
        let (kernel, parameters) = (self.kernels[launch.kernel].get(), launch.parameters);
        let group = launch.group_size as usize;
        let items = launch.groups as usize * group;
        // SAFETY: the arguments are the kernel's, and the driver copies each during its call.
        unsafe {
            for (index, buffer) in (0..).zip(buffers) {
                call!(clSetKernelArg(
                    kernel,
                    index,
                    size_of::<cl_mem>(),
                    ptr::from_ref(buffer).cast()
                ))?;
            }
            call!(clSetKernelArg(
                kernel,
                buffers.len() as u32,
                parameters.len(),
                parameters.as_ptr().cast()
            ))?;
            let (none, items, group) = (ptr::null(), &raw const items, &raw const group);
            queue.enqueue(|queue, event| {
                call!(clEnqueueNDRangeKernel(
                    queue,
                    kernel,
                    1,
                    none,
                    items,
                    group,
                    0,
                    ptr::null(),
                    event
                ))
            })
        }
    }
}
