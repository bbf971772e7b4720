//! What a program may do with the runtime's objects and its own process, on every selected device.

use std::any::Any;
use std::ffi::OsString;
use std::process::{self, Command, ExitCode};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use std::{env, mem, thread};

use libtest_mimic::{Arguments, Failed, Trial};
use unified_runtime::{Buffer, Context, Device, ErrorKind, Graph, Queue, Result};

/// Makes this program the child of a test, with the name of what it is to do.
const ROLE: &str = "UR_TEST_ROLE";
/// Khronos's loader for OpenCL cuts this one up in place.
const CHANGED_BY_A_LOADER: &str = "OCL_ICD_FILENAMES";
/// As they were before any driver was loaded.
static VARIABLES: LazyLock<Vec<(OsString, OsString)>> = LazyLock::new(|| env::vars_os().collect());
const LENGTH: usize = 1 << 14;

/// Objects with work pending, which leaves a 3 in the first half of `result` and 4 in the second.
fn busy_objects(device: &Device, result: &Buffer<u32>) -> Result<Vec<Box<dyn Any>>> {
    let context = Context::new([device])?;
    let (queue, source) = (context.queue()?, context.buffer::<u32>(LENGTH)?);
    let (first, second) = (..LENGTH / 2, LENGTH / 2..);
    let mut map = queue.map_overwrite(result.slice(second.clone())?)?;
    map.fill(4);
    let reading = queue.map(source.slice(second)?)?;
    let transfer = queue.write_async(source.slice(first)?, vec![3; LENGTH / 2])?;
    let mut builder = Graph::builder(device);
    builder.copy(source.slice(first)?, result.slice(first)?)?;
    let graph = builder.build()?;
    let event = queue.with_event().replay(&graph)?;
    let maps = Box::new((map, reading));
    Ok(vec![
        Box::new((context, queue)),
        Box::new(source),
        maps,
        Box::new(transfer),
        Box::new(graph),
        Box::new(event),
    ])
}

fn everything_may_be_dropped_in_every_order(device: &Device) -> Result<()> {
    let queue = Context::new([device])?.queue()?;
    for mut order in 0..(1..=6).product() {
        let result = queue.context().buffer(LENGTH)?;
        let mut objects = busy_objects(device, &result)?;
        for left in (1..=objects.len()).rev() {
            objects.remove(order % left);
            order /= left;
        }
        assert!(queue.read_vec(&result)? == [[3; LENGTH / 2], [4; LENGTH / 2]].concat());
    }
    Ok(())
}

fn a_forgotten_guard_keeps_its_hold_and_nothing_else(device: &Device) -> Result<()> {
    let queue = Context::new([device])?.queue()?;
    let buffer = queue.context().buffer::<u32>(5)?;
    let element = |at: usize| buffer.slice(at..=at);
    mem::forget(queue.map(element(0)?)?);
    mem::forget(queue.map_mut(element(1)?)?);
    mem::forget(queue.map_overwrite(element(2)?)?);
    mem::forget(queue.write_async(element(3)?, vec![7])?);
    mem::forget(queue.read_async(element(3)?, vec![0])?);
    queue.copy(element(3)?, element(4)?)?;
    assert_eq!(queue.read_vec(buffer.slice(3..)?)?, [7, 7]);
    assert_eq!(queue.read_vec(element(0)?)?, [0]);
    for at in 0..3 {
        assert!(queue.fill(element(at)?, 1).is_err());
        assert_eq!(queue.read_vec(element(at)?).is_ok(), at == 0);
    }
    Ok(())
}

