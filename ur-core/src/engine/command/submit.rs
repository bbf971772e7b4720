//! The one path by which every command enters a queue.
//!
//! Invariant: from the check of its maps until its accesses are recorded, a command holds the locks of
//! all its allocations. So commands on the same bytes take effect in one order, on every queue.

use std::ptr;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Access, Command, Destination, Mode};
use crate::engine::memory::{Allocation, Device, RangeState, Tracking};
use crate::engine::queue::{
    AfterUnlock, CommandInfo, Dependencies, Event, Point, Tick, Timeline, Timing,
};
use crate::engine::work::Work;
use crate::threads::sync::MutexGuard;
use crate::types::error::Result;

/// The queue that a command goes to, and what its caller wants of it.
#[derive(Clone, Copy)]
pub(crate) struct SubmitOptions<'a> {
    pub(crate) device: &'a Device,
    pub(crate) timeline: &'a Arc<Timeline>,
    /// The command's name in logs and traces. A launch goes by its kernel's.
    pub(crate) name: &'a str,
    pub(crate) wait_list: &'a [&'a Event],
    /// [Accesses](Access::order_only) besides the command's own.
    pub(crate) order_only: &'a [Access<'a>],
    /// Whether the command gets an event, which must not wait for later work.
    pub(crate) has_event: bool,
    pub(crate) is_blocking: bool,
    pub(crate) timing: Option<&'a Arc<Timing>>,
}

impl<'a> SubmitOptions<'a> {
    #[inline]
    pub(crate) fn new(device: &'a Device, timeline: &'a Arc<Timeline>, name: &'a str) -> Self {
        Self {
            device,
            timeline,
            name,
            wait_list: &[],
            order_only: &[],
            has_event: false,
            is_blocking: false,
            timing: None,
        }
    }

    /// Refuses a wait list that holds an event which is known to have failed.
    #[inline]
    pub(crate) fn check_wait_list(&self) -> Result<()> {
        match self.wait_list.iter().find_map(|event| event.point.failure()) {
            Some(error) => Err(error.passed_on("an event in the wait list")),
            None => Ok(()),
        }
    }
}

impl Destination for &SubmitOptions<'_> {
    type Output = Tick;

    #[inline]
    fn device(&self) -> &Device {
        self.device
    }

    #[inline]
    fn accept(self, command: &Command<'_, '_>) -> Result<Tick> {
        submit(self, command)
    }
}

/// Enqueues `command`, and does the waiting before and after that, for which no lock may be held.
pub(super) fn submit(options: &SubmitOptions<'_>, command: &Command<'_, '_>) -> Result<Tick> {
    let timeline = options.timeline;
    timeline.wait_for_room();
    timeline.driver.check_alive()?;
    let mut submission = Submission {
        timeline,
        known_failures: timeline.failure_count(),
        dependencies: Dependencies::default(),
        after_unlock: AfterUnlock::default(),
    };
    let pushed = options.check_wait_list().and_then(|()| submission.push_command(options, command));
    let awaited = pushed.as_ref().ok().filter(|_| options.is_blocking).copied();
    timeline.after_push(submission.after_unlock, awaited).and(pushed)
}

/// Enqueues work with one access that no live map refuses: a step of a map itself, or of a drop.
pub(super) fn submit_unchecked(
    options: &SubmitOptions<'_>,
    work: Work<'_>,
    access: Access<'_>,
) -> Result<Tick> {
    submit(options, &Command { work, accesses: &[access], map_checks: &[] })
}

/// One command on its way into a queue.
pub(super) struct Submission<'a> {
    pub(super) timeline: &'a Arc<Timeline>,
    /// The queue's count of failures before any input was checked. `push` refuses the command if
    /// another has come to light since, so inputs from the same queue need no dependency.
    known_failures: usize,
    dependencies: Dependencies,
    after_unlock: AfterUnlock,
}

