//! Chooses how many items a batch has. A wide batch spreads the cost of scalar work, reads whole cache
//! lines, and hides latency with independent vectors. A narrow one spills fewer registers.

use std::collections::HashSet;

use super::order::{Entry, Order};
use super::shape::Shape;
use super::split::Program;
use super::{MAX_LANES, VECTOR_LANES, uniformity};
use crate::ir::{Op, StmtKind, Ty, Value};

/// With this many varying values alive throughout a loop, spills cost the widest batch more than it gains.
const MANY_VALUES: usize = 6;

pub(super) fn choose(program: &Program, order: &Order<'_>, is_large: bool) -> u32 {
    let kernel = &program.kernel;
    if kernel.uses_subgroups() {
        return VECTOR_LANES;
    }
    if !kernel.items().is_multiple_of(VECTOR_LANES) && kernel.items() < MAX_LANES {
        return 1;
    }
    if is_large || kernel.uses(|ty| ty.is_wide() && ty.is_integer()) {
        return VECTOR_LANES;
    }
    // A batch within one row has consecutive ids, and so contiguous accesses.
    let row = if kernel.size[0] == 1 { kernel.size[1] } else { kernel.size[0] };
    let widest = 1 << row.trailing_zeros().clamp(VECTOR_LANES.ilog2(), MAX_LANES.ilog2());
    if widest == MAX_LANES && (kernel.uses(Ty::is_wide) || prefers_narrow(program, order)) {
        MAX_LANES / 2
    } else {
        widest
    }
}

/// Whether a loop keeps many values, or gathers from a buffer. The rows that lanes walk along are
/// often a power of two apart, and then compete for a cache's eight ways.
fn prefers_narrow(program: &Program, order: &Order<'_>) -> bool {
    let shapes = uniformity::analyse(program, order, MAX_LANES);
    let is_varying = |value: &Value| shapes.of(*value) == Shape::Varying;
    let scatters =
        |(index, _): &(Value, u32)| is_varying(index) && !shapes.may_be_consecutive(*index);
    let is_costly = |entries: &[Entry<'_>]| {
        let (mut defined, mut from_before, mut vars) =
            (HashSet::new(), HashSet::new(), HashSet::new());
        for Entry { statement, .. } in entries {
            let operands = statement.operands().into_iter().filter(is_varying);
            from_before.extend(operands.filter(|operand| !defined.contains(operand)));
            match statement.kind {
                StmtKind::Let(_, Op::Load(ref at))
                    if program.kernel.memories[at.memory].is_buffer()
                        && at.indices.iter().any(scatters) =>
                {
                    return true;
                }
                StmtKind::Let(value, _) => _ = defined.insert(value),
                StmtKind::Set(var, _) if shapes.of_var(var) == Shape::Varying => {
                    _ = vars.insert(var)
                }
                _ => {}
            }
        }
        from_before.len() + vars.len() >= MANY_VALUES
    };
    order.entries.iter().enumerate().any(|(position, entry)| {
        let is_loop =
            matches!(entry.statement.kind, StmtKind::Loop(..)) && entry.function.is_some();
        is_loop && is_costly(&order.entries[position..entry.next])
    })
}
