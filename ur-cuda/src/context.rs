//! A device's primary context, and making it current on whichever thread calls.

use std::ptr;

use cudarc::driver::sys::{CUcontext, CUdevice};
use ur_core::adapter::Lazy;
use ur_core::{DeviceInfo, Result};

use crate::driver::call;
use crate::transfer::Kernels;

pub(crate) struct Context {
    device: CUdevice,
    pub(crate) handle: CUcontext,
    pub(crate) multiprocessors: u32,
    pub(crate) local_bytes: u64,
    kernels: Lazy<Kernels>,
}

// SAFETY: the driver lets any number of threads use a context and its modules.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) fn retain(device: CUdevice, info: &DeviceInfo) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the device came from the driver, and the pointer is to a local.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut handle, device)) }?;
        let (multiprocessors, local_bytes) = (info.compute_units, info.limits.local_bytes);
        Ok(Self { device, handle, multiprocessors, local_bytes, kernels: Lazy::new() })
    }

    /// Runs `body` with this context current. The thread's own, or its lack of one, is put back, so
    /// that other CUDA code on it is not disturbed.
    #[inline]
    pub(crate) fn enter<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut current = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(cuCtxGetCurrent(&mut current)) }?;
        if current == self.handle {
            return body();
        }
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxPushCurrent_v2(self.handle)) }?;
        let outcome = body();
        // SAFETY: this pops what was pushed above. A failure here must not hide that `body` ran.
        let _ = unsafe { call!(cuCtxPopCurrent_v2(&mut current)) };
        outcome
    }

    /// Our kernels, which the driver compiles at their first use. The context is current.
    pub(crate) fn kernels(&self) -> Result<&Kernels> {
        self.kernels.get_or_try_init(Kernels::load)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let kernels = self.kernels.take();
        let _ = self.enter(|| {
            drop(kernels);
            Ok(())
        });
        // SAFETY: this gives back the reference that `retain` took.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}
