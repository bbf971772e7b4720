//! Shares buffers, a queue and an event with code that uses opencl3.

use std::error::Error;
use std::mem::ManuallyDrop;
use std::ptr;

use opencl3::command_queue::CommandQueue;
use opencl3::event::{CL_COMPLETE, create_user_event, set_user_event_status};
use opencl3::memory::{Buffer as ClBuffer, CL_MEM_READ_WRITE, create_buffer};
use opencl3::{error_codes::ClError, types::cl_context};
use unified_runtime::native::Ownership;
use unified_runtime::{Arg, Context, Selector};

fn main() -> Result<(), Box<dyn Error>> {
    let device = "opencl".parse::<Selector>()?.device()?;
    let (context, cl) = (Context::new([&device])?, device.native()?.context as cl_context);
    let (queue, ours) = (context.queue()?, context.buffer::<u32>(1000)?);
    queue.fill(&ours, 1)?;

    // opencl3 works on our buffer, in our queue. Both handles stay ours.
    let native = ours.native(&device)?;
    let mut lent = ManuallyDrop::new(ClBuffer::<u32>::new(native.handle as _));
    let lent_queue = ManuallyDrop::new(CommandQueue::new(queue.native()? as _, 3));
    queue.share(&[Arg::read_write(&ours)])?;
    // SAFETY: the range is the buffer's second half.
    unsafe {
        lent_queue.enqueue_fill_buffer(&mut lent, &[2], native.offset as usize + 2000, 2000, &[])
    }?;
    queue.share(&[Arg::read_write(&ours)])?;

    // We take over a buffer and an event of its making.
    let gate = create_user_event(cl).map_err(ClError)?;
    // SAFETY: both are new and of the device's context, and only the event is used here again.
    let (theirs, opened) = unsafe {
        let handle =
            create_buffer(cl, CL_MEM_READ_WRITE, 4000, ptr::null_mut()).map_err(ClError)?;
        let theirs = context.adopt_buffer::<u32>(&device, handle as u64, 1000, Ownership::Owned)?;
        (theirs, device.adopt_event(gate as u64, 0, Ownership::Owned)?)
    };
    queue.after(&[&opened]).copy(&ours, &theirs)?;
    // More than a queue takes otherwise: behind a foreign event, enqueuing never waits.
    (0..2000).try_for_each(|_| queue.fill(&ours, 3))?;
    set_user_event_status(gate, CL_COMPLETE).map_err(ClError)?;

    assert_eq!(queue.read_vec(&theirs)?, [[1; 500], [2; 500]].concat());
    println!("{device} shared its memory with opencl3");
    Ok(())
}
