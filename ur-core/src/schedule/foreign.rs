//! Events that other code has made, each as the one command of a timeline of its own. That counts as
//! another device's, so the host waits for it, and no adapter waits for work that it cannot see.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::order::{Order, Turn, enqueue};
use super::{Driver, Point, Timeline};
use crate::adapter::{self, Command, Valid};
use crate::{Device, Result};

#[derive(Clone)]
struct Foreign(Arc<dyn adapter::Event>);

pub(crate) fn adopt_event(device: &Device, event: Box<dyn adapter::Event>) -> Result<Point> {
    let driver = Driver::new(device.id(), Arc::clone(&device.driver().native), device.info());
    let timeline = Timeline::foreign(&Arc::new(driver), Box::new(Foreign(event.into())));
    let order = Order { event: true, ..Order::plain(device, &timeline) };
    enqueue(order, Turn::push_nothing).map(|tick| Point::new(&timeline, tick))
}

impl Timeline {
    /// Notes the unfinished foreign events that `point` is, or is behind.
    #[inline]
    pub(super) fn inherit_foreign(&self, point: &Point) {
        let other = &point.timeline;
        if other.is_foreign || other.has_foreign.load(Relaxed) {
            let mut inherited = other.foreign.lock().clone();
            inherited.extend(other.is_foreign.then(|| point.clone()));
            let mut own = self.foreign.lock();
            own.retain(|it| !inherited.iter().any(|new| new.is_on(&it.timeline)));
            own.extend(inherited);
            own.retain(|it| !it.is_complete());
            self.has_foreign.store(!own.is_empty(), Relaxed);
        }
    }

    /// Whether waiting for room might mean waiting for something that only the caller can end.
    pub(super) fn is_behind_foreign(&self) -> bool {
        self.has_foreign.load(Relaxed) && self.foreign.lock().iter().any(|point| !point.poll())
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

// SAFETY: no command of ours is before it.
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
