//! From a checked command to an adapter's queue.
//!
//! `order` works out what a command must follow, and zeroes or migrates its memory. It serves
//! `transfer` and `mapping`, and through `claims` a `launch` or a `recording`. A [`Timeline`] then
//! numbers the command and submits it, or leaves it in its `backlog` when the host has a part to play:
//! waiting for another device or a `foreign` event, or a `task` such as `staging`. `progress` learns
//! what has completed and what has failed; `watch` tells tasks and callbacks, and `timing` and `trace`
//! say when.
//!
//! Locks are taken in this order: allocations by address, then one timeline at a time. Nothing
//! waits for a device while it holds either.

mod backlog;
mod claims;
mod crew;
mod driver;
mod foreign;
mod launch;
mod mapping;
mod order;
mod progress;
mod recording;
mod staging;
mod task;
mod timeline;
mod timing;
mod trace;
mod transfer;
mod watch;

use std::sync::Arc;

pub(crate) use driver::Driver;
pub(crate) use foreign::adopt_event;
pub(crate) use launch::{launch, touch};
pub(crate) use mapping::{MapMode, MapRequest, abandon_map, map, unmap};
pub(crate) use order::{Order, visit, wait};
pub(crate) use recording::{Recording, Replay};
pub(crate) use timeline::Timeline;
pub(crate) use timing::Timing;
pub(crate) use trace::trace;
pub(crate) use transfer::{bring_home, copy, fill};
pub(crate) use watch::Watcher;

use crate::{Error, Profile, Result, adapter};

/// A command's number on its timeline, from 1 up.
pub(crate) type Tick = u64;

/// One command of one queue.
#[derive(Clone)]
pub(crate) struct Point {
    timeline: Arc<Timeline>,
    pub(crate) tick: Tick,
}

impl Point {
    #[inline]
    pub(crate) fn new(timeline: &Arc<Timeline>, tick: Tick) -> Self {
        Self { timeline: Arc::clone(timeline), tick }
    }

    #[inline]
    pub(crate) fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        Arc::ptr_eq(&self.timeline, timeline)
    }

    /// Whether the command is known to have ended, well or not. Asks no driver.
    #[inline]
    pub(crate) fn is_complete(&self) -> bool {
        self.timeline.is_complete(self.tick)
    }

    /// Whether the adapter has been given the command.
    pub(crate) fn is_submitted(&self) -> bool {
        self.timeline.state.lock().submitted >= self.tick
    }

    /// As `is_complete`, but asks the driver.
    pub(crate) fn poll(&self) -> bool {
        self.timeline.poll(self.tick)
    }

    pub(crate) fn wait(&self) {
        self.timeline.wait(self.tick);
    }

    pub(crate) fn watch(&self, watcher: Watcher) {
        self.timeline.watch(self.tick, watcher);
    }

    /// The command has ended well, and `timing` is its own.
    pub(crate) fn profile(&self, timing: &Timing) -> Result<Profile> {
        timing.profile(&self.timeline.driver)
    }

    /// An adapter's event at or after the command, which the device has been given.
    pub(crate) fn native_marker(&self) -> Result<Arc<dyn adapter::Event>> {
        let marker =
            self.timeline.marker(&mut self.timeline.lock_when_submitted(self.tick), self.tick)?;
        self.timeline.flush()?;
        if self.timeline.is_complete(marker.tick) {
            // It is new, and no wait for a command would ever see it end.
            marker.event.wait()?;
        }
        Ok(marker.event)
    }

    /// Why the command failed, as far as is known. Once it is complete, the answer is final.
    #[inline]
    pub(crate) fn failure(&self) -> Option<Error> {
        self.timeline.failure(self.tick)
    }
}
