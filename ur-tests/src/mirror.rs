//! A buffer together with the bytes that it should hold. Most cases enqueue their commands through a
//! `Mirror`, and read the buffer back at the end. A difference names the command that wrote the byte.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::Range;

use ur_core::handle::{self, Memory, MemoryRect, Request};
use ur_core::{Buffer, Context, Queue, Slice};

use crate::case::{Checked, Stop};
use crate::expect::{During, ensure, first_difference, same};
use crate::model::{Shape, Side, noise};

/// The untouched bytes that cases leave around a target: more than any vector store.
pub(crate) const GUARD: usize = 128;

/// Each command goes to a queue and to a model on the host, so that many can share one comparison.
pub(crate) struct Mirror {
    pub(crate) buffer: Buffer<u8>,
    model: RefCell<Vec<u8>>,
    /// What each command wrote, to name the one behind a wrong byte.
    history: RefCell<Vec<(Range<usize>, String)>>,
}

impl Mirror {
    /// A new buffer of `size` bytes, which should read as zeros.
    pub(crate) fn zeroed(context: &Context, size: usize) -> Checked<Self> {
        let buffer = context.buffer(size)?;
        Ok(Self::of(buffer))
    }

    /// A mirror of a buffer that has not been written yet.
    pub(crate) fn of(buffer: Buffer<u8>) -> Self {
        Self { model: vec![0; buffer.len()].into(), buffer, history: RefCell::default() }
    }

    /// A new buffer to which `bytes` have been written.
    pub(crate) fn holding(queue: &Queue, bytes: &[u8]) -> Checked<Self> {
        let mirror = Self::zeroed(queue.context(), bytes.len())?;
        mirror.write(queue, 0, bytes)?;
        mirror.history.take();
        Ok(mirror)
    }

    /// A new buffer of random bytes.
    pub(crate) fn noisy(queue: &Queue, size: usize, seed: usize) -> Checked<Self> {
        Self::holding(queue, &noise(size, seed))
    }

    pub(crate) fn len(&self) -> usize {
        self.buffer.len()
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> Checked<Slice<'_, u8>> {
        Ok(self.buffer.slice(range)?)
    }

    /// Records in the model, without enqueuing anything, that `command` puts `bytes` at `offset`.
    pub(crate) fn expect(&self, offset: usize, bytes: &[u8], command: impl Display) {
        let range = offset..offset + bytes.len();
        self.model.borrow_mut()[range.clone()].copy_from_slice(bytes);
        self.history.borrow_mut().push((range, command.to_string()));
    }

    /// As [`expect`](Self::expect), for a rect whose source's rows are `packed`.
    pub(crate) fn expect_rect(&self, shape: Shape, packed: &[u8], command: impl Display) {
        shape.scatter(packed, &mut self.model.borrow_mut());
        self.history.borrow_mut().push((shape.target.span(shape.region), command.to_string()));
    }

    /// The bytes that the model has in `range`.
    pub(crate) fn expected(&self, range: Range<usize>) -> Vec<u8> {
        self.model.borrow()[range].to_vec()
    }

    pub(crate) fn fill(&self, queue: &Queue, range: Range<usize>, pattern: &[u8]) -> Checked {
        let command = format!("a fill of {range:?} with a {}-byte pattern", pattern.len());
        queue.fill_pattern(self.slice(range.clone())?, pattern).during(&command)?;
        self.expect(range.start, &pattern.repeat(range.len() / pattern.len()), command);
        Ok(())
    }

    pub(crate) fn write(&self, queue: &Queue, offset: usize, bytes: &[u8]) -> Checked {
        let range = offset..offset + bytes.len();
        let command = format!("a write of {range:?}");
        queue.write(self.slice(range)?, bytes).during(&command)?;
        self.expect(offset, bytes, command);
        Ok(())
    }

