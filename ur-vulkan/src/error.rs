//! Turns the driver's result codes into errors.
//!
//! Each error names the Vulkan function that failed and carries its native code.

use ash::vk;
use ur_core::{Error, ErrorKind, Result};

pub(crate) trait Check<T> {
    /// Converts the result of the Vulkan function with this name.
    fn check(self, function: &str) -> Result<T>;
}

impl<T> Check<T> for Result<T, vk::Result> {
    #[inline]
    fn check(self, function: &str) -> Result<T> {
        self.map_err(|code| describe(function, code))
    }
}

#[cold]
fn describe(function: &str, code: vk::Result) -> Error {
    let kind = match code {
        vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_MEMORY_MAP_FAILED => {
            ErrorKind::OutOfHostMemory
        }
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => ErrorKind::OutOfDeviceMemory,
        vk::Result::ERROR_TOO_MANY_OBJECTS => ErrorKind::OutOfResources,
        vk::Result::ERROR_DEVICE_LOST => ErrorKind::DeviceLost,
        vk::Result::ERROR_FEATURE_NOT_PRESENT => ErrorKind::Unsupported,
        _ => ErrorKind::Driver,
    };
    Error::new(kind, format!("{function} failed: {code:?}"))
        .with_native_code(crate::NAME, code.as_raw().into())
}
