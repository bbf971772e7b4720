//! Fills and copies at any byte. wgpu itself only clears whole words, and copies them between two different
//! buffers. All else is one of three kernels, each of which is built when it is first needed.

use std::ops::Range;
use std::ptr::NonNull;
use std::{mem, slice};

use ur_core::adapter::{self, Extent, Layout, Lazy, Memory, Shape, log};
use ur_core::{Error, Result};

use crate::bind_groups::Binding;
use crate::command::{Prepared, storage};
use crate::context::Context;
use crate::kernel::Kernel;
use crate::memory::{GRANULE, Storage};
use crate::operations::{Groups, Operation, Operations};
use crate::queue::{Queue, Shared};

/// The kernels' workgroup size.
pub(crate) const GROUP_ITEMS: u32 = 128;
/// How many elements an item moves, unless the device takes too few workgroups.
const ITEM_ELEMENTS: u64 = 8;
/// A write up to this size travels among the batch's values, unless wgpu's own write can come before the batch. A
/// larger one ends the batch.
const SMALL_WRITE: usize = 64 << 10;
/// What a long copy between the host and the device is cut into.
const PIECE: u64 = 4 << 20;
/// A fill up to this size is written out on the host.
const SMALL_FILL: u64 = 1 << 10;
/// Keeps the kernels' sums within 32 bits.
const LONGEST_SPAN: u64 = 1 << 30;

const FILL: &str = include_str!("fill.wgsl");
const COPY_VECTORS: &str = concat!(include_str!("rect.wgsl"), include_str!("copy_vectors.wgsl"));
const COPY_BYTES: &str = concat!(include_str!("rect.wgsl"), include_str!("copy_bytes.wgsl"));

#[derive(Default)]
pub(crate) struct Kernels {
    fill: Lazy<Kernel>,
    copy_vectors: Lazy<Kernel>,
    copy_bytes: Lazy<Kernel>,
}

/// # Safety
///
/// The copy's host memory stays valid, and free of conflicting use, until it completes.
pub(crate) unsafe fn copy(queue: &Queue, copy: &adapter::Copy<'_>) -> Result<()> {
    let on_host = |memory| match memory {
        Memory::Caller(start) => NonNull::new(start),
        Memory::Mem(mem) => mem.host_pointer(),
    };
    match (on_host(copy.source), on_host(copy.target)) {
        (Some(host), _) => {
            let target = storage(copy.target)?;
            in_pieces(queue, copy.shape, |piece| {
                // SAFETY: a copy of host memory is linear and in bounds, and the host has written its bytes.
                let bytes = unsafe {
                    let start = host.add(piece.source.offset as usize);
                    slice::from_raw_parts(start.as_ptr(), piece.extent.width as usize)
                };
                write(queue, target, piece.target.offset, bytes)
            })
        }
        (None, Some(host)) => {
            let source = &storage(copy.source)?.buffer;
            in_pieces(queue, copy.shape, |Shape { source: from, target: to, extent }| {
                // SAFETY: a copy of host memory is linear and in bounds, and the caller keeps that memory.
                queue.push(|batch| unsafe {
                    batch.read(source, from.span(extent), host.add(to.offset as usize));
                })
            })
        }
        (None, None) => queue.add(Prepared::copy(copy)?),
    }
}

/// Adds a copy between the host and the device. A long one has a batch for each piece, and the device moves one while
/// the host copies another. So wgpu needs memory for only a few pieces.
fn in_pieces(queue: &Queue, shape: Shape, add: impl Fn(Shape) -> Result<()>) -> Result<()> {
    if shape.extent.width <= PIECE {
        return add(shape);
    }
    let mut earlier = 0;
    let outcome = shape.pieces(PIECE).iter().try_for_each(|piece| {
        add(piece)?;
        queue.shared.stream.submit();
        queue.shared.stream.wait(mem::replace(&mut earlier, queue.last_batch()));
        Ok(())
    });
    // The caller may take its memory back after a failure.
    outcome.inspect_err(|_| queue.shared.stream.wait(earlier)).map_err(Error::after_partial_run)
}

