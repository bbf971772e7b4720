//! A batch's values in registers, and moving them between their forms.

use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, Type, types};
use cranelift_frontend::{FunctionBuilder, Variable};
use smallvec::SmallVec;

use super::VECTOR;
use super::layout::{ROW_BYTES, ROWS};
use crate::ir::Ty;

/// Vectors of a narrow type, where a `Bool` is all ones or none. Of a wide type, a scalar for each lane.
pub(super) type Parts = SmallVec<[clif::Value; 4]>;

/// One value of each of a batch's items.
#[derive(Clone)]
pub(super) enum Held {
    Same(clif::Value),
    /// This integer of 32 bits, plus the lane's number.
    Run(clif::Value),
    /// The lesser of such a run and the second `U32`.
    Clamped(clif::Value, clif::Value),
    Parts(Parts),
}

/// For memory that is known to be there. It need not be aligned for a vector.
pub(super) const PLAIN: MemFlagsData = MemFlagsData::new().with_notrap();
/// For memory that does not change either.
pub(super) const FIXED: MemFlagsData = PLAIN.with_readonly().with_can_move();

pub(super) fn scalar_type(ty: Ty) -> Type {
    match ty {
        Ty::Bool => types::I8,
        Ty::U32 | Ty::I32 => types::I32,
        Ty::U64 | Ty::I64 => types::I64,
        Ty::F32 => types::F32,
        Ty::F64 => types::F64,
    }
}

pub(super) fn part_type(ty: Ty) -> Type {
    match ty {
        Ty::F32 => types::F32X4,
        _ if ty.is_wide() => scalar_type(ty),
        _ => types::I32X4,
    }
}

/// The function in the making, at a place where some lanes of one batch are active.
pub(super) struct Batch<'a> {
    pub(super) out: FunctionBuilder<'a>,
    pub(super) lanes: u32,
    /// A bit for each active lane. It is never zero where a statement starts.
    pub(super) mask: Variable,
    /// Whether all lanes are known to be active.
    pub(super) is_full: bool,
    pub(super) scratch: clif::Value,
}

