//! The driver's result codes as errors.

use std::ffi::CStr;
use std::ptr;

use cudarc::driver::sys::CUresult;
use ur_core::{Error, ErrorKind, Result};

use crate::driver::functions::cuGetErrorString;

#[inline]
pub(crate) fn check(function: &str, result: CUresult) -> Result<()> {
    if result as u32 == 0 { Ok(()) } else { Err(describe(function, result)) }
}

#[cold]
fn describe(function: &str, result: CUresult) -> Error {
    // By number, because the names that cudarc declares vary with the version it was built for.
    let kind = match result as u32 {
        2 if function == "cuMemHostAlloc" => ErrorKind::OutOfHostMemory,
        2 => ErrorKind::OutOfDeviceMemory,
        // A stub library, a driver too old, no device.
        34 | 35 | 100 => ErrorKind::DeviceNotFound,
        701 => ErrorKind::OutOfResources,
        801 => ErrorKind::Unsupported,
        // The driver is shutting down, the hardware failed, or a kernel faulted: after each of these
        // the context refuses all work for the rest of the process.
        4 | 214 | 220 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721 | 810 | 911 => {
            ErrorKind::DeviceLost
        }
        _ => ErrorKind::Driver,
    };
    let mut text = ptr::null();
    // SAFETY: the driver leaves the pointer null, or points it at a static C string.
    let text = unsafe {
        cuGetErrorString(result, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    Error::new(kind, format!("{function} failed: {}", text.to_string_lossy()))
        .with_native_code(crate::NAME, result as i64)
}
