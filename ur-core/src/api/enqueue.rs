//! The typed commands, with a wait list and perhaps an event.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use super::rect::{device_side, in_bytes};
use crate::error::{during, refuse};
use crate::memory::CallerMemory;
use crate::schedule::{self, MapMode, Order, Point, Tick, Timing};
use crate::validate::{self, CheckedCopy, RectSide, Side};
use crate::{
    Arg, Device, Event, Graph, Grid, Kernel, Map, MapMut, Pod, Queue, Rect, Result, Slice,
    Transfer, TransferError,
};

/// What a command returns: nothing, or its [`Event`].
pub trait Outcome: sealed::Outcome {}

impl Outcome for () {}
impl Outcome for Event {}

mod sealed {
    use crate::{Enqueue, Event};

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
/// # use ur_core::{Buffer, Queue};
/// # fn run(first: &Queue, second: &Queue, a: &Buffer<u8>, b: &Buffer<u8>) -> ur_core::Result<()> {
/// let filled = first.with_event().fill(a, 1)?;
/// let both = second.after(&[&filled]).with_event().fill(b, 2)?;
/// both.wait()
/// # }
/// ```
#[must_use = "nothing is enqueued until a command is called"]
pub struct Enqueue<'a, R = ()> {
    queue: &'a Queue,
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
        during("read", || {
            let mut elements = Vec::new();
            if elements.try_reserve_exact(source.len()).is_err() {
                refuse!(OutOfHostMemory, "the host has no room for {} bytes", source.size_bytes());
            }
            let room: &mut [MaybeUninit<T>] = &mut elements.spare_capacity_mut()[..source.len()];
            transfer(
                self.order("read"),
                &validate::copy(Side::Buffer(source.span), caller(room))?,
            )?;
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
        self.with_event().begin("write", sides, data)
    }

    /// As [`Queue::read_async`].
    pub fn read_async<'b, T: Pod + Send>(
        self,
        source: impl Into<Slice<'b, T>>,
        mut data: Vec<T>,
    ) -> Result<Transfer<T>, TransferError<T>> {
        let sides = (Side::Buffer(source.into().span), elements(&mut data));
        self.with_event().begin("read", sides, data)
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
        during("map", || Map::new(self.queue, self.order("map"), slice, mode))
    }
}

impl Enqueue<'_, Event> {
    /// One of the sides is the elements of `data`.
    fn begin<T: Send>(
        self,
        operation: &'static str,
        (source, target): (Side<'_>, Side<'_>),
        data: Vec<T>,
    ) -> Result<Transfer<T>, TransferError<T>> {
        // SAFETY: the transfer keeps the elements out of reach until the command has ended.
        let copy =
            |order: Order<'_>| unsafe { schedule::copy(order, &validate::copy(source, target)?) };
        Transfer::new(self.run(operation, copy), data)
    }
}

