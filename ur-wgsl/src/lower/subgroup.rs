//! Lowers all subgroup operations to one shuffle instruction, for `statement`. They must be in
//! uniform control flow, so every lane takes part.

use naga::{CollectiveOperation, Direction, GatherMode, SubgroupOperation};

use super::Scalars;
use crate::ir::{Input, Op, StmtKind, Term, Ty};

/// The largest subgroup that WGSL allows.
const MAX_LANES: u32 = 128;

/// Reads `value` from a lane, or from the last lane if there is no such lane.
fn shuffle<'a>(value: Term<'a>, lane: Term<'a>) -> Term<'a> {
    let builder = value.builder;
    let lane = lane.min(builder.input(Input::Lanes) - 1);
    let word = |bits: Term<'a>| {
        builder.emit(Ty::U32, Op::Shuffle(bits.convert(Ty::U32).value, lane.value))
    };
    match value.ty() {
        Ty::Bool => word(value).convert(Ty::Bool),
        ty if ty.is_wide() => {
            let bits = value.bitcast(Ty::U64);
            (word(bits).convert(Ty::U64) | (word(bits >> 32).convert(Ty::U64) << 32)).bitcast(ty)
        }
        ty => word(value.bitcast(Ty::U32)).bitcast(ty),
    }
}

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
    shuffle(value, lane)
}

pub(super) fn collect<'a>(
    value: Term<'a>,
    op: SubgroupOperation,
    extent: CollectiveOperation,
) -> Term<'a> {
    let builder = value.builder;
    let (own, total) =
        (builder.input(Input::Lane), builder.var(value.convert(storable(value.ty()))));
    // A Hillis-Steele scan: after each step, a lane holds the result for the `2 * distance` lanes
    // that end with itself.
    for distance in (0..MAX_LANES.ilog2()).map(|step| 1 << step) {
        let (step, ()) = builder.list(|| {
            let later = builder.get(total);
            let earlier = shuffle(later, own - distance);
            let both = match op {
                SubgroupOperation::Add => earlier + later,
                SubgroupOperation::Mul => earlier * later,
                SubgroupOperation::Min => earlier.min(later),
                SubgroupOperation::Max => earlier.max(later),
                SubgroupOperation::All | SubgroupOperation::And => earlier & later,
                SubgroupOperation::Any | SubgroupOperation::Or => earlier | later,
                SubgroupOperation::Xor => earlier ^ later,
            };
            builder.set(total, own.lt(distance).select(later, both));
        });
        builder.push(StmtKind::If(
            builder.input(Input::SubgroupSize).gt(distance).value,
            step,
            Vec::new(),
        ));
    }
    let total = builder.get(total);
    match extent {
        CollectiveOperation::InclusiveScan => total,
        CollectiveOperation::Reduce => shuffle(total, own.constant(u32::MAX)).convert(value.ty()),
        CollectiveOperation::ExclusiveScan => own.eq(0).select(
            total.constant(u32::from(op == SubgroupOperation::Mul)),
            shuffle(total, own - 1),
        ),
    }
}

/// The type in which a variable holds a `ty`. Variables are never `Bool`.
fn storable(ty: Ty) -> Ty {
    if ty == Ty::Bool { Ty::U32 } else { ty }
}

pub(super) fn ballot(vote: Term<'_>) -> Scalars<'_> {
    let own = vote.builder.input(Input::Lane);
    let word = |word| {
        let bit = (vote & (own / 32).eq(word)).select(own.constant(1) << (own & 31), 0);
        collect(bit, SubgroupOperation::Or, CollectiveOperation::Reduce)
    };
    (0..MAX_LANES / 32).map(word).collect()
}
