//! Programs, their kernels, and launches.

use std::ffi::c_void;
use std::ptr::{self, null, null_mut};
use std::sync::{Arc, Mutex};

use cl3::kernel::{
    CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_ADDRESS_PRIVATE, CL_KERNEL_EXEC_INFO_SVM_PTRS,
};
use opencl3::error_codes::{
    CL_INVALID_ARG_SIZE, CL_INVALID_ARG_VALUE, CL_INVALID_KERNEL_NAME, CL_INVALID_MEM_OBJECT,
    ClError,
};
use opencl3::memory::ClMem;
use opencl3::types::cl_mem;
use smallvec::SmallVec;
use ur_core::adapter::{
    self, Argument, Code, KernelInfo, Launch, Mem as _, Parameter, downcast, lock,
};
use ur_core::{Error, ErrorKind, Features, Result, Source};

use crate::context::Context;
use crate::driver::{call, route};
use crate::error::Failed;
use crate::memory::Mem;
use crate::queue::Queue;

pub(crate) struct Program {
    native: opencl3::program::Program,
    context: Arc<Context>,
}

pub(crate) struct Kernel {
    /// Its arguments are part of it, so a launch has it alone.
    native: Mutex<opencl3::kernel::Kernel>,
    info: KernelInfo,
}

/// Builds OpenCL C, SPIR-V or a binary for the context's device.
pub(crate) fn build(
    context: &opencl3::context::Context,
    code: Code<'_>,
    options: &str,
) -> Result<opencl3::program::Program> {
    use opencl3::program::Program;
    let created = match code {
        // One string, because cl3 0.13 hands the driver a list of several wrongly. A length of 0
        // would stand for a string that ends in a zero byte.
        Code::OpenClC(text) => Program::create_from_source(context, &format!("{text}\n")),
        Code::KernelSpirv(bytes) => Program::create_from_il(context, bytes),
        // SAFETY: the device is the context's.
        Code::DriverBinary(bytes) => unsafe {
            Program::create_from_binary(context, context.devices(), &[bytes])
        },
        _ => return Err(adapter::lacks("compiler for this source")),
    };
    let mut program =
        created.failed("clCreateProgram").map_err(|error| adapter::build_failure(error, ""))?;
    match program.build(context.devices(), options).failed("clBuildProgram") {
        Ok(()) => Ok(program),
        Err(error) => Err(adapter::build_failure(
            error,
            &program.get_build_log(context.default_device()).unwrap_or_default(),
        )),
    }
}

impl Program {
    pub(crate) fn build(context: &Arc<Context>, source: &Source<'_>) -> Result<Self> {
        let mut options = source.options().to_owned();
        let enqueues = source.needs().contains(Features::DEVICE_ENQUEUE);
        if enqueues {
            context.ensure_device_queue()?;
        }
        let is_text = matches!(source.code(), Code::OpenClC(_));
        if is_text && enqueues && !options.contains("-cl-std=") {
            options += " -cl-std=CL2.0";
        }
        let with =
            |option: &str| build(&context.native, source.code(), &format!("{options} {option}"));
        // Quirk `no parameters`: with this option NVIDIA's driver 580 makes PTX that it cannot assemble
        // of a kernel that has none. Shown by `kernel/one_without_arguments`.
        let native = match with(if is_text { "-cl-kernel-arg-info" } else { "" }) {
            Err(error) if error.message().contains("ptxas") => with(""),
            built => built,
        };
        Ok(Self { native: native?, context: Arc::clone(context) })
    }

    fn describe(&self, kernel: &opencl3::kernel::Kernel) -> Result<KernelInfo, ClError> {
        let device = self.context.device.id();
        let parameter = |index| match kernel.get_arg_address_qualifier(index) {
            Ok(CL_KERNEL_ARG_ADDRESS_PRIVATE) => Parameter::Value(
                kernel.get_arg_type_name(index).ok().as_deref().and_then(size_of_type),
            ),
            Ok(CL_KERNEL_ARG_ADDRESS_LOCAL) => Parameter::Local,
            Ok(_) => Parameter::Buffer,
            Err(_) => Parameter::Unknown,
        };
        let required = kernel.get_compile_work_group_size(device)?;
        let required = <[usize; 3]>::try_from(required).ok().filter(|sizes| sizes[0] != 0);
        // Quirk `always 256`: NVIDIA's 580 says that also of a kernel that it has built for a larger
        // required size. Shown by `wgsl/the_largest_workgroup`. Other drivers refuse at the launch.
        let built_for = required.map_or(0, |sizes| sizes.iter().product());
        let built_for = built_for.min(self.context.device.max_work_group_size()?);
        let largest = kernel.get_work_group_size(device)?.max(built_for);
        let largest = u32::try_from(largest).unwrap_or(u32::MAX);
        let multiple =
            (kernel.get_work_group_size_multiple(device)? as u32).clamp(1, largest.max(1));
        let preferred = (largest.min(256) / multiple).max(1) * multiple;
        let mut info = KernelInfo::new(
            Some((0..kernel.num_args()?).map(parameter).collect()),
            largest,
            preferred,
        );
        info.required_group = required.map(|sizes| sizes.map(|size| size as u32));
        info.local_bytes = kernel.get_local_mem_size(device)?;
        info.private_bytes = kernel.get_private_mem_size(device).unwrap_or(0);
        (info.group_multiple, info.takes_addresses, info.takes_offset) =
            (Some(multiple), true, true);
        Ok(info)
    }
}

