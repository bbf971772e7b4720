//! How a batch's values are held in registers, and conversions between those forms. The rest of the
//! translation builds on these. Cranelift's own optimiser is off, as it would undo the interleaving
//! of a batch's vectors, so conversions that recur are cached here.

use std::collections::HashMap;
use std::rc::Rc;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{
    self as clif, Endianness, InstBuilder, InstructionData, MemFlagsData, Opcode, Type, types,
};
use cranelift_frontend::{FunctionBuilder, Variable};
use smallvec::SmallVec;

use super::VECTOR_LANES;
use super::mask::Condition;
use super::shape::Offsets;
use crate::ir::Ty;

/// The registers of one value: vectors for a 32-bit type, an `F64`, or a `Bool`, which is 32 ones or
/// zeros. Any other type has a register for each lane.
pub(super) type Registers = SmallVec<[clif::Value; 4]>;

/// The value that one IR value has in each lane of a batch.
#[derive(Clone)]
pub(super) enum LaneValues {
    /// One register for all lanes.
    Uniform(clif::Value),
    /// A 32-bit integer plus a constant in each lane.
    Affine(clif::Value, Offsets),
    /// An unrelated value in each lane.
    Varying(Registers),
    /// A `Bool` that is computed where it is used, if a scalar test cannot stand in for it.
    Lazy(Rc<Condition>),
}

impl LaneValues {
    pub(super) fn affine(first: clif::Value, offsets: Offsets) -> Self {
        if offsets.are_zero() { Self::Uniform(first) } else { Self::Affine(first, offsets) }
    }

    pub(super) fn as_affine(&self) -> Option<(clif::Value, Offsets)> {
        match *self {
            Self::Uniform(first) => Some((first, Offsets::default())),
            Self::Affine(first, offsets) => Some((first, offsets)),
            _ => None,
        }
    }
}

/// A constant stays in a register for at most this many instructions, and is then loaded again.
const CONSTANT_LIFE: usize = 256;

/// Flags for memory that is known to be accessible. It need not be aligned for a vector.
pub(super) const NO_TRAP: MemFlagsData = MemFlagsData::new().with_notrap();

/// The type of one lane's value. A `U32x2` is in the low half of a vector.
pub(super) fn scalar_type(ty: Ty) -> Type {
    match ty {
        Ty::Bool => types::I8,
        Ty::U32 | Ty::I32 => types::I32,
        Ty::U64 | Ty::I64 => types::I64,
        Ty::F32 => types::F32,
        Ty::F64 => types::F64,
        Ty::U32x2 | Ty::U32x4 => types::I32X4,
        Ty::F16 | Ty::F16x2 | Ty::Matrix(_) => unreachable!("the profile has no {ty:?}"),
    }
}

/// Names a computation whose result can be used again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Splat(clif::Value),
    /// A constant vector, and the stretch of code that uses it.
    Constant(Type, [u32; 4], usize),
    Shuffle([clif::Value; 2], [u8; 4]),
    /// A scalar that this function does not change, at an offset from an address.
    Load(clif::Value, i32),
    /// An address, plus an index times a stride.
    Address(clif::Value, clif::Value, u32),
    /// A vector with the sign of each lane flipped.
    Flipped(clif::Value),
    /// The low or high 64 bits of a vector.
    Half(clif::Value, u8),
    /// One vector of a mask of lanes.
    Mask(clif::Value, u32),
    /// The bytes of a vector as 16-bit integers: whether signed, and whether the odd ones.
    Bytes(clif::Value, bool, bool),
    /// The reciprocal of a divisor, and whether that is signed.
    Reciprocal(clif::Value, bool),
    /// A buffer's address, which takes a register only within one block.
    Buffer(usize, Option<clif::Block>),
}

