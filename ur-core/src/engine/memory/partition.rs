//! A range of bytes that is cut into parts, each with a value. `ranges` keeps a buffer's states in one.
//!
//! The parts always cover the range. Unlike a general range map it changes a value in place, finds the
//! last part that was used and the next one without a search, and merges only parts that it visits anyway.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

#[derive(Default)]
struct Part<T> {
    bytes: Range<u64>,
    /// The index of the part that follows it, or 0 for the last.
    next: usize,
    value: T,
}

#[derive(Default)]
pub(super) struct Partition<T> {
    /// A list that starts at index 0. Parts that were merged away stay here, empty, until `rebuild`.
    parts: Vec<Part<T>>,
    /// The index of each part but the first, by its start.
    by_start: BTreeMap<u64, usize>,
    /// The index of the part that was used last. A command looks its range up several times.
    recent: Cell<usize>,
}

impl<T: Clone + Default + PartialEq> Partition<T> {
    /// Whether it covers nothing, as at first and after [`take_single`](Self::take_single).
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The number of parts that it has had since it was last rebuilt.
    pub(super) fn weight(&self) -> usize {
        self.parts.len()
    }

    /// Gives an empty partition one part, of `size` bytes.
    pub(super) fn cover(&mut self, size: u64, value: T) {
        self.parts.push(Part { bytes: 0..size, next: 0, value });
        self.recent.set(0);
    }

    /// Empties it and returns its value, if it has only one part. It keeps its memory.
    pub(super) fn take_single(&mut self) -> Option<T> {
        self.by_start.is_empty().then(|| self.parts.drain(..).next())?.map(|part| part.value)
    }

    /// The index of the part that holds `offset`.
    #[inline]
    fn find(&self, offset: u64) -> usize {
        let recent = self.recent.get();
        if self.parts[recent].bytes.contains(&offset) { recent } else { self.search(offset) }
    }

    fn search(&self, offset: u64) -> usize {
        let mut index = self.parts[self.recent.get()].next;
        if !self.parts[index].bytes.contains(&offset) {
            index = self.by_start.range(..=offset).next_back().map_or(0, |(_, &index)| index);
        }
        self.recent.set(index);
        index
    }

    /// The value at `offset`, and the end of its part.
    #[inline]
    pub(super) fn get(&self, offset: u64) -> (&T, u64) {
        let part = &self.parts[self.find(offset)];
        (&part.value, part.bytes.end)
    }

    /// The value of the part that is exactly `range`, if there is one.
    #[inline]
    pub(super) fn exact_mut(&mut self, range: &Range<u64>) -> Option<&mut T> {
        let index = self.find(range.start);
        let part = &mut self.parts[index];
        (part.bytes == *range).then_some(&mut part.value)
    }

    /// Cuts a part in two at `offset`, which is inside it, and returns the index of the second half.
    fn split(&mut self, index: usize, offset: u64) -> usize {
        let second = self.parts.len();
        let first = &mut self.parts[index];
        let bytes = offset..mem::replace(&mut first.bytes.end, offset);
        let (next, value) = (mem::replace(&mut first.next, second), first.value.clone());
        self.parts.push(Part { bytes, next, value });
        self.by_start.insert(offset, second);
        second
    }

    /// Changes the value of every byte in `range`, which is not empty, and merges the parts in it that
    /// become equal.
    pub(super) fn update(&mut self, range: &Range<u64>, change: impl Fn(&mut T)) {
        let (mut index, mut previous) = (self.find(range.start), None::<usize>);
        if self.parts[index].bytes.start < range.start {
            index = self.split(index, range.start);
        }
        loop {
            if range.end < self.parts[index].bytes.end {
                self.split(index, range.end);
            }
            change(&mut self.parts[index].value);
            if let Some(previous) = previous
                && self.parts[previous].value == self.parts[index].value
            {
                let Part { bytes, next, .. } = mem::take(&mut self.parts[index]);
                self.by_start.remove(&bytes.start);
                index = previous;
                (self.parts[index].bytes.end, self.parts[index].next) = (bytes.end, next);
            }
            if self.parts[index].bytes.end == range.end {
                return self.recent.set(index);
            }
            previous = Some(index);
            index = self.parts[index].next;
        }
    }

    /// Changes every value, merges all equal neighbours, and drops the parts that were merged away.
    pub(super) fn rebuild(&mut self, change: impl Fn(&mut T)) {
        let (mut parts, mut index) = (Vec::<Part<T>>::with_capacity(self.parts.len()), Some(0));
        while let Some(mut part) = index.map(|index| mem::take(&mut self.parts[index])) {
            index = Some(mem::take(&mut part.next)).filter(|&next| next != 0);
            change(&mut part.value);
            let count = parts.len();
            match parts.last_mut() {
                Some(last) if last.value == part.value => last.bytes.end = part.bytes.end,
                last => {
                    last.into_iter().for_each(|last| last.next = count);
                    parts.push(part);
                }
            }
        }
        self.by_start = parts.iter().map(|part| part.bytes.start).zip(0..).skip(1).collect();
        self.parts = parts;
        self.recent.set(0);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Partition;

    const SIZE: u64 = 24;

    proptest! {
        #[test]
        fn it_agrees_with_a_value_for_each_byte(
            steps in prop::collection::vec((0..SIZE, 1..SIZE, 0..4_u8, 0..6), 1..40),
        ) {
            let (mut partition, mut bytes) = (Partition::default(), [0_u8; SIZE as usize]);
            partition.cover(SIZE, 0);
            for (start, length, operand, kind) in steps {
                let change = |value: &mut u8| *value = if kind % 2 == 0 { operand } else { *value | operand };
                let range = if kind < 4 { start..SIZE.min(start + length) } else { 0..SIZE };
                bytes[range.start as usize..range.end as usize].iter_mut().for_each(change);
                match partition.exact_mut(&range) {
                    Some(value) => change(value),
                    None if kind == 5 => partition.rebuild(change),
                    None => partition.update(&range, change),
                }
                for offset in (start..SIZE).chain(0..start) {
                    let (&value, end) = partition.get(offset);
                    prop_assert!(bytes[offset as usize..end as usize].iter().all(|&byte| byte == value));
                    prop_assert!(end > offset);
                }
                if kind >= 4 {
                    let single = partition.take_single();
                    prop_assert_eq!(single, bytes.iter().all(|&byte| byte == bytes[0]).then_some(bytes[0]));
                    single.into_iter().for_each(|value| partition.cover(SIZE, value));
                }
            }
        }
    }
}