impl adapter::Program for Program {
    fn kernel(&self, name: &str) -> Result<Option<Arc<dyn adapter::Kernel>>> {
        let native = match opencl3::kernel::Kernel::create(&self.native, name) {
            Err(ClError(CL_INVALID_KERNEL_NAME)) => return Ok(None),
            native => native.failed("clCreateKernel")?,
        };
        let info = self.describe(&native).failed("clGetKernelWorkGroupInfo")?;
        Ok(Some(Arc::new(Kernel { native: native.into(), info })))
    }

    fn kernel_names(&self) -> Option<Vec<String>> {
        let names = self.native.get_kernel_names().ok()?;
        Some(names.split_terminator(';').map(String::from).collect())
    }
}

impl adapter::Kernel for Kernel {
    fn info(&self) -> KernelInfo {
        self.info.clone()
    }
}

/// Returns the launch's own event, if the queue is a profiling one.
///
/// # Safety
///
/// `launch` is valid, and has its memory until it completes.
#[rustfmt::skip]
pub(crate) unsafe fn launch(queue: &Queue, launch: &Launch<'_>) -> Result<Option<opencl3::event::Event>> {
    let kernel = lock(&downcast::<Kernel>(launch.kernel)?.native);
    // The driver keeps these for as long as the launch needs them.
    let mut parts = SmallVec::<[_; 4]>::new();
    for (index, argument) in (0..).zip(launch.arguments) {
        let handle: cl_mem;
        let (size, value): (_, *const c_void) = match *argument {
            Argument::Buffer(binding) => {
                let mem = downcast::<Mem>(binding.mem)?;
                handle = if binding.offset == 0 {
                    mem.handle()
                } else {
                    parts.push(mem.part(binding.offset, binding.size)?);
                    parts[parts.len() - 1].get()
                };
                (size_of::<cl_mem>(), ptr::from_ref(&handle).cast())
            }
            Argument::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            Argument::Local(size) => (size as usize, null()),
            // Unlike the next, this works on a device without shared virtual memory.
            Argument::Address(0) => (size_of::<cl_mem>(), null()),
            Argument::Address(address) => {
                // SAFETY: the driver only notes the address.
                unsafe { call!(clSetKernelArgSVMPointer(kernel.get(), index, address as *const c_void)) }
                    .map_err(|error| refusal(index, size_of_val(&address), error))?;
                continue;
            }
        };
        // SAFETY: the driver checks the size, and copies the value during the call.
        unsafe { call!(clSetKernelArg(kernel.get(), index, size, value)) }.map_err(|error| refusal(index, size, error))?;
    }
    let addresses = launch.indirect.iter().filter_map(|binding| downcast::<Mem>(binding.mem).ok()?.address());
    let addresses = SmallVec::<[usize; 4]>::from_iter(addresses.map(|address| address as usize));
    let (groups, size) = (launch.grid.groups(), launch.grid.group_size().map(|size| size as usize));
    let (items, mut event) = ([0, 1, 2].map(|at| groups[at] as usize * size[at]), null_mut());
    let offset = launch.grid.offset().map(|it| it as usize);
    let offset = if offset == [0; 3] { null() } else { offset.as_ptr() };
    let wanted = if queue.profiling { &raw mut event } else { null_mut() };
    // SAFETY: each array has the size that is given, and the driver copies it during the call.
    unsafe {
        if !addresses.is_empty() {
            let (bytes, list) = (size_of_val(&*addresses), addresses.as_ptr().cast());
            call!(clSetKernelExecInfo(kernel.get(), CL_KERNEL_EXEC_INFO_SVM_PTRS, bytes, list))?;
        }
        route!(clEnqueueNDRangeKernel(
            queue.native.queue.get(), kernel.get(), launch.grid.dimensions() as u32, offset, items.as_ptr(),
            size.as_ptr(), 0, null(), wanted,
        ))?;
    }
    Ok(queue.profiling.then(|| opencl3::event::Event::new(event)))
}

/// The size of a built-in scalar or vector. OpenCL tells no sizes, and PoCL 3.1 checks none.
fn size_of_type(name: &str) -> Option<usize> {
    let (scalar, lanes) =
        name.split_at(name.find(|it: char| it.is_ascii_digit()).unwrap_or(name.len()));
    let scalar = match scalar {
        "char" | "uchar" => 1,
        "short" | "ushort" | "half" => 2,
        "int" | "uint" | "float" => 4,
        "long" | "ulong" | "double" => 8,
        _ => return None,
    };
    Some(
        scalar
            * if lanes.is_empty() { 1 } else { lanes.parse::<usize>().ok()?.next_power_of_two() },
    )
}

/// Most drivers check the size of any other type.
fn refusal(index: u32, size: usize, error: Error) -> Error {
    match error.native_code().map(|code| code as i32) {
        Some(code @ (CL_INVALID_ARG_SIZE | CL_INVALID_ARG_VALUE | CL_INVALID_MEM_OBJECT)) => {
            let message = format!("argument {index}, of {size} bytes, does not suit its parameter");
            Error::new(ErrorKind::InvalidArguments, message)
                .with_native_code(crate::NAME, code.into())
        }
        _ => error,
    }
}
