//! The addresses of a batch's cells, for `memory`. Only an active lane that passes its guard is known
//! to have an address in bounds. So an access has a fast path, behind tests that all lanes do, and
//! otherwise loops over those that do.

use cranelift_codegen::ir::{self as clif, InstBuilder, InstructionData, Opcode, types};
use smallvec::SmallVec;

use super::lanes::{Batch, Key, LaneValues, NO_TRAP, Registers, scalar_type};
use super::layout::{MARGIN_BYTES, row};
use super::mask::Tests;
use super::shape::Offsets;
use super::{MAX_LANES, VECTOR_LANES};
use crate::ir::Ty;

/// Constants up to this size can be moved between an index and an instruction's displacement.
const MAX_DISPLACEMENT: i64 = 1 << 28;
/// The spill row that takes the results of a loop over the lanes.
const RESULT_ROW: usize = 4;

/// An address as a register and a displacement.
pub(super) type Pointer = (clif::Value, i32);

/// An index that differs between lanes.
#[derive(Clone)]
pub(super) struct Index {
    pub(super) lanes: LaneValues,
    /// `U32`, or `U64` for a sum of several indices.
    pub(super) ty: Ty,
    pub(super) stride: u32,
}

/// The cells of one access: at `start`, plus each index times its stride, plus the lane's number
/// times `lane_stride`.
#[derive(Clone)]
pub(super) struct Cells {
    pub(super) start: Pointer,
    /// There are at most two.
    pub(super) indices: SmallVec<[Index; 2]>,
    pub(super) lane_stride: u32,
    pub(super) guard: Option<LaneValues>,
    pub(super) ty: Ty,
    pub(super) bytes: u32,
    /// Whether the cells are in scratch memory, which no other thread accesses.
    pub(super) is_scratch: bool,
    /// Whether each cell must be accessed by an instruction of its own.
    pub(super) is_atomic: bool,
    pub(super) may_be_consecutive: bool,
}

/// Cells whose distances from each other are constants.
pub(super) struct Pattern {
    /// The address of the first lane's cell.
    pub(super) first: Pointer,
    pub(super) distances: [i32; MAX_LANES as usize],
}

impl Cells {
    pub(super) fn is_uniform(&self) -> bool {
        self.indices.is_empty() && self.lane_stride == 0
    }
}

impl Pattern {
    pub(super) fn pointer(&self, lane: u32) -> Pointer {
        (self.first.0, self.first.1 + self.distances[lane as usize])
    }

    /// Whether each vector's lanes have adjacent cells of this size.
    pub(super) fn is_contiguous(&self, lanes: u32, vector_lanes: u32, bytes: u32) -> bool {
        let vectors = self.distances[..lanes as usize].chunks(vector_lanes as usize);
        vectors
            .flat_map(|vector| vector.windows(2))
            .all(|two| two[1] - two[0] == bytes.cast_signed())
    }

    /// Whether every cell is in scratch memory's margin if one is in bounds.
    pub(super) fn is_compact(&self) -> bool {
        Offsets(self.distances.map(i32::cast_unsigned)).range().1 as usize + 16 <= MARGIN_BYTES
    }
}

