//! What the adapter does to the process around it: its signal handlers and its threads. A driver
//! starts only once, so each test runs in a process of its own. The tests read Linux's own records.

#[cfg(target_os = "linux")]
mod linux;

use std::env;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};
#[cfg(target_os = "linux")]
use linux::TESTS;
use ur_core::{Device, Result};
use ur_opencl::OpenCl;

type Test = (&'static str, fn() -> Result<()>);

#[cfg(not(target_os = "linux"))]
const TESTS: &[Test] = &[];

/// The argument, followed by a test's name, that makes this program run that test itself.
const CHILD: &str = "--child";

fn is_nvidia(device: &Device) -> bool {
    device.info().driver.starts_with("NVIDIA CUDA")
}

fn main() -> Result<ExitCode> {
    if let Some(wanted) = env::args().skip_while(|argument| argument != CHILD).nth(1) {
        let (_, run) = TESTS.iter().find(|(name, _)| *name == wanted).expect("the test exists");
        return run().map(|()| ExitCode::SUCCESS);
    }
    // Khronos's loader changes the environment as it starts.
    let variables: Vec<_> = env::vars_os().collect();
    let devices = ur_tests::if_installed(Device::from_adapter(&OpenCl::new()))?;
    let can_run =
        |name: &str| devices.iter().any(|device| is_nvidia(device) || !name.contains("on_nvidia"));
    let trials = TESTS.iter().map(|&(name, _)| {
        let variables = variables.clone();
        let run = move || {
            let child =
                Command::new(env::current_exe()?).envs(variables).args([CHILD, name]).output()?;
            assert!(
                child.status.success(),
                "{}: {}",
                child.status,
                String::from_utf8_lossy(&child.stderr)
            );
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(!can_run(name))
    });
    Ok(libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code())
}
