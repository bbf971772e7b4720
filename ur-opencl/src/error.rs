//! Turns the driver's result codes into errors that name the function. The kind of error tells the core
//! whether to free memory and retry, or to give the device up.

use opencl3::error_codes::{self as codes, ClError};
use opencl3::types::cl_int;
use ur_core::{Error, ErrorKind, Result};

/// What NVIDIA's driver returns for every event once a kernel has faulted.
const NVIDIA_FAULT: cl_int = -9999;

/// `code` is `None` where the loader lacks the function.
#[inline]
pub(crate) fn check(function: &str, code: Option<cl_int>) -> Result<()> {
    match code {
        Some(codes::CL_SUCCESS) => Ok(()),
        code => Err(describe(function, code.unwrap_or(codes::DLOPEN_FUNCTION_NOT_AVAILABLE))),
    }
}

#[cold]
pub(crate) fn describe(function: &str, code: cl_int) -> Error {
    let kind = match code {
        codes::CL_MEM_OBJECT_ALLOCATION_FAILURE => ErrorKind::OutOfDeviceMemory,
        codes::CL_OUT_OF_HOST_MEMORY => ErrorKind::OutOfHostMemory,
        codes::CL_OUT_OF_RESOURCES if function == "clCreateBuffer" => ErrorKind::OutOfDeviceMemory,
        codes::CL_OUT_OF_RESOURCES => ErrorKind::OutOfResources,
        // Another process may have the device to itself for now.
        codes::CL_DEVICE_NOT_AVAILABLE if function == "clCreateContext" => {
            ErrorKind::DeviceNotFound
        }
        codes::CL_DEVICE_NOT_AVAILABLE | NVIDIA_FAULT => ErrorKind::DeviceLost,
        // We hold a reference to the queue, so a fault has made it invalid.
        codes::CL_INVALID_COMMAND_QUEUE if function == "clFinish" => ErrorKind::DeviceLost,
        codes::DLOPEN_FUNCTION_NOT_AVAILABLE => ErrorKind::Unsupported,
        _ => ErrorKind::Driver,
    };
    Error::new(kind, format!("{function} failed: {}", codes::error_text(code)))
        .with_native_code(crate::NAME, code.into())
}

/// Names the driver function behind an opencl3 result.
pub(crate) trait Failed<T> {
    fn failed(self, function: &str) -> Result<T>;
}

impl<T, E: Into<ClError>> Failed<T> for Result<T, E> {
    fn failed(self, function: &str) -> Result<T> {
        self.map_err(|error| describe(function, error.into().0))
    }
}
