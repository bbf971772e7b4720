//! Users' kernels: what the driver reports about each, and their launches. A launch sets every argument
//! under the kernel's lock, and binds a slice as a sub-buffer where the whole buffer would be wrong.

use std::ffi::{CString, c_void};
use std::ptr::{self, null};
use std::sync::{Arc, Mutex};

use cl3::error_codes::{CL_INVALID_ARG_SIZE, CL_INVALID_ARG_VALUE, CL_INVALID_MEM_OBJECT};
use cl3::kernel::{self, get_kernel_arg_info, get_kernel_info, get_kernel_work_group_info};
use cl3::types::{cl_kernel, cl_mem};
use opencl3::device::Device;
use opencl3::error_codes::ClError;
use smallvec::SmallVec;
use ur_core::adapter::{
    self, Argument, Binding, KernelInfo, Launch, Lazy, Mem as _, Parameter, Subgroups, downcast,
    lock,
};
use ur_core::native::Ownership;
use ur_core::{Error, ErrorKind, Result};

use crate::context::Context;
use crate::driver::{call, route};
use crate::error::Failed;
use crate::memory::Mem;
use crate::owned;
use crate::queue::Queue;

const CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL: u32 = 0x410a;

pub(crate) struct Kernel {
    /// The arguments are state of the `cl_kernel`, so one launch at a time may use it.
    native: Mutex<NativeKernel>,
    /// The `cl_kernel` that other code has. No launch uses it, as that code would not take the lock.
    shared: Lazy<owned::Kernel>,
    program: Arc<owned::Program>,
    device: Device,
    name: CString,
    info: KernelInfo,
    /// For each parameter, whether it is in the `constant` address space or the driver does not say.
    may_be_constant: Vec<bool>,
    /// The size of the largest buffer that the device takes for a `constant` parameter.
    constant_bytes: u64,
}

struct NativeKernel {
    handle: owned::Kernel,
    /// Whether it has been given a list of indirect memory, which is also state that it keeps.
    has_indirect_list: bool,
}

impl Kernel {
    pub(crate) fn new(
        context: &Context,
        program: &Arc<owned::Program>,
        name: CString,
    ) -> Result<Self> {
        let handle = program.kernel(&name)?;
        let info = describe(context.device, &handle).failed("clGetKernelWorkGroupInfo")?;
        let may_be_constant = |index| {
            address_space(&handle, index)
                .is_none_or(|space| space == kernel::CL_KERNEL_ARG_ADDRESS_CONSTANT)
        };
        let parameter_count = info.parameters.as_ref().map_or(0, Vec::len) as u32;
        Ok(Self {
            may_be_constant: (0..parameter_count).map(may_be_constant).collect(),
            constant_bytes: context.device.max_constant_buffer_size().failed("clGetDeviceInfo")?,
            native: NativeKernel { handle, has_indirect_list: false }.into(),
            shared: Lazy::new(),
            program: Arc::clone(program),
            device: context.device,
            name,
            info,
        })
    }

    /// Wraps other code's kernel, and returns it with its name.
    ///
    /// # Safety
    ///
    /// `handle` is a live `cl_kernel`.
    pub(crate) unsafe fn adopt(
        context: &Context,
        program: &Arc<owned::Program>,
        handle: cl_kernel,
        ownership: Ownership,
    ) -> Result<(String, Self)> {
        // SAFETY: the caller guarantees that `handle` is a live kernel.
        if unsafe { Self::program_of(handle) }? != program.get() as u64 {
            return Err(Error::new(ErrorKind::InvalidValue, "the kernel is of another cl_program"));
        }
        let name = get_kernel_info(handle, kernel::CL_KERNEL_FUNCTION_NAME);
        let name = String::from(name.failed("clGetKernelInfo")?);
        let kernel = Self::new(context, program, CString::new(&*name).unwrap_or_default())?;
        // SAFETY: the caller guarantees that `handle` is a live kernel.
        kernel.shared.get_or_try_init(|| unsafe { owned::Kernel::adopt(handle, ownership) })?;
        Ok((name, kernel))
    }

    /// # Safety
    ///
    /// `handle` is a live `cl_kernel`.
    pub(crate) unsafe fn program_of(handle: cl_kernel) -> Result<u64> {
        let program = get_kernel_info(handle, kernel::CL_KERNEL_PROGRAM);
        Ok(program.failed("clGetKernelInfo")?.to_ptr() as u64)
    }

