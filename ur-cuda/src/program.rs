//! Builds a source into a CUDA module: CUDA C through `nvrtc`, and PTX or a cubin as it is. A source
//! whose kernels launch others is also linked with the toolkit's device runtime. The module stays
//! loaded while its program or any of its kernels lives.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ur_core::adapter::{self, Binary, Code};
use ur_core::{ErrorKind, Features, Result, Source};
use ur_cuda_sys::{self as sys, CUjit_option, CUjitInputType, CUmodule};

use crate::context::Context;
use crate::driver::call;
use crate::kernel::Kernel;
use crate::nvrtc::{self, Compiler, Linkage};

const LOG_BYTES: usize = 16 << 10;
/// The functions that a kernel's `printf` and `assert` compile to.
const PRINT_FUNCTIONS: [&[u8]; 2] = [b"vprintf", b"__assertfail"];
/// The first bytes of a cubin. Any other binary is a fat binary, whose names may be compressed.
const ELF_MAGIC: &[u8] = b"\x7fELF";

/// Code that the driver can load, followed by a zero byte.
pub(crate) struct Image {
    pub(crate) bytes: Vec<u8>,
    pub(crate) input_type: CUjitInputType,
}

impl Image {
    fn may_print(&self) -> bool {
        let is_opaque =
            self.input_type == sys::CU_JIT_INPUT_CUBIN && !self.bytes.starts_with(ELF_MAGIC);
        let is_named = |name: &&[u8]| self.bytes.windows(name.len()).any(|bytes| bytes == *name);
        is_opaque || PRINT_FUNCTIONS.iter().any(is_named)
    }
}

pub(crate) struct Module {
    pub(crate) context: Arc<Context>,
    pub(crate) handle: CUmodule,
}

// SAFETY: the driver lets any thread use a module.
unsafe impl Send for Module {}
// SAFETY: the driver lets several threads use a module at once.
unsafe impl Sync for Module {}

pub(crate) struct Program {
    module: Arc<Module>,
    /// The cubin that the module was loaded from, if a cache wants it.
    cubin: Option<Vec<u8>>,
}

impl Program {
    pub(crate) fn build(
        context: &Arc<Context>,
        compiler: Option<&Compiler>,
        source: &Source<'_>,
    ) -> Result<Self> {
        let launches_kernels = source.needs().contains(Features::DEVICE_ENQUEUE);
        let linkage = if launches_kernels { Linkage::DeviceRuntime } else { Linkage::Standalone };
        let image = match source.code() {
            Code::CudaC(text) => {
                let compiler = compiler.ok_or_else(|| adapter::lacks("NVRTC"))?;
                compiler.compile(text, source.options(), linkage)?
            }
            // Without the space, text could pass for a binary, whose sizes the driver trusts.
            Code::Ptx(text) => Image {
                bytes: [b" ", text.as_bytes(), b"\0"].concat(),
                input_type: sys::CU_JIT_INPUT_PTX,
            },
            // The driver reads anything that is not a binary as a C string.
            Code::Cubin(bytes) => {
                Image { bytes: [bytes, b"\0"].concat(), input_type: sys::CU_JIT_INPUT_CUBIN }
            }
            _ => return Err(adapter::lacks("compiler for this source")),
        };
        context.may_print.fetch_or(image.may_print(), Relaxed);
        let mut log = vec![0_u8; LOG_BYTES];
        let mut options = JitOptions {
            keys: [sys::CU_JIT_ERROR_LOG_BUFFER, sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES],
            values: [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES - 1)],
        };
        // SAFETY: the context is current, the log outlives the calls, and a cached cubin is whole.
        let loaded = context.enter(|| unsafe {
            match (source.binary(), linkage) {
                (Binary::Cached(cubin), _) => Ok((load(cubin, &mut options)?, None)),
                (Binary::Unwanted, Linkage::Standalone) => {
                    Ok((load(&image.bytes, &mut options)?, None))
                }
                (binary, _) => {
                    let (module, cubin) = link_and_load(&image, launches_kernels, &mut options)?;
                    Ok((module, cubin.filter(|_| matches!(binary, Binary::Wanted))))
                }
            }
        });
        match loaded {
            Ok((handle, cubin)) => Ok(Self {
                module: Arc::new(Module { context: Arc::clone(context), handle }),
                cubin,
            }),
            Err(error) if error.kind() == ErrorKind::Driver => {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                Err(adapter::build_failure(error, &log))
            }
            Err(error) => Err(error),
        }
    }
}

