//! A pointer that a C caller gives: into unified memory, or into the host's own.

use std::ffi::c_void;
use std::sync::Arc;

use crate::error::refuse;
use crate::memory::{CallerMemory, Unified};
use crate::schedule::{self, Order, Tick};
use crate::validate::{CheckedCopy, Side};
use crate::{Device, Result};

pub(super) struct Pointer {
    pub(super) memory: CallerMemory,
    /// The allocation that it points into, and how far.
    pub(super) within: Option<(Arc<Unified>, u64)>,
}

impl Pointer {
    #[inline]
    pub(super) fn new(name: &str, pointer: *const c_void) -> Result<Self> {
        Ok(Self { memory: super::pointer(name, pointer)?, within: Unified::find(pointer.addr()) })
    }

    /// The bytes from here on. The only known bound of the host's own is the end of the address space.
    #[inline]
    fn room(&self) -> u64 {
        match &self.within {
            Some((unified, offset)) => unified.size - offset,
            None => (usize::MAX - self.memory.0.addr()).min(isize::MAX as usize) as u64,
        }
    }

    /// All of those bytes, to a command on `device`.
    pub(super) fn rest(&self, device: &Device) -> Result<Side<'_>> {
        self.run("pointer", device, self.room())
    }

    /// The next `size` bytes, which errors call `role`.
    #[inline]
    pub(super) fn run(&self, role: &str, device: &Device, size: u64) -> Result<Side<'_>> {
        let room = self.room();
        if size > room {
            let memory = if self.within.is_some() { "its allocation" } else { "the address space" };
            refuse!(InvalidSize, "the {role} has {size} bytes, but {memory} ends after {room}");
        }
        Ok(match &self.within {
            Some((unified, offset)) if unified.is_buffer_on(device) => {
                Side::Buffer(unified.span().part(role, *offset, size)?)
            }
            _ => Side::Caller(self.memory, size),
        })
    }

    /// The unified memory that a command on `device` takes for the host's own.
    #[inline]
    fn unseen(&self, device: &Device) -> Option<&Unified> {
        self.within.as_ref().map(|(it, _)| &**it).filter(|it| !it.is_buffer_on(device))
    }
}

/// Enqueues `copy`, whose source and target may have come from these pointers.
///
/// # Safety
///
/// As for [`schedule::copy`].
#[inline]
pub(super) unsafe fn copy(
    order: Order<'_>,
    copy: &CheckedCopy<'_>,
    [source, target]: [Option<&Pointer>; 2],
) -> Result<Tick> {
    let unseen = [(source, false), (target, true)]
        .map(|(pointer, writes)| Some((pointer?.unseen(order.device)?, writes)));
    // SAFETY: the caller's promise is the same.
    tracked(order, unseen.into_iter().flatten(), || unsafe { schedule::copy(order, copy) })
}

/// Orders `commands` as uses of these allocations, which they take for the host's own memory, and
/// of which they write those that say so.
#[inline]
pub(super) fn tracked<'a>(
    order: Order<'_>,
    allocations: impl Iterator<Item = (&'a Unified, bool)> + Clone,
    commands: impl FnOnce() -> Result<Tick>,
) -> Result<Tick> {
    let visit = || {
        allocations.clone().try_for_each(|(unified, writes)| {
            schedule::visit(Order::plain(order.device, order.timeline), &unified.allocation, writes)
        })
    };
    visit()?;
    let outcome = commands();
    if !order.blocking || outcome.is_err() {
        // If the queue takes no more, those commands have failed too.
        let _ = visit();
    }
    outcome
}
