//! An in-order queue of commands for one device.

use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{
    Arg, Context, Device, Enqueue, Event, Graph, Kernel, Map, MapMut, Rect, Slice, Transfer,
    TransferError,
};
use crate::engine::command::SubmitOptions;
use crate::engine::queue::{Point, Timeline, TimelineOptions, Timing};
use crate::threads::gate;
use crate::types::error::{Result, during};
use crate::types::grid::Grid;

/// Runs commands on one device, in order, starting each without a flush.
///
/// Commands on different queues that touch the same bytes, one of them writing, run in the order in
/// which they were enqueued. A map, or a command that borrows host memory, blocks until it is
/// complete. The others, and a small [`write`](Self::write), return at once, unless too much is in flight.
///
/// Clones are the same queue, and threads may share it. Its work goes on after it is dropped.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let (queue, numbers) = (context.queue()?, context.buffer::<u32>(4)?);
/// queue.write(&numbers, &[1, 2, 3, 4])?;
/// queue.copy(numbers.slice(..2)?, numbers.slice(2..)?)?;
/// assert_eq!(queue.read_vec(&numbers)?, [1, 2, 1, 2]);
/// # Ok::<(), ur_core::Error>(())
/// ```
///
/// # Errors of every command
///
/// A command is refused, and changes nothing, if
///
/// - its buffer's context does not hold the queue's device, or that has no room for the buffer;
/// - it conflicts with a live map;
/// - an event in its wait list has failed, or so has the last write of bytes that it needs;
/// - the device is lost, or its driver refuses the command.
///
/// A command that blocks also returns its own failure. One that does not reports that through its
/// event and [`finish`](Self::finish).
#[derive(Clone)]
pub struct Queue(Arc<Inner>);

struct Inner {
    context: Context,
    device: Device,
    timeline: Arc<Timeline>,
    profiling: bool,
}

/// Settings for [`Context::queue_with`].
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let options = ur_core::QueueOptions::new().label("upload");
/// let queue = context.queue_with(context.device(), options)?;
/// let error = queue.write(&context.buffer::<u8>(1)?, &[1, 2]).unwrap_err();
/// assert!(error.to_string().ends_with(r#"(queue "upload")"#));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct QueueOptions(pub(crate) TimelineOptions);

impl QueueOptions {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether its events have a [profile](Event::profile). That costs only the commands that have
    /// an event.
    #[must_use]
    pub fn profiling(mut self, profiling: bool) -> Self {
        self.0.profiling = profiling;
        self
    }

    /// Names the queue in errors, logs and traces.
    #[must_use]
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.0.label = Some(label.into().into());
        self
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.context.close(&self.device, Arc::clone(&self.timeline));
    }
}

impl Queue {
    pub(crate) fn new(
        context: Context,
        device: Device,
        timeline: Arc<Timeline>,
        profiling: bool,
    ) -> Self {
        Self(Arc::new(Inner { context, device, timeline, profiling }))
    }

    /// What a command that has an event is timed with.
    #[inline]
    pub(crate) fn timing(&self) -> Option<Arc<Timing>> {
        self.0.profiling.then(Timing::new)
    }

