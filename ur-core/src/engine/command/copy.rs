//! Copies, linear and of rects, between buffers and host memory. A linear copy is a rect of one row,
//! and a rect reaches the adapter in the fewest dimensions that describe it.

use std::borrow::Cow;
use std::sync::Arc;
use std::{fmt, ptr};

use super::{Access, Command, Destination, Mode, SubmitOptions, barrier};
use crate::adapter;
use crate::engine::memory::{Allocation, Device, Replica, Span};
use crate::engine::queue::Tick;
use crate::engine::work::{HostPointer, Memory, PageKind, Work};
use crate::types::error::{Error, Result, refuse};
use crate::types::geometry::{Extent, Footprint, Layout, Shape};

/// The largest write that copies its data, and so need not block.
const SMALL_WRITE_BYTES: u64 = 64 << 10;

/// What one side of a copy reads or writes.
#[derive(Clone, Copy)]
pub(crate) enum Side<'a> {
    Buffer(Span<'a>),
    Host { start: HostPointer, size: u64 },
}

/// One side of a rect copy as the caller gave it. A pitch of zero means tightly packed.
#[derive(Clone, Copy)]
pub(crate) struct RectSide<'a> {
    pub(crate) side: Side<'a>,
    pub(crate) origin: [u64; 3],
    pub(crate) row_pitch: u64,
    pub(crate) slice_pitch: u64,
    /// Whether a rect that runs past a given pitch is refused. In oneAPI it wraps into the next row
    /// or slice.
    pub(crate) stays_within_pitches: bool,
}

/// Copies all of `source` to all of `target`.
///
/// # Safety
///
/// Host memory on either side stays valid, and is left to the command, until that completes.
#[inline]
pub(crate) unsafe fn copy<D: Destination>(
    destination: D,
    source: Side<'_>,
    target: Side<'_>,
) -> Result<D::Output> {
    let shape = linear_shape(source, target).map_err(|error| label_error(error, source, target))?;
    // SAFETY: the shape is within both sides, and the caller keeps any host memory valid.
    unsafe { copy_shape(destination, source, target, shape) }
}

/// Copies `data` to all of `target`, and is done with `data` when it returns. Only a large write waits
/// for other work.
#[inline]
pub(crate) fn write(options: &SubmitOptions<'_>, data: &[u8], target: Span<'_>) -> Result<Tick> {
    let (start, size) = (HostPointer(data.as_ptr().cast_mut()), data.len() as u64);
    let (source, allocation) = (Side::Host { start, size }, target.allocation());
    let shape = linear_shape(source, Side::Buffer(target));
    let shape = shape.map_err(|error| allocation.label_error(error))?;
    let (replica, timeline) = (allocation.replica_on(options.device)?, options.timeline);
    if size == 0 {
        return barrier(options);
    }
    // With nothing to wait for, the host's own copy is the fastest.
    let is_immediate = || {
        timeline.is_complete(timeline.tail())
            && options.wait_list.is_empty()
            && replica.block.host_pointer().is_some()
            && allocation.is_idle(&target.range())
    };
    if options.is_blocking || size > SMALL_WRITE_BYTES || is_immediate() {
        let options = SubmitOptions { is_blocking: true, ..*options };
        // SAFETY: the shape is within both sides, and the command ends before this returns.
        return unsafe { copy_shape(&options, source, Side::Buffer(target), shape) };
    }
    let (bytes, driver) = (replica.bytes(&target.range()), &timeline.driver);
    let is_taken = driver.native.takes_caller_memory(&adapter::Copy {
        source: adapter::Memory::Caller(start.0),
        target: adapter::Memory::Mem(&***bytes.mem),
        shape: Shape::linear(0, bytes.offset, size),
    });
    let kind = if is_taken { PageKind::Ordinary } else { PageKind::Staging };
    let slot = timeline.pages.take(driver, kind, size)?;
    // SAFETY: the slot has room for the data, and nothing else uses it.
    unsafe { slot.start().copy_from_nonoverlapping(data.as_ptr(), data.len()) };
    let work = Work::Copy {
        shape: Shape::linear(slot.offset, bytes.offset, size),
        source: Memory::Slot(Cow::Borrowed(&slot)),
        target: Memory::Device(bytes.mem),
    };
    options.accept(&Command::new(work, &[Access::new(target, replica.number, Mode::Replace)]))
}

/// Copies a region of `[width, height, depth]` bytes, rows and slices.
///
/// # Safety
///
/// Host memory on either side stays valid, and is left to the command, until that completes.
pub(crate) unsafe fn copy_rect<D: Destination>(
    destination: D,
    source: RectSide<'_>,
    target: RectSide<'_>,
    region: [u64; 3],
) -> Result<D::Output> {
    let shape = rect_shape(source, target, region);
    let shape = shape.map_err(|error| label_error(error, source.side, target.side))?;
    // SAFETY: the shape is within both sides, and the caller keeps any host memory valid.
    unsafe { copy_shape(destination, source.side, target.side, shape) }
}

