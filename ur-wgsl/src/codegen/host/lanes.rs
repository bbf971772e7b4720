//! How a batch's values are held in registers, and conversions between those forms. The rest of the
//! host target builds on these. Wherever a statement starts, at least one lane is active.

use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, Type, types};
use cranelift_frontend::{FunctionBuilder, Variable};
use smallvec::SmallVec;

use super::VECTOR_LANES;
use super::layout::{SPILL_ROW_BYTES, SPILL_ROWS};
use crate::ir::Ty;

/// The registers of one value: vectors for a 32-bit type or a `Bool`, which is all ones or all
/// zeros, and a scalar for each lane for a 64-bit type.
pub(super) type Registers = SmallVec<[clif::Value; 4]>;

/// The value that one IR value has in each lane of a batch.
#[derive(Clone)]
pub(super) enum LaneValues {
    /// One scalar for all lanes.
    Uniform(clif::Value),
    /// This 32-bit integer plus the lane's index.
    Linear(clif::Value),
    /// The minimum of the first `U32` plus the lane's index, and the second `U32`.
    Clamped(clif::Value, clif::Value),
    /// An unrelated value in each lane.
    Varying(Registers),
}

/// Flags for memory that is known to be accessible. It need not be aligned for a vector.
pub(super) const NO_TRAP: MemFlagsData = MemFlagsData::new().with_notrap();
/// Flags for accessible memory that does not change.
pub(super) const READ_ONLY: MemFlagsData = NO_TRAP.with_readonly().with_can_move();

pub(super) fn scalar_type(ty: Ty) -> Type {
    match ty {
        Ty::Bool => types::I8,
        Ty::U32 | Ty::I32 => types::I32,
        Ty::U64 | Ty::I64 => types::I64,
        Ty::F32 => types::F32,
        Ty::F64 => types::F64,
        _ => unreachable!("the profile has no {ty:?}"),
    }
}

pub(super) fn part_type(ty: Ty) -> Type {
    match ty {
        Ty::F32 => types::F32X4,
        _ if ty.is_wide() => scalar_type(ty),
        _ => types::I32X4,
    }
}

