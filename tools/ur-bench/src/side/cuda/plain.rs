//! The rect kernel that a CUDA programmer would write first, with one word for each thread. The `rect`
//! benchmark uses it as a second baseline, as the driver's own rect copy is slow.

use std::ffi::c_void;
use std::ptr::{from_mut, null_mut};

use unified_runtime::Result;
use ur_cuda_sys as sys;

use super::module::Module;
use crate::work::Shape;

/// The kernel for each size of word, the widest first.
const KERNELS: [(usize, &str); 3] = [(16, "rect_16"), (4, "rect_4"), (1, "rect_1")];
const THREADS: u32 = 256;
/// 128 blocks for each of an H100's 132 multiprocessors.
const MOST_BLOCKS: u32 = 16_896;

pub(super) struct PlainKernel {
    module: Module,
    functions: [sys::CUfunction; KERNELS.len()],
}

impl PlainKernel {
    /// Loads the kernels into the current context.
    pub(super) fn load() -> Result<Self> {
        let (module, mut functions) = (Module::load(include_str!("plain.ptx"))?, [null_mut(); _]);
        for (function, (_, name)) in functions.iter_mut().zip(KERNELS) {
            *function = module.function(name)?;
        }
        Ok(Self { module, functions })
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
        let (kernel, grid) = (self.functions[index], [[blocks, 1], [THREADS, 1]]);
        // SAFETY: the arguments are those of plain.cu, and the caller guarantees that both allocations hold the shape.
        unsafe { self.module.launch(kernel, stream, grid, &mut arguments) }
    }
}
