//! Commands that are recorded once and replayed many times.

use std::fmt;
use std::sync::Arc;

use super::rect::{device_side, in_bytes};
use crate::error::during;
use crate::schedule::{Recording, Replay};
use crate::validate::{self, Side};
use crate::{Arg, Device, Grid, Kernel, Pod, Rect, Result, Slice};

/// Commands for one device, which [`Queue::replay`](crate::Queue::replay) runs in order as one. It
/// keeps their buffers and kernels alive. Clones are the same graph.
///
/// ```
/// # use ur_core::{Buffer, Graph, Queue};
/// # fn run(queue: &Queue, a: &Buffer<u8>, b: &Buffer<u8>) -> ur_core::Result<()> {
/// let mut builder = Graph::builder(queue.device());
/// builder.copy(a, b)?;
/// builder.fill(a, 0)?;
/// let graph = builder.build()?;
/// (0..100).try_for_each(|_| queue.replay(&graph))
/// # }
/// ```
#[derive(Clone)]
pub struct Graph(pub(crate) Arc<Replay>);

/// Records a [`Graph`]. Each command is validated as its twin on [`Queue`](crate::Queue) is, and one
/// that is refused is left out.
pub struct GraphBuilder(Recording);

impl Graph {
    /// Begins a graph for the queues of `device`.
    pub fn builder(device: &Device) -> GraphBuilder {
        GraphBuilder(Recording::new(device))
    }
}

impl GraphBuilder {
    /// The device that it records for.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// As [`Queue::fill`](crate::Queue::fill).
    pub fn fill<'a, T: Pod>(&mut self, target: impl Into<Slice<'a, T>>, value: T) -> Result<()> {
        self.fill_pattern(target, &[value])
    }

    /// As [`Queue::fill_pattern`](crate::Queue::fill_pattern).
    pub fn fill_pattern<'a, T: Pod>(
        &mut self,
        target: impl Into<Slice<'a, T>>,
        pattern: &[T],
    ) -> Result<()> {
        during("fill", || {
            self.0.fill(&validate::fill(target.into().span, bytemuck::cast_slice(pattern))?)
        })
    }

    /// As [`Queue::copy`](crate::Queue::copy).
    pub fn copy<'a, T: Pod>(
        &mut self,
        source: impl Into<Slice<'a, T>>,
        target: impl Into<Slice<'a, T>>,
    ) -> Result<()> {
        let (source, target) = (Side::Buffer(source.into().span), Side::Buffer(target.into().span));
        during("copy", || self.0.copy(&validate::copy(source, target)?))
    }

    /// As [`Queue::copy_rect`](crate::Queue::copy_rect).
    pub fn copy_rect<T: Pod>(
        &mut self,
        source: Rect<Slice<'_, T>>,
        target: Rect<Slice<'_, T>>,
        region: [usize; 3],
    ) -> Result<()> {
        during("copy_rect", || {
            let (source, target) = (device_side(source)?, device_side(target)?);
            self.0.copy(&validate::copy_rect(source, target, in_bytes::<T>("width", region)?)?)
        })
    }

    /// As [`Queue::launch`](crate::Queue::launch). Values are copied now.
    ///
    /// # Safety
    ///
    /// As there, at every replay, whatever the buffers then hold.
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &[Arg<'_>],
    ) -> Result<()> {
        during("launch", || {
            let launch = validate::launch(self.0.device(), kernel, grid, arguments)?;
            self.0.launch(&launch)
        })
    }

    /// Ends the recording.
    pub fn build(self) -> Result<Graph> {
        during("graph", || self.0.finish().map(|replay| Graph(Arc::new(replay))))
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} commands for {})", self.0.len(), self.0.device.id())
    }
}

impl fmt::Debug for GraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GraphBuilder({})", self.0.device().id())
    }
}
