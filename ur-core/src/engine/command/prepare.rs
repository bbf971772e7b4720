//! Puts the bytes that a command needs on its device first. Bytes that nothing has written are zeroed,
//! or uploaded from wrapped memory, and stale ones are migrated. Only those bytes are touched.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::submit::{Submission, submit};
use super::{Access, Command, Mode, SubmitOptions};
use crate::engine::memory::{Allocation, Device, Home, Span, Tracking};
use crate::engine::queue::Point;
use crate::engine::work::{Memory, Work};
use crate::types::error::Result;
use crate::types::geometry::Shape;

/// Where missing bytes come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// Zeros, or the memory that the buffer wraps.
    Initial,
    Replica(usize),
}

/// Runs of bytes with their sources, in order. Neighbours with one source are merged.
pub(super) struct Runs<S>(pub(super) Vec<(Range<u64>, S)>);

impl<S: PartialEq> Runs<S> {
    pub(super) fn push(&mut self, range: Range<u64>, source: S) {
        match self.0.last_mut() {
            Some((last, same)) if last.end == range.start && *same == source => {
                last.end = range.end
            }
            _ => self.0.push((range, source)),
        }
    }
}

impl Submission<'_> {
    /// Pushes the steps that make the access's bytes current on its replica.
    #[inline(never)]
    pub(super) fn prepare(&mut self, access: &Access<'_>, tracking: &mut Tracking) -> Result<()> {
        let allocation = access.allocation();
        let mut missing = Runs(Vec::new());
        tracking.ranges.try_for_each(&access.range(), |range, state| {
            if state.sound_copy_on(access.replica).is_none() {
                match allocation.find_holder(state)? {
                    _ if access.is_order_only => {}
                    holder => missing.push(range, holder.map_or(Source::Initial, Source::Replica)),
                }
            }
            Ok(())
        })?;
        missing.0.iter().try_for_each(|(range, source)| match *source {
            Source::Initial => self.initialize(access, range, tracking),
            Source::Replica(holder) => self.migrate(access, range, holder, tracking),
        })
    }

    fn initialize(
        &mut self,
        access: &Access<'_>,
        range: &Range<u64>,
        tracking: &mut Tracking,
    ) -> Result<()> {
        let allocation = access.allocation();
        // An earlier try may have failed, and its readers may not have stopped yet.
        tracking.ranges.for_each(range, |_, state| _ = self.follow_users(state));
        let target = allocation.replica(access.replica).expect("the access uses it").bytes(range);
        let tick = if let Home::Host(start) = allocation.home() {
            let shape = Shape::linear(range.start, target.offset, target.size);
            let (source, target) = (Memory::Host(start), Memory::Device(target.mem));
            self.push_step("upload", allocation, &Work::Copy { source, target, shape })?
        } else if allocation.options.is_uninitialized {
            self.push_step("leave uninitialized", allocation, &Work::Nothing)?
        } else {
            self.push_step(
                "zero",
                allocation,
                &Work::Fill { target, pattern: Cow::Borrowed(&[0]) },
            )?
        };
        tracking.ranges.update(range, |state| {
            state.record_initialization(access.replica, self.timeline, tick)
        });
        Ok(())
    }

    fn migrate(
        &mut self,
        access: &Access<'_>,
        range: &Range<u64>,
        holder: usize,
        tracking: &mut Tracking,
    ) -> Result<()> {
        let allocation = access.allocation();
        tracking.ranges.try_for_each(range, |_, state| {
            if state.copy_on(access.replica).is_some() {
                // An earlier migration to here failed, and its readers may not have stopped yet.
                self.follow_users(state);
            }
            let writer = state.copy_on(holder).and_then(|copy| copy.writer.as_ref());
            writer.map_or(Ok(()), |writer| self.add_input(writer).map(drop))
        })?;
        let bytes = |replica| allocation.replica(replica).expect("it is in use").bytes(range);
        let peer: Arc<Device> = Arc::clone(&allocation.devices()[holder]);
        let work = Work::Migrate { peer, source: bytes(holder), target: bytes(access.replica) };
        let tick = self.push_step("migrate", allocation, &work)?;
        let (replica, timeline) = (access.replica, self.timeline);
        tracking.ranges.update(range, |state| state.record_migration(replica, timeline, tick));
        tracking.is_shared = true;
        Ok(())
    }
}

/// The bytes that [`make_current`] puts on a device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Missing {
    /// Those that are still to be zeroed or uploaded.
    Initial,
    /// Those, and any that are stale there.
    All,
}

/// Puts an allocation's missing bytes on `device` and waits for them, so that no step of the runtime's
/// comes after what other code writes there. It does not wait for the program's own commands.
pub(crate) fn make_current(
    allocation: &Arc<Allocation>,
    device: &Device,
    missing: Missing,
) -> Result<()> {
    let replica = allocation.replica_on(device)?;
    let (all, mut initializers) = (0..allocation.size(), Vec::new());
    allocation
        .lock()
        .ranges
        .for_each(&all, |_, state| initializers.extend(state.initializer().cloned()));
    initializers.iter().for_each(Point::wait);
    let mut runs = Runs(Vec::new());
    let tracking = allocation.lock();
    tracking.ranges.for_each(&all, |range, state| {
        let is_stale = missing == Missing::All && state.copy_on(replica.number).is_none();
        if state.is_unwritten() || (is_stale && state.lost_write.is_none()) {
            runs.push(range, ());
        }
    });
    drop(tracking);
    if !runs.0.is_empty() && !all.is_empty() {
        let spans = runs.0.iter().map(|(range, ())| Span::from_range(allocation, range));
        let accesses: Vec<_> =
            spans.map(|span| Access::new(span, replica.number, Mode::Read)).collect();
        let command = Command::ignoring_maps(Work::Nothing, &accesses);
        device.with_timeline(|timeline| {
            let options = SubmitOptions::new(device, timeline, "make current");
            submit(&SubmitOptions { is_blocking: true, ..options }, &command)
        })?;
    }
    Ok(())
}
