//! The mask of active lanes, and the conditions that it is made from. Most conditions in a kernel
//! compare an item's id with a bound, and hold in all of a batch's lanes or in none. A scalar test
//! finds those cases, and vectors are compared only when it fails.

use std::rc::Rc;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use smallvec::{SmallVec, smallvec};

use super::VECTOR_LANES;
use super::lanes::{Batch, Key, LaneValues, Registers};
use super::shape::Offsets;
use crate::ir::{Binary, Ty};

/// Scalar conditions that must all be true.
pub(super) type Tests = SmallVec<[clif::Value; 4]>;

/// The most operations in one lazy condition, each use of which evaluates them all.
const MAX_OPERATIONS: usize = 8;

/// A `Bool` operation on uniform and affine values, or on other such conditions.
pub(super) enum Condition {
    /// `Lt` or `Eq` of two integers of this type, of which one is uniform.
    Compare(Binary, Ty, [(clif::Value, Offsets); 2]),
    Not(LaneValues),
    /// `And` or `Or`.
    Logic(Binary, [LaneValues; 2]),
}

/// Whether the processor has x86's blend. Cranelift uses it for a `bitselect` only if it can see that
/// each lane of the condition is all ones or all zeros.
fn has_blend() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4.1");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The number of operations in a condition, unless it is in vectors already.
fn operations(condition: &LaneValues) -> Option<usize> {
    let LaneValues::Lazy(condition) = condition else { return condition.as_affine().map(|_| 0) };
    Some(match &**condition {
        Condition::Compare(..) => 1,
        Condition::Not(a) => operations(a)? + 1,
        Condition::Logic(_, [a, b]) => operations(a)? + operations(b)? + 1,
    })
}

impl Condition {
    pub(super) fn binary(op: Binary, ty: Ty, [a, b]: [&LaneValues; 2]) -> Option<LaneValues> {
        let condition = match (op, ty) {
            (Binary::Lt | Binary::Eq, Ty::U32 | Ty::I32) => {
                let (a, b) = (a.as_affine()?, b.as_affine()?);
                (a.1.are_zero() || b.1.are_zero()).then_some(Self::Compare(op, ty, [a, b]))?
            }
            (Binary::And | Binary::Or, Ty::Bool) => (operations(a)? + operations(b)?
                < MAX_OPERATIONS)
                .then(|| Self::Logic(op, [a.clone(), b.clone()]))?,
            _ => return None,
        };
        Some(LaneValues::Lazy(Rc::new(condition)))
    }

    pub(super) fn not(a: &LaneValues) -> Option<LaneValues> {
        (operations(a)? < MAX_OPERATIONS).then(|| LaneValues::Lazy(Rc::new(Self::Not(a.clone()))))
    }
}

