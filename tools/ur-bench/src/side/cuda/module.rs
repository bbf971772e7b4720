//! A PTX module of the CUDA baseline, and the launches of its kernels. It is loaded into the current
//! context, and must be dropped while that context is current.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use unified_runtime::{Error, ErrorKind, Result};
use ur_cuda_sys as sys;

use super::call;

pub(super) struct Module(sys::CUmodule);

fn terminated(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| Error::new(ErrorKind::Driver, error.to_string()))
}

impl Module {
    /// Loads the PTX into the current context.
    pub(super) fn load(ptx: &str) -> Result<Self> {
        let mut module = null_mut();
        // SAFETY: the text ends with a zero.
        unsafe { call!(cuModuleLoadData(&mut module, terminated(ptx)?.as_ptr().cast()))? };
        Ok(Self(module))
    }

    pub(super) fn function(&self, name: &str) -> Result<sys::CUfunction> {
        let mut function = null_mut();
        // SAFETY: the module is loaded, and the driver writes one handle.
        unsafe { call!(cuModuleGetFunction(&mut function, self.0, terminated(name)?.as_ptr()))? };
        Ok(function)
    }

    /// # Safety
    ///
    /// The function is this module's, takes these arguments, and stays within their memory.
    pub(super) unsafe fn launch(
        &self,
        function: sys::CUfunction,
        stream: sys::CUstream,
        [[x, y], [wide, high]]: [[u32; 2]; 2],
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let (given, extra) = (arguments.as_mut_ptr(), null_mut());
        // SAFETY: the caller guarantees that the function takes these arguments and stays within their memory.
        unsafe { call!(cuLaunchKernel(function, x, y, 1, wide, high, 1, 0, stream, given, extra)) }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and every trial has waited for its launches.
        unsafe { sys::cuModuleUnload(self.0) };
    }
}