    /// Copies `range` of `source`, which may be this mirror, to `offset`.
    pub(crate) fn copy(
        &self,
        queue: &Queue,
        source: &Self,
        range: Range<usize>,
        offset: usize,
    ) -> Checked {
        let command = format!("a copy from {range:?} to {offset}");
        let target = self.slice(offset..offset + range.len())?;
        queue.copy(source.slice(range.clone())?, target).during(&command)?;
        self.expect(offset, &source.expected(range), command);
        Ok(())
    }

    /// Copies a rect of `source`, which may be this mirror.
    pub(crate) fn copy_rect(&self, queue: &Queue, source: &Self, shape: Shape) -> Checked {
        let command = format!("a rect copy of {shape}");
        copy_rect(queue, source.buffer.as_slice(), self.buffer.as_slice(), shape)
            .during(&command)?;
        let packed = shape.gather(&source.model.borrow());
        self.expect_rect(shape, &packed, command);
        Ok(())
    }

    pub(crate) fn write_rect(&self, queue: &Queue, source: &[u8], shape: Shape) -> Checked {
        let command = format!("a rect write of {shape}");
        let target = self.buffer.as_slice();
        let outcome = if shape.stays_within_pitches() {
            queue.write_rect(shape.target.of(target), shape.source.of(source), shape.region)
        } else {
            let source =
                Memory::Host { start: source.as_ptr().cast_mut(), size: source.len() as u64 };
            // SAFETY: the host memory is borrowed, and is only read.
            unsafe { copy_rect_by_handle(queue, source, Memory::Slice(target), shape) }
        };
        outcome.during(&command)?;
        self.expect_rect(shape, &shape.gather(source), command);
        Ok(())
    }

    /// Maps the range at `offset` for writing, checks the old bytes, and replaces them with `bytes`.
    pub(crate) fn update_mapped(&self, queue: &Queue, offset: usize, bytes: &[u8]) -> Checked {
        let range = offset..offset + bytes.len();
        let command = format!("a writing map of {range:?}");
        let mut map = queue.map_mut(self.slice(range)?).during(&command)?;
        self.compare(offset, &map).during(&command)?;
        map.copy_from_slice(bytes);
        self.expect(offset, bytes, command);
        Ok(queue.unmap(map)?)
    }

    /// Maps the range at `offset` for overwriting, checks that it is zeros, and puts `bytes` there.
    pub(crate) fn overwrite_mapped(&self, queue: &Queue, offset: usize, bytes: &[u8]) -> Checked {
        let range = offset..offset + bytes.len();
        let command = format!("an overwriting map of {range:?}");
        let mut map = queue.map_overwrite(self.slice(range)?).during(&command)?;
        same(&command, &map, &vec![0; bytes.len()])?;
        map.copy_from_slice(bytes);
        self.expect(offset, bytes, command);
        Ok(())
    }

    /// Reads the whole buffer and compares it.
    pub(crate) fn check(&self, queue: &Queue) -> Checked {
        self.compare(0, &queue.read_vec(&self.buffer)?)
    }

    /// Reads `range` into the middle of other bytes, and compares all of them.
    pub(crate) fn check_range(&self, queue: &Queue, range: Range<usize>) -> Checked {
        const GUARD_BYTE: u8 = 0xc3;
        let command = format!("a read of {range:?}");
        // This varies the host memory's alignment relative to the buffer's.
        let start = GUARD + range.len() % 16;
        let end = start + range.len();
        let mut host = vec![GUARD_BYTE; end + GUARD];
        queue.read(self.slice(range.clone())?, &mut host[start..end]).during(&command)?;
        let is_untouched = host[..start].iter().chain(&host[end..]).all(|&byte| byte == GUARD_BYTE);
        ensure!(is_untouched, "{command} changed host memory around its target");
        self.compare(range.start, &host[start..end]).during(command)
    }

