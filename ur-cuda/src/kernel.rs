//! Modules, their functions, and launches.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, null_mut};
use std::sync::Arc;

use cudarc::driver::sys::{
    CUfunction, CUfunction_attribute as Attribute, CUjit_option as Jit, CUjitInputType as Input,
    CUmodule,
};
use smallvec::SmallVec;
use ur_core::adapter::{
    self, Argument, Code, KernelInfo, LOCAL_ALIGNMENT, Launch, Parameter, downcast,
};
use ur_core::{ErrorKind, Features, Result, Source};

use crate::context::Context;
use crate::driver::{self, call, route};
use crate::memory::Mem;
use crate::nvrtc::{self, Compiler};
use crate::queue::Queue;

const NOT_FOUND: i64 = 500;
/// The local memory that a kernel may have without asking.
const PLAIN_LOCAL_BYTES: u64 = 48 << 10;

struct Module {
    context: Arc<Context>,
    handle: CUmodule,
}

// SAFETY: the driver lets any thread use a module and its functions.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

pub(crate) struct Program(Arc<Module>);

pub(crate) struct Kernel {
    _module: Arc<Module>,
    function: CUfunction,
    info: KernelInfo,
}

// SAFETY: as for its module.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

impl Program {
    pub(crate) fn build(
        context: &Arc<Context>,
        compiler: Option<&Compiler>,
        source: &Source<'_>,
    ) -> Result<Self> {
        let to_link = source.needs().contains(Features::DEVICE_ENQUEUE);
        let (image, input) = match source.code() {
            Code::CudaC(text) => {
                let compiler = compiler.ok_or_else(|| adapter::lacks("NVRTC"))?;
                (compiler.compile(text, source.options(), to_link)?, Input::CU_JIT_INPUT_PTX)
            }
            // Without the space, text could pass for a binary, whose sizes the driver trusts.
            Code::Ptx(text) => ([b" ", text.as_bytes(), b"\0"].concat(), Input::CU_JIT_INPUT_PTX),
            // The driver reads what is no binary as text.
            Code::Cubin(bytes) => ([bytes, b"\0"].concat(), Input::CU_JIT_INPUT_CUBIN),
            _ => return Err(adapter::lacks("compiler for this source")),
        };
        let (mut log, mut handle) = (vec![0_u8; 16 << 10], null_mut());
        let mut keys = [Jit::CU_JIT_ERROR_LOG_BUFFER, Jit::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let (keys, values) = (keys.as_mut_ptr(), values.as_mut_ptr());
        // SAFETY: the context is current, the image is whole, and the log outlives the calls.
        let loaded = context.enter(|| unsafe {
            if !to_link {
                return call!(cuModuleLoadDataEx(
                    &mut handle,
                    image.as_ptr().cast(),
                    2,
                    keys,
                    values
                ));
            }
            let runtime = nvrtc::device_runtime().unwrap_or_default().into_os_string();
            let runtime = CString::new(runtime.into_encoded_bytes()).unwrap_or_default();
            let (mut link, mut linked, mut size) = (null_mut(), null_mut(), 0);
            call!(cuLinkCreate_v2(2, keys, values, &mut link))?;
            let mut steps = || {
                let (bytes, name) = (image.as_ptr().cast_mut().cast(), c"source".as_ptr());
                call!(cuLinkAddData_v2(
                    link,
                    input,
                    bytes,
                    image.len(),
                    name,
                    0,
                    null_mut(),
                    null_mut()
                ))?;
                call!(cuLinkAddFile_v2(
                    link,
                    Input::CU_JIT_INPUT_LIBRARY,
                    runtime.as_ptr(),
                    0,
                    null_mut(),
                    null_mut()
                ))?;
                call!(cuLinkComplete(link, &mut linked, &mut size))?;
                call!(cuModuleLoadData(&mut handle, linked))
            };
            steps().and(call!(cuLinkDestroy(link)))
        });
        match loaded {
            Ok(()) => Ok(Self(Arc::new(Module { context: Arc::clone(context), handle }))),
            Err(error) if error.kind() == ErrorKind::Driver => {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                Err(adapter::build_failure(error, &log))
            }
            Err(error) => Err(error),
        }
    }
}

impl adapter::Program for Program {
    fn kernel(&self, name: &str) -> Result<Option<Arc<dyn adapter::Kernel>>> {
        let (Module { context, handle }, name) = (&*self.0, CString::new(name).unwrap_or_default());
        let (mut function, mut groups, mut preferred) = (null_mut(), 0, 0);
        // SAFETY: the context is current, the module is loaded, and the pointers are to locals.
        context.enter(|| unsafe {
            match call!(cuModuleGetFunction(&mut function, *handle, name.as_ptr())) {
                Err(error) if error.native_code() == Some(NOT_FOUND) => return Ok(None),
                found => found?,
            }
            let attribute = |attribute| {
                let mut value = 0;
                call!(cuFuncGetAttribute(&mut value, attribute, function)).map(|()| value as u32)
            };
            call!(cuOccupancyMaxPotentialBlockSize(
                &mut groups,
                &mut preferred,
                function,
                None,
                0,
                256
            ))?;
            let parameters = driver::parameter_sizes(function)
                .map(|sizes| sizes.into_iter().map(Parameter::Bytes).collect());
            let largest = attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
            let mut info = KernelInfo::new(parameters, largest, preferred as u32);
            info.local_bytes = attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?.into();
            info.private_bytes = attribute(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?.into();
            info.takes_addresses = true;
            if context.local_bytes > PLAIN_LOCAL_BYTES {
                let room = (context.local_bytes - info.local_bytes) as i32;
                call!(cuFuncSetAttribute(
                    function,
                    Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    room
                ))?;
            }
            Ok(Some(Arc::new(Kernel { _module: Arc::clone(&self.0), function, info }) as _))
        })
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
/// The context is current, and `launch` is valid and has its memory until it completes.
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
    let pointers = launch.arguments.iter().zip(&numbers).map(|(argument, number)| match argument {
        Argument::Value(bytes) => bytes.as_ptr().cast_mut().cast(),
        _ => ptr::from_ref(number).cast_mut().cast(),
    });
    let mut pointers = SmallVec::<[*mut c_void; 16]>::from_iter(pointers);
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

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and the core keeps its kernels until their launches have ended.
        let _ = self.context.enter(|| unsafe { call!(cuModuleUnload(self.handle)) });
    }
}
