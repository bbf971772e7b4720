//! What waits for a command without blocking a thread: futures, callbacks and parked backlogs.
//!
//! The device's [monitor](super::Monitor) follows a watched timeline and tells its watchers. A
//! callback becomes due on whichever thread sees its command end, so it is due by the time that
//! `finish` returns.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::task::{Wake, Waker};

use super::{Tick, Timeline};
use crate::threads::callbacks::{self, Callback};
use crate::threads::{contain_panic, gate};

pub(crate) enum Watcher {
    /// A task to wake.
    Task(Waker),
    /// A parked backlog to resume.
    Backlog(Arc<Timeline>),
    /// Host memory that the command uses, to be freed.
    Memory(Box<dyn Send>),
}

/// Tells one tick's watchers apart, so that a task which is polled again adds none.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Task { data: usize, vtable: usize },
    Serial(u64),
}

#[derive(Default)]
pub(super) struct Watchers {
    watchers: BTreeMap<(Tick, Identity), Watcher>,
    /// By tick, and then in the order in which they were added.
    callbacks: BTreeMap<(Tick, u64), Callback>,
    last_serial: u64,
    /// The tick of the marker at which the adapter will notify the monitor.
    notifies_at: Option<Tick>,
}

/// When the monitor should look at a timeline again.
pub(super) enum NextPoll {
    /// After a while, as this command is still running.
    Later(Tick),
    /// When it is told to: by the adapter, the backlog or a new watcher.
    OnRequest,
}

impl Watchers {
    pub(super) fn first_tick(&self) -> Option<Tick> {
        let watched = self.watchers.keys().next().map(|(tick, _)| *tick);
        watched.into_iter().chain(self.callbacks.keys().next().map(|(tick, _)| *tick)).min()
    }

    /// Hands the callbacks up to `tick` to their thread, and says whether there were any.
    #[inline]
    pub(super) fn make_callbacks_due(&mut self, timeline: &Timeline, tick: Tick) -> bool {
        let before = self.callbacks.len();
        while let Some(entry) = self.callbacks.first_entry().filter(|entry| entry.key().0 <= tick) {
            let outcome = timeline.failure(entry.key().0).map_or(Ok(()), Err);
            callbacks::push(entry.remove(), outcome);
        }
        self.callbacks.len() < before
    }

    fn next_serial(&mut self) -> u64 {
        self.last_serial += 1;
        self.last_serial
    }
}

impl Watcher {
    fn tell(self) {
        match self {
            Self::Task(waker) => contain_panic(|| waker.wake()),
            Self::Backlog(timeline) => timeline.resume_backlog(),
            Self::Memory(memory) => drop(memory),
        }
    }
}

impl Timeline {
    /// Tells `watcher` once `tick` has ended.
    pub(crate) fn watch(self: &Arc<Self>, tick: Tick, watcher: Watcher) {
        let mut state = self.state.lock();
        if self.is_complete(tick) {
            drop(state);
            return watcher.tell();
        }
        let identity = match &watcher {
            Watcher::Task(waker) => Identity::Task {
                data: waker.data().addr(),
                vtable: std::ptr::from_ref(waker.vtable()).addr(),
            },
            _ => Identity::Serial(state.watchers.next_serial()),
        };
        let is_first = state.watchers.first_tick().is_none_or(|first| tick < first);
        // A duplicate is dropped after the lock, as that runs the waker's code.
        let _duplicate = match state.watchers.watchers.entry((tick, identity)) {
            Entry::Occupied(_) => Some(watcher),
            Entry::Vacant(entry) => {
                entry.insert(watcher);
                None
            }
        };
        drop(state);
        if is_first {
            self.monitor.poll_soon(self);
        }
    }

    /// Has `callback` called with the outcome of `tick`, on the thread for callbacks.
    pub(crate) fn on_complete(self: &Arc<Self>, tick: Tick, callback: Callback) {
        let mut state = self.state.lock();
        let is_first = state.watchers.first_tick().is_none_or(|first| tick < first);
        let serial = state.watchers.next_serial();
        state.watchers.callbacks.insert((tick, serial), callback);
        let is_due = state.watchers.make_callbacks_due(self, self.completed.load(Acquire));
        drop(state);
        if is_due {
            callbacks::start();
        } else if is_first {
            self.monitor.poll_soon(self);
        }
    }

    /// Tells the watchers of all the commands that have ended. Does not wait for the device.
    pub(super) fn poll_watched(self: &Arc<Self>) -> NextPoll {
        loop {
            let mut state = self.state.lock();
            let next = state.watchers.watchers.first_entry();
            if let Some(entry) = next.filter(|entry| self.is_complete(entry.key().0)) {
                let watcher = entry.remove();
                drop(state);
                watcher.tell();
                continue;
            }
            let first = state.watchers.first_tick().filter(|&tick| tick <= state.submitted);
            let Some(tick) = first else { return NextPoll::OnRequest };
            drop(state);
            if !self.poll(tick) {
                let is_notified = self.request_notification(tick);
                return if is_notified { NextPoll::OnRequest } else { NextPoll::Later(tick) };
            }
        }
    }

    /// Asks the adapter to call the monitor when the marker after `tick` ends. Says whether it will.
    fn request_notification(self: &Arc<Self>, tick: Tick) -> bool {
        let _call = gate::enter();
        let mut state = self.state.lock();
        let Some(marker) = state.marker_covering(tick).cloned() else { return false };
        if state.watchers.notifies_at == Some(marker.tick) {
            return true;
        }
        state.watchers.notifies_at = Some(marker.tick);
        drop(state);
        let will_notify = marker.event.notify(&Waker::from(Arc::clone(self)));
        if !will_notify {
            self.state.lock().watchers.notifies_at = None;
        }
        will_notify
    }
}

impl Wake for Timeline {
    fn wake(self: Arc<Self>) {
        self.state.lock().watchers.notifies_at = None;
        self.monitor.poll_soon(&self);
    }
}
