//! The part of Level Zero that Unified Runtime for Rust uses, under the names of `ze_api.h`. The
//! loader is opened at run time.
//!
//! ```
//! match level_zero_sys::Loader::open() {
//!     // SAFETY: the call takes no pointer.
//!     Ok(loader) => println!("zeInit gave {:#x}", unsafe { (loader.zeInit)(0) }),
//!     Err(reason) => println!("{reason}"),
//! }
//! ```
//!
//! `declare` has the macros that the other modules are written in. The test in `header` has a C
//! compiler compare all that they declare with the real header.

#![expect(non_camel_case_types, non_snake_case, reason = "the names are the header's")]
#![expect(missing_docs, reason = "the specification describes each name")]

mod constants;
mod declare;
#[cfg(test)]
mod header;
mod loader;
mod types;

pub use constants::*;
pub use loader::Loader;
pub use types::*;
