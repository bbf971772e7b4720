//! Turns the driver's result codes into errors. A code that is not listed here, such as one from a
//! newer driver, becomes an error of the kind `Driver` with the driver's own text.

use std::ffi::CStr;
use std::ptr;

use ur_core::{Error, ErrorKind, Result};
use ur_cuda_sys::*;

/// `cudaErrorInsufficientDriver`, which only the runtime API's header names.
const INSUFFICIENT_DRIVER: CUresult = 35;

#[inline]
pub(crate) fn check(function: &str, result: CUresult) -> Result<()> {
    if result == CUDA_SUCCESS { Ok(()) } else { Err(describe(function, result)) }
}

#[cold]
fn describe(function: &str, result: CUresult) -> Error {
    let kind = match result {
        CUDA_ERROR_OUT_OF_MEMORY if function == "cuMemHostAlloc" => ErrorKind::OutOfHostMemory,
        CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfDeviceMemory,
        CUDA_ERROR_STUB_LIBRARY | INSUFFICIENT_DRIVER | CUDA_ERROR_NO_DEVICE => {
            ErrorKind::DeviceNotFound
        }
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => ErrorKind::OutOfResources,
        CUDA_ERROR_NOT_SUPPORTED => ErrorKind::Unsupported,
        // The driver is shutting down, the hardware failed, or a kernel faulted: after each of these
        // the context refuses all work for the rest of the process.
        CUDA_ERROR_DEINITIALIZED
        | CUDA_ERROR_ECC_UNCORRECTABLE
        | CUDA_ERROR_NVLINK_UNCORRECTABLE
        | CUDA_ERROR_CONTAINED
        | CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_CONTEXT_IS_DESTROYED
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUDA_ERROR_INVALID_PC
        | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_TENSOR_MEMORY_LEAK
        | CUDA_ERROR_MPS_CLIENT_TERMINATED
        | CUDA_ERROR_EXTERNAL_DEVICE => ErrorKind::DeviceLost,
        _ => ErrorKind::Driver,
    };
    let mut text = ptr::null();
    // SAFETY: the driver leaves the pointer null, or points it at a static C string.
    let text = unsafe {
        cuGetErrorString(result, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    Error::new(kind, format!("{function} failed: {}", text.to_string_lossy()))
        .with_native_code(crate::NAME, result.into())
}
