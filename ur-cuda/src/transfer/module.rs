//! The module that holds our fill, rect and timestamp kernels. The context loads it at first use, from
//! the PTX that `scripts/make-ptx` generates, and unloads it before it is released.

use std::ptr;

use ur_core::Result;
use ur_core::adapter::kernels::{Launch, NAMES};
use ur_cuda_sys::{CUdeviceptr, CUfunction, CUmodule, CUstream};

use crate::driver::call;

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");

/// The loaded module. It must be created, used and dropped with its context current.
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
    /// `address` points to 8 bytes that stay valid until the stream has written the time there.
    pub(crate) unsafe fn stamp(&self, stream: CUstream, mut address: CUdeviceptr) -> Result<()> {
        let (argument, none) = (&mut (&raw mut address).cast(), ptr::null_mut());
        // SAFETY: `address` is the kernel's one argument, which the driver copies during the call.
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
