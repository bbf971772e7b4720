//! Arithmetic on a batch, for `values`. An operation runs once if its operands are uniform, on
//! vectors where Cranelift has the instruction, and otherwise lane by lane. Inactive lanes compute
//! too, with any operands, so no operation here can trap.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, Type, types};

use super::VECTOR_LANES;
use super::lanes::{Batch, Key, LaneValues, NO_TRAP, Registers, scalar_type};
use super::layout::row;
use super::mask::Condition;
use crate::ir::{Binary, Ty, Unary};

impl Batch<'_> {
    /// Applies an operation to all lanes. `each` is given scalars or vectors, and the type that it
    /// must return.
    pub(super) fn map<const N: usize>(
        &mut self,
        ty: Ty,
        operands: [(&LaneValues, Ty); N],
        has_vectors: bool,
        each: impl Fn(&mut Self, [clif::Value; N], Type) -> clif::Value,
    ) -> LaneValues {
        let operands = operands.map(|(lane_values, ty)| match lane_values {
            LaneValues::Lazy(_) => (LaneValues::Varying(self.parts(lane_values, ty)), ty),
            _ => (lane_values.clone(), ty),
        });
        let scalar = |this: &mut Self, lane| {
            let scalars = operands.each_ref().map(|(operand, ty)| this.lane(operand, *ty, lane));
            each(this, scalars, scalar_type(ty))
        };
        if operands.iter().all(|(operand, _)| matches!(operand, LaneValues::Uniform(_))) {
            return LaneValues::Uniform(scalar(self, 0));
        }
        let numbers = operands.iter().map(|&(_, ty)| ty).chain([ty]).filter(|&ty| ty != Ty::Bool);
        let widths = numbers.map(|ty| self.part_lanes(ty));
        let width = widths.reduce(|a, b| if a == b { a } else { 1 }).unwrap_or(VECTOR_LANES);
        if !has_vectors || width == 1 {
            return LaneValues::Varying(self.gather(ty, scalar));
        }
        let is_resized = |ty| ty == Ty::Bool && width < VECTOR_LANES;
        let parts = operands.each_ref().map(|(operand, ty)| {
            let parts = self.parts(operand, *ty);
            if is_resized(*ty) { self.widen_bools(&parts) } else { parts }
        });
        let (count, part_type) = (parts[0].len(), self.part_type(ty));
        let part = |at| each(self, parts.each_ref().map(|operand| operand[at]), part_type);
        let results: Registers = (0..count).map(part).collect();
        LaneValues::Varying(if is_resized(ty) { self.narrow_bools(&results) } else { results })
    }

    pub(super) fn unary(
        &mut self,
        op: Unary,
        to: Ty,
        operand: &LaneValues,
        from: Ty,
    ) -> LaneValues {
        match (op, operand) {
            (Unary::Bitcast, _) if scalar_type(to) == scalar_type(from) => return operand.clone(),
            (Unary::Not, LaneValues::Lazy(_)) => {
                if let Some(negated) = Condition::not(operand) {
                    return negated;
                }
            }
            _ => {}
        }
        let has_vectors = !matches!(op, Unary::CountOnes | Unary::LeadingZeros);
        self.map(to, [(operand, from)], has_vectors, |this, [x], ty| match op {
            Unary::Not if to == Ty::Bool && !ty.is_vector() => this.not(x),
            Unary::Not => this.out.ins().bnot(x),
            // Cranelift takes two more instructions to compute the mask.
            Unary::Abs if ty == types::F32X4 => {
                let magnitude = this.filled(ty, u32::MAX >> 1);
                this.out.ins().band(x, magnitude)
            }
            Unary::Negate => this.out.ins().fneg(x),
            Unary::Abs => this.out.ins().fabs(x),
            Unary::Floor => this.out.ins().floor(x),
            Unary::Ceil => this.out.ins().ceil(x),
            Unary::Trunc => this.out.ins().trunc(x),
            Unary::Round => this.out.ins().nearest(x),
            Unary::Sqrt => this.out.ins().sqrt(x),
            Unary::CountOnes => this.out.ins().popcnt(x),
            Unary::LeadingZeros => this.out.ins().clz(x),
            Unary::Bitcast if from == Ty::U32x2 => {
                let halves = this.bitcast(types::I64X2, x);
                let low = this.out.ins().extractlane(halves, 0);
                this.bitcast(ty, low)
            }
            Unary::Bitcast if to == Ty::U32x2 => {
                let bits = this.bitcast(types::I64, x);
                let halves = this.out.ins().scalar_to_vector(types::I64X2, bits);
                this.bitcast(ty, halves)
            }
            Unary::Bitcast => this.bitcast(ty, x),
            Unary::Convert => this.convert(x, from, to, ty),
            _ => unreachable!("the profile has no {op:?}"),
        })
    }

    fn convert(&mut self, x: clif::Value, from: Ty, to: Ty, ty: Type) -> clif::Value {
        let ins = self.out.ins();
        match (from, to) {
            (Ty::F32, Ty::F64) => ins.fpromote(ty, x),
            (Ty::F64, Ty::F32) => ins.fdemote(ty, x),
            // The float is in range, so it needs no saturation.
            (Ty::F32, Ty::I32) if cfg!(target_arch = "x86_64") && ty.is_vector() => {
                ins.x86_cvtt2dq(ty, x)
            }
            (Ty::F32 | Ty::F64, Ty::I32 | Ty::I64) => ins.fcvt_to_sint_sat(ty, x),
            (Ty::F32 | Ty::F64, _) => ins.fcvt_to_uint_sat(ty, x),
            (Ty::I32 | Ty::I64, Ty::F32 | Ty::F64) => ins.fcvt_from_sint(ty, x),
            (_, Ty::F32 | Ty::F64) => ins.fcvt_from_uint(ty, x),
            (Ty::I32, _) => ins.sextend(ty, x),
            (Ty::U32, _) => ins.uextend(ty, x),
            _ => ins.ireduce(ty, x),
        }
    }

    pub(super) fn binary(
        &mut self,
        op: Binary,
        to: Ty,
        [left, right]: [&LaneValues; 2],
        [ty, right_ty]: [Ty; 2],
    ) -> LaneValues {
        use Binary::*;
        let operands = [(left, ty), (right, right_ty)];
        let uniform = |operand: &LaneValues| match *operand {
            LaneValues::Uniform(scalar) => Some(scalar),
            _ => None,
        };
        if let (Some(a), Some(b)) = (uniform(left), uniform(right)) {
            return LaneValues::Uniform(self.combine(op, ty, a, b));
        }
        if let Some(condition) = Condition::binary(op, ty, [left, right]) {
            return condition;
        }
        let constant = uniform(right).and_then(|scalar| self.bits_of(scalar));
        match (op, uniform(right), constant) {
            // Cranelift shifts a vector only by one scalar amount.
            (Shl | Shr, Some(amount), _) => {
                self.map(to, [(left, ty)], true, |this, [x], _| this.combine(op, ty, x, amount))
            }
            (Mul, _, Some(factor)) if ty.is_integer() && factor.is_power_of_two() => {
                let amount = LaneValues::Uniform(self.int(factor.ilog2()));
                self.binary(Shl, to, [left, &amount], [ty, Ty::U32])
            }
            // A product of vectors takes up to ten times as long as a sum.
            (Mul, _, Some(factor))
                if ty.is_integer() && factor.wrapping_sub(1).is_power_of_two() =>
            {
                let amount = LaneValues::Uniform(self.int(factor.ilog2()));
                let shifted = self.binary(Shl, to, [left, &amount], [ty, Ty::U32]);
                self.binary(Add, to, [&shifted, left], [ty; 2])
            }
            (Min | Max, _, Some(bits))
                if ty == Ty::F32 && !f32::from_bits(bits as u32).is_nan() =>
            {
                self.map(to, operands, true, |this, [a, b], _| this.extreme(op, a, b))
            }
            (Div, Some(divisor), _) if ty.is_integer() && !ty.is_wide() => {
                self.map(to, [(left, ty)], false, |this, [x], _| this.divide(ty, x, divisor, true))
            }
            _ => {
                let has_vectors = ty.is_float() || !matches!(op, Div | Shl | Shr);
                self.map(to, operands, has_vectors, |this, [a, b], _| this.combine(op, ty, a, b))
            }
        }
    }

    /// Emits a binary operation on two scalars or on two vectors.
    pub(super) fn combine(
        &mut self,
        op: Binary,
        ty: Ty,
        a: clif::Value,
        b: clif::Value,
    ) -> clif::Value {
        use Binary::*;
        let (ins, signed) = (self.out.ins(), ty.is_signed());
        match (op, ty.is_float()) {
            (Add, true) => ins.fadd(a, b),
            (Sub, true) => ins.fsub(a, b),
            (Mul, true) => ins.fmul(a, b),
            (Div, true) => ins.fdiv(a, b),
            (Eq, true) => ins.fcmp(FloatCC::Equal, a, b),
            (Lt, true) => ins.fcmp(FloatCC::LessThan, a, b),
            (Le, _) => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            // Cranelift's `fmin` and `fmax` would return the NaN.
            (Min | Max, true) => {
                let is_nan = ins.fcmp(FloatCC::Unordered, b, b);
                let extreme = self.extreme(op, a, b);
                self.select(is_nan, a, extreme)
            }
            (Add, _) => ins.iadd(a, b),
            (Sub, _) => ins.isub(a, b),
            (Mul, _) => ins.imul(a, b),
            (Div, _) => self.divide(ty, a, b, self.bits_of(b).is_some() && !ty.is_wide()),
            (Rem, _) => unreachable!("the profile has no remainder"),
            (And, _) => ins.band(a, b),
            (Or, _) => ins.bor(a, b),
            (Xor, _) => ins.bxor(a, b),
            (Shl, _) => ins.ishl(a, b),
            (Shr, _) if signed => ins.sshr(a, b),
            (Shr, _) => ins.ushr(a, b),
            (Min, _) if signed => ins.smin(a, b),
            (Min, _) => ins.umin(a, b),
            (Max, _) if signed => ins.smax(a, b),
            (Max, _) => ins.umax(a, b),
            (Eq, _) => ins.icmp(IntCC::Equal, a, b),
            (Lt, _) if signed => ins.icmp(IntCC::SignedLessThan, a, b),
            (Lt, _) => self.unsigned_less(a, b),
        }
    }

    /// x86 compares only signed vectors, and flipping the signs is the shortest way round that.
    fn unsigned_less(&mut self, a: clif::Value, b: clif::Value) -> clif::Value {
        if !cfg!(target_arch = "x86_64") || self.type_of(a) != types::I32X4 {
            return self.out.ins().icmp(IntCC::UnsignedLessThan, a, b);
        }
        let [a, b] = [a, b].map(|vector| {
            self.cached(Key::Flipped(vector), |this| {
                let signs = this.filled(types::I32X4, 1 << 31);
                this.out.ins().bxor(vector, signs)
            })
        });
        self.out.ins().icmp(IntCC::SignedLessThan, a, b)
    }

    /// The minimum or maximum of floats, or `b` if either is NaN. On x86 that is one instruction.
    pub(super) fn extreme(&mut self, op: Binary, a: clif::Value, b: clif::Value) -> clif::Value {
        let (low, high) = if op == Binary::Min { (a, b) } else { (b, a) };
        let (takes_a, ty) = (self.out.ins().fcmp(FloatCC::LessThan, low, high), self.type_of(a));
        if !ty.is_vector() {
            return self.out.ins().select(takes_a, a, b);
        }
        let takes_a = self.bitcast(ty, takes_a);
        self.out.ins().bitselect(takes_a, a, b)
    }

    /// Divides scalar integers. It divides their magnitudes, and by at least 1, so nothing traps. A
    /// 32-bit divisor that `recurs` is worth turning into a reciprocal.
    fn divide(&mut self, ty: Ty, a: clif::Value, b: clif::Value, recurs: bool) -> clif::Value {
        let magnitude =
            |this: &mut Self, x| if ty.is_signed() { this.out.ins().iabs(x) } else { x };
        let divisor = |this: &mut Self| {
            let (size, one) = (magnitude(this, b), this.constant(ty, 1));
            this.out.ins().umax(size, one)
        };
        let dividend = magnitude(self, a);
        let quotient = if recurs {
            let reciprocal = match self.bits_of(b).map(|bits| bits as u32) {
                Some(bits) => {
                    let size =
                        if ty.is_signed() { bits.cast_signed().unsigned_abs() } else { bits };
                    self.constant(Ty::U64, u64::MAX / u64::from(size.max(1)))
                }
                None => self.cached(Key::Reciprocal(b, ty.is_signed()), |this| {
                    let (ones, divisor) = (this.constant(Ty::U64, u64::MAX), divisor(this));
                    let divisor = this.out.ins().uextend(types::I64, divisor);
                    this.out.ins().udiv(ones, divisor)
                }),
            };
            // The reciprocal is rounded down, which one more in the dividend makes up for.
            let dividend = self.out.ins().uextend(types::I64, dividend);
            let dividend = self.out.ins().iadd_imm_u(dividend, 1);
            let quotient = self.out.ins().umulhi(dividend, reciprocal);
            self.out.ins().ireduce(types::I32, quotient)
        } else {
            let divisor = divisor(self);
            self.out.ins().udiv(dividend, divisor)
        };
        if !ty.is_signed() {
            return quotient;
        }
        let signs = self.out.ins().bxor(a, b);
        let sign = self.out.ins().sshr_imm_u(signs, i64::from(ty.bits() - 1));
        let flipped = self.out.ins().bxor(quotient, sign);
        self.out.ins().isub(flipped, sign)
    }

    pub(super) fn choose(&mut self, ty: Ty, [condition, a, b]: [&LaneValues; 3]) -> LaneValues {
        let operands = [(condition, Ty::Bool), (a, ty), (b, ty)];
        self.map(ty, operands, true, |this, [condition, a, b], _| this.select(condition, a, b))
    }

    pub(super) fn fma(&mut self, ty: Ty, operands: [&LaneValues; 3]) -> LaneValues {
        let operands = operands.map(|operand| (operand, ty));
        self.map(ty, operands, true, |this, [a, b, c], _| this.out.ins().fma(a, b, c))
    }

    /// The dot product of bytes, as two sums of pairs of 16-bit products.
    pub(super) fn dot4(&mut self, ty: Ty, operands: [&LaneValues; 3]) -> LaneValues {
        self.map(ty, operands.map(|operand| (operand, ty)), true, |this, [a, b, sum], result| {
            let factors = [a, b].map(|x| if result.is_vector() { x } else { this.splat(x) });
            let [even, odd] = [false, true].map(|is_odd| {
                let [a, b] = factors.map(|factor| this.bytes(factor, ty.is_signed(), is_odd));
                let low = [a, b].map(|words| this.out.ins().swiden_low(words));
                let high = [a, b].map(|words| this.out.ins().swiden_high(words));
                let [low, high] = [low, high].map(|[a, b]| this.out.ins().imul(a, b));
                this.out.ins().iadd_pairwise(low, high)
            });
            let dot = this.out.ins().iadd(even, odd);
            let dot = if result.is_vector() { dot } else { this.out.ins().extractlane(dot, 0) };
            this.out.ins().iadd(sum, dot)
        })
    }

    fn bytes(&mut self, vector: clif::Value, is_signed: bool, is_odd: bool) -> clif::Value {
        self.cached(Key::Bytes(vector, is_signed, is_odd), |this| {
            let words = this.bitcast(types::I16X8, vector);
            let high = if is_odd { words } else { this.out.ins().ishl_imm_u(words, 8) };
            let ins = this.out.ins();
            if is_signed { ins.sshr_imm_u(high, 8) } else { ins.ushr_imm_u(high, 8) }
        })
    }

    /// One word of a `U32x2` or `U32x4`. The four words share the shuffles of a transposition.
    pub(super) fn extract(&mut self, vectors: &LaneValues, index: u8) -> LaneValues {
        if let LaneValues::Uniform(vector) = *vectors {
            return LaneValues::Uniform(self.out.ins().extractlane(vector, index));
        }
        let vectors = self.parts(vectors, Ty::U32x4);
        LaneValues::Varying(
            vectors.as_chunks().0.iter().map(|&rows| self.column(rows, index)).collect(),
        )
    }

    pub(super) fn construct(&mut self, words: &[LaneValues]) -> LaneValues {
        if words.iter().all(|word| matches!(word, LaneValues::Uniform(_))) {
            let zeros = self.constant(Ty::U32x4, 0);
            return LaneValues::Uniform((0..).zip(words).fold(zeros, |vector, (index, word)| {
                let word = self.lane(word, Ty::U32, 0);
                self.out.ins().insertlane(vector, word, index)
            }));
        }
        let parts: Vec<Registers> = words.iter().map(|word| self.parts(word, Ty::U32)).collect();
        let vector = |lane: u32| {
            let rows =
                [0, 1, 2, 3].map(|word| parts[word % parts.len()][(lane / VECTOR_LANES) as usize]);
            self.column(rows, (lane % VECTOR_LANES) as u8)
        };
        LaneValues::Varying((0..parts[0].len() as u32 * VECTOR_LANES).map(vector).collect())
    }

    /// Reads a value from another lane. A kernel that does so has batches of one subgroup.
    pub(super) fn read_lane(&mut self, value: &LaneValues, lane: &LaneValues) -> LaneValues {
        if let LaneValues::Uniform(_) = value {
            return value.clone();
        }
        let vector = self.parts(value, Ty::U32)[0];
        if let LaneValues::Uniform(lane) = *lane {
            self.store_parts(&[vector], self.scratch, row(0));
            let lane = self.out.ins().band_imm_u(lane, i64::from(VECTOR_LANES - 1));
            let address = self.advance(self.scratch, lane, 4);
            return LaneValues::Uniform(self.out.ins().load(types::I32, NO_TRAP, address, row(0)));
        }
        // The indices of the four bytes of each lane's source.
        let steps = [
            (Binary::And, VECTOR_LANES - 1),
            (Binary::Mul, 0x0404_0404),
            (Binary::Add, 0x0302_0100),
        ];
        let lanes = self.parts(lane, Ty::U32)[0];
        let indices = steps.into_iter().fold(lanes, |x, (op, bits)| {
            let constant = self.filled(types::I32X4, bits);
            self.combine(op, Ty::U32, x, constant)
        });
        let [bytes, indices] = [vector, indices].map(|x| self.bitcast(types::I8X16, x));
        let picked = self.out.ins().swizzle(bytes, indices);
        LaneValues::Varying(Registers::from_elem(self.bitcast(types::I32X4, picked), 1))
    }
}
