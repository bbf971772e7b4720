//! OpenCL buffers.

use std::ptr::{self, NonNull};

use opencl3::command_queue::{CommandQueue, enqueue_map_buffer};
use opencl3::event::Event;
use opencl3::memory::{
    Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem,
};
use opencl3::types::{CL_TRUE, cl_mem, cl_mem_flags};
use ur_core::{DeviceKind, Result, adapter};

use crate::context::Context;
use crate::error::Failed;

pub(crate) struct Mem {
    buffer: Buffer<u8>,
    /// For host memory: its address, and the queue that mapped it.
    mapping: Option<(*mut u8, CommandQueue)>,
}

// SAFETY: OpenCL lets any thread use a buffer, and this type never touches the mapped bytes.
unsafe impl Send for Mem {}
// SAFETY: as above.
unsafe impl Sync for Mem {}

impl Mem {
    pub(crate) fn new(context: &Context, size: usize, kind: DeviceKind) -> Result<Self> {
        // Quirk `late allocation`: without this flag PoCL 3.1 and 7.1 allocate at first use, and
        // kill the process if they cannot. Shown by `running_out_of_memory_is_an_error`.
        let flags = if kind == DeviceKind::Cpu { CL_MEM_ALLOC_HOST_PTR } else { 0 };
        Self::with_flags(context, size, flags)
    }

    /// Host memory that the driver has page-locked. It is only ever the host side of a transfer.
    pub(crate) fn mapped(context: &Context, size: usize) -> Result<Self> {
        let mut mem = Self::with_flags(context, size, CL_MEM_ALLOC_HOST_PTR)?;
        let (queue, mut pointer) = (context.create_queue()?, ptr::null_mut());
        let access = CL_MAP_READ | CL_MAP_WRITE;
        // SAFETY: the range is the whole buffer, and the wait list is empty.
        let mapped = unsafe {
            enqueue_map_buffer(
                queue.get(),
                mem.handle(),
                CL_TRUE,
                access,
                0,
                size,
                &mut pointer,
                0,
                ptr::null(),
            )
        };
        drop(Event::new(mapped.failed("clEnqueueMapBuffer")?));
        mem.mapping = Some((pointer.cast(), queue));
        Ok(mem)
    }

    fn with_flags(context: &Context, size: usize, flags: cl_mem_flags) -> Result<Self> {
        // SAFETY: no host pointer is given, and no flag asks for one.
        let buffer = unsafe {
            Buffer::create(&context.native, CL_MEM_READ_WRITE | flags, size, ptr::null_mut())
        };
        Ok(Self { buffer: buffer.failed("clCreateBuffer")?, mapping: None })
    }

    #[inline]
    pub(crate) fn handle(&self) -> cl_mem {
        self.buffer.get()
    }
}

// SAFETY: the map is of the whole buffer and lasts as long as it. No command names that buffer, so
// its bytes are ordinary host memory to the driver.
unsafe impl adapter::Mem for Mem {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.mapping.as_ref()?.0)
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        if let Some((pointer, queue)) = &self.mapping {
            // SAFETY: this is the buffer's one map, and the core has finished with it.
            let _ = unsafe { queue.enqueue_unmap_mem_object(self.handle(), pointer.cast(), &[]) };
            let _ = queue.finish();
        }
    }
}
