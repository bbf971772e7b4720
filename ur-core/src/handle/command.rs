//! The general form of a copy, a fill and a launch, from which a C library builds its commands on
//! pointers. Unlike the typed commands they take a C wait list and raw host memory, and can be
//! ordered by slices that they do not use.

use super::{EventOut, WaitList, enqueue};
use crate::api::program::Given;
use crate::error::{during, refuse};
use crate::geometry::{Footprint, Layout};
use crate::memory::CallerMemory;
use crate::schedule::{self, Order, Tick};
use crate::validate::{self, CheckedCopy, RectSide, Side};
use crate::{Arg, Device, Grid, Kernel, Queue, Result, Slice};

/// Where a command goes, what it waits for, and whether it gives an event.
#[derive(Debug)]
pub struct Request<'a> {
    /// The queue that runs the command.
    pub queue: &'a Queue,
    /// Whether the call returns only when the command has ended.
    pub blocking: bool,
    /// The number of entries in `list`.
    pub count: u32,
    /// The events that the command waits for.
    pub list: WaitList<'a>,
    /// Where to put the command's event.
    pub event: EventOut<'a>,
    /// Further slices that order the command.
    pub order_only: &'a [OrderOnly<'a>],
}

/// A slice that orders a command as if the command used it, and is neither zeroed nor migrated for
/// it. Its buffer's context has one device, which need not be the queue's.
#[derive(Clone, Copy, Debug)]
pub enum OrderOnly<'a> {
    /// The command follows earlier writes of the slice.
    Read(Slice<'a, u8>),
    /// The command follows all earlier uses of the slice.
    Write(Slice<'a, u8>),
}

/// The source or the target of a copy.
#[derive(Clone, Copy, Debug)]
pub enum Memory<'a> {
    /// Bytes of a buffer.
    Slice(Slice<'a, u8>),
    /// Host memory.
    Host {
        /// The first byte.
        start: *mut u8,
        /// Length in bytes.
        size: u64,
    },
}

/// The source or the target of a rect copy. A pitch of 0 means tightly packed.
#[derive(Clone, Copy, Debug)]
pub struct MemoryRect<'a> {
    /// The memory that holds the rect.
    pub memory: Memory<'a>,
    /// The rect's first byte, row and slice.
    pub origin: [u64; 3],
    /// Bytes from one row to the next.
    pub row_pitch: u64,
    /// Bytes from one slice to the next.
    pub slice_pitch: u64,
}

impl<'a> Memory<'a> {
    #[inline]
    fn side(self) -> Side<'a> {
        match self {
            Self::Slice(slice) => Side::Buffer(slice.span),
            Self::Host { start, size } => Side::Caller(CallerMemory(start), size),
        }
    }
}

impl<'a> MemoryRect<'a> {
    fn side(self) -> RectSide<'a> {
        super::rect(self.memory.side(), self.origin, self.row_pitch, self.slice_pitch)
    }
}

impl Request<'_> {
    /// Checks the wait list, and has `command` enqueue what `validate` returns.
    ///
    /// # Safety
    ///
    /// The wait list is null, or points to `count` entries.
    #[inline]
    unsafe fn submit<T>(
        self,
        label: &str,
        validate: impl FnOnce() -> Result<T>,
        command: impl FnOnce(Order<'_>, &T) -> Result<Tick>,
    ) -> Result<()> {
        let Self { queue, blocking, count, list, event, order_only } = self;
        let ordered = |order: Order<'_>| {
            let checked = validate()?;
            let visit = || {
                order_only.iter().try_for_each(|&access| {
                    let (OrderOnly::Read(slice) | OrderOnly::Write(slice)) = access;
                    let plain = Order::plain(order.device, order.timeline);
                    let writes = matches!(access, OrderOnly::Write(_));
                    schedule::visit(plain, slice.span.allocation(), writes)
                })
            };
            visit()?;
            let outcome = command(order, &checked);
            if !blocking || outcome.is_err() {
                // If the queue takes no more commands, this one has failed too.
                let _ = visit();
            }
            outcome
        };
        // SAFETY: the caller guarantees that the wait list is null or has `count` entries.
        unsafe { enqueue(label, queue, blocking, (count, list, event), ordered) }
    }
}

