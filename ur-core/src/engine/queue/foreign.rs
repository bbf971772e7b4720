//! Events that other code has made. Each is the one command of a timeline of its own, which counts as
//! another device's. So the host waits for it, and no adapter waits for work that it cannot see.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use super::timeline::Origin;
use super::{AfterUnlock, CommandInfo, Dependencies, Monitor, Point, Timeline};
use crate::adapter::{self, Command, Valid};
use crate::engine::driver::Driver;
use crate::engine::work::Work;
use crate::threads::sync::Mutex;
use crate::threads::sync::atomic::AtomicBool;
use crate::types::error::Result;
use crate::types::info::DeviceInfo;

/// A foreign event may outlive its device and never end, so the device's own monitor, which stops
/// with the device, does not poll it.
static MONITOR: LazyLock<Arc<Monitor>> = LazyLock::new(Monitor::new);

/// A queue whose every event is the foreign one.
#[derive(Clone)]
struct Foreign(Arc<dyn adapter::Event>);

pub(crate) fn adopt_event(
    driver: &Driver,
    info: &DeviceInfo,
    event: Box<dyn adapter::Event>,
) -> Result<Point> {
    let driver = Arc::new(Driver::new(driver.id, driver.native.clone(), info));
    let native = Box::new(Foreign(event.into()));
    let timeline = Arc::new(Timeline::over(&driver, &MONITOR, native, Origin::ForeignEvent));
    let info = CommandInfo {
        name: "foreign event",
        buffer_labels: &Vec::new,
        mark: true,
        timing: None,
        known_failures: 0,
    };
    let (mut dependencies, mut after) = (Dependencies::default(), AfterUnlock::default());
    let tick = timeline.push(&Work::Nothing, &mut dependencies, &info, &mut after)?;
    Ok(Point { timeline, tick })
}

/// The foreign events that a queue's commands are behind, directly or through other queues. Only the
/// thread that enqueues may be able to end one, so it must not wait for room meanwhile.
#[derive(Default)]
pub(super) struct ForeignEvents {
    /// Whether there has ever been one, so that other queues take no lock.
    is_used: AtomicBool,
    /// By the numbers of their timelines.
    events: Mutex<BTreeMap<u64, Point>>,
}

impl ForeignEvents {
    pub(super) fn any_is_unfinished(&self) -> bool {
        let first = || self.events.lock().values().next().cloned();
        while self.is_used.load(Relaxed)
            && let Some(point) = first()
        {
            if !point.poll() {
                return true;
            }
            self.events.lock().remove(&point.timeline.number);
        }
        false
    }

    fn add(&self, points: impl IntoIterator<Item = Point>) {
        let mut events = self.events.lock();
        while events.values().next().is_some_and(Point::is_complete) {
            events.pop_first();
        }
        events.extend(points.into_iter().map(|point| (point.timeline.number, point)));
        self.is_used.store(true, Relaxed);
    }
}

impl Timeline {
    /// Notes the unfinished foreign events that `point` is, or is behind.
    pub(super) fn inherit_foreign(&self, point: &Point) {
        let theirs = &point.timeline.foreign_events;
        if point.timeline.origin == Origin::ForeignEvent {
            self.foreign_events.add([point.clone()]);
        } else if theirs.is_used.load(Relaxed) {
            let mut events = theirs.events.lock();
            events.retain(|_, point| !point.is_complete());
            let inherited: Vec<_> = events.values().cloned().collect();
            drop(events);
            self.foreign_events.add(inherited);
        }
    }
}

// SAFETY: it is given no command, and each of its events is the foreign one.
unsafe impl adapter::Queue for Foreign {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        Err(command.unsupported())
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(self.clone()))
    }

    fn record(&self, _: &mut dyn adapter::Event) -> Result<()> {
        Ok(())
    }

    fn wait(&self, _: &dyn adapter::Event) -> Result<()> {
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        self.0.wait()
    }
}

// SAFETY: no command of the runtime's comes before the event.
unsafe impl adapter::Event for Foreign {
    fn poll(&self) -> Result<bool> {
        self.0.poll()
    }

    fn wait(&self) -> Result<()> {
        self.0.wait()
    }

    fn native(&self) -> Option<(u64, u64)> {
        self.0.native()
    }
}
