//! Lowers subgroup operations, for `statement`.

use naga::{CollectiveOperation, Direction, GatherMode, SubgroupOperation};

use super::Scalars;
use crate::ir::{Binary, Extent, Input, Op, Term, Ty};

/// Lowers a broadcast, shuffle or quad operation. `index` is the mode's operand, if it has one.
pub(super) fn gather<'a>(value: Term<'a>, mode: GatherMode, index: Term<'a>) -> Term<'a> {
    let (own, index) = (value.builder.input(Input::Lane), index.convert(Ty::U32));
    let lane = match mode {
        GatherMode::BroadcastFirst => own.constant(0),
        GatherMode::Broadcast(_) | GatherMode::Shuffle(_) => index,
        GatherMode::ShuffleDown(_) => own + index,
        GatherMode::ShuffleUp(_) => own - index,
        GatherMode::ShuffleXor(_) => own ^ index,
        GatherMode::QuadBroadcast(_) => (own & !3) | (index & 3),
        GatherMode::QuadSwap(Direction::X) => own ^ 1,
        GatherMode::QuadSwap(Direction::Y) => own ^ 2,
        GatherMode::QuadSwap(Direction::Diagonal) => own ^ 3,
    };
    // A lane that does not exist reads as the last one.
    value.shuffle(lane.min(value.builder.input(Input::Lanes) - 1))
}

pub(super) fn collect<'a>(
    value: Term<'a>,
    op: SubgroupOperation,
    extent: CollectiveOperation,
) -> Term<'a> {
    let op = match op {
        SubgroupOperation::Add => Binary::Add,
        SubgroupOperation::Mul => Binary::Mul,
        SubgroupOperation::Min => Binary::Min,
        SubgroupOperation::Max => Binary::Max,
        SubgroupOperation::All | SubgroupOperation::And => Binary::And,
        SubgroupOperation::Any | SubgroupOperation::Or => Binary::Or,
        SubgroupOperation::Xor => Binary::Xor,
    };
    let extent = match extent {
        CollectiveOperation::Reduce => Extent::Reduce,
        CollectiveOperation::InclusiveScan => Extent::Inclusive,
        CollectiveOperation::ExclusiveScan => Extent::Exclusive,
    };
    let wide = value.without_half();
    value.builder.emit(wide.ty(), Op::Collective(op, extent, wide.value)).convert(value.ty())
}

pub(super) fn ballot(vote: Term<'_>) -> Scalars<'_> {
    (0..4).map(|word| vote.builder.emit(Ty::U32, Op::Ballot(vote.value, word))).collect()
}