/// # Safety
///
/// The shape counts from the start of each allocation or host memory and lies within it. Host memory
/// stays valid, and is left to the command, until that completes.
#[inline]
unsafe fn copy_shape<D: Destination>(
    destination: D,
    source: Side<'_>,
    target: Side<'_>,
    shape: Shape,
) -> Result<D::Output> {
    let (device, extent) = (destination.device(), shape.extent);
    let (source, target) = (source.on(device)?, target.on(device)?);
    if extent.width == 0 {
        return barrier(destination);
    }
    let [read, written] = &[shape.source, shape.target].map(|layout| Footprint { layout, extent });
    // The gaps of a rect keep their bytes.
    let span = written.span();
    let mode = if span.end - span.start == extent.bytes() { Mode::Replace } else { Mode::Update };
    let (both, one);
    let accesses = match (source.access(read, Mode::Read), target.access(written, mode)) {
        (Some(read), Some(written)) => {
            both = Access::sorted_pair(read, written);
            &both
        }
        (read, written) => {
            one = read.or(written);
            one.as_slice()
        }
    };
    let shape =
        Shape { source: source.locate(shape.source), target: target.locate(shape.target), extent };
    let work = Work::Copy { source: source.memory(), target: target.memory(), shape };
    destination.accept(&Command::new(work, accesses))
}

#[inline]
fn linear_shape(source: Side<'_>, target: Side<'_>) -> Result<Shape> {
    let ((from, size), (to, room)) = (source.offset_and_size(), target.offset_and_size());
    if size != room {
        refuse!(InvalidSize, "the source has {size} bytes, but the target has {room}");
    }
    if is_same_allocation(source, target) && from.abs_diff(to) < size {
        refuse!(
            Overlap,
            "the source and the target overlap in one buffer (source offset {from}; target offset {to}; size {size})"
        );
    }
    check_host_overlap(source, target, Shape::linear(from, to, size))
}

fn rect_shape(source: RectSide<'_>, target: RectSide<'_>, region: [u64; 3]) -> Result<Shape> {
    let [width, height, depth] = region;
    if region.contains(&0) {
        refuse!(InvalidSize, "the region is empty (region {width}x{height}x{depth})");
    }
    let shape = Shape {
        source: source.layout("source", region)?,
        target: target.layout("target", region)?,
        extent: Extent { width, height, depth },
    }
    .simplified();
    let read = Footprint { layout: shape.source, extent: shape.extent };
    if is_same_allocation(source.side, target.side) && read.overlaps(shape.target) {
        let (from, to) = (Numbers(source, region), Numbers(target, region));
        refuse!(Overlap, "the source {from} and the target {to} overlap in one buffer");
    }
    check_host_overlap(source.side, target.side, shape)
}

/// Refuses a copy within host memory that reads a byte which it writes.
#[inline]
fn check_host_overlap(source: Side<'_>, target: Side<'_>, shape: Shape) -> Result<Shape> {
    if let (Side::Host { start: from, .. }, Side::Host { start: to, .. }) = (source, target) {
        let absolute = |start: HostPointer, layout: Layout| Layout {
            offset: start.0.addr() as u64 + layout.offset,
            ..layout
        };
        let read = Footprint { layout: absolute(from, shape.source), extent: shape.extent };
        if read.overlaps(absolute(to, shape.target)) {
            refuse!(Overlap, "the source at {:p} and the target at {:p} overlap", from.0, to.0);
        }
    }
    Ok(shape)
}

#[inline]
fn is_same_allocation(source: Side<'_>, target: Side<'_>) -> bool {
    matches!((source.allocation(), target.allocation()), (Some(a), Some(b)) if ptr::eq(a, b))
}

#[cold]
fn label_error(error: Error, source: Side<'_>, target: Side<'_>) -> Error {
    let allocations = [source, target].into_iter().filter_map(Side::allocation);
    allocations.fold(error, |error, allocation| allocation.label_error(error))
}

/// One side of a copy on the device that runs it.
#[derive(Clone, Copy)]
enum Resolved<'a> {
    Buffer(&'a Arc<Allocation>, Replica<'a>),
    Host(HostPointer),
}

