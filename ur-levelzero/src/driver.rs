//! Opens the loader, calls its functions, and lists its devices.
//!
//! The loader is opened once and stays open until the process ends. Every other module calls it through
//! the macros here.

use std::ptr;
use std::sync::OnceLock;

use level_zero_sys::{self as ze, Loader};
use ur_core::{Error, ErrorKind, Result};

/// Calls a function of the loader, and turns its code into a `Result`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::loader()
            .and_then(|loader| $crate::error::check(stringify!($name), (loader.$name)($($argument),*)))
    };
}
pub(crate) use call;

/// As `call`, and logs the function as the one that runs a command.
macro_rules! call_and_log {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        ur_core::adapter::log(concat!("by ", stringify!($name)));
        $crate::driver::call!($name($($argument),*))
    }};
}
pub(crate) use call_and_log;

/// The open loader, with its drivers initialised.
#[inline]
pub(crate) fn loader() -> Result<&'static Loader> {
    static LOADER: OnceLock<Result<Loader>> = OnceLock::new();
    static INITIALISED: OnceLock<Result<()>> = OnceLock::new();
    // A loader that finds no driver stays open too: not all of them can be unloaded.
    let open = || Loader::open().map_err(|reason| Error::new(ErrorKind::DeviceNotFound, reason));
    let loader = LOADER.get_or_init(open).as_ref().map_err(Error::clone)?;
    // SAFETY: the call takes no pointer.
    let initialise = || crate::error::check("zeInit", unsafe { (loader.zeInit)(0) });
    INITIALISED.get_or_init(initialise).clone().map(|()| loader)
}

/// Calls a function that takes a count and an array twice: for the count, and then for the items.
pub(crate) fn enumerate<T: Clone + Default>(
    get: impl Fn(&mut u32, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut count = 0;
    get(&mut count, ptr::null_mut())?;
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        get(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

#[derive(Clone, Copy)]
pub(crate) struct Handles {
    pub(crate) driver: ze::ze_driver_handle_t,
    pub(crate) device: ze::ze_device_handle_t,
}

// SAFETY: any thread may use these handles, which last as long as the process.
unsafe impl Send for Handles {}
// SAFETY: any number of threads may use these handles at once.
unsafe impl Sync for Handles {}

/// The devices of every driver. One driver's failure does not hide another's devices.
pub(crate) fn devices() -> Result<Vec<Result<Handles>>> {
    let mut found = Vec::new();
    // SAFETY: `enumerate` passes a null array, or one with room for the count.
    for driver in enumerate(|count, drivers| unsafe { call!(zeDriverGet(count, drivers)) })? {
        // SAFETY: the array is null or has room for the count, and the driver is the loader's.
        match enumerate(|count, devices| unsafe { call!(zeDeviceGet(driver, count, devices)) }) {
            Ok(devices) => {
                found.extend(devices.into_iter().map(|device| Ok(Handles { driver, device })))
            }
            Err(error) => found.push(Err(error)),
        }
    }
    Ok(found)
}
