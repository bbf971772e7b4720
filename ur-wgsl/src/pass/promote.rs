//! Promotes small private memories to variables, which targets keep in registers. It runs after
//! lowering and again after unrolling. A memory is promoted only if no access to it has a dynamic
//! index.

use std::collections::HashMap;

use crate::ir::{Address, Kernel, Op, Space, StmtKind, Ty, walk, walk_mut};
use crate::limits::SMALL_BYTES;

pub(super) fn promote(kernel: &mut Kernel) {
    let Kernel { memories, body, counts, .. } = kernel;
    let mut chosen: Vec<_> = memories
        .iter()
        .map(|memory| memory.space == Space::Private && memory.bytes <= SMALL_BYTES)
        .collect();
    walk(body, &mut |statement| {
        statement.address().iter().for_each(|at| chosen[at.memory] &= at.indices.is_empty());
    });
    // Each cell has one type, as WGSL cannot reinterpret memory.
    let mut vars = HashMap::new();
    let mut var = |at: &Address, ty: Ty| {
        *vars.entry((at.memory, at.offset)).or_insert_with(|| counts.var(ty))
    };
    walk_mut(body, &mut |statement| match statement.kind {
        StmtKind::Let(value, Op::Load(ref at)) if chosen[at.memory] => {
            statement.kind = StmtKind::Let(value, Op::Get(var(at, value.ty())));
        }
        StmtKind::Store(ref at, value) if chosen[at.memory] => {
            statement.kind = StmtKind::Set(var(at, value.ty()), value);
        }
        _ => {}
    });
}
