//! The part of the CUDA driver API and of NVRTC that Unified Runtime for Rust uses, under the names
//! of `cuda.h` and `nvrtc.h`. Both libraries are opened at run time, so the build needs no toolkit.
//!
//! ```
//! match ur_cuda_sys::load_driver() {
//!     // SAFETY: the call takes no pointer.
//!     Ok(()) => println!("cuInit gave {}", unsafe { ur_cuda_sys::cuInit(0) }),
//!     Err(reason) => println!("{reason}"),
//! }
//! ```
//!
//! C enums are plain integers here, because a newer driver may return a value that this crate has no
//! name for. The test in `header` has a C compiler compare every declaration with the real headers.

#![expect(non_camel_case_types, non_snake_case, reason = "the names are the headers'")]
#![expect(missing_docs, reason = "NVIDIA's manuals describe each name")]

mod constants;
mod driver;
#[cfg(test)]
mod header;
mod nvrtc;
mod types;

pub use constants::*;
pub use driver::*;
pub use nvrtc::Nvrtc;
pub use types::*;
