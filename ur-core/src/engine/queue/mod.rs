//! Numbered commands on an adapter's queue, and which of them are submitted, complete or failed.
//!
//! | File | Job |
//! |---|---|
//! | `timeline` | gives a command its tick, and submits it or holds it back |
//! | `dependencies` | the commands of other queues that a command must follow |
//! | `backlog` | runs the commands that were held back |
//! | `progress`, `failures` | learn what has completed, and record what has failed |
//! | `counts` | fails an indirect launch whose counts could not be run |
//! | `watch`, `monitor` | tell futures and callbacks, from a few threads for each device |
//! | `foreign` | events that other code has made |
//! | `timing`, `trace` | the times of commands, and `UR_TRACE` |

mod backlog;
mod counts;
mod dependencies;
mod failures;
mod foreign;
mod monitor;
mod progress;
mod timeline;
mod timing;
mod trace;
mod watch;

use std::sync::Arc;

pub(crate) use dependencies::Dependencies;
pub(crate) use foreign::adopt_event;
pub(crate) use monitor::Monitor;
pub(crate) use timeline::{AfterUnlock, CommandInfo, Timeline, TimelineOptions};
pub(crate) use timing::Timing;
pub(crate) use trace::trace;
pub(crate) use watch::Watcher;

use crate::types::error::Error;

/// A command's number on its timeline, from 1 up.
pub(crate) type Tick = u64;

/// One command of one queue.
#[derive(Clone)]
pub(crate) struct Point {
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) tick: Tick,
}

/// A command's place, and its times if it is profiled.
#[derive(Clone)]
pub(crate) struct Event {
    pub(crate) point: Point,
    pub(crate) timing: Option<Arc<Timing>>,
}

impl Point {
    #[inline]
    pub(crate) fn new(timeline: &Arc<Timeline>, tick: Tick) -> Self {
        Self { timeline: Arc::clone(timeline), tick }
    }

    #[inline]
    pub(crate) fn is_on(&self, timeline: &Timeline) -> bool {
        std::ptr::eq(&*self.timeline, timeline)
    }

    /// Whether the command is known to have ended, well or not. Asks no driver.
    #[inline]
    pub(crate) fn is_complete(&self) -> bool {
        self.timeline.is_complete(self.tick)
    }

    /// As `is_complete`, but asks the driver.
    pub(crate) fn poll(&self) -> bool {
        self.timeline.poll(self.tick)
    }

    pub(crate) fn wait(&self) {
        self.timeline.wait(self.tick);
    }

    /// Why the command failed, as far as is known. Once it is complete, the answer is final.
    #[inline]
    pub(crate) fn failure(&self) -> Option<Error> {
        self.timeline.failure(self.tick)
    }
}

impl PartialEq for Point {
    fn eq(&self, other: &Self) -> bool {
        self.tick == other.tick && self.is_on(&other.timeline)
    }
}
