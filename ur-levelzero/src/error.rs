//! Turns the driver's result codes into errors.
//!
//! Each error names the Level Zero function that failed and carries its native code.

use level_zero_sys as ze;
use ur_core::{Error, ErrorKind, Result};

#[inline]
pub(crate) fn check(function: &str, result: ze::ze_result_t) -> Result<()> {
    if result == ze::ZE_RESULT_SUCCESS { Ok(()) } else { Err(describe(function, result)) }
}

#[cold]
fn describe(function: &str, result: ze::ze_result_t) -> Error {
    let (kind, text) = match result {
        ze::ZE_RESULT_ERROR_DEVICE_LOST | ze::ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => {
            (ErrorKind::DeviceLost, "the device is lost")
        }
        ze::ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => {
            (ErrorKind::OutOfHostMemory, "out of host memory")
        }
        ze::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => {
            (ErrorKind::OutOfDeviceMemory, "out of device memory")
        }
        ze::ZE_RESULT_ERROR_UNINITIALIZED => {
            (ErrorKind::DeviceNotFound, "the loader found no driver with a device")
        }
        ze::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE | ze::ZE_RESULT_ERROR_UNSUPPORTED_SIZE => {
            (ErrorKind::Unsupported, "the driver does not support that")
        }
        ze::ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION => {
            (ErrorKind::InvalidGroupSize, "the kernel does not take that group size")
        }
        _ => (ErrorKind::Driver, "the driver refused"),
    };
    Error::new(kind, format!("{function} failed: {text} ({result:#x})"))
        .with_native_code(crate::NAME, result.into())
}
