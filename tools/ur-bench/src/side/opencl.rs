//! The baseline of the `opencl` backend: the same driver, on an in-order queue. Commands go to its raw
//! functions, as cl3's wrappers make an event for each.

use std::ops::Range;
use std::ptr::{null, null_mut};

use cl3::device::{
    CL_DEVICE_NAME, CL_DEVICE_TYPE_ALL, CL_DEVICE_UUID_KHR, get_device_data, get_device_ids,
    get_device_info,
};
use cl3::error_codes::{DLOPEN_FUNCTION_NOT_AVAILABLE, error_text};
use cl3::memory::{CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY};
use cl3::types::{CL_TRUE, cl_command_queue, cl_context, cl_device_id, cl_int, cl_mem};
use cl3::{OpenClRuntime, command_queue, context, kernel, memory, platform, program};
use unified_runtime::{Access, Error, ErrorKind, Result};

use super::{Launcher, Side, empty};
use crate::work::Shape;

pub(crate) struct OpenCl {
    library: &'static OpenClRuntime,
    device: cl_device_id,
    context: cl_context,
}

pub(crate) struct Queue(cl_command_queue);

pub(crate) struct Buffer(cl_mem);

fn failure(call: &'static str) -> impl Fn(cl_int) -> Error {
    move |code| {
        Error::new(ErrorKind::Driver, format!("the baseline's {call} gave {}", error_text(code)))
            .with_native_code("opencl", code.into())
    }
}

/// Calls a `clEnqueue` function with no wait list and no event.
macro_rules! enqueue {
    ($side:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match $side.library.$function($($argument),*, 0, null(), null_mut()) {
            Some(0) => Ok(()),
            code => Err(failure(stringify!($function))(code.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE))),
        }
    };
}

/// As `enqueue`, for a rect call. Each takes the origin of the first memory that it names first.
macro_rules! enqueue_rect {
    ($side:expr, $function:ident($($head:expr),*; $first:expr, $second:expr, $shape:expr $(; $host:expr)?)) => {
        enqueue!($side, $function(
            $($head),*,
            [$first, 0, 0].as_ptr(),
            [$second, 0, 0].as_ptr(),
            $shape.region.as_ptr(),
            $shape.row_pitch,
            $shape.slice_pitch,
            $shape.row_pitch,
            $shape.slice_pitch
            $(, $host)?
        ))
    };
}

impl OpenCl {
    pub(crate) fn open(index: usize, name: &str) -> Result<Self> {
        let missing = |what: String| Error::new(ErrorKind::DeviceNotFound, what);
        let library = cl3::load_library().as_ref().map_err(|error| missing(error.to_string()))?;
        let platforms = platform::get_platform_ids().map_err(failure("clGetPlatformIDs"))?;
        let device = platforms
            .into_iter()
            .flat_map(|platform| get_device_ids(platform, CL_DEVICE_TYPE_ALL).unwrap_or_default())
            .skip(index)
            .find(|&device| {
                get_device_info(device, CL_DEVICE_NAME)
                    .is_ok_and(|found| String::from(found).trim() == name)
            })
            .ok_or_else(|| missing(format!("OpenCL has no device {index}")))?;
        let context = context::create_context(&[device], null(), None, null_mut())
            .map_err(failure("clCreateContext"))?;
        Ok(Self { library, device, context })
    }

    pub(crate) fn uuid(&self) -> Option<[u8; 16]> {
        get_device_data(self.device, CL_DEVICE_UUID_KHR).ok()?.try_into().ok()
    }
}

impl Side for OpenCl {
    const NAME: &'static str = "the OpenCL driver";

    type Queue = Queue;
    type Buffer = Buffer;

    fn fills(&self, pattern: usize, _: usize) -> bool {
        pattern.is_power_of_two() && pattern <= 128
    }

    fn queue(&self) -> Result<Queue> {
        // SAFETY: the device is the context's.
        let queue = unsafe { command_queue::create_command_queue(self.context, self.device, 0) };
        queue.map(Queue).map_err(failure("clCreateCommandQueue"))
    }

