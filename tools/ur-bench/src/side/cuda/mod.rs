//! The baseline of the `cuda` backend: the driver API, called directly. It works in the primary context
//! and on non-blocking streams, as the adapter does.

mod libraries;
mod module;
mod plain;

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{from_mut, null_mut};

use unified_runtime::adapter::lacks;
use unified_runtime::{Access, Error, ErrorKind, Result};
use ur_cuda_sys::{self as sys, CUresult};

pub(crate) use self::libraries::{Libraries, LibraryCall};
use self::module::Module;
use self::plain::PlainKernel;
use super::{KernelLauncher, Launcher, Side, empty};
use crate::work::{DEMANDING, Kernel, Shape};

/// The WGSL kernels in CUDA C. Each takes four scalars, and then its arrays.
const TWINS: [&str; 3] =
    [include_str!("kernels.ptx"), include_str!("demanding.ptx"), include_str!("applied.ptx")];

pub(crate) struct Cuda {
    ordinal: usize,
    device: sys::CUdevice,
    context: sys::CUcontext,
    plain_kernel: Option<PlainKernel>,
}

pub(crate) struct Stream(sys::CUstream);

pub(crate) struct Buffer {
    address: sys::CUdeviceptr,
    size: usize,
    on_host: bool,
}

/// Calls the driver, and names the function in the error.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::side::cuda::checked(stringify!($function), sys::$function($($argument),*))
    };
}
use call;

fn checked(function: &str, result: CUresult) -> Result<()> {
    if result == sys::CUDA_SUCCESS {
        return Ok(());
    }
    let message = format!("the baseline's {function} failed");
    Err(Error::new(ErrorKind::Driver, message).with_native_code("cuda", result.into()))
}

fn device(ordinal: usize) -> Result<sys::CUdevice> {
    sys::load_driver().map_err(|reason| Error::new(ErrorKind::DeviceNotFound, reason))?;
    let mut device = 0;
    // SAFETY: the driver writes one handle.
    unsafe {
        call!(cuInit(0))?;
        call!(cuDeviceGet(&mut device, ordinal.try_into().unwrap_or(-1)))?;
    }
    Ok(device)
}

impl Cuda {
    pub(crate) fn open(ordinal: usize) -> Result<Self> {
        let (device, mut context) = (device(ordinal)?, null_mut());
        // SAFETY: the driver writes one handle.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut context, device))? };
        Ok(Self { ordinal, device, context, plain_kernel: None })
    }

    /// Copies rects with a kernel of our own instead of the driver's call.
    pub(crate) fn with_plain_kernel(mut self) -> Result<Self> {
        self.enter()?;
        self.plain_kernel = Some(PlainKernel::load()?);
        Ok(self)
    }

    pub(crate) fn ordinal(&self) -> usize {
        self.ordinal
    }

    pub(crate) fn uuid(ordinal: usize) -> Result<[u8; 16]> {
        let (device, mut uuid) = (device(ordinal)?, sys::CUuuid::default());
        // SAFETY: the driver writes 16 bytes.
        unsafe { call!(cuDeviceGetUuid_v2(&mut uuid, device))? };
        Ok(uuid.bytes)
    }
}

impl Buffer {
    fn address_of_first(&self, bytes: usize) -> sys::CUdeviceptr {
        assert!(bytes <= self.size, "a cell uses {bytes} bytes of a buffer of {}", self.size);
        self.address
    }
}

/// A rect between two device addresses, either of which may yet be replaced by host memory.
fn rect(from: sys::CUdeviceptr, to: sys::CUdeviceptr, shape: &Shape) -> sys::CUDA_MEMCPY3D {
    let rows_in_slice = shape.slice_pitch / shape.row_pitch;
    sys::CUDA_MEMCPY3D {
        srcXInBytes: shape.source_x,
        srcMemoryType: sys::CU_MEMORYTYPE_DEVICE,
        srcDevice: from,
        srcPitch: shape.row_pitch,
        srcHeight: rows_in_slice,
        dstXInBytes: shape.target_x,
        dstMemoryType: sys::CU_MEMORYTYPE_DEVICE,
        dstDevice: to,
        dstPitch: shape.row_pitch,
        dstHeight: rows_in_slice,
        WidthInBytes: shape.region[0],
        Height: shape.region[1],
        Depth: shape.region[2],
        ..Default::default()
    }
}

