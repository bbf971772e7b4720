//! Commands, from a caller's arguments to a queue.
//!
//! 1. A function for each kind ([`fill`], [`copy`], [`launch`] and so on) validates and simplifies the
//!    arguments, and builds one [`Command`]: its work, and a list of the bytes that it accesses.
//! 2. It hands that to a [`Destination`]: a queue, or a graph that is being recorded.
//! 3. For a queue, [`submit`](submit::submit) checks the accesses against live maps, zeroes or migrates
//!    their bytes, finds their hazards, pushes the work and records the accesses.
//!
//! A new kind of command needs only step 1. All sizes here are in bytes, in checked arithmetic.

mod copy;
mod fill;
mod graph;
mod launch;
mod map;
mod prepare;
mod release;
mod submit;

use std::ops::Range;
use std::{mem, ptr};

pub(crate) use copy::{RectSide, Side, copy, copy_rect, write};
pub(crate) use fill::fill;
pub(crate) use graph::{Form, Graph, Recording, replay};
pub(crate) use launch::{Argument, Binding, check_launch, launch, share};
pub(crate) use map::{MapMode, MapRequest, abandon_map, map, unmap};
pub(crate) use prepare::{Missing, make_current};
pub(crate) use submit::SubmitOptions;

use crate::engine::memory::{Allocation, Device, Maps, Span};
use crate::engine::work::Work;
use crate::types::error::Result;
use crate::types::geometry::Footprint;

/// A command that has passed validation.
pub(crate) struct Command<'a, 'w> {
    work: Work<'w>,
    /// [Sorted](Access::sort) by allocation, which is the order of their locks.
    accesses: &'a [Access<'a>],
    /// Checks one allocation's live maps, in place of checking the accesses against them. A graph has
    /// this, as its accesses are merged, and so has a step of a map itself.
    check_maps: Option<&'a CheckMaps<'a>>,
}

type CheckMaps<'a> = dyn Fn(&Allocation, &Maps) -> Result<()> + 'a;

impl<'a, 'w> Command<'a, 'w> {
    #[inline]
    fn new(work: Work<'w>, accesses: &'a [Access<'a>]) -> Self {
        Self { work, accesses, check_maps: None }
    }

    /// A command that no live map refuses.
    fn ignoring_maps(work: Work<'w>, accesses: &'a [Access<'a>]) -> Self {
        Self { work, accesses, check_maps: Some(&|_, _| Ok(())) }
    }
}

/// What takes commands for one device.
pub(crate) trait Destination {
    type Output;

    fn device(&self) -> &Device;

    fn accept(self, command: &Command<'_, '_>) -> Result<Self::Output>;
}

/// A command that only takes its place in the order.
pub(crate) fn barrier<D: Destination>(destination: D) -> Result<D::Output> {
    destination.accept(&Command::new(Work::Nothing, &[]))
}

/// One command's use of some bytes of an allocation, of which there is at least one.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    /// The bytes that it names. For a rect they include the gaps between its rows.
    span: Span<'a>,
    /// For a rect, exactly its rows.
    rect: Option<&'a Footprint>,
    /// The number of the replica that it uses.
    replica: usize,
    mode: Mode,
    /// Whether the core cannot see which bytes are used, so that the whole allocation counts.
    is_unbounded: bool,
    /// Whether it only [orders](Self::order_only) the command.
    is_order_only: bool,
}

/// How a command uses bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    Read,
    /// Reads them, and follows earlier readers too, as the host is about to write them.
    ReadExclusive,
    /// May write any of them, so the others must be there.
    Update,
    /// Writes every one of them.
    Replace,
}

impl Mode {
    #[inline]
    fn needs_old_bytes(self) -> bool {
        matches!(self, Self::Read | Self::ReadExclusive | Self::Update)
    }

    #[inline]
    fn follows_readers(self) -> bool {
        matches!(self, Self::ReadExclusive | Self::Update | Self::Replace)
    }

    #[inline]
    fn writes(self) -> bool {
        matches!(self, Self::Update | Self::Replace)
    }
}

impl<'a> Access<'a> {
    #[inline]
    fn new(span: Span<'a>, replica: usize, mode: Mode) -> Self {
        Self { span, rect: None, replica, mode, is_unbounded: false, is_order_only: false }
    }

    /// An access that orders a command by memory which the core does not see it use. The allocation
    /// has one replica, which need not be on the queue's device, and is neither zeroed nor migrated.
    pub(crate) fn order_only(span: Span<'a>, mode: Mode) -> Option<Self> {
        (span.size() > 0).then(|| Self { is_order_only: true, ..Self::new(span, 0, mode) })
    }

    #[inline]
    fn allocation(&self) -> &'a Allocation {
        self.span.allocation()
    }

    /// The bytes by which it is ordered, and which are zeroed or migrated for it.
    #[inline]
    fn range(&self) -> Range<u64> {
        if self.is_unbounded { 0..self.allocation().size() } else { self.span.range() }
    }

    /// The bytes that must not conflict with a live map.
    fn footprint(&self) -> Footprint {
        self.rect.copied().unwrap_or(Footprint::linear(self.span.offset(), self.span.size()))
    }

    /// Two accesses, [sorted](Self::sort). Unlike a sort in place, this writes each to memory only once.
    #[inline]
    fn sorted_pair(a: Self, b: Self) -> [Self; 2] {
        if ptr::from_ref(a.allocation()) <= ptr::from_ref(b.allocation()) { [a, b] } else { [b, a] }
    }

    /// Sorts accesses by the addresses of their allocations.
    #[inline]
    fn sort(accesses: &mut [Self]) {
        let address = |access: &Self| ptr::from_ref(access.allocation());
        match accesses {
            [] | [_] => {}
            [first, second] if address(first) <= address(second) => {}
            [first, second] => mem::swap(first, second),
            _ => accesses.sort_unstable_by_key(address),
        }
    }
}