    fn buffer(&self, size: usize, access: Access) -> Result<Buffer> {
        let flags = if access == Access::WriteOnly { CL_MEM_WRITE_ONLY } else { CL_MEM_READ_WRITE };
        // SAFETY: there is no host pointer, and the flags ask for none.
        let buffer = unsafe { memory::create_buffer(self.context, flags, size, null_mut()) };
        buffer.map(Buffer).map_err(failure("clCreateBuffer"))
    }

    fn shared_buffer(&self, size: usize) -> Result<Buffer> {
        // SAFETY: there is no host pointer, and the flag asks for none.
        let buffer = unsafe {
            memory::create_buffer(self.context, memory::CL_MEM_ALLOC_HOST_PTR, size, null_mut())
        };
        buffer.map(Buffer).map_err(failure("clCreateBuffer"))
    }

    fn launcher(&self, launches: usize) -> Result<Launcher<Queue>> {
        struct Calls {
            library: &'static OpenClRuntime,
        }
        let (calls, failed) = (Calls { library: self.library }, failure("build"));
        let program = program::create_program_with_source(self.context, &[empty::OPENCL_C])
            .map_err(&failed)?;
        let built = program::build_program(program, &[self.device], c"", None, null_mut());
        let kernel = built.and_then(|()| kernel::create_kernel(program, empty::NAME));
        // SAFETY: this is our one reference; a kernel holds its own.
        let kernel = unsafe { program::release_program(program) }.and(kernel).map_err(failed)?;
        // SAFETY: this is our one reference, and launches in flight hold their own.
        let made = empty::Release(move || _ = unsafe { kernel::release_kernel(kernel) });
        Ok(Box::new(move |queue| {
            let _kept = &made;
            (0..launches).try_for_each(|_| {
                enqueue!(calls, clEnqueueNDRangeKernel(queue.0, kernel, 1, null(), &1, &1))
            })
        }))
    }

    fn fill(&self, queue: &Queue, to: &Buffer, bytes: Range<usize>, pattern: &[u8]) -> Result<()> {
        let (from, length) = (pattern.as_ptr().cast(), pattern.len());
        enqueue!(self, clEnqueueFillBuffer(queue.0, to.0, from, length, bytes.start, bytes.len()))
    }

    fn copy(&self, queue: &Queue, from: &Buffer, to: &Buffer, shape: &Shape) -> Result<()> {
        if let Some(size) = shape.as_run() {
            let Shape { source_x, target_x, .. } = *shape;
            return enqueue!(
                self,
                clEnqueueCopyBuffer(queue.0, from.0, to.0, source_x, target_x, size)
            );
        }
        enqueue_rect!(self, clEnqueueCopyBufferRect(
            queue.0, from.0, to.0; shape.source_x, shape.target_x, shape
        ))
    }

    fn write(&self, queue: &Queue, from: &[u8], to: &Buffer, shape: &Shape) -> Result<()> {
        let from = from[..shape.size()].as_ptr().cast();
        if let Some(size) = shape.as_linear() {
            return enqueue!(self, clEnqueueWriteBuffer(queue.0, to.0, CL_TRUE, 0, size, from));
        }
        enqueue_rect!(self, clEnqueueWriteBufferRect(
            queue.0, to.0, CL_TRUE; shape.target_x, shape.source_x, shape; from
        ))
    }

    fn read(&self, queue: &Queue, from: &Buffer, to: &mut [u8], shape: &Shape) -> Result<()> {
        let to = to[..shape.size()].as_mut_ptr().cast();
        if let Some(size) = shape.as_linear() {
            return enqueue!(self, clEnqueueReadBuffer(queue.0, from.0, CL_TRUE, 0, size, to));
        }
        enqueue_rect!(self, clEnqueueReadBufferRect(
            queue.0, from.0, CL_TRUE; shape.source_x, shape.target_x, shape; to
        ))
    }

    fn finish(&self, queue: &Queue) -> Result<()> {
        command_queue::finish(queue.0).map_err(failure("clFinish"))
    }
}

impl Drop for OpenCl {
    fn drop(&mut self) {
        // SAFETY: this is the one reference that we hold.
        let _ = unsafe { context::release_context(self.context) };
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is the one reference that we hold.
        let _ = unsafe { command_queue::release_command_queue(self.0) };
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this is the one reference that we hold, and commands in flight hold their own.
        let _ = unsafe { memory::release_mem_object(self.0) };
    }
}
