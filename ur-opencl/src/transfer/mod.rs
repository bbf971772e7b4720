//! Fills and copies, each through the driver's call or our own kernel, as `routes` decides.

mod at_once;
mod program;
mod routes;

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use opencl3::types::{CL_FALSE, cl_mem};
use ur_core::adapter::{Copy, Fill, Layout, Memory, Queue as _, Shape, downcast, kernels};
use ur_core::{Error, ErrorKind, Result};

pub(crate) use at_once::at_once;
pub(crate) use program::{Kernels, build};
pub(crate) use routes::Routes;

use crate::driver::route;
use crate::memory::Mem;
use crate::queue::Queue;

/// # Safety
///
/// `fill` is valid, and has its memory until it completes.
pub(crate) unsafe fn fill(queue: &Queue, fill: &Fill<'_>) -> Result<()> {
    let (buffer, routes) = (downcast::<Mem>(fill.target)?.handle(), queue.context.routes);
    let Some(width) = routes.driver_fill_width(fill) else {
        return queue.kernels.with(queue, |built| {
            let tuning = routes.fill_tuning(built.largest_group, fill.size);
            // SAFETY: the launch is planned for this buffer.
            kernels::fill(fill, tuning, |launch| unsafe { built.launch(queue, &[buffer], launch) })
        });
    };
    let mut wide = [0; routes::LONGEST_PATTERN];
    for (index, byte) in wide[..width].iter_mut().enumerate() {
        *byte = fill.pattern[index & (fill.pattern.len() - 1)];
    }
    let (queue, offset, size) =
        (queue.native.queue.get(), fill.offset as usize, fill.size as usize);
    // SAFETY: the range is the fill's, and the driver copies the pattern during the call.
    unsafe {
        route!(clEnqueueFillBuffer(
            queue,
            buffer,
            wide.as_ptr().cast(),
            width,
            offset,
            size,
            0,
            null(),
            null_mut()
        ))
    }
}

enum Side {
    Buffer(cl_mem),
    /// The copy's first byte.
    Host(*mut c_void),
}

impl Side {
    fn new(memory: Memory<'_>, layout: Layout) -> Result<Self> {
        let start = match memory {
            Memory::Caller(start) => start,
            Memory::Mem(mem) => {
                let mem = downcast::<Mem>(mem)?;
                let Some(start) = mem.staging() else { return Ok(Self::Buffer(mem.handle())) };
                start
            }
        };
        Ok(Self::Host(start.wrapping_add(layout.offset as usize).cast()))
    }
}

fn no_route() -> Error {
    Error::new(ErrorKind::Unsupported, "the adapter was given a transfer that it had not accepted")
}

/// # Safety
///
/// `copy` is valid, and has its memory until it completes.
pub(crate) unsafe fn copy(queue: &Queue, copy: &Copy<'_>) -> Result<()> {
    let shape = &copy.shape;
    let sides = (Side::new(copy.source, shape.source)?, Side::new(copy.target, shape.target)?);
    let routes = queue.context.routes;
    // SAFETY: each route moves the bytes of `shape` between these two sides.
    unsafe {
        match sides {
            _ if shape.is_linear() => driver_copy(queue, sides, shape),
            (Side::Buffer(source), Side::Buffer(target))
                if !routes.driver_copies_rect(shape, source == target) =>
            {
                queue.kernels.with(queue, |built| {
                    let tuning = routes.copy_tuning(built.largest_group);
                    kernels::copy(
                        shape,
                        tuning,
                        || drop(queue.finish()),
                        |launch| built.launch(queue, &[target, source], launch),
                    )
                })
            }
            _ => driver_copy_rect(queue, sides, shape),
        }
    }
}

unsafe fn driver_copy(queue: &Queue, sides: (Side, Side), shape: &Shape) -> Result<()> {
    let (queue, size) = (queue.native.queue.get(), shape.extent.width as usize);
    let (from, to) = (shape.source.offset as usize, shape.target.offset as usize);
    // SAFETY: the caller vouches for the bytes on both sides.
    unsafe {
        match sides {
            (Side::Buffer(source), Side::Buffer(target)) => {
                route!(clEnqueueCopyBuffer(
                    queue,
                    source,
                    target,
                    from,
                    to,
                    size,
                    0,
                    null(),
                    null_mut()
                ))
            }
            (Side::Host(source), Side::Buffer(target)) => {
                route!(clEnqueueWriteBuffer(
                    queue,
                    target,
                    CL_FALSE,
                    to,
                    size,
                    source,
                    0,
                    null(),
                    null_mut()
                ))
            }
            (Side::Buffer(source), Side::Host(target)) => {
                route!(clEnqueueReadBuffer(
                    queue,
                    source,
                    CL_FALSE,
                    from,
                    size,
                    target,
                    0,
                    null(),
                    null_mut()
                ))
            }
            (Side::Host(_), Side::Host(_)) => Err(no_route()),
        }
    }
}

#[rustfmt::skip]
unsafe fn driver_copy_rect(queue: &Queue, sides: (Side, Side), shape: &Shape) -> Result<()> {
    let Shape { source, target, extent } = *shape;
    let queue = queue.native.queue.get();
    let region = [extent.width, extent.height, extent.depth].map(|size| size as usize);
    let origin = |side: &Side, layout| match side {
        Side::Buffer(_) => routes::origin(layout, extent).ok_or_else(no_route),
        Side::Host(_) => Ok([0; 3]),
    };
    let (from, to) = (origin(&sides.0, source)?, origin(&sides.1, target)?);
    let (from, to, region) = (from.as_ptr(), to.as_ptr(), region.as_ptr());
    let (from_row, from_slice) = (source.row_pitch as usize, source.slice_pitch as usize);
    let (to_row, to_slice) = (target.row_pitch as usize, target.slice_pitch as usize);
    // SAFETY: the caller vouches for the bytes on both sides, and each array has three numbers.
    unsafe {
        match sides {
            (Side::Buffer(source), Side::Buffer(target)) => route!(clEnqueueCopyBufferRect(
                queue, source, target, from, to, region,
                from_row, from_slice, to_row, to_slice, 0, null(), null_mut(),
            )),
            (Side::Host(source), Side::Buffer(target)) => route!(clEnqueueWriteBufferRect(
                queue, target, CL_FALSE, to, from, region,
                to_row, to_slice, from_row, from_slice, source, 0, null(), null_mut(),
            )),
            (Side::Buffer(source), Side::Host(target)) => route!(clEnqueueReadBufferRect(
                queue, source, CL_FALSE, from, to, region,
                from_row, from_slice, to_row, to_slice, target, 0, null(), null_mut(),
            )),
            (Side::Host(_), Side::Host(_)) => Err(no_route()),
        }
    }
}
