//! A device's primary context, which every other object of the adapter keeps alive. Each driver call
//! goes through `enter` or `enter_to_enqueue`. Both leave the calling thread's CUDA state as they
//! found it, so that other CUDA code on that thread is not disturbed.

use std::ptr;
use std::sync::atomic::AtomicBool;

use ur_core::adapter::Lazy;
use ur_core::{DeviceInfo, Result};
use ur_cuda_sys::{
    CU_STREAM_CAPTURE_MODE_RELAXED, CUDA_SUCCESS, CUcontext, CUdevice,
    cuThreadExchangeStreamCaptureMode,
};

use crate::driver::call;
use crate::transfer::Kernels;

pub(crate) struct Context {
    device: CUdevice,
    pub(crate) handle: CUcontext,
    pub(crate) multiprocessors: u32,
    pub(crate) local_bytes: u64,
    /// Whether a module that may call `printf` has been loaded. The driver prints that output in its
    /// synchronising calls and not in its queries, so a wait must then end with such a call.
    pub(crate) may_print: AtomicBool,
    kernels: Lazy<Kernels>,
}

// SAFETY: the driver lets any thread use a context and its modules.
unsafe impl Send for Context {}
// SAFETY: the driver lets several threads use a context and its modules at once.
unsafe impl Sync for Context {}

/// Runs `body` with this thread's capture mode relaxed.
///
/// While any thread captures a graph in global mode, as PyTorch does, the driver otherwise refuses
/// every wait, query, allocation and release in the process, and invalidates that capture too.
#[inline]
fn ignoring_other_captures<T>(body: impl FnOnce() -> T) -> T {
    let mut mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the pointer is to a local.
    let exchanged = unsafe { cuThreadExchangeStreamCaptureMode(&mut mode) } == CUDA_SUCCESS;
    let outcome = body();
    if exchanged {
        // SAFETY: the pointer is to a local, which holds the thread's earlier mode.
        unsafe { cuThreadExchangeStreamCaptureMode(&mut mode) };
    }
    outcome
}

impl Context {
    pub(crate) fn retain(device: CUdevice, info: &DeviceInfo) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the device came from the driver, and the pointer is to a local.
        ignoring_other_captures(|| unsafe {
            call!(cuDevicePrimaryCtxRetain(&mut handle, device))
        })?;
        Ok(Self {
            device,
            handle,
            multiprocessors: info.compute_units,
            local_bytes: info.limits.local_bytes,
            may_print: AtomicBool::new(false),
            kernels: Lazy::new(),
        })
    }

    /// Runs `body` with this context current, and with other code's graph captures ignored.
    #[inline]
    pub(crate) fn enter<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        self.enter_to_enqueue(|| ignoring_other_captures(body))
    }

    /// Runs `body` with this context current. It saves two driver calls over [`enter`](Self::enter),
    /// and is only for calls that add work to a stream, which no capture of another stream forbids.
    #[inline]
    pub(crate) fn enter_to_enqueue<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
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

    /// Our fill, rect and timestamp kernels, which the driver compiles at their first use.
    pub(crate) fn kernels(&self) -> Result<&Kernels> {
        self.kernels.get_or_try_init(|| self.enter(Kernels::load))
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
        let release = || unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
        let _ = ignoring_other_captures(release);
    }
}
