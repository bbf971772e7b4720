//! The suite, on every device that `UR_BACKEND` selects.

use std::process::ExitCode;

fn main() -> unified_runtime::Result<ExitCode> {
    Ok(ur_tests::main(&unified_runtime::devices()?))
}