/// The handler of each signal. The C library keeps 32 and 33 for itself, and the tests of `ur-opencl`
/// cover `SIGFPE`, which it shares with PoCL.
#[cfg(unix)]
fn signal_handlers() -> Vec<libc::sighandler_t> {
    // SAFETY: with no new action this only fills in the old one, for which zeros are a valid start.
    let handler = |signal| unsafe {
        let mut action = mem::zeroed::<libc::sigaction>();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    (1..32).filter(|&signal| signal != libc::SIGFPE).map(handler).collect()
}

#[cfg(not(unix))]
fn signal_handlers() -> Vec<usize> {
    Vec::new()
}

/// Has other threads repeat `step` for ever, and returns once each has done it.
fn keep_busy(step: fn(&Queue, u32) -> Result<()>) {
    let (sender, started) = mpsc::channel();
    for _ in 0..2 {
        let sender = sender.clone();
        thread::spawn(move || {
            let queue = unified_runtime::default_context().and_then(|context| context.queue());
            for round in 0.. {
                step(queue.as_ref().unwrap(), round).unwrap();
                let _ = sender.send(());
            }
        });
    }
    started.iter().take(4).for_each(drop);
}

fn enqueue(queue: &Queue, round: u32) -> Result<()> {
    let buffer = queue.context().buffer::<[u8; 3]>(1 << 16)?;
    (0..20).try_for_each(|_| queue.fill(&buffer, [round as u8, 1, 2]))?;
    queue.context().queue()?.read_vec(&buffer).map(drop)
}

#[cfg(feature = "wgsl")]
fn build(queue: &Queue, round: u32) -> Result<()> {
    use unified_runtime::wgsl::{Bind, Module};
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> x: f32;
         @compute @workgroup_size(1) fn main() {{ x = sin(x + {round}) + {}; }}",
        process::id()
    );
    let kernel = Module::new(&source)?.compile("main", &[])?.build(queue.context())?;
    kernel.launch(queue, [1], &[Bind::name("x", &queue.context().buffer::<f32>(1)?)])
}

/// Ends with slow callbacks of finished commands, which together take longer than any single wait of
/// the exit handler's. The process fails unless they have all been called by its end.
fn leave_callbacks(queue: &Queue) -> Result<()> {
    const COUNT: usize = 30;
    static CALLED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn check() {
        if CALLED.load(Relaxed) != COUNT {
            eprintln!("{} of {COUNT} callbacks were called", CALLED.load(Relaxed));
        }
    }
    // SAFETY: the handler is a safe function.
    unsafe { libc::atexit(check) };
    let buffer = queue.context().buffer::<u8>(1 << 20)?;
    for _ in 0..COUNT {
        queue.with_event().fill(&buffer, 1)?.on_complete(|outcome| {
            thread::sleep(Duration::from_millis(40));
            CALLED.fetch_add(usize::from(outcome.is_ok()), Relaxed);
        });
    }
    queue.finish()
}

/// In a child of `fork` every call fails and every drop returns, and the parent works on.
#[cfg(unix)]
fn fork(queue: Queue, buffer: Buffer<u32>, objects: Vec<Box<dyn Any>>) -> Result<()> {
    let event = queue.marker()?;
    // SAFETY: the child calls only the runtime and the allocator, and ends with `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: this only sets a timer, which ends a child that hangs.
        unsafe { libc::alarm(60) };
        let (sender, called) = mpsc::channel();
        event.on_complete(move |outcome| sender.send(outcome).unwrap());
        let outcomes = [
            queue.fill(buffer.slice(..1)?, 1),
            queue.read_vec(buffer.slice(..1)?).map(drop),
            queue.finish(),
            queue.context().buffer::<u8>(1).map(drop),
            event.wait(),
            pollster::block_on(event),
            called.recv().unwrap(),
            unified_runtime::default_context().map(drop),
        ];
        assert!(outcomes[7].is_err());
        assert!(outcomes[..7].iter().all(|outcome| {
            outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::DeviceLost)
        }));
        queue.device().trim();
        drop((objects, buffer, queue));
        // SAFETY: this only ends the process, without the drivers' exit handlers.
        unsafe { libc::_exit(0) };
    }
    let mut status = -1;
    // SAFETY: the pointer is to a local.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
    drop(objects);
    assert!(queue.read_vec(&buffer)? == [[3; LENGTH / 2], [4; LENGTH / 2]].concat());
    Ok(())
}

