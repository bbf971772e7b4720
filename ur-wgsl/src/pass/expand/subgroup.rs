//! Expands subgroup inputs, ballots, reductions and scans, for `expand`. All come down to shuffles.

use ur_core::Quirks;

use super::Expander;
use crate::ir::{Binary, Builder, Extent, Input, Kernel, Op, StmtKind, Term, Ty, Unary};
use crate::pass::profile::{Collectives, SubgroupInputs};

/// Makes the workgroup one row of items. Drivers for CPUs would start a new subgroup in each row of
/// several, and Vulkan's matrices need rows of whole subgroups.
pub(in crate::pass) fn flatten_workgroup(kernel: &mut Kernel) {
    let (builder, size) = (Builder::after(kernel.counts), kernel.size);
    builder.rewrite(&mut kernel.body, &mut |kind| match kind {
        StmtKind::Let(value, Op::Input(Input::Item(axis))) => {
            let before: u32 = size[..axis].iter().product();
            builder.define(value, builder.input(Input::Item(0)) / before % size[axis]);
        }
        kind => builder.push(kind),
    });
    (kernel.size, kernel.counts) = ([kernel.items(), 1, 1], builder.counts());
}

impl<'a> Expander<'a> {
    pub(super) fn subgroup_operation(&self, op: &Op) -> Option<Term<'a>> {
        let term = |value| self.builder.term(value);
        match *op {
            Op::Input(input) if op.uses_subgroups() => Some(self.input(input)),
            Op::Ballot(vote, word) => Some(self.ballot(term(vote), word)),
            Op::Collective(op, extent, value) => Some(self.collective(op, extent, term(value))),
            _ => None,
        }
    }

    fn items(&self) -> u32 {
        self.size.iter().product()
    }

    /// The most lanes that a subgroup can have.
    fn most_lanes(&self) -> u32 {
        self.items().min(self.profile.subgroups.size.unwrap_or(u32::MAX))
    }

    /// The size of every subgroup, if all are known to be full.
    fn full_size(&self) -> Option<u32> {
        self.profile.subgroups.size.filter(|&size| self.items().is_multiple_of(size))
    }

    fn input(&self, input: Input) -> Term<'a> {
        let (builder, subgroups) = (self.builder, self.profile.subgroups);
        let items = builder.number(Ty::U32, self.items());
        let size = || self.input(Input::SubgroupSize);
        let fewest = || (items - 1) / size().max(1) + 1;
        match (input, subgroups.size, subgroups.inputs) {
            (Input::SubgroupSize, Some(size), _) => items.constant(size),
            (Input::Subgroups, Some(_), _) => fewest(),
            // lavapipe 22.3 does not count a partial last subgroup.
            (Input::Subgroups, None, _) => builder.input(input).max(fewest()),
            (Input::Subgroup, _, SubgroupInputs::Lane) => builder.item_index(self.size) / size(),
            // The minimum changes nothing, but gives the id a range.
            (Input::Subgroup, Some(_), _) => builder.input(input).min(fewest() - 1),
            (Input::Lanes, ..) if self.full_size().is_some() => size(),
            (Input::Lanes, _, SubgroupInputs::Lane | SubgroupInputs::Vulkan) => {
                (items - self.input(Input::Subgroup) * size()).min(size())
            }
            _ => builder.input(input),
        }
    }

    fn ballot(&self, vote: Term<'a>, word: u32) -> Term<'a> {
        if 32 * word >= self.most_lanes() {
            return self.builder.number(Ty::U32, 0);
        }
        if self.profile.subgroups.has_ballot || self.subgroups_diverge {
            return self.builder.emit(Ty::U32, Op::Ballot(vote.value, word));
        }
        let own = self.input(Input::Lane);
        let bit = (vote & (own / 32).eq(word)).select(own.constant(1) << (own & 31), 0);
        self.collective(Binary::Or, Extent::Reduce, bit)
    }

    fn collective(&self, op: Binary, extent: Extent, value: Term<'a>) -> Term<'a> {
        let ty = value.ty();
        let is_instruction = match self.profile.subgroups.collectives {
            Collectives::None => false,
            Collectives::Votes => ty == Ty::Bool,
            Collectives::IntegerReductions => {
                matches!(ty, Ty::Bool | Ty::U32 | Ty::I32)
                    && extent == Extent::Reduce
                    && op != Binary::Mul
            }
            Collectives::All if ty.is_integer() && extent == Extent::Reduce => {
                !ty.is_wide() && !self.profile.quirks.contains(Quirks::PARTIAL_REDUCTIONS)
            }
            Collectives::All => !ty.is_wide(),
        };
        if is_instruction {
            return self.builder.emit(ty, Op::Collective(op, extent, value.value));
        }
        if ty == Ty::Bool {
            return self.collective(op, extent, value.convert(Ty::U32)).convert(ty);
        }
        if !self.subgroups_diverge {
            return self.of_all_lanes(op, extent, value);
        }
        let Some(size @ ..=32) = self.full_size() else {
            return self.of_active_lanes(op, extent, value);
        };
        // Most kernels that turn the diagnostic off do not diverge in fact.
        let (builder, result) = (self.builder, self.builder.var(value));
        builder.branch(
            self.ballot(builder.number(Ty::Bool, 1), 0).eq(u32::MAX >> (32 - size)),
            || builder.set(result, self.of_all_lanes(op, extent, value)),
            || builder.set(result, self.of_active_lanes(op, extent, value)),
        );
        builder.get(result)
    }

    fn of_all_lanes(&self, op: Binary, extent: Extent, value: Term<'a>) -> Term<'a> {
        let (builder, own) = (self.builder, self.input(Input::Lane));
        let distances = (0..).map(|step| 1 << step).take_while(|&lanes| lanes < self.most_lanes());
        if extent == Extent::Reduce && self.full_size().is_some() {
            return distances
                .fold(value, |total, apart| total.binary(op, total.shuffle(own ^ apart)));
        }
        // A Hillis-Steele scan: after each step, a lane holds the result for the `2 * distance` lanes
        // that end with itself.
        let total = builder.var(value);
        for distance in distances {
            builder.when(self.input(Input::SubgroupSize).gt(distance), || {
                let later = builder.get(total);
                let both = later.shuffle(own.max(distance) - distance).binary(op, later);
                builder.set(total, own.lt(distance).select(later, both));
            });
        }
        let total = builder.get(total);
        match extent {
            Extent::Inclusive => total,
            Extent::Reduce => total.shuffle(self.input(Input::Lanes) - 1),
            Extent::Exclusive => {
                own.eq(0).select(identity(op, value), total.shuffle(own.max(1) - 1))
            }
        }
    }

    /// Combines the lanes that take part, one after another.
    fn of_active_lanes(&self, op: Binary, extent: Extent, value: Term<'a>) -> Term<'a> {
        let (builder, own) = (self.builder, self.input(Input::Lane));
        let total = builder.var(identity(op, value));
        for word in 0..self.most_lanes().div_ceil(32).min(4) {
            let remaining = builder.var(self.ballot(builder.number(Ty::Bool, 1), word));
            builder.looping(|label| {
                let lanes = builder.get(remaining);
                builder.break_if(lanes.eq(0), label);
                builder.set(remaining, lanes & (lanes - 1));
                let lane = ((lanes - 1) & !lanes).unary(Unary::CountOnes) + 32 * word;
                let counts = match extent {
                    Extent::Reduce => builder.number(Ty::Bool, 1),
                    Extent::Inclusive => lane.le(own),
                    Extent::Exclusive => lane.lt(own),
                };
                let before = builder.get(total);
                builder.set(total, counts.select(before.binary(op, value.shuffle(lane)), before));
            });
        }
        builder.get(total)
    }
}

/// A first operand that leaves the result of combining all lanes, of which this is one, unchanged.
fn identity(op: Binary, own: Term<'_>) -> Term<'_> {
    match op {
        Binary::Add | Binary::Xor => own.constant(0),
        Binary::Mul => own.constant(1),
        _ => own,
    }
}
