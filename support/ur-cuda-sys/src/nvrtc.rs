//! The functions of NVRTC, NVIDIA's compiler of CUDA C. A machine may have several versions, so the
//! caller names the file to load.

use std::ffi::{c_char, c_int};
use std::mem::ManuallyDrop;
use std::path::Path;

use libloading::Library;

use crate::types::{nvrtcProgram, nvrtcResult};

macro_rules! functions {
    ($($name:ident($($type:ty),* $(,)?);)*) => {
        /// The functions of one NVRTC library, which stays loaded for the rest of the process.
        ///
        /// ```
        /// let reason = ur_cuda_sys::Nvrtc::load("absent.so".as_ref()).unwrap_err();
        /// assert!(reason.contains("absent.so"));
        /// ```
        #[derive(Debug)]
        pub struct Nvrtc {
            $(pub $name: unsafe extern "C" fn($($type),*) -> nvrtcResult,)*
        }

        impl Nvrtc {
            /// Loads the library at `path`.
            ///
            /// # Errors
            ///
            /// Fails with the reason if the file cannot be loaded, or lacks a function.
            pub fn load(path: &Path) -> Result<Self, String> {
                // SAFETY: loading NVRTC runs only its own initialisers.
                let library = unsafe { Library::new(path) }.map(ManuallyDrop::new);
                let library = library.map_err(|error| {
                    let cause = std::error::Error::source(&error).unwrap_or(&error);
                    format!("{} could not be loaded: {cause}", path.display())
                })?;
                Ok(Self {
                    // SAFETY: the type is the header's, and the library is never unloaded.
                    $($name: *unsafe { library.get(stringify!($name)) }
                        .map_err(|_| format!("{} lacks {}", path.display(), stringify!($name)))?,)*
                })
            }
        }

        #[cfg(test)]
        pub(crate) const NVRTC_SIGNATURES: &[(&str, &[&str])] =
            &[$((stringify!($name), &[$(stringify!($type)),*])),*];
    };
}

functions! {
    nvrtcCompileProgram(nvrtcProgram, c_int, *const *const c_char);
    nvrtcCreateProgram(
        *mut nvrtcProgram, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char,
    );
    nvrtcDestroyProgram(*mut nvrtcProgram);
    nvrtcGetCUBIN(nvrtcProgram, *mut c_char);
    nvrtcGetCUBINSize(nvrtcProgram, *mut usize);
    nvrtcGetNumSupportedArchs(*mut c_int);
    nvrtcGetPTX(nvrtcProgram, *mut c_char);
    nvrtcGetPTXSize(nvrtcProgram, *mut usize);
    nvrtcGetProgramLog(nvrtcProgram, *mut c_char);
    nvrtcGetProgramLogSize(nvrtcProgram, *mut usize);
    nvrtcGetSupportedArchs(*mut c_int);
}
