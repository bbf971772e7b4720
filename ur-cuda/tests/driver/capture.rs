//! The adapter beside other code that captures a CUDA graph in global mode, as PyTorch does. Our work
//! must give the right bytes, and that capture must stay valid.

use std::ptr::null_mut;
use std::thread;

use ur_core::{BufferOptions, ErrorKind, Placement, Queue, Result};
use ur_cuda_sys::*;

use crate::queue;

/// Runs `body` while this thread captures `stream`, and checks that the capture has survived.
fn during_capture(
    owner: &Queue,
    stream: CUstream,
    body: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (context, mut graph) = (owner.device().native()?.context as CUcontext, null_mut());
    // SAFETY: `owner` keeps the context and the stream alive, and the pointer is to a local.
    unsafe {
        assert_eq!(cuCtxSetCurrent(context), CUDA_SUCCESS);
        assert_eq!(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
        let outcome = body();
        assert_eq!(cuStreamEndCapture(stream, &mut graph), CUDA_SUCCESS, "after {outcome:?}");
        assert_eq!(cuGraphDestroy(graph), CUDA_SUCCESS);
        outcome
    }
}

/// Allocates, waits, queries and frees, all of which a global capture forbids by default.
fn work() -> Result<()> {
    let queue = queue()?;
    for placement in [Placement::Device, Placement::Host] {
        let buffer =
            queue.context().buffer_with::<u8>(6, BufferOptions::new().placement(placement))?;
        queue.fill_pattern(&buffer, &[1, 2, 3])?;
        let event = queue.with_event().fill(&buffer, 7)?;
        event.is_complete()?;
        event.wait()?;
        queue.write(buffer.slice(..2)?, &[8, 9])?;
        assert_eq!(queue.read_vec(&buffer)?, [8, 9, 7, 7, 7, 7]);
    }
    queue.finish()
}

pub(crate) fn a_global_capture_and_our_work_leave_each_other_alone() -> Result<()> {
    let other = queue()?;
    during_capture(&other, other.native()? as CUstream, || {
        thread::spawn(work).join().unwrap()?;
        work()?;
        let mut mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
        // SAFETY: the pointer is to a local.
        assert_eq!(unsafe { cuThreadExchangeStreamCaptureMode(&mut mode) }, CUDA_SUCCESS);
        assert_eq!(mode, CU_STREAM_CAPTURE_MODE_GLOBAL, "the thread's mode was not restored");
        Ok(())
    })
}

pub(crate) fn a_capture_of_our_own_stream_takes_no_command() -> Result<()> {
    let queue = queue()?;
    let (stream, buffer) = (queue.native()? as CUstream, queue.context().buffer::<u32>(1)?);
    queue.fill(&buffer, 1)?;
    thread::scope(|scope| {
        let mut waiter = None;
        during_capture(&queue, stream, || {
            assert_eq!(queue.fill(&buffer, 2).unwrap_err().kind(), ErrorKind::InvalidOperation);
            waiter = Some(scope.spawn(|| queue.finish()));
            thread::sleep(std::time::Duration::from_millis(50));
            Ok(())
        })?;
        waiter.unwrap().join().unwrap()
    })?;
    assert_eq!(queue.read_vec(&buffer)?, [1]);
    Ok(())
}
