//! Builds OpenCL C, SPIR-V, PTX and drivers' binaries into programs, for users and for our own kernels. A
//! build leaves the process's signal handlers as they were, though the drivers' LLVM replaces them.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;
use std::sync::Arc;

use cl3::error_codes::{CL_INVALID_KERNEL_NAME, DLOPEN_FUNCTION_NOT_AVAILABLE};
use cl3::program::{
    CL_PROGRAM_BINARIES, CL_PROGRAM_BINARY_TYPE, CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
    CL_PROGRAM_BUILD_LOG, CL_PROGRAM_CONTEXT, CL_PROGRAM_KERNEL_NAMES, build_program,
    compile_program, create_program_with_binary, create_program_with_il,
    create_program_with_source, get_program_build_info, get_program_info,
};
use cl3::types::cl_program;
use ur_core::adapter::{self, Binary, Code};
use ur_core::native::Ownership;
use ur_core::{Error, ErrorKind, Features, Result, Source};

use crate::context::Context;
use crate::driver::functions;
use crate::error::{Failed, check, describe};
use crate::kernel::Kernel;
use crate::owned;

const VERSION_2: &str = "-cl-std=CL2.0";

pub(crate) struct Program {
    native: Arc<owned::Program>,
    context: Arc<Context>,
}

impl owned::Program {
    /// Builds OpenCL C, SPIR-V, PTX or a binary for the context's device.
    pub(crate) fn build(context: &Context, code: Code<'_>, options: &str) -> Result<Self> {
        let options = CString::new(options).unwrap_or_default();
        ur_system::preserving_handlers(|| {
            if let Code::Linked(parts) = code {
                return Self::link(context, parts, &options);
            }
            let program = Self::create(context, code)?;
            let built =
                build_program(program.get(), &[context.device.id()], &options, None, null_mut());
            program.with_log_on_failure(context, built.failed("clBuildProgram"))
        })
    }

    fn link(context: &Context, parts: &[Source<'_>], options: &CStr) -> Result<Self> {
        let devices = [context.device.id()];
        let compile = |part: &Source<'_>| {
            let program = Self::create(context, part.code())?;
            let options = CString::new(part.options()).unwrap_or_default();
            let compiled =
                compile_program(program.get(), &devices, &options, &[], &[], None, null_mut());
            program.with_log_on_failure(context, compiled.failed("clCompileProgram"))
        };
        let compiled = parts.iter().map(compile).collect::<Result<Vec<_>>>()?;
        let handles: Vec<_> = compiled.iter().map(Self::get).collect();
        // cl3's own function leaks the program that holds the log of a failure.
        let mut status = DLOPEN_FUNCTION_NOT_AVAILABLE;
        // SAFETY: each list has the count that is given, and the device and the programs are the context's.
        let linked = unsafe {
            functions()?.clLinkProgram(
                context.native.get(),
                1,
                devices.as_ptr(),
                options.as_ptr(),
                handles.len() as u32,
                handles.as_ptr(),
                None,
                null_mut(),
                &raw mut status,
            )
        };
        let Some(program) = linked.filter(|handle| !handle.is_null()).map(Self::new) else {
            return Err(adapter::build_failure(describe("clLinkProgram", status), ""));
        };
        program.with_log_on_failure(context, check("clLinkProgram", Some(status)))
    }

    /// This program if `outcome` is a success, and else its error with the program's log.
    fn with_log_on_failure(self, context: &Context, outcome: Result<()>) -> Result<Self> {
        outcome.map_err(|error| {
            let log = get_program_build_info(self.get(), context.device.id(), CL_PROGRAM_BUILD_LOG);
            adapter::build_failure(error, &log.map(String::from).unwrap_or_default())
        })?;
        Ok(self)
    }

    fn create(context: &Context, code: Code<'_>) -> Result<Self> {
        let (owner, device) = (context.native.get(), context.device.id());
        let created = match code {
            // One string, because cl3 0.13 hands the driver a list of several wrongly. A length of 0
            // would stand for a string that ends in a zero byte.
            Code::OpenClC(text) => create_program_with_source(owner, &[&format!("{text}\n")]),
            Code::KernelSpirv(bytes) => create_program_with_il(owner, bytes),
            // SAFETY: the device is the context's.
            Code::DriverBinary(bytes) => unsafe {
                create_program_with_binary(owner, &[device], &[bytes])
            },
            // NVIDIA's own binaries are PTX that starts with a comment and ends in a zero byte.
            // SAFETY: the device is the context's.
            Code::Ptx(text) => unsafe {
                create_program_with_binary(
                    owner,
                    &[device],
                    &[format!("//\n{text}\n\0").as_bytes()],
                )
            },
            _ => return Err(adapter::lacks("compiler for this source")),
        };
        let created = created.map(Self::new).failed("clCreateProgram");
        created.map_err(|error| adapter::build_failure(error, ""))
    }