impl Batch<'_> {
    /// Adds a `U32` or `U64` index times a stride to an address.
    pub(super) fn advance(
        &mut self,
        base: clif::Value,
        mut index: clif::Value,
        stride: u32,
    ) -> clif::Value {
        if self.type_of(index) != types::I64 {
            index = self.out.ins().uextend(types::I64, index);
        }
        let offset = match stride {
            1 => index,
            _ if stride.is_power_of_two() => {
                self.out.ins().ishl_imm_u(index, i64::from(stride.ilog2()))
            }
            _ => self.out.ins().imul_imm_u(index, i64::from(stride)),
        };
        self.out.ins().iadd(base, offset)
    }

    pub(super) fn displace(&mut self, (base, displacement): Pointer, bytes: i64) -> Pointer {
        match i64::from(displacement) + bytes {
            sum if sum.abs() < MAX_DISPLACEMENT => (base, sum as i32),
            sum => (self.out.ins().iadd_imm_s(base, sum), 0),
        }
    }

    /// Adds a scalar index to an address. In scratch memory, which is small, an index that is near
    /// one in bounds is the same as a signed number. So its constant term can be a displacement,
    /// and accesses that differ only in that share a register.
    fn index_once(
        &mut self,
        mut at: Pointer,
        mut index: clif::Value,
        stride: u32,
        is_scratch: bool,
    ) -> Pointer {
        if is_scratch
            && let Some(InstructionData::Binary { opcode: Opcode::Iadd, args }) = self.source(index)
            && let Some(term) = self.bits_of(args[1]).map(|bits| i64::from(bits as i32))
            && (term * i64::from(stride)).abs() < MAX_DISPLACEMENT
        {
            (at, index) = (self.displace(at, term * i64::from(stride)), args[0]);
        }
        let address = self.cached(Key::Address(at.0, index, stride), |this| {
            let index = if is_scratch { this.out.ins().sextend(types::I64, index) } else { index };
            this.advance(at.0, index, stride)
        });
        (address, at.1)
    }

    pub(super) fn add_index(&mut self, cells: &mut Cells, lanes: LaneValues, stride: u32) {
        if let LaneValues::Uniform(index) = lanes {
            cells.start = self.index_once(cells.start, index, stride, cells.is_scratch);
            return;
        }
        if let [a, b] = &cells.indices[..] {
            let sums = self.gather(Ty::U64, |this, lane| {
                let zero = this.constant(Ty::U64, 0);
                [a, b].into_iter().fold(zero, |sum, index| {
                    let scalar = this.lane(&index.lanes, index.ty, lane);
                    this.advance(sum, scalar, index.stride)
                })
            });
            cells.indices.clear();
            cells.indices.push(Index { lanes: LaneValues::Varying(sums), ty: Ty::U64, stride: 1 });
        }
        cells.indices.push(Index { lanes, ty: Ty::U32, stride });
    }

    /// If all indices are affine, returns the cells' pattern, and adds the tests that it needs.
    pub(super) fn pattern(&mut self, cells: &Cells, tests: &mut Tests) -> Option<Pattern> {
        let mut distances = Offsets::steps(self.lanes, cells.lane_stride).0.map(i64::from);
        for index in &cells.indices {
            let steps = index.lanes.as_affine()?.1.0.map(|offset| i64::from(offset.cast_signed()));
            for (distance, step) in distances.iter_mut().zip(steps) {
                *distance += step * i64::from(index.stride);
                (distance.abs() < MAX_DISPLACEMENT).then_some(())?;
            }
        }
        let mut first = cells.start;
        for index in &cells.indices {
            let (scalar, offsets) = index.lanes.as_affine()?;
            first = self.index_once(first, scalar, index.stride, cells.is_scratch);
            // Consecutive indices that wrap include the greatest `U32`, which is never in bounds.
            if !cells.is_scratch && offsets != Offsets::steps(self.lanes, 1) {
                let [_, greatest] = self.extremes(Ty::U32, (scalar, offsets));
                tests.push(self.test_no_wrap(greatest));
            }
        }
        Some(Pattern { first, distances: distances.map(|distance| distance as i32) })
    }

    /// If the cells may turn out to be adjacent, returns them as such, with the tests that they are.
    pub(super) fn guess_consecutive(&mut self, cells: &Cells) -> Option<(Tests, Pattern)> {
        let ([index], true, 0) = (&cells.indices[..], cells.may_be_consecutive, cells.lane_stride)
        else {
            return None;
        };
        if index.stride != cells.bytes || cells.bytes > 4 || cells.is_atomic {
            return None;
        }
        let first = self.lane(&index.lanes, Ty::U32, 0);
        let lanes = LaneValues::Affine(first, Offsets::steps(self.lanes, 1));
        let equal =
            self.binary(crate::ir::Binary::Eq, Ty::Bool, [&index.lanes, &lanes], [Ty::U32; 2]);
        let (mut tests, mut guess) = (self.test_all(&equal, true), cells.clone());
        guess.indices[0].lanes = lanes;
        self.pattern(&guess, &mut tests).map(|pattern| (tests, pattern))
    }

    /// The address of one lane's cell. Indices leave their vectors two at a time.
    pub(super) fn pointer(&mut self, cells: &Cells, lane: u32) -> Pointer {
        let mut base = cells.start.0;
        for index in &cells.indices {
            let scalar = match &index.lanes {
                LaneValues::Varying(parts) if index.ty == Ty::U32 => {
                    let (part, half) =
                        (parts[(lane / VECTOR_LANES) as usize], (lane / 2 % 2) as u8);
                    let pair = self.cached(Key::Half(part, half), |this| {
                        let halves = this.bitcast(types::I64X2, part);
                        this.out.ins().extractlane(halves, half)
                    });
                    match lane % 2 {
                        0 => self.out.ins().ireduce(types::I32, pair),
                        _ => self.out.ins().ushr_imm_u(pair, 32),
                    }
                }
                lanes => self.lane(lanes, index.ty, lane),
            };
            base = self.advance(base, scalar, index.stride);
        }
        self.displace((base, cells.start.1), i64::from(lane * cells.lane_stride))
    }

    /// Emits a loop over the active lanes that pass the guard, in order. `each` is given the lane's
    /// address and its values. If it has results they are returned, with zeros in the other lanes.
    pub(super) fn for_each_cell(
        &mut self,
        cells: &Cells,
        values: &[&LaneValues],
        has_results: bool,
        each: impl FnOnce(&mut Self, Pointer, &[clif::Value]) -> Option<clif::Value>,
    ) -> Registers {
        let indices = cells.indices.iter().map(|index| (&index.lanes, index.ty));
        let operands: Vec<_> =
            indices.chain(values.iter().map(|&value| (value, cells.ty))).collect();
        if has_results {
            let zero = LaneValues::Uniform(self.constant(cells.ty, 0));
            let zeros = self.parts(&zero, cells.ty);
            self.store_parts(&zeros, self.scratch, row(RESULT_ROW));
        }
        let mask = match &cells.guard {
            Some(guard) => {
                let bits = self.bits(guard);
                self.within_active(bits)
            }
            None => self.active(),
        };
        let ([start, body, end], checkpoint) = ([(); 3].map(|()| self.block()), self.checkpoint());
        self.branch(mask, start, end);
        for (index, &(lanes, ty)) in operands.iter().enumerate() {
            let parts = self.parts(lanes, ty);
            self.store_parts(&parts, self.scratch, row(index));
        }

        let left = self.out.append_block_param(body, types::I32);
        self.out.ins().jump(body, &[mask.into()]);
        self.out.switch_to_block(body);
        let lane = self.out.ins().ctz(left);
        let in_rows =
            |this: &mut Self, ty| this.advance(this.scratch, lane, scalar_type(ty).bytes());
        let load = |(index, &(_, ty))| {
            let address = in_rows(self, ty);
            self.out.ins().load(scalar_type(ty), NO_TRAP, address, row(index))
        };
        let scalars: Registers = operands.iter().enumerate().map(load).collect();
        let (indices, values) = scalars.split_at(cells.indices.len());
        let terms = indices.iter().copied().zip(cells.indices.iter().map(|index| index.stride));
        let terms = terms.chain([(lane, cells.lane_stride)]).filter(|&(_, stride)| stride > 0);
        let base =
            terms.fold(cells.start.0, |base, (index, stride)| self.advance(base, index, stride));
        if let Some(result) = each(self, (base, cells.start.1), values).filter(|_| has_results) {
            let address = in_rows(self, cells.ty);
            self.out.ins().store(NO_TRAP, result, address, row(RESULT_ROW));
        }
        let less = self.out.ins().iadd_imm_s(left, -1);
        let left = self.out.ins().band(left, less);
        self.out.ins().brif(left, body, &[left.into()], end, &[]);
        self.out.seal_block(body);
        self.enter(end);
        self.forget(checkpoint);
        if has_results {
            self.load_parts(cells.ty, self.scratch, row(RESULT_ROW))
        } else {
            Registers::new()
        }
    }
}
