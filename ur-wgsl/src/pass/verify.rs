//! Verifies a kernel after lowering and after each pass, in tests and debug builds. The kernel must
//! be well formed, keep its source positions, and not hold what that stage promises to leave out.
//! Every check takes linear time.

use super::{Pass, Profile};
use crate::ir::{self, Input, Kernel, Op, Space, Stmt, StmtKind, Unary, walk};
use crate::limits::SMALL_BYTES;

/// The stage of the compiler that has just written a kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stage {
    Lowering,
    Pass(Pass, Profile),
}

/// Panics if the stage has left a fault in the kernel. In a release build it does nothing.
pub(crate) fn debug_verify(kernel: &Kernel, stage: Stage) {
    if cfg!(any(test, debug_assertions))
        && let Err(fault) = verify(kernel, stage)
    {
        match stage {
            Stage::Lowering => panic!("the IR is invalid after lowering: {fault}"),
            Stage::Pass(pass, _) => panic!("the IR is invalid after {pass:?}: {fault}"),
        }
    }
}

pub(super) fn verify(kernel: &Kernel, stage: Stage) -> Result<(), String> {
    ir::verify(kernel)?;
    forbid(kernel, "it has no source position", |statement| !statement.span.is_defined())?;
    match stage {
        Stage::Lowering => forbid(kernel, "the offset is out of bounds", |statement| {
            statement.address().is_some_and(|at| {
                u64::from(at.offset) + u64::from(at.bytes) > kernel.memories[at.memory].bytes.into()
            })
        }),
        Stage::Pass(Pass::Simplify, _) => simplified(kernel),
        Stage::Pass(Pass::Promote, _) => promoted(kernel),
        Stage::Pass(Pass::Expand, profile) => expanded(kernel, profile),
        Stage::Pass(Pass::Prune, _) => pruned(kernel),
        // These passes add guards, and remove nothing.
        Stage::Pass(Pass::BoundLoops | Pass::LoadIndicesOnce, _) => Ok(()),
    }
}

/// Reports the first statement that `is_faulty` accepts.
fn forbid(kernel: &Kernel, fault: &str, is_faulty: impl Fn(&Stmt) -> bool) -> Result<(), String> {
    let mut first = None;
    walk(&kernel.body, &mut |statement| {
        first = first.or_else(|| is_faulty(statement).then_some(statement));
    });
    first.map_or(Ok(()), |statement| Err(format!("`{statement}`: {fault}")))
}

fn simplified(kernel: &Kernel) -> Result<(), String> {
    let mut has_break = vec![false; kernel.counts.labels];
    walk(&kernel.body, &mut |statement| {
        if let StmtKind::Break(label) = statement.kind {
            has_break[label] = true;
        }
    });
    forbid(kernel, "it should have been simplified away", |statement| match statement.kind {
        StmtKind::Converged(..) => true,
        StmtKind::If(condition, ..) | StmtKind::Let(_, Op::Select(condition, ..)) => {
            condition.bits().is_some()
        }
        StmtKind::Block(label, _) => !has_break[label],
        _ => false,
    })
}

fn promoted(kernel: &Kernel) -> Result<(), String> {
    let mut is_indexed = vec![false; kernel.memories.len()];
    walk(&kernel.body, &mut |statement| {
        statement.address().iter().for_each(|at| is_indexed[at.memory] |= !at.indices.is_empty());
    });
    forbid(kernel, "the memory should have become variables", |statement| {
        statement.address().is_some_and(|at| {
            let memory = &kernel.memories[at.memory];
            memory.space == Space::Private && memory.bytes <= SMALL_BYTES && !is_indexed[at.memory]
        })
    })
}

fn expanded(kernel: &Kernel, profile: Profile) -> Result<(), String> {
    use Unary::{Cos, Exp2, FromHalf, InverseSqrt, Log2, Sin, ToHalf};
    forbid(kernel, "the target lacks the operation", |statement| match statement.kind {
        StmtKind::Let(_, Op::Unary(ToHalf | FromHalf, _)) => profile.lacks_f16,
        StmtKind::Let(_, Op::Unary(InverseSqrt | Exp2 | Log2 | Sin | Cos, _)) => {
            profile.lacks_transcendentals
        }
        StmtKind::Let(
            _,
            Op::Input(Input::Subgroup | Input::Subgroups | Input::SubgroupSize | Input::Lanes),
        ) => profile.subgroup_size.is_some(),
        _ => false,
    })
}

fn pruned(kernel: &Kernel) -> Result<(), String> {
    let (mut is_used, mut is_read) =
        (vec![false; kernel.counts.values], vec![false; kernel.counts.vars]);
    walk(&kernel.body, &mut |statement| {
        let operands = statement.operands();
        operands.iter().filter_map(|operand| operand.id()).for_each(|id| is_used[id] = true);
        if let StmtKind::Let(_, Op::Get(var)) = statement.kind {
            is_read[var.id] = true;
        }
    });
    forbid(kernel, "the statement is dead", |statement| match statement.kind {
        StmtKind::Let(_, Op::Atomic(..)) => false,
        StmtKind::Let(value, _) => value.id().is_some_and(|id| !is_used[id]),
        StmtKind::Set(var, _) => !is_read[var.id],
        StmtKind::If(..) | StmtKind::Block(..) => {
            statement.lists().iter().all(|list| list.is_empty())
        }
        _ => false,
    })
}
