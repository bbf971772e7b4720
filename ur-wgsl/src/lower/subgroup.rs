//! Lowers subgroup and quad operations, for `builtin`.

use smallvec::smallvec;

use super::Scalars;
use super::arithmetic::each;
use crate::front::builtin::Builtin::{self, *};
use crate::ir::{Binary, Builder, Extent, Input, Op, StmtKind, Term, Ty};

fn collect(value: Term<'_>, op: Binary, extent: Extent) -> Term<'_> {
    let wide = value.without_half();
    value.builder.emit(wide.ty(), Op::Collective(op, extent, wide.value)).convert(value.ty())
}

/// The operator and extent of a reduction or a scan.
fn collective(function: Builtin) -> Option<(Binary, Extent)> {
    Some(match function {
        SubgroupAdd => (Binary::Add, Extent::Reduce),
        SubgroupMul => (Binary::Mul, Extent::Reduce),
        SubgroupMin => (Binary::Min, Extent::Reduce),
        SubgroupMax => (Binary::Max, Extent::Reduce),
        SubgroupAll | SubgroupAnd => (Binary::And, Extent::Reduce),
        SubgroupAny | SubgroupOr => (Binary::Or, Extent::Reduce),
        SubgroupXor => (Binary::Xor, Extent::Reduce),
        SubgroupInclusiveAdd => (Binary::Add, Extent::Inclusive),
        SubgroupInclusiveMul => (Binary::Mul, Extent::Inclusive),
        SubgroupExclusiveAdd => (Binary::Add, Extent::Exclusive),
        SubgroupExclusiveMul => (Binary::Mul, Extent::Exclusive),
        _ => return None,
    })
}

/// Lowers one call. Unless the kernel `may_diverge`, every lane takes part.
pub(super) fn call<'a>(
    builder: &'a Builder,
    function: Builtin,
    arguments: &[Scalars<'a>],
    may_diverge: bool,
) -> Scalars<'a> {
    if let Some((op, extent)) = collective(function) {
        return each([&arguments[0]], |[value]| collect(value, op, extent));
    }
    let own = builder.input(Input::Lane);
    let first =
        || if may_diverge { collect(own, Binary::Min, Extent::Reduce) } else { own.constant(0) };
    let index = || arguments[1][0].bitcast(Ty::U32);
    let lane = match function {
        SubgroupBarrier => {
            builder.push(StmtKind::SubgroupBarrier);
            return Scalars::new();
        }
        SubgroupElect => return smallvec![own.eq(first())],
        SubgroupBallot => {
            let vote = arguments.first().map_or(builder.number(Ty::Bool, 1), |vote| vote[0]);
            return (0..4)
                .map(|word| builder.emit(Ty::U32, Op::Ballot(vote.value, word)))
                .collect();
        }
        SubgroupBroadcastFirst => first(),
        SubgroupBroadcast | SubgroupShuffle => index(),
        SubgroupShuffleDown => own + index(),
        SubgroupShuffleUp => own - index(),
        SubgroupShuffleXor => own ^ index(),
        QuadBroadcast => (own & !3) | index(),
        QuadSwapX => own ^ 1,
        QuadSwapY => own ^ 2,
        QuadSwapDiagonal => own ^ 3,
        other => unreachable!("{other:?} is not a subgroup operation"),
    };
    // A lane that does not exist reads as the last one.
    let lane = lane.min(builder.input(Input::Lanes) - 1);
    each([&arguments[0]], |[value]| value.shuffle(lane))
}
