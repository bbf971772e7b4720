//! Generates SPIR-V: with the `GLCompute` model for `vulkan`, and with the `Kernel` model for
//! `level_zero`. This file has what the two share, which is control flow, arithmetic and atomics. A
//! `Model` supplies memory, inputs and subgroup operations.

mod arithmetic;
mod kernel;
mod vulkan;
mod writer;

use std::collections::HashMap;

use spirv::{
    Capability, Decoration, FunctionControl, LoopControl, Op as Code, SelectionControl,
    StorageClass, Word,
};

use self::arithmetic::{Instruction, by_kind};
pub(super) use self::kernel::generate as kernel;
pub(super) use self::vulkan::generate as vulkan;
use self::writer::Writer;
use crate::ir::{
    Address, Atomic, Binary, Kernel, Label, Op, Ordering, Stmt, StmtKind, Ty, Unary, Value, Var,
    assigned,
};

/// A pointer to a cell, and how the cell is accessed.
struct Cell {
    pointer: Word,
    /// The type that it is loaded and stored as, which has its size. `None` is a 16-bit integer.
    ty: Option<Ty>,
    /// The memory operands of a plain load or store.
    operands: Vec<Word>,
    /// The id of the scope of an atomic access.
    scope: Word,
}

/// What differs between SPIR-V for Vulkan and for OpenCL's model. A function's index counts the entry
/// point as the last.
trait Model {
    /// Whether control flow must declare where it merges.
    const IS_VULKAN: bool;

    /// The types of a function's parameters.
    fn parameter_types(&self, out: &mut Writer, function: usize) -> Vec<Word>;
    /// Starts a function's first block, where variables can still be declared.
    fn begin(&mut self, out: &mut Writer, function: usize, parameters: &[Word]);
    /// What the driver is asked to do with the loop that has this body.
    fn loop_control(&self, _body: &[Stmt]) -> LoopControl {
        LoopControl::NONE
    }
    /// The arguments for a call of a function.
    fn arguments(&self, function: usize) -> Vec<Word>;
    /// Finds the cell that a statement accesses, which holds a `ty`.
    fn cell(&mut self, out: &mut Writer, statement: &Stmt, at: &Address, ty: Ty) -> Cell;
    /// Translates an input, or a subgroup or matrix operation, or `Dot4`.
    fn operation(&mut self, out: &mut Writer, ty: Ty, op: &Op) -> Word;
    /// Translates a barrier or a store of a matrix.
    fn statement(&mut self, out: &mut Writer, statement: &StmtKind);
}

struct Generator<'a, M> {
    out: &'a mut Writer,
    model: &'a mut M,
    library: Word,
    functions: Vec<Word>,
    vars: HashMap<Var, Word>,
    /// The block that follows each block or loop. A break to any other label returns.
    ends: HashMap<Label, Word>,
}

/// Writes the kernel's functions after importing the library, and returns the entry point's id.
fn functions<M: Model>(out: &mut Writer, model: &mut M, kernel: &Kernel) -> Word {
    let library = out.id();
    let name = writer::string(if M::IS_VULKAN { "GLSL.std.450" } else { "OpenCL.std" });
    writer::append(&mut out.head, Code::ExtInstImport, &[vec![library], name].concat());
    let (functions, vars, ends) = Default::default();
    let mut generator = Generator { out, model, library, functions, vars, ends };
    kernel.bodies().for_each(|body| generator.function(body, kernel.functions.len()));
    generator.functions[kernel.functions.len()]
}

