//! Modules, which the OpenCL runtime compiles and links, and the logs of their builds.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::slice;
use std::sync::Arc;

use cl3::program;
use cl3::types::cl_program;
use level_zero_sys as ze;

use crate::device::Context;
use crate::opencl::runtime;
use crate::{Handle, Outcome, SUCCESS, destroy, new_handle, object, read_checked, require};

pub(crate) struct Module {
    _context: Arc<Context>,
    pub(crate) program: usize,
}

/// One input of a build: a program that has yet to be compiled, and its flags.
unsafe fn input(
    code: *const u8,
    size: usize,
    flags: *const c_char,
) -> Result<(cl_program, CString), String> {
    let flags = if flags.is_null() { c"" } else { unsafe { CStr::from_ptr(flags) } };
    // OpenCL's compiler refuses Level Zero's levels of optimisation.
    let flags = flags.to_str().unwrap().split(' ').filter(|flag| !flag.starts_with("-ze-opt-"));
    let flags = CString::new(flags.collect::<Vec<_>>().join(" ")).unwrap();
    let code = unsafe { slice::from_raw_parts(code, size) };
    match program::create_program_with_il(runtime().context, code) {
        Ok(program) => Ok((program, flags)),
        Err(code) => Err(format!("the module was refused with {code}")),
    }
}

fn build_log(program: cl_program) -> String {
    let log =
        program::get_program_build_info(program, runtime().device, program::CL_PROGRAM_BUILD_LOG);
    log.unwrap().into()
}

unsafe fn build(module: &ze::ze_module_desc_t) -> Result<cl_program, String> {
    let (program, flags) =
        unsafe { input(module.pInputModule, module.inputSize, module.pBuildFlags) }?;
    let built = program::build_program(program, &[runtime().device], &flags, None, null_mut());
    built.map(|()| program).map_err(|_| build_log(program))
}

unsafe fn link(parts: &ze::ze_module_program_exp_desc_t) -> Result<cl_program, String> {
    require!(parts.count > 0, "a program has no modules");
    let devices = [runtime().device];
    let compile = |index| unsafe {
        let flags = if parts.pBuildFlags.is_null() {
            std::ptr::null()
        } else {
            *parts.pBuildFlags.add(index)
        };
        let (program, flags) =
            input(*parts.pInputModules.add(index), *parts.inputSizes.add(index), flags)?;
        let compiled =
            program::compile_program(program, &devices, &flags, &[], &[], None, null_mut());
        compiled.map(|()| program).map_err(|_| build_log(program))
    };
    let compiled = (0..parts.count as usize).map(compile).collect::<Result<Vec<_>, _>>()?;
    let linked = unsafe {
        program::link_program(runtime().context, &devices, c"", &compiled, None, null_mut())
    };
    compiled.into_iter().for_each(|part| unsafe { program::release_program(part) }.unwrap());
    linked.map_err(|code| format!("the modules could not be linked, with {code}"))
}

pub(crate) unsafe extern "C" fn create(
    context: Handle,
    _device: Handle,
    description: &ze::ze_module_desc_t,
    out: &mut Handle,
    log: Option<&mut Handle>,
) -> Outcome {
    let description = read_checked!(description);
    if description.format != ze::ZE_MODULE_FORMAT_IL_SPIRV {
        // This driver has no native format.
        return ze::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    }
    let built =
        match unsafe { description.pNext.cast::<ze::ze_module_program_exp_desc_t>().as_ref() } {
            Some(parts) => unsafe { link(&read_checked!(parts)) },
            None => unsafe { build(&description) },
        };
    if let Some(log) = log {
        *log = new_handle(Arc::new(built.clone().err().unwrap_or_default() + "\0"));
    }
    let Ok(program) = built else { return ze::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE };
    *out = new_handle(Arc::new(Module {
        _context: unsafe { object(context) },
        program: program as usize,
    }));
    SUCCESS
}

pub(crate) unsafe extern "C" fn destroy_module(module: Handle) -> Outcome {
    unsafe {
        program::release_program(destroy::<Module>(module, "a module").program as cl_program)
    }
    .unwrap();
    SUCCESS
}

pub(crate) unsafe extern "C" fn log_text(
    log: Handle,
    size: &mut usize,
    out: *mut c_char,
) -> Outcome {
    unsafe { give_text(&object::<String>(log), size, out) }
}

/// Answers a call that takes a size and room for `text`, which ends in a zero byte.
pub(crate) unsafe fn give_text(text: &str, size: &mut usize, out: *mut c_char) -> Outcome {
    if !out.is_null() {
        unsafe { out.copy_from(text.as_ptr().cast(), text.len().min(*size)) };
    }
    *size = text.len();
    SUCCESS
}

pub(crate) unsafe extern "C" fn destroy_log(log: Handle) -> Outcome {
    unsafe { destroy::<String>(log, "a log") };
    SUCCESS
}
