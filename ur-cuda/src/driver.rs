//! Loading NVIDIA's driver, and calling it.

use std::sync::OnceLock;

use cudarc::driver::sys::CUfunction;
use libloading::Library;
use ur_core::{Error, ErrorKind, Result};
use ur_system::libraries::CUDA as LIBRARIES;

static LIBRARY: OnceLock<Library> = OnceLock::new();

/// cudarc panics where a function is missing, so the adapter reaches it only through this list,
/// which `initialise` checks first.
macro_rules! functions {
    ($($name:ident),* $(,)?) => {
        pub(crate) mod functions {
            pub(crate) use cudarc::driver::sys::{$($name),*};
        }
        const FUNCTIONS: &[&str] = &[$(stringify!($name)),*];
    };
}

functions![
    cuCtxGetCurrent,
    cuCtxPopCurrent_v2,
    cuCtxPushCurrent_v2,
    cuDeviceGet,
    cuDeviceGetAttribute,
    cuDeviceGetCount,
    cuDeviceGetName,
    cuDevicePrimaryCtxRelease_v2,
    cuDevicePrimaryCtxRetain,
    cuDeviceTotalMem_v2,
    cuDriverGetVersion,
    cuEventCreate,
    cuEventDestroy_v2,
    cuEventQuery,
    cuEventRecord,
    cuEventSynchronize,
    cuFuncGetAttribute,
    cuFuncSetAttribute,
    cuGraphDestroy,
    cuGraphExecDestroy,
    cuGraphInstantiateWithFlags,
    cuGraphLaunch,
    cuLinkAddData_v2,
    cuLinkAddFile_v2,
    cuLinkComplete,
    cuLinkCreate_v2,
    cuLinkDestroy,
    cuGetErrorString,
    cuInit,
    cuLaunchKernel,
    cuMemAlloc_v2,
    cuMemFreeHost,
    cuMemFree_v2,
    cuMemGetAddressRange_v2,
    cuMemHostAlloc,
    cuMemHostGetDevicePointer_v2,
    cuMemcpyDtoDAsync_v2,
    cuMemcpyDtoHAsync_v2,
    cuMemcpyHtoDAsync_v2,
    cuMemcpyPeerAsync,
    cuMemsetD16Async,
    cuMemsetD32Async,
    cuMemsetD8Async,
    cuModuleGetFunction,
    cuModuleLoadData,
    cuModuleLoadDataEx,
    cuModuleUnload,
    cuOccupancyMaxPotentialBlockSize,
    cuStreamBeginCapture_v2,
    cuStreamEndCapture,
    cuStreamCreate,
    cuStreamDestroy_v2,
    cuStreamSynchronize,
    cuStreamWaitEvent,
];

/// Calls a driver function, and turns its code into a `Result`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::error::check(stringify!($name), $crate::driver::functions::$name($($argument),*))
    };
}
pub(crate) use call;

/// As `call`, for the function that carries a command out.
macro_rules! route {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        ur_core::adapter::log(concat!("by ", stringify!($name)));
        $crate::driver::call!($name($($argument),*))
    }};
}
pub(crate) use route;

/// Loads and starts the driver, and counts its devices.
pub(crate) fn initialise() -> Result<i32> {
    let absent = |reason: String| Error::new(ErrorKind::DeviceNotFound, reason);
    // SAFETY: loading the driver runs only its own initialisers.
    let library =
        LIBRARIES.iter().find_map(|&name| Some((name, unsafe { Library::new(name) }.ok()?)));
    let Some((name, library)) = library else {
        return Err(absent(format!("{} was not found", LIBRARIES[LIBRARIES.len() - 1])));
    };
    // SAFETY: the symbol is looked up, and never used as this type.
    let lacks =
        |function: &&&str| unsafe { library.get::<unsafe extern "C" fn()>(**function) }.is_err();
    if let Some(function) = FUNCTIONS.iter().find(lacks) {
        return Err(absent(format!(
            "{name} lacks {function}: a driver for CUDA 11.4 or later is needed"
        )));
    }
    LIBRARY.get_or_init(|| library);
    let mut count = 0;
    // SAFETY: the functions exist, and the pointer is to a local.
    unsafe {
        call!(cuInit(0))?;
        call!(cuDeviceGetCount(&mut count))?;
    }
    Ok(count)
}

/// The size of each of a function's parameters, which drivers tell from CUDA 12.4 on.
///
/// # Safety
///
/// The function's module is loaded, and its context is current.
pub(crate) unsafe fn parameter_sizes(function: CUfunction) -> Option<Vec<usize>> {
    const NO_SUCH_INDEX: u32 = 1;
    type Query = unsafe extern "C" fn(CUfunction, usize, *mut usize, *mut usize) -> u32;
    // SAFETY: this is the function's type.
    let query = unsafe { LIBRARY.get()?.get::<Query>("cuFuncGetParamInfo") }.ok()?;
    let (mut sizes, mut offset, mut size) = (Vec::new(), 0, 0);
    loop {
        // SAFETY: the caller vouches for the function, and the pointers are to locals.
        match unsafe { query(function, sizes.len(), &mut offset, &mut size) } {
            0 => sizes.push(size),
            code => return (code == NO_SUCH_INDEX).then_some(sizes),
        }
    }
}
