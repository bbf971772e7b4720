//! The baseline of the `host` backend: the standard library on one thread. Each command has ended when
//! its call returns.

use std::cell::RefCell;
use std::hint::black_box;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use unified_runtime::adapter::lacks;
use unified_runtime::{Access, Result};

use super::{KernelLauncher, Side};
use crate::work::{Kernel, Shape};

pub(crate) struct Host;

/// `black_box` keeps the compiler from merging repeated work or dropping unread memory.
impl Side for Host {
    const NAME: &'static str = "the standard library";
    const HAS_QUEUES: bool = false;

    type Queue = ();
    type Buffer = RefCell<Vec<u8>>;

    fn has_kernel(&self, kernel: &Kernel) -> bool {
        kernel.problem.rust.is_some()
    }

    fn queue(&self) -> Result<()> {
        Ok(())
    }

    fn buffer(&self, size: usize, _: Access) -> Result<Self::Buffer> {
        Ok(RefCell::new(black_box(vec![0; size])))
    }

    fn kernel(&self, kernel: &Kernel, buffers: &[Self::Buffer]) -> Result<KernelLauncher<Self>> {
        let rust = kernel.problem.rust.ok_or_else(|| lacks("this kernel"))?;
        let (first, last) = (buffers.len() - kernel.arrays(buffers).len(), buffers.len() - 1);
        Ok(Box::new(move |(), buffers, count| {
            let inputs: Vec<_> = buffers[first..last].iter().map(RefCell::borrow).collect();
            // The system's allocator aligns even a vector of bytes for floats.
            let inputs: Vec<_> = inputs.iter().map(|bytes| cast_slice(bytes)).collect();
            let result = &mut buffers[last].borrow_mut();
            (0..count).for_each(|_| rust(black_box(&inputs), black_box(cast_slice_mut(result))));
            Ok(())
        }))
    }

    fn fill(&self, (): &(), to: &Self::Buffer, bytes: Range<usize>, pattern: &[u8]) -> Result<()> {
        let to = &mut to.borrow_mut()[bytes];
        match pattern.len() {
            1 => to.fill(pattern[0]),
            2 => fill_arrays::<2>(to, pattern),
            4 => fill_arrays::<4>(to, pattern),
            8 => fill_arrays::<8>(to, pattern),
            16 => fill_arrays::<16>(to, pattern),
            32 => fill_arrays::<32>(to, pattern),
            64 => fill_arrays::<64>(to, pattern),
            128 => fill_arrays::<128>(to, pattern),
            _ => {
                let block = pattern.repeat(1024);
                to.chunks_mut(block.len()).for_each(|to| to.copy_from_slice(&block[..to.len()]));
            }
        }
        black_box(to);
        Ok(())
    }

    fn copy(&self, (): &(), from: &Self::Buffer, to: &Self::Buffer, shape: &Shape) -> Result<()> {
        self.write(&(), &from.borrow(), to, shape)
    }

    fn write(&self, (): &(), from: &[u8], to: &Self::Buffer, shape: &Shape) -> Result<()> {
        copy_rows(from, &mut to.borrow_mut(), shape);
        Ok(())
    }

    fn read(&self, (): &(), from: &Self::Buffer, to: &mut [u8], shape: &Shape) -> Result<()> {
        copy_rows(&from.borrow(), to, shape);
        Ok(())
    }

    fn finish(&self, (): &()) -> Result<()> {
        Ok(())
    }
}

/// An element whose size is known at compile time becomes vector stores.
fn fill_arrays<const N: usize>(to: &mut [u8], pattern: &[u8]) {
    to.as_chunks_mut::<N>().0.fill(pattern.as_chunks().0[0]);
}

fn copy_rows(from: &[u8], to: &mut [u8], shape: &Shape) {
    let (from, width) = (&from[shape.source_x..], shape.region[0]);
    let to = &mut to[shape.target_x..];
    shape.rows().for_each(|row| to[row..row + width].copy_from_slice(&from[row..row + width]));
    black_box(to);
}
