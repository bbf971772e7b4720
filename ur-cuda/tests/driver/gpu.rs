//! Tests that need a real GPU: a cubin, a kernel that faults, a kernel that prints, and the primary
//! context that other CUDA code shares. `main` runs each in a new process.

use std::process::Command;
use std::{env, fs, ptr, thread};

use ur_core::{Arg, Context, Device, Features, Grid, Result, Source};
use ur_cuda::Cuda;
use ur_cuda_sys::{self as sys, CUDA_SUCCESS, CUcontext};

use crate::{CHILD, IGNORED, queue};

/// Stores 7 at the address that it is given.
const STORE: &str = ".version 6.0\n.target sm_52\n.address_size 64
.visible .entry store(.param .u64 target) {
    .reg .u64 %address;
    ld.param.u64 %address, [target];
    st.global.u32 [%address], 7;
    ret;
}";

pub(crate) fn a_fault_fails_its_event_and_all_that_depends_on_it() -> Result<()> {
    let context = Context::new(&Device::from_adapter(&Cuda::new())?[..1])?;
    let (queue, other, buffer) = (context.queue()?, context.queue()?, context.buffer::<u32>(1)?);
    let kernel = context.program(&[Source::ptx(STORE)])?.kernel("store")?;
    let arguments = [Arg::value(&16_u64), Arg::write(&buffer).indirect()];
    // SAFETY: the kernel writes to an invalid address on the GPU, which cannot harm the host's memory.
    let event = unsafe { queue.with_event().launch(&kernel, Grid::new([1], [1]), &arguments) }?;
    let (sender, receiver) = std::sync::mpsc::channel();
    event.on_complete(move |outcome| _ = sender.send(outcome));
    let dependent =
        other.after(&[&event]).with_event().barrier().and_then(|barrier| barrier.wait());
    let outcomes =
        [event.wait(), receiver.recv().unwrap(), dependent, other.read_vec(&buffer).map(drop)];
    for outcome in outcomes.into_iter().chain([queue.finish(), queue.fill(&buffer, 1)]) {
        let error = outcome.unwrap_err();
        assert!(error.message().contains("illegal memory access"), "{error}");
    }
    Ok(())
}

pub(crate) fn a_cubin_runs() -> Result<()> {
    let (queue, folder) = (queue()?, tempfile::tempdir().unwrap());
    let ptx = STORE.replace("sm_52", "sm_75").replace("6.0", "6.3");
    fs::write(folder.path().join("store.ptx"), ptx).unwrap();
    let compile = ["-arch=native", "-cubin", "store.ptx"];
    let Ok(status) = Command::new("nvcc").args(compile).current_dir(&folder).status() else {
        println!("{IGNORED}there is no nvcc to make a cubin with");
        return Ok(());
    };
    assert!(status.success());
    let cubin = fs::read(folder.path().join("store.cubin")).unwrap();
    let buffer = queue.context().buffer::<u32>(2)?;
    // SAFETY: nvcc has made the cubin, and its kernel writes one number.
    unsafe {
        let kernel = queue.context().program(&[Source::cubin(&cubin)])?.kernel("store")?;
        queue.launch(&kernel, Grid::new([1], [1]), &[Arg::write(buffer.slice(1..)?)])?;
    }
    assert_eq!(queue.read_vec(&buffer)?, [0, 7]);
    Ok(())
}

/// The child process of the next test. It prints a line of its own after each wait for a kernel.
pub(crate) fn print_from_kernels() -> Result<()> {
    unsafe extern "C" {
        fn puts(line: *const std::ffi::c_char) -> std::ffi::c_int;
    }
    let source = Source::cuda_c(r#"extern "C" __global__ void say() { printf("kernel\n"); }"#);
    let (queue, grid) = (queue()?, Grid::new([1], [1]));
    let kernel = queue.context().program(&[source])?.kernel("say")?;
    // SAFETY: the kernel touches no memory, and both lines are C strings.
    unsafe {
        queue.launch(&kernel, grid, &[])?;
        queue.finish()?;
        puts(c"finished".as_ptr());
        queue.with_event().launch(&kernel, grid, &[])?.wait()?;
        puts(c"waited".as_ptr());
    }
    Ok(())
}

pub(crate) fn a_kernels_output_is_printed_by_the_end_of_a_wait() -> Result<()> {
    if !queue()?.device().info().features.contains(Features::CUDA_C) {
        println!("{IGNORED}there is no NVRTC");
        return Ok(());
    }
    let child = Command::new(env::current_exe().unwrap()).args([CHILD, "print"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&child.stdout), "kernel\nfinished\nkernel\nwaited\n");
    Ok(())
}

fn current_context() -> CUcontext {
    let mut context = ptr::null_mut();
    // SAFETY: the driver is loaded, and the pointer is to a local.
    assert_eq!(unsafe { sys::cuCtxGetCurrent(&mut context) }, CUDA_SUCCESS);
    context
}

pub(crate) fn the_primary_context_is_shared_and_each_thread_keeps_its_own() -> Result<()> {
    let device = Device::from_adapter(&Cuda::new())?.remove(0);
    let primary_is_active = || {
        let (mut flags, mut active) = (0, 0);
        // SAFETY: the driver is loaded, and the pointers are to locals.
        let result = unsafe { sys::cuDevicePrimaryCtxGetState(0, &mut flags, &mut active) };
        assert_eq!(result, CUDA_SUCCESS);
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
                assert_eq!(sys::cuDevicePrimaryCtxRetain(&mut primary, 0), CUDA_SUCCESS);
                assert_eq!(sys::cuCtxSetCurrent(primary), CUDA_SUCCESS);
                work();
                assert_eq!(sys::cuCtxSetCurrent(ptr::null_mut()), CUDA_SUCCESS);
                assert_eq!(sys::cuDevicePrimaryCtxRelease_v2(0), CUDA_SUCCESS);
            }
        });
    });
    work();
    drop((queue, device));
    assert!(!primary_is_active(), "dropping everything should release the context");
    Ok(())
}