/// The function that is being built, at a point where some lanes of one batch are active.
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
        if ty.is_wide() { self.lanes } else { self.lanes / VECTOR_LANES }
    }

    /// Constant vectors that hold `each(lane)` in each lane.
    fn by_lane(&mut self, each: impl Fn(u32) -> u32) -> Registers {
        let part = |part| {
            let bytes: Vec<_> = (part * VECTOR_LANES..(part + 1) * VECTOR_LANES)
                .flat_map(|lane| each(lane).to_le_bytes())
                .collect();
            let constant = self.out.func.dfg.constants.insert(bytes.into());
            self.out.ins().vconst(types::I32X4, constant)
        };
        (0..self.lanes / VECTOR_LANES).map(part).collect()
    }

    pub(super) fn parts(&mut self, lane_values: &LaneValues, ty: Ty) -> Registers {
        match *lane_values {
            LaneValues::Varying(ref parts) => parts.clone(),
            LaneValues::Uniform(mut scalar) => {
                if ty == Ty::Bool {
                    scalar = self.out.ins().bmask(types::I32, scalar);
                }
                let part =
                    if ty.is_wide() { scalar } else { self.out.ins().splat(part_type(ty), scalar) };
                Registers::from_elem(part, self.part_count(ty) as usize)
            }
            LaneValues::Linear(first) => {
                let first = self.out.ins().splat(types::I32X4, first);
                self.by_lane(|lane| lane)
                    .into_iter()
                    .map(|lanes| self.out.ins().iadd(first, lanes))
                    .collect()
            }
            LaneValues::Clamped(first, last) => {
                let last = self.out.ins().splat(types::I32X4, last);
                self.parts(&LaneValues::Linear(first), ty)
                    .into_iter()
                    .map(|run| self.out.ins().umin(run, last))
                    .collect()
            }
        }
    }

    pub(super) fn lane(&mut self, lane_values: &LaneValues, ty: Ty, lane: u32) -> clif::Value {
        match *lane_values {
            LaneValues::Uniform(scalar) => scalar,
            LaneValues::Linear(first) => self.out.ins().iadd_imm_u(first, i64::from(lane)),
            LaneValues::Clamped(first, last) => {
                let index = self.lane(&LaneValues::Linear(first), ty, lane);
                self.out.ins().umin(index, last)
            }
            LaneValues::Varying(ref parts) if ty.is_wide() => parts[lane as usize],
            LaneValues::Varying(ref parts) => {
                let scalar = self.out.ins().extractlane(
                    parts[(lane / VECTOR_LANES) as usize],
                    (lane % VECTOR_LANES) as u8,
                );
                if ty == Ty::Bool {
                    self.out.ins().icmp_imm_u(clif::condcodes::IntCC::NotEqual, scalar, 0)
                } else {
                    scalar
                }
            }
        }
    }

    /// Emits `each` once for every lane, active or not, and gathers the results.
    pub(super) fn gather(
        &mut self,
        ty: Ty,
        mut each: impl FnMut(&mut Self, u32) -> clif::Value,
    ) -> Registers {
        let mut parts = Registers::new();
        for lane in 0..self.lanes {
            let mut scalar = each(self, lane);
            if ty == Ty::Bool {
                scalar = self.out.ins().bmask(types::I32, scalar);
            }
            match parts.last_mut() {
                _ if ty.is_wide() => parts.push(scalar),
                Some(part) if lane % VECTOR_LANES != 0 => {
                    *part = self.out.ins().insertlane(*part, scalar, (lane % VECTOR_LANES) as u8)
                }
                _ => parts.push(self.out.ins().scalar_to_vector(part_type(ty), scalar)),
            }
        }
        parts
    }

    /// A mask with a bit for each lane in which a `Bool` is true.
    pub(super) fn bits(&mut self, lane_values: &LaneValues) -> clif::Value {
        let (parts, none) = (self.parts(lane_values, Ty::Bool), self.int(0));
        (0..).zip(parts).fold(none, |all, (at, part)| {
            let bits = self.out.ins().vhigh_bits(types::I32, part);
            let bits = self.out.ins().ishl_imm_u(bits, i64::from(at * VECTOR_LANES));
            self.out.ins().bor(all, bits)
        })
    }

    /// Selects between two scalars or two vectors. `condition` is a `Bool` in the same form.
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

    /// Returns `new` in the active lanes, and the result of `old` in the others.
    pub(super) fn blend(
        &mut self,
        new: Registers,
        ty: Ty,
        old: impl FnOnce(&mut Self) -> Registers,
    ) -> Registers {
        if self.is_full {
            return new;
        }
        let (mask, old) = (self.active(), old(self));
        let conditions: Registers = if ty.is_wide() {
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

    /// Loads the values of all lanes, which are adjacent in memory from `offset` on.
    pub(super) fn load_parts(
        &mut self,
        ty: Ty,
        flags: MemFlagsData,
        base: clif::Value,
        offset: usize,
    ) -> Registers {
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
            self.out.ins().store(NO_TRAP, part, base, offset as i32 + (at * bytes) as i32);
        }
    }

    /// The address, as a base and an offset, of a lane's cell in a spill row. The lane is known
    /// only at run time.
    pub(super) fn cell_of_row(
        &mut self,
        row: usize,
        ty: Ty,
        lane: clif::Value,
    ) -> (clif::Value, i32) {
        let lane = self.out.ins().uextend(types::I64, lane);
        let offset = self.out.ins().imul_imm_u(lane, i64::from(scalar_type(ty).bytes()));
        (self.out.ins().iadd(self.scratch, offset), (row * SPILL_ROW_BYTES) as i32)
    }

    /// Emits a loop over the active lanes, in order. `each` is given the lane's operands, none of
    /// which is a `Bool`. Its results are left in the last spill row.
    pub(super) fn for_active(
        &mut self,
        operands: &[(LaneValues, Ty)],
        each: impl FnOnce(&mut Self, &[clif::Value]) -> Option<(clif::Value, Ty)>,
    ) {
        for (row, (lane_values, ty)) in operands.iter().enumerate() {
            let parts = self.parts(lane_values, *ty);
            self.store_parts(&parts, self.scratch, row * SPILL_ROW_BYTES);
        }
        let zero = self.int(0);
        let zeros = self.out.ins().splat(types::I32X4, zero);
        self.store_parts(&[zeros; 4], self.scratch, (SPILL_ROWS - 1) * SPILL_ROW_BYTES);
        let (body, end, mask) = (self.out.create_block(), self.out.create_block(), self.active());
        let left = self.out.append_block_param(body, types::I32);
        self.out.ins().brif(mask, body, &[mask.into()], end, &[]);
        self.out.switch_to_block(body);
        let lane = self.out.ins().ctz(left);
        let scalars: Registers = operands
            .iter()
            .enumerate()
            .map(|(row, &(_, ty))| {
                let (base, offset) = self.cell_of_row(row, ty, lane);
                self.out.ins().load(scalar_type(ty), NO_TRAP, base, offset)
            })
            .collect();
        if let Some((result, ty)) = each(self, &scalars) {
            let (base, offset) = self.cell_of_row(SPILL_ROWS - 1, ty, lane);
            self.out.ins().store(NO_TRAP, result, base, offset);
        }
        let less = self.out.ins().iadd_imm_s(left, -1);
        let left = self.out.ins().band(left, less);
        self.out.ins().brif(left, body, &[left.into()], end, &[]);
        self.out.switch_to_block(end);
    }

    pub(super) fn results(&mut self, ty: Ty) -> Registers {
        self.load_parts(ty, NO_TRAP, self.scratch, (SPILL_ROWS - 1) * SPILL_ROW_BYTES)
    }

    /// Runs `usual` if `test` is true or absent, and otherwise `rare`, and returns the result of
    /// the one that ran.
    pub(super) fn fast_or_slow(
        &mut self,
        test: Option<clif::Value>,
        usual: impl FnOnce(&mut Self) -> Registers,
        rare: impl FnOnce(&mut Self) -> Registers,
    ) -> Registers {
        let Some(test) = test else { return usual(self) };
        let [first, second, end] = [(); 3].map(|()| self.out.create_block());
        self.out.ins().brif(test, first, &[], second, &[]);
        self.out.set_cold_block(second);
        let finish = |this: &mut Self, parts: &Registers| {
            this.out.ins().jump(
                end,
                &parts.iter().map(|&part| clif::BlockArg::from(part)).collect::<Vec<_>>(),
            );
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
            .map(|&part| self.out.append_block_param(end, self.out.func.dfg.value_type(part)))
            .collect()
    }
}
