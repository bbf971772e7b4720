//! Our kernels, as the driver has loaded them.

use std::ptr;

use cudarc::driver::sys::{CUdeviceptr, CUfunction, CUmodule, CUstream};
use ur_core::Result;
use ur_core::adapter::kernels::{Launch, NAMES};

use crate::driver::call;

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");

/// Made, used and dropped with its context current.
pub(crate) struct Kernels {
    module: CUmodule,
    functions: [CUfunction; NAMES.len()],
    stamp: CUfunction,
}

impl Kernels {
    pub(crate) fn load() -> Result<Self> {
        let mut module = ptr::null_mut();
        // SAFETY: the text ends in a zero byte, and the pointer is to a local.
        unsafe { call!(cuModuleLoadData(&mut module, PTX.as_ptr().cast())) }?;
        let mut kernels = Self { module, functions: [ptr::null_mut(); _], stamp: ptr::null_mut() };
        for (function, name) in
            kernels.functions.iter_mut().zip(NAMES).chain([(&mut kernels.stamp, c"stamp")])
        {
            // SAFETY: the module is loaded, and the name is a C string.
            unsafe { call!(cuModuleGetFunction(function, module, name.as_ptr())) }?;
        }
        Ok(kernels)
    }

    /// # Safety
    ///
    /// `address` has room for a time until the stream has written it.
    pub(crate) unsafe fn stamp(&self, stream: CUstream, mut address: CUdeviceptr) -> Result<()> {
        let (argument, none) = (&mut (&raw mut address).cast(), ptr::null_mut());
        // SAFETY: that is the kernel's one argument.
        unsafe { call!(cuLaunchKernel(self.stamp, 1, 1, 1, 1, 1, 1, 0, stream, argument, none)) }
    }

    /// # Safety
    ///
    /// `buffers` are the allocations that `launch` was planned for, in the kernel's order.
    pub(super) unsafe fn launch(
        &self,
        stream: CUstream,
        buffers: &[CUdeviceptr],
        launch: Launch<'_>,
    ) -> Result<()> {
        let mut arguments = [launch.parameters.as_ptr().cast_mut().cast(); 3];
        for (argument, buffer) in arguments.iter_mut().zip(buffers) {
            *argument = ptr::from_ref(buffer).cast_mut().cast();
        }
        let (function, groups, items) =
            (self.functions[launch.kernel], launch.groups as u32, launch.group_size);
        // SAFETY: the arguments are the kernel's, and the driver copies them during the call.
        unsafe {
            call!(cuLaunchKernel(
                function,
                groups,
                1,
                1,
                items,
                1,
                1,
                0,
                stream,
                arguments.as_mut_ptr(),
                ptr::null_mut()
            ))
        }
    }
}

impl Drop for Kernels {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and no queue is left that could run it.
        let _ = unsafe { call!(cuModuleUnload(self.module)) };
    }
}