fn write(queue: &Queue, target: &Storage, offset: u64, bytes: &[u8]) -> Result<()> {
    let is_whole_words = (offset | bytes.len() as u64).is_multiple_of(4);
    if bytes.len() <= SMALL_WRITE
        && (!is_whole_words || queue.shared.stream.pending_batch().is_some())
    {
        return queue.append(|batch| {
            Recorder::new(&queue.shared, &mut batch.operations).write(target, offset, bytes)
        });
    }
    let (head, rest) = bytes.split_at((offset.wrapping_neg() % 4) as usize);
    let (words, tail) = rest.split_at(rest.len() - rest.len() % 4);
    let [start, end] = [head.len(), bytes.len() - tail.len()].map(|at| offset + at as u64);
    queue.shared.stream.write(&target.buffer, start, words)?;
    let ends = queue.append(|batch| {
        // wgpu starts its write with the next submission.
        batch.operations.push(Operation::Nothing);
        let mut recorder = Recorder::new(&queue.shared, &mut batch.operations);
        recorder.write(target, offset, head).and_then(|()| recorder.write(target, end, tail))
    });
    // wgpu has its own copy of the words, and every later command follows its write.
    ends.map_err(Error::after_partial_run)
}

/// Adds one command's operations to a list.
pub(crate) struct Recorder<'a> {
    shared: &'a Shared,
    context: &'a Context,
    operations: &'a mut Operations,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(shared: &'a Shared, operations: &'a mut Operations) -> Self {
        Self { shared, context: &shared.stream.context, operations }
    }

    /// The most bytes that one dispatch reaches on each side.
    fn span(&self) -> u64 {
        let limits = &self.context.limits;
        LONGEST_SPAN.min(limits.binding_bytes - limits.slice_alignment - GRANULE)
    }

    /// A binding that has these bytes. It is the whole buffer if it can be, so that its group is reused.
    fn window<'b>(&self, storage: &'b Storage, bytes: Range<u64>) -> Binding<'b> {
        if storage.size <= self.span() {
            return Binding { storage, offset: 0, size: storage.size };
        }
        let offset = bytes.start - bytes.start % self.context.limits.slice_alignment;
        Binding { storage, offset, size: bytes.end.next_multiple_of(GRANULE) - offset }
    }

    /// The workgroups for so many elements, which have at least `least_items`.
    fn groups(&self, elements: u64, least_items: u64) -> u32 {
        let items = elements.div_ceil(ITEM_ELEMENTS).max(least_items);
        items.div_ceil(GROUP_ITEMS.into()).min(self.context.limits.groups[0].into()) as u32
    }

    /// Runs the kernel with this source. Each of its values fits 32 bits, or is multiplied by zero.
    fn dispatch<const N: usize>(
        &mut self,
        (kernel, text): (&Lazy<Kernel>, &str),
        buffers: [Binding<'_>; 2],
        groups: u32,
        values: [u64; N],
    ) -> Result<()> {
        let kernel =
            kernel.get_or_try_init(|| Kernel::built_in(&self.shared.stream.context, text))?;
        let (bound, values) =
            (kernel.bind([GROUP_ITEMS, 1, 1], &buffers)?, values.map(|own| own as u32));
        bound.dispatch(
            self.operations,
            Groups::Given([groups, 1, 1]),
            bytemuck::cast_slice(&values),
        );
        Ok(())
    }

    /// Writes up to [`SMALL_WRITE`] bytes.
    fn write(&mut self, target: &Storage, offset: u64, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let width = bytes.len() as u64;
        let row = |offset| Layout { offset, row_pitch: width, slice_pitch: width };
        let (source, extent) =
            (row(self.operations.add_value(bytes)), Extent { width, height: 1, depth: 1 });
        self.copy(&self.context.values, target, &Shape { source, target: row(offset), extent })
    }

    pub(crate) fn copy(&mut self, source: &Storage, target: &Storage, shape: &Shape) -> Result<()> {
        let (bytes, offset) = (shape.source.span(shape.extent), shape.target.offset);
        let is_of_words = (bytes.start | bytes.end | offset).is_multiple_of(4);
        if shape.is_linear() && is_of_words && source.buffer != target.buffer {
            let (source, target) = (source.buffer.clone(), Some(target.buffer.clone()));
            self.operations.push(Operation::Copy { source, bytes, target, offset });
            return Ok(());
        }
        log("by our copy kernel");
        let pieces = shape.pieces(self.span()).spanning(self.span());
        pieces.iter().try_for_each(|piece| self.copy_piece(source, target, piece))
    }

    fn copy_piece(&mut self, source: &Storage, target: &Storage, piece: Shape) -> Result<()> {
        let (Shape { source: from, target: to, extent }, kernels) = (piece, &self.shared.kernels);
        let buffers =
            [self.window(source, from.span(extent)), self.window(target, to.span(extent))];
        // A pitch does not count in a dimension that has only one row or slice.
        let pitches = |side: Layout| {
            (side.row_pitch * u64::from(extent.height > 1))
                | (side.slice_pitch * u64::from(extent.depth > 1))
        };
        let all = extent.width | from.offset | to.offset | pitches(from) | pitches(to);
        let (kernel, unit, columns) = if all.is_multiple_of(GRANULE) {
            ((&kernels.copy_vectors, COPY_VECTORS), GRANULE, extent.width / GRANULE)
        } else {
            let furthest_start = if pitches(to).is_multiple_of(4) { to.offset % 4 } else { 3 };
            ((&kernels.copy_bytes, COPY_BYTES), 1, (furthest_start + extent.width).div_ceil(4))
        };
        let items = columns * extent.rows();
        let groups = self.groups(items, 1);
        let values = [
            (from.offset - buffers[0].offset) / unit,
            from.row_pitch / unit,
            from.slice_pitch / unit,
            (to.offset - buffers[1].offset) / unit,
            to.row_pitch / unit,
            to.slice_pitch / unit,
            extent.width / unit,
            extent.height,
            columns,
            items,
            u64::from(groups * GROUP_ITEMS),
        ];
        self.dispatch(kernel, buffers, groups, values)
    }

    pub(crate) fn fill(
        &mut self,
        target: &Storage,
        bytes: Range<u64>,
        pattern: &[u8],
    ) -> Result<()> {
        let length = pattern.len() as u64;
        // What a part of the fill holds.
        let contents = |part: Range<u64>| -> Vec<u8> {
            part.map(|at| pattern[((at - bytes.start) % length) as usize]).collect()
        };
        let is_zero = pattern.iter().all(|&byte| byte == 0);
        let unit = if is_zero { 4 } else { GRANULE };
        let middle = bytes.start.next_multiple_of(unit)..bytes.end - bytes.end % unit;
        if middle.is_empty() || (!is_zero && bytes.end - bytes.start <= SMALL_FILL) {
            return self.write(target, bytes.start, &contents(bytes.clone()));
        }
        for end in [bytes.start..middle.start, middle.end..bytes.end] {
            self.write(target, end.start, &contents(end))?;
        }
        if is_zero {
            self.operations.push(Operation::Clear { target: target.buffer.clone(), bytes: middle });
            return Ok(());
        }
        // The vectors repeat after this many.
        let period = length >> length.trailing_zeros().min(GRANULE.ilog2());
        let vectors = contents(middle.start..middle.start + period * GRANULE);
        self.fill_vectors(target, middle, &vectors)
    }

    fn fill_vectors(&mut self, target: &Storage, bytes: Range<u64>, pattern: &[u8]) -> Result<()> {
        log("by our fill kernel");
        let (offset, length) = (self.operations.add_value(pattern), pattern.len() as u64);
        let source = self.window(&self.context.values, offset..offset + length);
        let (most, period) = (self.span() - self.span() % length, length / GRANULE);
        for start in bytes.clone().step_by(most as usize) {
            let size = most.min(bytes.end - start);
            let window = self.window(target, start..start + size);
            let groups = self.groups(size / GRANULE, period);
            let items = u64::from(groups * GROUP_ITEMS);
            let values = [
                (offset - source.offset) / GRANULE,
                period,
                (start - window.offset) / GRANULE,
                size / GRANULE,
                items - items % period,
            ];
            self.dispatch((&self.shared.kernels.fill, FILL), [source, window], groups, values)?;
        }
        Ok(())
    }
}