/// The function that is being built, at a point where some lanes of one batch are active.
pub(super) struct Batch<'a> {
    pub(super) out: FunctionBuilder<'a>,
    pub(super) lanes: u32,
    /// A bit for each active lane. It is never zero where memory is accessed.
    pub(super) mask: Variable,
    /// Whether all lanes are known to be active.
    pub(super) is_full: bool,
    /// Whether this code is rarely run, and so is placed after the rest.
    pub(super) is_cold: bool,
    pub(super) scratch: clif::Value,
    /// Results that were computed on every path to this point, and their keys in order.
    cache: HashMap<Key, clif::Value>,
    keys: Vec<Key>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(mut out: FunctionBuilder<'a>, lanes: u32, scratch: clif::Value) -> Self {
        let (mask, cache) = (out.declare_var(types::I32), HashMap::new());
        Self { out, lanes, mask, is_full: false, is_cold: false, scratch, cache, keys: Vec::new() }
    }

    pub(super) fn cached(
        &mut self,
        key: Key,
        compute: impl FnOnce(&mut Self) -> clif::Value,
    ) -> clif::Value {
        self.cache.get(&key).copied().unwrap_or_else(|| {
            let result = compute(self);
            self.cache.insert(key, result);
            self.keys.push(key);
            result
        })
    }

    /// Starts code that not every path runs. `forget` ends it.
    pub(super) fn checkpoint(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn forget(&mut self, checkpoint: usize) {
        self.keys.drain(checkpoint..).for_each(|key| _ = self.cache.remove(&key));
    }

    pub(super) fn type_of(&self, value: clif::Value) -> Type {
        self.out.func.dfg.value_type(value)
    }

    /// The instruction that computes a value, if it is no block's parameter.
    pub(super) fn source(&self, value: clif::Value) -> Option<InstructionData> {
        let dfg = &self.out.func.dfg;
        dfg.value_def(value).inst().map(|inst| dfg.insts[inst])
    }

    /// The bits of a scalar constant.
    pub(super) fn bits_of(&self, value: clif::Value) -> Option<u64> {
        match self.source(value)? {
            InstructionData::UnaryImm { imm, .. } => Some(imm.bits().cast_unsigned()),
            InstructionData::UnaryIeee32 { imm, .. } => Some(imm.bits().into()),
            InstructionData::UnaryIeee64 { imm, .. } => Some(imm.bits()),
            _ => None,
        }
    }

    pub(super) fn int(&mut self, number: u32) -> clif::Value {
        self.out.ins().iconst(types::I32, i64::from(number))
    }

    pub(super) fn constant(&mut self, ty: Ty, bits: u64) -> clif::Value {
        match ty {
            Ty::F32 => self.out.ins().f32const(Ieee32::with_bits(bits as u32)),
            Ty::F64 => self.out.ins().f64const(Ieee64::with_bits(bits)),
            Ty::U32x2 | Ty::U32x4 => self.vector(types::I32X4, [0; 4]),
            _ => self.out.ins().iconst(scalar_type(ty), bits.cast_signed()),
        }
    }

    pub(super) fn vector(&mut self, ty: Type, words: [u32; 4]) -> clif::Value {
        let stretch = self.out.func.dfg.num_insts() / CONSTANT_LIFE;
        self.cached(Key::Constant(ty, words, stretch), |this| {
            let bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
            let constant = this.out.func.dfg.constants.insert(bytes.into());
            this.out.ins().vconst(ty, constant)
        })
    }

    /// A constant with these bits in each lane of a 32-bit scalar or vector type.
    pub(super) fn filled(&mut self, ty: Type, bits: u32) -> clif::Value {
        match ty {
            types::I32 => self.int(bits),
            types::F32 => self.constant(Ty::F32, bits.into()),
            _ => self.vector(ty, [bits; 4]),
        }
    }

    pub(super) fn bitcast(&mut self, ty: Type, value: clif::Value) -> clif::Value {
        match self.source(value) {
            _ if self.type_of(value) == ty => value,
            Some(InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. }) => {
                self.bitcast(ty, arg)
            }
            _ => {
                let flags = MemFlagsData::new().with_endianness(Endianness::Little);
                self.out.ins().bitcast(ty, flags, value)
            }
        }
    }

    /// Picks four of the eight words of two vectors.
    pub(super) fn shuffle(&mut self, vectors: [clif::Value; 2], words: [u8; 4]) -> clif::Value {
        self.cached(Key::Shuffle(vectors, words), |this| {
            let bytes: Vec<_> = words.into_iter().flat_map(|word| 4 * word..4 * word + 4).collect();
            let pattern = this.out.func.dfg.immediates.push(bytes.into());
            let [a, b] = vectors.map(|vector| this.bitcast(types::I8X16, vector));
            let picked = this.out.ins().shuffle(a, b, pattern);
            this.bitcast(types::I32X4, picked)
        })
    }

    /// A vector with a 32-bit scalar or an `F64` in each lane.
    pub(super) fn splat(&mut self, scalar: clif::Value) -> clif::Value {
        let ty = match self.type_of(scalar) {
            types::F64 => types::F64X2,
            types::F32 => types::F32X4,
            _ => types::I32X4,
        };
        if let Some(bits) = self.bits_of(scalar) {
            let [low, high] =
                [bits, if ty == types::F64X2 { bits >> 32 } else { bits }].map(|bits| bits as u32);
            return self.vector(ty, [low, high, low, high]);
        }
        let vector = match self.source(scalar).filter(|_| ty != types::F64X2) {
            Some(InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. }) => {
                self.splat(arg)
            }
            Some(InstructionData::BinaryImm8 { opcode: Opcode::Extractlane, arg, imm }) => {
                self.shuffle([arg; 2], [imm; 4])
            }
            _ => self.cached(Key::Splat(scalar), |this| this.out.ins().splat(ty, scalar)),
        };
        self.bitcast(ty, vector)
    }

    /// The number of lanes in each register of a varying value of this type.
    pub(super) fn part_lanes(&self, ty: Ty) -> u32 {
        match ty {
            _ if self.lanes == 1 => 1,
            Ty::F64 => VECTOR_LANES / 2,
            _ if ty.bits() > 32 => 1,
            _ => VECTOR_LANES,
        }
    }

    pub(super) fn is_by_lane(&self, ty: Ty) -> bool {
        self.part_lanes(ty) == 1
    }

    pub(super) fn part_type(&self, ty: Ty) -> Type {
        match ty {
            _ if self.is_by_lane(ty) => scalar_type(ty),
            Ty::F32 => types::F32X4,
            Ty::F64 => types::F64X2,
            _ => types::I32X4,
        }
    }

    pub(super) fn part_count(&self, ty: Ty) -> u32 {
        self.lanes / self.part_lanes(ty)
    }

    /// The value that has these registers. In a batch of one lane, every value is uniform.
    pub(super) fn varying(&self, parts: Registers) -> LaneValues {
        if self.lanes == 1 { LaneValues::Uniform(parts[0]) } else { LaneValues::Varying(parts) }
    }

    pub(super) fn parts(&mut self, lane_values: &LaneValues, ty: Ty) -> Registers {
        match *lane_values {
            LaneValues::Varying(ref parts) => parts.clone(),
            LaneValues::Lazy(ref condition) => self.evaluate(condition),
            LaneValues::Uniform(mut part) => {
                if !self.is_by_lane(ty) {
                    if ty == Ty::Bool {
                        part = self.out.ins().bmask(types::I32, part);
                    }
                    part = self.splat(part);
                }
                Registers::from_elem(part, self.part_count(ty) as usize)
            }
            LaneValues::Affine(first, offsets) => {
                let first = self.splat(first);
                let offsets = offsets.0[..self.lanes as usize].as_chunks().0.iter();
                let part = |&offsets| {
                    let offsets = self.vector(types::I32X4, offsets);
                    self.out.ins().iadd(first, offsets)
                };
                offsets.map(part).collect()
            }
        }
    }

    pub(super) fn lane(&mut self, lane_values: &LaneValues, ty: Ty, lane: u32) -> clif::Value {
        match *lane_values {
            LaneValues::Uniform(scalar) => scalar,
            LaneValues::Affine(first, offsets) => {
                self.out.ins().iadd_imm_u(first, i64::from(offsets.0[lane as usize]))
            }
            LaneValues::Lazy(_) => {
                let parts = LaneValues::Varying(self.parts(lane_values, ty));
                self.lane(&parts, ty, lane)
            }
            LaneValues::Varying(ref parts) if self.is_by_lane(ty) => parts[lane as usize],
            LaneValues::Varying(ref parts) => {
                let width = self.part_lanes(ty);
                let scalar = self
                    .out
                    .ins()
                    .extractlane(parts[(lane / width) as usize], (lane % width) as u8);
                match ty {
                    Ty::Bool => self.out.ins().icmp_imm_u(IntCC::NotEqual, scalar, 0),
                    _ => scalar,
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
        let (mut parts, part_type, width) =
            (Registers::new(), self.part_type(ty), self.part_lanes(ty));
        for lane in 0..self.lanes {
            let mut scalar = each(self, lane);
            if ty == Ty::Bool && !self.is_by_lane(ty) {
                scalar = self.out.ins().bmask(types::I32, scalar);
            }
            match parts.last_mut() {
                _ if self.is_by_lane(ty) => parts.push(scalar),
                Some(part) if lane % width != 0 => {
                    *part = self.out.ins().insertlane(*part, scalar, (lane % width) as u8)
                }
                _ => parts.push(self.out.ins().scalar_to_vector(part_type, scalar)),
            }
        }
        parts
    }

    /// Gives each lane of a `Bool` 64 bits, to go with the vectors of an `F64`.
    pub(super) fn widen_bools(&mut self, parts: &[clif::Value]) -> Registers {
        let halves = parts.iter().flat_map(|&part| [(part, [0, 0, 1, 1]), (part, [2, 2, 3, 3])]);
        halves.map(|(part, words)| self.shuffle([part; 2], words)).collect()
    }

    pub(super) fn narrow_bools(&mut self, parts: &[clif::Value]) -> Registers {
        parts.as_chunks().0.iter().map(|&pair| self.shuffle(pair, [0, 2, 4, 6])).collect()
    }

    /// The vector of the words with this index in four vectors: one row of their transpose.
    pub(super) fn column(&mut self, rows: [clif::Value; 4], index: u8) -> clif::Value {
        let pairs = if index < 2 { [0, 4, 1, 5] } else { [2, 6, 3, 7] };
        let halves = [[rows[0], rows[1]], [rows[2], rows[3]]].map(|two| self.shuffle(two, pairs));
        self.shuffle(halves, if index.is_multiple_of(2) { [0, 1, 4, 5] } else { [2, 3, 6, 7] })
    }

    /// Loads the registers of a varying value, which are adjacent in memory.
    pub(super) fn load_parts(&mut self, ty: Ty, base: clif::Value, offset: i32) -> Registers {
        let part = self.part_type(ty);
        let offsets = (offset..).step_by(part.bytes() as usize).take(self.part_count(ty) as usize);
        offsets.map(|offset| self.out.ins().load(part, NO_TRAP, base, offset)).collect()
    }

    pub(super) fn store_parts(&mut self, parts: &[clif::Value], base: clif::Value, offset: i32) {
        for (at, &part) in (0..).zip(parts) {
            let bytes = self.type_of(part).bytes().cast_signed();
            self.out.ins().store(NO_TRAP, part, base, offset + at * bytes);
        }
    }
}