impl<M: Model> Generator<'_, M> {
    fn function(&mut self, body: &[Stmt], entry_point: usize) {
        let (out, index) = (&mut *self.out, self.functions.len());
        let (void, types) =
            (out.declare_type(Code::TypeVoid, &[]), self.model.parameter_types(out, index));
        let signature = out.declare_type(Code::TypeFunction, &[&[void], &types[..]].concat());
        let control =
            if index == entry_point { FunctionControl::NONE } else { FunctionControl::DONT_INLINE };
        self.functions.push(out.typed(Code::Function, void, &[control.bits(), signature]));
        let parameters: Vec<_> =
            types.into_iter().map(|ty| out.typed(Code::FunctionParameter, ty, &[])).collect();
        let first = out.id();
        out.begin_block(first);
        for var in assigned(body) {
            let ty = out.ty(var.ty);
            self.vars.insert(var, out.variable(StorageClass::Function, ty));
        }
        self.model.begin(out, index, &parameters);
        match body {
            [Stmt { kind: StmtKind::Block(_, whole), .. }] => self.list(whole),
            _ => self.list(body),
        }
        self.out.end_block(Code::Return, &[]);
        self.out.statement(Code::FunctionEnd, &[]);
    }

    fn list(&mut self, list: &[Stmt]) {
        list.iter().for_each(|statement| self.statement(statement));
    }

    /// Begins the first arm of a branch. The second is the block `otherwise`, and both go on to `end`.
    fn begin_branch(&mut self, condition: Value, otherwise: Word, end: Word) {
        let (condition, then) = (self.out.value(condition), self.out.id());
        if M::IS_VULKAN {
            self.out.statement(Code::SelectionMerge, &[end, SelectionControl::NONE.bits()]);
        }
        self.out.end_block(Code::BranchConditional, &[condition, then, otherwise]);
        self.out.begin_block(then);
    }

    fn statement(&mut self, statement: &Stmt) {
        match &statement.kind {
            StmtKind::Let(_, Op::Load(at) | Op::Atomic(_, at, _)) | StmtKind::Store(at, _) => {
                self.guarded(statement, at);
            }
            StmtKind::Let(value, op) => {
                let id = self.operation(value.ty(), op);
                self.out.define(*value, id);
            }
            StmtKind::Set(var, value) => {
                let id = self.out.value(*value);
                self.out.statement(Code::Store, &[self.vars[var], id]);
            }
            StmtKind::If(condition, then, otherwise) => {
                let end = self.out.id();
                let second = if otherwise.is_empty() { end } else { self.out.id() };
                self.begin_branch(*condition, second, end);
                self.list(then);
                if second != end {
                    self.out.end_block(Code::Branch, &[end]);
                    self.out.begin_block(second);
                    self.list(otherwise);
                }
                self.out.begin_block(end);
            }
            StmtKind::Block(label, body) => self.breakable(*label, body, false),
            StmtKind::Loop(label, body) => self.breakable(*label, body, true),
            StmtKind::Break(label) => match self.ends.get(label) {
                Some(&end) => self.out.end_block(Code::Branch, &[end]),
                None => self.out.end_block(Code::Return, &[]),
            },
            &StmtKind::Call(function) => {
                let operands = [vec![self.functions[function]], self.model.arguments(function)];
                let void = self.out.declare_type(Code::TypeVoid, &[]);
                self.out.typed(Code::FunctionCall, void, &operands.concat());
            }
            kind => self.model.statement(self.out, kind),
        }
    }

    /// Translates a block or a loop. For Vulkan, a block is a loop that ends after one iteration.
    fn breakable(&mut self, label: Label, body: &[Stmt], repeats: bool) {
        let [header, first, next, end] = [(); 4].map(|()| self.out.id());
        self.ends.insert(label, end);
        self.out.begin_block(header);
        if M::IS_VULKAN {
            self.out.statement(Code::LoopMerge, &[end, next, self.model.loop_control(body).bits()]);
            self.out.begin_block(first);
        }
        self.list(body);
        if !repeats {
            self.out.end_block(Code::Branch, &[end]);
        }
        if M::IS_VULKAN {
            self.out.begin_block(next);
        }
        self.out.end_block(Code::Branch, &[header]);
        self.out.begin_block(end);
    }

    /// Translates an access under its guard.
    fn guarded(&mut self, statement: &Stmt, at: &Address) {
        let (before, end) = (self.out.block.unwrap_or_default(), self.out.id());
        at.guard.into_iter().for_each(|guard| self.begin_branch(guard, end, end));
        let (mut result, inside) = (self.access(statement, at), self.out.block.unwrap_or_default());
        if at.guard.is_some() {
            self.out.begin_block(end);
            if let Some((value, id)) = &mut result {
                let zero = self.out.value(Value::Constant(value.ty(), 0));
                *id = self.out.emit(Code::Phi, value.ty(), &[*id, inside, zero, before]);
            }
        }
        result.into_iter().for_each(|(value, id)| self.out.define(value, id));
    }

    /// Translates a load, a store or an atomic. Returns its result, if it has one, and the id of that.
    fn access(&mut self, statement: &Stmt, at: &Address) -> Option<(Value, Word)> {
        let (StmtKind::Let(value, _) | StmtKind::Store(_, value)) = statement.kind else {
            return None;
        };
        let (out, ty) = (&mut *self.out, value.ty());
        let Cell { pointer, ty: stored, operands, scope } = self.model.cell(out, statement, at, ty);
        let cell_type = match stored {
            Some(stored) => out.ty(stored),
            None => out.integer_type(16),
        };
        let (relaxed, is_atomic) = (out.word(0), at.ordering == Ordering::Atomic);
        if is_atomic && ty.is_wide() {
            out.require(Capability::Int64Atomics);
        }
        let loaded = match &statement.kind {
            StmtKind::Let(_, Op::Atomic(kind, _, operand)) => {
                let mut operands = vec![pointer, scope, relaxed, out.value(*operand)];
                if let Atomic::Compare(expected) = kind {
                    operands.splice(3..3, [relaxed]);
                    operands.push(out.value(*expected));
                }
                out.typed(atomic(*kind, ty), cell_type, &operands)
            }
            StmtKind::Let(..) if is_atomic => {
                out.typed(Code::AtomicLoad, cell_type, &[pointer, scope, relaxed])
            }
            StmtKind::Let(..) => {
                out.typed(Code::Load, cell_type, &[vec![pointer], operands].concat())
            }
            _ => {
                let id = out.value(value);
                let id = match stored {
                    Some(stored) => out.bitcast(id, ty, stored),
                    None => out.typed(Code::UConvert, cell_type, &[id]),
                };
                match is_atomic {
                    true => out.statement(Code::AtomicStore, &[pointer, scope, relaxed, id]),
                    false => out.statement(Code::Store, &[vec![pointer, id], operands].concat()),
                }
                return None;
            }
        };
        let id = match stored {
            Some(stored) => out.bitcast(loaded, stored, ty),
            None => out.emit(Code::UConvert, ty, &[loaded]),
        };
        Some((value, id))
    }

    fn arithmetic(&mut self, instruction: Instruction, ty: Ty, operands: &[Word]) -> Word {
        match instruction {
            Instruction::Core(code) => self.out.emit(code, ty, operands),
            Instruction::Library(glsl, opencl) => {
                let function = if M::IS_VULKAN { glsl as Word } else { opencl as Word };
                self.out.emit(Code::ExtInst, ty, &[&[self.library, function], operands].concat())
            }
        }
    }

    /// Forbids a Vulkan driver to fuse, split or reassociate a float operation.
    fn exact(&mut self, id: Word, ty: Ty) -> Word {
        if M::IS_VULKAN && ty.is_float() && !ty.is_matrix() {
            self.out.decorate(id, Decoration::NoContraction, &[]);
        }
        id
    }

    fn operation(&mut self, ty: Ty, op: &Op) -> Word {
        let mut ids = Vec::new();
        op.each_operand(&mut |&operand| ids.push(self.out.value(operand)));
        match *op {
            Op::Unary(Unary::Bitcast, x) => self.out.bitcast(ids[0], x.ty(), ty),
            // Intel's compiler 22.43 exits on `OpLogicalNot`.
            Op::Unary(Unary::Not, _) if ty == Ty::Bool => {
                let yes = self.out.value(Value::TRUE);
                self.out.emit(Code::LogicalNotEqual, ty, &[ids[0], yes])
            }
            Op::Unary(op, x) => {
                let id = self.arithmetic(arithmetic::unary(op, x.ty(), ty), ty, &ids);
                if !(M::IS_VULKAN && op == Unary::LeadingZeros) {
                    return id;
                }
                let highest = self.out.word(31);
                self.out.emit(Code::ISub, ty, &[highest, id])
            }
            Op::Binary(op, a, b) => {
                // Intel's translator requires both operands of a shift to have the same width.
                if a.ty().bits() != b.ty().bits() {
                    ids[1] = self.out.emit(Code::UConvert, ty, &ids[1..]);
                }
                let id = self.arithmetic(arithmetic::binary(op, a.ty()), ty, &ids);
                let rounds = matches!(op, Binary::Add | Binary::Sub | Binary::Mul | Binary::Div);
                if rounds { self.exact(id, ty) } else { id }
            }
            Op::Fma(..) => {
                let id = self.arithmetic(arithmetic::FMA, ty, &ids);
                self.exact(id, ty)
            }
            Op::Select(..) => {
                // Before SPIR-V 1.4, a vector is selected only by a vector.
                if ty == Ty::F16x2 {
                    let both = self.out.vector_type(Ty::Bool, 2);
                    ids[0] = self.out.typed(Code::CompositeConstruct, both, &[ids[0]; 2]);
                }
                self.out.emit(Code::Select, ty, &ids)
            }
            Op::Construct(_) => self.out.emit(Code::CompositeConstruct, ty, &ids),
            Op::Extract(_, index) => self.out.emit(Code::CompositeExtract, ty, &[ids[0], index]),
            Op::Get(var) => self.out.emit(Code::Load, ty, &[self.vars[&var]]),
            _ => self.model.operation(self.out, ty, op),
        }
    }
}

fn atomic(kind: Atomic, ty: Ty) -> Code {
    use Code::*;
    match kind {
        Atomic::Add => by_kind(ty, [AtomicFAddEXT, AtomicIAdd, AtomicIAdd]),
        Atomic::And => AtomicAnd,
        Atomic::Or => AtomicOr,
        Atomic::Xor => AtomicXor,
        Atomic::Min if ty.is_signed() => AtomicSMin,
        Atomic::Min => AtomicUMin,
        Atomic::Max if ty.is_signed() => AtomicSMax,
        Atomic::Max => AtomicUMax,
        Atomic::Exchange => AtomicExchange,
        Atomic::Compare(_) => AtomicCompareExchange,
    }
}
