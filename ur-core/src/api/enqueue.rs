//! The typed commands, with a wait list and perhaps an event. Each of [`Queue`]'s commands is one of
//! these with neither.

#![expect(clippy::missing_errors_doc, reason = "each command's errors are listed on `Queue`")]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;

use super::rect::{device_side, in_bytes};
use super::{
    Arg, Device, Event, Graph, Kernel, Map, MapMut, Queue, Rect, Slice, Transfer, TransferError,
};
use crate::engine::command::{self, MapMode, RectSide, Side, SubmitOptions};
use crate::engine::queue::{Point, Tick, Timing};
use crate::engine::work::HostPointer;
use crate::types::error::{Result, refuse};
use crate::types::grid::Grid;

/// What a command returns: nothing, or its [`Event`].
pub trait Outcome: sealed::Outcome {}

impl Outcome for () {}
impl Outcome for Event {}

mod sealed {
    use super::{Enqueue, Event};

    /// A command's place on its queue, which other crates cannot make up.
    #[derive(Debug)]
    pub struct Placed(pub(super) u64);

    pub trait Outcome {
        const IS_EVENT: bool;

        fn of<R>(command: &Enqueue<'_, R>, placed: Placed) -> Self;
    }

    impl Outcome for () {
        const IS_EVENT: bool = false;

        #[inline]
        fn of<R>(_: &Enqueue<'_, R>, _: Placed) {}
    }

    impl Outcome for Event {
        const IS_EVENT: bool = true;

        #[inline]
        fn of<R>(command: &Enqueue<'_, R>, placed: Placed) -> Self {
            Self::new(super::Point::new(command.queue.timeline(), placed.0), command.timing.clone())
        }
    }
}

/// A queue's next command, with a wait list, an event, or both. Made by [`Queue::after`] and
/// [`Queue::with_event`]; each command is described on [`Queue`].
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// # let (first, second) = (context.queue()?, context.queue()?);
/// # let (a, b) = (&context.buffer::<u8>(4)?, &context.buffer::<u8>(4)?);
/// let filled = first.with_event().fill(a, 1)?;
/// let both = second.after(&[&filled]).with_event().fill(b, 2)?;
/// both.wait()?;
/// # Ok::<(), ur_core::Error>(())
/// ```
#[must_use = "nothing is enqueued until a command is called"]
pub struct Enqueue<'a, R = ()> {
    pub(super) queue: &'a Queue,
    after: &'a [&'a Event],
    timing: Option<Arc<Timing>>,
    outcome: PhantomData<R>,
}

impl<R> std::fmt::Debug for Enqueue<'_, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Enqueue({:?} after {:?})", self.queue, self.after)
    }
}

impl<'a> Enqueue<'a> {
    #[inline]
    pub(crate) fn new(queue: &'a Queue, after: &'a [&'a Event]) -> Self {
        Self { queue, after, timing: None, outcome: PhantomData }
    }

    /// Makes the command return its event.
    #[inline]
    pub fn with_event(self) -> Enqueue<'a, Event> {
        Enqueue {
            queue: self.queue,
            after: self.after,
            timing: self.queue.timing(),
            outcome: PhantomData,
        }
    }

