//! `urKernel`: one entry point of a program, on each device that the program had been built for. A
//! kernel holds no arguments, as each launch brings all of its own.

use std::ffi::{c_char, c_void};

use unified_runtime::handle;

use super::{GroupLimits, Program};
use crate::abi::*;
use crate::call::{Out, export, text};
use crate::device::Device;
use crate::error::{Result, refuse};
use crate::object::{Handle, Object, Shared, kind};
use crate::query::Query;

pub(crate) struct Kernel {
    /// One for each device that the program had been built for, of which there is at least one.
    entries: Vec<(&'static Object<Device>, unified_runtime::Kernel)>,
    pub(crate) group_limits: GroupLimits,
    program: Shared<Program>,
}

kind!(Kernel, ur_kernel_handle_t, "kernel", UR_RESULT_ERROR_INVALID_KERNEL);

impl Kernel {
    #[inline]
    pub(crate) fn on(&self, device: &Object<Device>) -> Result<&unified_runtime::Kernel> {
        match self.entries.iter().find(|(built_for, _)| *built_for == device) {
            Some((_, kernel)) => Ok(kernel),
            None => refuse!(
                UR_RESULT_ERROR_INVALID_DEVICE,
                "the kernel was not built for {}",
                device.core.id()
            ),
        }
    }
}

export!(
    fn urKernelCreate(
        program: ur_program_handle_t,
        name: *const c_char,
        kernel: *mut ur_kernel_handle_t,
    ) {
        let program = program.share()?;
        let (name, out, mut entries) = (text("name", name)?, Out::new(kernel)?, Vec::new());
        for (target, built) in program.executables()? {
            entries.push((target.device, built.kernel(&name)?));
        }
        let group_limits = program.group_limits.get(&*name).copied().unwrap_or_default();
        out.set(Object::create(Kernel { entries, group_limits, program }))
    }

    fn urKernelRetain(kernel: ur_kernel_handle_t) {
        kernel.retain()
    }

    fn urKernelRelease(kernel: ur_kernel_handle_t) {
        kernel.release(|_| ())
    }

    fn urKernelGetInfo(
        kernel: ur_kernel_handle_t,
        name: ur_kernel_info_t,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) {
        let kernel = kernel.get()?;
        let query = Query::new(ur_kernel_info_t, name, room, value, size)?;
        let (device, first) = &kernel.entries[0];
        let info = handle::kernel_info(first, &device.core)?;
        match name {
            UR_KERNEL_INFO_FUNCTION_NAME => query.text(first.name()),
            UR_KERNEL_INFO_NUM_ARGS => {
                query.optional(info.parameters.as_ref().map(|parameters| parameters.len() as u32))
            }
            UR_KERNEL_INFO_REFERENCE_COUNT => query.value(kernel.count()),
            UR_KERNEL_INFO_CONTEXT => query.value(kernel.program.context.handle()),
            UR_KERNEL_INFO_PROGRAM => query.value(kernel.program.handle()),
            UR_KERNEL_INFO_ATTRIBUTES => {
                let attribute = |[x, y, z]: [u32; 3]| format!("reqd_work_group_size({x},{y},{z})");
                query.text(
                    &kernel
                        .group_limits
                        .required
                        .or(info.required_group)
                        .map(attribute)
                        .unwrap_or_default(),
                )
            }
            _ => query.unanswered(),
        }
    }

    fn urKernelGetGroupInfo(
        kernel: ur_kernel_handle_t,
        device: ur_device_handle_t,
        name: ur_kernel_group_info_t,
        room: usize,
        value: *mut c_void,
        size: *mut usize,
    ) {
        let (kernel, device) = (kernel.get()?, device.get()?);
        let query = Query::new(ur_kernel_group_info_t, name, room, value, size)?;
        let info = handle::kernel_info(kernel.on(device)?, &device.core)?;
        let limits = kernel.group_limits;
        match name {
            UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE => query
                .value(limits.items.unwrap_or(u64::MAX).min(info.largest_group.into()) as usize),
            UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE => {
                let required = limits.required.or(info.required_group);
                query.values(&required.unwrap_or_default().map(|size| size as usize))
            }
            UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE => query.value(info.local_bytes as usize),
            UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE => query.value(info.private_bytes as usize),
            UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
                let sub_group = device.details.subgroup_sizes.first().copied();
                query.value(info.group_multiple.or(sub_group).unwrap_or(1) as usize)
            }
            _ => query.unanswered(),
        }
    }
);
