//! This runtime, through its public API.

use unified_runtime::{Access, Buffer, BufferOptions, Context, Device, Queue, Rect, Result};

use super::Side;
use crate::work::Shape;

pub(crate) struct Runtime(Context);

impl Runtime {
    pub(crate) fn open(device: &Device) -> Result<Self> {
        Context::new([device]).map(Self)
    }
}

fn placed<M>(rect: Rect<M>, x: usize, shape: &Shape) -> Rect<M> {
    rect.at(x, 0, 0).row_pitch(shape.row_pitch).slice_pitch(shape.slice_pitch)
}

impl Side for Runtime {
    const NAME: &'static str = "this runtime";

    type Queue = Queue;
    type Buffer = Buffer<u8>;

    fn queue(&self) -> Result<Queue> {
        self.0.queue()
    }

    fn buffer(&self, size: usize, access: Access) -> Result<Buffer<u8>> {
        self.0.buffer_with(size, BufferOptions::new().access(access))
    }

    #[inline]
    fn fill(&self, queue: &Queue, to: &Buffer<u8>, size: usize, pattern: &[u8]) -> Result<()> {
        queue.fill_pattern(to.slice(..size)?, pattern)
    }

    #[inline]
    fn copy(&self, queue: &Queue, from: &Buffer<u8>, to: &Buffer<u8>, shape: &Shape) -> Result<()> {
        if let Some(size) = shape.as_linear() {
            return queue.copy(from.slice(..size)?, to.slice(..size)?);
        }
        let from = placed(from.rect(), shape.source_x, shape);
        queue.copy_rect(from, placed(to.rect(), shape.target_x, shape), shape.region)
    }

    fn write(&self, queue: &Queue, from: &[u8], to: &Buffer<u8>, shape: &Shape) -> Result<()> {
        if let Some(size) = shape.as_linear() {
            return queue.write(to.slice(..size)?, &from[..size]);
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