    /// As [`Queue::read_vec`].
    pub fn read_vec<'b, T: Pod>(self, source: impl Into<Slice<'b, T>>) -> Result<Vec<T>> {
        let source = source.into();
        self.queue.call("read", || {
            let mut elements = Vec::new();
            if elements.try_reserve_exact(source.len()).is_err() {
                refuse!(OutOfHostMemory, "the host has no room for {} bytes", source.size_bytes());
            }
            let room: &mut [MaybeUninit<T>] = &mut elements.spare_capacity_mut()[..source.len()];
            copy(&self.options("read"), Side::Buffer(source.span), host(room))?;
            // SAFETY: the read has written all of these elements, and any bytes are a `T`.
            unsafe { elements.set_len(source.len()) };
            Ok(elements)
        })
    }

    /// As [`Queue::write_async`].
    pub fn write_async<'b, T: Pod + Send>(
        self,
        target: impl Into<Slice<'b, T>>,
        mut data: Vec<T>,
    ) -> Result<Transfer<T>, TransferError<T>> {
        let sides = (elements(&mut data), Side::Buffer(target.into().span));
        self.with_event().start_transfer("write", sides, data)
    }

    /// As [`Queue::read_async`].
    pub fn read_async<'b, T: Pod + Send>(
        self,
        source: impl Into<Slice<'b, T>>,
        mut data: Vec<T>,
    ) -> Result<Transfer<T>, TransferError<T>> {
        let sides = (Side::Buffer(source.into().span), elements(&mut data));
        self.with_event().start_transfer("read", sides, data)
    }

    /// As [`Queue::map`].
    pub fn map<'b, T: Pod>(self, slice: impl Into<Slice<'b, T>>) -> Result<Map<T>> {
        self.map_as(slice.into(), MapMode::Read)
    }

    /// As [`Queue::map_mut`].
    pub fn map_mut<'b, T: Pod>(self, slice: impl Into<Slice<'b, T>>) -> Result<MapMut<T>> {
        self.map_as(slice.into(), MapMode::Update).map(MapMut::new)
    }

    /// As [`Queue::map_overwrite`].
    pub fn map_overwrite<'b, T: Pod>(self, slice: impl Into<Slice<'b, T>>) -> Result<MapMut<T>> {
        self.map_as(slice.into(), MapMode::Overwrite).map(MapMut::new)
    }

    fn map_as<T: Pod>(self, slice: Slice<'_, T>, mode: MapMode) -> Result<Map<T>> {
        self.queue.call("map", || Map::new(self.queue, &self.options("map"), slice, mode))
    }
}

impl Enqueue<'_, Event> {
    /// One of the sides is the elements of `data`.
    fn start_transfer<T: Send>(
        self,
        operation: &'static str,
        (source, target): (Side<'_>, Side<'_>),
        data: Vec<T>,
    ) -> Result<Transfer<T>, TransferError<T>> {
        // SAFETY: the transfer keeps the elements out of reach until the command has ended.
        let copy = |options: &SubmitOptions<'_>| unsafe { command::copy(options, source, target) };
        Transfer::new(self.run(operation, copy), data)
    }
}