impl Batch<'_> {
    pub(super) fn all_lanes(&self) -> u32 {
        (1 << self.lanes) - 1
    }

    pub(super) fn active(&mut self) -> clif::Value {
        if self.is_full { self.int(self.all_lanes()) } else { self.out.use_var(self.mask) }
    }

    pub(super) fn set_active(&mut self, mask: clif::Value) {
        self.out.def_var(self.mask, mask);
    }

    /// The test that all lanes are active, unless that is certain.
    pub(super) fn test_full(&mut self) -> Option<clif::Value> {
        (!self.is_full && self.lanes > 1).then(|| {
            let (mask, all) = (self.active(), self.all_lanes());
            self.out.ins().icmp_imm_u(IntCC::Equal, mask, i64::from(all))
        })
    }

    pub(super) fn evaluate(&mut self, condition: &Condition) -> Registers {
        let (op, ty, operands) = match *condition {
            Condition::Not(ref a) => {
                let parts = self.parts(a, Ty::Bool);
                return parts.into_iter().map(|part| self.out.ins().bnot(part)).collect();
            }
            Condition::Compare(op, ty, operands) => {
                (op, ty, operands.map(|(first, offsets)| LaneValues::affine(first, offsets)))
            }
            Condition::Logic(op, ref operands) => (op, Ty::Bool, operands.clone()),
        };
        let [a, b] = operands.map(|operand| self.parts(&operand, ty));
        a.into_iter().zip(b).map(|(a, b)| self.combine(op, ty, a, b)).collect()
    }

    /// The least lane of an affine value, and that plus the distance to the greatest, in 64 bits. If
    /// the second is beyond 32 bits, some lanes have wrapped. Signed values are moved into the
    /// order of unsigned ones.
    pub(super) fn extremes(
        &mut self,
        ty: Ty,
        (first, offsets): (clif::Value, Offsets),
    ) -> [clif::Value; 2] {
        let (least, span) = offsets.range();
        let bias = least.cast_unsigned() ^ (u32::from(ty.is_signed()) << 31);
        let least =
            if bias == 0 { first } else { self.out.ins().iadd_imm_u(first, i64::from(bias)) };
        let least = match self.bits_of(least) {
            Some(bits) => self.constant(Ty::U64, bits),
            None => self.out.ins().uextend(types::I64, least),
        };
        [least, if span == 0 { least } else { self.out.ins().iadd_imm_u(least, i64::from(span)) }]
    }

    pub(super) fn test_no_wrap(&mut self, greatest: clif::Value) -> clif::Value {
        let high = self.out.ins().ushr_imm_u(greatest, 32);
        self.out.ins().icmp_imm_u(IntCC::Equal, high, 0)
    }

    /// Tests which, if they pass, show that a condition is `wanted` in every lane, active or not.
    pub(super) fn test_all(&mut self, condition: &LaneValues, wanted: bool) -> Tests {
        let lazy = match *condition {
            LaneValues::Uniform(holds) if wanted => return smallvec![holds],
            LaneValues::Uniform(holds) => return smallvec![self.not(holds)],
            LaneValues::Lazy(ref lazy) => lazy,
            _ => {
                let op = if wanted { Binary::And } else { Binary::Or };
                let parts = self.parts(condition, Ty::Bool);
                let all =
                    parts[1..].iter().fold(parts[0], |a, &b| self.combine(op, Ty::Bool, a, b));
                let bits = self.out.ins().vhigh_bits(types::I32, all);
                return smallvec![self.out.ins().icmp_imm_u(
                    IntCC::Equal,
                    bits,
                    if wanted { 15 } else { 0 }
                )];
            }
        };
        match **lazy {
            Condition::Not(ref a) => self.test_all(a, !wanted),
            Condition::Logic(op, ref operands) => {
                let [a, b] = operands.each_ref().map(|operand| self.test_all(operand, wanted));
                if (op == Binary::And) == wanted {
                    return a.into_iter().chain(b).collect();
                }
                let [a, b] = [a, b].map(|tests| self.conjunction(&tests));
                smallvec![self.out.ins().bor(a, b)]
            }
            Condition::Compare(Binary::Eq, ..) if wanted => smallvec![self.constant(Ty::Bool, 0)],
            Condition::Compare(Binary::Eq, _, [a, b]) => {
                let ((first, offsets), other) = if a.1.are_zero() { (b, a.0) } else { (a, b.0) };
                let (least, span) = offsets.range();
                let least = self.out.ins().iadd_imm_u(first, i64::from(least.cast_unsigned()));
                let distance = self.out.ins().isub(other, least);
                smallvec![self.out.ins().icmp_imm_u(
                    IntCC::UnsignedGreaterThan,
                    distance,
                    i64::from(span)
                )]
            }
            Condition::Compare(_, ty, [a, b]) => {
                let (low, high, order) = match wanted {
                    true => (a, b, IntCC::UnsignedLessThan),
                    false => (b, a, IntCC::UnsignedLessThanOrEqual),
                };
                let ([_, below], [above, greatest]) =
                    (self.extremes(ty, low), self.extremes(ty, high));
                let mut tests = smallvec![self.out.ins().icmp(order, below, above)];
                if !high.1.are_zero() {
                    Tests::push(&mut tests, self.test_no_wrap(greatest));
                }
                tests
            }
        }
    }

    fn conjunction(&mut self, tests: &[clif::Value]) -> clif::Value {
        tests[1..].iter().fold(tests[0], |all, &test| self.out.ins().band(all, test))
    }

    /// Negates a scalar `Bool`. A branch can use a comparison without computing its result.
    pub(super) fn not(&mut self, holds: clif::Value) -> clif::Value {
        use clif::InstructionData::{FloatCompare, IntCompare};
        use clif::condcodes::CondCode;
        match self.source(holds) {
            Some(IntCompare { cond, args: [a, b], .. }) => {
                self.out.ins().icmp(cond.complement(), a, b)
            }
            Some(FloatCompare { cond, args: [a, b], .. }) => {
                self.out.ins().fcmp(cond.complement(), a, b)
            }
            _ => self.out.ins().bxor_imm_u(holds, 1),
        }
    }

    /// A bit for each lane in which a condition is true, from a comparison of vectors.
    pub(super) fn bits(&mut self, condition: &LaneValues) -> clif::Value {
        if let LaneValues::Uniform(holds) = *condition {
            let [all, none] = [self.all_lanes(), 0].map(|bits| self.int(bits));
            return self.out.ins().select(holds, all, none);
        }
        let mut parts = self.parts(condition, Ty::Bool);
        while parts.len() > 1 {
            parts = parts.chunks(2).map(|pair| self.out.ins().snarrow(pair[0], pair[1])).collect();
        }
        self.out.ins().vhigh_bits(types::I32, parts[0])
    }

    /// The mask of the active lanes in which a condition is true.
    pub(super) fn active_where(&mut self, condition: &LaneValues) -> clif::Value {
        let bits = if let LaneValues::Lazy(_) = condition {
            let [all, none] = [self.all_lanes(), 0].map(|bits| self.int(bits));
            let tests = self.test_all(condition, true);
            let otherwise = |this: &mut Self| {
                let tests = this.test_all(condition, false);
                this.fast_or_slow(
                    &tests,
                    |_| smallvec![none],
                    |this| smallvec![this.bits(condition)],
                )
            };
            self.either(&tests, false, |_| smallvec![all], otherwise)[0]
        } else {
            self.bits(condition)
        };
        self.within_active(bits)
    }

    pub(super) fn within_active(&mut self, bits: clif::Value) -> clif::Value {
        if self.is_full {
            return bits;
        }
        let mask = self.active();
        self.out.ins().band(bits, mask)
    }

    /// Selects between two scalars or two vectors. `condition` is a `Bool` in the same form.
    pub(super) fn select(
        &mut self,
        condition: clif::Value,
        then: clif::Value,
        otherwise: clif::Value,
    ) -> clif::Value {
        if !self.type_of(condition).is_vector() {
            return self.out.ins().select(condition, then, otherwise);
        }
        // A choice between the operands of a comparison is a minimum or a maximum.
        if let Some(clif::InstructionData::FloatCompare { cond: FloatCC::LessThan, args, .. }) =
            self.source(condition)
        {
            let is_same = |a, b| {
                a == b
                    || self.source(a).is_some_and(|a| {
                        a.opcode() == clif::Opcode::Vconst && Some(a) == self.source(b)
                    }) && self.type_of(a) == self.type_of(b)
            };
            let is_pair = |[a, b]: [clif::Value; 2]| is_same(args[0], a) && is_same(args[1], b);
            if is_pair([then, otherwise]) {
                return self.extreme(Binary::Min, then, otherwise);
            } else if is_pair([otherwise, then]) {
                return self.extreme(Binary::Max, then, otherwise);
            }
        }
        let ty = self.type_of(condition);
        let [a, b] = [then, otherwise].map(|vector| self.bitcast(ty, vector));
        let ins = self.out.ins();
        let selected =
            if has_blend() { ins.blendv(condition, a, b) } else { ins.bitselect(condition, a, b) };
        self.bitcast(self.type_of(then), selected)
    }

    /// For each register of a varying value of this type, the `Bool` that its lanes are active.
    pub(super) fn active_parts(&mut self, ty: Ty) -> Registers {
        let mask = self.active();
        if self.is_by_lane(ty) {
            return (0..self.lanes)
                .map(|lane| self.out.ins().band_imm_u(mask, 1 << lane))
                .collect();
        }
        let count = self.part_count(Ty::Bool);
        let part = |part| {
            self.cached(Key::Mask(mask, part), |this| {
                let bits = [1, 2, 4, 8].map(|bit| bit << (part * VECTOR_LANES));
                let (mask, bits) = (this.splat(mask), this.vector(types::I32X4, bits));
                let own = this.out.ins().band(mask, bits);
                this.out.ins().icmp(IntCC::Equal, own, bits)
            })
        };
        let parts: Registers = (0..count).map(part).collect();
        if ty == Ty::F64 { self.widen_bools(&parts) } else { parts }
    }

    /// Records the vectors of two masks: the active lanes in which a condition is true, and the
    /// others. That saves making them from the masks' bits.
    pub(super) fn remember_masks(
        &mut self,
        condition: &[clif::Value],
        [taken, others]: [clif::Value; 2],
    ) {
        let active = (!self.is_full).then(|| self.active_parts(Ty::Bool));
        for (part, &holds) in (0..).zip(condition) {
            let active = active.as_ref().map(|parts| parts[part as usize]);
            self.cached(Key::Mask(taken, part), |this| {
                active.map_or(holds, |active| this.out.ins().band(active, holds))
            });
            self.cached(Key::Mask(others, part), |this| match active {
                Some(active) => this.out.ins().band_not(active, holds),
                None => this.out.ins().bnot(holds),
            });
        }
    }

    /// Returns `new` in the active lanes, and `old` in the others.
    pub(super) fn blend(&mut self, ty: Ty, new: &[clif::Value], old: &[clif::Value]) -> Registers {
        let conditions = self.active_parts(ty);
        (0..new.len()).map(|at| self.select(conditions[at], new[at], old[at])).collect()
    }

    /// Runs `usual` if all tests pass, and otherwise `rare`. Returns the result of the one that ran.
    pub(super) fn fast_or_slow(
        &mut self,
        tests: &[clif::Value],
        usual: impl FnOnce(&mut Self) -> Registers,
        rare: impl FnOnce(&mut Self) -> Registers,
    ) -> Registers {
        self.either(tests, true, usual, rare)
    }

    /// The same, for a second case that need not be rare.
    pub(super) fn either(
        &mut self,
        tests: &[clif::Value],
        is_rare: bool,
        then: impl FnOnce(&mut Self) -> Registers,
        otherwise: impl FnOnce(&mut Self) -> Registers,
    ) -> Registers {
        if tests.is_empty() {
            return then(self);
        }
        if tests.iter().any(|&test| self.bits_of(test) == Some(0)) {
            return otherwise(self);
        }
        let (checkpoint, [second, end]) = (self.checkpoint(), [(); 2].map(|()| self.block()));
        for &test in tests {
            let next = self.block();
            self.branch(test, next, second);
        }
        let finish = |this: &mut Self, parts: &Registers| {
            let arguments: SmallVec<[_; 4]> = parts.iter().map(|&part| part.into()).collect();
            this.out.ins().jump(end, &arguments);
            this.forget(checkpoint);
        };
        let parts = then(self);
        finish(self, &parts);
        self.enter(second);
        let was_cold = self.is_cold;
        self.is_cold |= is_rare;
        if self.is_cold {
            self.out.set_cold_block(second);
        }
        let parts = otherwise(self);
        finish(self, &parts);
        self.is_cold = was_cold;
        let results = parts
            .iter()
            .map(|&part| self.out.append_block_param(end, self.type_of(part)))
            .collect();
        self.enter(end);
        results
    }

    pub(super) fn block(&mut self) -> clif::Block {
        let block = self.out.create_block();
        if self.is_cold {
            self.out.set_cold_block(block);
        }
        block
    }

    /// Continues in a block to which all jumps have been emitted.
    pub(super) fn enter(&mut self, block: clif::Block) {
        self.out.switch_to_block(block);
        self.out.seal_block(block);
    }

    /// Ends the current block with a branch, and continues in `then`, which nothing else jumps to.
    pub(super) fn branch(
        &mut self,
        condition: clif::Value,
        then: clif::Block,
        otherwise: clif::Block,
    ) {
        self.out.ins().brif(condition, then, &[], otherwise, &[]);
        self.enter(then);
    }
}
