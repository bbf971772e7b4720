//! Arithmetic on a batch, for `control`. An operation runs once if its operands are uniform, on
//! vectors where Cranelift has the instruction, and otherwise lane by lane. Inactive lanes compute
//! too.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, Type};

use super::lanes::{Batch, LaneValues, NO_TRAP, Registers, part_type, scalar_type};
use crate::ir::{Binary, Ty, Unary};

impl Batch<'_> {
    pub(super) fn constant(&mut self, ty: Ty, bits: u64) -> clif::Value {
        match ty {
            Ty::F32 => self.out.ins().f32const(clif::immediates::Ieee32::with_bits(bits as u32)),
            Ty::F64 => self.out.ins().f64const(clif::immediates::Ieee64::with_bits(bits)),
            _ => self.out.ins().iconst(scalar_type(ty), bits as i64),
        }
    }

    /// Applies an operation to all lanes. `each` is given scalars or vectors, and the type that it
    /// must return.
    fn map<const N: usize>(
        &mut self,
        ty: Ty,
        operands: [(&LaneValues, Ty); N],
        has_vectors: bool,
        each: impl Fn(&mut Self, [clif::Value; N], Type) -> clif::Value,
    ) -> LaneValues {
        let scalar = |this: &mut Self, lane| {
            let scalars = operands.map(|(lane_values, ty)| this.lane(lane_values, ty, lane));
            each(this, scalars, scalar_type(ty))
        };
        if operands.iter().all(|(lane_values, _)| matches!(lane_values, LaneValues::Uniform(_))) {
            return LaneValues::Uniform(scalar(self, 0));
        }
        if !has_vectors || ty.is_wide() || operands.iter().any(|(_, ty)| ty.is_wide()) {
            return LaneValues::Varying(self.gather(ty, scalar));
        }
        let parts = operands.map(|(lane_values, ty)| self.parts(lane_values, ty));
        LaneValues::Varying(
            (0..parts[0].len())
                .map(|at| each(self, parts.each_ref().map(|operand| operand[at]), part_type(ty)))
                .collect(),
        )
    }

    pub(super) fn unary(
        &mut self,
        op: Unary,
        to: Ty,
        operand: &LaneValues,
        from: Ty,
    ) -> LaneValues {
        if op == Unary::Bitcast && to.is_float() == from.is_float() {
            return operand.clone();
        }
        let has_vectors = !matches!(op, Unary::CountOnes | Unary::LeadingZeros);
        self.map(to, [(operand, from)], has_vectors, |this, [x], ty| {
            let ins = this.out.ins();
            match op {
                Unary::Not if to == Ty::Bool && !ty.is_vector() => ins.bxor_imm_u(x, 1),
                Unary::Not => ins.bnot(x),
                Unary::Negate => ins.fneg(x),
                Unary::Abs => ins.fabs(x),
                Unary::Floor => ins.floor(x),
                Unary::Ceil => ins.ceil(x),
                Unary::Trunc => ins.trunc(x),
                Unary::Round => ins.nearest(x),
                Unary::Sqrt => ins.sqrt(x),
                Unary::CountOnes => ins.popcnt(x),
                Unary::LeadingZeros => ins.clz(x),
                Unary::Bitcast => ins.bitcast(ty, MemFlagsData::new(), x),
                Unary::Convert => match (from, to) {
                    (Ty::F32, Ty::F64) => ins.fpromote(ty, x),
                    (Ty::F64, Ty::F32) => ins.fdemote(ty, x),
                    (Ty::F32 | Ty::F64, Ty::I32 | Ty::I64) => ins.fcvt_to_sint_sat(ty, x),
                    (Ty::F32 | Ty::F64, _) => ins.fcvt_to_uint_sat(ty, x),
                    (Ty::I32 | Ty::I64, Ty::F32 | Ty::F64) => ins.fcvt_from_sint(ty, x),
                    (_, Ty::F32 | Ty::F64) => ins.fcvt_from_uint(ty, x),
                    (Ty::I32, _) => ins.sextend(ty, x),
                    (Ty::U32, _) => ins.uextend(ty, x),
                    _ => ins.ireduce(ty, x),
                },
                _ => unreachable!("the profile has no {op:?}"),
            }
        })
    }

    pub(super) fn binary(
        &mut self,
        op: Binary,
        to: Ty,
        [left, right]: [&LaneValues; 2],
        types: [Ty; 2],
    ) -> LaneValues {
        use Binary::*;
        let ty = types[0];
        match (op, left, right) {
            (Add | Sub, &LaneValues::Linear(first), &LaneValues::Uniform(step))
            | (Add, &LaneValues::Uniform(step), &LaneValues::Linear(first)) => {
                LaneValues::Linear(self.combine(op, ty, first, step))
            }
            (Min, &LaneValues::Linear(first), &LaneValues::Uniform(last)) if ty == Ty::U32 => {
                LaneValues::Clamped(first, last)
            }
            // An inactive lane may have any divisor.
            (Div, _, _)
                if !ty.is_float()
                    && !self.is_full
                    && [left, right].iter().any(|x| !matches!(x, LaneValues::Uniform(_))) =>
            {
                let divisors = self.parts(right, ty);
                let divisors = LaneValues::Varying(self.blend(divisors, ty, |this| {
                    let one = LaneValues::Uniform(this.constant(ty, 1));
                    this.parts(&one, ty)
                }));
                self.map(to, [(left, ty), (&divisors, ty)], false, |this, [a, b], _| {
                    this.combine(op, ty, a, b)
                })
            }
            // Cranelift shifts a vector only by one scalar amount.
            (Shl | Shr, _, &LaneValues::Uniform(amount)) => {
                self.map(to, [(left, ty)], true, |this, [x], _| this.combine(op, ty, x, amount))
            }
            _ => {
                let has_vectors = ty.is_float() || !matches!(op, Div | Shl | Shr);
                self.map(to, [(left, ty), (right, types[1])], has_vectors, |this, [a, b], _| {
                    this.combine(op, ty, a, b)
                })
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
                let beats = if op == Min {
                    ins.fcmp(FloatCC::LessThan, b, a)
                } else {
                    ins.fcmp(FloatCC::LessThan, a, b)
                };
                let is_nan = self.out.ins().fcmp(FloatCC::Unordered, a, a);
                let takes = self.out.ins().bor(beats, is_nan);
                self.select(takes, b, a)
            }
            (Add, _) => ins.iadd(a, b),
            (Sub, _) => ins.isub(a, b),
            (Mul, _) => ins.imul(a, b),
            (Div, _) if signed => ins.sdiv(a, b),
            (Div, _) => ins.udiv(a, b),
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
            (Lt, _) => {
                ins.icmp(if signed { IntCC::SignedLessThan } else { IntCC::UnsignedLessThan }, a, b)
            }
        }
    }

    pub(super) fn choose(
        &mut self,
        ty: Ty,
        [condition, then, otherwise]: [&LaneValues; 3],
    ) -> LaneValues {
        let operands = [(condition, Ty::Bool), (then, ty), (otherwise, ty)];
        self.map(ty, operands, true, |this, [condition, a, b], _| this.select(condition, a, b))
    }

    pub(super) fn shuffle(&mut self, value: &LaneValues, lane: &LaneValues) -> LaneValues {
        if let LaneValues::Uniform(_) = value {
            return value.clone();
        }
        let parts: Registers = self.parts(value, Ty::U32);
        self.store_parts(&parts, self.scratch, 0);
        self.map(Ty::U32, [(lane, Ty::U32)], false, |this, [lane], ty| {
            let lane = this.out.ins().band_imm_u(lane, i64::from(this.lanes - 1));
            let (base, offset) = this.cell_of_row(0, Ty::U32, lane);
            this.out.ins().load(ty, NO_TRAP, base, offset)
        })
    }
}
