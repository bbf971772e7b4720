//! Subgroup operations, all from one shuffle. Control flow is uniform there, so every lane takes part.

use naga::{CollectiveOperation, Direction, GatherMode, SubgroupOperation};

use super::Numbers;
use crate::ir::{Input, Op, Stmt, Term, Ty};

/// The largest subgroup that WGSL allows.
const MOST_LANES: u32 = 128;

/// `value` as a lane has it, or as the last does if there is no such lane.
fn shuffle<'a>(value: Term<'a>, lane: Term<'a>) -> Term<'a> {
    let builder = value.builder;
    let lane = lane.min(builder.input(Input::Lanes) - 1);
    let word =
        |it: Term<'a>| builder.emit(Ty::U32, Op::Shuffle(it.convert(Ty::U32).value, lane.value));
    match value.ty() {
        Ty::Bool => word(value).convert(Ty::Bool),
        ty if ty.is_wide() => {
            let bits = value.bitcast(Ty::U64);
            (word(bits).convert(Ty::U64) | (word(bits >> 32).convert(Ty::U64) << 32)).bitcast(ty)
        }
        ty => word(value.bitcast(Ty::U32)).bitcast(ty),
    }
}

/// `index` is the mode's operand, if it has one.
pub(super) fn gather<'a>(value: Term<'a>, mode: GatherMode, index: Term<'a>) -> Term<'a> {
    let (own, index) = (value.builder.input(Input::Lane), index.convert(Ty::U32));
    let lane = match mode {
        GatherMode::BroadcastFirst => own.like(0),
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
    // After the step of each distance, a lane has the result of twice as many, up to itself.
    for distance in (0..MOST_LANES.ilog2()).map(|step| 1 << step) {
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
        builder.push(Stmt::If(
            builder.input(Input::SubgroupSize).gt(distance).value,
            step,
            Vec::new(),
        ));
    }
    let total = builder.get(total);
    match extent {
        CollectiveOperation::InclusiveScan => total,
        CollectiveOperation::Reduce => shuffle(total, own.like(u32::MAX)).convert(value.ty()),
        CollectiveOperation::ExclusiveScan => own
            .eq(0)
            .select(total.like(u32::from(op == SubgroupOperation::Mul)), shuffle(total, own - 1)),
    }
}

/// Variables hold no `Bool`.
fn storable(ty: Ty) -> Ty {
    if ty == Ty::Bool { Ty::U32 } else { ty }
}

pub(super) fn ballot(vote: Term<'_>) -> Numbers<'_> {
    let own = vote.builder.input(Input::Lane);
    let word = |word| {
        let bit = (vote & (own / 32).eq(word)).select(own.like(1) << (own & 31), 0);
        collect(bit, SubgroupOperation::Or, CollectiveOperation::Reduce)
    };
    (0..MOST_LANES / 32).map(word).collect()
}
