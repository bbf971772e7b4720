//! The driver's functions, and the loading of its library. The library is loaded once and never
//! unloaded. A function returns `CUDA_ERROR_NOT_INITIALIZED` until then, so none of them can panic.

#![expect(clippy::missing_safety_doc, reason = "NVIDIA's manual states each function's rules")]
#![expect(clippy::too_many_arguments, reason = "the signatures are the header's")]

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use libloading::Library;
use ur_system::libraries::CUDA as LIBRARY_NAMES;

use crate::constants::{CUDA_ERROR_NOT_INITIALIZED, CUDA_ERROR_NOT_SUPPORTED};
use crate::types::*;

static DRIVER: OnceLock<Driver> = OnceLock::new();

/// The functions that drivers added after CUDA 11.4. They return `CUDA_ERROR_NOT_SUPPORTED` where
/// the driver lacks them.
const OPTIONAL: &[&str] = &["cuFuncGetParamInfo"];

/// Loads the driver's library, unless an earlier call has. It does not call `cuInit`.
///
/// # Errors
///
/// Fails with the reason if the library is absent, or is too old to have a required function.
pub fn load_driver() -> Result<(), String> {
    if DRIVER.get().is_some() {
        return Ok(());
    }
    // SAFETY: loading the driver runs only its own initialisers.
    let open = |&name| Some((name, unsafe { Library::new(name) }.ok()?));
    let Some((name, library)) = LIBRARY_NAMES.iter().find_map(open) else {
        return Err(format!("{} was not found", LIBRARY_NAMES[LIBRARY_NAMES.len() - 1]));
    };
    let driver = Driver::new(library).map_err(|function| {
        format!("{name} lacks {function}: a driver for CUDA 11.4 or later is needed")
    })?;
    DRIVER.get_or_init(|| driver);
    Ok(())
}

macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {
        struct Driver {
            $($name: Option<unsafe extern "system" fn($($type),*) -> CUresult>,)*
            _library: Library,
        }

        impl Driver {
            /// The error is the name of a required function that `library` lacks.
            fn new(library: Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the type is the header's, and the library stays open beside the pointer.
                    $($name: match unsafe { library.get(stringify!($name)) } {
                        Ok(function) => Some(*function),
                        Err(_) if OPTIONAL.contains(&stringify!($name)) => None,
                        Err(_) => return Err(stringify!($name)),
                    },)*
                    _library: library,
                })
            }
        }

        $(
            #[inline]
            pub unsafe fn $name($($parameter: $type),*) -> CUresult {
                match DRIVER.get().map(|driver| driver.$name) {
                    // SAFETY: the caller passes arguments that are valid for the driver's function.
                    Some(Some(function)) => unsafe { function($($parameter),*) },
                    Some(None) => CUDA_ERROR_NOT_SUPPORTED,
                    None => CUDA_ERROR_NOT_INITIALIZED,
                }
            }
        )*

        #[cfg(test)]
        pub(crate) const DRIVER_SIGNATURES: &[(&str, &[&str])] =
            &[$((stringify!($name), &[$(stringify!($type)),*])),*];
    };
}

functions! {
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxSetCurrent(context: CUcontext);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
    cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
    cuDevicePrimaryCtxGetState(device: CUdevice, flags: *mut u32, active: *mut c_int);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDriverGetVersion(version: *mut c_int);
    cuEventCreate(event: *mut CUevent, flags: u32);
    cuEventDestroy_v2(event: CUevent);
    cuEventQuery(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, size: *mut usize);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuGetErrorString(result: CUresult, text: *mut *const c_char);
    cuGraphDestroy(graph: CUgraph);
    cuGraphExecDestroy(executable: CUgraphExec);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuInit(flags: u32);
    cuLaunchKernel(
        function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32,
        block_z: u32, shared_bytes: u32, stream: CUstream, arguments: *mut *mut c_void,
        extra: *mut *mut c_void,
    );
    cuLinkAddData_v2(
        link: CUlinkState, input: CUjitInputType, data: *mut c_void, size: usize, name: *const c_char,
        option_count: u32, options: *mut CUjit_option, values: *mut *mut c_void,
    );
    cuLinkAddFile_v2(
        link: CUlinkState, input: CUjitInputType, path: *const c_char, option_count: u32,
        options: *mut CUjit_option, values: *mut *mut c_void,
    );
    cuLinkComplete(link: CUlinkState, cubin: *mut *mut c_void, size: *mut usize);
    cuLinkCreate_v2(
        option_count: u32, options: *mut CUjit_option, values: *mut *mut c_void, link: *mut CUlinkState,
    );
    cuLinkDestroy(link: CUlinkState);
    cuMemAlloc_v2(address: *mut CUdeviceptr, size: usize);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemGetAddressRange_v2(start: *mut CUdeviceptr, size: *mut usize, address: CUdeviceptr);
    cuMemHostAlloc(pointer: *mut *mut c_void, size: usize, flags: u32);
    cuMemHostGetDevicePointer_v2(address: *mut CUdeviceptr, pointer: *mut c_void, flags: u32);
    cuMemcpy3DAsync_v2(copy: *const CUDA_MEMCPY3D, stream: CUstream);
    cuMemcpyDtoDAsync_v2(target: CUdeviceptr, source: CUdeviceptr, size: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(target: *mut c_void, source: CUdeviceptr, size: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(target: CUdeviceptr, source: *const c_void, size: usize, stream: CUstream);
    cuMemcpyPeerAsync(
        target: CUdeviceptr, target_context: CUcontext, source: CUdeviceptr, source_context: CUcontext,
        size: usize, stream: CUstream,
    );
    cuMemsetD16Async(target: CUdeviceptr, value: u16, count: usize, stream: CUstream);
    cuMemsetD2D32Async(
        target: CUdeviceptr, pitch: usize, value: u32, width: usize, height: usize, stream: CUstream,
    );
    cuMemsetD32Async(target: CUdeviceptr, value: u32, count: usize, stream: CUstream);
    cuMemsetD8Async(target: CUdeviceptr, value: u8, count: usize, stream: CUstream);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, option_count: u32, options: *mut CUjit_option,
        values: *mut *mut c_void,
    );
    cuModuleUnload(module: CUmodule);
    cuOccupancyMaxPotentialBlockSize(
        grid_size: *mut c_int, block_size: *mut c_int, function: CUfunction,
        shared_bytes_of: CUoccupancyB2DSize, shared_bytes: usize, largest_block: c_int,
    );
    cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    cuStreamCreate(stream: *mut CUstream, flags: u32);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);
    cuStreamIsCapturing(stream: CUstream, status: *mut CUstreamCaptureStatus);
    cuStreamQuery(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode);
}
