//! The suite on the routes that a GPU takes, which a CPU driver would not otherwise be given: our
//! kernels in wide groups, and staged transfers.

use std::process::ExitCode;

use ur_core::{Device, DeviceKind, Result};
use ur_opencl::OpenCl;

fn main() -> Result<ExitCode> {
    let adapter = OpenCl::new().tuned_for(DeviceKind::Gpu);
    let devices = ur_tests::if_installed(Device::from_adapter(&adapter))?;
    Ok(ur_tests::main(&devices))
}
