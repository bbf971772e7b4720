//! Programs and kernels to and from native handles, on OpenCL and Level Zero. Each device has a native
//! context of its own, so only an object of one device has one handle.
//!
//! Every import makes a new object. The core keeps the count of who has a handle, and releases it.

use std::collections::HashMap;

use unified_runtime::adapter::lock;
use unified_runtime::handle;
use unified_runtime::native::Ownership;

use super::kernel::Kernel;
use super::{Build, Program, Target};
use crate::abi::*;
use crate::call::{Out, export};
use crate::context::Context;
use crate::error::{Result, refuse};
use crate::native::ownership;
use crate::object::{Handle, Object, Shared};

/// The one item that an object has for each of its devices.
fn only<'a, T>(object: &str, for_each_device: &'a [T]) -> Result<&'a T> {
    match for_each_device {
        [only] => Ok(only),
        all => refuse!(
            UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            "the {object} has {} devices, each of which has a native context of its own",
            all.len()
        ),
    }
}

impl Program {
    /// # Safety
    ///
    /// `native` is a native program, which is not built again.
    unsafe fn adopt(native: u64, ownership: Ownership, context: Shared<Context>) -> Result<Self> {
        let device = *only("context", &context.devices)?;
        // SAFETY: the caller guarantees that `native` is a native program that stays as it is.
        let outcome = Ok(unsafe { handle::adopt_program(&device.core, native, ownership) }?);
        let build = Build { options: String::new(), outcome, is_shared: true };
        let targets = vec![Target::from_build(device, build)];
        Ok(Self { targets, is_intermediate: false, group_limits: HashMap::new(), context })
    }

    /// The program of a native kernel.
    ///
    /// # Safety
    ///
    /// `native` is a native kernel of the context.
    unsafe fn of_kernel(native: u64, context: Shared<Context>) -> Result<Shared<Self>> {
        let device = only("context", &context.devices)?;
        // SAFETY: the caller guarantees the kernel, whose program cannot be built again while it lives.
        unsafe {
            let Some(program) = handle::program_of_kernel(&device.core, native)? else {
                refuse!(
                    UR_RESULT_ERROR_INVALID_NULL_HANDLE,
                    "the program is null, and the driver does not tell a kernel's"
                );
            };
            Self::adopt(program, Ownership::Borrowed, context).map(Object::implicit)
        }
    }
}

export!(
    fn urProgramGetNativeHandle(program: ur_program_handle_t, native: *mut ur_native_handle_t) {
        let (program, out) = (program.get()?, Out::new(native)?);
        let mut build = lock(&only("program", &program.targets)?.build);
        let Some(Build { outcome: Ok(built), is_shared, .. }) = &mut *build else {
            refuse!(UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "the program has not been built");
        };
        let native = handle::native_program(built)?;
        *is_shared = true;
        out.set(native as usize)
    }

    fn urProgramCreateWithNativeHandle(
        native: ur_native_handle_t,
        context: ur_context_handle_t,
        properties: *const ur_program_native_properties_t,
        program: *mut ur_program_handle_t,
    ) {
        let (context, out) = (context.share()?, Out::new(program)?);
        let owned = ownership(properties.as_ref().is_some_and(|given| given.isNativeHandleOwned));
        out.set(Object::create(Program::adopt(native as u64, owned, context)?))
    }

    fn urKernelGetNativeHandle(kernel: ur_kernel_handle_t, native: *mut ur_native_handle_t) {
        let (kernel, out) = (kernel.get()?, Out::new(native)?);
        let (device, built) = only("kernel", &kernel.entries)?;
        let native = handle::native_kernel(built, &device.core)?;
        out.set(native as usize)
    }

    fn urKernelCreateWithNativeHandle(
        native: ur_native_handle_t,
        context: ur_context_handle_t,
        program: ur_program_handle_t,
        properties: *const ur_kernel_native_properties_t,
        kernel: *mut ur_kernel_handle_t,
    ) {
        let (context, given, out) = (context.share()?, program.optional()?, Out::new(kernel)?);
        let program = match given {
            Some(given) if *given.context != *context => {
                refuse!(UR_RESULT_ERROR_INVALID_CONTEXT, "the program is of another context")
            }
            Some(_) => program.share()?,
            None => Program::of_kernel(native as u64, context)?,
        };
        let executables = program.executables()?;
        let (target, built) = only("program", &executables)?;
        let owned = ownership(properties.as_ref().is_some_and(|given| given.isNativeHandleOwned));
        let entries = vec![(target.device, handle::adopt_kernel(built, native as u64, owned)?)];
        out.set(Object::create(Kernel::new(entries, program)))
    }
);
