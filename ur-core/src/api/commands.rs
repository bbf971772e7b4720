//! The trait for code that is written once for a queue and for a graph's builder. Each method calls the
//! one of that name on its type.

#![expect(clippy::missing_errors_doc, reason = "each command's errors are listed on `Queue`")]

use bytemuck::Pod;

use super::{Arg, Device, Enqueue, GraphBuilder, Kernel, Outcome, Queue, Rect, Slice};
use crate::types::error::Result;
use crate::types::grid::Grid;

/// What takes the commands that a graph can hold: a [`&Queue`](Queue), an [`Enqueue`], a [`GraphBuilder`], or
/// a `&mut` to any of those. An `Enqueue` gives each command its wait list, and an event if it has those.
///
/// As with [`std::io::Write`], a function takes one by value, and passes `&mut` to it on. That is also how
/// it launches WGSL kernels.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// use ur_core::{Buffer, Commands, Graph, Result};
///
/// fn shift(mut commands: impl Commands, pair: &Buffer<u8>) -> Result<()> {
///     commands.copy(pair.slice(1..)?, pair.slice(..1)?)?;
///     commands.fill(pair.slice(1..)?, 0)?;
///     Ok(())
/// }
///
/// let (queue, pair) = (context.queue()?, context.buffer_from(&[1, 2])?);
/// let mut builder = Graph::builder(queue.device());
/// shift(&mut builder, &pair)?;
/// shift(&queue, &pair)?;
/// assert_eq!(queue.read_vec(&pair)?, [2, 0]);
/// queue.replay(&builder.build()?)?;
/// assert_eq!(queue.read_vec(&pair)?, [0, 0]);
/// # Ok::<(), ur_core::Error>(())
/// ```
pub trait Commands: Sealed {
    /// What a command returns: nothing, or its event.
    type Outcome;

    /// The device that runs the commands.
    fn device(&self) -> &Device;

    /// As [`Queue::fill`].
    fn fill<'a, T: Pod>(
        &mut self,
        target: impl Into<Slice<'a, T>>,
        value: T,
    ) -> Result<Self::Outcome> {
        self.fill_pattern(target, &[value])
    }

    /// As [`Queue::fill_pattern`].
    fn fill_pattern<'a, T: Pod>(
        &mut self,
        target: impl Into<Slice<'a, T>>,
        pattern: &[T],
    ) -> Result<Self::Outcome>;

    /// As [`Queue::copy`].
    fn copy<'a, T: Pod>(
        &mut self,
        source: impl Into<Slice<'a, T>>,
        target: impl Into<Slice<'a, T>>,
    ) -> Result<Self::Outcome>;

    /// As [`Queue::copy_rect`].
    fn copy_rect<T: Pod>(
        &mut self,
        source: Rect<Slice<'_, T>>,
        target: Rect<Slice<'_, T>>,
        region: [usize; 3],
    ) -> Result<Self::Outcome>;

    /// As [`Queue::launch`].
    ///
    /// # Safety
    ///
    /// The kernel meets the conditions of [`Queue::launch`] each time that the command runs.
    unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &[Arg<'_>],
    ) -> Result<Self::Outcome>;

    /// Runs `add`, whose commands a queue may hand to the device together. On Vulkan that saves submissions. They start
    /// at the latest when `add` ends, or anything waits for them or asks for their event.
    /// Other threads' commands on the queue are put off likewise, so `add` should be brief.
    ///
    /// ```
    /// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
    /// use ur_core::Commands;
    ///
    /// let (mut queue, pair) = (&context.queue()?, context.buffer::<u8>(2)?);
    /// queue.batch(|queue| {
    ///     queue.fill(pair.slice(..1)?, 7)?;
    ///     queue.copy(pair.slice(..1)?, pair.slice(1..)?)
    /// })?;
    /// assert_eq!(queue.read_vec(&pair)?, [7, 7]);
    /// # Ok::<(), ur_core::Error>(())
    /// ```
    fn batch<T>(&mut self, add: impl FnOnce(&mut Self) -> T) -> T {
        let _batch = self.queue(Private).map(|queue| Batch::begin(queue.clone()));
        add(self)
    }
}

/// Ends a queue's batch when it is dropped, so in a panic too.
struct Batch(Queue);

impl Batch {
    fn begin(queue: Queue) -> Self {
        queue.timeline().set_batching(true);
        Self(queue)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.0.timeline().set_batching(false);
    }
}

/// Other crates cannot name this, and so cannot implement [`Commands`].
pub trait Sealed {
    /// The queue that runs the commands as they come, if there is one.
    fn queue(&self, _: Private) -> Option<&Queue>;
}

/// Other crates cannot make one, and so cannot call the method of [`Sealed`].
#[derive(Debug)]
pub struct Private;

impl Sealed for &Queue {
    fn queue(&self, _: Private) -> Option<&Queue> {
        Some(self)
    }
}

impl<R: Outcome> Sealed for Enqueue<'_, R> {
    fn queue(&self, _: Private) -> Option<&Queue> {
        Some(self.queue)
    }
}

impl Sealed for GraphBuilder {
    fn queue(&self, _: Private) -> Option<&Queue> {
        None
    }
}

impl<C: Commands> Sealed for &mut C {
    fn queue(&self, _: Private) -> Option<&Queue> {
        C::queue(self, Private)
    }
}

/// Implements the trait by the methods of `$owner`, on the `$receiver` that is made of `$this`.
macro_rules! forward {
    ([$($generics:tt)*] $type:ty => $outcome:ty, $owner:ident, |$this:ident| $receiver:expr) => {
        impl<$($generics)*> Commands for $type {
            type Outcome = $outcome;

            #[inline]
            fn device(&self) -> &Device {
                $owner::device(self)
            }

            #[inline]
            fn fill_pattern<'a, T: Pod>(
                &mut self,
                target: impl Into<Slice<'a, T>>,
                pattern: &[T],
            ) -> Result<$outcome> {
                let $this = self;
                $owner::fill_pattern($receiver, target, pattern)
            }

            #[inline]
            fn copy<'a, T: Pod>(
                &mut self,
                source: impl Into<Slice<'a, T>>,
                target: impl Into<Slice<'a, T>>,
            ) -> Result<$outcome> {
                let $this = self;
                $owner::copy($receiver, source, target)
            }

            fn copy_rect<T: Pod>(
                &mut self,
                source: Rect<Slice<'_, T>>,
                target: Rect<Slice<'_, T>>,
                region: [usize; 3],
            ) -> Result<$outcome> {
                let $this = self;
                $owner::copy_rect($receiver, source, target, region)
            }

            #[inline]
            unsafe fn launch(
                &mut self,
                kernel: &Kernel,
                grid: Grid,
                arguments: &[Arg<'_>],
            ) -> Result<$outcome> {
                let $this = self;
                // SAFETY: the caller guarantees that the kernel keeps to its arguments whenever it runs.
                unsafe { $owner::launch($receiver, kernel, grid, arguments) }
            }
        }
    };
}

forward!([] &Queue => (), Queue, |queue| queue);
forward!([R: Outcome] Enqueue<'_, R> => R, Enqueue, |enqueue| enqueue.next_command());
forward!([] GraphBuilder => (), GraphBuilder, |builder| builder);
forward!([C: Commands] &mut C => C::Outcome, C, |commands| commands);
