//! NVRTC, which compiles CUDA C, and the runtime library that kernels which launch others are linked
//! with. Both are part of the toolkit, so either may be absent.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;
use ur_core::{Error, ErrorKind, Result};
use ur_system::libraries::{CUDA_DEVICE_RUNTIME, NVRTC, in_cuda_toolkit};

/// Only looks: loading it takes longer than starting the driver.
pub(crate) fn path() -> Option<PathBuf> {
    NVRTC.iter().find_map(|name| in_cuda_toolkit(name))
}

pub(crate) fn device_runtime() -> Option<PathBuf> {
    in_cuda_toolkit(CUDA_DEVICE_RUNTIME)
}

/// Compiles `text` to a cubin for this architecture, or to PTX that is yet to be linked.
pub(crate) fn compile(
    text: &str,
    options: &str,
    architecture: u32,
    to_link: bool,
) -> Result<Vec<u8>> {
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
    static LIBRARY: LazyLock<Option<Library>> =
        LazyLock::new(|| unsafe { Library::new(path()?) }.ok());
    let unusable = || Error::new(ErrorKind::Unsupported, "NVRTC could not be loaded");
    let library = LIBRARY.as_ref().ok_or_else(unusable)?;
    macro_rules! function {
        ($name:expr, $type:ty) => {
            library.get::<$type>($name).map_err(|_| unusable())?
        };
    }

    // A cubin runs under a driver that is older than NVRTC, which its PTX would not.
    let target = format!("-arch={}_{architecture}", if to_link { "compute" } else { "sm" });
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
        let destroy = function!("nvrtcDestroyProgram", unsafe extern "C" fn(*mut Program) -> i32);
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
            function!(&*format!("nvrtcGet{what}"), unsafe extern "C" fn(Program, *mut u8) -> i32)(
                program,
                bytes.as_mut_ptr(),
            );
            Ok(bytes)
        };
        let outcome = match build(program, pointers.len() as i32, pointers.as_ptr()) {
            0 => fetch(if to_link { "PTX" } else { "CUBIN" }),
            code => fetch("ProgramLog").and_then(|log| {
                let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                let message = format!("NVRTC failed: {}", log.trim());
                Err(Error::new(ErrorKind::BuildFailed, message)
                    .with_native_code(crate::NAME, code.into()))
            }),
        };
        destroy(&mut program);
        outcome
    }
}
