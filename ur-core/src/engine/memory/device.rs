//! A device as all of its contexts share it: its driver, its heap, its threads and its idle queues.

use std::sync::Arc;

use super::heap::Heap;
use crate::adapter::{self, Details, Lazy};
use crate::engine::driver::Driver;
use crate::engine::queue::{Monitor, Timeline, TimelineOptions};
use crate::engine::work::{Peer, Stream};
use crate::threads::gate::Guarded;
use crate::threads::sync::Mutex;
use crate::types::error::Result;
use crate::types::info::{DeviceId, DeviceInfo};

/// The idle queues that a device keeps for reuse.
const MOST_IDLE_TIMELINES: usize = 32;

pub(crate) struct Device {
    pub(crate) info: DeviceInfo,
    pub(crate) driver: Arc<Driver>,
    pub(crate) heap: Heap,
    pub(crate) monitor: Arc<Monitor>,
    details: Lazy<Details>,
    idle_timelines: Mutex<Vec<Arc<Timeline>>>,
}

impl Device {
    pub(crate) fn new(id: DeviceId, native: Arc<dyn adapter::Device>) -> Arc<Self> {
        let info = native.info();
        let driver = Arc::new(Driver::new(id, Guarded::new(native), &info));
        Arc::new(Self {
            heap: Heap::new(&driver, &info),
            info,
            driver,
            monitor: Monitor::new(),
            details: Lazy::new(),
            idle_timelines: Mutex::default(),
        })
    }

    pub(crate) fn id(&self) -> DeviceId {
        self.driver.id
    }

    pub(crate) fn details(&self) -> Result<&Details> {
        self.details.get_or_try_init(|| self.driver.native.details())
    }

    /// An idle timeline that nobody else submits to.
    pub(crate) fn take_timeline(&self, options: TimelineOptions) -> Result<Arc<Timeline>> {
        self.driver.check_alive()?;
        let is_plain = !options.profiling && options.label.is_none();
        match is_plain.then(|| self.idle_timelines.lock().pop()).flatten() {
            Some(timeline) => Ok(timeline),
            None => Timeline::new(&self.driver, &self.monitor, &self.info, options),
        }
    }

    /// Takes back a timeline whose commands are all complete.
    pub(crate) fn return_to_pool(&self, timeline: Arc<Timeline>) {
        if timeline.reset() {
            let mut idle = self.idle_timelines.lock();
            if idle.len() < MOST_IDLE_TIMELINES {
                idle.push(timeline);
            }
        }
    }

    /// Lends `body` a queue for the runtime's own commands, and waits for those.
    pub(crate) fn with_timeline<T>(
        &self,
        body: impl FnOnce(&Arc<Timeline>) -> Result<T>,
    ) -> Result<T> {
        let timeline = self.take_timeline(TimelineOptions::default())?;
        let outcome = body(&timeline);
        timeline.wait(timeline.tail());
        // After an error its native queue may go on failing, with no command to put that down to.
        outcome.inspect(|_| self.return_to_pool(timeline))
    }
}

impl Peer for Device {
    fn driver(&self) -> &Driver {
        &self.driver
    }

    fn with_transfer_queue(&self, body: &dyn Fn(&dyn Stream) -> Result<()>) -> Result<()> {
        self.with_timeline(|timeline| body(&**timeline))
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.monitor.stop();
    }
}
