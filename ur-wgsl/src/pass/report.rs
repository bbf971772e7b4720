//! Completes the report of a kernel that has checks or prints. Lowering has made its buffer and the
//! code that writes it, and these passes do what lowering is too early for.

use std::mem;

use crate::convention::report;
use crate::ir::{Builder, Kernel, Memory, Space, StmtKind};

/// Makes the item that reports a failed check also write its ids. This follows the expansion of
/// matrices, which depends on whether the source itself reads an item's id.
pub(super) fn identify_item(kernel: &mut Kernel) {
    let (Some(memory), builder) = (kernel.report, Builder::after(kernel.counts)) else { return };
    let (at, size) = (|word| report::address(memory, word), kernel.size);
    builder.rewrite(&mut kernel.body, &mut |kind| {
        if let StmtKind::Store(to, _) = &kind
            && (to.memory, to.offset) == (memory, at(report::SITE).offset)
        {
            builder.store(&at(report::ITEM), builder.item_index(size));
            for axis in 0..3 {
                builder.store(&at(report::GROUP + axis), builder.group_id(axis as usize));
            }
        }
        builder.push(kind);
    });
    kernel.counts = builder.counts();
}

/// Makes the report the last buffer, after those that passes have added.
pub(super) fn move_last(kernel: &mut Kernel) {
    let (Some(old), new) = (kernel.report, kernel.memories.len()) else { return };
    let buffer = mem::replace(&mut kernel.memories[old], Memory::new(Space::Private, 4));
    kernel.memories.push(buffer);
    kernel.report = Some(new);
    kernel.walk_mut(|statement| {
        if let Some(at) = statement.address_mut().filter(|at| at.memory == old) {
            at.memory = new;
        }
    });
}