    /// Reads a rect into random host bytes, and compares all of those.
    pub(crate) fn check_rect(&self, queue: &Queue, shape: Shape) -> Checked {
        let command = format!("a rect read of {shape}");
        let mut host = noise(shape.target.span(shape.region).end + GUARD, 99);
        let mut expected = host.clone();
        shape.scatter(&shape.gather(&self.model.borrow()), &mut expected);
        let source = self.buffer.as_slice();
        let outcome = if shape.stays_within_pitches() {
            queue.read_rect(shape.source.of(source), shape.target.of(&mut host), shape.region)
        } else {
            let target = Memory::Host { start: host.as_mut_ptr(), size: host.len() as u64 };
            // SAFETY: the host memory is this function's own vector.
            unsafe { copy_rect_by_handle(queue, Memory::Slice(source), target, shape) }
        };
        outcome.during(&command)?;
        same(command, &host, &expected)
    }

    /// Maps `range` for reading, and compares it.
    pub(crate) fn check_mapped(&self, queue: &Queue, range: Range<usize>) -> Checked {
        let command = format!("a reading map of {range:?}");
        let map = queue.map(self.slice(range.clone())?).during(&command)?;
        ensure!(map.len() == range.len(), "{command} has {} bytes", map.len());
        self.compare(range.start, &map).during(command)
    }

    /// Compares `found` with the model from `offset` on.
    pub(crate) fn compare(&self, offset: usize, found: &[u8]) -> Checked {
        let model = self.model.borrow();
        let Some(index) = first_difference(found, &model[offset..offset + found.len()]) else {
            return Ok(());
        };
        let (at, history) = (offset + index, self.history.borrow());
        let distance = |range: &Range<usize>| {
            range.start.saturating_sub(at).max((at + 1).saturating_sub(range.end))
        };
        let origin = match history.iter().rev().min_by_key(|(range, _)| distance(range)) {
            Some((range, command)) if range.contains(&at) => format!(", within {command}"),
            Some((_, command)) => format!(", outside every target and nearest to {command}"),
            None => String::new(),
        };
        let (size, found, expected) = (model.len(), found[index], model[at]);
        Err(Stop::Fail(format!("byte {at} of {size} is {found}, not {expected}{origin}")))
    }
}

/// Copies a rect through the typed API or, if it runs past its pitches, under oneAPI's rule.
pub(crate) fn copy_rect(
    queue: &Queue,
    source: Slice<'_, u8>,
    target: Slice<'_, u8>,
    shape: Shape,
) -> ur_core::Result<()> {
    if shape.stays_within_pitches() {
        return queue.copy_rect(shape.source.of(source), shape.target.of(target), shape.region);
    }
    // SAFETY: neither side is host memory.
    unsafe { copy_rect_by_handle(queue, Memory::Slice(source), Memory::Slice(target), shape) }
}

/// Blocks if a side is host memory.
///
/// # Safety
///
/// Host memory is valid during the call, and writable if it is the target.
unsafe fn copy_rect_by_handle(
    queue: &Queue,
    source: Memory<'_>,
    target: Memory<'_>,
    shape: Shape,
) -> ur_core::Result<()> {
    fn rect(memory: Memory<'_>, Side { origin, row, slice }: Side) -> MemoryRect<'_> {
        let origin = origin.map(|number| number as u64);
        MemoryRect { memory, origin, row_pitch: row as u64, slice_pitch: slice as u64 }
    }
    let blocking = [source, target].iter().any(|side| matches!(side, Memory::Host { .. }));
    let request =
        Request { queue, blocking, count: 0, list: std::ptr::null(), event: None, order_only: &[] };
    let (source, target) = (rect(source, shape.source), rect(target, shape.target));
    // SAFETY: the wait list is null, and a copy of host memory ends before the call returns.
    unsafe {
        handle::copy_memory_rect(request, source, target, shape.region.map(|number| number as u64))
    }
}

/// Lays out targets of these `(skew, size)` in one buffer, each `skew` bytes past a multiple of 64 and
/// with guard bytes around it. Returns their ranges and the buffer's size.
pub(crate) fn lay_out(
    targets: impl IntoIterator<Item = (usize, usize)>,
) -> (Vec<Range<usize>>, usize) {
    let mut free = GUARD;
    let place = |(skew, size)| {
        let start = free.next_multiple_of(64) + skew;
        free = start + size + GUARD;
        start..start + size
    };
    (targets.into_iter().map(place).collect(), free)
}
