//! Translates the statements that compute values, set variables and access memory, for `control`. A
//! value or variable that another function uses is kept at its place in scratch memory.

use cranelift_codegen::ir::{self as clif, InstBuilder, types};

use super::address::{Cells, Pointer};
use super::function::Translator;
use super::lanes::{Key, LaneValues, NO_TRAP, Registers, scalar_type};
use super::layout::{GROUP_ID, Place};
use super::shape::{Offsets, Shape};
use crate::ir::{Address, Atomic, Input, Op, Ordering, Stmt, Ty, Unary, Value, Var};

impl Translator<'_> {
    fn pointer(&mut self, place: Place) -> Pointer {
        let base = if place.is_in_frame { self.frame } else { self.batch.scratch };
        self.batch.displace((base, 0), place.offset as i64)
    }

    /// Loads a scalar of the header.
    fn argument(&mut self, ty: clif::Type, offset: usize) -> clif::Value {
        let scratch = self.batch.scratch;
        self.batch.out.ins().load(ty, NO_TRAP, scratch, offset as i32)
    }

    fn input(&mut self, input: Input) -> LaneValues {
        let lanes = Offsets::steps(self.batch.lanes, 1);
        let offset = match input {
            Input::Item(_) => return LaneValues::affine(self.first_item, lanes),
            Input::Lane => return LaneValues::affine(self.batch.int(0), lanes),
            Input::Group(axis) => GROUP_ID + 4 * axis,
            Input::Word(word) => self.plan.layout.words + 4 * word,
            _ => unreachable!("the profile has no {input:?}"),
        };
        LaneValues::Uniform(self.argument(types::I32, offset))
    }

    /// The registers in which a value of this shape is kept.
    pub(super) fn registers(&mut self, lanes: &LaneValues, ty: Ty, shape: Shape) -> Registers {
        match shape {
            Shape::Affine(_) => lanes.as_affine().map(|(first, _)| first).into_iter().collect(),
            Shape::Varying => self.batch.parts(lanes, ty),
        }
    }

    fn of_registers(registers: Registers, shape: Shape) -> LaneValues {
        match shape {
            Shape::Affine(affine) => LaneValues::affine(registers[0], affine.offsets),
            Shape::Varying => LaneValues::Varying(registers),
        }
    }

    pub(super) fn load_place(&mut self, place: Place, ty: Ty, shape: Shape) -> Registers {
        let (base, offset) = self.pointer(place);
        match shape {
            Shape::Affine(_) => Registers::from_elem(
                self.batch.out.ins().load(scalar_type(ty), NO_TRAP, base, offset),
                1,
            ),
            Shape::Varying => self.batch.load_parts(ty, base, offset),
        }
    }

    pub(super) fn store_place(&mut self, place: Place, registers: &[clif::Value]) {
        let (base, offset) = self.pointer(place);
        self.batch.store_parts(registers, base, offset);
    }

    pub(super) fn lane_values(&mut self, value: Value) -> LaneValues {
        let (ty, id) = match value {
            Value::Constant(ty, bits) => return LaneValues::Uniform(self.batch.constant(ty, bits)),
            Value::Computed(ty, id) => (ty, id),
        };
        if let Some(known) = self.values.get(&id) {
            return known.clone();
        }
        if let Some(op) = self.plan.layout.recomputed.get(&id) {
            return self.operation(value, op).expect("only an atomic operation has no result");
        }
        let place = self.plan.layout.values[id].expect("a value of another function has a place");
        let (shape, (base, offset)) = (self.plan.shapes.of(value), self.pointer(place));
        let registers = match shape {
            Shape::Affine(_) => {
                let load = |batch: &mut super::lanes::Batch<'_>| {
                    batch.out.ins().load(scalar_type(ty), NO_TRAP, base, offset)
                };
                Registers::from_elem(self.batch.cached(Key::Load(base, offset), load), 1)
            }
            Shape::Varying => self.batch.load_parts(ty, base, offset),
        };
        Self::of_registers(registers, shape)
    }

    pub(super) fn define(&mut self, value: Value, op: &Op) {
        let (Value::Computed(ty, id), shape) = (value, self.plan.shapes.of(value)) else { return };
        let Some(mut lanes) = self.operation(value, op) else { return };
        // Within one function a value could stay simpler than its shape, but its users rely on it.
        if shape == Shape::Varying && lanes.as_affine().is_some() {
            lanes = LaneValues::Varying(self.batch.parts(&lanes, ty));
        }
        if let Some(place) = self.plan.layout.values[id] {
            let registers = self.registers(&lanes, ty, shape);
            self.store_place(place, &registers);
        }
        self.values.insert(id, lanes);
    }

    /// Declares the registers of a variable, and gives them these values.
    pub(super) fn declare(&mut self, var: Var, registers: &[clif::Value]) {
        let declare = |&register| {
            let variable = self.batch.out.declare_var(self.batch.type_of(register));
            self.batch.out.def_var(variable, register);
            variable
        };
        let variables = registers.iter().map(declare).collect();
        self.vars.insert(var.id, variables);
    }

    pub(super) fn get(&mut self, var: Var) -> Registers {
        match (self.vars.get(&var.id), self.plan.layout.vars[var.id]) {
            (Some(variables), _) => {
                variables.iter().map(|&own| self.batch.out.use_var(own)).collect()
            }
            (None, Some(place)) => self.load_place(place, var.ty, self.plan.shapes.of_var(var)),
            (None, None) => unreachable!("a variable that is read has registers or a place"),
        }
    }

    pub(super) fn set(&mut self, statement: &Stmt, var: Var, value: Value) {
        let place = self.plan.layout.vars[var.id];
        if place.is_none() && !self.vars.contains_key(&var.id) {
            // Nothing reads it.
            return;
        }
        let new = self.lane_values(value);
        let mut new = self.registers(&new, var.ty, self.plan.shapes.of_var(var));
        if !self.batch.is_full && self.plan.shapes.blends(statement) {
            let old = self.get(var);
            new = self.batch.blend(var.ty, &new, &old);
        }
        match (self.vars.get(&var.id), place) {
            (Some(variables), _) => {
                variables.iter().zip(new).for_each(|(&own, new)| self.batch.out.def_var(own, new));
            }
            (None, place) => place.into_iter().for_each(|place| self.store_place(place, &new)),
        }
    }

    pub(super) fn cells(&mut self, at: &Address, ty: Ty) -> Cells {
        let memory =
            self.plan.layout.memories[at.memory].expect("a memory that is accessed has a place");
        let is_scratch = !self.plan.program.kernel.memories[at.memory].is_buffer();
        let start = match is_scratch {
            true => self.pointer(memory.place),
            false => (self.buffer_address(at.memory, memory.place.offset), 0),
        };
        let hint = |&(index, _): &(Value, u32)| self.plan.shapes.may_be_consecutive(index);
        let may_be_consecutive = at.indices.iter().any(hint);
        let mut cells = Cells {
            start: self.batch.displace(start, i64::from(at.offset) * i64::from(memory.scale)),
            indices: Default::default(),
            lane_stride: memory.lane_stride,
            guard: at.guard.map(|guard| self.lane_values(guard)),
            ty,
            bytes: at.bytes,
            is_scratch,
            is_atomic: !is_scratch && at.ordering == Ordering::Atomic,
            may_be_consecutive,
        };
        for &(index, stride) in &at.indices {
            let index = self.lane_values(index);
            self.batch.add_index(&mut cells, index, stride * memory.scale);
        }
        cells
    }

    fn buffer_address(&mut self, memory: usize, offset: usize) -> clif::Value {
        let key = Key::Buffer(memory, self.batch.out.current_block());
        self.batch.cached(key, |batch| {
            batch.out.ins().load(types::I64, NO_TRAP, batch.scratch, offset as i32)
        })
    }

    /// The first lane of a value that is uniform or affine.
    fn scalar(&mut self, value: Value) -> clif::Value {
        self.lane_values(value).as_affine().expect("an affine value has affine operands").0
    }

    /// Returns the result, unless the operation is an atomic one whose result nothing reads.
    fn operation(&mut self, result: Value, op: &Op) -> Option<LaneValues> {
        let ty = result.ty();
        Some(match (op, self.plan.shapes.of(result)) {
            (&Op::Binary(op, a, b), Shape::Affine(affine)) => {
                let [left, right] = [a, b].map(|operand| self.scalar(operand));
                LaneValues::affine(self.batch.combine(op, a.ty(), left, right), affine.offsets)
            }
            (&Op::Select(condition, a, b), Shape::Affine(affine)) => {
                let [condition, a, b] = [condition, a, b].map(|operand| self.scalar(operand));
                LaneValues::affine(self.batch.select(condition, a, b), affine.offsets)
            }
            (&Op::Input(input), _) => self.input(input),
            (&Op::Get(var), shape) => Self::of_registers(self.get(var), shape),
            (&Op::Unary(op, x), _) => {
                let operand = self.lane_values(x);
                self.batch.unary(op, ty, &operand, x.ty())
            }
            (&Op::Binary(op, a, b), _) => {
                let operands = [a, b].map(|operand| self.lane_values(operand));
                self.batch.binary(op, ty, operands.each_ref(), [a.ty(), b.ty()])
            }
            (&(Op::Select(a, b, c) | Op::Fma(a, b, c) | Op::Dot4(a, b, c)), _) => {
                let operands = [a, b, c].map(|operand| self.lane_values(operand));
                match op {
                    Op::Select(..) => self.batch.choose(ty, operands.each_ref()),
                    Op::Fma(..) => self.batch.fma(ty, operands.each_ref()),
                    _ => self.batch.dot4(ty, operands.each_ref()),
                }
            }
            (Op::Construct(words), _) => {
                let words: Vec<_> = words.iter().map(|&word| self.lane_values(word)).collect();
                self.batch.construct(&words)
            }
            (&Op::Extract(vector, index), _) => {
                let vector = self.lane_values(vector);
                self.batch.extract(&vector, index as u8)
            }
            (&Op::Shuffle(value, lane), _) => {
                let [value, lane] = [value, lane].map(|operand| self.lane_values(operand));
                self.batch.read_lane(&value, &lane)
            }
            (&Op::Ballot(condition, 0), _) => {
                let condition = self.lane_values(condition);
                let bits = self.batch.bits(&condition);
                LaneValues::Uniform(self.batch.within_active(bits))
            }
            (Op::Ballot(..), _) => LaneValues::Uniform(self.batch.int(0)),
            (Op::Load(at), _) => {
                let cells = self.cells(at, ty);
                self.batch.load(&cells)
            }
            (&Op::Atomic(kind, ref at, value), _) => {
                let bits = if ty == Ty::F32 { Ty::U32 } else { ty };
                let (cells, value) = (self.cells(at, bits), self.lane_values(value));
                let value = self.batch.unary(Unary::Bitcast, bits, &value, ty);
                let expected = match kind {
                    Atomic::Compare(expected) => Some(self.lane_values(expected)),
                    _ => None,
                };
                let values: Vec<_> = [&value].into_iter().chain(&expected).collect();
                let old =
                    self.batch.atomic(kind, &cells, &values, self.plan.shapes.is_read(result))?;
                self.batch.unary(Unary::Bitcast, ty, &old, bits)
            }
            (Op::Collective(..) | Op::Matrix(_), _) => unreachable!("the profile has no {op:?}"),
        })
    }
}
