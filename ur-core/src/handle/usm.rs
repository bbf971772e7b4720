//! Unified shared memory: allocations that are named by pointers, interior ones too.
//!
//! A pointer to device memory is the device's own address where no other memory of the process can
//! have that, and otherwise one of a range that is reserved on the host. The host uses the other
//! kinds directly. Any pointer of an entry point may be one of these.
//!
//! Here a size is checked before the wait list, as oneAPI does.

use std::ffi::c_void;
use std::sync::Arc;
use std::{fmt, slice};

use super::pointer::{self, Pointer};
use super::{EventOut, WaitList, enqueue, present};
use crate::error::{during, refuse};
use crate::geometry::{Footprint, Layout};
use crate::memory::{Allocation, Unified};
use crate::schedule::{self, Order, Tick};
use crate::validate::{self, CheckedCopy, RectSide, Side, Span};
use crate::{
    Buffer, BufferOptions, Context, Device, ErrorKind, Features, Placement, Queue, Result,
};

/// About the most memory that a fill borrows, where it has to be made by copies.
const FILL_STEP: u64 = 64 << 20;

/// One allocation, which lives until it is [freed](Self::free). Clones are the same.
#[derive(Clone)]
pub struct Usm(Arc<Unified>);

impl Usm {
    /// So many zeros, at a multiple of `align`, which is 0 or a power of two. They belong to `device`
    /// or, without one, to the first of the context's that shares memory with the host.
    pub fn new(
        context: &Context,
        device: Option<&Device>,
        options: BufferOptions,
        size: u64,
        align: usize,
    ) -> Result<Self> {
        during("allocate", || {
            if align != 0 && !align.is_power_of_two() {
                refuse!(InvalidValue, "the alignment {align} is no power of two");
            }
            let shares = |it: &&Device| it.info().features.contains(Features::SHARED_MEMORY);
            // `host` works in any memory, so another device gains more by owning it.
            let sharing = context.devices().iter().filter(shares);
            let best = sharing.min_by_key(|it| it.info().features.contains(Features::CLOSURES));
            let owner = device.or(best).unwrap_or(context.device());
            context.check_holds(owner)?;
            Unified::create(context.members(), owner, &options.addressable(true), size, align)
                .map(Self)
        })
    }

    /// The allocation of `context` that has this byte.
    pub fn find(context: &Context, pointer: *const c_void) -> Option<Self> {
        let (unified, _) = Unified::find(pointer.addr())?;
        Arc::ptr_eq(&unified.members, context.members()).then_some(Self(unified))
    }

    /// All the allocations of `context`.
    #[doc(hidden)]
    pub fn all(context: &Context) -> Vec<Self> {
        let all = Unified::all(|it| Arc::ptr_eq(&it.members, context.members()));
        all.into_iter().map(Self).collect()
    }

    /// Its first byte.
    pub fn start(&self) -> *mut c_void {
        self.0.start.0.cast()
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// Its kind.
    pub fn placement(&self) -> Placement {
        self.0.placement
    }

    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        &self.0.owner
    }

    /// The buffer that has its bytes on each of its context's devices, if one does, and their offset.
    #[doc(hidden)]
    pub fn buffer(&self) -> Option<(Buffer<u8>, u64)> {
        let everywhere = self.0.members.devices.iter().all(|device| self.0.is_buffer_on(device));
        everywhere.then(|| (Buffer::of(Arc::clone(&self.0.allocation)), self.0.span().offset()))
    }

    /// Blocks until the commands so far that may use it have ended.
    pub fn wait(&self) {
        self.0.allocation.wait_for_users();
    }

    /// [Waits](Self::wait), and ends the meaning of its pointers. The memory goes with the last clone.
    pub fn free(&self) -> Result<()> {
        during("free", || match self.0.free() {
            true => Ok(()),
            false => refuse!(InvalidBuffer, "{:p} has been freed already", self.start()),
        })
    }
}

impl fmt::Debug for Usm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Usm({} bytes at {:p})", self.size(), self.start())
    }
}

