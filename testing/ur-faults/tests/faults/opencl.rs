//! Checks of the OpenCL adapter against behaviour that the specification allows, and that the drivers
//! for CPUs do not show on demand. Each installs an interceptor in the layer to play such a driver.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use ur_core::{Arg, Context, ErrorKind, Grid, Result, Source};

use crate::checks::Target;
use crate::layer::{self, Arguments, Function, Role, call_real};

const CL_COMPLETE: i32 = 0;
const CL_OUT_OF_RESOURCES: i32 = -5;
const CL_MEM_SIZE: usize = 0x1102;
const CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE: usize = 0x1020;

/// The value of `FAILED_EVENT` until the next command is enqueued.
const NEXT_COMMAND: usize = 1;
static FAILED_EVENT: AtomicUsize = AtomicUsize::new(0);

/// Makes one command fail on the device, and shows that only in the command's own event.
///
/// # Safety
///
/// The arguments are valid for the function.
unsafe fn fail_one_command(function: &Function, arguments: &Arguments) -> usize {
    // SAFETY: the caller guarantees valid arguments, so a call that succeeds has written its outputs.
    unsafe {
        let answer = call_real(function.name, arguments);
        match function.role {
            Role::MakeIf(_, index) if FAILED_EVENT.load(SeqCst) == NEXT_COMMAND => {
                let event = (arguments[index] as *const usize).as_ref().copied();
                FAILED_EVENT.store(event.unwrap_or(0), SeqCst);
                // This keeps a later event from getting the same handle.
                event.inspect(|&event| _ = call_real("clRetainEvent", &[event]));
            }
            Role::Poll(_) if FAILED_EVENT.load(SeqCst) == arguments[0] => {
                let status = &mut *(arguments[3] as *mut i32);
                if *status == CL_COMPLETE {
                    *status = CL_OUT_OF_RESOURCES;
                }
            }
            _ => {}
        }
        answer
    }
}

pub(crate) fn a_command_that_fails_on_the_device_is_seen(target: &Target) -> Result<()> {
    let context = Context::new([&target.device])?;
    let (queue, source, buffer) =
        (context.queue()?, context.buffer::<u8>(64)?, context.buffer::<u8>(64)?);
    let text = "kernel void clear(global uchar *bytes) { *bytes = 0; }";
    let kernel = context.program(&[Source::opencl_c(text)])?.kernel("clear")?;
    let commands: [&dyn Fn() -> Result<()>; 5] = [
        &|| queue.fill(&buffer, 1),
        &|| queue.fill_pattern(buffer.slice(..63)?, &[1, 2, 3]),
        &|| queue.copy(&source, &buffer),
        &|| queue.copy_rect(source.rect(), buffer.rect().row_pitch(5), [2, 2, 1]),
        // SAFETY: the kernel writes one byte.
        &|| unsafe { queue.launch(&kernel, Grid::new([1], [1]), &[Arg::read_write(&buffer)]) },
    ];
    let poll = || {
        let event = queue.marker()?;
        while !event.is_complete()? {}
        Ok(())
    };
    let waits: [&dyn Fn() -> Result<()>; 3] =
        [&|| queue.finish(), &|| queue.marker()?.wait(), &poll];
    layer::intercept(fail_one_command);
    for (command, wait) in commands.iter().flat_map(|command| waits.map(|wait| (command, wait))) {
        queue.fill(&source, 7)?;
        let earlier = queue.with_event().fill(&buffer, 7)?;
        FAILED_EVENT.store(NEXT_COMMAND, SeqCst);
        command()?;
        assert_eq!(wait().unwrap_err().native_code(), Some(CL_OUT_OF_RESOURCES.into()));
        assert_eq!(queue.read_vec(&buffer).unwrap_err().kind(), ErrorKind::DependencyFailed);
        earlier.wait()?;
        // This reports the failure, unless the wait was itself a `finish`.
        let _ = queue.finish();
    }
    queue.fill(&buffer, 9)?;
    assert_eq!(queue.read_vec(&buffer)?, [9; 64]);
    Ok(())
}