impl<'a> Resolved<'a> {
    #[inline]
    fn memory(self) -> Memory<'a> {
        match self {
            Self::Buffer(_, replica) => Memory::Device(Cow::Borrowed(&replica.block.mem)),
            Self::Host(start) => Memory::Host(start),
        }
    }

    /// `layout`, counted from the start of [that memory](Self::memory).
    #[inline]
    fn locate(self, layout: Layout) -> Layout {
        match self {
            Self::Buffer(_, replica) => {
                Layout { offset: replica.block.offset + layout.offset, ..layout }
            }
            Self::Host(_) => layout,
        }
    }

    #[inline]
    fn access(self, footprint: &'a Footprint, mode: Mode) -> Option<Access<'a>> {
        let Self::Buffer(allocation, replica) = self else { return None };
        let span = Span::from_range(allocation, &footprint.span());
        Some(Access { rect: Some(footprint), ..Access::new(span, replica.number, mode) })
    }
}

impl<'a> Side<'a> {
    #[inline]
    pub(crate) fn allocation(self) -> Option<&'a Allocation> {
        match self {
            Self::Buffer(span) => Some(span.allocation()),
            Self::Host { .. } => None,
        }
    }

    #[inline]
    fn offset_and_size(self) -> (u64, u64) {
        match self {
            Self::Buffer(span) => (span.offset(), span.size()),
            Self::Host { size, .. } => (0, size),
        }
    }

    #[inline(always)]
    fn on(self, device: &Device) -> Result<Resolved<'a>> {
        Ok(match self {
            Self::Buffer(span) => {
                Resolved::Buffer(span.allocation(), span.allocation().replica_on(device)?)
            }
            Self::Host { start, .. } => Resolved::Host(start),
        })
    }
}

impl RectSide<'_> {
    /// Checks the side's pitches and bounds, and gives its place in its allocation or host memory.
    fn layout(self, role: &str, region: [u64; 3]) -> Result<Layout> {
        let ([x, y, z], [width, height, depth]) = (self.origin, region);
        let numbers = Numbers(self, region);
        let row_pitch = if self.row_pitch == 0 { width } else { self.row_pitch };
        if row_pitch < width {
            refuse!(InvalidSize, "the {role}'s row pitch is below the width {numbers}");
        }
        let Some(rows) = row_pitch.checked_mul(height) else {
            refuse!(
                InvalidSize,
                "a slice of the {role} has more bytes than 64 bits count {numbers}"
            );
        };
        let slice_pitch = if self.slice_pitch == 0 { rows } else { self.slice_pitch };
        if slice_pitch < rows {
            refuse!(
                InvalidSize,
                "the {role}'s slice pitch is below the {rows} bytes of its rows {numbers}"
            );
        }
        if slice_pitch != rows && !slice_pitch.is_multiple_of(row_pitch) {
            refuse!(
                InvalidSize,
                "the {role}'s slice pitch is no multiple of its row pitch {numbers}"
            );
        }
        let offset_of = |x: u64, y: u64, z: u64| {
            x.checked_add(y.checked_mul(row_pitch)?)?.checked_add(z.checked_mul(slice_pitch)?)
        };
        let Some((start, end)) = offset_of(x, y, z).and_then(|start| {
            Some((start, start.checked_add(offset_of(width, height - 1, depth - 1)?)?))
        }) else {
            refuse!(InvalidSize, "the {role} ends beyond what 64 bits count {numbers}");
        };
        let (base, size) = self.side.offset_and_size();
        if end > size {
            let memory = if self.side.allocation().is_some() { "buffer" } else { "host memory" };
            refuse!(
                InvalidSize,
                "the {role} ends at byte {end}, but its {memory} has {size} {numbers}"
            );
        }
        let is_given = |pitch| self.stays_within_pitches && pitch != 0;
        if is_given(self.row_pitch) && x + width > row_pitch {
            let end = x + width;
            refuse!(
                InvalidSize,
                "the {role}'s rows end at byte {end}, beyond their pitch {numbers}"
            );
        }
        let end_in_slice = x + (y + height - 1) * row_pitch + width;
        if is_given(self.slice_pitch) && end_in_slice > slice_pitch {
            refuse!(
                InvalidSize,
                "the {role}'s slices end at byte {end_in_slice}, beyond their pitch {numbers}"
            );
        }
        Ok(Layout { offset: base + start, row_pitch, slice_pitch })
    }
}

/// One side's numbers and the region, as errors show them.
struct Numbers<'a>(RectSide<'a>, [u64; 3]);

impl fmt::Display for Numbers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(RectSide { origin: [x, y, z], row_pitch, slice_pitch, .. }, [w, h, d]) = self;
        write!(f, "(origin {x},{y},{z}; region {w}x{h}x{d}; row pitch {row_pitch}")?;
        if *slice_pitch != 0 {
            write!(f, "; slice pitch {slice_pitch}")?;
        }
        f.write_str(")")
    }
}
