//! How the adapter gets along with the driver: one that is too old, and other CUDA code in the
//! process, a kernel that faults, and a cubin. All but the first need a GPU.

use std::process::{Command, ExitCode};
use std::{env, fs, ptr, thread};

use cudarc::driver::sys::{self, CUcontext};
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use ur_core::{Arg, Context, Device, ErrorKind, Grid, Source};
use ur_cuda::Cuda;

/// Makes this program print what the adapter finds, and exit.
const PROBE: &str = "--probe";

/// Makes it run a kernel that faults, which loses the device for the whole process.
const FAULT: &str = "--fault";

/// Stores 7 at the address that it is given.
const STORE: &str = ".version 6.0\n.target sm_52\n.address_size 64
.visible .entry store(.param .u64 target) {
    .reg .u64 %address;
    ld.param.u64 %address, [target];
    st.global.u32 [%address], 7;
    ret;
}";

/// The first device. Without one, the test is ignored.
macro_rules! gpu {
    () => {
        match Device::from_adapter(&Cuda::new()) {
            Err(error) if error.kind() == ErrorKind::DeviceNotFound => {
                return Ok(Completion::ignored_with(error.to_string()));
            }
            devices => devices?.remove(0),
        }
    };
}

fn fault() -> ur_core::Result<()> {
    let context = Context::new(&Device::from_adapter(&Cuda::new())?[..1])?;
    let (queue, other, buffer) = (context.queue()?, context.queue()?, context.buffer::<u32>(1)?);
    let kernel = context.program(&[Source::ptx(STORE)])?.kernel("store")?;
    let arguments = [Arg::value(&16_u64), Arg::write(&buffer).indirect()];
    // SAFETY: it is not, but a GPU keeps the fault to itself.
    let event = unsafe { queue.with_event().launch(&kernel, Grid::new([1], [1]), &arguments) }?;
    let (sender, receiver) = std::sync::mpsc::channel();
    event.on_complete(move |outcome| _ = sender.send(outcome));
    let dependent = other.after(&[&event]).with_event().barrier().and_then(|it| it.wait());
    let outcomes =
        [event.wait(), receiver.recv().unwrap(), dependent, other.read_vec(&buffer).map(drop)];
    for outcome in outcomes.into_iter().chain([queue.finish(), queue.fill(&buffer, 1)]) {
        let error = outcome.unwrap_err();
        assert!(error.message().contains("illegal memory access"), "{error}");
    }
    Ok(())
}

fn a_fault_fails_its_event_and_all_that_depends_on_it() -> Result<Completion, Failed> {
    gpu!();
    let child = Command::new(env::current_exe()?).arg(FAULT).output()?;
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
    Ok(Completion::Completed)
}

fn a_cubin_runs() -> Result<Completion, Failed> {
    let (device, folder) = (gpu!(), tempfile::tempdir()?);
    fs::write(
        folder.path().join("store.ptx"),
        STORE.replace("sm_52", "sm_75").replace("6.0", "6.3"),
    )?;
    let compile = ["-arch=native", "-cubin", "store.ptx"];
    let Ok(status) = Command::new("nvcc").args(compile).current_dir(&folder).status() else {
        return Ok(Completion::ignored_with("there is no nvcc to make a cubin with"));
    };
    assert!(status.success());
    let (context, cubin) = (Context::new([&device])?, fs::read(folder.path().join("store.cubin"))?);
    let (queue, buffer) = (context.queue()?, context.buffer::<u32>(2)?);
    // SAFETY: nvcc has made the cubin, and its kernel writes one number.
    unsafe {
        let kernel = context.program(&[Source::cubin(&cubin)])?.kernel("store")?;
        queue.launch(&kernel, Grid::new([1], [1]), &[Arg::write(buffer.slice(1..)?)])?;
    }
    assert_eq!(queue.read_vec(&buffer)?, [0, 7]);
    Ok(Completion::Completed)
}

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
    let device = gpu!();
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
    if env::args().any(|argument| argument == FAULT) {
        fault().unwrap();
        return ExitCode::SUCCESS;
    }
    let trials = vec![
        Trial::ignorable_test("a_cubin_runs", a_cubin_runs),
        Trial::ignorable_test(
            "a_fault_fails_its_event_and_all_that_depends_on_it",
            a_fault_fails_its_event_and_all_that_depends_on_it,
        ),
        Trial::ignorable_test(
            "a_driver_that_lacks_a_function_is_a_reason_and_no_panic",
            a_driver_that_lacks_a_function_is_a_reason_and_no_panic,
        ),
        Trial::ignorable_test(
            "the_primary_context_is_shared_and_each_thread_keeps_its_own",
            the_primary_context_is_shared_and_each_thread_keeps_its_own,
        ),
    ];
    // One of them watches the primary context come and go.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, trials).exit_code()
}