    /// Tells the driver which memory the next launch reaches through addresses. That may replace the `cl_kernel`,
    /// so it comes before the arguments are set.
    #[cold]
    fn set_indirect_list(&self, native: &mut NativeKernel, indirect: &[Binding<'_>]) -> Result<()> {
        let address =
            |binding: &Binding<'_>| Some(downcast::<Mem>(binding.mem).ok()?.address()? as usize);
        let addresses: SmallVec<[usize; 4]> = indirect.iter().filter_map(address).collect();
        if addresses.is_empty() {
            if native.has_indirect_list {
                // A list cannot be emptied, and the memory in it may be gone.
                *native = NativeKernel {
                    handle: self.program.kernel(&self.name)?,
                    has_indirect_list: false,
                };
            }
            return Ok(());
        }
        native.has_indirect_list = true;
        let (bytes, list) = (size_of_val(&*addresses), addresses.as_ptr().cast());
        // SAFETY: the list has the size that is given, and the driver copies it during the call.
        unsafe {
            call!(clSetKernelExecInfo(
                native.handle.get(),
                kernel::CL_KERNEL_EXEC_INFO_SVM_PTRS,
                bytes,
                list
            ))
        }
    }

    /// The size of the sub-buffer for the argument `index`. Bindings with the same start share the
    /// largest, unless that is too large for a `constant` parameter.
    ///
    /// Quirk `same origin`: NVIDIA's 580 crashes on releasing sub-buffers of one buffer that start at the
    /// same byte. Shown by `wgsl/indirect/counts_and_bindings_at_any_word`.
    fn sub_buffer_size(&self, launch: &Launch<'_>, index: usize, binding: &Binding<'_>) -> u64 {
        let same = launch
            .bindings()
            .filter(|other| ptr::addr_eq(other.mem, binding.mem) && other.offset == binding.offset);
        let largest = same.fold(binding.size, |size, other| size.max(other.size));
        let parameter = self.info.parameters.as_ref().and_then(|all| all.get(index));
        let is_constant =
            matches!(parameter, Some(Parameter::Buffer)) && self.may_be_constant[index];
        if is_constant && largest > self.constant_bytes { binding.size } else { largest }
    }

    /// Whether `launch` must bind `mem` through sub-buffers. That holds for all its arguments or for
    /// none, because a buffer must not be used beside a sub-buffer of its own.
    fn needs_sub_buffers(&self, launch: &Launch<'_>, mem: &Mem) -> bool {
        let is_in_mem = |binding: &Binding<'_>| ptr::addr_eq(binding.mem, mem);
        // The device's limit is on the buffer that is bound, whatever the kernel reads of it.
        let fits_only_as_slice = |(argument, &may_be_constant): (&Argument<'_>, _)| {
            matches!(argument, Argument::Buffer(binding)
                if may_be_constant && is_in_mem(binding) && binding.size <= self.constant_bytes)
        };
        launch.bindings().any(|binding| binding.offset != 0 && is_in_mem(&binding))
            || mem.size > self.constant_bytes
                && launch.arguments.iter().zip(&self.may_be_constant).any(fits_only_as_slice)
    }
}

/// A parameter's address space, unless the program was built without that information.
fn address_space(native: &owned::Kernel, index: u32) -> Option<u32> {
    get_kernel_arg_info(native.get(), index, kernel::CL_KERNEL_ARG_ADDRESS_QUALIFIER)
        .ok()
        .map(u32::from)
}

fn describe(device: Device, native: &owned::Kernel) -> Result<KernelInfo, ClError> {
    let parameter = |index| {
        let ask = |what| get_kernel_arg_info(native.get(), index, what).ok();
        match address_space(native, index) {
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
    // Quirk `always 256`: NVIDIA's 580 reports 256 even for a kernel that it has built for a larger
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
    // Quirk `reserved local`: NVIDIA's 580 counts up to 16 bytes of its own, for which it has room
    // beyond its stated limit. Shown by `wgsl/the_most_workgroup_memory`.
    let stated = device.local_mem_size()?;
    if device.wrap_size_nv().is_ok() && info.local_bytes <= stated + 16 {
        info.local_bytes = info.local_bytes.min(stated);
    }
    info.private_bytes = ask(kernel::CL_KERNEL_PRIVATE_MEM_SIZE).map_or(0, u64::from);
    (info.group_multiple, info.takes_addresses, info.takes_offset) = (Some(multiple), true, true);
    Ok(info)
}

impl adapter::Kernel for Kernel {
    fn info(&self) -> KernelInfo {
        self.info.clone()
    }

    fn subgroups(&self) -> Result<Option<Subgroups>> {
        // A driver without subgroups need not have the function.
        if !self.device.max_num_sub_groups().is_ok_and(|count| count > 0) {
            return Ok(None);
        }
        let kernel = &lock(&self.native).handle;
        let ask = |what, group: &[usize]| {
            let input = if group.is_empty() { null() } else { group.as_ptr().cast() };
            let mut answer = 0_usize;
            // SAFETY: the input has the size that is given, and each of these answers is a `size_t`.
            unsafe {
                call!(clGetKernelSubGroupInfo(
                    kernel.get(),
                    self.device.id(),
                    what,
                    size_of_val(group),
                    input,
                    size_of_val(&answer),
                    (&raw mut answer).cast(),
                    ptr::null_mut(),
                ))
            }
            .map(|()| answer as u32)
        };
        let group = self.info.required_group.unwrap_or([self.info.largest_group, 1, 1]);
        let mut subgroups = Subgroups::new(
            ask(
                kernel::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                &group.map(|size| size as usize),
            )?,
            ask(kernel::CL_KERNEL_MAX_NUM_SUB_GROUPS, &[])?,
        );
        subgroups.required_count =
            Some(ask(kernel::CL_KERNEL_COMPILE_NUM_SUB_GROUPS, &[])?).filter(|&count| count > 0);
        // This query is an extension, without which no source can fix the size.
        subgroups.required_size =
            ask(CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, &[]).ok().filter(|&size| size > 0);
        Ok(Some(subgroups))
    }

    fn native(&self) -> Result<u64> {
        Ok(self.shared.get_or_try_init(|| self.program.kernel(&self.name))?.get() as u64)
    }
}

/// # Safety
///
/// `launch` is valid, and its memory stays valid until it completes.
#[rustfmt::skip]
pub(crate) unsafe fn launch(queue: &Queue, launch: &Launch<'_>) -> Result<()> {
    let owner = downcast::<Kernel>(launch.kernel)?;
    let native = &mut *lock(&owner.native);
    if native.has_indirect_list || !launch.indirect.is_empty() {
        owner.set_indirect_list(native, launch.indirect)?;
    }
    let kernel = &native.handle;
    // The driver keeps these for as long as the launch needs them.
    let mut sub_buffers = Vec::<(_, owned::Buffer)>::new();
    for (index, argument) in (0..).zip(launch.arguments) {
        let handle: cl_mem;
        let (size, value): (_, *const c_void) = match *argument {
            Argument::Buffer(binding) => {
                let mem = downcast::<Mem>(binding.mem)?;
                handle = if owner.needs_sub_buffers(launch, mem) {
                    let size = owner.sub_buffer_size(launch, index as usize, &binding);
                    let region = (ptr::from_ref(mem), binding.offset, size);
                    let at = sub_buffers.iter().position(|(own, _)| *own == region).unwrap_or(sub_buffers.len());
                    if at == sub_buffers.len() {
                        sub_buffers.push((region, mem.sub_buffer(binding.offset, size)?));
                    }
                    sub_buffers[at].1.get()
                } else {
                    mem.handle()
                };
                (size_of::<cl_mem>(), ptr::from_ref(&handle).cast())
            }
            Argument::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            Argument::Local(size) => (size as usize, null()),
            // Unlike `clSetKernelArgSVMPointer`, this works on a device without shared virtual memory.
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
    let items = [0, 1, 2].map(|axis| groups[axis] as usize * size[axis]);
    let offset = launch.grid.offset().map(|first| first as usize);
    let offset = if offset == [0; 3] { null() } else { offset.as_ptr() };
    // SAFETY: each array has a number for each dimension, and the driver copies it during the call.
    unsafe {
        queue.enqueue_launch(|queue, event| route!(clEnqueueNDRangeKernel(
            queue, kernel.get(), launch.grid.dimensions() as u32, offset, items.as_ptr(), size.as_ptr(),
            0, null(), event,
        )))
    }
}

/// The size of a built-in scalar or vector. OpenCL reports no sizes, and PoCL 3.1 checks none.
fn size_of_type(name: &str) -> Option<usize> {
    let (scalar, lanes) =
        name.split_at(name.find(|letter: char| letter.is_ascii_digit()).unwrap_or(name.len()));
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

/// Names the argument in a driver's refusal of it. Most drivers check the size of every type.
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