/// One side of a 2D command. oneAPI wants whole pitches to fit in the allocation, wherever they start.
fn rows<'a>(
    role: &str,
    pointer: &'a Pointer,
    device: &Device,
    [pitch, width, height]: [u64; 3],
) -> Result<RectSide<'a>> {
    let numbers = format_args!("(pitch {pitch}; width {width}; height {height})");
    if pitch < width.max(1) || height == 0 {
        refuse!(
            InvalidSize,
            "the {role} has no rows, or a pitch of 0 or below the width {numbers}"
        );
    }
    if let Some((unified, _)) = &pointer.within
        && pitch.checked_mul(height).is_none_or(|bytes| bytes > unified.size)
    {
        let size = unified.size;
        refuse!(InvalidSize, "the {role}'s pitches exceed its allocation's {size} bytes {numbers}");
    }
    Ok(super::rect(pointer.rest(device)?, [0; 3], pitch, 0))
}

/// Enqueues a copy between pointers. Of `checked`'s errors only a size comes before the wait list's.
///
/// # Safety
///
/// See the [module](super#safety).
unsafe fn enqueue_copy(
    queue: &Queue,
    blocking: bool,
    checked: Result<CheckedCopy<'_>>,
    pointers: [&Pointer; 2],
    events: (u32, WaitList<'_>, EventOut<'_>),
) -> Result<()> {
    if let Some(error) = checked.as_ref().err().filter(|it| it.kind() == ErrorKind::InvalidSize) {
        return Err(error.clone());
    }
    let command = |order: Order<'_>| {
        let copy = checked?;
        if let (Side::Caller(from, _), Side::Caller(to, _)) = (copy.source, copy.target) {
            let at = |start: *mut u8, it: Layout| Layout { offset: start.addr() as u64, ..it };
            let read =
                Footprint { layout: at(from.0, copy.shape.source), extent: copy.shape.extent };
            if read.overlaps(at(to.0, copy.shape.target)) {
                refuse!(Overlap, "the source at {:p} and the target at {:p} overlap", from.0, to.0);
            }
        }
        // SAFETY: rule 2.
        unsafe { pointer::copy(order, &copy, pointers.map(Some)) }
    };
    // SAFETY: rule 1.
    unsafe { enqueue("copy", queue, blocking, events, command) }
}

/// `urEnqueueUSMMemcpy`.
///
/// # Safety
///
/// See the [module](super#safety).
pub unsafe fn copy(
    queue: Option<&Queue>,
    blocking: bool,
    target: *mut c_void,
    source: *const c_void,
    size: u64,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("copy", || {
        let queue = present("queue", queue)?;
        let (target, source) = (Pointer::new("target", target)?, Pointer::new("source", source)?);
        if size == 0 {
            refuse!(InvalidSize, "the size is 0");
        }
        let to = target.run("target", queue.device(), size)?;
        let checked = validate::copy(source.run("source", queue.device(), size)?, to);
        // SAFETY: the caller's promise is the same.
        unsafe { enqueue_copy(queue, blocking, checked, [&source, &target], (count, list, event)) }
    })
}

/// `urEnqueueUSMMemcpy2D`.
///
/// # Safety
///
/// See the [module](super#safety).
pub unsafe fn copy_2d(
    queue: Option<&Queue>,
    blocking: bool,
    target: *mut c_void,
    target_pitch: u64,
    source: *const c_void,
    source_pitch: u64,
    width: u64,
    height: u64,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("copy_2d", || {
        let (queue, events) = (present("queue", queue)?, (count, list, event));
        let (target, source) = (Pointer::new("target", target)?, Pointer::new("source", source)?);
        let to = rows("target", &target, queue.device(), [target_pitch, width, height])?;
        let from = rows("source", &source, queue.device(), [source_pitch, width, height])?;
        // SAFETY: the caller's promise is the same.
        unsafe {
            if width == 0 {
                return enqueue("copy", queue, blocking, events, schedule::wait);
            }
            let checked = validate::copy_rect(from, to, [width, height, 1]);
            enqueue_copy(queue, blocking, checked, [&source, &target], events)
        }
    })
}

/// `urEnqueueUSMFill`, which takes a pattern of any size at any address.
///
/// # Safety
///
/// See the [module](super#safety). The pattern is copied during the call.
pub unsafe fn fill(
    queue: Option<&Queue>,
    target: *mut c_void,
    pattern_size: u64,
    pattern: *const c_void,
    size: u64,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("fill", || {
        let (queue, target) = (present("queue", queue)?, Pointer::new("target", target)?);
        let pattern = super::pointer("pattern", pattern)?;
        check_pattern(pattern_size, size)?;
        let side = target.run("target", queue.device(), size)?;
        let (area, region) =
            (super::rect(side, [0; 3], pattern_size, 0), [pattern_size, size / pattern_size]);
        // SAFETY: the caller's promise is the same, and the pattern is no larger than memory.
        unsafe {
            let pattern = slice::from_raw_parts(pattern.0, pattern_size as usize);
            let command =
                |order: Order<'_>| fill_rows(queue, order, &target, area, region, pattern);
            enqueue("fill", queue, false, (count, list, event), command)
        }
    })
}

