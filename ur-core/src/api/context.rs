//! A set of devices that share buffers.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::Arc;
use std::{env, fmt};

use bytemuck::Pod;

use super::{Buffer, Device, Program, Queue, QueueOptions, call};
use crate::engine::command::{self, SubmitOptions};
use crate::engine::memory::{Allocation, DeviceSet};
use crate::engine::queue::{self, Timeline};
use crate::engine::work::HostPointer;
use crate::threads::sync::Mutex;
use crate::threads::{exit, gate};
use crate::types::error::{Result, refuse};
use crate::types::info::Features;
use crate::types::memory::BufferOptions;
use crate::types::source::Source;

/// The dropped queues that may still be at work before dropping another one waits for the oldest.
const MOST_CLOSING: usize = 256;

/// Makes queues and buffers for one or more devices, of any backends. Each of its buffers can be
/// used on all of its devices.
///
/// Clones are the same context, and so each of its queues keeps it alive. When the last goes, it
/// waits for all the work of its queues.
///
/// ```
/// use ur_core::{Context, Device};
///
/// let devices = Device::from_adapter(&ur_host::Host::new().device_count(2))?;
/// let context = Context::new(&devices)?;
/// let buffer = context.buffer::<u8>(2)?;
/// context.queue_on(&devices[0])?.fill(&buffer, 7)?;
/// assert_eq!(context.queue_on(&devices[1])?.read_vec(&buffer)?, [7, 7]);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    devices: Vec<Device>,
    set: Arc<DeviceSet>,
    /// The timelines of dropped queues that still have work, oldest first.
    closing: Mutex<VecDeque<(Device, Arc<Timeline>)>>,
}

/// Settings for [`Context::with_options`].
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let options = ur_core::ContextOptions::new().pooling(false);
/// let for_valgrind = ur_core::Context::with_options(context.devices(), options)?;
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ContextOptions {
    pooling: Option<bool>,
}

impl ContextOptions {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether buffers come from a pool. Without it each is a driver allocation of its exact size,
    /// as memory checkers need. The default is on, unless `UR_POOL` is `0`.
    #[must_use]
    pub fn pooling(mut self, pooling: bool) -> Self {
        self.pooling = Some(pooling);
        self
    }
}

fn pooling_from_environment() -> Result<bool> {
    let value = env::var_os("UR_POOL").unwrap_or_default();
    match value.to_string_lossy().trim() {
        "" | "1" => Ok(true),
        "0" => Ok(false),
        other => refuse!(InvalidValue, "UR_POOL is {other:?}, but must be 0 or 1"),
    }
}