/// Refuses a copy within host memory that reads a byte which it writes.
#[inline]
fn check_host_overlap(copy: CheckedCopy<'_>) -> Result<CheckedCopy<'_>> {
    if let (Side::Caller(from, _), Side::Caller(to, _)) = (copy.source, copy.target) {
        let absolute = |start: CallerMemory, layout: Layout| Layout {
            offset: start.0.addr() as u64 + layout.offset,
            ..layout
        };
        let (layout, extent) = (absolute(from, copy.shape.source), copy.shape.extent);
        if (Footprint { layout, extent }).overlaps(absolute(to, copy.shape.target)) {
            refuse!(Overlap, "the source at {:p} and the target at {:p} overlap", from.0, to.0);
        }
    }
    Ok(copy)
}

/// Copies `source` to `target`.
///
/// # Errors
///
/// Fails if the wait list is invalid, the sizes differ or the sides overlap, and as
/// [`Queue::copy`] does.
///
/// # Safety
///
/// See the [module](super#safety).
#[inline]
pub unsafe fn copy_memory(
    request: Request<'_>,
    source: Memory<'_>,
    target: Memory<'_>,
) -> Result<()> {
    let validate = || check_host_overlap(validate::copy(source.side(), target.side())?);
    // SAFETY: the caller guarantees the wait list's length, and keeps the host memory valid.
    during("copy", || unsafe {
        request.submit("copy", validate, |order, copy| schedule::copy(order, copy))
    })
}

/// Copies a region of `[width, height, depth]` bytes, rows and slices, under oneAPI's rect rules.
///
/// # Errors
///
/// Fails as [`copy_memory`] does, and if a side breaks the rect rules or ends beyond its memory.
///
/// # Safety
///
/// See the [module](super#safety).
pub unsafe fn copy_memory_rect(
    request: Request<'_>,
    source: MemoryRect<'_>,
    target: MemoryRect<'_>,
    region: [u64; 3],
) -> Result<()> {
    let validate =
        || check_host_overlap(validate::copy_rect(source.side(), target.side(), region)?);
    // SAFETY: the caller guarantees the wait list's length, and keeps the host memory valid.
    during("copy_rect", || unsafe {
        request.submit("copy_rect", validate, |order, copy| schedule::copy(order, copy))
    })
}

/// Repeats `pattern`, of any length, over `target`.
///
/// # Errors
///
/// Fails if the wait list is invalid, and as [`Queue::fill_pattern`] does.
///
/// # Safety
///
/// See the [module](super#safety).
#[inline]
pub unsafe fn fill_pattern(
    request: Request<'_>,
    target: Slice<'_, u8>,
    pattern: &[u8],
) -> Result<()> {
    let validate = || validate::fill(target.span, pattern);
    // SAFETY: the caller guarantees that the wait list is null or has `count` entries.
    during("fill", || unsafe { request.submit("fill", validate, schedule::fill) })
}

/// Runs `kernel` over `grid`.
///
/// # Errors
///
/// Fails if the wait list is invalid, and as [`Queue::launch`] does.
///
/// # Safety
///
/// See the [module](super#safety), and [`Queue::launch`].
#[inline]
pub unsafe fn launch(
    request: Request<'_>,
    kernel: &Kernel,
    grid: Grid,
    arguments: &[Arg<'_>],
) -> Result<()> {
    let device = request.queue.device();
    let validate = || validate::launch(device, kernel, grid, arguments);
    // SAFETY: the caller guarantees the wait list's length, and the conditions of `Queue::launch`.
    during("launch", || unsafe {
        request.submit(kernel.name(), validate, |order, launch| schedule::launch(order, launch))
    })
}

/// Validates a [`launch`] without enqueuing it.
///
/// # Errors
///
/// Fails if the grid or the arguments do not suit the kernel on `device`.
pub fn check_launch(
    device: &Device,
    kernel: &Kernel,
    grid: Grid,
    arguments: &[Arg<'_>],
) -> Result<()> {
    during("launch", || validate::launch(device, kernel, grid, arguments).map(drop))
}

/// An argument that gives an address, which may be null, to a parameter for a buffer. The kernel
/// must [take addresses](crate::adapter::KernelInfo::takes_addresses).
#[inline]
pub fn address_argument(address: u64) -> Arg<'static> {
    Arg(Given::Address(address))
}

/// The groups of `grid` in one to three `dimensions`, with items that count from `offset`.
///
/// # Panics
///
/// Panics if `dimensions` is not 1, 2 or 3.
#[inline]
pub fn offset_grid(grid: Grid, dimensions: usize, offset: [u64; 3]) -> Grid {
    assert!((1..=3).contains(&dimensions), "a grid has one to three dimensions");
    grid.placed(dimensions, offset)
}
