//! The bytes that commands have used since the last barrier.

use std::ops::Range;

use ash::vk;

/// Looking through more uses than this would cost more than the barrier that it saves.
const MOST_USES: usize = 128;

#[derive(Clone)]
pub(crate) struct Use {
    pub(crate) buffer: vk::Buffer,
    pub(crate) bytes: Range<u64>,
    pub(crate) writes: bool,
}

impl Use {
    fn conflicts_with(&self, other: &Self) -> bool {
        self.buffer == other.buffer
            && (self.writes || other.writes)
            && self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
    }
}

#[derive(Default)]
pub(crate) struct Hazards(Vec<Use>);

impl Hazards {
    /// Takes note of a command's uses, and says whether a barrier must come before it.
    pub(crate) fn need_barrier(&mut self, uses: &[Use]) -> bool {
        let conflict = self.0.len() >= MOST_USES
            || uses.iter().any(|new| self.0.iter().any(|old| old.conflicts_with(new)));
        if conflict {
            self.clear();
        }
        self.0.extend_from_slice(uses);
        conflict
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }
}

#[cfg(test)]
mod tests {
    use ash::vk::Handle;

    use super::*;

    fn barriers<const N: usize>(uses: [(u64, Range<u64>, bool); N]) -> [bool; N] {
        let mut hazards = Hazards::default();
        uses.map(|(buffer, bytes, writes)| {
            hazards.need_barrier(&[Use { buffer: vk::Buffer::from_raw(buffer), bytes, writes }])
        })
    }

    #[test]
    fn a_shared_byte_needs_a_barrier_unless_both_only_read_it() {
        for (first, second) in [(false, false), (false, true), (true, false), (true, true)] {
            assert_eq!(barriers([(1, 0..8, first), (1, 7..9, second)]), [false, first || second]);
        }
    }

    #[test]
    fn neighbours_and_other_buffers_need_none_and_a_barrier_covers_all_before_it() {
        let uses =
            [(1, 8..16), (1, 0..8), (1, 16..20), (2, 8..16), (1, 9..10), (2, 8..9), (1, 0..10)];
        let found = barriers(uses.map(|(buffer, bytes)| (buffer, bytes, true)));
        assert_eq!(found, [false, false, false, false, true, false, true]);
    }
}
