//! How the adapter gets along with the driver: one that is too old, and other CUDA code in the
//! process. The latter needs a GPU.

use std::process::{Command, ExitCode};
use std::{env, fs, ptr, thread};

use cudarc::driver::sys::{self, CUcontext};
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use ur_core::{Context, Device, ErrorKind};
use ur_cuda::Cuda;

/// Makes this program print what the adapter finds, and exit.
const PROBE: &str = "--probe";

fn a_driver_that_lacks_a_function_is_a_reason_and_no_panic() -> Result<Completion, Failed> {
    if !cfg!(target_os = "linux") {
        return Ok(Completion::ignored_with("it builds a Linux library"));
    }
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("old.c"), "int cuCtxGetCurrent(void) { return 0; }")?;
    let compile = ["-shared", "-fPIC", "-o", "libcuda.so", "old.c"];
    assert!(Command::new("cc").args(compile).current_dir(&folder).status()?.success());
    let probe = Command::new(env::current_exe()?)
        .arg(PROBE)
        .env("LD_LIBRARY_PATH", folder.path())
        .output()?;
    assert_eq!(
        String::from_utf8(probe.stdout)?,
        "Err(libcuda.so lacks cuCtxPopCurrent_v2: a driver for CUDA 11.4 or later is needed [DeviceNotFound])\n"
    );
    Ok(Completion::Completed)
}

fn current_context() -> CUcontext {
    let mut context = ptr::null_mut();
    // SAFETY: the driver is loaded, and the pointer is to a local.
    unsafe { sys::cuCtxGetCurrent(&mut context) }.result().unwrap();
    context
}

fn the_primary_context_is_shared_and_each_thread_keeps_its_own() -> Result<Completion, Failed> {
    let device = match Device::from_adapter(&Cuda::new()) {
        Err(error) if error.kind() == ErrorKind::DeviceNotFound => {
            return Ok(Completion::ignored_with(error.to_string()));
        }
        devices => devices?.remove(0),
    };
    let primary_is_active = || {
        let (mut flags, mut active) = (0, 0);
        // SAFETY: the driver is loaded, and the pointers are to locals.
        unsafe { sys::cuDevicePrimaryCtxGetState(0, &mut flags, &mut active) }.result().unwrap();
        active == 1
    };
    assert!(!primary_is_active(), "listing devices should make no context");
    let queue = Context::new([&device])?.queue()?;
    assert!(primary_is_active());
    let work = || {
        let (before, buffer) = (current_context(), queue.context().buffer::<u8>(6).unwrap());
        queue.fill_pattern(&buffer, &[1, 2, 3]).unwrap();
        assert_eq!(queue.read_vec(&buffer).unwrap(), [1, 2, 3, 1, 2, 3]);
        assert_eq!(current_context(), before);
    };
    thread::scope(|scope| {
        scope.spawn(work);
        scope.spawn(|| {
            let mut primary = ptr::null_mut();
            // SAFETY: the context is retained for as long as it is current.
            unsafe {
                sys::cuDevicePrimaryCtxRetain(&mut primary, 0).result().unwrap();
                sys::cuCtxSetCurrent(primary).result().unwrap();
                work();
                sys::cuCtxSetCurrent(ptr::null_mut()).result().unwrap();
                sys::cuDevicePrimaryCtxRelease_v2(0).result().unwrap();
            }
        });
    });
    work();
    drop((queue, device));
    assert!(!primary_is_active(), "dropping everything should release the context");
    Ok(Completion::Completed)
}

fn main() -> ExitCode {
    if env::args().any(|argument| argument == PROBE) {
        println!("{:?}", Device::from_adapter(&Cuda::new()));
        return ExitCode::SUCCESS;
    }
    let trials = vec![
        Trial::ignorable_test(
            "a_driver_that_lacks_a_function_is_a_reason_and_no_panic",
            a_driver_that_lacks_a_function_is_a_reason_and_no_panic,
        ),
        Trial::ignorable_test(
            "the_primary_context_is_shared_and_each_thread_keeps_its_own",
            the_primary_context_is_shared_and_each_thread_keeps_its_own,
        ),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
