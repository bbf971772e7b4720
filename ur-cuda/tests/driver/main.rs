//! How the adapter works with the driver, and beside other CUDA code in the process. The tests in
//! `gpu` need a GPU, those in `mock` run on a mock of the driver, and those in `capture` run on both.
//! Each runs in a process of its own, as a driver is loaded once and a fault loses it for good.

mod capture;
mod gpu;
mod mock;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::{env, fs};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use ur_core::{Context, Device, ErrorKind, Queue, Result};
use ur_cuda::Cuda;

/// The argument, followed by a test's name, that makes this program run that test itself.
const CHILD: &str = "--child";
/// What such a child prints, followed by the reason, if the machine cannot run its test.
const IGNORED: &str = "ignored: ";

type Test = fn() -> Result<()>;

macro_rules! tests {
    ($($driver:ident: $($module:ident::$name:ident),*;)*) => {
        &[$($((Driver::$driver, stringify!($name), $module::$name),)*)*]
    };
}

const TESTS: &[(Driver, &str, Test)] = tests! {
    Real:
        capture::a_global_capture_and_our_work_leave_each_other_alone,
        capture::a_capture_of_our_own_stream_takes_no_command,
        gpu::a_cubin_runs,
        gpu::a_fault_fails_its_event_and_all_that_depends_on_it,
        gpu::a_kernels_output_is_printed_by_the_end_of_a_wait,
        gpu::the_primary_context_is_shared_and_each_thread_keeps_its_own;
    Mock:
        capture::a_global_capture_and_our_work_leave_each_other_alone,
        capture::a_capture_of_our_own_stream_takes_no_command,
        mock::cuda_c_is_compiled_for_an_architecture_that_nvrtc_supports,
        mock::a_long_wait_sleeps,
        mock::a_failed_query_is_not_the_end_of_the_work,
        mock::an_unknown_error_that_lasts_loses_the_device,
        mock::a_wait_synchronises_only_once_a_module_may_print,
        mock::a_rect_that_fails_between_launches_fails_later_reads;
    Old:
        mock::a_driver_that_lacks_a_function_is_a_reason_and_no_panic;
};

/// Which library a test finds as the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Driver {
    Real,
    Mock,
    /// A library with only one of the driver's functions.
    Old,
}

/// A queue on the first device, which is opened anew.
fn queue() -> Result<Queue> {
    Context::new(&Device::from_adapter(&Cuda::new())?[..1])?.queue()
}

/// Compiles the libraries of `driver` into a folder within `scratch`, unless they are there.
fn build_libraries(driver: Driver, scratch: &Path) -> Result<std::path::PathBuf, Failed> {
    let folder = scratch.join(format!("{driver:?}"));
    let libraries: &[_] = match driver {
        Driver::Old => &[("libcuda.so", "int cuCtxGetCurrent(void) { return 0; }")],
        _ => &[
            ("libcuda.so", include_str!("libcuda.c")),
            ("libnvrtc.so.13", include_str!("libnvrtc.c")),
        ],
    };
    fs::create_dir_all(&folder)?;
    for (name, source) in libraries.iter().filter(|(name, _)| !folder.join(name).exists()) {
        fs::write(folder.join("source.c"), source)?;
        let arguments = ["-shared", "-fPIC", "-o", name, "source.c"];
        assert!(Command::new("cc").args(arguments).current_dir(&folder).status()?.success());
    }
    Ok(folder)
}

fn run_in_child(driver: Driver, name: &str, scratch: &Path) -> Result<Completion, Failed> {
    let mut child = Command::new(env::current_exe()?);
    if driver == Driver::Real {
        match Device::from_adapter(&Cuda::new()) {
            Err(error) if error.kind() == ErrorKind::DeviceNotFound => {
                return Ok(Completion::ignored_with(error.to_string()));
            }
            devices => drop(devices?),
        }
    } else if cfg!(target_os = "linux") {
        child.env("LD_LIBRARY_PATH", build_libraries(driver, scratch)?);
    } else {
        return Ok(Completion::ignored_with("it builds a Linux library"));
    }
    let output = child.args([CHILD, name]).output()?;
    if !output.status.success() {
        return Err(
            format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    let printed = String::from_utf8(output.stdout)?;
    Ok(printed.trim().strip_prefix(IGNORED).map_or(Completion::Completed, Completion::ignored_with))
}

fn main() -> ExitCode {
    if let Some(wanted) = env::args().skip_while(|argument| argument != CHILD).nth(1) {
        let run = TESTS.iter().find(|(_, name, _)| *name == wanted).map(|&(.., run)| run);
        run.unwrap_or(gpu::print_from_kernels)().unwrap();
        return ExitCode::SUCCESS;
    }
    let scratch = Arc::new(tempfile::tempdir().unwrap());
    let trials = TESTS.iter().map(|&(driver, name, _)| {
        let scratch = Arc::clone(&scratch);
        let run = move || run_in_child(driver, name, scratch.path());
        Trial::ignorable_test(format!("{driver:?}/{name}").to_lowercase(), run)
    });
    // The tests share the mock's files.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}