fn child(role: &str) -> Result<()> {
    match role {
        "enqueue" | "enqueue and exit" => keep_busy(enqueue),
        #[cfg(feature = "wgsl")]
        "build" => keep_busy(build),
        _ => return child_with_work_in_flight(role),
    }
    if role == "enqueue and exit" {
        let _ = thread::spawn(|| process::exit(0)).join();
    }
    Ok(())
}

fn child_with_work_in_flight(role: &str) -> Result<()> {
    let handlers = signal_handlers();
    let device = unified_runtime::default_device()?;
    let queue = Context::new([&device])?.queue()?;
    let result = queue.context().buffer(LENGTH)?;
    let objects = busy_objects(&device, &result)?;
    let large = queue.context().buffer::<[u8; 3]>(1 << 22)?;
    (0..50).try_for_each(|value| queue.fill(&large, [value, 1, 2]))?;
    match role {
        "exit" => process::exit(0),
        "callbacks" => leave_callbacks(&queue)?,
        #[cfg(unix)]
        "fork" => fork(queue, result, objects)?,
        "forget" => mem::forget((objects, queue, large)),
        "finish" => {
            queue.finish()?;
            assert!(queue.copy(&large, &large).is_err());
            let is_kept = |(name, _): &(OsString, _)| name != CHANGED_BY_A_LOADER;
            let before = VARIABLES.iter().filter(|variable| is_kept(variable)).cloned();
            assert!(env::vars_os().filter(is_kept).eq(before), "the environment has changed");
            // The Level Zero test driver loads an OpenCL driver by itself, which sets its own.
            let is_ours = device.id().backend != "level_zero";
            assert!(!is_ours || signal_handlers() == handlers, "a signal has a new handler");
        }
        _ => {}
    }
    Ok(())
}

/// A process with this role must end well, and print nothing.
fn run_child(device: &Device, role: &str) -> Result<(), Failed> {
    let mut command = Command::new(env::current_exe()?);
    let output = command
        .envs(VARIABLES.clone())
        .env(ROLE, role)
        .env("UR_BACKEND", device.id().to_string())
        .output()?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() && printed.is_empty() {
        return Ok(());
    }
    Err(format!("{}: {printed}", output.status).into())
}

fn main() -> Result<ExitCode> {
    LazyLock::force(&VARIABLES);
    if let Ok(role) = env::var(ROLE) {
        return child(&role).map(|()| ExitCode::SUCCESS);
    }
    type Test = fn(&Device) -> Result<(), Failed>;
    let tests: [(&str, Test); _] = [
        ("everything_may_be_dropped_in_every_order", |device| {
            Ok(everything_may_be_dropped_in_every_order(device)?)
        }),
        ("a_forgotten_guard_keeps_its_hold_and_nothing_else", |device| {
            Ok(a_forgotten_guard_keeps_its_hold_and_nothing_else(device)?)
        }),
        ("main_may_return_with_work_in_flight", |device| run_child(device, "return")),
        ("main_may_forget_everything_with_work_in_flight", |device| run_child(device, "forget")),
        ("the_process_may_exit_with_work_in_flight", |device| run_child(device, "exit")),
        ("main_may_return_while_other_threads_enqueue", |device| run_child(device, "enqueue")),
        ("any_thread_may_exit_while_others_enqueue", |device| {
            run_child(device, "enqueue and exit")
        }),
        #[cfg(feature = "wgsl")]
        ("main_may_return_while_other_threads_build", |device| run_child(device, "build")),
        ("callbacks_of_finished_commands_run_at_exit", |device| run_child(device, "callbacks")),
        #[cfg(unix)]
        ("calls_fail_in_a_child_of_fork", |device| run_child(device, "fork")),
        ("the_runtime_leaves_signal_handlers_and_variables_alone", |device| {
            run_child(device, "finish")
        }),
    ];
    let trials = unified_runtime::devices()?.into_iter().flat_map(|device| {
        tests.map(|(name, test)| {
            let device = device.clone();
            Trial::test(format!("{name}@{}", device.id()), move || test(&device))
        })
    });
    Ok(libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code())
}
