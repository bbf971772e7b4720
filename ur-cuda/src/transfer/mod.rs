//! The route of each fill and copy: the driver's call where that is fast, else our own kernel.

mod module;

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use ur_core::adapter::kernels::{self, Tuning};
use ur_core::adapter::{self, Copy, Fill, Memory, downcast};
use ur_core::{Error, ErrorKind, Result};

pub(crate) use module::Kernels;

use crate::driver::call;
use crate::memory::{Address, Mem};
use crate::queue::Queue;

const GROUP_SIZE: u32 = 256;

fn device_address(mem: &dyn adapter::Mem) -> Result<CUdeviceptr> {
    match downcast::<Mem>(mem)?.address {
        Address::Device(address) => Ok(address),
        Address::Host(_) => Err(no_route()),
    }
}

fn no_route() -> Error {
    Error::new(
        ErrorKind::Unsupported,
        "host memory takes only linear copies to and from the device",
    )
}

/// The driver fills with aligned words of 1, 2 and 4 bytes, at the speed of memory. It has nothing
/// for any other pattern.
///
/// # Safety
///
/// The context is current, and `fill` is valid and has its memory until it completes.
#[inline]
pub(crate) unsafe fn fill(queue: &Queue, fill: &Fill<'_>) -> Result<()> {
    let base = device_address(fill.target)?;
    let (start, size, stream) = (base + fill.offset, fill.size as usize, queue.stream);
    // SAFETY: each route writes `size` bytes from `start`.
    unsafe {
        match *fill.pattern {
            [byte] => call!(cuMemsetD8Async(start, byte, size, stream)),
            [a, b] if start.is_multiple_of(2) => {
                call!(cuMemsetD16Async(start, u16::from_le_bytes([a, b]), size / 2, stream))
            }
            [a, b, c, d] if start.is_multiple_of(4) => {
                call!(cuMemsetD32Async(start, u32::from_le_bytes([a, b, c, d]), size / 4, stream))
            }
            _ => {
                let tuning = Tuning::for_gpu(GROUP_SIZE, queue.context.multiprocessors, fill.size);
                let module = queue.context.kernels()?;
                kernels::fill(fill, tuning, |launch| module.launch(stream, &[base], launch))
            }
        }
    }
}

/// The driver takes linear copies. It gives rects to a copy engine, which needs about a nanosecond
/// for each row and is behind our kernels at any width.
///
/// # Safety
///
/// As for [`fill`].
pub(crate) unsafe fn copy(queue: &Queue, copy: &Copy<'_>) -> Result<()> {
    let locate = |memory| match memory {
        Memory::Mem(mem) => downcast::<Mem>(mem).map(|mem| (mem.address, &mem.context)),
        Memory::Caller(pointer) => Ok((Address::Host(pointer), &queue.context)),
    };
    let ((source, owner), (target, _)) = (locate(copy.source)?, locate(copy.target)?);
    let (shape, stream) = (&copy.shape, queue.stream);
    let (from, to, size) = (shape.source.offset, shape.target.offset, shape.extent.width as usize);
    // SAFETY: each route moves the bytes of `shape`.
    unsafe {
        match (source, target) {
            (Address::Device(source), Address::Device(target)) if !shape.is_linear() => {
                let tuning = Tuning::new(GROUP_SIZE, 1);
                let module = queue.context.kernels()?;
                kernels::copy(shape, tuning, queue, |launch| {
                    module.launch(stream, &[target, source], launch)
                })
            }
            _ if !shape.is_linear() => Err(no_route()),
            (Address::Device(source), Address::Device(target))
                if Arc::ptr_eq(owner, &queue.context) =>
            {
                call!(cuMemcpyDtoDAsync_v2(target + to, source + from, size, stream))
            }
            (Address::Device(source), Address::Device(target)) => {
                let (here, there) = (queue.context.handle, owner.handle);
                call!(cuMemcpyPeerAsync(target + to, here, source + from, there, size, stream))
            }
            (Address::Host(source), Address::Device(target)) => {
                call!(cuMemcpyHtoDAsync_v2(
                    target + to,
                    source.add(from as usize).cast(),
                    size,
                    stream
                ))
            }
            (Address::Device(source), Address::Host(target)) => {
                call!(cuMemcpyDtoHAsync_v2(
                    target.add(to as usize).cast(),
                    source + from,
                    size,
                    stream
                ))
            }
            (Address::Host(_), Address::Host(_)) => Err(no_route()),
        }
    }
}