/// The options that have the driver write its error log into a buffer.
struct JitOptions {
    keys: [CUjit_option; 2],
    values: [*mut c_void; 2],
}

/// # Safety
///
/// A context is current, and the log buffer of `options` is alive. The image is a whole binary, or text
/// that ends in a zero byte.
unsafe fn load(image: &[u8], options: &mut JitOptions) -> Result<CUmodule> {
    let (keys, values) = (options.keys.as_mut_ptr(), options.values.as_mut_ptr());
    let mut module = null_mut();
    // SAFETY: the caller guarantees that the image is whole, and there are two keys and two values.
    unsafe { call!(cuModuleLoadDataEx(&mut module, image.as_ptr().cast(), 2, keys, values)) }?;
    Ok(module)
}

/// Returns the module and its cubin, which only the driver's linker gives out.
///
/// # Safety
///
/// A context is current, and the log buffer of `options` is alive.
#[rustfmt::skip]
unsafe fn link_and_load(
    image: &Image,
    needs_runtime: bool,
    options: &mut JitOptions,
) -> Result<(CUmodule, Option<Vec<u8>>)> {
    let runtime = needs_runtime.then(|| {
        let path = nvrtc::device_runtime().unwrap_or_default().into_os_string();
        CString::new(path.into_encoded_bytes()).unwrap_or_default()
    });
    let (data, data_size) = (image.bytes.as_ptr().cast_mut().cast(), image.bytes.len());
    let (mut link, mut cubin, mut cubin_size, mut module) = (null_mut(), null_mut(), 0, null_mut());
    // SAFETY: the driver only reads the image, and the link owns the cubin until it is destroyed.
    unsafe {
        call!(cuLinkCreate_v2(2, options.keys.as_mut_ptr(), options.values.as_mut_ptr(), &mut link))?;
        let mut steps = || {
            call!(cuLinkAddData_v2(link, image.input_type, data, data_size, c"source".as_ptr(), 0, null_mut(), null_mut()))?;
            if let Some(runtime) = &runtime {
                call!(cuLinkAddFile_v2(link, sys::CU_JIT_INPUT_LIBRARY, runtime.as_ptr(), 0, null_mut(), null_mut()))?;
            }
            call!(cuLinkComplete(link, &mut cubin, &mut cubin_size))?;
            call!(cuModuleLoadData(&mut module, cubin))
        };
        let loaded = steps();
        let has_cubin = loaded.is_ok() && !cubin.is_null();
        let copy = has_cubin.then(|| std::slice::from_raw_parts(cubin.cast::<u8>(), cubin_size).to_vec());
        // To fail because of this call would leak the module.
        sys::cuLinkDestroy(link);
        loaded.map(|()| (module, copy))
    }
}

impl adapter::Program for Program {
    fn kernel(&self, name: &str) -> Result<Option<Arc<dyn adapter::Kernel>>> {
        let kernel = Kernel::find(&self.module, &CString::new(name).unwrap_or_default())?;
        Ok(kernel.map(|kernel| Arc::new(kernel) as _))
    }

    fn binary(&self) -> Option<Vec<u8>> {
        self.cubin.clone()
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and the core keeps its kernels until their launches have ended.
        let _ = self.context.enter(|| unsafe { call!(cuModuleUnload(self.handle)) });
    }
}
