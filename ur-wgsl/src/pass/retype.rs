//! Gives the cells of each private or workgroup memory one size, for Vulkan, where such a memory is
//! an array of one type. Accesses are split into words, or into halves where the memory has single
//! `F16`. What still differs moves to a copy of the memory, as no cell is accessed in two ways.

use std::collections::{HashMap, HashSet};

use super::{Accesses, Profile};
use crate::ir::{Address, Builder, Kernel, Op, Ordering, Space, StmtKind, Ty};

pub(super) fn is_typed(space: &Space, profile: &Profile) -> bool {
    match space {
        Space::Private => {
            matches!(profile.accesses, Accesses::TypedPrivate | Accesses::TypedInternal)
        }
        Space::Workgroup => profile.accesses == Accesses::TypedInternal,
        _ => false,
    }
}

pub(super) fn retype(kernel: &mut Kernel, profile: &Profile) {
    let is_typed: Vec<_> =
        kernel.memories.iter().map(|memory| is_typed(&memory.space, profile)).collect();
    let mut has_halves = HashSet::new();
    kernel.walk(|statement| {
        has_halves.extend(statement.address().filter(|at| at.bytes == 2).map(|at| at.memory));
    });
    // The vector whose two components an access is split into, if it is split.
    let split = |at: &Address, ty: Ty| match ty {
        _ if !is_typed[at.memory] || at.ordering == Ordering::Atomic => None,
        Ty::F16x2 if has_halves.contains(&at.memory) => Some((ty, Ty::F16)),
        _ => ty.is_wide().then_some((Ty::U32x2, Ty::U32)),
    };
    let builder = Builder::after(kernel.counts);
    for body in kernel.bodies_mut() {
        builder.rewrite(body, &mut |kind| match &kind {
            StmtKind::Let(value, Op::Load(at)) if let Some((_, part)) = split(at, value.ty()) => {
                let parts = [0, part.bytes()].map(|offset| builder.load(part, &at.plus(offset)));
                builder.define(*value, builder.construct(&parts));
            }
            StmtKind::Store(at, value) if let Some((vector, part)) = split(at, value.ty()) => {
                let vector = builder.term(*value).bitcast(vector);
                for index in [0, 1] {
                    builder.store(&at.plus(index * part.bytes()), vector.extract(index));
                }
            }
            _ => builder.push(kind),
        });
    }
    kernel.counts = builder.counts();
    let (mut memories, mut sizes, mut copies) =
        (kernel.memories.clone(), HashMap::new(), HashMap::new());
    kernel.walk_mut(|statement| {
        if let Some(at) = statement.address_mut().filter(|at| is_typed[at.memory])
            && *sizes.entry(at.memory).or_insert(at.bytes) != at.bytes
        {
            at.memory = *copies.entry((at.memory, at.bytes)).or_insert_with(|| {
                memories.push(memories[at.memory].clone());
                memories.len() - 1
            });
        }
    });
    kernel.memories = memories;
}
