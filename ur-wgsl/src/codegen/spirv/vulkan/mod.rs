//! SPIR-V 1.5 for the `vulkan` backend. This file has the entry point, its inputs and its barriers.
//! Buffers are numbered from 0 in one descriptor set, so that any slots suit any device.

mod memory;
mod subgroup;

use std::collections::HashMap;

use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, LoopControl,
    MemoryModel, MemorySemantics, Op as Code, PackedVectorFormat, Scope, StorageClass, Word,
};
use ur_core::{DeviceKind, Instructions};

use self::memory::Memories;
use super::writer::{Writer, append, string};
use super::{Cell, Model};
use crate::codegen::Description;
use crate::ir::{Address, Input, Kernel, Op, Stmt, StmtKind, Ty};

struct Vulkan<'a> {
    kernel: &'a Kernel,
    is_cpu: bool,
    quirks: ur_core::Quirks,
    memories: Memories<'a>,
    built_ins: HashMap<BuiltIn, Word>,
    /// For each type of matrix, a variable through which its elements are reached.
    matrix_variables: HashMap<Ty, Word>,
}

pub(in crate::codegen) fn generate(kernel: &Kernel, device: &Description) -> Vec<Word> {
    let mut out = Writer::default();
    out.require(Capability::Shader);
    let memories = Memories::new(&mut out, kernel, device);
    let memory_model = match memories.has_vulkan_model {
        true => MemoryModel::Vulkan,
        false => MemoryModel::GLSL450,
    };
    let (built_ins, matrix_variables) = Default::default();
    let mut model = Vulkan {
        kernel,
        is_cpu: device.kind == DeviceKind::Cpu,
        quirks: device.architecture.quirks,
        memories,
        built_ins,
        matrix_variables,
    };
    let function = super::functions(&mut out, &mut model, kernel);
    let interface = out.variables.iter().map(|(id, _)| *id).collect();
    let entry_point =
        [vec![ExecutionModel::GLCompute as Word, function], string(&kernel.name), interface];
    let [x, y, z] = kernel.size;
    append(
        &mut out.head,
        Code::MemoryModel,
        &[AddressingModel::Logical as Word, memory_model as Word],
    );
    append(&mut out.head, Code::EntryPoint, &entry_point.concat());
    append(
        &mut out.head,
        Code::ExecutionMode,
        &[function, ExecutionMode::LocalSize as Word, x, y, z],
    );
    let widths = [
        (16, Instructions::PRESERVE_F16, out.has(Capability::Float16)),
        (32, Instructions::PRESERVE_F32, true),
        (64, Instructions::PRESERVE_F64, out.has(Capability::Float64)),
    ];
    for (bits, ..) in widths.into_iter().filter(|&(_, flag, is_used)| is_used && device.has(flag)) {
        out.require(Capability::SignedZeroInfNanPreserve);
        let mode = ExecutionMode::SignedZeroInfNanPreserve as Word;
        append(&mut out.head, Code::ExecutionMode, &[function, mode, bits]);
    }
    out.finish([1, 5])
}

impl Vulkan<'_> {
    fn input(&mut self, out: &mut Writer, input: Input) -> Word {
        let (built_in, axis) = match input {
            Input::Word(index) => return self.memories.word(out, index),
            Input::Item(axis) => (BuiltIn::LocalInvocationId, Some(axis)),
            Input::Group(axis) => (BuiltIn::WorkgroupId, Some(axis)),
            Input::Lane => (BuiltIn::SubgroupLocalInvocationId, None),
            Input::Subgroup => (BuiltIn::SubgroupId, None),
            Input::Subgroups => (BuiltIn::NumSubgroups, None),
            Input::SubgroupSize => (BuiltIn::SubgroupSize, None),
            Input::Lanes => unreachable!("{input} is expanded"),
        };
        let ty = if axis.is_some() { out.vector_type(Ty::U32, 3) } else { out.ty(Ty::U32) };
        let variable = *self.built_ins.entry(built_in).or_insert_with(|| {
            let id = out.variable(StorageClass::Input, ty);
            out.decorate(id, Decoration::BuiltIn, &[built_in as Word]);
            id
        });
        let value = out.typed(Code::Load, ty, &[variable]);
        axis.map_or(value, |axis| out.emit(Code::CompositeExtract, Ty::U32, &[value, axis as u32]))
    }

    fn barrier(&self, out: &mut Writer, scope: Scope, storage: bool) {
        let mut order = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        order.set(MemorySemantics::UNIFORM_MEMORY, storage);
        let publishes = MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE;
        order.set(publishes, self.memories.has_vulkan_model);
        out.barrier(scope, order, self.quirks);
    }
}

impl Model for Vulkan<'_> {
    const IS_VULKAN: bool = true;

    fn parameter_types(&self, _: &mut Writer, _: usize) -> Vec<Word> {
        Vec::new()
    }

    fn begin(&mut self, out: &mut Writer, function: usize, _: &[Word]) {
        if function == self.kernel.functions.len() {
            self.declare_matrix_variables(out);
            self.memories.begin_entry_point(out);
        }
    }

    /// lavapipe would unroll each loop over a private array, and then take minutes to compile the
    /// accesses. NVIDIA's driver would unroll a loop over tiles, which takes registers from other
    /// workgroups. The passes have unrolled the loops that are worth it.
    fn loop_control(&self, body: &[Stmt]) -> LoopControl {
        let has_barrier = body.iter().any(|own| matches!(own.kind, StmtKind::Barrier { .. }));
        if self.is_cpu || has_barrier { LoopControl::DONT_UNROLL } else { LoopControl::NONE }
    }

    fn arguments(&self, _: usize) -> Vec<Word> {
        Vec::new()
    }

    fn cell(&mut self, out: &mut Writer, statement: &Stmt, at: &Address, ty: Ty) -> Cell {
        let adds_floats =
            ty == Ty::F32 && matches!(statement.kind, StmtKind::Let(_, Op::Atomic(..)));
        if adds_floats {
            out.require_extension(
                Capability::AtomicFloat32AddEXT,
                "SPV_EXT_shader_atomic_float_add",
            );
        }
        self.memories.cell(out, at, adds_floats)
    }

    fn operation(&mut self, out: &mut Writer, ty: Ty, op: &Op) -> Word {
        if op.uses_subgroups() {
            out.require(Capability::GroupNonUniform);
        }
        match *op {
            Op::Input(input) => self.input(out, input),
            Op::Dot4(a, b, c) => {
                out.require(Capability::DotProductInput4x8BitPacked);
                out.require_extension(Capability::DotProduct, "SPV_KHR_integer_dot_product");
                let [a, b, c] = [a, b, c].map(|operand| out.value(operand));
                let code = if ty.is_signed() { Code::SDot } else { Code::UDot };
                let product = out.emit(
                    code,
                    ty,
                    &[a, b, PackedVectorFormat::PackedVectorFormat4x8Bit as Word],
                );
                out.emit(Code::IAdd, ty, &[product, c])
            }
            Op::Matrix(ref op) => self.matrix_operation(out, ty, op),
            _ => subgroup::operation(out, ty, op),
        }
    }

    fn statement(&mut self, out: &mut Writer, statement: &StmtKind) {
        match statement {
            &StmtKind::Barrier { storage } => self.barrier(out, Scope::Workgroup, storage),
            StmtKind::SubgroupBarrier => self.barrier(out, Scope::Subgroup, true),
            StmtKind::StoreMatrix(access, value) => self.store_matrix(out, access, *value),
            _ => unreachable!("the passes remove {statement:?}"),
        }
    }
}
