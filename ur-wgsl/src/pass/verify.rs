//! Verifies a kernel after lowering and after each pass, in tests and debug builds. The kernel must
//! be well formed, keep its source positions, and not hold what that stage promises to leave out.
//! Every check takes linear time.

use std::collections::HashMap;

use ur_core::Instructions;

use super::{Pass, Profile, SubgroupInputs, promote, retype};
use crate::ir::{self, Binary, Input, Kernel, Label, Op, Space, Stmt, StmtKind, Ty, Unary};

/// The stage of the compiler that has just written a kernel.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stage<'a> {
    Lowering,
    Pass(Pass, &'a Profile),
}

/// Panics if the stage has left a fault in the kernel. In a release build it does nothing.
pub(super) fn debug_verify(kernel: &Kernel, stage: Stage<'_>) {
    if cfg!(any(test, debug_assertions))
        && let Err(fault) = verify(kernel, stage)
    {
        match stage {
            Stage::Lowering => panic!("the IR is invalid after lowering: {fault}"),
            Stage::Pass(pass, _) => panic!("the IR is invalid after {pass:?}: {fault}"),
        }
    }
}

pub(super) fn verify(kernel: &Kernel, stage: Stage<'_>) -> Result<(), String> {
    ir::verify(kernel)?;
    forbid(kernel, "it has no source position", |statement| !statement.span.is_defined())?;
    let Stage::Pass(pass, profile) = stage else {
        return forbid(kernel, "the offset is out of bounds", |statement| {
            statement.address().is_some_and(|at| {
                u64::from(at.offset) + u64::from(at.bytes) > kernel.memories[at.memory].bytes.into()
            })
        });
    };
    let space = |statement: &Stmt| statement.address().map(|at| &kernel.memories[at.memory].space);
    match pass {
        Pass::Unroll | Pass::UnrollPartly | Pass::Simplify => simplified(kernel),
        Pass::Promote => {
            let chosen = promote::candidates(kernel);
            forbid(kernel, "the memory should have become variables", |statement| {
                statement.address().is_some_and(|at| chosen[at.memory])
            })
        }
        Pass::Prune => pruned(kernel),
        Pass::WidenHalves if kernel.uses(Ty::is_half) => Err("a half is left".into()),
        Pass::Expand => expanded(kernel, profile),
        Pass::MoveTables => forbid(kernel, "the table should be in a buffer", |statement| {
            matches!(space(statement), Some(Space::Constant(_)))
        }),
        Pass::Retype => {
            let mut sizes = HashMap::new();
            forbid(kernel, "the memory has cells of another size", |statement| {
                statement
                    .address()
                    .is_some_and(|at| *sizes.entry(at.memory).or_insert(at.bytes) != at.bytes)
                    && space(statement).is_some_and(|space| retype::is_typed(space, profile))
            })
        }
        Pass::Structure => kernel.bodies().try_for_each(|body| match &body[..] {
            [Stmt { kind: StmtKind::Block(end, list), .. }] => structured(list, [*end; 2]),
            _ => Err("a body is not one block".into()),
        }),
        _ => Ok(()),
    }
}

/// Reports the first statement that `is_faulty` accepts.
fn forbid(
    kernel: &Kernel,
    fault: &str,
    mut is_faulty: impl FnMut(&Stmt) -> bool,
) -> Result<(), String> {
    let mut first = None;
    kernel.walk(|statement| first = first.or_else(|| is_faulty(statement).then_some(statement)));
    first.map_or(Ok(()), |statement| Err(format!("`{statement}`: {fault}")))
}

fn simplified(kernel: &Kernel) -> Result<(), String> {
    let mut has_break = vec![false; kernel.counts.labels];
    kernel.walk(|statement| {
        if let StmtKind::Break(label) = statement.kind {
            has_break[label] = true;
        }
    });
    forbid(kernel, "it should have been simplified away", |statement| match statement.kind {
        StmtKind::If(condition, ..) | StmtKind::Let(_, Op::Select(condition, ..)) => {
            condition.bits().is_some()
        }
        StmtKind::Let(_, Op::Load(ref at)) | StmtKind::Store(ref at, _) => {
            at.guard.is_some_and(|guard| guard.bits().is_some())
        }
        StmtKind::Block(label, _) => !has_break[label],
        _ => false,
    })
}

fn expanded(kernel: &Kernel, profile: &Profile) -> Result<(), String> {
    use Unary::{Cos, Exp2, FromHalf, InverseSqrt, Log2, Sin, ToHalf};
    let lacks = |instructions| !profile.instructions.contains(instructions);
    forbid(kernel, "the target lacks the operation", |statement| {
        let StmtKind::Let(_, op) = &statement.kind else { return false };
        match op {
            Op::Unary(ToHalf | FromHalf, _) => !profile.has_half_conversions,
            Op::Unary(InverseSqrt | Exp2 | Log2 | Sin | Cos, _) => !profile.has_transcendentals,
            Op::Binary(Binary::Rem, ..) => true,
            Op::Fma(..) => lacks(Instructions::FMA) && !profile.has_exact_fma,
            Op::Dot4(..) => lacks(Instructions::PACKED_DOT),
            Op::Input(Input::Lanes) => profile.subgroups.inputs != SubgroupInputs::All,
            Op::Input(Input::Subgroup | Input::Subgroups | Input::SubgroupSize) => {
                profile.subgroups.inputs == SubgroupInputs::Lane
            }
            _ => false,
        }
    })
}

fn pruned(kernel: &Kernel) -> Result<(), String> {
    let (mut is_used, mut is_read) =
        (vec![false; kernel.counts.values], vec![false; kernel.counts.vars]);
    kernel.walk(|statement| {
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

/// Checks a list in which a break may go to the function's end or to the innermost block or loop.
fn structured(list: &[Stmt], [end, innermost]: [Label; 2]) -> Result<(), String> {
    list.iter().try_for_each(|statement| match &statement.kind {
        StmtKind::Break(label) if ![end, innermost].contains(label) => {
            Err(format!("`{statement}`: it leaves several blocks or loops"))
        }
        StmtKind::Block(label, body) | StmtKind::Loop(label, body) => {
            structured(body, [end, *label])
        }
        _ => statement.lists().into_iter().try_for_each(|arm| structured(arm, [end, innermost])),
    })
}
