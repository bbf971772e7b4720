//! Loads, stores and atomics of a batch, for `control`. An inactive lane's indices may be anything,
//! so it touches no memory through them.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, Type, types};
use smallvec::SmallVec;

use super::lanes::{Batch, LaneValues, NO_TRAP, Registers, scalar_type};
use crate::ir::{Atomic, Binary, Ty};

/// The address of each lane's cell: `base`, plus each divergent index times its stride.
pub(super) struct Cells {
    base: clif::Value,
    /// The divergent indices with their strides. There are at most two.
    indices: SmallVec<[(LaneValues, u32); 2]>,
    access: Access,
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) ty: Ty,
    pub(super) bytes: u32,
    /// Whether other threads access this memory too, and the source allows them to do so at the
    /// same time.
    pub(super) is_atomic: bool,
}

impl Cells {
    fn operands(&self, values: &[&LaneValues]) -> Vec<(LaneValues, Ty)> {
        let indices = self.indices.iter().map(|(index, _)| (index.clone(), Ty::U32));
        indices.chain(values.iter().map(|&value| (value.clone(), self.access.ty))).collect()
    }
}

impl Batch<'_> {
    fn advance(&mut self, base: clif::Value, index: clif::Value, stride: u32) -> clif::Value {
        let index = self.out.ins().uextend(types::I64, index);
        let offset = self.out.ins().imul_imm_u(index, i64::from(stride));
        self.out.ins().iadd(base, offset)
    }

    /// Builds the lanes' addresses. Only the first index can take an offset beyond 32 bits, so the
    /// others may be summed in 32 bits.
    pub(super) fn cells(
        &mut self,
        mut base: clif::Value,
        offset: usize,
        indices: Vec<(LaneValues, u32)>,
        access: Access,
    ) -> Cells {
        let mut varying = SmallVec::<[_; 2]>::new();
        for (index, stride) in indices {
            match index {
                LaneValues::Uniform(index) => base = self.advance(base, index, stride),
                _ => varying.push((index, stride)),
            }
        }
        if varying.len() > 2 {
            let (mut sum, types) = (LaneValues::Uniform(self.int(0)), [Ty::U32; 2]);
            for (index, stride) in varying.drain(1..) {
                let stride = LaneValues::Uniform(self.int(stride));
                let step = self.binary(Binary::Mul, Ty::U32, [&index, &stride], types);
                sum = self.binary(Binary::Add, Ty::U32, [&sum, &step], types);
            }
            varying.push((sum, 1));
        }
        Cells { base: self.out.ins().iadd_imm_u(base, offset as i64), indices: varying, access }
    }

    fn address(&mut self, cells: &Cells, indices: &[clif::Value]) -> clif::Value {
        cells
            .indices
            .iter()
            .zip(indices)
            .fold(cells.base, |base, (&(_, stride), &index)| self.advance(base, index, stride))
    }

    fn address_in(&mut self, cells: &Cells, lane: u32) -> clif::Value {
        let indices: Registers =
            cells.indices.iter().map(|(index, _)| self.lane(index, Ty::U32, lane)).collect();
        self.address(cells, &indices)
    }

    /// If the lanes' cells may be contiguous, returns the run-time test that they are, unless that
    /// is certain, and the first lane's index.
    fn contiguous_run(&mut self, cells: &Cells) -> Option<(Option<clif::Value>, clif::Value)> {
        let ([(index, 4)], Access { bytes: 4, is_atomic: false, .. }) =
            (&cells.indices[..], cells.access)
        else {
            return None;
        };
        Some(match *index {
            LaneValues::Linear(first) => (None, first),
            LaneValues::Clamped(first, last) => {
                let [wide, last] =
                    [first, last].map(|index| self.out.ins().uextend(types::I64, index));
                let end = self.out.ins().iadd_imm_u(wide, i64::from(self.lanes - 1));
                (Some(self.out.ins().icmp(IntCC::UnsignedLessThanOrEqual, end, last)), first)
            }
            _ => {
                let first = self.lane(index, Ty::U32, 0);
                let equal = self.binary(
                    Binary::Eq,
                    Ty::Bool,
                    [index, &LaneValues::Linear(first)],
                    [Ty::U32; 2],
                );
                let all = self
                    .parts(&equal, Ty::Bool)
                    .into_iter()
                    .reduce(|a, b| self.out.ins().band(a, b))?;
                (Some(self.out.ins().vall_true(all)), first)
            }
        })
    }

    fn load_one(&mut self, access: Access, address: clif::Value) -> clif::Value {
        let (ins, ty) = (self.out.ins(), scalar_type(access.ty));
        match access.bytes {
            1 => ins.uload8(ty, NO_TRAP, address, 0),
            2 => ins.uload16(ty, NO_TRAP, address, 0),
            _ if access.is_atomic && ty.is_int() => ins.atomic_load(ty, NO_TRAP, address),
            _ => ins.load(ty, NO_TRAP, address, 0),
        }
    }

    fn store_one(&mut self, access: Access, address: clif::Value, mut value: clif::Value) {
        if let Some(narrow) =
            Type::int_with_byte_size(access.bytes as u16).filter(|_| access.bytes < 4)
        {
            value = self.out.ins().ireduce(narrow, value);
        }
        match access.is_atomic && !access.ty.is_float() {
            true => self.out.ins().atomic_store(NO_TRAP, value, address),
            false => self.out.ins().store(NO_TRAP, value, address, 0),
        };
    }

    pub(super) fn load(&mut self, cells: &Cells) -> LaneValues {
        let access @ Access { ty, .. } = cells.access;
        if cells.indices.is_empty() {
            let test = (!self.is_full).then(|| self.active());
            let loaded = self.fast_or_slow(
                test,
                |this| Registers::from_elem(this.load_one(access, cells.base), 1),
                |this| Registers::from_elem(this.constant(ty, 0), 1),
            );
            return LaneValues::Uniform(loaded[0]);
        }
        let is_full = (!self.is_full).then(|| {
            let (mask, all) = (self.active(), self.all_lanes());
            self.out.ins().icmp_imm_u(IntCC::Equal, mask, i64::from(all))
        });
        let gathered = |this: &mut Self| {
            this.gather(ty, |this, lane| {
                let address = this.address_in(cells, lane);
                this.load_one(access, address)
            })
        };
        let every_lane = |this: &mut Self| {
            let Some((test, first)) = this.contiguous_run(cells) else { return gathered(this) };
            let whole = |this: &mut Self| {
                let address = this.advance(cells.base, first, 4);
                this.load_parts(ty, NO_TRAP, address, 0)
            };
            this.fast_or_slow(test, whole, gathered)
        };
        LaneValues::Varying(self.fast_or_slow(is_full, every_lane, |this| {
            this.for_active(&cells.operands(&[]), |this, indices| {
                let address = this.address(cells, indices);
                Some((this.load_one(access, address), ty))
            });
            this.results(ty)
        }))
    }

    pub(super) fn store(&mut self, cells: &Cells, value: &LaneValues) {
        let access @ Access { ty, .. } = cells.access;
        if let ([], &LaneValues::Uniform(value), true) = (&cells.indices[..], value, self.is_full) {
            return self.store_one(access, cells.base, value);
        }
        let run = self.contiguous_run(cells);
        let mut test = run.and_then(|(test, _)| test);
        if !self.is_full {
            let (mask, all) = (self.active(), self.all_lanes());
            let is_full = self.out.ins().icmp_imm_u(IntCC::Equal, mask, i64::from(all));
            test = Some(test.map_or(is_full, |test| self.out.ins().band(test, is_full)));
        }
        let every_lane = |this: &mut Self| {
            if let Some((_, first)) = run {
                let (address, parts) = (this.advance(cells.base, first, 4), this.parts(value, ty));
                this.store_parts(&parts, address, 0);
            } else {
                for lane in 0..this.lanes {
                    let (address, value) =
                        (this.address_in(cells, lane), this.lane(value, ty, lane));
                    this.store_one(access, address, value);
                }
            }
            Registers::new()
        };
        self.fast_or_slow(test, every_lane, |this| {
            this.for_active(&cells.operands(&[value]), |this, scalars| {
                let address = this.address(cells, scalars);
                this.store_one(access, address, scalars[cells.indices.len()]);
                None
            });
            Registers::new()
        });
    }

    /// Emits an atomic operation. `values` holds the operand, and for a compare-and-swap also the
    /// expected value.
    pub(super) fn atomic(
        &mut self,
        kind: Atomic,
        cells: &Cells,
        values: &[&LaneValues],
    ) -> LaneValues {
        let Access { ty, is_atomic, .. } = cells.access;
        let (op, locked) = match (kind, ty.is_signed()) {
            (Atomic::Add, _) => (Some(Binary::Add), AtomicRmwOp::Add),
            (Atomic::And, _) => (Some(Binary::And), AtomicRmwOp::And),
            (Atomic::Or, _) => (Some(Binary::Or), AtomicRmwOp::Or),
            (Atomic::Xor, _) => (Some(Binary::Xor), AtomicRmwOp::Xor),
            (Atomic::Min, true) => (Some(Binary::Min), AtomicRmwOp::Smin),
            (Atomic::Min, false) => (Some(Binary::Min), AtomicRmwOp::Umin),
            (Atomic::Max, true) => (Some(Binary::Max), AtomicRmwOp::Smax),
            (Atomic::Max, false) => (Some(Binary::Max), AtomicRmwOp::Umax),
            (Atomic::Exchange | Atomic::Compare(_), _) => (None, AtomicRmwOp::Xchg),
        };
        self.for_active(&cells.operands(values), |this, scalars| {
            let (address, values) = (this.address(cells, scalars), &scalars[cells.indices.len()..]);
            let old = match (values, is_atomic) {
                (&[value, expected], true) => {
                    this.out.ins().atomic_cas(NO_TRAP, address, expected, value)
                }
                (_, true) => {
                    this.out.ins().atomic_rmw(scalar_type(ty), NO_TRAP, locked, address, values[0])
                }
                // One thread runs the whole workgroup, so workgroup memory needs no atomic
                // instruction.
                (_, false) => {
                    let old = this.load_one(cells.access, address);
                    let mut new = op.map_or(values[0], |op| this.combine(op, ty, old, values[0]));
                    if let [_, expected] = *values {
                        let matches = this.combine(Binary::Eq, ty, old, expected);
                        new = this.select(matches, new, old);
                    }
                    this.store_one(cells.access, address, new);
                    old
                }
            };
            Some((old, ty))
        });
        LaneValues::Varying(self.results(ty))
    }
}