/// `urEnqueueUSMFill2D`. The pattern runs on from each row into the next.
///
/// # Safety
///
/// See the [module](super#safety). The pattern is copied during the call.
pub unsafe fn fill_2d(
    queue: Option<&Queue>,
    target: *mut c_void,
    pitch: u64,
    pattern_size: u64,
    pattern: *const c_void,
    width: u64,
    height: u64,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("fill_2d", || {
        let (queue, target) = (present("queue", queue)?, Pointer::new("target", target)?);
        let pattern = super::pointer("pattern", pattern)?;
        let area = rows("target", &target, queue.device(), [pitch, width, height])?;
        area.layout("target", [width.max(1), height, 1])?;
        check_pattern(pattern_size, width * height)?;
        if !pattern_size.is_power_of_two() {
            refuse!(InvalidSize, "the pattern's size, {pattern_size}, is no power of two");
        }
        // SAFETY: the caller's promise is the same, and the pattern is no larger than memory.
        unsafe {
            let pattern = slice::from_raw_parts(pattern.0, pattern_size as usize);
            let command =
                |order: Order<'_>| fill_rows(queue, order, &target, area, [width, height], pattern);
            enqueue("fill", queue, false, (count, list, event), command)
        }
    })
}

fn check_pattern(length: u64, size: u64) -> Result<()> {
    if size == 0 || !size.is_multiple_of(length) {
        refuse!(InvalidSize, "{size} bytes are not one or more {length}-byte patterns");
    }
    Ok(())
}

/// Fills rows that are known to lie in `area` and to hold whole patterns. Unless they are one run
/// of a buffer, they are copied from a buffer that is filled for the purpose.
///
/// # Safety
///
/// See the [module](super#safety).
unsafe fn fill_rows(
    queue: &Queue,
    order: Order<'_>,
    target: &Pointer,
    area: RectSide<'_>,
    [width, height]: [u64; 2],
    pattern: &[u8],
) -> Result<Tick> {
    if let (Side::Buffer(span), true) = (area.side, area.row_pitch == width || height == 1) {
        let run = span.part("target", 0, width * height)?;
        return schedule::fill(order, &validate::fill(run, pattern)?);
    }
    // The rows after which the pattern starts a row again. It is a power of two unless it is a row.
    let length = pattern.len() as u64;
    let period = if width == length { 1 } else { (length >> width.trailing_zeros()).max(1) };
    let step = ((FILL_STEP / width / period).max(1) * period).min(height);
    let members = queue.context().members().only(order.device);
    let filled = Allocation::new(&members, step * width, &BufferOptions::new(), None)?;
    let (filled, plain) = (Span::whole(&filled), Order::plain(order.device, order.timeline));
    schedule::fill(Order { label: order.label, ..plain }, &validate::fill(filled, pattern)?)?;
    let (source, mut row) = (super::rect(Side::Buffer(filled), [0; 3], 0, 0), 0);
    loop {
        let (area, rows) = (RectSide { origin: [0, row, 0], ..area }, step.min(height - row));
        let copy = validate::copy_rect(source, area, [width, rows, 1])?;
        row += rows;
        let order =
            if row == height { order } else { Order { event: false, timing: None, ..order } };
        // SAFETY: rule 2.
        let tick = unsafe { pointer::copy(order, &copy, [None, Some(target)]) }?;
        if row == height {
            return Ok(tick);
        }
    }
}

/// `urEnqueueUSMPrefetch` and `urEnqueueUSMAdvise`, which only take their place in the order.
///
/// # Safety
///
/// See the [module](super#safety).
pub unsafe fn hint(
    queue: Option<&Queue>,
    memory: *const c_void,
    size: u64,
    count: u32,
    list: WaitList<'_>,
    event: EventOut<'_>,
) -> Result<()> {
    during("hint", || {
        let (queue, memory) = (present("queue", queue)?, Pointer::new("pointer", memory)?);
        if size == 0 {
            refuse!(InvalidSize, "the size is 0");
        }
        memory.run("range", queue.device(), size)?;
        // SAFETY: rule 1.
        unsafe { enqueue("hint", queue, false, (count, list, event), schedule::wait) }
    })
}
