//! Kernels, and their launches.

use std::ffi::{CString, c_void};
use std::ptr::{self, null, null_mut};
use std::sync::{Arc, Mutex};

use cl3::error_codes::{CL_INVALID_ARG_SIZE, CL_INVALID_ARG_VALUE, CL_INVALID_MEM_OBJECT};
use cl3::kernel::{self, get_kernel_arg_info, get_kernel_info, get_kernel_work_group_info};
use cl3::types::cl_mem;
use opencl3::device::Device;
use opencl3::error_codes::ClError;
use smallvec::SmallVec;
use ur_core::adapter::{self, Argument, KernelInfo, Launch, Mem as _, Parameter, downcast, lock};
use ur_core::{Error, ErrorKind, Result};

use crate::context::Context;
use crate::driver::{call, route};
use crate::error::Failed;
use crate::memory::Mem;
use crate::owned;
use crate::queue::Queue;

pub(crate) struct Kernel {
    /// Its arguments are part of it, so a launch has it alone. So is a list of indirect memory, and
    /// this says whether it has been given one.
    native: Mutex<(owned::Kernel, bool)>,
    program: Arc<owned::Program>,
    name: CString,
    info: KernelInfo,
}

impl Kernel {
    pub(crate) fn new(
        context: &Context,
        program: &Arc<owned::Program>,
        name: CString,
    ) -> Result<Self> {
        let native = program.kernel(&name)?;
        let info = describe(context.device, &native).failed("clGetKernelWorkGroupInfo")?;
        Ok(Self { native: (native, false).into(), program: Arc::clone(program), name, info })
    }
}

fn describe(device: Device, native: &owned::Kernel) -> Result<KernelInfo, ClError> {
    let parameter = |index| {
        let ask = |what| get_kernel_arg_info(native.get(), index, what).ok();
        match ask(kernel::CL_KERNEL_ARG_ADDRESS_QUALIFIER).map(u32::from) {
            Some(kernel::CL_KERNEL_ARG_ADDRESS_PRIVATE) => {
                let name = ask(kernel::CL_KERNEL_ARG_TYPE_NAME).map(String::from);
                Parameter::Value(name.as_deref().and_then(size_of_type))
            }
            Some(kernel::CL_KERNEL_ARG_ADDRESS_LOCAL) => Parameter::Local,
            Some(_) => Parameter::Buffer,
            None => Parameter::Unknown,
        }
    };
    let ask = |what| get_kernel_work_group_info(native.get(), device.id(), what);
    let required = ask(kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.to_vec_size();
    let required = <[usize; 3]>::try_from(required).ok().filter(|sizes| sizes[0] != 0);
    // Quirk `always 256`: NVIDIA's 580 says that also of a kernel that it has built for a larger
    // required size. Shown by `wgsl/the_largest_workgroup`. Other drivers refuse at the launch.
    let built_for = required.map_or(0, |sizes| sizes.iter().product());
    let built_for = built_for.min(device.max_work_group_size()?);
    let largest = ask(kernel::CL_KERNEL_WORK_GROUP_SIZE)?.to_size().max(built_for);
    let largest = u32::try_from(largest).unwrap_or(u32::MAX);
    let multiple = ask(kernel::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?.to_size();
    let multiple = (multiple as u32).clamp(1, largest.max(1));
    let preferred = (largest.min(256) / multiple).max(1) * multiple;
    let count = get_kernel_info(native.get(), kernel::CL_KERNEL_NUM_ARGS)?.to_uint();
    let mut info = KernelInfo::new(Some((0..count).map(parameter).collect()), largest, preferred);
    info.required_group = required.map(|sizes| sizes.map(|size| size as u32));
    info.local_bytes = ask(kernel::CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong();
    info.private_bytes = ask(kernel::CL_KERNEL_PRIVATE_MEM_SIZE).map_or(0, u64::from);
    (info.group_multiple, info.takes_addresses, info.takes_offset) = (Some(multiple), true, true);
    Ok(info)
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
pub(crate) unsafe fn launch(queue: &Queue, launch: &Launch<'_>) -> Result<Option<owned::Event>> {
    let addresses = launch.indirect.iter().filter_map(|binding| downcast::<Mem>(binding.mem).ok()?.address());
    let addresses = SmallVec::<[usize; 4]>::from_iter(addresses.map(|address| address as usize));
    let Kernel { native, program, name, .. } = downcast(launch.kernel)?;
    let (kernel, has_list) = &mut *lock(native);
    if *has_list && addresses.is_empty() {
        // A list cannot be emptied, and the memory in it may be gone.
        *kernel = program.kernel(name)?;
    }
    *has_list = !addresses.is_empty();
    // The driver keeps these for as long as the launch needs them.
    let mut parts = SmallVec::<[_; 4]>::new();
    for (index, argument) in (0..).zip(launch.arguments) {
        let handle: cl_mem;
        let (size, value): (_, *const c_void) = match *argument {
            Argument::Buffer(binding) => {
                let mem = downcast::<Mem>(binding.mem)?;
                // A buffer must not be used beside a sub-buffer of its own.
                let is_cut = launch.bindings().any(|it| it.offset != 0 && ptr::addr_eq(it.mem, binding.mem));
                handle = if !is_cut {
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
            _ => return Err(adapter::lacks("such argument")),
        };
        // SAFETY: the driver checks the size, and copies the value during the call.
        unsafe { call!(clSetKernelArg(kernel.get(), index, size, value)) }.map_err(|error| refusal(index, size, error))?;
    }
    let (groups, size) = (launch.grid.groups(), launch.grid.group_size().map(|size| size as usize));
    let (items, mut event) = ([0, 1, 2].map(|at| groups[at] as usize * size[at]), null_mut());
    let offset = launch.grid.offset().map(|it| it as usize);
    let offset = if offset == [0; 3] { null() } else { offset.as_ptr() };
    let wanted = if queue.profiling { &raw mut event } else { null_mut() };
    // SAFETY: each array has the size that is given, and the driver copies it during the call.
    unsafe {
        if !addresses.is_empty() {
            let (bytes, list) = (size_of_val(&*addresses), addresses.as_ptr().cast());
            call!(clSetKernelExecInfo(kernel.get(), kernel::CL_KERNEL_EXEC_INFO_SVM_PTRS, bytes, list))?;
        }
        route!(clEnqueueNDRangeKernel(
            queue.native.queue.get(), kernel.get(), launch.grid.dimensions() as u32, offset, items.as_ptr(),
            size.as_ptr(), 0, null(), wanted,
        ))?;
    }
    Ok(queue.profiling.then(|| owned::Event::new(event)))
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
    // Any other number is part of a `typedef`'s name.
    let lanes = match lanes {
        "" => 1,
        "2" => 2,
        "3" | "4" => 4,
        "8" => 8,
        "16" => 16,
        _ => return None,
    };
    Some(scalar * lanes)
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

#[cfg(test)]
mod tests {
    use super::size_of_type;

    #[test]
    fn only_built_in_types_have_a_size() {
        let sizes = ["uchar", "float3", "long16", "uint32", "int1", "point2"].map(size_of_type);
        assert_eq!(sizes, [Some(1), Some(16), Some(128), None, None, None]);
    }
}