impl Batch<'_> {
    pub(super) fn int(&mut self, number: u32) -> clif::Value {
        self.out.ins().iconst(types::I32, i64::from(number))
    }

    pub(super) fn all_lanes(&self) -> u32 {
        (1 << self.lanes) - 1
    }

    pub(super) fn active(&mut self) -> clif::Value {
        if self.is_full { self.int(self.all_lanes()) } else { self.out.use_var(self.mask) }
    }

    pub(super) fn part_count(&self, ty: Ty) -> u32 {
        if ty.is_wide() { self.lanes } else { self.lanes / VECTOR }
    }

    /// The vectors with `each` of the lanes' numbers.
    fn by_lane(&mut self, each: impl Fn(u32) -> u32) -> Parts {
        let part = |part| {
            let bytes = Vec::from_iter(
                (part * VECTOR..(part + 1) * VECTOR).flat_map(|lane| each(lane).to_le_bytes()),
            );
            let constant = self.out.func.dfg.constants.insert(bytes.into());
            self.out.ins().vconst(types::I32X4, constant)
        };
        (0..self.lanes / VECTOR).map(part).collect()
    }

    pub(super) fn parts(&mut self, held: &Held, ty: Ty) -> Parts {
        match *held {
            Held::Parts(ref parts) => parts.clone(),
            Held::Same(mut scalar) => {
                if ty == Ty::Bool {
                    scalar = self.out.ins().bmask(types::I32, scalar);
                }
                let part =
                    if ty.is_wide() { scalar } else { self.out.ins().splat(part_type(ty), scalar) };
                Parts::from_elem(part, self.part_count(ty) as usize)
            }
            Held::Run(first) => {
                let first = self.out.ins().splat(types::I32X4, first);
                self.by_lane(|lane| lane)
                    .into_iter()
                    .map(|lanes| self.out.ins().iadd(first, lanes))
                    .collect()
            }
            Held::Clamped(first, last) => {
                let last = self.out.ins().splat(types::I32X4, last);
                self.parts(&Held::Run(first), ty)
                    .into_iter()
                    .map(|run| self.out.ins().umin(run, last))
                    .collect()
            }
        }
    }

    pub(super) fn lane(&mut self, held: &Held, ty: Ty, lane: u32) -> clif::Value {
        match *held {
            Held::Same(scalar) => scalar,
            Held::Run(first) => self.out.ins().iadd_imm_u(first, i64::from(lane)),
            Held::Clamped(first, last) => {
                let index = self.lane(&Held::Run(first), ty, lane);
                self.out.ins().umin(index, last)
            }
            Held::Parts(ref parts) if ty.is_wide() => parts[lane as usize],
            Held::Parts(ref parts) => {
                let scalar = self
                    .out
                    .ins()
                    .extractlane(parts[(lane / VECTOR) as usize], (lane % VECTOR) as u8);
                if ty == Ty::Bool {
                    self.out.ins().icmp_imm_u(clif::condcodes::IntCC::NotEqual, scalar, 0)
                } else {
                    scalar
                }
            }
        }
    }

    /// Writes out `each` for every lane, active or not.
    pub(super) fn gather(
        &mut self,
        ty: Ty,
        mut each: impl FnMut(&mut Self, u32) -> clif::Value,
    ) -> Parts {
        let mut parts = Parts::new();
        for lane in 0..self.lanes {
            let mut scalar = each(self, lane);
            if ty == Ty::Bool {
                scalar = self.out.ins().bmask(types::I32, scalar);
            }
            match parts.last_mut() {
                _ if ty.is_wide() => parts.push(scalar),
                Some(part) if lane % VECTOR != 0 => {
                    *part = self.out.ins().insertlane(*part, scalar, (lane % VECTOR) as u8)
                }
                _ => parts.push(self.out.ins().scalar_to_vector(part_type(ty), scalar)),
            }
        }
        parts
    }

    /// A bit for each lane in which a `Bool` holds.
    pub(super) fn bits(&mut self, held: &Held) -> clif::Value {
        let (parts, none) = (self.parts(held, Ty::Bool), self.int(0));
        (0..).zip(parts).fold(none, |all, (at, part)| {
            let bits = self.out.ins().vhigh_bits(types::I32, part);
            let bits = self.out.ins().ishl_imm_u(bits, i64::from(at * VECTOR));
            self.out.ins().bor(all, bits)
        })
    }

    /// `condition` is a `Bool` in the same form as the others.
    pub(super) fn select(
        &mut self,
        condition: clif::Value,
        then: clif::Value,
        otherwise: clif::Value,
    ) -> clif::Value {
        let ty = self.out.func.dfg.value_type(then);
        if !ty.is_vector() {
            return self.out.ins().select(condition, then, otherwise);
        }
        let condition = if ty == types::I32X4 {
            condition
        } else {
            self.out.ins().bitcast(ty, MemFlagsData::new(), condition)
        };
        self.out.ins().bitselect(condition, then, otherwise)
    }

    /// `new` in the active lanes, and what `old` gives in the others.
    pub(super) fn blend(
        &mut self,
        new: Parts,
        ty: Ty,
        old: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        if self.is_full {
            return new;
        }
        let (mask, old) = (self.active(), old(self));
        let conditions: Parts = if ty.is_wide() {
            (0..self.lanes).map(|lane| self.out.ins().band_imm_u(mask, 1 << lane)).collect()
        } else {
            let mask = self.out.ins().splat(types::I32X4, mask);
            let bits = self.by_lane(|lane| 1 << lane);
            let is_set = |bits| {
                let own = self.out.ins().band(mask, bits);
                self.out.ins().icmp(clif::condcodes::IntCC::Equal, own, bits)
            };
            bits.into_iter().map(is_set).collect()
        };
        (0..new.len()).map(|at| self.select(conditions[at], new[at], old[at])).collect()
    }

    /// The lanes' values, which lie side by side from `offset`.
    pub(super) fn load_parts(
        &mut self,
        ty: Ty,
        flags: MemFlagsData,
        base: clif::Value,
        offset: usize,
    ) -> Parts {
        let (part, count) = (part_type(ty), self.part_count(ty));
        (0..count)
            .map(|at| {
                self.out.ins().load(part, flags, base, offset as i32 + (at * part.bytes()) as i32)
            })
            .collect()
    }

    pub(super) fn store_parts(&mut self, parts: &[clif::Value], base: clif::Value, offset: usize) {
        for (at, &part) in (0..).zip(parts) {
            let bytes = self.out.func.dfg.value_type(part).bytes();
            self.out.ins().store(PLAIN, part, base, offset as i32 + (at * bytes) as i32);
        }
    }

    /// A lane's number that is known only when running picks from a row of the exchange.
    pub(super) fn cell_of_row(
        &mut self,
        row: usize,
        ty: Ty,
        lane: clif::Value,
    ) -> (clif::Value, i32) {
        let lane = self.out.ins().uextend(types::I64, lane);
        let offset = self.out.ins().imul_imm_u(lane, i64::from(scalar_type(ty).bytes()));
        (self.out.ins().iadd(self.scratch, offset), (row * ROW_BYTES) as i32)
    }

    /// Loops over the active lanes, in order. `each` gets the lane's operands, none of which is a `Bool`.
    /// What it gives is in the last row of the exchange afterwards.
    pub(super) fn for_active(
        &mut self,
        operands: &[(Held, Ty)],
        each: impl FnOnce(&mut Self, &[clif::Value]) -> Option<(clif::Value, Ty)>,
    ) {
        for (row, (held, ty)) in operands.iter().enumerate() {
            let parts = self.parts(held, *ty);
            self.store_parts(&parts, self.scratch, row * ROW_BYTES);
        }
        let (body, end, mask) = (self.out.create_block(), self.out.create_block(), self.active());
        let left = self.out.append_block_param(body, types::I32);
        self.out.ins().jump(body, &[mask.into()]);
        self.out.switch_to_block(body);
        let lane = self.out.ins().ctz(left);
        let scalars = Parts::from_iter(operands.iter().enumerate().map(|(row, &(_, ty))| {
            let (base, offset) = self.cell_of_row(row, ty, lane);
            self.out.ins().load(scalar_type(ty), PLAIN, base, offset)
        }));
        if let Some((result, ty)) = each(self, &scalars) {
            let (base, offset) = self.cell_of_row(ROWS - 1, ty, lane);
            self.out.ins().store(PLAIN, result, base, offset);
        }
        let less = self.out.ins().iadd_imm_s(left, -1);
        let left = self.out.ins().band(left, less);
        self.out.ins().brif(left, body, &[left.into()], end, &[]);
        self.out.switch_to_block(end);
    }

    pub(super) fn results(&mut self, ty: Ty) -> Parts {
        self.load_parts(ty, PLAIN, self.scratch, (ROWS - 1) * ROW_BYTES)
    }

    /// What `usual` gives if `test` holds or there is none, else what `rare` gives.
    pub(super) fn either(
        &mut self,
        test: Option<clif::Value>,
        usual: impl FnOnce(&mut Self) -> Parts,
        rare: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let Some(test) = test else { return usual(self) };
        let [first, second, end] = [(); 3].map(|()| self.out.create_block());
        self.out.ins().brif(test, first, &[], second, &[]);
        self.out.set_cold_block(second);
        let finish = |this: &mut Self, parts: &Parts| {
            this.out
                .ins()
                .jump(end, &Vec::from_iter(parts.iter().map(|&it| clif::BlockArg::from(it))));
        };
        self.out.switch_to_block(first);
        let parts = usual(self);
        finish(self, &parts);
        self.out.switch_to_block(second);
        let parts = rare(self);
        finish(self, &parts);
        self.out.switch_to_block(end);
        parts
            .iter()
            .map(|&it| self.out.append_block_param(end, self.out.func.dfg.value_type(it)))
            .collect()
    }
}
