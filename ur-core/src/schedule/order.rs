//! What a command must follow, and what must happen to its memory first.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use super::task::{Place, Task};
use super::timeline::{Chores, Dependencies, Dependency, Notes, Route};
use super::{Point, Tick, Timeline, Timing};
use crate::adapter::{Command, Fill, Valid};
use crate::geometry::Shape;
use crate::memory::{Allocation, Block, Home, Tracking};
use crate::{Device, Event, Result};

/// Where a command goes, and what its caller wants of it.
#[derive(Clone, Copy)]
pub(crate) struct Order<'a> {
    pub(crate) device: &'a Device,
    pub(crate) timeline: &'a Arc<Timeline>,
    pub(crate) after: &'a [&'a Event],
    /// Whether the command gets an event, which must not wait for later work.
    pub(crate) event: bool,
    pub(crate) blocking: bool,
    /// Its name in logs and traces.
    pub(crate) label: &'a str,
    pub(crate) timing: Option<&'a Arc<Timing>>,
}

impl<'a> Order<'a> {
    #[inline]
    pub(crate) fn plain(device: &'a Device, timeline: &'a Arc<Timeline>) -> Self {
        Self {
            device,
            timeline,
            after: &[],
            event: false,
            blocking: false,
            label: "wait",
            timing: None,
        }
    }

    /// Refuses a wait list that holds an event which is known to have failed.
    #[inline]
    pub(crate) fn check_wait_list(&self) -> Result<()> {
        match self.after.iter().find_map(|event| event.point().failure()) {
            Some(error) => Err(error.passed_on("an event in the wait list")),
            None => Ok(()),
        }
    }
}

/// How a command uses an allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    /// Writes some bytes, so the others must be there.
    Update,
    /// Writes every byte.
    Replace,
}

impl Use {
    #[inline]
    pub(super) fn writing(bytes: u64, allocation: &Allocation) -> Self {
        if bytes == allocation.size() { Self::Replace } else { Self::Update }
    }
}

/// An allocation's replica on the queue's device.
#[derive(Clone, Copy)]
pub(super) struct Replica<'a> {
    pub(super) allocation: &'a Allocation,
    pub(super) index: usize,
    pub(super) block: &'a Block,
}

/// One command on its way into a queue.
pub(super) struct Turn<'a> {
    pub(super) order: Order<'a>,
    dependencies: Dependencies,
    known_failures: usize,
    shared: bool,
    chores: Chores,
}

/// Runs `place`, which locks allocations and pushes one command, and does the waiting around it.
#[inline]
pub(super) fn enqueue<'a>(
    order: Order<'a>,
    place: impl FnOnce(&mut Turn<'a>) -> Result<Tick>,
) -> Result<Tick> {
    let timeline = order.timeline;
    timeline.make_room();
    timeline.driver.check_alive()?;
    let known_failures = timeline.failure_count.load(Acquire);
    order.check_wait_list()?;
    let mut turn = Turn {
        order,
        dependencies: Dependencies::new(),
        known_failures,
        shared: false,
        chores: Chores::default(),
    };
    let placed = place(&mut turn);
    let awaited = placed.as_ref().ok().filter(|_| order.blocking).copied();
    if turn.chores.run_backlog {
        timeline.run_backlog(awaited.unwrap_or(turn.chores.own_job));
    }
    if let Some(error) = turn.chores.failure {
        return Err(error);
    }
    if let Some(tick) = awaited {
        timeline.wait(tick);
        return timeline.failure(tick).map_or(placed, Err);
    }
    if turn.chores.poll {
        timeline.catch_up();
    }
    placed
}

