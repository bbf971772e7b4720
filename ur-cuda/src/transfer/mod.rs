//! Carries out fills and copies for `queue`: by the driver's call where that is fast, else by our own
//! kernel. Each route touches only the command's bytes.

mod module;

use std::sync::Arc;

use ur_core::adapter::kernels::{self, Tuning};
use ur_core::adapter::{Copy, Fill, Mem as _, Memory, Queue as _, Shape, downcast};
use ur_core::{Error, ErrorKind, Result};
use ur_cuda_sys::CUdeviceptr;

pub(crate) use module::Kernels;

use crate::driver::route;
use crate::memory::Mem;
use crate::queue::Queue;

const GROUP_SIZE: u32 = 256;

#[derive(Clone, std::marker::Copy)]
enum Address {
    Device(CUdeviceptr),
    Host(*mut u8),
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
/// The context is current, `fill` is valid, and its memory stays valid until it completes.
#[inline]
pub(crate) unsafe fn fill(queue: &Queue, fill: &Fill<'_>) -> Result<()> {
    let base = downcast::<Mem>(fill.target)?.device;
    let (start, size, stream) = (base + fill.offset, fill.size as usize, queue.stream);
    // SAFETY: each route writes `size` bytes from `start`.
    unsafe {
        match *fill.pattern {
            [byte] => route!(cuMemsetD8Async(start, byte, size, stream)),
            [a, b] if start.is_multiple_of(2) => {
                route!(cuMemsetD16Async(start, u16::from_le_bytes([a, b]), size / 2, stream))
            }
            [a, b, c, d] if start.is_multiple_of(4) => {
                route!(cuMemsetD32Async(start, u32::from_le_bytes([a, b, c, d]), size / 4, stream))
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
/// for each row and is slower than our kernels at any width.
///
/// # Safety
///
/// The context is current, `copy` is valid, and its memory stays valid until it completes.
pub(crate) unsafe fn copy(queue: &Queue, copy: &Copy<'_>) -> Result<()> {
    let locate = |memory| match memory {
        Memory::Mem(mem) => downcast::<Mem>(mem).map(|mem| {
            let host = mem.host_pointer().filter(|_| copy.shape.is_linear());
            (
                host.map_or(Address::Device(mem.device), |start| Address::Host(start.as_ptr())),
                &mem.context,
            )
        }),
        Memory::Caller(pointer) => Ok((Address::Host(pointer), &queue.context)),
    };
    let ((source, owner), (target, _)) = (locate(copy.source)?, locate(copy.target)?);
    // Between two host pointers the driver would block, so a kernel does that within the device.
    let (source, target, by_kernel) = match (source, target, copy.source, copy.target) {
        (Address::Host(_), Address::Host(_), Memory::Mem(from), Memory::Mem(to)) => {
            let [from, to] =
                [from, to].map(|mem| Address::Device(mem.address().unwrap_or_default()));
            (from, to, true)
        }
        _ => (source, target, !copy.shape.is_linear()),
    };
    let (shape, stream) = (&copy.shape, queue.stream);
    let (from, to, size) = (shape.source.offset, shape.target.offset, shape.extent.width as usize);
    // SAFETY: each route moves the bytes of `shape`.
    unsafe {
        match (source, target) {
            (Address::Device(source), Address::Device(target)) if by_kernel => {
                copy_by_kernel(queue, source, target, shape)
            }
            _ if !shape.is_linear() => Err(no_route()),
            (Address::Device(source), Address::Device(target))
                if Arc::ptr_eq(owner, &queue.context) =>
            {
                route!(cuMemcpyDtoDAsync_v2(target + to, source + from, size, stream))
            }
            (Address::Device(source), Address::Device(target)) => {
                let (here, there) = (queue.context.handle, owner.handle);
                route!(cuMemcpyPeerAsync(target + to, here, source + from, there, size, stream))
            }
            (Address::Host(source), Address::Device(target)) => {
                route!(cuMemcpyHtoDAsync_v2(
                    target + to,
                    source.add(from as usize).cast(),
                    size,
                    stream
                ))
            }
            (Address::Device(source), Address::Host(target)) => {
                route!(cuMemcpyDtoHAsync_v2(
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

/// A large copy takes several launches. If a later one is refused, this waits for the earlier ones,
/// and the error says that they have run.
///
/// # Safety
///
/// The context is current, and both allocations hold `shape` and stay valid until the copy completes.
unsafe fn copy_by_kernel(
    queue: &Queue,
    source: CUdeviceptr,
    target: CUdeviceptr,
    shape: &Shape,
) -> Result<()> {
    let (module, mut has_begun) = (queue.context.kernels()?, false);
    // SAFETY: each launch is planned for these two allocations.
    let launched = kernels::copy(
        shape,
        Tuning::new(GROUP_SIZE, 1),
        || has_begun = true,
        |launch| unsafe { module.launch(queue.stream, &[target, source], launch) },
    );
    match launched {
        Err(error) if has_begun && !queue.is_recording => {
            Err(queue.finish().err().unwrap_or(error).after_partial_run())
        }
        launched => launched,
    }
}