    #[inline]
    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        &self.0.timeline
    }

    #[inline]
    pub(crate) fn options<'a>(
        &'a self,
        name: &'a str,
        after: &'a [&'a Event],
    ) -> SubmitOptions<'a> {
        let Inner { device, timeline, .. } = &*self.0;
        SubmitOptions {
            wait_list: Event::wait_list(after),
            ..SubmitOptions::new(&device.0, timeline, name)
        }
    }

    /// Runs an operation of this queue's, whose errors show its label.
    #[inline(always)]
    pub(crate) fn call<T>(
        &self,
        operation: &'static str,
        body: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let label = self.0.timeline.label.as_deref();
        super::call(operation, body).map_err(|error| error.with_label("queue", label))
    }

    /// The device that runs its commands.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The context that made it.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// Gives the next command a wait list. The events may be of any queue, device or context.
    #[inline]
    pub fn after<'a>(&'a self, events: &'a [&'a Event]) -> Enqueue<'a> {
        Enqueue::new(self, events)
    }

    /// Makes the next command return its event.
    #[inline]
    pub fn with_event(&self) -> Enqueue<'_, Event> {
        self.after(&[]).with_event()
    }

    /// Sets every element of `target` to `value`.
    ///
    /// # Errors
    ///
    /// Fails as [every command](Self#errors-of-every-command) can.
    #[inline]
    pub fn fill<'a, T: Pod>(&self, target: impl Into<Slice<'a, T>>, value: T) -> Result<()> {
        self.after(&[]).fill(target, value)
    }

    /// Repeats `pattern`, of any length, over `target`, which must hold a whole number of it.
    ///
    /// # Errors
    ///
    /// Fails if the pattern is empty or does not divide the target, and as [every
    /// command](Self#errors-of-every-command) can.
    #[inline]
    pub fn fill_pattern<'a, T: Pod>(
        &self,
        target: impl Into<Slice<'a, T>>,
        pattern: &[T],
    ) -> Result<()> {
        self.after(&[]).fill_pattern(target, pattern)
    }

    /// Copies `source` to `target`, which must be as long and share no byte with it.
    ///
    /// # Errors
    ///
    /// Fails if the lengths differ or the sides overlap, and as [every command](Self#errors-of-
    /// every-command) can.
    #[inline]
    pub fn copy<'a, T: Pod>(
        &self,
        source: impl Into<Slice<'a, T>>,
        target: impl Into<Slice<'a, T>>,
    ) -> Result<()> {
        self.after(&[]).copy(source, target)
    }

    /// Copies a region of `[width, height, depth]` elements, rows and slices, none of them zero. Both
    /// sides may lie in one buffer, even interleaved, as long as no byte is in both.
    ///
    /// # Errors
    ///
    /// Fails if the region is empty, if a side breaks the [rules of rects](Rect) or ends beyond its
    /// memory, if the sides overlap, and as [every command](Self#errors-of-every-command) can.
    pub fn copy_rect<T: Pod>(
        &self,
        source: Rect<Slice<'_, T>>,
        target: Rect<Slice<'_, T>>,
        region: [usize; 3],
    ) -> Result<()> {
        self.after(&[]).copy_rect(source, target, region)
    }

    /// Copies `data` to `target`, which must be as long. A write of up to 64 KiB keeps a copy of the
    /// data, and does not wait for earlier work. A larger one blocks until it is done.
    ///
    /// # Errors
    ///
    /// Fails if the lengths differ, and as [every command](Self#errors-of-every-command) can.
    pub fn write<'a, T: Pod>(&self, target: impl Into<Slice<'a, T>>, data: &[T]) -> Result<()> {
        self.after(&[]).write(target, data)
    }

    /// Copies `source` to `data`, which must be as long, and blocks until that is done.
    ///
    /// # Errors
    ///
    /// Fails if the lengths differ, and as [every command](Self#errors-of-every-command) can.
    pub fn read<'a, T: Pod>(&self, source: impl Into<Slice<'a, T>>, data: &mut [T]) -> Result<()> {
        self.after(&[]).read(source, data)
    }

    /// As [`write`](Self::write), without blocking at any size. The transfer has the vector until it has ended,
    /// and an error gives it back too.
    ///
    /// # Errors
    ///
    /// Fails if the lengths differ, and as [every command](Self#errors-of-every-command) can.
    pub fn write_async<'a, T: Pod + Send>(
        &self,
        target: impl Into<Slice<'a, T>>,
        data: Vec<T>,
    ) -> Result<Transfer<T>, TransferError<T>> {
        self.after(&[]).write_async(target, data)
    }

    /// As [`read`](Self::read), without blocking. The transfer has the vector until it has ended,
    /// and an error gives it back too.
    ///
    /// # Errors
    ///
    /// Fails if the lengths differ, and as [every command](Self#errors-of-every-command) can.
    pub fn read_async<'a, T: Pod + Send>(
        &self,
        source: impl Into<Slice<'a, T>>,
        data: Vec<T>,
    ) -> Result<Transfer<T>, TransferError<T>> {
        self.after(&[]).read_async(source, data)
    }

    /// Reads `source` into a new vector.
    ///
    /// # Errors
    ///
    /// Fails if the host has no room for the vector, and as [every command](Self#errors-of-every-
    /// command) can.
    pub fn read_vec<'a, T: Pod>(&self, source: impl Into<Slice<'a, T>>) -> Result<Vec<T>> {
        self.after(&[]).read_vec(source)
    }

    /// As [`copy_rect`](Self::copy_rect), from host memory. Blocks until it is done.
    ///
    /// # Errors
    ///
    /// Fails if the region is empty, if a side breaks the [rules of rects](Rect) or ends beyond its
    /// memory, and as [every command](Self#errors-of-every-command) can.
    pub fn write_rect<T: Pod>(
        &self,
        target: Rect<Slice<'_, T>>,
        data: Rect<impl AsRef<[T]>>,
        region: [usize; 3],
    ) -> Result<()> {
        self.after(&[]).write_rect(target, data, region)
    }

    /// As [`copy_rect`](Self::copy_rect), to host memory. Blocks until it is done.
    ///
    /// # Errors
    ///
    /// Fails if the region is empty, if a side breaks the [rules of rects](Rect) or ends beyond its
    /// memory, and as [every command](Self#errors-of-every-command) can.
    pub fn read_rect<T: Pod>(
        &self,
        source: Rect<Slice<'_, T>>,
        data: Rect<&mut (impl AsMut<[T]> + ?Sized)>,
        region: [usize; 3],
    ) -> Result<()> {
        self.after(&[]).read_rect(source, data, region)
    }

    /// Blocks until the host can read `slice`. Maps for reading may overlap each other.
    ///
    /// # Errors
    ///
    /// Fails if the host has no room for a copy that it needs, and as [every command](Self#errors-
    /// of-every-command) can.
    pub fn map<'a, T: Pod>(&self, slice: impl Into<Slice<'a, T>>) -> Result<Map<T>> {
        self.after(&[]).map(slice)
    }

    /// Blocks until the host can read and write `slice`, which no live map may overlap.
    ///
    /// # Errors
    ///
    /// Fails as [`map`](Self::map) does.
    pub fn map_mut<'a, T: Pod>(&self, slice: impl Into<Slice<'a, T>>) -> Result<MapMut<T>> {
        self.after(&[]).map_mut(slice)
    }

    /// As [`map_mut`](Self::map_mut), without fetching the elements. They all start as zero, so
    /// one that is not written loses its old value.
    ///
    /// # Errors
    ///
    /// Fails as [`map`](Self::map) does.
    pub fn map_overwrite<'a, T: Pod>(&self, slice: impl Into<Slice<'a, T>>) -> Result<MapMut<T>> {
        self.after(&[]).map_overwrite(slice)
    }

    /// Ends a map on this queue without blocking. Dropping the guard does the same on the queue that
    /// made it, but cannot report an error.
    ///
    /// # Errors
    ///
    /// Fails as [every command](Self#errors-of-every-command) can. The map then ends as if it had
    /// been dropped.
    pub fn unmap<T>(&self, map: impl Into<Map<T>>) -> Result<()> {
        self.after(&[]).unmap(map)
    }

    /// Runs `kernel` over `grid`, with an argument for each of its parameters.
    ///
    /// # Errors
    ///
    /// Fails if the kernel was not built for the queue's device, if the grid or the arguments do
    /// not suit it, and as [every command](Self#errors-of-every-command) can.
    ///
    /// # Safety
    ///
    /// The runtime cannot see into a native kernel, so the caller guarantees that with these arguments:
    ///
    /// 1. it touches no memory but theirs, and writes none that an argument says it only reads;
    /// 2. its items do not race, and it has no other behaviour that its language leaves undefined;
    /// 3. each argument is of its parameter's kind and size, where the driver does not tell them.
    #[inline]
    pub unsafe fn launch(&self, kernel: &Kernel, grid: Grid, arguments: &[Arg<'_>]) -> Result<()> {
        // SAFETY: the caller guarantees the three conditions above.
        unsafe { self.after(&[]).launch(kernel, grid, arguments) }
    }

    /// Runs a graph of this queue's device. It is ordered, and its buffers migrate, as for one command
    /// that did all that it does.
    ///
    /// # Errors
    ///
    /// Fails if the graph is for another device, and as [every command](Self#errors-of-every-
    /// command) can.
    pub fn replay(&self, graph: &Graph) -> Result<()> {
        self.after(&[]).replay(graph)
    }

    /// Resolves when the next command would not have to wait for room.
    pub async fn room(&self) {
        while let Some(tick) = self.0.timeline.bottleneck().filter(|_| !gate::is_forked()) {
            // A failure makes room too, and is reported elsewhere.
            let _ = Event::new(Point::new(&self.0.timeline, tick), None).await;
        }
    }

    /// An event that completes when all the commands so far have.
    ///
    /// # Errors
    ///
    /// Fails if the device is lost.
    pub fn marker(&self) -> Result<Event> {
        during("marker", || self.with_event().barrier())
    }

    /// Hands the device any commands that the backend is batching. They start soon even without it.
    ///
    /// # Errors
    ///
    /// Fails if the device is lost, or its driver fails.
    pub fn flush(&self) -> Result<()> {
        self.call("flush", || self.0.timeline.flush())
    }

    /// Blocks until all the commands so far have ended.
    ///
    /// # Errors
    ///
    /// Fails with the first failure among the commands that no earlier `finish` covered, or if the
    /// device is lost.
    pub fn finish(&self) -> Result<()> {
        self.call("finish", || {
            let outcome = self.0.timeline.finish();
            self.0.device.0.heap.collect_after(&self.0.timeline);
            outcome
        })
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Queue {}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.0.device.id())
    }
}
