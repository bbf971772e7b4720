//! Commands that are recorded once and replayed many times.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::rect::{device_side, in_bytes};
use super::{Arg, Device, Kernel, Rect, Slice, call};
use crate::engine::command::{self, Form, Recording, Side};
use crate::threads::exit;
use crate::types::error::Result;
use crate::types::grid::Grid;

/// Commands for one device, which [`Queue::replay`](crate::Queue::replay) runs in order as one. It
/// keeps their buffers and kernels alive. Clones are the same graph. For commands that change between
/// replays, there is [`GraphTemplate`](crate::GraphTemplate).
///
/// ```
/// # use ur_core::Graph;
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// # let (queue, a, b) = (context.queue()?, &context.buffer::<u8>(4)?, &context.buffer::<u8>(4)?);
/// let mut builder = Graph::builder(queue.device());
/// builder.copy(a, b)?;
/// builder.fill(a, 0)?;
/// let graph = builder.build()?;
/// (0..100).try_for_each(|_| queue.replay(&graph))?;
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Graph(pub(crate) Arc<command::Graph>);

/// Records a [`Graph`]. Each command is validated as the one of that name on [`Queue`](crate::Queue) is, and one
/// that is refused is left out.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let (buffer, mut builder) = (context.buffer::<u8>(4)?, ur_core::Graph::builder(context.device()));
/// assert!(builder.fill_pattern(&buffer, &[1, 2, 3]).is_err());
/// builder.fill_pattern(&buffer, &[1, 2])?;
/// context.queue()?.replay(&builder.build()?)?;
/// # Ok::<(), ur_core::Error>(())
/// ```
pub struct GraphBuilder {
    device: Device,
    pub(super) recording: Recording,
}

impl Graph {
    /// Begins a graph for the queues of `device`.
    pub fn builder(device: &Device) -> GraphBuilder {
        GraphBuilder { device: device.clone(), recording: Recording::new(&device.0) }
    }
}

impl GraphBuilder {
    /// The device that it records for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// As [`Queue::fill`](crate::Queue::fill).
    ///
    /// # Errors
    ///
    /// Fails if the arguments break that command's rules, or if the device cannot have the buffers.
    pub fn fill<'a, T: Pod>(&mut self, target: impl Into<Slice<'a, T>>, value: T) -> Result<()> {
        self.fill_pattern(target, &[value])
    }

    /// As [`Queue::fill_pattern`](crate::Queue::fill_pattern).
    ///
    /// # Errors
    ///
    /// Fails if the arguments break that command's rules, or if the device cannot have the buffers.
    pub fn fill_pattern<'a, T: Pod>(
        &mut self,
        target: impl Into<Slice<'a, T>>,
        pattern: &[T],
    ) -> Result<()> {
        let (target, pattern) = (target.into().span, bytemuck::cast_slice(pattern));
        call("fill", || command::fill(&mut self.recording, target, pattern))
    }

    /// As [`Queue::copy`](crate::Queue::copy).
    ///
    /// # Errors
    ///
    /// Fails if the arguments break that command's rules, or if the device cannot have the buffers.
    pub fn copy<'a, T: Pod>(
        &mut self,
        source: impl Into<Slice<'a, T>>,
        target: impl Into<Slice<'a, T>>,
    ) -> Result<()> {
        let (source, target) = (Side::Buffer(source.into().span), Side::Buffer(target.into().span));
        // SAFETY: neither side is host memory.
        call("copy", || unsafe { command::copy(&mut self.recording, source, target) })
    }

    /// As [`Queue::copy_rect`](crate::Queue::copy_rect).
    ///
    /// # Errors
    ///
    /// Fails if the arguments break that command's rules, or if the device cannot have the buffers.
    pub fn copy_rect<T: Pod>(
        &mut self,
        source: Rect<Slice<'_, T>>,
        target: Rect<Slice<'_, T>>,
        region: [usize; 3],
    ) -> Result<()> {
        call("copy_rect", || {
            let (source, target) = (device_side(source)?, device_side(target)?);
            let region = in_bytes::<T>("width", region)?;
            // SAFETY: neither side is host memory.
            unsafe { command::copy_rect(&mut self.recording, source, target, region) }
        })
    }

    /// As [`Queue::launch`](crate::Queue::launch). Values are copied now.
    ///
    /// # Errors
    ///
    /// Fails if the arguments break that command's rules, or if the device cannot have the buffers.
    ///
    /// # Safety
    ///
    /// The kernel meets the conditions of [`Queue::launch`](crate::Queue::launch) at every replay,
    /// whatever the buffers then hold.
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &[Arg<'_>],
    ) -> Result<()> {
        call("launch", || {
            let (native, arguments) = (kernel.on(&self.device)?, arguments.iter().map(|arg| arg.0));
            // SAFETY: the caller guarantees that the kernel keeps to its arguments at every replay.
            unsafe { command::launch(&mut self.recording, native, grid, arguments) }
        })
        .map_err(|error| kernel.label_error(error))
    }

    /// Ends the recording.
    ///
    /// # Errors
    ///
    /// Fails if the device is lost, or its driver cannot record the commands.
    pub fn build(self) -> Result<Graph> {
        let graph = call("graph", || self.recording.finish(Form::Native))?;
        exit::register(exit::After::Build);
        Ok(Graph(Arc::new(graph)))
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} commands for {})", self.0.step_count(), self.0.device.id())
    }
}

impl fmt::Debug for GraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GraphBuilder({})", self.device.id())
    }
}