    pub(crate) fn kernel(&self, name: &CStr) -> Result<owned::Kernel> {
        cl3::kernel::create_kernel(self.get(), name)
            .map(owned::Kernel::new)
            .failed("clCreateKernel")
    }
}

/// Whether the device has OpenCL C 3.0, which has the features of 2.0 as options, but not 2.0 itself.
fn skips_version_2(context: &Context) -> bool {
    let versions = context.device.opencl_c_all_versions().unwrap_or_default();
    let has = |major| versions.iter().any(|language| language.version >> 22 == major);
    has(3) && !has(2)
}

impl Program {
    pub(crate) fn build(context: &Arc<Context>, source: &Source<'_>) -> Result<Self> {
        let (mut options, is_text) =
            (source.options().to_owned(), matches!(source.code(), Code::OpenClC(_)));
        if source.needs().contains(Features::DEVICE_ENQUEUE) {
            context.ensure_device_queue()?;
            if is_text && !options.contains("-cl-std=") {
                options = format!("{options} {VERSION_2}");
            }
        }
        let code = match (source.binary(), source.code()) {
            // NVIDIA's binary is the same PTX again.
            (Binary::Cached(bytes), code) if !matches!(code, Code::Ptx(_)) => {
                Code::DriverBinary(bytes)
            }
            (_, code) => code,
        };
        let build_with = |options: &str| owned::Program::build(context, code, options);
        let with_argument_info =
            format!("{options} {}", if is_text { "-cl-kernel-arg-info" } else { "" });
        let native = match build_with(&with_argument_info) {
            // Quirk `no parameters`: with that option NVIDIA's driver 580 makes PTX that it cannot
            // assemble of a kernel that has none. Shown by `kernel/one_without_arguments`.
            Err(error) if error.message().contains("ptxas") => build_with(&options),
            Err(_) if options.contains(VERSION_2) && skips_version_2(context) => {
                build_with(&with_argument_info.replace(VERSION_2, "-cl-std=CL3.0"))
            }
            built => built,
        };
        Ok(Self { native: Arc::new(native?), context: Arc::clone(context) })
    }

    /// # Safety
    ///
    /// `handle` is a live `cl_program`.
    pub(crate) unsafe fn adopt(
        context: &Arc<Context>,
        handle: cl_program,
        ownership: Ownership,
    ) -> Result<Self> {
        let owner = get_program_info(handle, CL_PROGRAM_CONTEXT).failed("clGetProgramInfo")?;
        context.check_owns("program", owner)?;
        let kind = get_program_build_info(handle, context.device.id(), CL_PROGRAM_BINARY_TYPE);
        if kind.failed("clGetProgramBuildInfo")?.to_uint() != CL_PROGRAM_BINARY_TYPE_EXECUTABLE {
            return Err(Error::new(ErrorKind::InvalidValue, "the program has not been built"));
        }
        // SAFETY: the caller guarantees that `handle` is a live program.
        let native = unsafe { owned::Program::adopt(handle, ownership) }?;
        Ok(Self { native: Arc::new(native), context: Arc::clone(context) })
    }
}

impl adapter::Program for Program {
    fn kernel(&self, name: &str) -> Result<Option<Arc<dyn adapter::Kernel>>> {
        match Kernel::new(&self.context, &self.native, CString::new(name).unwrap_or_default()) {
            Err(error) if error.native_code() == Some(CL_INVALID_KERNEL_NAME.into()) => Ok(None),
            kernel => Ok(Some(Arc::new(kernel?))),
        }
    }

    fn kernel_names(&self) -> Option<Vec<String>> {
        let names = get_program_info(self.native.get(), CL_PROGRAM_KERNEL_NAMES).ok()?;
        Some(String::from(names).split_terminator(';').map(String::from).collect())
    }

    fn binary(&self) -> Option<Vec<u8>> {
        // PoCL runs its compiler for this query.
        let query = || get_program_info(self.native.get(), CL_PROGRAM_BINARIES);
        Vec::<Vec<u8>>::from(ur_system::preserving_handlers(query).ok()?).pop()
    }

    fn native(&self) -> Result<u64> {
        Ok(self.native.get() as u64)
    }

    unsafe fn adopt_kernel(
        &self,
        handle: u64,
        ownership: Ownership,
    ) -> Result<(String, Arc<dyn adapter::Kernel>)> {
        // SAFETY: the caller guarantees that `handle` is a live `cl_kernel`.
        let (name, kernel) =
            unsafe { Kernel::adopt(&self.context, &self.native, handle as _, ownership) }?;
        Ok((name, Arc::new(kernel)))
    }
}
