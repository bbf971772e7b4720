//! The suite on the routes that a GPU takes, which a CPU driver would not otherwise be given: our
//! kernels in wide groups, and staged transfers.

use std::env;
use std::process::ExitCode;

use ur_core::{Device, DeviceKind, ErrorKind, Result};
use ur_opencl::OpenCl;

fn main() -> Result<ExitCode> {
    let required = env::var_os("UR_REQUIRE_DRIVERS").is_some_and(|value| value == "1");
    let devices = match Device::from_adapter(&OpenCl::new().tuned_for(DeviceKind::Gpu)) {
        Err(error) if error.kind() == ErrorKind::DeviceNotFound && !required => {
            eprintln!("there is no OpenCL device to test: {error}");
            Vec::new()
        }
        devices => devices?,
    };
    Ok(ur_tests::main(&devices[..devices.len().min(1)]))
}
