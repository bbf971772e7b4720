//! Generates SPIR-V 1.0 with the `Kernel` execution model, for the `level_zero` backend. That model
//! has no signed integer types, so the choice of opcode carries each sign.

use std::collections::HashMap;

use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Error, InsertPoint, Instruction, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel,
    FunctionControl, MemoryAccess, MemoryModel, MemorySemantics, Op as Code,
    OpenclStd100Op as Library, Scope, StorageClass, Word,
};

use super::steps::{self, Step};
use crate::ir::{Address, Atomic, Binary, Input, Kernel, Label, Op, Space, Ty, Unary, Value};

type Result<T = Word> = std::result::Result<T, Error>;

struct Printer<'a> {
    kernel: &'a Kernel,
    out: Builder,
    library: Word,
    values: HashMap<Value, Word>,
    vars: HashMap<usize, Word>,
    labels: HashMap<Label, Word>,
    /// A pointer to the first byte of each memory.
    memories: HashMap<usize, Word>,
    words: Vec<Word>,
    built_ins: Vec<(BuiltIn, Word)>,
}

fn class_of(space: &Space) -> StorageClass {
    match space {
        Space::Buffer { .. } => StorageClass::CrossWorkgroup,
        Space::Workgroup => StorageClass::Workgroup,
        Space::Private => StorageClass::Function,
        Space::Constant(_) => StorageClass::UniformConstant,
    }
}

/// Picks the choice for a float, for a signed integer, or for any other type.
fn by_kind<T>(ty: Ty, [float, signed, other]: [T; 3]) -> T {
    match ty {
        _ if ty.is_float() => float,
        _ if ty.is_signed() => signed,
        _ => other,
    }
}

