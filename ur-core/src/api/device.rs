//! A device, with the pools that all of its contexts share.

use std::fmt;
use std::sync::Arc;

use crate::adapter::{self, Adapter, Details, Lazy, MemoryKind};
use crate::memory::{Block, Heap};
use crate::schedule::{Driver, Timeline};
use crate::sync::Mutex;
use crate::{DeviceId, DeviceInfo, Result};

/// The idle queues that a device keeps for reuse.
const SHELVED_TIMELINES: usize = 32;

/// Something that runs commands. Clones are the same device, and compare equal.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    id: DeviceId,
    info: DeviceInfo,
    details: Lazy<Details>,
    driver: Arc<Driver>,
    heap: Heap,
    shelf: Mutex<Vec<Arc<Timeline>>>,
}

impl Device {
    /// The devices of an adapter of your own. Each call makes new devices, which share no memory or
    /// queues with those of another call.
    pub fn from_adapter(adapter: &dyn Adapter) -> Result<Vec<Self>> {
        // SAFETY: only the core gets them.
        let natives = unsafe { adapter.devices() }?.into_iter().enumerate();
        let backend = adapter.name();
        Ok(natives.map(|(index, native)| Self::new(DeviceId { backend, index }, native)).collect())
    }

    fn new(id: DeviceId, native: Arc<dyn adapter::Device>) -> Self {
        crate::exit::note_new_device();
        let info = native.info();
        let driver = Arc::new(Driver::new(id, native, &info));
        let heap = Heap::new(&driver, &info);
        Self(Arc::new(Inner {
            id,
            info,
            details: Lazy::new(),
            driver,
            heap,
            shelf: Mutex::default(),
        }))
    }

    /// Its name in `UR_BACKEND`.
    pub fn id(&self) -> DeviceId {
        self.0.id
    }

    /// Its description, limits and features.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Gives the driver back the pooled memory that no buffer or unfinished command uses, so that
    /// other libraries can have it. The runtime does this itself before it runs out.
    pub fn trim(&self) {
        self.0.heap.trim();
        self.0.driver.staging_pool.trim();
    }

    #[inline]
    pub(crate) fn driver(&self) -> &Arc<Driver> {
        &self.0.driver
    }

    pub(crate) fn details(&self) -> Result<&Details> {
        self.0.details.get_or_try_init(|| self.0.driver.native.details())
    }

    pub(crate) fn heap(&self) -> &Heap {
        &self.0.heap
    }

    pub(crate) fn allocate(&self, size: u64, kind: MemoryKind, pooled: bool) -> Result<Block> {
        self.0.heap.allocate(size, kind, pooled).inspect_err(|error| self.0.driver.note(error))
    }

    /// An idle timeline that nobody else submits to.
    pub(crate) fn take_timeline(&self) -> Result<Arc<Timeline>> {
        self.0.driver.check_alive()?;
        let shelved = self.0.shelf.lock().pop();
        shelved.map_or_else(|| Timeline::new(&self.0.driver, &self.0.info, false), Ok)
    }

    /// Takes back a timeline whose commands are all complete.
    pub(crate) fn shelve(&self, timeline: Arc<Timeline>) {
        if timeline.reset() {
            let mut shelf = self.0.shelf.lock();
            if shelf.len() < SHELVED_TIMELINES {
                return shelf.push(timeline);
            }
        }
        timeline.dismiss_helper();
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.shelf.get_mut().iter().for_each(|timeline| timeline.dismiss_helper());
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.0.id, self.0.info.name)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
