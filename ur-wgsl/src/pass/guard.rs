//! Guards a kernel against drivers. Their compilers assume that loops end and that there is no data
//! race, which a WGSL source need not honour, and might then optimise a bounds check away. Some drivers
//! also have quirks. These rewrites run after the last `simplify`.

use std::mem;

use super::flow::Flow;
use crate::convention::{self, report};
use crate::ir::{
    Atomic, Binary, Builder, Input, Kernel, Memory, Op, Ordering, Space, Stmt, StmtKind, Term, Ty,
    Value,
};

/// Ends any loop that might be endless after 2⁶⁴ iterations, since compilers assume
/// that loops end. The count is in two words, as not every device has 64-bit integers.
pub(super) fn bound_loops(kernel: &mut Kernel) {
    let builder = Builder::after(kernel.counts);
    let finite = mem::take(&mut kernel.finite_loops);
    // No compiler may assume that a loop with a side effect ends.
    let has_effect =
        |body: &[Stmt]| body.iter().any(|own| matches!(own.kind, StmtKind::Barrier { .. }));
    for body in kernel.bodies_mut() {
        builder.rewrite(body, &mut |kind| match kind {
            StmtKind::Loop(label, mut body) if !finite.contains(&label) && !has_effect(&body) => {
                let [low, high] = [0, 0].map(|zero| builder.var(builder.number(Ty::U32, zero)));
                let (mut counted, ()) = builder.list(|| {
                    let next = builder.get(low) + 1;
                    let carried = builder.get(high) + next.eq(0).convert(Ty::U32);
                    builder.set(low, next);
                    builder.set(high, carried);
                    builder.break_if(carried.eq(u32::MAX), label);
                });
                counted.append(&mut body);
                builder.push(StmtKind::Loop(label, counted));
            }
            kind => builder.push(kind),
        });
    }
    kernel.counts = builder.counts();
}

/// Makes the kernel fail its launch if the driver has ended one of its loops early. Once lavapipe 22
/// has run 65,535 iterations for an item, each further loop runs once. So the item ends with a loop
/// of eight iterations, and reports if it has counted fewer. Two would not do: the driver moves the
/// increment to the end of the iteration before, so that one iteration counts to 2.
pub(super) fn detect_cut_loops(kernel: &mut Kernel) {
    if !kernel.any(|statement| matches!(statement.kind, StmtKind::Loop(..))) {
        return;
    }
    let memory = *kernel.report.get_or_insert_with(|| {
        kernel.memories.push(Memory::new(Space::Buffer { writes: true }, 4));
        kernel.memories.len() - 1
    });
    let (builder, status) =
        (Builder::after(kernel.counts), report::address(memory, report::STATUS));
    let probe = || {
        let (wanted, count) = (unknown(&builder, 8), builder.var(builder.number(Ty::U32, 0)));
        builder.looping(|label| {
            let next = builder.get(count) + 1;
            builder.set(count, next);
            builder.break_if(!next.lt(wanted), label);
        });
        builder.when(builder.get(count).lt(8), || {
            builder
                .emit(Ty::U32, Op::Atomic(Atomic::Or, status, Value::word(report::LOOP_CUT_SHORT)));
        });
    };
    kernel.body.extend(builder.at(kernel.span, || builder.list(probe)).0);
    kernel.counts = builder.counts();
}

/// Replaces each float zero that arithmetic may meet by one that the driver cannot know to be zero.
pub(super) fn hide_zeros(kernel: &mut Kernel) {
    let builder = Builder::after(kernel.counts);
    let hidden = |ty: Ty| {
        let zero = unknown(&builder, 0);
        if ty == Ty::F16x2 { zero.bitcast(ty) } else { zero.convert(ty) }.value
    };
    builder.rewrite(&mut kernel.body, &mut |mut kind| {
        let may_reach_arithmetic = match &kind {
            StmtKind::Let(value, _) => value.ty().is_float(),
            _ => matches!(kind, StmtKind::Set(..)),
        };
        kind.each_operand_mut(&mut |operand| match *operand {
            Value::Constant(ty, 0) if may_reach_arithmetic && ty.is_float() => {
                *operand = hidden(ty)
            }
            _ => {}
        });
        builder.push(kind);
    });
    kernel.counts = builder.counts();
}

/// A `U32` that a driver's compiler cannot know to be this number: no grid that runs has a size of zero.
fn unknown(builder: &Builder, number: u32) -> Term<'_> {
    let [across, down] = [0, 1].map(|axis| builder.input(Input::Word(convention::groups(axis))));
    across.eq(0).select(down, number)
}

/// Marks a load as volatile if other items can race with it, and an index, a divisor or the bound of
/// one depends on it. Otherwise a compiler could load once for the check and again for the use.
pub(super) fn load_indices_once(kernel: &mut Kernel) {
    let is_shared: Vec<_> = kernel.memories.iter().map(Memory::is_shared).collect();
    let (mut sources, mut pending) = (Flow::forward(kernel).reversed(), Vec::new());
    kernel.walk(|statement| {
        let indices = statement.address().into_iter().flat_map(|at| &at.indices);
        pending.extend(indices.filter_map(|(index, _)| index.id()));
        match statement.kind {
            StmtKind::Let(_, Op::Binary(Binary::Div, _, divisor)) if divisor.ty().is_integer() => {
                pending.extend(divisor.id());
            }
            // `simplify` gives each side of such a comparison a bound from the other.
            StmtKind::Let(_, Op::Binary(Binary::Lt | Binary::Eq, left, right))
                if let (Value::Computed(Ty::U32 | Ty::I32, a), Some(b)) = (left, right.id()) =>
            {
                sources.connect(a, b);
                sources.connect(b, a);
            }
            _ => {}
        }
    });
    let reached = sources.reached_from(pending);
    kernel.walk_mut(|statement| {
        if let StmtKind::Let(Value::Computed(_, id), Op::Load(at)) = &mut statement.kind
            && reached[*id]
            && is_shared[at.memory]
            && at.ordering == Ordering::Plain
        {
            at.ordering = Ordering::Volatile;
        }
    });
}
