//! A set of devices that share buffers.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::Arc;
use std::{env, fmt};

use crate::error::{during, refuse};
use crate::memory::{Allocation, CallerMemory, Members};
use crate::schedule::{self, Timeline};
use crate::sync::Mutex;
use crate::{
    Buffer, BufferOptions, Device, Features, Pod, Program, Queue, QueueOptions, Result, Source,
};

/// The dropped queues that may still be at work before dropping another one waits for the oldest.
const MOST_CLOSING: usize = 256;

/// Makes queues and buffers for one or more devices, of any backends. Each of its buffers can be
/// used on all of its devices.
///
/// Clones are the same context, and so each of its queues keeps it alive. When the last goes, it
/// waits for all the work of its queues.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    members: Arc<Members>,
    /// The timelines of dropped queues that still have work, oldest first.
    closing: Mutex<VecDeque<(Device, Arc<Timeline>)>>,
}

/// Settings for [`Context::with_options`].
#[derive(Clone, Debug, Default)]
pub struct ContextOptions {
    pooling: Option<bool>,
}

impl ContextOptions {
    /// The defaults.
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
    pub fn new<'a>(devices: impl IntoIterator<Item = &'a Device>) -> Result<Self> {
        Self::with_options(devices, ContextOptions::new())
    }

    /// As [`new`](Self::new), with settings.
    pub fn with_options<'a>(
        devices: impl IntoIterator<Item = &'a Device>,
        options: ContextOptions,
    ) -> Result<Self> {
        during("context", || {
            let mut distinct = Vec::new();
            for device in devices {
                device.driver().check_alive()?;
                if !distinct.contains(device) {
                    distinct.push(device.clone());
                }
            }
            if distinct.is_empty() {
                refuse!(InvalidSize, "a context needs at least one device");
            }
            schedule::trace()?;
            let pooled = options.pooling.map_or_else(pooling_from_environment, Ok)?;
            let members = Arc::new(Members { devices: distinct, pooled });
            Ok(Self(Arc::new(Inner { members, closing: Mutex::default() })))
        })
    }

    /// Its devices, in the order given.
    pub fn devices(&self) -> &[Device] {
        &self.0.members.devices
    }

    /// Its first device.
    pub fn device(&self) -> &Device {
        &self.devices()[0]
    }

    /// A new queue on its first device.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_on(self.device())
    }

    /// A new queue on one of its devices.
    pub fn queue_on(&self, device: &Device) -> Result<Queue> {
        self.queue_with(device, QueueOptions::new())
    }

    /// As [`queue_on`](Self::queue_on), with settings.
    pub fn queue_with(&self, device: &Device, options: QueueOptions) -> Result<Queue> {
        during("queue", || {
            self.check_holds(device)?;
            let timeline = match options.profiling {
                false => device.take_timeline()?,
                true if device.info().features.contains(Features::PROFILING) => {
                    device.driver().check_alive()?;
                    Timeline::new(device.driver(), device.info(), true)?
                }
                true => refuse!(Unsupported, "{} has no profiling", device.id()),
            };
            Ok(Queue::new(self.clone(), device.clone(), timeline, options.profiling))
        })
    }

    pub(crate) fn check_holds(&self, device: &Device) -> Result<()> {
        if !self.devices().contains(device) {
            refuse!(InvalidDevice, "the context does not hold {}", device.id());
        }
        Ok(())
    }

    pub(crate) fn members(&self) -> &Arc<Members> {
        &self.0.members
    }

    /// Builds, for each of its devices, the first of `sources` that the device takes. At least one
    /// device must take one. If a build fails, the error has the compiler's log.
    pub fn program(&self, sources: &[Source<'_>]) -> Result<Program> {
        during("program", || Program::new(self.devices(), sources))
    }

    /// A buffer of `len` elements, which reads as zeros.
    pub fn buffer<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.buffer_with(len, BufferOptions::new())
    }

    /// As [`buffer`](Self::buffer), with settings.
    pub fn buffer_with<T: Pod>(&self, len: usize, options: BufferOptions) -> Result<Buffer<T>> {
        during("buffer", || {
            Allocation::new(self.members(), Buffer::<T>::size_of(len)?, &options, None)
                .map(Buffer::of)
        })
    }

    /// A buffer that starts with the caller's `elements`, and is never zeroed or freed. A map points
    /// into them, unless it overlaps another. Dropping it waits for its commands, and leaves its latest bytes there.
    ///
    /// In a context of `host` alone, that works in the memory itself if it is aligned to 16 bytes.
    /// Elsewhere each device keeps a copy.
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
        during("wrap", || {
            let (size, start) =
                (Buffer::<T>::size_of(elements.len())?, CallerMemory(elements.as_ptr().cast()));
            Allocation::new(self.members(), size, &options, Some(start)).map(Buffer::of)
        })
    }

    /// Takes back the timeline of a dropped queue, whose work goes on.
    pub(crate) fn close(&self, device: &Device, timeline: Arc<Timeline>) {
        if timeline.is_adopted {
            timeline.wait(timeline.tail());
        }
        if timeline.is_complete(timeline.tail()) {
            return device.shelve(timeline);
        }
        self.0.closing.lock().push_back((device.clone(), timeline));
        loop {
            let mut closing = self.0.closing.lock();
            let crowded = closing.len() > MOST_CLOSING;
            let Some((device, timeline)) = closing.pop_front() else { return };
            drop(closing);
            if crowded {
                timeline.wait(timeline.tail());
            } else if !timeline.poll(timeline.tail()) {
                return self.0.closing.lock().push_front((device, timeline));
            }
            device.shelve(timeline);
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        for (device, timeline) in self.closing.get_mut().drain(..) {
            timeline.wait(timeline.tail());
            device.shelve(timeline);
        }
        for device in &self.members.devices {
            device.heap().collect_finished();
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