impl<R: Outcome> Enqueue<'_, R> {
    /// The same settings for one of several commands, each of which has its own times.
    #[inline]
    pub(super) fn next_command(&self) -> Self {
        Self { timing: self.timing.as_ref().map(|_| Timing::new()), ..*self }
    }

    /// As [`Queue::fill`].
    #[inline]
    pub fn fill<'b, T: Pod>(self, target: impl Into<Slice<'b, T>>, value: T) -> Result<R> {
        self.fill_pattern(target, &[value])
    }

    /// As [`Queue::fill_pattern`].
    #[inline]
    pub fn fill_pattern<'b, T: Pod>(
        self,
        target: impl Into<Slice<'b, T>>,
        pattern: &[T],
    ) -> Result<R> {
        let (target, pattern) = (target.into().span, bytemuck::cast_slice(pattern));
        self.run("fill", |options| command::fill(options, target, pattern))
    }

    /// As [`Queue::copy`].
    #[inline]
    pub fn copy<'b, T: Pod>(
        self,
        source: impl Into<Slice<'b, T>>,
        target: impl Into<Slice<'b, T>>,
    ) -> Result<R> {
        let (source, target) = (Side::Buffer(source.into().span), Side::Buffer(target.into().span));
        self.run("copy", |options| copy(options, source, target))
    }

    /// As [`Queue::write`].
    pub fn write<'b, T: Pod>(self, target: impl Into<Slice<'b, T>>, data: &[T]) -> Result<R> {
        let (data, target) = (bytemuck::cast_slice(data), target.into().span);
        self.run("write", |options| command::write(options, data, target))
    }

    /// As [`Queue::read`].
    pub fn read<'b, T: Pod>(self, source: impl Into<Slice<'b, T>>, data: &mut [T]) -> Result<R> {
        let (source, target) = (Side::Buffer(source.into().span), host(data));
        self.run("read", |options| copy(options, source, target))
    }

    /// As [`Queue::copy_rect`].
    pub fn copy_rect<T: Pod>(
        self,
        source: Rect<Slice<'_, T>>,
        target: Rect<Slice<'_, T>>,
        region: [usize; 3],
    ) -> Result<R> {
        self.run("copy_rect", |options| {
            copy_rect::<T>(options, device_side(source)?, device_side(target)?, region)
        })
    }

    /// As [`Queue::write_rect`].
    pub fn write_rect<T: Pod>(
        self,
        target: Rect<Slice<'_, T>>,
        data: Rect<impl AsRef<[T]>>,
        region: [usize; 3],
    ) -> Result<R> {
        let source = host(ptr::from_ref(data.memory.as_ref()).cast_mut());
        self.run("write_rect", |options| {
            copy_rect::<T>(
                options,
                data.position.in_bytes::<T>(source)?,
                device_side(target)?,
                region,
            )
        })
    }

    /// As [`Queue::read_rect`].
    pub fn read_rect<T: Pod>(
        self,
        source: Rect<Slice<'_, T>>,
        data: Rect<&mut (impl AsMut<[T]> + ?Sized)>,
        region: [usize; 3],
    ) -> Result<R> {
        let target = host(data.memory.as_mut());
        self.run("read_rect", |options| {
            copy_rect::<T>(
                options,
                device_side(source)?,
                data.position.in_bytes::<T>(target)?,
                region,
            )
        })
    }

    /// As [`Queue::unmap`].
    pub fn unmap<T>(self, map: impl Into<Map<T>>) -> Result<R> {
        self.run("unmap", |options| map.into().end(options))
    }

    /// The queue's device.
    pub fn device(&self) -> &Device {
        self.queue.device()
    }

    /// As [`Queue::launch`].
    ///
    /// # Safety
    ///
    /// The kernel and its arguments meet the conditions of [`Queue::launch`].
    #[inline]
    pub unsafe fn launch(self, kernel: &Kernel, grid: Grid, arguments: &[Arg<'_>]) -> Result<R> {
        self.run("launch", |options| {
            let (native, arguments) =
                (kernel.on(self.device())?, arguments.iter().map(|arg| arg.0));
            // SAFETY: the caller guarantees that the kernel keeps to its arguments.
            unsafe { command::launch(options, native, grid, arguments) }
        })
        .map_err(|error| kernel.label_error(error))
    }

    /// As [`Queue::replay`].
    pub fn replay(self, graph: &Graph) -> Result<R> {
        self.run("replay", |options| command::replay(options, &graph.0))
    }

    /// Enqueues a command that does nothing but follow the wait list and the queue's earlier
    /// commands. Later ones follow it in turn. It does not block.
    pub fn barrier(self) -> Result<R> {
        self.run("barrier", |options| command::barrier(options))
    }

    #[inline]
    fn options<'b>(&'b self, name: &'b str) -> SubmitOptions<'b> {
        SubmitOptions {
            has_event: R::IS_EVENT,
            // Only a command with an event is timed, and saying so lets the compiler keep `self` in registers.
            timing: if R::IS_EVENT { self.timing.as_ref() } else { None },
            ..self.queue.options(name, self.after)
        }
    }

    #[inline]
    fn run(
        &self,
        operation: &'static str,
        command: impl FnOnce(&SubmitOptions<'_>) -> Result<Tick>,
    ) -> Result<R> {
        let tick = self.queue.call(operation, || command(&self.options(operation)))?;
        Ok(R::of(self, sealed::Placed(tick)))
    }
}

/// A copy that borrows host memory blocks.
#[inline]
fn blocking_for<'a>(options: &SubmitOptions<'a>, sides: [Side<'_>; 2]) -> SubmitOptions<'a> {
    SubmitOptions { is_blocking: sides.iter().any(|side| side.allocation().is_none()), ..*options }
}

#[inline]
fn copy(options: &SubmitOptions<'_>, source: Side<'_>, target: Side<'_>) -> Result<Tick> {
    // SAFETY: the calling method borrows any host memory, and the command ends before it returns.
    unsafe { command::copy(&blocking_for(options, [source, target]), source, target) }
}

fn copy_rect<T>(
    options: &SubmitOptions<'_>,
    source: RectSide<'_>,
    target: RectSide<'_>,
    region: [usize; 3],
) -> Result<Tick> {
    let options = blocking_for(options, [source.side, target.side]);
    // SAFETY: the calling method borrows any host memory, and the command ends before it returns.
    unsafe { command::copy_rect(&options, source, target, in_bytes::<T>("width", region)?) }
}

/// A vector's elements, through a pointer that stays valid when the vector moves.
fn elements<'a, T>(vector: &mut Vec<T>) -> Side<'a> {
    host(ptr::slice_from_raw_parts_mut(vector.as_mut_ptr(), vector.len()))
}

fn host<'a, T>(elements: *mut [T]) -> Side<'a> {
    Side::Host {
        start: HostPointer(elements.cast()),
        size: (elements.len() * size_of::<T>()) as u64,
    }
}