impl Printer<'_> {
    fn ty(&mut self, ty: Ty) -> Word {
        match ty {
            Ty::Bool => self.out.type_bool(),
            _ if ty.is_float() => self.out.type_float(ty.bits(), None),
            _ => self.out.type_int(ty.bits(), 0),
        }
    }

    /// The SPIR-V id of a value, which is assigned at its first mention.
    fn id(&mut self, value: Value) -> Word {
        if let Some(&id) = self.values.get(&value) {
            return id;
        }
        let ty = self.ty(value.ty());
        let id = match value {
            Value::Computed(..) => self.out.id(),
            Value::Constant(Ty::Bool, 0) => self.out.constant_false(ty),
            Value::Constant(Ty::Bool, _) => self.out.constant_true(ty),
            Value::Constant(own, bits) if own.is_wide() => self.out.constant_bit64(ty, bits),
            Value::Constant(_, bits) => self.out.constant_bit32(ty, bits as u32),
        };
        *self.values.entry(value).or_insert(id)
    }

    fn word(&mut self, number: u32) -> Word {
        self.id(Value::Constant(Ty::U32, number.into()))
    }

    fn label(&mut self, label: Label) -> Word {
        *self.labels.entry(label).or_insert_with(|| self.out.id())
    }

    fn emit(&mut self, code: Code, ty: Word, operands: &[Word]) -> Result {
        let (id, operands) =
            (self.out.id(), operands.iter().copied().map(Operand::IdRef).collect());
        self.out.insert_into_block(
            InsertPoint::End,
            Instruction::new(code, Some(ty), Some(id), operands),
        )?;
        Ok(id)
    }

    fn call(&mut self, function: Library, ty: Word, operands: &[Word]) -> Result {
        self.out.ext_inst(
            ty,
            None,
            self.library,
            function as Word,
            operands.iter().copied().map(Operand::IdRef),
        )
    }

    /// Declares a variable at module scope. rspirv's builder would put it into the open block.
    fn global(&mut self, ty: Word, class: StorageClass, first: Option<Word>) -> Word {
        let (id, pointer) = (self.out.id(), self.out.type_pointer(None, class, ty));
        let operands =
            [Operand::StorageClass(class)].into_iter().chain(first.map(Operand::IdRef)).collect();
        let variable = Instruction::new(Code::Variable, Some(pointer), Some(id), operands);
        self.out.insert_types_global_values(InsertPoint::End, variable);
        id
    }

    fn built_in(&mut self, built_in: BuiltIn, axis: Option<usize>) -> Result {
        let (int, long) = (self.ty(Ty::U32), self.ty(Ty::U64));
        let ty = if axis.is_some() { self.out.type_vector(long, 3) } else { int };
        let known = self.built_ins.iter().find(|(own, _)| *own == built_in).map(|(_, id)| *id);
        let variable = known.unwrap_or_else(|| {
            let id = self.global(ty, StorageClass::Input, None);
            self.out.decorate(id, Decoration::BuiltIn, [Operand::BuiltIn(built_in)]);
            self.out.decorate(id, Decoration::Constant, []);
            self.built_ins.push((built_in, id));
            id
        });
        let value = self.emit(Code::Load, ty, &[variable])?;
        let Some(axis) = axis else { return Ok(value) };
        let component = self.out.composite_extract(long, None, value, [axis as u32])?;
        self.emit(Code::UConvert, int, &[component])
    }

    /// Returns a pointer to a cell, and the cell's type.
    fn pointer(&mut self, at: &Address, ty: Ty) -> Result<(Word, Word)> {
        let (class, long) = (class_of(&self.kernel.memories[at.memory].space), self.ty(Ty::U64));
        let mut offset = self.id(Value::Constant(Ty::U64, at.offset.into()));
        for &(index, stride) in &at.indices {
            let (index, stride) =
                (self.id(index), self.id(Value::Constant(Ty::U64, stride.into())));
            let index = self.emit(Code::UConvert, long, &[index])?;
            let step = self.emit(Code::IMul, long, &[index, stride])?;
            offset = self.emit(Code::IAdd, long, &[offset, step])?;
        }
        let (byte, cell) = (
            self.out.type_int(8, 0),
            if at.bytes < 4 { self.out.type_int(8 * at.bytes, 0) } else { self.ty(ty) },
        );
        let [to_byte, to_cell] =
            [byte, cell].map(|pointee| self.out.type_pointer(None, class, pointee));
        let first =
            self.emit(Code::InBoundsPtrAccessChain, to_byte, &[self.memories[&at.memory], offset])?;
        Ok((if cell == byte { first } else { self.emit(Code::Bitcast, to_cell, &[first])? }, cell))
    }

    fn unary(&mut self, op: Unary, to: Ty, operand: Value) -> Result {
        let (ty, from, x) = (self.ty(to), operand.ty(), self.id(operand));
        let function = match op {
            Unary::Abs => Library::fabs,
            Unary::Floor => Library::floor,
            Unary::Ceil => Library::ceil,
            Unary::Trunc => Library::trunc,
            Unary::Round => Library::rint,
            Unary::Sqrt => Library::sqrt,
            Unary::InverseSqrt => Library::rsqrt,
            Unary::Exp2 => Library::exp2,
            Unary::Log2 => Library::log2,
            Unary::Sin => Library::sin,
            Unary::Cos => Library::cos,
            Unary::CountOnes => Library::popcount,
            Unary::LeadingZeros => Library::clz,
            Unary::Bitcast if to.is_float() == from.is_float() => return Ok(x),
            Unary::Bitcast => return self.emit(Code::Bitcast, ty, &[x]),
            Unary::Not => {
                return self.emit(
                    if to == Ty::Bool { Code::LogicalNot } else { Code::Not },
                    ty,
                    &[x],
                );
            }
            Unary::Negate => return self.emit(Code::FNegate, ty, &[x]),
            Unary::Convert => {
                let from_float =
                    by_kind(to, [Code::FConvert, Code::ConvertFToS, Code::ConvertFToU]);
                let codes = match to.is_float() {
                    true => [from_float, Code::ConvertSToF, Code::ConvertUToF],
                    false => [from_float, Code::SConvert, Code::UConvert],
                };
                return self.emit(by_kind(from, codes), ty, &[x]);
            }
            Unary::ToHalf | Unary::FromHalf => unreachable!("the profile has no halves"),
        };
        self.call(function, ty, &[x])
    }

    fn binary(&mut self, op: Binary, to: Ty, a: Value, b: Value) -> Result {
        use Code::*;
        let (ty, own, operands) = (self.ty(to), a.ty(), [a, b].map(|operand| self.id(operand)));
        let logical = |code, bitwise| [if own == Ty::Bool { code } else { bitwise }; 3];
        let codes = match op {
            Binary::Add => [FAdd, IAdd, IAdd],
            Binary::Sub => [FSub, ISub, ISub],
            Binary::Mul => [FMul, IMul, IMul],
            Binary::Div => [FDiv, SDiv, UDiv],
            Binary::And => logical(LogicalAnd, BitwiseAnd),
            Binary::Or => logical(LogicalOr, BitwiseOr),
            Binary::Xor => logical(LogicalNotEqual, BitwiseXor),
            Binary::Shl => [ShiftLeftLogical; 3],
            Binary::Shr => [ShiftRightLogical, ShiftRightArithmetic, ShiftRightLogical],
            Binary::Eq => [FOrdEqual, IEqual, IEqual],
            Binary::Lt => [FOrdLessThan, SLessThan, ULessThan],
            Binary::Le => [FOrdLessThanEqual, SLessThanEqual, ULessThanEqual],
            Binary::Min => {
                return self.call(
                    by_kind(own, [Library::fmin, Library::s_min, Library::u_min]),
                    ty,
                    &operands,
                );
            }
            Binary::Max => {
                return self.call(
                    by_kind(own, [Library::fmax, Library::s_max, Library::u_max]),
                    ty,
                    &operands,
                );
            }
        };
        // Intel's translator requires both operands of a shift to have the same width.
        let right = if own.bits() == b.ty().bits() {
            operands[1]
        } else {
            self.emit(UConvert, ty, &[operands[1]])?
        };
        self.emit(by_kind(own, codes), ty, &[operands[0], right])
    }

    fn atomic(&mut self, kind: Atomic, at: &Address, value: Value) -> Result {
        let is_local = self.kernel.memories[at.memory].space == Space::Workgroup;
        let scope = self.word(if is_local { Scope::Workgroup } else { Scope::Device } as u32);
        let ((pointer, ty), relaxed, operand) =
            (self.pointer(at, value.ty())?, self.word(0), self.id(value));
        let signed = value.ty().is_signed();
        let code = match kind {
            Atomic::Add => Code::AtomicIAdd,
            Atomic::And => Code::AtomicAnd,
            Atomic::Or => Code::AtomicOr,
            Atomic::Xor => Code::AtomicXor,
            Atomic::Min if signed => Code::AtomicSMin,
            Atomic::Min => Code::AtomicUMin,
            Atomic::Max if signed => Code::AtomicSMax,
            Atomic::Max => Code::AtomicUMax,
            Atomic::Exchange => Code::AtomicExchange,
            Atomic::Compare(expected) => {
                let operands = [pointer, scope, relaxed, relaxed, operand, self.id(expected)];
                return self.emit(Code::AtomicCompareExchange, ty, &operands);
            }
        };
        self.emit(code, ty, &[pointer, scope, relaxed, operand])
    }

    fn operation(&mut self, to: Ty, op: &Op) -> Result {
        let ty = self.ty(to);
        match *op {
            Op::Unary(op, x) => self.unary(op, to, x),
            Op::Binary(op, a, b) => self.binary(op, to, a, b),
            Op::Select(condition, a, b) => {
                let operands = [condition, a, b].map(|operand| self.id(operand));
                self.emit(Code::Select, ty, &operands)
            }
            Op::Shuffle(value, lane) => {
                let operands = [value, lane].map(|operand| self.id(operand));
                self.emit(Code::SubgroupShuffleINTEL, ty, &operands)
            }
            Op::Get(var) => self.emit(Code::Load, ty, &[self.vars[&var.id]]),
            Op::Atomic(kind, ref at, value) => self.atomic(kind, at, value),
            Op::Input(Input::Word(word)) => Ok(self.words[word]),
            Op::Input(Input::Item(axis)) => self.built_in(BuiltIn::LocalInvocationId, Some(axis)),
            Op::Input(Input::Group(axis)) => self.built_in(BuiltIn::WorkgroupId, Some(axis)),
            Op::Input(Input::Groups(axis)) => self.built_in(BuiltIn::NumWorkgroups, Some(axis)),
            Op::Input(Input::Lane) => self.built_in(BuiltIn::SubgroupLocalInvocationId, None),
            Op::Input(Input::Subgroup) => self.built_in(BuiltIn::SubgroupId, None),
            Op::Input(Input::Subgroups) => self.built_in(BuiltIn::NumSubgroups, None),
            Op::Input(Input::SubgroupSize) => self.built_in(BuiltIn::SubgroupMaxSize, None),
            Op::Input(Input::Lanes) => self.built_in(BuiltIn::SubgroupSize, None),
            Op::Load(_) => unreachable!("a load is a step of its own"),
        }
    }

    fn access(&mut self, first: &Address, values: &[Value], stores: bool) -> Result<()> {
        for (at, &value) in (0..).zip(values) {
            let at = Address { offset: first.offset + 4 * at, ..first.clone() };
            let ((pointer, cell), ty) = (self.pointer(&at, value.ty())?, self.ty(value.ty()));
            // Intel's CPU runtime 2026.2 joins such stores into a `memset`, which its vectoriser then
            // does for only some of the items (wgsl/private_arrays_of_one_repeated_byte).
            let may_be_joined = matches!(value, Value::Constant(..))
                && self.kernel.memories[at.memory].space == Space::Private;
            let flags = MemoryAccess::ALIGNED
                | if at.volatile || may_be_joined {
                    MemoryAccess::VOLATILE
                } else {
                    MemoryAccess::NONE
                };
            let alignment = [Operand::LiteralBit32(at.bytes)];
            let resized = |this: &mut Self, id, to| {
                if cell == ty { Ok(id) } else { this.emit(Code::UConvert, to, &[id]) }
            };
            if stores {
                let id = self.id(value);
                let id = resized(self, id, cell)?;
                self.out.store(pointer, id, Some(flags), alignment)?;
            } else {
                let id = self.out.load(cell, None, pointer, Some(flags), alignment)?;
                let id = resized(self, id, ty)?;
                self.values.insert(value, id);
            }
        }
        Ok(())
    }

    fn step(&mut self, step: &Step<'_>) -> Result<()> {
        if self.out.selected_block().is_none() {
            // After a jump, code is unreachable until a label that something jumps to.
            let Step::Label(label) = *step else { return Ok(()) };
            if let Some(&id) = self.labels.get(&label) {
                self.out.begin_block(Some(id))?;
            }
            return Ok(());
        }
        match *step {
            Step::Let(value, op) => {
                self.operation(value.ty(), op).map(|id| _ = self.values.insert(value, id))
            }
            Step::Load(at, ref values) => self.access(at, values, false),
            Step::Store(at, ref values) => self.access(at, values, true),
            Step::Set(var, value) => {
                let id = self.id(value);
                self.out.store(self.vars[&var.id], id, None, [])
            }
            Step::Barrier { storage } => {
                let mut order =
                    MemorySemantics::SEQUENTIALLY_CONSISTENT | MemorySemantics::WORKGROUP_MEMORY;
                order.set(MemorySemantics::CROSS_WORKGROUP_MEMORY, storage);
                let (scope, order) = (self.word(Scope::Workgroup as u32), self.word(order.bits()));
                self.out.control_barrier(scope, scope, order)
            }
            Step::Jump(label) => {
                let id = self.label(label);
                self.out.branch(id)
            }
            Step::Label(label) => {
                let id = self.label(label);
                self.out.branch(id)?;
                self.out.begin_block(Some(id)).map(drop)
            }
            Step::Branch(condition, holds, label) => {
                let (condition, target, next) =
                    (self.id(condition), self.label(label), self.out.id());
                let (then, otherwise) = if holds { (target, next) } else { (next, target) };
                self.out.branch_conditional(condition, then, otherwise, [])?;
                self.out.begin_block(Some(next)).map(drop)
            }
        }
    }

    /// Begins the function, and declares its parameters, variables and memories.
    fn begin(&mut self, steps: &[Step<'_>]) -> Result {
        let (kernel, void, byte, int) =
            (self.kernel, self.out.type_void(), self.out.type_int(8, 0), self.ty(Ty::U32));
        let buffer = self.out.type_pointer(None, StorageClass::CrossWorkgroup, byte);
        let types = [vec![buffer; kernel.buffers()], vec![int; kernel.words]].concat();
        let signature = self.out.type_function(void, types.clone());
        let function = self.out.begin_function(void, None, FunctionControl::NONE, signature)?;
        self.words =
            types.into_iter().map(|ty| self.out.function_parameter(ty)).collect::<Result<_>>()?;
        self.memories.extend(self.words.drain(..kernel.buffers()).enumerate());
        self.out.begin_block(None)?;
        let local = |this: &mut Self, ty| {
            let pointer = this.out.type_pointer(None, StorageClass::Function, ty);
            this.out.variable(pointer, None, StorageClass::Function, None)
        };
        for var in steps::vars(steps) {
            let ty = self.ty(var.ty);
            let id = local(self, ty);
            self.vars.insert(var.id, id);
        }
        let mut arrays = Vec::new();
        for (id, memory) in kernel.internal_memories() {
            let (class, length) = (class_of(&memory.space), self.word(memory.bytes / 4));
            let array = self.out.type_array(int, length);
            let variable = match &memory.space {
                Space::Private => local(self, array),
                Space::Constant(data) => {
                    let words: Vec<_> = steps::words(data).map(|word| self.word(word)).collect();
                    let first = self.out.constant_composite(array, words);
                    let variable = self.global(array, class, Some(first));
                    self.out.decorate(variable, Decoration::Constant, []);
                    variable
                }
                _ => self.global(array, class, None),
            };
            self.out.decorate(variable, Decoration::Alignment, [Operand::LiteralBit32(16)]);
            arrays.push((id, variable, self.out.type_pointer(None, class, byte)));
        }
        for (id, variable, pointer) in arrays {
            let first = self.emit(Code::Bitcast, pointer, &[variable])?;
            self.memories.insert(id, first);
        }
        Ok(function)
    }
}