static LAUNCHES_UNTIL_REFUSAL: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Refuses one launch. It cuts the others to one group, so that huge buffers stay untouched.
///
/// # Safety
///
/// The arguments are valid for the function.
unsafe fn refuse_one_launch(function: &Function, arguments: &Arguments) -> usize {
    let mut arguments = *arguments;
    if function.name == "clEnqueueNDRangeKernel" {
        if LAUNCHES_UNTIL_REFUSAL.fetch_sub(1, SeqCst) == 0 {
            return CL_OUT_OF_RESOURCES as usize;
        }
        let (global_size, local_size) = (4, 5);
        arguments[global_size] = arguments[local_size];
    }
    // SAFETY: the caller guarantees valid arguments, and a smaller grid touches fewer bytes.
    unsafe { call_real(function.name, &arguments) }
}

pub(crate) fn a_rect_that_fails_between_launches_fails_later_reads(target: &Target) -> Result<()> {
    // A launch copies up to 1 GiB.
    let (context, width, height) = (Context::new([&target.device])?, 1 << 20, 1025);
    let (queue, size) = (context.queue()?, (width + 16) * height);
    let (source, buffer) = (context.buffer::<u8>(size)?, context.buffer::<u8>(size)?);
    layer::intercept(refuse_one_launch);
    queue.fill(&source, 1)?;
    queue.fill(&buffer, 2)?;
    for launches in [0, 1] {
        LAUNCHES_UNTIL_REFUSAL.store(launches, SeqCst);
        let copied =
            queue.copy_rect(source.rect(), buffer.rect().row_pitch(width + 16), [width, height, 1]);
        assert_eq!(copied.unwrap_err().kind(), ErrorKind::OutOfResources);
        let read = queue.read_vec(buffer.slice(..1)?).map_err(|error| error.kind());
        assert_eq!(
            read,
            if launches == 0 { Ok(vec![2]) } else { Err(ErrorKind::DependencyFailed) }
        );
    }
    Ok(())
}

const CONSTANT_BYTES: usize = 1024;

/// Gives the device a small limit for `constant` buffers, and enforces it for each kernel's first argument.
///
/// # Safety
///
/// The arguments are valid for the function, and every kernel's first parameter is a buffer.
unsafe fn limit_constant_buffers(function: &Function, arguments: &Arguments) -> usize {
    // SAFETY: the caller guarantees valid arguments, and each query has room for its answer.
    unsafe {
        match (function.name, arguments[1]) {
            ("clGetDeviceInfo", CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE) => {
                (arguments[3] as *mut u64).write(CONSTANT_BYTES as u64);
                return 0;
            }
            ("clSetKernelArg", 0) => {
                let (buffer, mut size) = (*(arguments[3] as *const usize), 0_usize);
                let query = [buffer, CL_MEM_SIZE, size_of::<usize>(), &raw mut size as usize];
                assert_eq!(call_real("clGetMemObjectInfo", &query) as i32, 0);
                if size > CONSTANT_BYTES {
                    return CL_OUT_OF_RESOURCES as usize;
                }
            }
            _ => {}
        }
        call_real(function.name, arguments)
    }
}

pub(crate) fn a_constant_slice_of_a_large_buffer_is_bound_alone(target: &Target) -> Result<()> {
    let context = Context::new([&target.device])?;
    let (queue, buffer, sum) =
        (context.queue()?, context.buffer::<u32>(4096)?, context.buffer::<u32>(1)?);
    queue.write(&buffer, &(1..=4096).collect::<Vec<_>>())?;
    queue.fill(&sum, 0)?;
    layer::intercept(limit_constant_buffers);
    let text =
        "kernel void add(constant uint *terms, global uint *sum) { *sum = terms[0] + terms[3]; }";
    let kernel = context.program(&[Source::opencl_c(text)])?.kernel("add")?;
    for first in [0, 1024] {
        let terms = buffer.slice(first..first + 4)?;
        // SAFETY: the kernel reads four numbers and writes one.
        unsafe {
            queue.launch(&kernel, Grid::new([1], [1]), &[Arg::read(terms), Arg::write(&sum)])
        }?;
        assert_eq!(queue.read_vec(&sum)?, [2 * first as u32 + 5]);
    }
    Ok(())
}
