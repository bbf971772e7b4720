//! A module's functions, and their launches. `program` creates a `Kernel` for each entry point, and
//! the kernel keeps its module loaded.

use std::ffi::{CStr, c_void};
use std::ptr::{self, null_mut};
use std::sync::Arc;

use smallvec::SmallVec;
use ur_core::Result;
use ur_core::adapter::{self, Argument, KernelInfo, LOCAL_ALIGNMENT, Launch, Parameter, downcast};
use ur_cuda_sys::{self as sys, CUfunction};

use crate::driver::{call, route};
use crate::error::check;
use crate::memory::Mem;
use crate::program::Module;
use crate::queue::Queue;

/// The shared memory that a kernel may use without opting in to more.
const DEFAULT_LOCAL_BYTES: u64 = 48 << 10;
/// The largest block size that the occupancy query may suggest.
const LARGEST_PREFERRED_GROUP: i32 = 256;

pub(crate) struct Kernel {
    _module: Arc<Module>,
    function: CUfunction,
    info: KernelInfo,
}

// SAFETY: the driver lets any thread use a function.
unsafe impl Send for Kernel {}
// SAFETY: the driver lets several threads launch a function at once.
unsafe impl Sync for Kernel {}

impl Kernel {
    /// The module's function with this name, if it has one.
    pub(crate) fn find(module: &Arc<Module>, name: &CStr) -> Result<Option<Self>> {
        let (context, mut function) = (&module.context, null_mut());
        // SAFETY: the context is current, the module is loaded, and the pointer is to a local.
        context.enter(|| unsafe {
            match sys::cuModuleGetFunction(&mut function, module.handle, name.as_ptr()) {
                sys::CUDA_ERROR_NOT_FOUND => return Ok(None),
                result => check("cuModuleGetFunction", result)?,
            }
            let info = describe(function)?;
            if context.local_bytes > DEFAULT_LOCAL_BYTES {
                let attribute = sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                let dynamic_bytes = (context.local_bytes - info.local_bytes) as i32;
                call!(cuFuncSetAttribute(function, attribute, dynamic_bytes))?;
            }
            Ok(Some(Self { _module: Arc::clone(module), function, info }))
        })
    }
}

/// # Safety
///
/// The function's module is loaded, and its context is current.
unsafe fn describe(function: CUfunction) -> Result<KernelInfo> {
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: the function is alive, and the pointer is to a local.
        unsafe { call!(cuFuncGetAttribute(&mut value, attribute, function)) }.map(|()| value as u32)
    };
    let (mut groups, mut preferred, limit) = (0, 0, LARGEST_PREFERRED_GROUP);
    // SAFETY: the function is alive, its context is current, and the pointers are to locals.
    let parameters = unsafe {
        call!(cuOccupancyMaxPotentialBlockSize(
            &mut groups,
            &mut preferred,
            function,
            None,
            0,
            limit
        ))?;
        parameters(function)
    };
    let largest = attribute(sys::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
    let mut info = KernelInfo::new(parameters, largest, preferred as u32);
    info.local_bytes = attribute(sys::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?.into();
    info.private_bytes = attribute(sys::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?.into();
    info.takes_addresses = true;
    Ok(info)
}

/// The size of each of a function's parameters, which drivers report from CUDA 12.4 on.
///
/// # Safety
///
/// The function's module is loaded, and its context is current.
unsafe fn parameters(function: CUfunction) -> Option<Vec<Parameter>> {
    let (mut parameters, mut offset, mut size) = (Vec::new(), 0, 0);
    loop {
        // SAFETY: the function is alive, and the pointers are to locals.
        match unsafe { sys::cuFuncGetParamInfo(function, parameters.len(), &mut offset, &mut size) }
        {
            sys::CUDA_SUCCESS => parameters.push(Parameter::Bytes(size)),
            // The index is past the last parameter.
            sys::CUDA_ERROR_INVALID_VALUE => return Some(parameters),
            _ => return None,
        }
    }
}

impl adapter::Kernel for Kernel {
    fn info(&self) -> KernelInfo {
        self.info.clone()
    }
}

/// Local memory is the block's dynamic shared memory, and its argument a 32-bit offset into that.
///
/// # Safety
///
/// The context is current, `launch` is valid, and its memory stays valid until it completes.
#[inline]
#[rustfmt::skip]
pub(crate) unsafe fn launch(queue: &Queue, launch: &Launch<'_>) -> Result<()> {
    let (kernel, mut local_bytes) = (downcast::<Kernel>(launch.kernel)?, 0);
    let mut numbers = SmallVec::<[u64; 16]>::new();
    for argument in launch.arguments {
        numbers.push(match *argument {
            Argument::Buffer(binding) => downcast::<Mem>(binding.mem)?.device + binding.offset,
            Argument::Local(size) => {
                let end = local_bytes + size.next_multiple_of(LOCAL_ALIGNMENT);
                std::mem::replace(&mut local_bytes, end)
            }
            Argument::Address(address) => address,
            Argument::Value(_) => 0,
            _ => return Err(adapter::lacks("such argument")),
        });
    }
    let mut pointers = SmallVec::<[*mut c_void; 16]>::new();
    for (argument, number) in launch.arguments.iter().zip(&numbers) {
        pointers.push(match argument {
            Argument::Value(bytes) => bytes.as_ptr().cast_mut().cast(),
            _ => ptr::from_ref(number).cast_mut().cast(),
        });
    }
    let [[x, y, z], [width, height, depth]] =
        [launch.grid.groups(), launch.grid.group_size()].map(|sizes| sizes.map(|size| size as u32));
    // SAFETY: the arguments are the kernel's, and the driver copies them during the call.
    unsafe {
        route!(cuLaunchKernel(
            kernel.function, x, y, z, width, height, depth, local_bytes as u32, queue.stream,
            pointers.as_mut_ptr(), null_mut(),
        ))
    }
}
