//! This runtime as a side of a cell. It uses only the public typed API, with validation on, as a user's
//! program would.

use std::ops::Range;

use unified_runtime::wgsl::{Bind, Module};
use unified_runtime::{
    Access, Buffer, BufferOptions, Context, Device, Graph, Grid, HostKernel, Placement, Queue,
    Rect, Result, Source,
};

use super::{KernelLauncher, Launcher, Side, empty};
use crate::work::{Kernel, Shape};

pub(crate) struct Runtime(Context);

impl Runtime {
    pub(crate) fn open(device: &Device) -> Result<Self> {
        Context::new([device]).map(Self)
    }
}

/// A `host` device whose id and memory are not those of `device`.
pub(crate) fn other_host_device(device: &Device) -> Result<Device> {
    let mut hosts = Device::from_adapter(&ur_host::Host::new().device_count(2))?;
    let index = usize::from(hosts[0].id() == device.id());
    Ok(hosts.swap_remove(index))
}

fn placed<M>(rect: Rect<M>, x: usize, shape: &Shape) -> Rect<M> {
    rect.at(x, 0, 0).row_pitch(shape.row_pitch).slice_pitch(shape.slice_pitch)
}

impl Side for Runtime {
    const NAME: &'static str = "this runtime";

    type Queue = Queue;
    type Buffer = Buffer<u8>;

    fn has_kernel(&self, _: &Kernel) -> bool {
        true
    }

    fn queue(&self) -> Result<Queue> {
        self.0.queue()
    }

    fn buffer(&self, size: usize, access: Access) -> Result<Buffer<u8>> {
        self.0.buffer_with(size, BufferOptions::new().access(access))
    }

    fn shared_buffer(&self, size: usize) -> Result<Buffer<u8>> {
        self.0.buffer_with(size, BufferOptions::new().placement(Placement::Host))
    }

    fn kernel(&self, kernel: &Kernel, _: &[Buffer<u8>]) -> Result<KernelLauncher<Self>> {
        let (built, groups) =
            (Module::new(kernel.wgsl)?.kernel(&self.0, "main")?, kernel.problem.groups);
        Ok(Box::new(move |queue, buffers, count| {
            let bindings: Vec<_> =
                (0..).zip(buffers).map(|(slot, buffer)| Bind::slot(0, slot, buffer)).collect();
            (0..count).try_for_each(|_| built.launch(queue, groups, &bindings))
        }))
    }

    fn launcher(&self, launches: usize) -> Result<Launcher<Queue>> {
        let (name, grid) = (&*empty::NAME.to_string_lossy(), Grid::new([1], [1]));
        let (closure, ptx) = ([HostKernel::new(name, 0, |_| ())], empty::PTX.to_string_lossy());
        // SAFETY: `scripts/make-spirv` has validated both modules.
        let [kernel, shader] = unsafe {
            [Source::kernel_spirv(empty::KERNEL_SPIRV), Source::vulkan_spirv(empty::VULKAN_SPIRV)]
        };
        let sources = [
            Source::closures(&closure),
            Source::ptx(&ptx),
            Source::opencl_c(empty::OPENCL_C),
            kernel,
            shader,
            Source::wgsl(empty::WGSL),
        ];
        let kernel = self.0.program(&sources)?.kernel(name)?;
        if launches == 1 {
            // SAFETY: the kernel does nothing.
            return Ok(Box::new(move |queue| unsafe { queue.launch(&kernel, grid, &[]) }));
        }
        let mut builder = Graph::builder(self.0.device());
        // SAFETY: the kernel does nothing.
        (0..launches).try_for_each(|_| unsafe { builder.launch(&kernel, grid, &[]) })?;
        let graph = builder.build()?;
        Ok(Box::new(move |queue| queue.replay(&graph)))
    }

    #[inline]
    fn fill(
        &self,
        queue: &Queue,
        to: &Buffer<u8>,
        bytes: Range<usize>,
        pattern: &[u8],
    ) -> Result<()> {
        queue.fill_pattern(to.slice(bytes)?, pattern)
    }

    #[inline]
    fn copy(&self, queue: &Queue, from: &Buffer<u8>, to: &Buffer<u8>, shape: &Shape) -> Result<()> {
        if let Some(size) = shape.as_run() {
            let Shape { source_x, target_x, .. } = *shape;
            return queue.copy(
                from.slice(source_x..source_x + size)?,
                to.slice(target_x..target_x + size)?,
            );
        }
        let from = placed(from.rect(), shape.source_x, shape);
        queue.copy_rect(from, placed(to.rect(), shape.target_x, shape), shape.region)
    }

    fn write(&self, queue: &Queue, from: &[u8], to: &Buffer<u8>, shape: &Shape) -> Result<()> {
        if let Some(size) = shape.as_linear() {
            // A small write does not wait, as the driver's blocking one does.
            return queue.write(to.slice(..size)?, &from[..size]).and_then(|()| queue.finish());
        }
        let from = placed(Rect::new(from), shape.source_x, shape);
        queue.write_rect(placed(to.rect(), shape.target_x, shape), from, shape.region)
    }

    fn read(&self, queue: &Queue, from: &Buffer<u8>, to: &mut [u8], shape: &Shape) -> Result<()> {
        if let Some(size) = shape.as_linear() {
            return queue.read(from.slice(..size)?, &mut to[..size]);
        }
        let to = placed(Rect::new(to), shape.target_x, shape);
        queue.read_rect(placed(from.rect(), shape.source_x, shape), to, shape.region)
    }

    fn finish(&self, queue: &Queue) -> Result<()> {
        queue.finish()
    }
}
