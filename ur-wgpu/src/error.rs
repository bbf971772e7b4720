//! wgpu's errors and panics, as the runtime's errors.

use std::panic::{self, AssertUnwindSafe};

use ur_core::adapter::panic_text;
use ur_core::{Error, ErrorKind, Result};

/// How FXC, Direct3D's older compiler, reports that a kernel's private memory exceeds its 4096 registers.
const FXC_OUT_OF_REGISTERS: &str = "error X4505";

pub(crate) fn convert(call: &str, error: &wgpu::Error) -> Error {
    // FXC's log ends with a null character.
    let text = error.to_string().replace('\0', "");
    let kind = match error {
        wgpu::Error::OutOfMemory { .. } => ErrorKind::OutOfDeviceMemory,
        _ if text.contains(FXC_OUT_OF_REGISTERS) => ErrorKind::OutOfResources,
        _ => ErrorKind::Driver,
    };
    Error::new(kind, format!("{call}: {}", text.trim()))
}

pub(crate) fn lost(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::DeviceLost, format!("wgpu has lost the device: {cause}"))
}

/// Runs a call of wgpu. That panics on some errors of its drivers, and no method of an adapter may unwind.
pub(crate) fn catch<T>(call: &str, body: impl FnOnce() -> T) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).map_err(|payload| {
        Error::new(ErrorKind::Driver, format!("{call}: wgpu panicked: {}", panic_text(&*payload)))
    })
}
