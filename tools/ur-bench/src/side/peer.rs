//! Makes a [`Peer`] a side of a cell. A peer has no fills and no rects, so it joins only the work that says that
//! it suits peers.

use std::any::Any;
use std::ops::Range;

use unified_runtime::{Access, Result};

use super::{KernelLauncher, Launcher, Side};
use crate::Peer;
use crate::work::{Kernel, Shape};

impl Side for Box<dyn Peer> {
    const NAME: &'static str = "the other runtime";

    type Queue = ();
    type Buffer = Box<dyn Any>;

    fn has_kernel(&self, kernel: &Kernel) -> bool {
        self.has_features_for(kernel.wgsl)
    }

    fn queue(&self) -> Result<()> {
        Ok(())
    }

    fn buffer(&self, size: usize, _: Access) -> Result<Self::Buffer> {
        (**self).buffer(size)
    }

    fn launcher(&self, launches: usize) -> Result<Launcher<()>> {
        let launch = (**self).kernel("@compute @workgroup_size(1) fn main() {}", &[], [1, 1])?;
        Ok(Box::new(move |()| launch(launches)))
    }

    fn kernel(&self, kernel: &Kernel, buffers: &[Self::Buffer]) -> Result<KernelLauncher<Self>> {
        let buffers: Vec<_> = buffers.iter().map(Box::as_ref).collect();
        let launch = (**self).kernel(kernel.wgsl, &buffers, kernel.problem.groups)?;
        Ok(Box::new(move |(), _, count| launch(count)))
    }

    /// This only sets a buffer up: no cell times it.
    fn fill(&self, (): &(), to: &Self::Buffer, bytes: Range<usize>, pattern: &[u8]) -> Result<()> {
        (**self).write(&pattern.repeat(bytes.end / pattern.len()), &**to)
    }

    fn copy(&self, (): &(), from: &Self::Buffer, to: &Self::Buffer, shape: &Shape) -> Result<()> {
        (**self).copy(&**from, &**to, shape.size())
    }

    fn write(&self, (): &(), from: &[u8], to: &Self::Buffer, shape: &Shape) -> Result<()> {
        (**self).write(&from[..shape.size()], &**to)
    }

    fn read(&self, (): &(), from: &Self::Buffer, to: &mut [u8], shape: &Shape) -> Result<()> {
        (**self).read(&**from, &mut to[..shape.size()])
    }

    fn finish(&self, (): &()) -> Result<()> {
        (**self).finish()
    }
}
