//! Replaces a run-time index into a short private array by a choice among all its cells. Every address
//! is then constant, so `promote` can keep the array in registers.

use super::{Profile, promote};
use crate::ir::{Address, Builder, Kernel, Op, Space, Stmt, StmtKind, Ty};

pub(super) fn select_cells(kernel: &mut Kernel, profile: &Profile) {
    let is_unknown = promote::unknown_values(kernel);
    // A memory is chosen if its cells have one type, and each access has few that it can mean.
    let mut types = vec![None; kernel.memories.len()];
    let mut chosen: Vec<_> =
        kernel.memories.iter().map(|own| own.space == Space::Private).collect();
    let sizes: Vec<_> = kernel.memories.iter().map(|memory| memory.bytes).collect();
    let offsets =
        |at: &Address| (at.offset..=sizes[at.memory] - at.bytes).step_by(at.indices[0].1 as usize);
    kernel.walk(|statement| {
        if let Some((at, ty)) = access(statement) {
            chosen[at.memory] &= *types[at.memory].get_or_insert(ty) == ty
                && !ty.is_matrix()
                && match at.indices.len() {
                    0 => true,
                    1 => chosen[at.memory] && offsets(at).count() <= profile.max_selected_cells,
                    _ => false,
                };
        }
    });
    let is_replaced = |at: &Address| {
        chosen[at.memory]
            && at.indices.first().and_then(|(index, _)| index.id()).is_some_and(|id| is_unknown[id])
    };
    let builder = Builder::after(kernel.counts);
    // Each cell that the address may mean, with the condition that it does.
    let cells = |at: &Address| -> Vec<_> {
        let index = builder.term(at.indices[0].0);
        let cell = |(offset, number): (u32, u32)| {
            let is_meant = at.guard.map_or(index.eq(number), |guard| index.eq(number) & guard);
            (Address::of(at.memory).plus(offset), is_meant)
        };
        offsets(at).zip(0..).map(cell).collect()
    };
    for body in kernel.bodies_mut() {
        builder.rewrite(body, &mut |kind| match kind {
            StmtKind::Let(value, Op::Load(at)) if is_replaced(&at) => {
                let zero = builder.number(value.ty(), 0);
                let found = cells(&at).into_iter().fold(zero, |others, (cell, is_meant)| {
                    is_meant.select(builder.load(value.ty(), &cell), others)
                });
                builder.define(value, found);
            }
            StmtKind::Store(at, value) if is_replaced(&at) => {
                for (cell, is_meant) in cells(&at) {
                    let old = builder.load(value.ty(), &cell);
                    builder.store(&cell, is_meant.select(builder.term(value), old));
                }
            }
            kind => builder.push(kind),
        });
    }
    kernel.counts = builder.counts();
}

fn access(statement: &Stmt) -> Option<(&Address, Ty)> {
    match &statement.kind {
        StmtKind::Let(value, Op::Load(at)) | StmtKind::Store(at, value) => Some((at, value.ty())),
        _ => None,
    }
}
