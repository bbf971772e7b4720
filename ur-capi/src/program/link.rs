//! `urProgramCompile` and `urProgramLink`, which SYCL calls for a kernel whose functions are in several images.
//! Compiling only notes the options. The driver compiles each part when they are linked, so its errors show there.

use std::collections::HashMap;
use std::ffi::c_char;

use unified_runtime::adapter::lock;
use unified_runtime::{ErrorKind, handle};

use super::format::{Code, Form};
use super::{Build, Program, Target, has_compiler};
use crate::abi::*;
use crate::call::{Out, array, export, text};
use crate::device::Device;
use crate::error::{Failure, Result, refuse};
use crate::object::{Handle, Object};

/// Whether the device links SPIR-V.
pub(crate) fn has_linker(device: &Device) -> bool {
    matches!(device.backend(), UR_BACKEND_OPENCL | UR_BACKEND_LEVEL_ZERO) && has_compiler(device)
}

impl Program {
    /// Its code for `device`, and the options that it was compiled with.
    fn compiled(&self, device: &Object<Device>) -> Result<(&Code, String)> {
        let target = self.target(device)?;
        match (&target.code, lock(&target.compile_options).clone()) {
            (Some(code), Some(options)) => Ok((code, options)),
            _ => refuse!(UR_RESULT_ERROR_INVALID_PROGRAM, "a program has not been compiled"),
        }
    }
}

/// A failure of the driver's is the outcome of the target's build.
///
/// # Safety
///
/// The programs' code is valid as far as the driver does not check.
unsafe fn link(
    device: &'static Object<Device>,
    programs: &[&Object<Program>],
    options: &str,
) -> Result<Target> {
    let parts =
        programs.iter().map(|program| program.compiled(device)).collect::<Result<Vec<_>>>()?;
    // SAFETY: the caller guarantees that the code is valid.
    let parts: Vec<_> = parts
        .iter()
        .map(|(code, options)| unsafe { code.source() }.with_options(options))
        .collect();
    let source = handle::linked_source(&parts).with_options(options);
    let outcome = unified_runtime::Context::new([&device.core])?.program(&[source]);
    Ok(Target::from_build(device, Build { options: options.into(), outcome, is_shared: false }))
}

export!(
    fn urProgramCompile(
        context: ur_context_handle_t,
        program: ur_program_handle_t,
        options: *const c_char,
    ) {
        let program = context.get().and(program.get())?;
        let options = text("options", options).unwrap_or_default();
        for Target { device, code, .. } in &program.targets {
            if !has_linker(device) {
                refuse!(UR_RESULT_ERROR_UNSUPPORTED_FEATURE, "{} has no linker", device.core.id());
            }
            if code.as_ref().is_none_or(|code| code.form != Form::KernelSpirv) {
                refuse!(UR_RESULT_ERROR_INVALID_OPERATION, "only SPIR-V can be compiled");
            }
        }
        for target in &program.targets {
            *lock(&target.compile_options) = Some(options.to_string());
        }
        Ok(())
    }

    fn urProgramLink(
        context: ur_context_handle_t,
        count: u32,
        programs: *const ur_program_handle_t,
        options: *const c_char,
        program: *mut ur_program_handle_t,
    ) {
        // After a failure the client asks what is here for its log, unless it is null.
        if !program.is_null() {
            program.write_bytes(0, 1);
        }
        let context = context.share()?;
        let (programs, out) =
            (array("array of programs", programs, count as usize)?, Out::new(program)?);
        let programs = programs.iter().map(|program| program.get()).collect::<Result<Vec<_>>>()?;
        let Some(first) = programs.first() else {
            refuse!(UR_RESULT_ERROR_INVALID_SIZE, "there are no programs");
        };
        if programs.iter().any(|program| *program.context != *context) {
            refuse!(UR_RESULT_ERROR_INVALID_CONTEXT, "a program is of another context");
        }
        let options = text("options", options).unwrap_or_default();
        let targets = first.targets.iter().map(|target| link(target.device, &programs, &options));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let failure = targets.iter().find_map(|target| lock(&target.build).clone()?.outcome.err());
        let group_limits: HashMap<_, _> =
            programs.iter().flat_map(|program| program.group_limits.clone()).collect();
        out.set(Object::create(Program {
            targets,
            is_intermediate: false,
            group_limits,
            context,
        }))?;
        match failure {
            None => Ok(()),
            Some(error) if error.kind() == ErrorKind::BuildFailed => {
                Err(Failure::from(error).with_code(UR_RESULT_ERROR_PROGRAM_LINK_FAILURE))
            }
            Some(error) => Err(error.into()),
        }
    }
);
