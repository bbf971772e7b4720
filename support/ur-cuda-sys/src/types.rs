//! The handles, enums and structures of `cuda.h` and `nvrtc.h` that the declared functions take.
//! A handle is an untyped pointer, and an enum is an integer.

use std::ffi::{c_int, c_void};

pub type CUresult = u32;
pub type CUdevice_attribute = u32;
pub type CUfunction_attribute = u32;
pub type CUjit_option = u32;
pub type CUjitInputType = u32;
pub type CUmemorytype = u32;
pub type CUstreamCaptureMode = u32;
pub type CUstreamCaptureStatus = u32;
pub type nvrtcResult = u32;

pub type CUdevice = c_int;
pub type CUdeviceptr = u64;

pub type CUarray = *mut c_void;
pub type CUcontext = *mut c_void;
pub type CUevent = *mut c_void;
pub type CUfunction = *mut c_void;
pub type CUgraph = *mut c_void;
pub type CUgraphExec = *mut c_void;
pub type CUlinkState = *mut c_void;
pub type CUmodule = *mut c_void;
pub type CUstream = *mut c_void;
pub type nvrtcProgram = *mut c_void;

pub type CUoccupancyB2DSize = Option<unsafe extern "system" fn(c_int) -> usize>;

/// A structure's name and size, and each field's name, offset and size.
#[cfg(test)]
pub(crate) type Layout = (&'static str, usize, &'static [(&'static str, usize, usize)]);

macro_rules! structures {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $name { $(pub $field: $type),* }
        )*

        #[cfg(test)]
        pub(crate) const LAYOUTS: &[Layout] = &[$((
            stringify!($name),
            size_of::<$name>(),
            &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>())),*],
        )),*];
    };
}

structures! {
    CUuuid { bytes: [u8; 16] }

    CUDA_MEMCPY3D {
        srcXInBytes: usize,
        srcY: usize,
        srcZ: usize,
        srcLOD: usize,
        srcMemoryType: CUmemorytype,
        srcHost: *const c_void,
        srcDevice: CUdeviceptr,
        srcArray: CUarray,
        reserved0: *mut c_void,
        srcPitch: usize,
        srcHeight: usize,
        dstXInBytes: usize,
        dstY: usize,
        dstZ: usize,
        dstLOD: usize,
        dstMemoryType: CUmemorytype,
        dstHost: *mut c_void,
        dstDevice: CUdeviceptr,
        dstArray: CUarray,
        reserved1: *mut c_void,
        dstPitch: usize,
        dstHeight: usize,
        WidthInBytes: usize,
        Height: usize,
        Depth: usize,
    }
}