impl Context {
    /// A context of these devices. One that is named twice counts once.
    ///
    /// # Errors
    ///
    /// Fails if there is no device or one is lost, or if `UR_POOL` or `UR_TRACE` has a bad value.
    pub fn new<'a>(devices: impl IntoIterator<Item = &'a Device>) -> Result<Self> {
        Self::with_options(devices, ContextOptions::new())
    }

    /// As [`new`](Self::new), with settings.
    ///
    /// # Errors
    ///
    /// Fails as [`new`](Self::new) does.
    pub fn with_options<'a>(
        devices: impl IntoIterator<Item = &'a Device>,
        options: ContextOptions,
    ) -> Result<Self> {
        call("context", || {
            let mut distinct = Vec::<Device>::new();
            for device in devices {
                device.0.driver.check_alive()?;
                if !distinct.contains(device) {
                    distinct.push(device.clone());
                }
            }
            if distinct.is_empty() {
                refuse!(InvalidSize, "a context needs at least one device");
            }
            queue::trace()?;
            exit::register(exit::After::Context);
            let pooled = options.pooling.map_or_else(pooling_from_environment, Ok)?;
            let set =
                DeviceSet::new(distinct.iter().map(|device| device.0.clone()).collect(), pooled);
            Ok(Self(Arc::new(Inner { devices: distinct, set, closing: Mutex::default() })))
        })
    }

    /// The context's devices, in the order given.
    pub fn devices(&self) -> &[Device] {
        &self.0.devices
    }

    /// The context's first device.
    pub fn device(&self) -> &Device {
        &self.devices()[0]
    }

    /// A new queue on its first device.
    ///
    /// # Errors
    ///
    /// Fails if the device is lost, or its driver cannot make a queue.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_on(self.device())
    }

    /// A new queue on one of its devices.
    ///
    /// # Errors
    ///
    /// Fails if the context does not hold `device`, and as [`queue`](Self::queue) does.
    pub fn queue_on(&self, device: &Device) -> Result<Queue> {
        self.queue_with(device, QueueOptions::new())
    }

    /// As [`queue_on`](Self::queue_on), with settings.
    ///
    /// # Errors
    ///
    /// Fails as [`queue_on`](Self::queue_on) does, and if the device lacks profiling that is asked
    /// for.
    pub fn queue_with(&self, device: &Device, options: QueueOptions) -> Result<Queue> {
        call("queue", || {
            self.check_holds(device)?;
            if options.0.profiling && !device.info().features.contains(Features::PROFILING) {
                refuse!(Unsupported, "{} has no profiling", device.id());
            }
            let profiling = options.0.profiling;
            let timeline = device.0.take_timeline(options.0)?;
            Ok(Queue::new(self.clone(), device.clone(), timeline, profiling))
        })
    }

    pub(crate) fn check_holds(&self, device: &Device) -> Result<()> {
        if !self.devices().contains(device) {
            refuse!(InvalidDevice, "the context does not hold {}", device.id());
        }
        Ok(())
    }

    pub(crate) fn device_set(&self) -> &Arc<DeviceSet> {
        &self.0.set
    }

    /// Builds, for each of its devices, the first of `sources` that the device takes.
    ///
    /// # Errors
    ///
    /// Fails if no device takes any of the sources, or with the compiler's log if a build fails.
    pub fn program(&self, sources: &[Source<'_>]) -> Result<Program> {
        call("program", || Program::new(self.devices(), sources))
    }

    /// A buffer of `len` elements, which reads as zeros. It may be empty.
    ///
    /// # Errors
    ///
    /// Fails if the buffer would be larger than a device allows, or if memory has run out.
    pub fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer_with(len, BufferOptions::new())
    }

    /// A buffer that holds a copy of `elements`, which are on the first device when this returns.
    ///
    /// # Errors
    ///
    /// Fails as [`buffer`](Self::buffer) does, and if the first device is lost.
    pub fn buffer_from<T: Pod>(&self, elements: &[T]) -> Result<Buffer<T>> {
        let (buffer, device) = (self.buffer(elements.len())?, &self.device().0);
        call("buffer", || {
            device.with_timeline(|timeline| {
                let options = SubmitOptions::new(device, timeline, "write");
                let options = SubmitOptions { is_blocking: true, ..options };
                command::write(&options, bytemuck::cast_slice(elements), buffer.as_slice().span)
            })
        })?;
        Ok(buffer)
    }

    /// As [`buffer`](Self::buffer), with settings.
    ///
    /// # Errors
    ///
    /// Fails as [`buffer`](Self::buffer) does.
    pub fn buffer_with<T: Pod>(&self, len: usize, options: BufferOptions) -> Result<Buffer<T>> {
        // SAFETY: the buffer wraps no memory.
        call("buffer", || unsafe { self.allocate(len, options, None) })
    }

    /// A buffer that starts with the caller's `elements`, and is never zeroed or freed. A map points
    /// into them, unless it overlaps another. Dropping the buffer waits for its commands, and leaves its
    /// latest bytes there.
    ///
    /// In a context of `host` alone, the device works in the memory itself if that is aligned to 16 bytes.
    /// Elsewhere each device keeps a copy.
    ///
    /// # Errors
    ///
    /// Fails as [`buffer`](Self::buffer) does.
    ///
    /// # Safety
    ///
    /// The elements are initialised, and stay valid for reads and writes until the buffer, its maps
    /// and the graphs that hold it are dropped. Until then the caller reaches them only through maps.
    pub unsafe fn wrap<T: Pod>(
        &self,
        elements: NonNull<[T]>,
        options: BufferOptions,
    ) -> Result<Buffer<T>> {
        let start = HostPointer(elements.as_ptr().cast());
        // SAFETY: the caller leaves the elements to the buffer until it and its maps and graphs are gone.
        call("wrap", || unsafe { self.allocate(elements.len(), options, Some(start)) })
    }

    /// # Safety
    ///
    /// The `len` elements at `wrapped` are left to the buffer's allocation until that is dropped.
    unsafe fn allocate<T: Pod>(
        &self,
        len: usize,
        options: BufferOptions,
        wrapped: Option<HostPointer>,
    ) -> Result<Buffer<T>> {
        let label = options.label.clone();
        // SAFETY: the caller leaves the wrapped elements, which have this size, to the allocation.
        let allocate = |size| unsafe { Allocation::new(self.device_set(), size, options, wrapped) };
        let allocation = Buffer::<T>::size_of(len).and_then(allocate);
        allocation.map(Buffer::new).map_err(|error| error.with_label("buffer", label.as_deref()))
    }

    /// Takes back the timeline of a dropped queue, whose work goes on.
    pub(crate) fn close(&self, device: &Device, timeline: Arc<Timeline>) {
        if gate::is_forked() {
            return;
        }
        if timeline.is_adopted() {
            timeline.wait(timeline.tail());
        }
        if timeline.is_complete(timeline.tail()) {
            return device.0.return_to_pool(timeline);
        }
        self.0.closing.lock().push_back((device.clone(), timeline));
        loop {
            let mut closing = self.0.closing.lock();
            let is_crowded = closing.len() > MOST_CLOSING;
            let Some((device, timeline)) = closing.pop_front() else { return };
            drop(closing);
            if is_crowded && timeline.may_hold_back_caller() {
                timeline.wait(timeline.tail());
            } else if !timeline.poll(timeline.tail()) {
                return self.0.closing.lock().push_front((device, timeline));
            }
            device.0.return_to_pool(timeline);
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if gate::is_forked() {
            return;
        }
        for (device, timeline) in self.closing.get_mut().drain(..) {
            timeline.wait(timeline.tail());
            device.0.return_to_pool(timeline);
        }
        for device in &self.devices {
            device.0.heap.collect_finished();
        }
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.devices()).finish()
    }
}
