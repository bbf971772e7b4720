//! Zeroes workgroup memory at the start of the kernel, as WGSL requires. The items do so together,
//! with the widest stores that the target has, and then wait for each other.

use std::collections::BTreeMap;

use super::{Accesses, Profile, retype};
use crate::ir::{Address, Builder, Kernel, Space, StmtKind, Term, Ty, Value};

/// With more stores than this for each item, they are in a loop.
const MAX_UNROLLED: u32 = 8;

pub(super) fn zero_workgroup_memory(kernel: &mut Kernel, profile: &Profile) {
    // The size of one of the cells of each workgroup memory that is in use.
    let mut used = BTreeMap::new();
    kernel.walk(|statement| {
        let at =
            statement.address().filter(|at| kernel.memories[at.memory].space == Space::Workgroup);
        used.extend(at.map(|at| (at.memory, at.bytes)));
    });
    if used.is_empty() {
        return;
    }
    let (builder, items) = (Builder::after(kernel.counts), kernel.items());
    let zero_all = || {
        let own = builder.item_index(kernel.size);
        for (id, cell_bytes) in used {
            let bytes = kernel.memories[id].bytes;
            let ty = match (retype::is_typed(&Space::Workgroup, profile), cell_bytes) {
                (true, 2) => Ty::F16,
                (true, 8) => Ty::U64,
                (true, _) => Ty::U32,
                _ if profile.accesses == Accesses::Scalar => Ty::U32,
                _ => Ty::words(1 << bytes.trailing_zeros().min(4)),
            };
            let (cells, zero) = (bytes / ty.bytes(), builder.term(Value::Constant(ty, 0)));
            let store = |round: Term<'_>| {
                let cell = builder.term(round.value) * items + own;
                builder.store(&builder.element(&Address::of(id), cell, ty.bytes(), cells), zero);
            };
            match cells.div_ceil(items) {
                rounds @ ..=MAX_UNROLLED => {
                    (0..rounds).for_each(|round| store(own.constant(round)))
                }
                rounds => builder.repeat(rounds, store),
            }
        }
        builder.push(StmtKind::Barrier { storage: false });
    };
    let (start, ()) = builder.at(kernel.span, || builder.list(zero_all));
    kernel.body.splice(..0, start);
    kernel.counts = builder.counts();
}
