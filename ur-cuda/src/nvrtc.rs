//! Finds and calls NVRTC, which compiles CUDA C, and finds the device runtime that kernels which
//! launch others are linked with. Both are part of the toolkit, so either may be absent. NVRTC is
//! only ever asked for an architecture that it says it supports.

use std::ffi::{CStr, CString, c_char};
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use ur_core::adapter::Lazy;
use ur_core::{Error, ErrorKind, Result};
use ur_cuda_sys::{
    CU_JIT_INPUT_CUBIN, CU_JIT_INPUT_PTX, NVRTC_SUCCESS, Nvrtc, nvrtcProgram, nvrtcResult,
};
use ur_system::libraries::{CUDA_DEVICE_RUNTIME, NVRTC, in_cuda_toolkit};

use crate::program::Image;

pub(crate) fn device_runtime() -> Option<PathBuf> {
    in_cuda_toolkit(CUDA_DEVICE_RUNTIME)
}

/// What a source's code is linked with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linkage {
    Standalone,
    /// The device runtime, because its kernels launch others.
    DeviceRuntime,
}

/// An NVRTC for one GPU.
pub(crate) struct Compiler {
    path: PathBuf,
    /// The GPU's compute capability, such as 90 for `sm_90`.
    architecture: u32,
    /// Loaded at first use, as that takes longer than starting the driver.
    library: Lazy<Nvrtc>,
}

/// The libraries whose output this major version of the driver and this GPU can run, the newest first.
fn suitable(driver: i32, architecture: u32) -> impl Iterator<Item = &'static str> {
    let suits = move |major| major <= driver && (major < 13 || architecture >= 75);
    NVRTC.iter().filter(move |library| suits(library.major_version)).map(|library| library.name)
}

fn check(function: &str, result: nvrtcResult) -> Result<()> {
    if result == NVRTC_SUCCESS {
        return Ok(());
    }
    let error = Error::new(ErrorKind::BuildFailed, format!("{function} failed"));
    Err(error.with_native_code(crate::NAME, result.into()))
}

/// Calls an NVRTC function, and turns its code into a `Result`.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),*)) => {
        check(stringify!($name), ($library.$name)($($argument),*))
    };
}

impl Compiler {
    pub(crate) fn find(driver: i32, architecture: u32) -> Option<Self> {
        let path = suitable(driver, architecture).find_map(in_cuda_toolkit)?;
        Some(Self { path, architecture, library: Lazy::new() })
    }

    /// The GPU's own architecture if NVRTC supports it, else the newest older one that it does.
    fn target_architecture(&self, library: &Nvrtc) -> Result<u32> {
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(library, nvrtcGetNumSupportedArchs(&mut count)) }?;
        let mut supported = vec![0; count.max(0) as usize];
        // SAFETY: the list has the length that NVRTC has asked for.
        unsafe { call!(library, nvrtcGetSupportedArchs(supported.as_mut_ptr())) }?;
        let supported = supported.into_iter().map(i32::cast_unsigned);
        supported.filter(|&architecture| architecture <= self.architecture).max().ok_or_else(|| {
            let (path, architecture) = (self.path.display(), self.architecture);
            Error::new(ErrorKind::Unsupported, format!("{path} is too new for sm_{architecture}"))
        })
    }

    /// Compiles `text` to a cubin where it can, as that also runs under a driver older than NVRTC.
    /// It gives PTX if the code is yet to be linked, or if the GPU is newer than NVRTC.
    pub(crate) fn compile(&self, text: &str, options: &str, linkage: Linkage) -> Result<Image> {
        let library = self.library.get_or_try_init(|| {
            Nvrtc::load(&self.path).map_err(|reason| Error::new(ErrorKind::Unsupported, reason))
        })?;
        let architecture = self.target_architecture(library)?;
        let makes_cubin = linkage == Linkage::Standalone && architecture == self.architecture;
        let target = format!("-arch={}_{architecture}", if makes_cubin { "sm" } else { "compute" });
        let relocatable = (linkage == Linkage::DeviceRuntime).then_some("-rdc=true");
        let options = [&*target].into_iter().chain(relocatable).chain(options.split_whitespace());

        let program = Program::new(library, text)?;
        program.compile(options)?;
        Ok(if makes_cubin {
            let bytes = program.output(library.nvrtcGetCUBINSize, library.nvrtcGetCUBIN)?;
            Image { bytes, input_type: CU_JIT_INPUT_CUBIN }
        } else {
            let bytes = program.output(library.nvrtcGetPTXSize, library.nvrtcGetPTX)?;
            Image { bytes, input_type: CU_JIT_INPUT_PTX }
        })
    }
}

/// One compilation.
struct Program<'a> {
    library: &'a Nvrtc,
    handle: nvrtcProgram,
}

impl<'a> Program<'a> {
    fn new(library: &'a Nvrtc, text: &str) -> Result<Self> {
        let (text, mut handle) = (CString::new(text).unwrap_or_default(), null_mut());
        let (text, name) = (text.as_ptr(), c"source.cu".as_ptr());
        // SAFETY: both strings are alive and end in a zero byte, and there are no headers.
        unsafe { call!(library, nvrtcCreateProgram(&mut handle, text, name, 0, null(), null())) }?;
        Ok(Self { library, handle })
    }

    /// The error has the compiler's log.
    fn compile<'b>(&self, options: impl Iterator<Item = &'b str>) -> Result<()> {
        let Self { library, handle } = *self;
        let options: Vec<_> = options.map(|word| CString::new(word).unwrap_or_default()).collect();
        let pointers: Vec<_> = options.iter().map(|word| word.as_ptr()).collect();
        // SAFETY: the program is alive, and the list has this many C strings.
        let result = unsafe {
            (library.nvrtcCompileProgram)(handle, pointers.len() as i32, pointers.as_ptr())
        };
        if result == NVRTC_SUCCESS {
            return Ok(());
        }
        let log = self.output(library.nvrtcGetProgramLogSize, library.nvrtcGetProgramLog)?;
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let error = Error::new(ErrorKind::BuildFailed, format!("NVRTC failed: {}", log.trim()));
        Err(error.with_native_code(crate::NAME, result.into()))
    }

    /// One of the compiler's outputs, followed by a zero byte.
    fn output(
        &self,
        get_size: unsafe extern "C" fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        get: unsafe extern "C" fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is alive, and the pointer is to a local.
        check("asking NVRTC for its output's size", unsafe { get_size(self.handle, &mut size) })?;
        let mut bytes = vec![0_u8; size + 1];
        // SAFETY: the buffer has the size that NVRTC has asked for.
        check("reading NVRTC's output", unsafe { get(self.handle, bytes.as_mut_ptr().cast()) })?;
        Ok(bytes)
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is ours, and is not used again.
        unsafe { (self.library.nvrtcDestroyProgram)(&mut self.handle) };
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::suitable;

    #[test]
    fn an_nvrtc_that_is_too_new_for_the_driver_or_the_gpu_is_passed_over() {
        let machines = [(13, 90), (12, 90), (13, 70), (11, 80)];
        let best = machines.map(|(driver, gpu)| suitable(driver, gpu).next());
        let [new, old] = ["libnvrtc.so.13", "libnvrtc.so.12"].map(Some);
        assert_eq!(best, [new, old, old, None]);
    }
}