impl<'a> Turn<'a> {
    /// May allocate and wait for memory, so no lock may be held.
    #[inline]
    pub(super) fn replica<'b>(&self, allocation: &'b Allocation) -> Result<Replica<'b>> {
        let (index, block) = allocation.replica_on(self.order.device)?;
        Ok(Replica { allocation, index, block })
    }

    /// Makes `replica` hold the buffer's bytes, unless `using` needs none of them. Any zeroing or
    /// migration is a command of its own, so this comes before any call of `follow`.
    #[inline]
    pub(super) fn prepare(
        &mut self,
        replica: Replica<'_>,
        tracking: &mut Tracking,
        using: Use,
    ) -> Result<()> {
        let sound = |origin: &Point| origin.failure().is_none();
        if using == Use::Replace
            || (tracking.origin(replica.index).is_some_and(sound) && tracking.spoiled.is_none())
        {
            return Ok(());
        }
        self.make_current(replica, tracking)
    }

    #[inline(never)]
    fn make_current(&mut self, replica: Replica<'_>, tracking: &mut Tracking) -> Result<()> {
        let Replica { allocation, index, block } = replica;
        let (timeline, size) = (self.order.timeline, allocation.size());
        let step = |label| Notes { label, mark: false, timing: None };
        let lost = |error: crate::Error| error.passed_on("the work that last wrote the buffer");
        if let Some(error) = tracking.spoiled.clone() {
            return Err(lost(error));
        }
        let holder = tracking.current().find_map(|(holder, origin)| {
            let alive = allocation.devices()[holder].driver().check_alive().is_ok();
            let source =
                allocation.block(holder).filter(|_| alive && origin.failure().is_none())?;
            Some((holder, source, origin.clone()))
        });
        if let Some((holder, source, origin)) = holder {
            self.depend(&origin, true)?;
            if tracking.origin(index).is_some() {
                // An earlier migration here failed, and its readers may not have stopped yet.
                tracking.users().try_for_each(|user| self.depend(user, false).map(drop))?;
            }
            let task = || Task::Migrate {
                owner: allocation.devices()[holder].clone(),
                source: Arc::clone(&source.mem),
                target: Arc::clone(&block.mem),
                shape: Shape::linear(source.offset, block.offset, size),
            };
            let tick = self.push_step(Route::Host, task, step("migrate"))?;
            tracking.record_migration(index, timeline, tick);
            tracking.shared = true;
        } else if let Some((holder, origin)) = tracking.current().next() {
            origin.failure().map_or(Ok(()), |error| Err(lost(error)))?;
            allocation.devices()[holder].driver().check_alive()?;
        } else if let Home::Caller(memory) = allocation.home() {
            let (source, target) = (Place::Caller(memory), Place::Mem(Arc::clone(&block.mem)));
            let task =
                || Task::Copy { source, target, shape: Shape::linear(0, block.offset, size) };
            let tick = self.push_step(Route::Host, task, step("upload"))?;
            tracking.record_write(index, timeline, tick);
        } else {
            let tick = with_fill(timeline, block, 0, size, &[0], |route, task| {
                self.push_step(route, task, step("zero"))
            })?;
            tracking.record_write(index, timeline, tick);
        }
        Ok(())
    }

    /// Puts the command after the earlier ones that conflict with `using` the allocation.
    #[inline]
    pub(super) fn follow(
        &mut self,
        replica: Replica<'_>,
        tracking: &mut Tracking,
        using: Use,
    ) -> Result<()> {
        let origin = tracking.origin(replica.index).filter(|_| using != Use::Replace);
        let mut waits = origin.map_or(Ok(false), |origin| self.depend(origin, true))?;
        if using != Use::Read {
            for user in tracking.users() {
                waits |= self.depend(user, false)?;
            }
        }
        tracking.shared |= waits;
        self.shared |= tracking.shared;
        Ok(())
    }

    /// Puts the command after `point`, and says whether that takes a wait.
    #[inline]
    fn depend(&mut self, point: &Point, must_succeed: bool) -> Result<bool> {
        // A failure on this queue that `prepare` did not see is caught when the command is pushed.
        if point.is_on(self.order.timeline) {
            return Ok(false);
        }
        self.depend_on_other_queue(point, must_succeed)
    }

    fn depend_on_other_queue(&mut self, point: &Point, must_succeed: bool) -> Result<bool> {
        if point.is_complete() {
            return match point.failure() {
                Some(error) if must_succeed => Err(error.passed_on("work on another queue")),
                _ => Ok(false),
            };
        }
        let covered = self.dependencies.iter().any(|known| {
            known.point.is_on(&point.timeline)
                && if must_succeed {
                    known.must_succeed && known.point.tick == point.tick
                } else {
                    known.point.tick >= point.tick
                }
        });
        if !covered {
            self.order.timeline.inherit_foreign(point);
            let same_device = Arc::ptr_eq(&point.timeline.driver, &self.order.timeline.driver);
            let marker =
                same_device.then(|| point.timeline.marker_if_submitted(point.tick)).flatten();
            self.dependencies.push(Dependency { point: point.clone(), must_succeed, marker });
        }
        Ok(true)
    }

    /// Pushes the caller's command, after its wait list.
    #[inline]
    pub(super) fn push(&mut self, route: Route<'_>, task: impl FnOnce() -> Task) -> Result<Tick> {
        for event in self.order.after {
            self.depend(event.point(), true)?;
        }
        // A blocking command is waited for at once, which serves everyone as well as a marker.
        let mark = self.order.event || (self.shared && !self.order.blocking);
        self.push_step(
            route,
            task,
            Notes { label: self.order.label, mark, timing: self.order.timing },
        )
    }

    pub(super) fn push_nothing(&mut self) -> Result<Tick> {
        self.push(Route::Nothing, || Task::Nothing)
    }

    #[inline]
    fn push_step(
        &mut self,
        route: Route<'_>,
        task: impl FnOnce() -> Task,
        notes: Notes<'_>,
    ) -> Result<Tick> {
        let Self { order, dependencies, known_failures, chores, .. } = self;
        order.timeline.push(dependencies, route, task, notes, *known_failures, chores)
    }
}

/// Hands `push` both forms of a fill: the one to submit and the one to hold back.
#[inline]
pub(super) fn with_fill(
    timeline: &Timeline,
    block: &Block,
    offset: u64,
    size: u64,
    pattern: &[u8],
    push: impl FnOnce(Route<'_>, &dyn Fn() -> Task) -> Result<Tick>,
) -> Result<Tick> {
    let offset = block.offset + offset;
    let fill = Fill { target: &*block.mem, offset, size, pattern };
    let taken = timeline.driver.takes_fill(&fill);
    let command = Valid(Command::Fill(fill));
    let route = if taken { Route::Submit(&command) } else { Route::Host };
    push(route, &|| Task::Fill {
        target: Arc::clone(&block.mem),
        offset,
        size,
        pattern: pattern.into(),
    })
}

/// Enqueues a command that only waits, and counts as a use of the one replica of `allocation`, on
/// whichever device that is. One on each side of a command orders it by memory that the core does
/// not see it use.
pub(crate) fn visit(order: Order<'_>, allocation: &Allocation, writes: bool) -> Result<()> {
    let place = |turn: &mut Turn<'_>| {
        let tracking = &mut *allocation.lock();
        for user in tracking.users().take(if writes { usize::MAX } else { 1 }) {
            turn.shared |= turn.depend(user, false)?;
        }
        let tick = turn.push_nothing()?;
        match writes {
            true => tracking.record_write(0, order.timeline, tick),
            false => tracking.record_read(order.timeline, tick),
        }
        Ok(tick)
    };
    enqueue(order, place).map(drop)
}

/// Enqueues a command that only waits.
pub(crate) fn wait(order: Order<'_>) -> Result<Tick> {
    enqueue(order, Turn::push_nothing)
}
