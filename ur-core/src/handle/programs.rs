//! What the typed API does not show of programs and kernels: linking, their descriptions, and their
//! [native](crate::native) handles. A C library answers its queries and shares code with these.
//!
//! A handle may be adopted any number of times, also one that the runtime has given out. On OpenCL each
//! adoption with [`Ownership::Owned`] takes over one reference. Level Zero counts none, so a handle that
//! any adoption owns is destroyed once, with the last object that has it.

use crate::adapter::{KernelInfo, Subgroups};
use crate::api::native::not_null;
use crate::api::{Device, Kernel, Program, call};
use crate::types::error::{Result, during};
use crate::types::native::Ownership;
use crate::types::source::{Code, Source};

/// OpenCL C or kernel SPIR-V in parts that call each other's functions. Each part is compiled with its own
/// options, and those of the result are the linker's. Level Zero has no such options, and adds them to each part's.
pub fn linked_source<'a>(parts: &'a [Source<'a>]) -> Source<'a> {
    Source::new(Code::Linked(parts))
}

/// What `kernel` takes on `device`.
///
/// # Errors
///
/// Fails if the kernel was not built for `device`.
pub fn kernel_info<'a>(kernel: &'a Kernel, device: &Device) -> Result<&'a KernelInfo> {
    during("kernel_info", || Ok(&kernel.on(device)?.info))
}

/// The entry points of a program on its first device, if the driver lists them.
pub fn kernel_names(program: &Program) -> Option<Vec<String>> {
    call("kernel_names", || Ok(program.first().kernel_names())).ok()?
}

/// The subgroups of `kernel` on `device`, if the driver describes those of a kernel.
///
/// # Errors
///
/// Fails if the kernel was not built for `device`, or the driver refuses a query.
pub fn subgroups(kernel: &Kernel, device: &Device) -> Result<Option<Subgroups>> {
    call("subgroups", || kernel.on(device)?.native.subgroups())
}

/// What the driver has compiled for an [adopted](adopt_program) program, if it gives that out.
pub fn driver_binary(program: &Program) -> Option<Vec<u8>> {
    call("driver_binary", || Ok(program.first().binary())).ok()?
}

/// The native handle of a program on its first device. It lasts as long as the program.
///
/// # Errors
///
/// Fails with `Unsupported` if the backend has no such handle.
pub fn native_program(program: &Program) -> Result<u64> {
    call("native_program", || program.first().native())
}

/// A native handle of `kernel` on `device`, which lasts as long as the kernel. The runtime launches
/// through another, so arguments and settings that other code gives this one are its own.
///
/// # Errors
///
/// Fails if the kernel was not built for `device`, if the backend has no such handle, or if its driver
/// cannot make one.
pub fn native_kernel(kernel: &Kernel, device: &Device) -> Result<u64> {
    call("native_kernel", || kernel.on(device)?.native.native())
}

/// Makes a native program one of `device`'s.
///
/// # Errors
///
/// Fails if the handle is null, if the backend cannot adopt one, or if the program is of another native
/// context or has not been built.
///
/// # Safety
///
/// `handle` is a native program, which on Level Zero is of `device`. It is not built again while the
/// result, its kernels or their launches are left. On Level Zero a borrowed one also lives until the
/// result and its kernels are dropped, and their launches have been seen to end.
pub unsafe fn adopt_program(device: &Device, handle: u64, ownership: Ownership) -> Result<Program> {
    call("adopt_program", || {
        // SAFETY: the caller guarantees that `handle` is a native program that stays as it is.
        let native = unsafe { device.0.driver.native.adopt_program(not_null(handle)?, ownership) }?;
        Ok(Program::adopted(device, native))
    })
}

/// The native program of a native kernel, if the driver tells. It lasts as long as that kernel.
///
/// # Errors
///
/// Fails if the handle is null, if the backend has no native kernels, or if its driver refuses it.
///
/// # Safety
///
/// `handle` is a native kernel on `device`.
pub unsafe fn program_of_kernel(device: &Device, handle: u64) -> Result<Option<u64>> {
    // SAFETY: the caller guarantees that `handle` is a native kernel of this device.
    call("adopt_kernel", || unsafe { device.0.driver.native.program_of_kernel(not_null(handle)?) })
}

/// Makes a native kernel one of `program`'s, on its first device. As with [`native_kernel`], what other
/// code sets on the handle does not reach the runtime's launches.
///
/// # Errors
///
/// Fails if the handle is null, if the backend cannot adopt one, or if the driver tells that the kernel
/// is another program's.
///
/// # Safety
///
/// `handle` is a native kernel, which on Level Zero is of the program's module.
pub unsafe fn adopt_kernel(program: &Program, handle: u64, ownership: Ownership) -> Result<Kernel> {
    call("adopt_kernel", || {
        // SAFETY: the caller guarantees that `handle` is a native kernel of this program.
        let (name, native) = unsafe { program.first().adopt_kernel(not_null(handle)?, ownership) }?;
        Ok(program.adopted_kernel(&name, native))
    })
}
