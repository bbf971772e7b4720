//! The runtime's threads, and how they and the program's own meet the end of the process.
//!
//! [`Background`] is the only code that starts threads: those that wait for a device, the one that
//! runs [`callbacks`], and the [`Workers`] that copy memory and run kernels on the host. The [`gate`]
//! keeps every thread out of the drivers while the process [`exit`]s.

mod background;
pub(crate) mod callbacks;
pub(crate) mod exit;
pub(crate) mod gate;
pub(crate) mod sync;
mod workers;

use std::mem;
use std::panic::{self, AssertUnwindSafe};

pub use background::Background;
pub use workers::{Job, Priority, Workers};

/// Runs the program's own code, such as a waker, so that a panic there cannot end a runtime thread.
/// The panic hook has reported the panic, and there is no caller to pass it to.
pub(crate) fn contain_panic(code: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(code)) {
        // The payload's destructor can panic too.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(mem::forget);
    }
}
