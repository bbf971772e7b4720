//! Fills and copies, as commands.

use std::sync::Arc;

use super::Tick;
use super::order::{Order, Replica, Turn, Use, enqueue, with_fill};
use super::task::{Place, Task};
use super::timeline::Route;
use crate::Result;
use crate::adapter::{self, Command, Memory, Valid};
use crate::geometry::{Footprint, Layout, Shape};
use crate::memory::{Allocation, Home};
use crate::validate::{CheckedCopy, CheckedFill, Side};

pub(crate) fn fill(order: Order<'_>, fill: &CheckedFill<'_>) -> Result<Tick> {
    let (offset, size) = (fill.target.offset(), fill.target.size());
    enqueue(order, |turn| {
        let target = turn.replica(fill.target.allocation())?;
        if size == 0 {
            return turn.push_nothing();
        }
        let using = Use::writing(size, target.allocation);
        let tracking = &mut *target.allocation.lock();
        tracking.check_maps(Footprint::linear(offset, size), true)?;
        turn.prepare(target, tracking, using)?;
        turn.follow(target, tracking, using)?;
        let tick =
            with_fill(order.timeline, target.block, offset, size, fill.pattern, |route, task| {
                turn.push(route, task)
            })?;
        tracking.record_write(target.index, order.timeline, tick);
        Ok(tick)
    })
}

/// Leaves the latest bytes of a buffer that is being dropped in the memory that it came from.
pub(crate) fn bring_home(allocation: &Allocation) -> Result<()> {
    let Some(holder) = allocation.lock().current().next().map(|(replica, _)| replica) else {
        return Ok(());
    };
    let (home, size) = (allocation.home(), allocation.size());
    let device =
        &allocation.devices()[if let Home::Replica(replica) = home { replica } else { holder }];
    let courier = device.take_timeline()?;
    let order = Order { blocking: true, label: "bring home", ..Order::plain(device, &courier) };
    let outcome = enqueue(order, |turn| {
        let (replica, tracking) = (turn.replica(allocation)?, &mut *allocation.lock());
        // An update also follows the readers, one of which may be the upload from there.
        turn.prepare(replica, tracking, Use::Update)?;
        turn.follow(replica, tracking, Use::Update)?;
        let Home::Caller(memory) = home else { return turn.push_nothing() };
        let (source, target) = (Place::Mem(Arc::clone(&replica.block.mem)), Place::Caller(memory));
        turn.push(Route::Host, || Task::Copy {
            source,
            target,
            shape: Shape::linear(replica.block.offset, 0, size),
        })
    });
    courier.wait(courier.tail());
    device.shelve(courier);
    outcome.map(drop)
}

/// One side of a copy on the queue's device.
#[derive(Clone, Copy)]
enum End<'a> {
    Replica(Replica<'a>),
    Caller(crate::memory::CallerMemory),
}

impl<'a> End<'a> {
    #[inline]
    fn new(turn: &Turn<'_>, side: Side<'a>) -> Result<Self> {
        Ok(match side {
            Side::Buffer(span) => Self::Replica(turn.replica(span.allocation())?),
            Side::Caller(memory, _) => Self::Caller(memory),
        })
    }

    #[inline]
    fn replica(self) -> Option<Replica<'a>> {
        match self {
            Self::Replica(replica) => Some(replica),
            Self::Caller(_) => None,
        }
    }

    /// The memory, and `layout` counted from its start.
    #[inline]
    fn resolve(self, layout: Layout) -> (Memory<'a>, Layout) {
        match self {
            Self::Replica(Replica { block, .. }) => (
                Memory::Mem(&*block.mem),
                Layout { offset: block.offset + layout.offset, ..layout },
            ),
            Self::Caller(memory) => (Memory::Caller(memory.0), layout),
        }
    }

    fn place(self) -> Place {
        match self {
            Self::Replica(replica) => Place::Mem(Arc::clone(&replica.block.mem)),
            Self::Caller(memory) => Place::Caller(memory),
        }
    }
}

/// # Safety
///
/// Caller memory on either side stays valid, and is left to the command, until that completes.
pub(crate) unsafe fn copy(order: Order<'_>, copy: &CheckedCopy<'_>) -> Result<Tick> {
    let Shape { source: from, target: to, extent } = copy.shape;
    enqueue(order, |turn| {
        let (source, target) = (End::new(turn, copy.source)?, End::new(turn, copy.target)?);
        if extent.width == 0 {
            return turn.push_nothing();
        }
        let (reads, writes) = (source.replica(), target.replica());
        // Within one allocation the write stands for both uses: it cannot cover every byte, so it
        // needs the old ones, and it follows all that a read would.
        let apart =
            reads.filter(|r| writes.is_none_or(|w| !std::ptr::eq(r.allocation, w.allocation)));
        let address =
            |replica: Option<Replica<'_>>| replica.map(|r| std::ptr::from_ref(r.allocation));
        let lock = |replica: Option<_>| replica.map(|r: Replica<'_>| (r, r.allocation.lock()));
        let (mut read, mut written);
        if address(apart) < address(writes) {
            (read, written) = (lock(apart), lock(writes));
        } else {
            (written, read) = (lock(writes), lock(apart));
        }

        if let Some((_, tracking)) = read.as_ref().or(written.as_ref()).filter(|_| reads.is_some())
        {
            tracking.check_maps(Footprint { layout: from, extent }, false)?;
        }
        if let Some((_, tracking)) = &written {
            tracking.check_maps(Footprint { layout: to, extent }, true)?;
        }
        let writing = |replica: &Replica<'_>| Use::writing(extent.bytes(), replica.allocation);
        if let Some((replica, tracking)) = &mut read {
            turn.prepare(*replica, tracking, Use::Read)?;
        }
        if let Some((replica, tracking)) = &mut written {
            turn.prepare(*replica, tracking, writing(replica))?;
            turn.follow(*replica, tracking, writing(replica))?;
        }
        if let Some((replica, tracking)) = &mut read {
            turn.follow(*replica, tracking, Use::Read)?;
        }

        let ((source_memory, from), (target_memory, to)) =
            (source.resolve(from), target.resolve(to));
        let shape = Shape { source: from, target: to, extent };
        let resolved = adapter::Copy { source: source_memory, target: target_memory, shape };
        let direct = match (reads, writes) {
            (Some(_), Some(_)) => true,
            (None, None) => false,
            _ => order.timeline.driver.native.takes_caller_memory(&resolved),
        };
        let command = Valid(Command::Copy(resolved));
        let route = if direct { Route::Submit(&command) } else { Route::Host };
        let tick = turn.push(route, || Task::Copy {
            source: source.place(),
            target: target.place(),
            shape,
        })?;

        if let Some((_, tracking)) = &mut read {
            tracking.record_read(order.timeline, tick);
        }
        if let Some((replica, tracking)) = &mut written {
            tracking.record_write(replica.index, order.timeline, tick);
        }
        Ok(tick)
    })
}
