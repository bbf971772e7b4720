//! Fills and copies on the CPU, in parts that threads can share.

mod fill;
mod lines;

use ur_core::Result;
use ur_core::adapter::{Command, Memory, Pieces, copy_rows, downcast, stream_rows};

use crate::memory::Mem;
use fill::Fill;

/// Work up to this many bytes is done sooner than a worker can be woken for it.
const BRIEF: u64 = 128 << 10;
/// A row costs at least what this many bytes do, as it is a cache line of its own.
const ROW_COST: u64 = 64;
/// From this size on the bytes would not stay in the cache anyway, so stores go around it and
/// save the memory system from reading each line before it is overwritten.
const STREAMING_FROM: u64 = 24 << 20;

/// A command with its memory as pointers.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    work: Work,
    parts: u64,
    streaming: bool,
}

#[derive(Clone, Copy)]
enum Work {
    Fill { fill: Fill, size: u64, part: u64 },
    Copy { source: *const u8, target: *mut u8, pieces: Pieces },
}

// SAFETY: whoever made the transfer gave its memory up to it, on any thread.
unsafe impl Send for Transfer {}

/// The size of a part: large enough to hide the cost of scheduling it, and small enough to balance.
fn part_size(cost: u64) -> u64 {
    if cost <= BRIEF { BRIEF } else { (cost / 8).next_power_of_two().clamp(128 << 10, 1 << 20) }
}

fn start_of(memory: Memory<'_>) -> Result<*mut u8> {
    match memory {
        Memory::Mem(mem) => Ok(downcast::<Mem>(mem)?.start()),
        Memory::Caller(start) => Ok(start),
    }
}

impl Transfer {
    /// # Safety
    ///
    /// The command is valid, and its memory is left to the transfer until every part has run.
    #[inline]
    pub(crate) unsafe fn new(command: &Command<'_>) -> Result<Self> {
        Ok(match command {
            Command::Fill(fill) => {
                let start = start_of(Memory::Mem(fill.target))?.wrapping_add(fill.offset as usize);
                let (size, part) = (fill.size, part_size(fill.size));
                let work = Work::Fill { fill: Fill::new(start, fill.pattern), size, part };
                Self { work, parts: size.div_ceil(part), streaming: size >= STREAMING_FROM }
            }
            Command::Copy(copy) => {
                let extent = copy.shape.extent;
                let cost = extent.width.max(ROW_COST) * extent.rows();
                let pieces =
                    copy.shape.pieces(part_size(cost) / ROW_COST * extent.width.min(ROW_COST));
                let (source, target) = (start_of(copy.source)?, start_of(copy.target)?);
                let streaming = 2 * extent.bytes() >= STREAMING_FROM;
                Self {
                    work: Work::Copy { source, target, pieces },
                    parts: pieces.count(),
                    streaming,
                }
            }
            _ => return Err(command.unsupported()),
        })
    }

    pub(crate) fn parts(&self) -> u64 {
        self.parts
    }

    pub(crate) fn is_brief(&self) -> bool {
        self.parts == 1
    }

    /// Runs one part, whose number is below `parts`.
    pub(crate) fn run(&self, index: u64) {
        assert!(index < self.parts);
        // SAFETY: a part lies within the command, whose memory was left to the transfer in `new`.
        unsafe {
            match self.work {
                Work::Fill { ref fill, size, part } => {
                    let end = size.min((index + 1) * part);
                    fill.run((index * part) as usize..end as usize, self.streaming);
                }
                Work::Copy { source, target, pieces } if self.streaming => {
                    stream_rows(source, target, &pieces.get(index));
                }
                Work::Copy { source, target, pieces } => {
                    copy_rows(source, target, &pieces.get(index))
                }
            }
        }
        if self.streaming {
            lines::fence();
        }
    }
}
