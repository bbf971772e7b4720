//! A Level Zero driver for tests, to be named in `ZE_ENABLE_ALT_DRIVERS`. It moves real bytes, in
//! the memory of Intel's OpenCL runtime for CPUs, and is as strict as the specification allows:
//!
//! - commands run late, on a thread for each list, and those between two barriers run backwards;
//! - a list keeps each fill's pattern until it is destroyed, as Intel's do;
//! - a call that breaks a rule, such as freeing memory that a command still needs, ends the process
//!   with a message.
//!
//! `ZE_TEST_DRIVER` makes it another driver:
//!
//! | Value | Effect |
//! |---|---|
//! | `1.7` | it has that version of the specification, and so lists that run in order |
//! | `copy-only` | its device cannot compute |
//! | `f16` | its device computes with 16-bit floats |
//! | `migrating` | the host may not use a shared allocation while the device does, so none may be made |
//! | `refusing` | it refuses every second copy of 13 bytes |
//! | `few-patterns` | a list has room for the patterns of 1,000 fills |
//! | `timed-waits` | the host may not wait without a timeout |
//! | `lost` | its device is lost in the first fill with the byte 0xde |
//!
//! `tables` hands the loader the functions of the other modules.

#![expect(
    clippy::undocumented_unsafe_blocks,
    reason = "each block relies on the rules of its ze call"
)]

mod device;
mod event;
mod kernel;
mod list;
mod memory;
mod module;
mod opencl;
mod tables;
mod transfer;

use std::env;
use std::ffi::c_void;
use std::sync::Arc;

type Handle = *mut c_void;
type Outcome = level_zero_sys::ze_result_t;

const SUCCESS: Outcome = level_zero_sys::ZE_RESULT_SUCCESS;

/// Ends the process unless the application has kept a rule. It might ignore a result code.
macro_rules! require {
    ($kept:expr, $($rule:tt)+) => {
        if !$kept {
            eprintln!("the Level Zero test driver found a broken rule: {}", format_args!($($rule)+));
            std::process::abort();
        }
    };
}
use require;

/// Reads a structure, after checking that its `stype` is the right one for its type.
macro_rules! read_checked {
    ($pointer:expr) => {{
        fn default_like<T: Default>(_: &T) -> T {
            T::default()
        }
        let description = *$pointer;
        $crate::require!(description.stype == default_like(&description).stype, "wrong stype");
        description
    }};
}
use read_checked;

fn is_variant(name: &str) -> bool {
    env::var_os("ZE_TEST_DRIVER").is_some_and(|value| value == name)
}

fn new_handle<T>(object: Arc<T>) -> Handle {
    Arc::into_raw(object).cast_mut().cast()
}

/// Returns another reference to the object of a live handle.
unsafe fn object<T>(handle: Handle) -> Arc<T> {
    unsafe {
        Arc::increment_strong_count(handle.cast::<T>());
        Arc::from_raw(handle.cast())
    }
}

/// Destroys a handle. Nothing else may still refer to its object.
unsafe fn destroy<T>(handle: Handle, what: &str) -> T {
    let object = Arc::into_inner(unsafe { Arc::from_raw(handle.cast::<T>()) });
    require!(object.is_some(), "{what} was destroyed while in use");
    object.unwrap()
}
