//! The rect kernel that a CUDA programmer would write first: one word for each thread.

use std::ffi::{CStr, c_void};
use std::ptr::{from_mut, null_mut};

use cudarc::driver::sys;
use unified_runtime::Result;

use super::call;
use crate::work::Shape;

const PTX: &str = concat!(include_str!("plain.ptx"), "\0");
/// The kernel for each size of word, the widest first.
const KERNELS: [(usize, &CStr); 3] = [(16, c"rect_16"), (4, c"rect_4"), (1, c"rect_1")];
const THREADS: u32 = 256;
/// 128 blocks for each of an H100's 132 multiprocessors.
const MOST_BLOCKS: u32 = 16_896;

pub(super) struct PlainKernel {
    module: sys::CUmodule,
    functions: [sys::CUfunction; KERNELS.len()],
}

impl PlainKernel {
    /// Loads the kernels into the current context.
    pub(super) fn load() -> Result<Self> {
        let mut module = null_mut();
        // SAFETY: the text ends with a zero.
        unsafe { call!(cuModuleLoadData(&mut module, PTX.as_ptr().cast()))? };
        let mut loaded = Self { module, functions: [null_mut(); _] };
        for (function, (_, name)) in loaded.functions.iter_mut().zip(KERNELS) {
            // SAFETY: the module is loaded, and the driver writes one handle.
            unsafe { call!(cuModuleGetFunction(function, module, name.as_ptr()))? };
        }
        Ok(loaded)
    }

    /// # Safety
    ///
    /// `from` and `to` start allocations that hold the shape, which has fewer than 2^31 bytes.
    pub(super) unsafe fn launch(
        &self,
        stream: sys::CUstream,
        from: sys::CUdeviceptr,
        to: sys::CUdeviceptr,
        shape: &Shape,
    ) -> Result<()> {
        let Shape { region: [width, height, _], row_pitch, slice_pitch, source_x, target_x } =
            *shape;
        let all = width | row_pitch | slice_pitch | source_x | target_x;
        let index = KERNELS.iter().take_while(|(word, _)| !all.is_multiple_of(*word)).count();
        let word = KERNELS[index].0;

        let (mut to, mut from) = (to + target_x as u64, from + source_x as u64);
        let [mut width, mut height, mut words] =
            [width / word, height, shape.payload() / word].map(|number| number as u32);
        let [mut row, mut slice] = [row_pitch, slice_pitch].map(|pitch| (pitch / word) as u64);
        let blocks = (words / THREADS + 1).min(MOST_BLOCKS);
        let mut arguments: [*mut c_void; 7] = [
            from_mut(&mut to).cast(),
            from_mut(&mut from).cast(),
            from_mut(&mut width).cast(),
            from_mut(&mut height).cast(),
            from_mut(&mut words).cast(),
            from_mut(&mut row).cast(),
            from_mut(&mut slice).cast(),
        ];
        let (kernel, arguments) = (self.functions[index], arguments.as_mut_ptr());
        // SAFETY: the arguments are those of plain.cu, and the caller vouches for the memory.
        unsafe {
            call!(cuLaunchKernel(
                kernel,
                blocks,
                1,
                1,
                THREADS,
                1,
                1,
                0,
                stream,
                arguments,
                null_mut()
            ))
        }
    }
}

impl Drop for PlainKernel {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and every trial has waited for its launches.
        unsafe { sys::cuModuleUnload(self.module) };
    }
}
