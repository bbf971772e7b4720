//! Wakers and callbacks that wait for a command, and the threads that serve them.
//!
//! A timeline that is watched has a thread which follows its progress. That only wakes tasks, and
//! hands callbacks on to one other thread, where they may block without stalling anything else.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, LazyLock};
use std::task::Waker;

use super::{Tick, Timeline};
use crate::adapter::Background;
use crate::sync::Mutex;

type Callback = Box<dyn FnOnce() + Send>;

pub(crate) enum Watcher {
    Task(Waker),
    Callback(Callback),
}

#[derive(Default)]
pub(super) struct Watch {
    watchers: Mutex<BTreeMap<Tick, Vec<Watcher>>>,
    pub(super) thread: Background,
}

static DUE: LazyLock<(Arc<Mutex<VecDeque<Callback>>>, Background)> =
    LazyLock::new(Default::default);

thread_local! {
    pub(super) static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

fn run_callbacks(due: &Mutex<VecDeque<Callback>>) {
    let outer = IN_CALLBACK.replace(true);
    while let Some(callback) = { due.lock().pop_front() } {
        // The panic hook has reported it, and there is nobody to hand it to.
        let _ = panic::catch_unwind(AssertUnwindSafe(callback));
    }
    IN_CALLBACK.set(outer);
}

impl Timeline {
    /// Tells `watcher` once `tick` has ended.
    pub(crate) fn watch(self: &Arc<Self>, tick: Tick, watcher: Watcher) {
        let mut all = self.watch.watchers.lock();
        let watchers = all.entry(tick).or_default();
        let is_known = |known: &Watcher| match (known, &watcher) {
            (Watcher::Task(known), Watcher::Task(waker)) => known.will_wake(waker),
            _ => false,
        };
        if !watchers.iter().any(is_known) {
            watchers.push(watcher);
        }
        drop(all);
        if self.is_complete(tick) {
            self.tell_watchers();
        } else {
            self.watch.thread.call(self, Self::follow_progress);
        }
    }

    /// Says whether any are left.
    fn tell_watchers(&self) -> bool {
        let mut all = self.watch.watchers.lock();
        let later = all.split_off(&(self.completed.load(Acquire) + 1));
        let (ended, any_left) = (std::mem::replace(&mut *all, later), !all.is_empty());
        let (due, thread) = &*DUE;
        let (mut wakers, mut has_callbacks) = (Vec::new(), false);
        // Under the lock, so that one queue's callbacks keep their order.
        for watcher in ended.into_values().flatten() {
            match watcher {
                Watcher::Task(waker) => wakers.push(waker),
                Watcher::Callback(callback) => {
                    due.lock().push_back(callback);
                    has_callbacks = true;
                }
            }
        }
        drop(all);
        wakers.into_iter().for_each(Waker::wake);
        if has_callbacks {
            thread.call(due, run_callbacks);
        }
        any_left
    }

    /// Goes marker by marker, because a watcher of an earlier command may yet come.
    fn follow_progress(&self) {
        while self.tell_watchers() {
            self.wait((self.completed.load(Acquire) + 1).min(self.tail()));
        }
    }
}
