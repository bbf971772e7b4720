//! Keeps a load before the barrier that the kernel has put it before. NVIDIA's compiler moves a load from read-only
//! memory down to its first use, to save registers. If it is the next tile's, every item then waits for it.

use std::collections::HashSet;

use crate::ir::{Kernel, Op, Ordering, Stmt, StmtKind, Unary, walk};

/// Marks a load as volatile if it is in a loop, and only passes through variables until a later barrier of that loop.
pub(super) fn pin_loads(kernel: &mut Kernel) {
    let is_read_only: Vec<_> = kernel.memories.iter().map(|memory| memory.is_read_only()).collect();
    kernel.walk_mut(|statement| {
        let StmtKind::Loop(_, body) = &mut statement.kind else { return };
        let is_barrier = |own: &Stmt| matches!(own.kind, StmtKind::Barrier { .. });
        // The values that are needed before the next barrier, if there is one.
        let mut needed = None::<HashSet<_>>;
        for own in body.iter_mut().rev() {
            if is_barrier(own) {
                needed = Some(HashSet::new());
            }
            let Some(needed) = &mut needed else { continue };
            match &mut own.kind {
                StmtKind::Set(..) => continue,
                StmtKind::Let(value, Op::Extract(..) | Op::Unary(Unary::Bitcast, _))
                    if !needed.contains(value) =>
                {
                    continue;
                }
                StmtKind::Let(value, Op::Load(at))
                    if is_read_only[at.memory] && !needed.contains(value) =>
                {
                    at.ordering = Ordering::Volatile;
                }
                _ => {}
            }
            walk(std::slice::from_ref(own), &mut |inner| needed.extend(inner.operands()));
        }
    });
}
