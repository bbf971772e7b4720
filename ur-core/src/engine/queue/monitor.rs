//! A device's threads: one that polls its watched queues, and a few that run their backlogs.
//!
//! Their number does not grow with the number of queues, and no queue waits for another's work. The
//! polling thread never waits for the device, and neither does the last free backlog thread.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backlog::Blocking;
use super::watch::NextPoll;
use super::{Tick, Timeline};
use crate::threads::Background;
use crate::threads::sync::{self, Condvar, Mutex, thread};

/// Enough for an upload, a download and a migration to overlap. `ur-model` has few queues, and so
/// needs fewer threads to reach the last one.
const BACKLOG_THREADS: usize = if cfg!(ur_model) { 2 } else { 4 };
/// A command is polled without a pause for this long, as a sleep takes at least as long.
const SPIN_TIME: Duration = Duration::from_micros(60);
/// After that, each pause is this fraction of the time waited so far.
const BACK_OFF_DIVISOR: u32 = 16;
/// The longest pause is this for each polled queue, which bounds the cost of all the polls.
const PAUSE_PER_QUEUE: Duration = Duration::from_micros(100);
/// The longest pause while there are few.
const PAUSE_FOR_FEW_QUEUES: Duration = Duration::from_millis(1);

pub(crate) struct Monitor {
    schedule: Mutex<Schedule>,
    rescheduled: Condvar,
    polling_thread: Background,
    backlogs: Mutex<Backlogs>,
    backlog_threads: Background,
}

/// When a timeline is polled next, and a serial number that keeps equal times in order.
type Slot = (Instant, u64);

#[derive(Default)]
struct Schedule {
    polls: BTreeMap<Slot, Poll>,
    /// Each timeline's slot, by its number.
    slots: BTreeMap<u64, Slot>,
    last_serial: u64,
}

struct Poll {
    timeline: Arc<Timeline>,
    /// The command that was still running at the last poll, and when it was first polled.
    running: Option<(Tick, Instant)>,
}

#[derive(Default)]
struct Backlogs {
    ready: VecDeque<Arc<Timeline>>,
    /// The number of threads that are running a backlog and may block.
    blocking: usize,
}

impl Schedule {
    /// Keeps the earlier time if the timeline has one already.
    fn add(&mut self, time: Instant, poll: Poll) {
        if let Some(slot) = self.slots.get(&poll.timeline.number) {
            if slot.0 <= time {
                return;
            }
            self.polls.remove(slot);
        }
        self.last_serial += 1;
        self.slots.insert(poll.timeline.number, (time, self.last_serial));
        self.polls.insert((time, self.last_serial), poll);
    }

    fn next_time(&self) -> Option<Instant> {
        self.polls.keys().next().map(|(time, _)| *time)
    }

    fn pop(&mut self) -> Option<Poll> {
        let (_, poll) = self.polls.pop_first()?;
        self.slots.remove(&poll.timeline.number);
        Some(poll)
    }
}

impl Monitor {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            schedule: Mutex::default(),
            rescheduled: Condvar::default(),
            polling_thread: Background::outside_gate("ur-poll", 1),
            backlogs: Mutex::default(),
            backlog_threads: Background::outside_gate("ur-backlog", BACKLOG_THREADS),
        })
    }

    /// Ends the threads of a device whose commands are all complete, so that they keep no driver open.
    pub(crate) fn stop(&self) {
        self.backlog_threads.dismiss();
        self.polling_thread.dismiss();
    }

    /// Has the timeline polled now, and then for as long as it is watched.
    pub(super) fn poll_soon(self: &Arc<Self>, timeline: &Arc<Timeline>) {
        let poll = Poll { timeline: Arc::clone(timeline), running: None };
        self.schedule.lock().add(sync::now(), poll);
        self.rescheduled.notify_one();
        self.polling_thread.call(self, Self::poll_all);
    }

    /// Has a thread run the timeline's backlog, whose status is `Running`.
    pub(super) fn run_soon(self: &Arc<Self>, timeline: &Arc<Timeline>) {
        self.backlogs.lock().ready.push_back(Arc::clone(timeline));
        self.backlog_threads.call(self, Self::run_backlogs);
    }

    fn poll_all(&self) {
        while let Some(Poll { timeline, running }) = self.next_poll() {
            let NextPoll::Later(tick) = timeline.poll_watched() else { continue };
            let now = sync::now();
            let since = running.filter(|(last, _)| *last == tick).map_or(now, |(_, since)| since);
            let mut schedule = self.schedule.lock();
            let longest = (PAUSE_PER_QUEUE * schedule.polls.len() as u32).max(PAUSE_FOR_FEW_QUEUES);
            let is_spinning = now - since < SPIN_TIME;
            let pause = if is_spinning { Duration::ZERO } else { (now - since) / BACK_OFF_DIVISOR };
            let poll = Poll { timeline, running: Some((tick, since)) };
            schedule.add(now + pause.min(longest), poll);
            drop(schedule);
            if is_spinning {
                thread::yield_now();
            }
        }
    }

    /// Sleeps until a poll is due, unless none is scheduled.
    fn next_poll(&self) -> Option<Poll> {
        let mut schedule = self.schedule.lock();
        loop {
            let time = schedule.next_time()?;
            let pause = time.saturating_duration_since(sync::now());
            if pause.is_zero() {
                return schedule.pop();
            }
            let has_changed = |schedule: &Schedule| schedule.next_time() != Some(time);
            schedule = self.rescheduled.wait_until(schedule, pause, has_changed);
        }
    }

    fn run_backlogs(&self) {
        let mut backlogs = self.backlogs.lock();
        while let Some(timeline) = backlogs.ready.pop_front() {
            let may_block = backlogs.blocking + 1 < BACKLOG_THREADS;
            backlogs.blocking += usize::from(may_block);
            drop(backlogs);
            let blocking = if may_block { Blocking::Allowed } else { Blocking::Forbidden };
            // After each command a backlog gives way to those that are waiting for a thread.
            let is_first = std::cell::Cell::new(true);
            timeline.run_backlog(blocking, |_| {
                is_first.replace(false) || self.backlogs.lock().ready.is_empty()
            });
            drop(timeline);
            backlogs = self.backlogs.lock();
            backlogs.blocking -= usize::from(may_block);
        }
    }
}