impl<R: Outcome> Enqueue<'_, R> {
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
        self.run("fill", |order| schedule::fill(order, &validate::fill(target, pattern)?))
    }

    /// As [`Queue::copy`].
    #[inline]
    pub fn copy<'b, T: Pod>(
        self,
        source: impl Into<Slice<'b, T>>,
        target: impl Into<Slice<'b, T>>,
    ) -> Result<R> {
        let (source, target) = (Side::Buffer(source.into().span), Side::Buffer(target.into().span));
        self.run("copy", |order| transfer(order, &validate::copy(source, target)?))
    }

    /// As [`Queue::write`].
    pub fn write<'b, T: Pod>(self, target: impl Into<Slice<'b, T>>, data: &[T]) -> Result<R> {
        let (source, target) = (caller(ptr::from_ref(data).cast_mut()), target.into().span);
        self.run("write", |order| transfer(order, &validate::copy(source, Side::Buffer(target))?))
    }

    /// As [`Queue::read`].
    pub fn read<'b, T: Pod>(self, source: impl Into<Slice<'b, T>>, data: &mut [T]) -> Result<R> {
        let (source, target) = (Side::Buffer(source.into().span), caller(data));
        self.run("read", |order| transfer(order, &validate::copy(source, target)?))
    }

    /// As [`Queue::copy_rect`].
    pub fn copy_rect<T: Pod>(
        self,
        source: Rect<Slice<'_, T>>,
        target: Rect<Slice<'_, T>>,
        region: [usize; 3],
    ) -> Result<R> {
        self.run("copy_rect", |order| {
            rect::<T>(order, device_side(source)?, device_side(target)?, region)
        })
    }

    /// As [`Queue::write_rect`].
    pub fn write_rect<T: Pod>(
        self,
        target: Rect<Slice<'_, T>>,
        data: Rect<impl AsRef<[T]>>,
        region: [usize; 3],
    ) -> Result<R> {
        let source = caller(ptr::from_ref(data.memory.as_ref()).cast_mut());
        self.run("write_rect", |order| {
            rect::<T>(order, data.position.in_bytes::<T>(source)?, device_side(target)?, region)
        })
    }

    /// As [`Queue::read_rect`].
    pub fn read_rect<T: Pod>(
        self,
        source: Rect<Slice<'_, T>>,
        data: Rect<&mut (impl AsMut<[T]> + ?Sized)>,
        region: [usize; 3],
    ) -> Result<R> {
        let target = caller(data.memory.as_mut());
        self.run("read_rect", |order| {
            rect::<T>(order, device_side(source)?, data.position.in_bytes::<T>(target)?, region)
        })
    }

    /// As [`Queue::unmap`].
    pub fn unmap<T>(self, map: impl Into<Map<T>>) -> Result<R> {
        self.run("unmap", |order| map.into().end(order))
    }

    /// The queue's device.
    pub fn device(&self) -> &Device {
        self.queue.device()
    }

    /// As [`Queue::launch`].
    ///
    /// # Safety
    ///
    /// As there.
    #[inline]
    pub unsafe fn launch(self, kernel: &Kernel, grid: Grid, arguments: &[Arg<'_>]) -> Result<R> {
        self.run("launch", |order| {
            let launch = validate::launch(order.device, kernel, grid, arguments)?;
            // SAFETY: the caller's promise is the same.
            unsafe { schedule::launch(Order { label: &launch.kernel.name, ..order }, &launch) }
        })
    }

    /// As [`Queue::replay`].
    pub fn replay(self, graph: &Graph) -> Result<R> {
        self.run("replay", |order| {
            let (recorded, own) = (&graph.0.device, order.device);
            if recorded != own {
                refuse!(
                    InvalidDevice,
                    "the graph is for {}, but the queue is on {}",
                    recorded.id(),
                    own.id()
                );
            }
            graph.0.enqueue(order)
        })
    }

    /// Enqueues a command that does nothing but follow the wait list and the queue's earlier
    /// commands. Later ones follow it in turn. It does not block.
    pub fn barrier(self) -> Result<R> {
        self.run("barrier", schedule::wait)
    }

    #[inline]
    fn order<'b>(&'b self, label: &'b str) -> Order<'b> {
        Order {
            event: R::IS_EVENT,
            timing: self.timing.as_ref(),
            ..self.queue.order(label, self.after)
        }
    }

    #[inline]
    fn run(
        &self,
        operation: &'static str,
        command: impl FnOnce(Order<'_>) -> Result<Tick>,
    ) -> Result<R> {
        during(operation, || command(self.order(operation)))
            .map(|tick| R::of(self, sealed::Placed(tick)))
    }
}

fn rect<T>(
    order: Order<'_>,
    source: RectSide<'_>,
    target: RectSide<'_>,
    region: [usize; 3],
) -> Result<Tick> {
    transfer(order, &validate::copy_rect(source, target, in_bytes::<T>("width", region)?)?)
}

/// Enqueues `copy`, and blocks if it borrows host memory.
#[inline]
fn transfer(order: Order<'_>, copy: &CheckedCopy<'_>) -> Result<Tick> {
    let blocking = copy.source.allocation().is_none() || copy.target.allocation().is_none();
    // SAFETY: the calling method borrows the host memory, and the command ends before it returns.
    unsafe { schedule::copy(Order { blocking, ..order }, copy) }
}

/// Through a pointer that stays valid when the vector moves.
fn elements<'a, T>(vector: &mut Vec<T>) -> Side<'a> {
    caller(ptr::slice_from_raw_parts_mut(vector.as_mut_ptr(), vector.len()))
}

fn caller<'a, T>(elements: *mut [T]) -> Side<'a> {
    Side::Caller(CallerMemory(elements.cast()), (elements.len() * size_of::<T>()) as u64)
}
