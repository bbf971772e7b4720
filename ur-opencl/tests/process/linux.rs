//! The tests themselves. Each loads the drivers anew, and uses every device that they have.

use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{fs, mem, ptr};

use ur_core::{Arg, Context, Device, ErrorKind, Grid, Queue, Result, Source};
use ur_opencl::OpenCl;

use crate::{Test, is_nvidia};

pub(crate) const TESTS: &[Test] = &[
    ("signal_handlers_stay_as_they_were", signal_handlers_stay_as_they_were),
    #[cfg(target_arch = "x86_64")]
    (
        "the_programs_own_division_by_zero_is_not_hidden",
        the_programs_own_division_by_zero_is_not_hidden,
    ),
    ("many_queues_share_one_flushing_thread", many_queues_share_one_flushing_thread),
    ("a_kernels_fault_on_nvidia_fails_every_wait", a_kernels_fault_on_nvidia_fails_every_wait),
];

fn queues() -> Result<Vec<Queue>> {
    let devices = Device::from_adapter(&OpenCl::new())?;
    devices.iter().map(|device| Context::new([device])?.queue()).collect()
}

/// The handler of each standard signal but `SIGFPE`.
fn handlers() -> Vec<(c_int, libc::sighandler_t)> {
    // SAFETY: all zeros is a valid action, and the call only writes to this local.
    let handler = |signal| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        (signal, action.sa_sigaction)
    };
    (1..32).filter(|&signal| signal != libc::SIGFPE).map(handler).collect()
}

fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: the tests' handlers only set a flag or end the process.
    unsafe { libc::signal(signal, handler as libc::sighandler_t) };
}

fn signal_handlers_stay_as_they_were() -> Result<()> {
    static WAS_CALLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(_: c_int) {
        WAS_CALLED.store(true, SeqCst);
    }
    handle(libc::SIGINT, note);
    handle(libc::SIGFPE, note);
    let before = handlers();
    let queues = queues()?;
    assert_eq!(handlers(), before, "after loading the drivers");

    // The process's number keeps the kernel out of the drivers' caches, so that they compile it.
    let (id, grid) = (std::process::id(), Grid::new([1], [1]));
    let text = format!("kernel void divide(global int *n, int by) {{ n[0] /= by; n[1] = {id}; }}");
    let mut launches = Vec::new();
    for queue in &queues {
        launches
            .push((queue, queue.context().program(&[Source::opencl_c(&text)])?.kernel("divide")?));
        assert_eq!(handlers(), before, "after a build on {:?}", queue.device());
    }
    for (queue, kernel) in launches {
        let numbers = queue.context().buffer::<u32>(2)?;
        // SAFETY: the kernel uses two numbers, and OpenCL C allows a division by zero.
        unsafe { queue.launch(&kernel, grid, &[Arg::read_write(&numbers), Arg::value(&0)]) }?;
        assert_eq!(queue.read_vec(&numbers)?[1], id);
        assert_eq!(handlers(), before, "after a launch on {:?}", queue.device());
    }
    assert!(!WAS_CALLED.load(SeqCst));
    // SAFETY: the signal's handler only sets a flag.
    unsafe { libc::raise(libc::SIGFPE) };
    assert!(WAS_CALLED.load(SeqCst));
    Ok(())
}

#[cfg(target_arch = "x86_64")]
fn the_programs_own_division_by_zero_is_not_hidden() -> Result<()> {
    extern "C" fn pass(_: c_int) {
        // SAFETY: a handler may end the process in this way.
        unsafe { libc::_exit(0) }
    }
    handle(libc::SIGFPE, pass);
    let _queues = queues()?;
    // SAFETY: the instruction writes only the two registers that are named, or raises the signal.
    unsafe { std::arch::asm!("div {:e}", in(reg) 0, inout("eax") 1 => _, inout("edx") 0 => _) };
    panic!("the program's handler was not called");
}

fn many_queues_share_one_flushing_thread() -> Result<()> {
    let thread_count = || fs::read_dir("/proc/self/task").unwrap().count();
    for first in queues()? {
        // Too large to run on the calling thread. A queue's second fill is left for the flusher.
        let fill_twice = |queue: Queue| {
            let buffer = queue.context().buffer::<u8>(8192)?;
            (0..2).try_for_each(|byte| queue.fill(&buffer, byte))?;
            queue.finish().map(|()| queue)
        };
        let others: Vec<_> = (0..50).map(|_| first.context().queue()).collect::<Result<_>>()?;
        let _first = fill_twice(first)?;
        let before = thread_count();
        let _others: Vec<_> = others.into_iter().map(fill_twice).collect::<Result<_>>()?;
        // The driver may start a few of its own.
        assert!(thread_count() < before + 25, "{before} threads became {}", thread_count());
    }
    Ok(())
}

/// The adapter asks NVIDIA's driver for no event with a command, and relies on this. On a CPU the
/// fault would end the process.
fn a_kernels_fault_on_nvidia_fails_every_wait() -> Result<()> {
    let queue = queues()?.into_iter().find(|queue| is_nvidia(queue.device())).unwrap();
    let text =
        "kernel void store(global int *unused, long address) { *(global int *)address = 7; }";
    let kernel = queue.context().program(&[Source::opencl_c(text)])?.kernel("store")?;
    let buffer = queue.context().buffer::<u32>(1)?;
    // SAFETY: the kernel writes to an invalid address on the GPU, which cannot harm the host's memory.
    unsafe {
        queue.launch(&kernel, Grid::new([1], [1]), &[Arg::write(&buffer), Arg::value(&16_u64)])
    }?;
    assert_eq!(
        queue.marker().and_then(|event| event.wait()).unwrap_err().kind(),
        ErrorKind::DeviceLost
    );
    assert!(queue.finish().is_err() && queue.read_vec(&buffer).is_err());
    Ok(())
}
