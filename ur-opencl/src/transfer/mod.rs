//! Carries out fills and copies for `queue`, each through the driver's call or our own kernel, as
//! `routes` decides. Each route touches only the command's bytes.

mod inline;
mod program;
mod routes;

use std::ffi::c_void;
use std::ptr::null;

use opencl3::types::{CL_FALSE, cl_mem};
use ur_core::adapter::{Copy, Fill, Layout, Memory, Shape, downcast, kernels};
use ur_core::{Error, ErrorKind, Result};

pub(crate) use inline::run_inline;
pub(crate) use program::{Kernels, build};
pub(crate) use routes::Routes;

use crate::driver::route;
use crate::memory::Mem;
use crate::queue::Queue;

/// # Safety
///
/// `fill` is valid, and its memory stays valid until it completes.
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
    let (pattern, offset, size) = (wide.as_ptr().cast(), fill.offset as usize, fill.size as usize);
    // SAFETY: the range is the fill's, and the driver copies the pattern during the call.
    queue.enqueue(|queue, event| unsafe {
        route!(clEnqueueFillBuffer(queue, buffer, pattern, width, offset, size, 0, null(), event))
    })
}

enum Side {
    Buffer(cl_mem),
    /// Host memory, as the address of the copy's first byte.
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
/// `copy` is valid, and its memory stays valid until it completes.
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
                copy_by_kernel(queue, source, target, shape)
            }
            _ => driver_copy_rect(queue, sides, shape),
        }
    }
}

/// A large copy takes several launches. If a later one is refused, this waits for the earlier ones,
/// and the error says that they have run.
///
/// # Safety
///
/// Both buffers hold `shape`, and stay valid until the copy completes.
unsafe fn copy_by_kernel(
    queue: &Queue,
    source: cl_mem,
    target: cl_mem,
    shape: &Shape,
) -> Result<()> {
    let mut has_begun = false;
    let launched = queue.kernels.with(queue, |built| {
        let tuning = queue.context.routes.copy_tuning(built.largest_group);
        // SAFETY: each launch is planned for these two buffers.
        kernels::copy(
            shape,
            tuning,
            || has_begun = true,
            |launch| unsafe { built.launch(queue, &[target, source], launch) },
        )
    });
    match launched {
        Err(error) if has_begun => Err(queue.drain().err().unwrap_or(error).after_partial_run()),
        launched => launched,
    }
}

/// # Safety
///
/// `shape` is linear. Both sides hold it, and stay valid until the copy completes.
#[rustfmt::skip]
unsafe fn driver_copy(queue: &Queue, sides: (Side, Side), shape: &Shape) -> Result<()> {
    let size = shape.extent.width as usize;
    let (from, to) = (shape.source.offset as usize, shape.target.offset as usize);
    // SAFETY: the caller guarantees that both sides hold these bytes until the copy completes.
    queue.enqueue(|queue, event| unsafe {
        match sides {
            (Side::Buffer(source), Side::Buffer(target)) => route!(clEnqueueCopyBuffer(
                queue, source, target, from, to, size, 0, null(), event,
            )),
            (Side::Host(source), Side::Buffer(target)) => route!(clEnqueueWriteBuffer(
                queue, target, CL_FALSE, to, size, source, 0, null(), event,
            )),
            (Side::Buffer(source), Side::Host(target)) => route!(clEnqueueReadBuffer(
                queue, source, CL_FALSE, from, size, target, 0, null(), event,
            )),
            (Side::Host(_), Side::Host(_)) => Err(no_route()),
        }
    })
}

/// # Safety
///
/// Both sides hold `shape`, and stay valid until the copy completes.
#[rustfmt::skip]
unsafe fn driver_copy_rect(queue: &Queue, sides: (Side, Side), shape: &Shape) -> Result<()> {
    let Shape { source, target, extent } = *shape;
    let region = [extent.width, extent.height, extent.depth].map(|size| size as usize);
    let origin = |side: &Side, layout| match side {
        Side::Buffer(_) => routes::origin(layout, extent).ok_or_else(no_route),
        Side::Host(_) => Ok([0; 3]),
    };
    let (from, to) = (origin(&sides.0, source)?, origin(&sides.1, target)?);
    let (from, to, region) = (from.as_ptr(), to.as_ptr(), region.as_ptr());
    let (from_row, from_slice) = (source.row_pitch as usize, source.slice_pitch as usize);
    let (to_row, to_slice) = (target.row_pitch as usize, target.slice_pitch as usize);
    // SAFETY: the caller guarantees that both sides hold the rect, and each array has three numbers.
    queue.enqueue(|queue, event| unsafe {
        match sides {
            (Side::Buffer(source), Side::Buffer(target)) => route!(clEnqueueCopyBufferRect(
                queue, source, target, from, to, region,
                from_row, from_slice, to_row, to_slice, 0, null(), event,
            )),
            (Side::Host(source), Side::Buffer(target)) => route!(clEnqueueWriteBufferRect(
                queue, target, CL_FALSE, to, from, region,
                to_row, to_slice, from_row, from_slice, source, 0, null(), event,
            )),
            (Side::Buffer(source), Side::Host(target)) => route!(clEnqueueReadBufferRect(
                queue, source, CL_FALSE, from, to, region,
                from_row, from_slice, to_row, to_slice, target, 0, null(), event,
            )),
            (Side::Host(_), Side::Host(_)) => Err(no_route()),
        }
    })
}