impl Submission<'_> {
    fn push_command(
        &mut self,
        options: &SubmitOptions<'_>,
        command: &Command<'_, '_>,
    ) -> Result<Tick> {
        let accesses = || command.accesses.iter().chain(options.order_only);
        let mut locks = Locks::default();
        locks.acquire(accesses());

        if locks.0.iter().any(|(_, tracking)| !tracking.maps.is_empty()) {
            for access in command.map_checks {
                let checked = locks.of(access).maps.check(access.footprint, access.mode.writes());
                checked.map_err(|error| access.allocation.label_error(error))?;
            }
        }

        // Most commands find their bytes in place. Otherwise the zeroing or migration is pushed first,
        // as commands with dependencies of their own.
        loop {
            let mut is_current = true;
            for access in accesses() {
                is_current &= self.follow_hazards(access, locks.of(access))?;
            }
            if is_current {
                break;
            }
            self.dependencies.clear();
            for access in accesses().filter(|access| access.mode.needs_old_bytes()) {
                let prepared = self.prepare(access, locks.of(access));
                prepared.map_err(|error| access.allocation.label_error(error))?;
            }
        }
        for event in options.wait_list {
            self.add_input(&event.point)?;
        }

        // A blocking command is waited for at once, which serves other queues as well as a marker.
        let is_shared = locks.0.iter().any(|(_, tracking)| tracking.is_shared);
        let labels = locks.0.iter().map(|(allocation, _)| &allocation.options.label);
        let info = CommandInfo {
            name: command.work.kernel_label().unwrap_or(options.name),
            buffer_labels: &|| labels.clone().flatten().cloned().collect(),
            mark: options.has_event || (is_shared && !options.is_blocking),
            timing: options.timing,
            known_failures: self.known_failures,
        };
        let timeline = self.timeline;
        let tick =
            timeline.push(&command.work, &mut self.dependencies, &info, &mut self.after_unlock)?;

        for access in accesses() {
            locks.of(access).ranges.update(&access.range, |state| match access.mode.writes() {
                true => state.record_write(access.replica, timeline, tick),
                false => state.record_read(timeline, tick),
            });
        }
        Ok(tick)
    }

    /// Puts the command after the earlier ones that conflict with `access`. Says whether the bytes
    /// that the access needs are all current on its replica.
    #[inline]
    fn follow_hazards(&mut self, access: &Access<'_>, tracking: &mut Tracking) -> Result<bool> {
        let (mut is_current, mut waits) = (true, false);
        tracking.ranges.try_for_each(&access.range, |_, state| {
            if access.mode.needs_old_bytes() {
                let copy = state.sound_copy_on(access.replica);
                is_current &= copy.is_some();
                if let Some(writer) = copy.and_then(|copy| copy.writer.as_ref()) {
                    waits |= self.add_input(writer)?;
                }
            }
            if access.mode.follows_readers() {
                waits |= self.follow_users(state);
            } else if access.mode == Mode::Follow {
                state.writers().for_each(|writer| waits |= self.add_hazard(writer));
            }
            Ok(())
        })?;
        tracking.is_shared |= waits;
        Ok(is_current)
    }

    /// Says whether that takes a wait for another queue, as the next two do.
    #[inline]
    pub(super) fn follow_users(&mut self, state: &RangeState) -> bool {
        state.users().fold(false, |waits, user| self.add_hazard(user) | waits)
    }

    #[inline]
    pub(super) fn add_input(&mut self, point: &Point) -> Result<bool> {
        Ok(!point.is_on(self.timeline) && self.dependencies.add_input(point)?)
    }

    #[inline]
    fn add_hazard(&mut self, point: &Point) -> bool {
        !point.is_on(self.timeline) && self.dependencies.add_hazard(point)
    }

    /// Pushes a step of the runtime's own on `allocation`, after the dependencies added so far.
    pub(super) fn push_step(
        &mut self,
        name: &str,
        allocation: &Allocation,
        work: &Work<'_>,
    ) -> Result<Tick> {
        let info = CommandInfo {
            name,
            buffer_labels: &|| allocation.options.label.iter().cloned().collect(),
            mark: false,
            timing: None,
            known_failures: self.known_failures,
        };
        self.timeline.push(work, &mut self.dependencies, &info, &mut self.after_unlock)
    }
}

/// The locks of a command's allocations, in the order of their addresses.
#[derive(Default)]
struct Locks<'a>(SmallVec<[(&'a Allocation, MutexGuard<'a, Tracking>); 8]>);

impl<'a> Locks<'a> {
    #[inline]
    fn acquire<'b: 'a>(&mut self, accesses: impl Iterator<Item = &'a Access<'b>>) {
        let mut allocations = SmallVec::<[&Allocation; 8]>::new();
        for access in accesses {
            let allocation: &Allocation = &access.allocation;
            let address = ptr::from_ref(allocation);
            if let Err(index) =
                allocations.binary_search_by_key(&address, |other| ptr::from_ref(*other))
            {
                allocations.insert(index, allocation);
            }
        }
        for &allocation in &allocations {
            self.0.push((allocation, allocation.lock()));
        }
    }

    #[inline]
    fn of(&mut self, access: &Access<'_>) -> &mut Tracking {
        let address = Arc::as_ptr(&access.allocation);
        let index = self.0.partition_point(|(other, _)| ptr::from_ref(*other) < address);
        &mut self.0[index].1
    }
}
