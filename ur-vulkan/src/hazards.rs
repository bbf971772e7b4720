//! Tracks the bytes that a batch's commands have used since its last barrier.
//!
//! A batch asks before each command. It is told to record a barrier if the command and an earlier one
//! share a byte that either of them writes.

use std::ops::Range;

use ash::vk;

/// Looking through more uses than this would cost more than the barrier that it saves.
const MOST_USES: usize = 128;

#[derive(Clone)]
pub(crate) struct BufferUse {
    pub(crate) buffer: vk::Buffer,
    pub(crate) bytes: Range<u64>,
    pub(crate) writes: bool,
}

impl BufferUse {
    fn conflicts_with(&self, other: &Self) -> bool {
        self.buffer == other.buffer
            && (self.writes || other.writes)
            && self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
    }
}

/// The pipeline stages that run a command, or that a barrier orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stages {
    Shaders,
    /// Shaders and the transfer stage. A barrier that includes transfers costs a GPU more.
    All,
}

#[derive(Default)]
pub(crate) struct Hazards {
    uses: Vec<BufferUse>,
    /// Whether any of those uses is by the transfer stage.
    has_transfer: bool,
    /// Whether earlier uses have been ordered before later shaders only.
    ordered_for_shaders_only: bool,
}

impl Hazards {
    /// Adds a command's uses, and returns the barrier that must come before it, if any.
    pub(crate) fn barrier_before(&mut self, command: Stages, uses: &[BufferUse]) -> Option<Stages> {
        let transfer = command == Stages::All;
        let conflict = (transfer && self.ordered_for_shaders_only)
            || self.uses.len() >= MOST_USES
            || uses.iter().any(|new| self.uses.iter().any(|old| old.conflicts_with(new)));
        let stages = if self.has_transfer { Stages::All } else { command };
        if conflict {
            self.clear();
            self.ordered_for_shaders_only = stages == Stages::Shaders;
        }
        self.uses.extend_from_slice(uses);
        self.has_transfer |= transfer;
        conflict.then_some(stages)
    }

    /// Forgets all uses, and returns whether any still needed a barrier.
    pub(crate) fn clear(&mut self) -> bool {
        let any = !self.uses.is_empty() || self.ordered_for_shaders_only;
        self.uses.clear();
        (self.has_transfer, self.ordered_for_shaders_only) = (false, false);
        any
    }
}

#[cfg(test)]
mod tests {
    use ash::vk::Handle;

    use super::*;

    fn barriers<const N: usize>(uses: [(u64, Range<u64>, bool); N]) -> [bool; N] {
        let mut hazards = Hazards::default();
        uses.map(|(buffer, bytes, writes)| {
            let uses = [BufferUse { buffer: vk::Buffer::from_raw(buffer), bytes, writes }];
            hazards.barrier_before(Stages::All, &uses).is_some()
        })
    }

    #[test]
    fn a_shared_byte_needs_a_barrier_unless_both_only_read_it() {
        for (first, second) in [(false, false), (false, true), (true, false), (true, true)] {
            assert_eq!(barriers([(1, 0..8, first), (1, 7..9, second)]), [false, first || second]);
        }
    }

    #[test]
    fn a_barrier_is_narrow_only_between_shaders() {
        use Stages::{All, Shaders};
        let mut hazards = Hazards::default();
        let commands = [
            (Shaders, 1),
            (Shaders, 1),
            (Shaders, 2),
            (Shaders, 2),
            (All, 1),
            (Shaders, 3),
            (Shaders, 3),
            (Shaders, 3),
        ];
        let found = commands.map(|(command, buffer)| {
            let buffer = vk::Buffer::from_raw(buffer);
            hazards.barrier_before(command, &[BufferUse { buffer, bytes: 0..1, writes: true }])
        });
        let (narrow, wide) = (Some(Shaders), Some(All));
        assert_eq!(found, [None, narrow, None, narrow, wide, None, wide, narrow]);
    }

    #[test]
    fn neighbours_and_other_buffers_need_none_and_a_barrier_covers_all_before_it() {
        let uses =
            [(1, 8..16), (1, 0..8), (1, 16..20), (2, 8..16), (1, 9..10), (2, 8..9), (1, 0..10)];
        let found = barriers(uses.map(|(buffer, bytes)| (buffer, bytes, true)));
        assert_eq!(found, [false, false, false, false, true, false, true]);
    }
}
