//! Moves the constant arrays and structs that are still indexed at run time into one read-only
//! buffer. Some drivers copy a constant array for each item, or for each look-up.

use crate::ir::{Kernel, Memory, Space};

pub(super) fn move_to_buffer(kernel: &mut Kernel) {
    let (mut offsets, mut tables) = (vec![None; kernel.memories.len()], Vec::new());
    for (id, memory) in kernel.internal_memories() {
        if let Space::Constant(data) = &memory.space {
            offsets[id] = Some(tables.len() as u32);
            tables.extend_from_slice(data);
            tables.resize(tables.len().next_multiple_of(16), 0);
        }
    }
    if tables.is_empty() {
        return;
    }
    let buffer = kernel.memories.len();
    kernel.memories.push(Memory::new(Space::Buffer { writes: false }, tables.len() as u32));
    kernel.tables = tables;
    kernel.walk_mut(|statement| {
        if let Some(at) = statement.address_mut()
            && let Some(offset) = offsets[at.memory]
        {
            (at.memory, at.offset) = (buffer, at.offset + offset);
        }
    });
}
