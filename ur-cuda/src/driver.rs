//! Starts NVIDIA's driver, and has the macros through which the other modules call it. Each macro
//! turns the driver's result code into an error that names the function.

use ur_core::{Error, ErrorKind, Result};

/// Calls a driver function, and turns its code into a `Result`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::error::check(stringify!($name), ur_cuda_sys::$name($($argument),*))
    };
}
pub(crate) use call;

/// As `call`, for the function that carries a command out. It also logs that function's name.
macro_rules! route {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        ur_core::adapter::log(concat!("by ", stringify!($name)));
        $crate::driver::call!($name($($argument),*))
    }};
}
pub(crate) use route;

/// Loads and starts the driver, and counts its devices.
pub(crate) fn initialise() -> Result<i32> {
    ur_cuda_sys::load_driver().map_err(|reason| Error::new(ErrorKind::DeviceNotFound, reason))?;
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    unsafe {
        call!(cuInit(0))?;
        call!(cuDeviceGetCount(&mut count))?;
    }
    Ok(count)
}
