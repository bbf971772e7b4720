//! Chooses how many items a batch has. A wide batch spreads the cost of scalar work, reads whole cache
//! lines, and hides latency with independent vectors. A narrow one spills fewer registers.

use std::collections::HashSet;

use super::order::Order;
use super::shape::Shape;
use super::split::Program;
use super::{MAX_LANES, VECTOR_LANES, uniformity};
use crate::ir::{Op, StmtKind, Ty};

/// A kernel that sets this many varying variables in one loop has independent work in every item.
const MANY_VARIABLES: usize = 12;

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

/// Whether a loop has many variables, or gathers from a buffer. The rows that lanes walk along are
/// often a power of two apart, and then compete for a cache's eight ways.
fn prefers_narrow(program: &Program, order: &Order<'_>) -> bool {
    let shapes = uniformity::analyse(program, order, MAX_LANES);
    let (mut loop_end, mut vars) = (0, HashSet::new());
    order.entries.iter().enumerate().any(|(position, entry)| match entry.statement.kind {
        StmtKind::Loop(..) if entry.function.is_some() && position >= loop_end => {
            (loop_end, vars) = (entry.next, HashSet::new());
            false
        }
        _ if position >= loop_end => false,
        StmtKind::Set(var, _) if shapes.of_var(var) == Shape::Varying => {
            vars.insert(var);
            vars.len() >= MANY_VARIABLES
        }
        StmtKind::Let(_, Op::Load(ref at)) => {
            let scatters = |&(index, _): &_| {
                shapes.of(index) == Shape::Varying && !shapes.may_be_consecutive(index)
            };
            program.kernel.memories[at.memory].is_buffer() && at.indices.iter().any(scatters)
        }
        _ => false,
    })
}