impl Side for Cuda {
    const NAME: &'static str = "the CUDA driver";

    type Queue = Stream;
    type Buffer = Buffer;

    fn fills(&self, pattern: usize, _: usize) -> bool {
        pattern <= 2 || pattern.is_multiple_of(4)
    }

    /// The demanding twins are built for compute capability 8.0.
    fn has_kernel(&self, kernel: &Kernel) -> bool {
        let (mut major, attribute) = (0, sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
        // SAFETY: the driver writes one number.
        unsafe { sys::cuDeviceGetAttribute(&mut major, attribute, self.device) };
        major >= 8 || DEMANDING.iter().all(|recipe| recipe.name != kernel.name)
    }

    fn enter(&self) -> Result<()> {
        // SAFETY: we hold a reference to the context.
        unsafe { call!(cuCtxSetCurrent(self.context)) }
    }

    fn queue(&self) -> Result<Stream> {
        let (mut stream, flags) = (null_mut(), sys::CU_STREAM_NON_BLOCKING);
        // SAFETY: the driver writes one handle.
        unsafe { call!(cuStreamCreate(&mut stream, flags))? };
        Ok(Stream(stream))
    }

    fn buffer(&self, size: usize, _: Access) -> Result<Buffer> {
        let mut address = 0;
        // SAFETY: the driver writes one address.
        unsafe { call!(cuMemAlloc_v2(&mut address, size))? };
        Ok(Buffer { address, size, on_host: false })
    }

    /// All addresses are in one space, so the device uses the host's.
    fn shared_buffer(&self, size: usize) -> Result<Buffer> {
        let mut start = null_mut();
        // SAFETY: the driver writes one address.
        unsafe { call!(cuMemHostAlloc(&mut start, size, sys::CU_MEMHOSTALLOC_DEVICEMAP))? };
        Ok(Buffer { address: start as u64, size, on_host: true })
    }

    fn launcher(&self, launches: usize) -> Result<Launcher<Stream>> {
        let module = Module::load(&empty::PTX.to_string_lossy())?;
        let function = module.function(&empty::NAME.to_string_lossy())?;
        let (mut graph, mut ready) = (null_mut(), null_mut());
        // SAFETY: each handle comes from a call before, and is released after its last launch.
        unsafe {
            let launch =
                move |stream: &Stream| module.launch(function, stream.0, [[1; 2]; 2], &mut []);
            if launches == 1 {
                return Ok(Box::new(launch));
            }
            let captured = self.queue()?;
            call!(cuStreamBeginCapture_v2(captured.0, sys::CU_STREAM_CAPTURE_MODE_RELAXED))?;
            (0..launches).try_for_each(|_| launch(&captured))?;
            call!(cuStreamEndCapture(captured.0, &mut graph))?;
            call!(cuGraphInstantiateWithFlags(&mut ready, graph, 0))
                .and(call!(cuGraphDestroy(graph)))?;
            let made = (empty::Release(move || _ = sys::cuGraphExecDestroy(ready)), launch);
            Ok(Box::new(move |stream| {
                let _kept = &made;
                call!(cuGraphLaunch(ready, stream.0))
            }))
        }
    }

    fn kernel(&self, kernel: &Kernel, buffers: &[Buffer]) -> Result<KernelLauncher<Self>> {
        let entry = format!(".entry {}(", kernel.name);
        let ptx = TWINS.iter().find(|ptx| ptx.contains(&entry));
        let (module, problem) =
            (Module::load(ptx.ok_or_else(|| lacks("this twin"))?)?, &kernel.problem);
        let (function, sizes) = (module.function(kernel.name)?, problem.scalars);
        let grid = [problem.groups, problem.items].map(|sizes| sizes.map(|count| count as u32));
        let addresses: Vec<_> =
            kernel.arrays(buffers).iter().map(|buffer| buffer.address).collect();
        Ok(Box::new(move |stream, _, count| {
            let (mut sizes, mut addresses) = (sizes, addresses.clone());
            let mut arguments = vec![from_mut(&mut sizes).cast()];
            arguments
                .extend(addresses.iter_mut().map(|address| from_mut(address).cast::<c_void>()));
            // SAFETY: the arguments are those of every twin, and the sizes are those of the arrays.
            (0..count).try_for_each(|_| unsafe {
                module.launch(function, stream.0, grid, &mut arguments)
            })
        }))
    }

    /// CUDA's patterns end at 4 bytes, so each further word takes a strided memset.
    fn fill(
        &self,
        stream: &Stream,
        to: &Buffer,
        bytes: Range<usize>,
        pattern: &[u8],
    ) -> Result<()> {
        let (to, size) = (to.address_of_first(bytes.end) + bytes.start as u64, bytes.len());
        let (stream, period) = (stream.0, pattern.len());
        // SAFETY: each memset stays within those bytes of the buffer.
        unsafe {
            match *pattern {
                [byte] => call!(cuMemsetD8Async(to, byte, size, stream)),
                [a, b] => call!(cuMemsetD16Async(to, u16::from_le_bytes([a, b]), size / 2, stream)),
                _ => pattern.as_chunks().0.iter().enumerate().try_for_each(|(index, &word)| {
                    let (to, word) = (to + 4 * index as u64, u32::from_le_bytes(word));
                    if index == 0 {
                        call!(cuMemsetD32Async(to, word, size / 4, stream))
                    } else {
                        call!(cuMemsetD2D32Async(to, period, word, 1, size / period, stream))
                    }
                }),
            }
        }
    }

    fn copy(&self, stream: &Stream, from: &Buffer, to: &Buffer, shape: &Shape) -> Result<()> {
        let (from, to) = (from.address_of_first(shape.size()), to.address_of_first(shape.size()));
        // SAFETY: both buffers hold the shape.
        unsafe {
            match (shape.as_run(), &self.plain_kernel) {
                (Some(size), _) => {
                    let (to, from) = (to + shape.target_x as u64, from + shape.source_x as u64);
                    call!(cuMemcpyDtoDAsync_v2(to, from, size, stream.0))
                }
                (None, Some(kernel)) => kernel.launch(stream.0, from, to, shape),
                (None, None) => call!(cuMemcpy3DAsync_v2(&rect(from, to, shape), stream.0)),
            }
        }
    }

    fn write(&self, stream: &Stream, from: &[u8], to: &Buffer, shape: &Shape) -> Result<()> {
        let from: *const c_void = from[..shape.size()].as_ptr().cast();
        let to = to.address_of_first(shape.size());
        // SAFETY: both sides hold the shape, and the borrow lasts until the stream is finished.
        unsafe {
            if let Some(size) = shape.as_linear() {
                call!(cuMemcpyHtoDAsync_v2(to, from, size, stream.0))?;
            } else {
                let mut rect = rect(0, to, shape);
                (rect.srcMemoryType, rect.srcHost) = (sys::CU_MEMORYTYPE_HOST, from);
                call!(cuMemcpy3DAsync_v2(&rect, stream.0))?;
            }
        }
        self.finish(stream)
    }

    fn read(&self, stream: &Stream, from: &Buffer, to: &mut [u8], shape: &Shape) -> Result<()> {
        let to: *mut c_void = to[..shape.size()].as_mut_ptr().cast();
        let from = from.address_of_first(shape.size());
        // SAFETY: both sides hold the shape, and the borrow lasts until the stream is finished.
        unsafe {
            if let Some(size) = shape.as_linear() {
                call!(cuMemcpyDtoHAsync_v2(to, from, size, stream.0))?;
            } else {
                let mut rect = rect(from, 0, shape);
                (rect.dstMemoryType, rect.dstHost) = (sys::CU_MEMORYTYPE_HOST, to);
                call!(cuMemcpy3DAsync_v2(&rect, stream.0))?;
            }
        }
        self.finish(stream)
    }

    fn finish(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { call!(cuStreamSynchronize(stream.0)) }
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // The module must go first, and in its own context.
        let _ = self.enter();
        self.plain_kernel = None;
        // SAFETY: this gives back the reference that `open` took.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and the driver lets its work end first.
        unsafe { sys::cuStreamDestroy_v2(self.0) };
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and the driver waits for work that uses it.
        unsafe {
            if self.on_host {
                sys::cuMemFreeHost(self.address as _)
            } else {
                sys::cuMemFree_v2(self.address)
            }
        };
    }
}
