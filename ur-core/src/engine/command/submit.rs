//! The one path by which every command enters a queue.
//!
//! Invariant: from the check of its maps until its accesses are recorded, a command holds the locks of
//! all its allocations. So commands on the same bytes take effect in one order, on every queue.

use std::hint::cold_path;
use std::sync::Arc;
use std::{ptr, slice};

use smallvec::SmallVec;

use super::{Access, Command, Destination};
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
    let pushed =
        options.check_wait_list().and_then(|()| submission.lock_and_push(options, command));
    let awaited = pushed.as_ref().ok().filter(|_| options.is_blocking).copied();
    timeline.after_push(&mut submission.after_unlock, awaited)?;
    pushed
}

/// Enqueues work with one access that no live map refuses: a step of a map itself, or of a drop.
pub(super) fn submit_unchecked(
    options: &SubmitOptions<'_>,
    work: Work<'_>,
    access: Access<'_>,
) -> Result<Tick> {
    submit(options, &Command::ignoring_maps(work, &[access]))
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

/// One allocation's lock, and the command's accesses to it.
struct Locked<'a> {
    accesses: &'a [Access<'a>],
    tracking: MutexGuard<'a, Tracking>,
}

impl<'a> Locked<'a> {
    #[inline]
    fn new(accesses: &'a [Access<'a>]) -> Self {
        Self { accesses, tracking: accesses[0].allocation().lock() }
    }

    fn allocation(&self) -> &'a Allocation {
        self.accesses[0].allocation()
    }

    #[cold]
    fn check_maps(&self, command: &Command<'_, '_>) -> Result<()> {
        let (allocation, maps) = (self.allocation(), &self.tracking.maps);
        let mut own =
            command.accesses.iter().filter(|access| ptr::eq(access.allocation(), allocation));
        let checked = match command.check_maps {
            Some(check) => check(allocation, maps),
            None => own.try_for_each(|access| maps.check(access.footprint(), access.mode.writes())),
        };
        checked.map_err(|error| allocation.label_error(error))
    }
}

impl Submission<'_> {
    #[inline(always)]
    fn lock_and_push(
        &mut self,
        options: &SubmitOptions<'_>,
        command: &Command<'_, '_>,
    ) -> Result<Tick> {
        let is_same = |a: &Access<'_>, b: &Access<'_>| ptr::eq(a.allocation(), b.allocation());
        // Most commands have up to two buffers, and arrays let the compiler unroll the loops over them.
        match (command.accesses, options.order_only) {
            ([], []) => self.push_locked(options, command, &mut []),
            ([_], []) => self.push_locked(options, command, &mut [Locked::new(command.accesses)]),
            ([a, b], []) if !is_same(a, b) => {
                let mut locked = [Locked::new(slice::from_ref(a)), Locked::new(slice::from_ref(b))];
                self.push_locked(options, command, &mut locked)
            }
            (mut accesses, order_only) => {
                let mut all = SmallVec::<[_; 8]>::new();
                if !order_only.is_empty() {
                    cold_path();
                    all.extend(accesses.iter().chain(order_only).copied());
                    Access::sort(&mut all);
                    accesses = &all;
                }
                let mut locked = SmallVec::<[_; 8]>::new();
                for accesses in accesses.chunk_by(is_same) {
                    locked.push(Locked::new(accesses));
                }
                self.push_locked(options, command, &mut locked)
            }
        }
    }

    /// Checks maps, prepares the bytes, follows the hazards, pushes the work and records the accesses.
    #[inline(always)]
    fn push_locked(
        &mut self,
        options: &SubmitOptions<'_>,
        command: &Command<'_, '_>,
        locked: &mut [Locked<'_>],
    ) -> Result<Tick> {
        for locked in locked.iter().filter(|locked| !locked.tracking.maps.is_empty()) {
            locked.check_maps(command)?;
        }

        // Most commands find their bytes in place. Otherwise the zeroing or migration is pushed first,
        // as commands with dependencies of their own.
        loop {
            let mut is_current = true;
            for Locked { accesses, tracking } in locked.iter_mut() {
                for access in *accesses {
                    is_current &= self.follow_hazards(access, tracking)?;
                }
            }
            if is_current {
                break;
            }
            self.prepare_all(locked)?;
        }
        for event in options.wait_list {
            self.add_input(&event.point)?;
        }

        // A blocking command is waited for at once, which serves other queues as well as a marker.
        let is_shared = locked.iter().any(|locked| locked.tracking.is_shared);
        let labels = || {
            locked.iter().filter_map(|locked| locked.allocation().options.label.clone()).collect()
        };
        let info = CommandInfo {
            name: options.name,
            buffer_labels: &labels,
            mark: options.has_event || (is_shared && !options.is_blocking),
            timing: options.timing,
            known_failures: self.known_failures,
        };
        let timeline = self.timeline;
        let tick =
            timeline.push(&command.work, &mut self.dependencies, &info, &mut self.after_unlock)?;

        for Locked { accesses, tracking } in locked {
            for access in *accesses {
                let (range, ranges) = (access.range(), &mut tracking.ranges);
                if access.mode.writes() {
                    ranges
                        .update(&range, |state| state.record_write(access.replica, timeline, tick));
                } else {
                    ranges.update(&range, |state| state.record_read(timeline, tick));
                }
            }
        }
        Ok(tick)
    }

    #[cold]
    fn prepare_all(&mut self, locked: &mut [Locked<'_>]) -> Result<()> {
        self.dependencies.clear();
        for Locked { accesses, tracking } in locked {
            for access in accesses.iter().filter(|access| access.mode.needs_old_bytes()) {
                self.prepare(access, tracking)
                    .map_err(|error| access.allocation().label_error(error))?;
            }
        }
        Ok(())
    }

    /// Puts the command after the earlier ones that conflict with `access`. Says whether the bytes
    /// that the access needs are all current on its replica.
    #[inline(always)]
    fn follow_hazards(&mut self, access: &Access<'_>, tracking: &mut Tracking) -> Result<bool> {
        // Another queue may want the rest of the buffer, and should not have to wait for this command.
        if tracking.ranges.is_first_split(&access.range(), self.timeline) {
            self.timeline.mark_submitted();
        }
        let is_private = |state: &RangeState| state.is_private_to(self.timeline, access.replica);
        if tracking.ranges.is_uniformly(&access.range(), is_private) {
            return Ok(true);
        }
        self.follow_hazards_by_range(access, tracking)
    }

    fn follow_hazards_by_range(
        &mut self,
        access: &Access<'_>,
        tracking: &mut Tracking,
    ) -> Result<bool> {
        let (mut is_current, mut waits) = (true, false);
        tracking.ranges.try_for_each(&access.range(), |_, state| {
            if access.mode.needs_old_bytes() {
                let copy = state.sound_copy_on(access.replica);
                is_current &= copy.is_some() || (access.is_order_only && state.is_unwritten());
                if let Some(writer) = copy.and_then(|copy| copy.writer.as_ref()) {
                    waits |= self.add_input(writer)?;
                }
            }
            if access.mode.follows_readers() {
                waits |= self.follow_users(state);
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
