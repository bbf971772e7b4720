//! NVRTC, which compiles CUDA C, and the runtime library that kernels which launch others are linked
//! with. Both are part of the toolkit, so either may be absent.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;
use ur_core::{Error, ErrorKind, Result};
use ur_system::libraries::{CUDA_DEVICE_RUNTIME, NVRTC, in_cuda_toolkit};

pub(crate) fn device_runtime() -> Option<PathBuf> {
    in_cuda_toolkit(CUDA_DEVICE_RUNTIME)
}

/// An NVRTC for one GPU.
pub(crate) struct Compiler {
    path: PathBuf,
    /// Such as 90 for `sm_90`.
    architecture: u32,
    /// Loaded at first use, as that takes longer than starting the driver, and then for good.
    library: OnceLock<ManuallyDrop<Option<Library>>>,
}

/// The libraries whose output this major version of the driver and this GPU can run, the newest first.
fn suitable(driver: i32, architecture: u32) -> impl Iterator<Item = &'static str> {
    let suits = move |major| major <= driver && (major < 13 || architecture >= 75);
    NVRTC.iter().filter(move |&&(major, _)| suits(major)).map(|&(_, name)| name)
}

impl Compiler {
    pub(crate) fn find(driver: i32, architecture: u32) -> Option<Self> {
        let path = suitable(driver, architecture).find_map(in_cuda_toolkit)?;
        Some(Self { path, architecture, library: OnceLock::new() })
    }

    /// Compiles `text` to a cubin, or to PTX that is yet to be linked.
    pub(crate) fn compile(&self, text: &str, options: &str, to_link: bool) -> Result<Vec<u8>> {
        type Program = *mut c_void;
        type Create = unsafe extern "C" fn(
            *mut Program,
            *const c_char,
            *const c_char,
            i32,
            *const c_void,
            *const c_void,
        ) -> i32;
        // SAFETY: loading it runs only its own initialisers.
        let library = self
            .library
            .get_or_init(|| ManuallyDrop::new(unsafe { Library::new(&self.path) }.ok()));
        let unusable = || Error::new(ErrorKind::Unsupported, "NVRTC could not be loaded");
        let library = library.as_ref().ok_or_else(unusable)?;
        macro_rules! function {
            ($name:expr, $type:ty) => {
                library.get::<$type>($name).map_err(|_| unusable())?
            };
        }

        // A cubin runs under a driver that is older than NVRTC, which its PTX would not.
        let target =
            format!("-arch={}_{}", if to_link { "compute" } else { "sm" }, self.architecture);
        let words = [&*target]
            .into_iter()
            .chain(to_link.then_some("-rdc=true"))
            .chain(options.split_whitespace());
        let words = Vec::from_iter(words.map(|word| CString::new(word).unwrap_or_default()));
        let pointers = Vec::from_iter(words.iter().map(|word| word.as_ptr()));
        let (text, mut program) = (CString::new(text).unwrap_or_default(), null_mut());
        // SAFETY: each function has this type in `nvrtc.h`, and each output has the size that it asked for.
        unsafe {
            let build = function!(
                "nvrtcCompileProgram",
                unsafe extern "C" fn(Program, i32, *const *const c_char) -> i32
            );
            let destroy =
                function!("nvrtcDestroyProgram", unsafe extern "C" fn(*mut Program) -> i32);
            if function!("nvrtcCreateProgram", Create)(
                &mut program,
                text.as_ptr(),
                c"source.cu".as_ptr(),
                0,
                null(),
                null(),
            ) != 0
            {
                return Err(unusable());
            }
            let fetch = |what: &str| -> Result<Vec<u8>> {
                let mut size = 0;
                function!(
                    &*format!("nvrtcGet{what}Size"),
                    unsafe extern "C" fn(Program, *mut usize) -> i32
                )(program, &mut size);
                let mut bytes = vec![0; size + 1];
                function!(
                    &*format!("nvrtcGet{what}"),
                    unsafe extern "C" fn(Program, *mut u8) -> i32
                )(program, bytes.as_mut_ptr());
                Ok(bytes)
            };
            let outcome = match build(program, pointers.len() as i32, pointers.as_ptr()) {
                0 => fetch(if to_link { "PTX" } else { "CUBIN" }),
                code => fetch("ProgramLog").and_then(|log| {
                    let log =
                        CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                    let message = format!("NVRTC failed: {}", log.trim());
                    Err(Error::new(ErrorKind::BuildFailed, message)
                        .with_native_code(crate::NAME, code.into()))
                }),
            };
            destroy(&mut program);
            outcome
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::suitable;

    #[test]
    fn an_nvrtc_that_is_too_new_for_the_driver_or_the_gpu_is_passed_over() {
        let best =
            [(13, 90), (12, 90), (13, 70), (11, 80)].map(|(it, gpu)| suitable(it, gpu).next());
        let [new, old] = ["libnvrtc.so.13", "libnvrtc.so.12"].map(Some);
        assert_eq!(best, [new, old, old, None]);
    }
}