pub(super) fn print(kernel: &Kernel) -> Result<Vec<u32>> {
    use Capability::*;
    let mut out = Builder::new();
    out.set_version(1, 0);
    [Addresses, Kernel, Int8, Int16, Int64]
        .into_iter()
        .for_each(|capability| out.capability(capability));
    if kernel.uses(|ty| ty == Ty::F64) {
        out.capability(Float64);
    }
    if kernel.uses_subgroups() {
        out.capability(SubgroupShuffleINTEL);
        out.extension("SPV_INTEL_subgroups");
    }
    let library = out.ext_inst_import("OpenCL.std");
    out.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
    let (values, vars, labels, memories, words, built_ins) = Default::default();
    let mut printer =
        Printer { kernel, out, library, values, vars, labels, memories, words, built_ins };
    let steps = steps::steps(kernel);
    let function = printer.begin(&steps)?;
    steps.iter().try_for_each(|step| printer.step(step))?;
    let Printer { mut out, built_ins, .. } = printer;
    if out.selected_block().is_some() {
        out.ret()?;
    }
    out.end_function()?;
    out.entry_point(
        ExecutionModel::Kernel,
        function,
        &kernel.name,
        built_ins.iter().map(|(_, id)| *id).collect::<Vec<_>>(),
    );
    out.execution_mode(function, ExecutionMode::LocalSize, kernel.size);
    Ok(out.module().assemble())
}
