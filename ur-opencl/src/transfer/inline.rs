//! Runs tiny fills and copies of a CPU device on the calling thread, which takes less time than handing
//! them to the driver's threads. `queue` calls this only when it has no work in flight.

use std::ptr;

use ur_core::adapter::{Command, Memory, downcast, log};

use crate::memory::Mem;

/// Copying this much takes a fraction of what a driver takes for a command.
const TINY: u64 = 4 << 10;

fn start_of(memory: Memory<'_>, offset: u64) -> Option<*mut u8> {
    let start = match memory {
        Memory::Caller(start) => start,
        Memory::Mem(mem) => downcast::<Mem>(mem).ok()?.coherent()?,
    };
    Some(start.wrapping_add(offset as usize))
}

/// Carries `command` out if it is tiny and the host reaches its memory, and returns whether it did.
///
/// # Safety
///
/// `command` and its memory are valid, and every command that it must follow has ended.
#[inline]
pub(crate) unsafe fn run_inline(command: &Command<'_>) -> bool {
    match command {
        Command::Fill(fill) if fill.size <= TINY => {
            let Some(start) = start_of(Memory::Mem(fill.target), fill.offset) else { return false };
            let (size, mut filled) = (fill.size as usize, fill.pattern.len());
            // SAFETY: the range is the fill's, which holds whole patterns.
            unsafe {
                ptr::copy_nonoverlapping(fill.pattern.as_ptr(), start, filled);
                while filled < size {
                    ptr::copy_nonoverlapping(start, start.add(filled), filled.min(size - filled));
                    filled *= 2;
                }
            }
        }
        Command::Copy(copy) if copy.shape.is_linear() && copy.shape.extent.width <= TINY => {
            let source = start_of(copy.source, copy.shape.source.offset);
            let Some((source, target)) =
                source.zip(start_of(copy.target, copy.shape.target.offset))
            else {
                return false;
            };
            // SAFETY: the ranges are the copy's, which share no byte.
            unsafe { ptr::copy_nonoverlapping(source, target, copy.shape.extent.width as usize) };
        }
        _ => return false,
    }
    log("on the calling thread");
    true
}
