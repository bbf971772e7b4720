//! OpenCL buffers: plain ones, ones over shared virtual memory, and mapped ones for staging. Each
//! allocation of the core is a whole buffer, which the core drops only after its last command.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE;
use cl3::info_type::InfoType;
use cl3::memory::{
    self, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE,
    CL_MEM_SVM_FINE_GRAIN_BUFFER, CL_MEM_USE_HOST_PTR,
};
use cl3::types::{CL_TRUE, cl_buffer_region, cl_mem, cl_mem_flags, cl_mem_info};
use ur_core::adapter::{self, MemoryKind};
use ur_core::native::Ownership;
use ur_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Features, Placement, Result};

use crate::context::Context;
use crate::driver::functions;
use crate::error::{Failed, check};
use crate::owned;

/// Plain buffers are virtual memory too, so that tiny commands can run inline, up to this many.
///
/// Quirk `list of pointers`: PoCL 3.1 searches all such allocations whenever it makes or frees a
/// buffer, which at 5,000 takes twelve times as long.
const MAX_VIRTUAL_ALLOCATIONS: usize = 256;

pub(crate) struct Mem {
    buffer: owned::Buffer,
    /// The size of the whole buffer, in bytes.
    pub(crate) size: u64,
    /// Dropped after the buffer.
    backing: Backing,
}

enum Backing {
    Plain,
    /// Host memory for staging: its address, and the queue that mapped it.
    Mapped(*mut u8, owned::Queue),
    /// Other code's sub-buffer: its parent, which it keeps alive, and its offset in that parent.
    SubBuffer(cl_mem, u64),
    Virtual(Virtual),
}

/// Shared virtual memory, which has an address. The host can use it if it is fine-grained, but the
/// core is told so only if it has asked for such memory.
struct Virtual {
    context: Arc<Context>,
    start: NonNull<c_void>,
    /// Whether it is fine-grained.
    fine: bool,
    /// Whether the core has asked for memory that the host can use.
    visible: bool,
}

// SAFETY: OpenCL lets any thread use a buffer, and this type never touches the bytes.
unsafe impl Send for Mem {}
// SAFETY: OpenCL lets several threads use a buffer at once, and the core orders access to the bytes.
unsafe impl Sync for Mem {}

impl Mem {
    pub(crate) fn new(
        context: &Arc<Context>,
        size: usize,
        kind: MemoryKind,
        info: &DeviceInfo,
    ) -> Result<Self> {
        let visible = kind.placement != Placement::Device;
        let for_inline_commands = context.routes.runs_tiny_commands_inline()
            && context.virtual_count.load(Relaxed) < MAX_VIRTUAL_ALLOCATIONS;
        let fine =
            (visible || for_inline_commands) && info.features.contains(Features::SHARED_MEMORY);
        if kind.staging {
            Self::mapped(context, size)
        } else if fine || (kind.addressable && info.features.contains(Features::ADDRESSES)) {
            let mem = Self::with_address(context, size, fine, visible)?;
            if let Some(start) = mem.coherent().filter(|_| info.kind == DeviceKind::Cpu) {
                ur_system::prefer_huge_pages(start, size);
            }
            Ok(mem)
        } else {
            // Quirk `late allocation`: without this flag PoCL 3.1 and 7.1 allocate at first use, and
            // kill the process if they cannot. Shown by `running_out_of_memory_is_an_error`.
            let flags =
                if visible || info.kind == DeviceKind::Cpu { CL_MEM_ALLOC_HOST_PTR } else { 0 };
            Self::with_flags(context, size, flags, ptr::null_mut())
        }
    }

    /// A buffer over shared virtual memory is that memory, so every command takes it as it is.
    fn with_address(
        context: &Arc<Context>,
        size: usize,
        fine: bool,
        visible: bool,
    ) -> Result<Self> {
        let flags = CL_MEM_READ_WRITE | if fine { CL_MEM_SVM_FINE_GRAIN_BUFFER } else { 0 };
        // SAFETY: the device has this kind of memory.
        let start = unsafe { functions() }?.clSVMAlloc(context.native.get(), flags, size, 0);
        let start = start.and_then(NonNull::new).ok_or_else(|| {
            Error::new(
                ErrorKind::OutOfDeviceMemory,
                format!("clSVMAlloc found no room for {size} bytes"),
            )
        })?;
        context.virtual_count.fetch_add(1, Relaxed);
        let memory = Virtual { context: Arc::clone(context), start, fine, visible };
        let mut mem = Self::with_flags(context, size, CL_MEM_USE_HOST_PTR, start.as_ptr())?;
        mem.backing = Backing::Virtual(memory);
        Ok(mem)
    }

    /// Host memory that the driver has page-locked. It is only ever the host side of a transfer.
    fn mapped(context: &Context, size: usize) -> Result<Self> {
        let mut mem = Self::with_flags(context, size, CL_MEM_ALLOC_HOST_PTR, ptr::null_mut())?;
        let (queue, access) = (context.create_queue(0)?, CL_MAP_READ | CL_MAP_WRITE);
        let (list, event, mut code) = (ptr::null(), ptr::null_mut(), DLOPEN_FUNCTION_NOT_AVAILABLE);
        // SAFETY: the range is the whole buffer, and the wait list is empty.
        let pointer = unsafe { functions() }?.clEnqueueMapBuffer(
            queue.get(),
            mem.handle(),
            CL_TRUE,
            access,
            0,
            size,
            0,
            list,
            event,
            &mut code,
        );
        check("clEnqueueMapBuffer", Some(code))?;
        mem.backing = Backing::Mapped(pointer.unwrap_or_default().cast(), queue);
        Ok(mem)
    }

