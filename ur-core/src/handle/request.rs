//! The general form of a copy, a fill and a launch, from which a C library builds its commands on
//! pointers. Unlike the typed commands they take a C wait list and raw host memory, and can be
//! ordered by slices that they do not use.

use smallvec::SmallVec;

use super::{EventOut, WaitList};
use crate::api::{Arg, Device, Event, Kernel, Queue, Slice};
use crate::engine::command::{
    self, Access, Argument, Binding, Mode, RectSide, Side, SubmitOptions,
};
use crate::engine::queue::{Point, Tick};
use crate::engine::work::HostPointer;
use crate::types::error::{Result, during};
use crate::types::grid::Grid;

/// Where a command goes, what it waits for, and whether it gives an event.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// use ur_core::handle::{self, Memory, OrderOnly, Request};
///
/// let (queue, token) = (context.queue()?, context.buffer::<u8>(1)?);
/// let (mut source, mut target) = ([1_u8, 2], [0_u8; 2]);
/// let [from, to] = [&mut source, &mut target].map(|bytes| Memory::Host { start: bytes.as_mut_ptr(), size: 2 });
/// let order_only = &[OrderOnly::Write(token.as_slice())];
/// let request = Request { queue: &queue, blocking: true, count: 0, list: std::ptr::null(), event: None, order_only };
/// // SAFETY: the wait list is null, and both arrays outlive the blocking copy.
/// unsafe { handle::copy_memory(request, from, to) }?;
/// assert_eq!(target, [1, 2]);
/// # Ok::<(), ur_core::Error>(())
/// ```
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
///
/// [`Request`] has an example.
#[derive(Clone, Copy, Debug)]
pub enum OrderOnly<'a> {
    /// The command follows earlier writes of the slice, and fails if one has.
    Read(Slice<'a, u8>),
    /// The command may write any of the slice. It follows all earlier uses, and fails if a write has.
    Write(Slice<'a, u8>),
    /// The command writes every byte of the slice, and follows all earlier uses.
    Overwrite(Slice<'a, u8>),
}

/// The source or the target of a copy.
///
/// [`Request`] has an example.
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
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// use ur_core::handle::{Memory, MemoryRect};
///
/// let image = context.buffer::<u8>(64 * 64)?;
/// let memory = Memory::Slice(image.as_slice());
/// let second_row = MemoryRect { memory, origin: [0, 1, 0], row_pitch: 64, slice_pitch: 0 };
/// # Ok::<(), ur_core::Error>(())
/// ```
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
            Self::Host { start, size } => Side::Host { start: HostPointer(start), size },
        }
    }
}

impl<'a> MemoryRect<'a> {
    fn side(self) -> RectSide<'a> {
        let Self { memory, origin, row_pitch, slice_pitch } = self;
        RectSide {
            side: memory.side(),
            origin,
            row_pitch,
            slice_pitch,
            stays_within_pitches: false,
        }
    }
}

impl Request<'_> {
    /// Checks the wait list, has `enqueue` submit the command, and hands out its event.
    ///
    /// # Safety
    ///
    /// The wait list is null, or points to `count` entries.
    #[inline]
    pub(super) unsafe fn submit(
        self,
        operation: &'static str,
        enqueue: impl FnOnce(&SubmitOptions<'_>) -> Result<Tick>,
    ) -> Result<()> {
        let Self { queue, blocking, count, list, event, order_only } = self;
        queue.call(operation, || {
            // SAFETY: the caller guarantees that the list is null or has `count` entries.
            let after = unsafe { super::events(count, list) }?;
            let mut accesses = SmallVec::<[_; 4]>::new();
            accesses.extend(order_only.iter().filter_map(|access| match access {
                OrderOnly::Read(slice) => Access::order_only(slice.span, Mode::Read),
                OrderOnly::Write(slice) => Access::order_only(slice.span, Mode::Update),
                OrderOnly::Overwrite(slice) => Access::order_only(slice.span, Mode::Replace),
            }));
            let timing = event.as_ref().and_then(|_| queue.timing());
            let options = SubmitOptions {
                order_only: &accesses,
                has_event: event.is_some() && !blocking,
                is_blocking: blocking,
                timing: timing.as_ref(),
                ..queue.options(operation, after)
            };
            options.check_wait_list()?;
            let tick = enqueue(&options)?;
            if let Some(event) = event {
                *event = Some(Event::new(Point::new(queue.timeline(), tick), timing));
            }
            Ok(())
        })
    }

    /// # Safety
    ///
    /// See the [module](super#safety).
    pub(super) unsafe fn copy_rect(
        self,
        operation: &'static str,
        source: RectSide<'_>,
        target: RectSide<'_>,
        region: [u64; 3],
    ) -> Result<()> {
        // SAFETY: the caller guarantees the wait list's length, and keeps any host memory valid.
        unsafe {
            self.submit(operation, |options| command::copy_rect(options, source, target, region))
        }
    }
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
    // SAFETY: the caller guarantees the wait list's length, and keeps the host memory valid.
    unsafe {
        request.submit("copy", |options| command::copy(options, source.side(), target.side()))
    }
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
    // SAFETY: the caller guarantees the wait list's length, and keeps the host memory valid.
    unsafe { request.copy_rect("copy_rect", source.side(), target.side(), region) }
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
    // SAFETY: the caller guarantees that the wait list is null or has `count` entries.
    unsafe { request.submit("fill", |options| command::fill(options, target.span, pattern)) }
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
    let (device, arguments) = (request.queue.device(), arguments.iter().map(|arg| arg.0));
    // SAFETY: the caller guarantees the wait list's length, and the conditions of `Queue::launch`.
    unsafe {
        request.submit("launch", |options| {
            command::launch(options, kernel.on(device)?, grid, arguments)
        })
    }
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
    let arguments = arguments.iter().map(|arg| arg.0);
    during("launch", || command::check_launch(&device.0, kernel.on(device)?, grid, arguments))
}

/// An argument that gives an address, which may be null, to a parameter for a buffer. The kernel
/// must [take addresses](crate::adapter::KernelInfo::takes_addresses).
#[inline]
pub fn address_argument(address: u64) -> Arg<'static> {
    Arg(Argument::Address(address))
}

/// An [indirect](Arg::indirect) argument that counts only as `slice`, for a caller that hands out parts
/// of one buffer as allocations of their own. The kernel may read and write the slice.
#[inline]
pub fn indirect_range(slice: Slice<'_, u8>) -> Arg<'_> {
    Arg(Argument::Indirect(Binding {
        span: slice.span,
        reads: true,
        writes: true,
        is_unbounded: false,
    }))
}

/// The groups of `grid` in one to three `dimensions`, with items that count from `offset`.
///
/// # Panics
///
/// Panics if `dimensions` is not 1, 2 or 3.
#[inline]
pub fn offset_grid(grid: Grid, dimensions: usize, offset: [u64; 3]) -> Grid {
    assert!((1..=3).contains(&dimensions), "a grid has one to three dimensions");
    grid.with_offset(dimensions, offset)
}