    fn with_flags(
        context: &Context,
        size: usize,
        flags: cl_mem_flags,
        host: *mut c_void,
    ) -> Result<Self> {
        // SAFETY: a host pointer is given exactly if a flag asks for one, and outlives the buffer.
        let buffer = unsafe {
            memory::create_buffer(context.native.get(), CL_MEM_READ_WRITE | flags, size, host)
        };
        Ok(Self {
            buffer: owned::Buffer::new(buffer.failed("clCreateBuffer")?),
            size: size as u64,
            backing: Backing::Plain,
        })
    }

    /// # Safety
    ///
    /// `handle` is a live `cl_mem` of a buffer.
    pub(crate) unsafe fn adopt(
        context: &Context,
        handle: cl_mem,
        size: u64,
        ownership: Ownership,
    ) -> Result<Self> {
        context.check_owns("buffer", ask(handle, memory::CL_MEM_CONTEXT)?)?;
        // SAFETY: the caller guarantees that `handle` is a live buffer.
        let actual_size = unsafe { Self::size_of(handle) }?;
        if actual_size < size {
            return Err(Error::new(
                ErrorKind::InvalidSize,
                format!("the buffer has {actual_size} bytes, not {size}"),
            ));
        }
        let backing = match ask(handle, memory::CL_MEM_ASSOCIATED_MEMOBJECT)?.to_ptr() {
            0 => Backing::Plain,
            parent => Backing::SubBuffer(
                parent as _,
                ask(handle, memory::CL_MEM_OFFSET)?.to_size() as u64,
            ),
        };
        // SAFETY: the caller guarantees that `handle` is a live buffer.
        let buffer = unsafe { owned::Buffer::adopt(handle, ownership) }?;
        Ok(Self { buffer, size: actual_size, backing })
    }

    /// # Safety
    ///
    /// `handle` is a live `cl_mem` of a buffer.
    pub(crate) unsafe fn size_of(handle: cl_mem) -> Result<u64> {
        Ok(ask(handle, memory::CL_MEM_SIZE)?.to_size() as u64)
    }

    #[inline]
    pub(crate) fn handle(&self) -> cl_mem {
        self.buffer.get()
    }

    /// The bytes of staging memory, which commands take in place of its buffer.
    pub(crate) fn staging(&self) -> Option<*mut u8> {
        if let Backing::Mapped(start, _) = self.backing { Some(start) } else { None }
    }

    /// The buffer's bytes, if the host and the driver's commands see the same ones.
    #[inline]
    pub(crate) fn coherent(&self) -> Option<*mut u8> {
        match &self.backing {
            Backing::Virtual(memory) if memory.fine => Some(memory.start.as_ptr().cast()),
            _ => None,
        }
    }

    /// A sub-buffer, which must start at the device's alignment.
    pub(crate) fn sub_buffer(&self, offset: u64, size: u64) -> Result<owned::Buffer> {
        // Sub-buffers cannot nest.
        let (whole, start) = match self.backing {
            Backing::SubBuffer(parent, start) => (parent, start),
            _ => (self.handle(), 0),
        };
        let region = cl_buffer_region { origin: (start + offset) as usize, size: size as usize };
        let kind = memory::CL_BUFFER_CREATE_TYPE_REGION;
        // SAFETY: the driver checks the range, and the flags are inherited.
        let created =
            unsafe { memory::create_sub_buffer(whole, 0, kind, (&raw const region).cast()) };
        created.map(owned::Buffer::new).failed("clCreateSubBuffer")
    }
}

fn ask(buffer: cl_mem, what: cl_mem_info) -> Result<InfoType> {
    memory::get_mem_object_info(buffer, what).failed("clGetMemObjectInfo")
}

// SAFETY: a map is of the whole buffer and lasts as long as it, and no command names that buffer.
// Fine-grained memory is coherent with the host whenever a command completes.
unsafe impl adapter::Mem for Mem {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        match &self.backing {
            Backing::Virtual(memory) => {
                (memory.fine && memory.visible).then_some(memory.start.cast())
            }
            _ => self.staging().and_then(NonNull::new),
        }
    }

    fn address(&self) -> Option<u64> {
        if let Backing::Virtual(memory) = &self.backing {
            Some(memory.start.as_ptr() as u64)
        } else {
            None
        }
    }

    fn native(&self) -> Option<u64> {
        Some(self.handle() as u64)
    }
}

impl Drop for Mem {
    fn drop(&mut self) {
        if let Backing::Mapped(pointer, queue) = &self.backing {
            let (queue, list, event) = (queue.get(), ptr::null(), ptr::null_mut());
            // SAFETY: this is the buffer's one map, and the core has finished with it.
            let _ = unsafe { functions() }.map(|api| {
                api.clEnqueueUnmapMemObject(queue, self.handle(), pointer.cast(), 0, list, event);
                api.clFinish(queue)
            });
        }
    }
}

impl Drop for Virtual {
    fn drop(&mut self) {
        self.context.virtual_count.fetch_sub(1, Relaxed);
        // SAFETY: the memory is ours, and its buffer and commands are gone.
        let _ = unsafe { functions() }
            .map(|api| api.clSVMFree(self.context.native.get(), self.start.as_ptr()));
    }
}
