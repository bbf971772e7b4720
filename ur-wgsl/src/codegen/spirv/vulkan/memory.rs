//! Vulkan's memories, which have no pointer casts. A buffer is declared once for each type of cell that
//! is accessed in it, as an array of those, and so is workgroup memory where the device can lay that
//! out explicitly. Any other memory has cells of one size, as `pass::retype` has seen to.

use std::collections::HashMap;

use spirv::{Capability, Decoration, MemoryAccess, Op as Code, Scope, StorageClass, Word};
use ur_core::{Instructions, Quirks};

use crate::codegen::spirv::Cell;
use crate::codegen::spirv::writer::Writer;
use crate::codegen::{Description, workgroup_layout};
use crate::convention;
use crate::ir::{Address, Kernel, Ordering, Space, StmtKind, Ty};

/// More bytes than all the registers of an item on Adreno.
const BEYOND_REGISTERS: u32 = 1024;

pub(super) struct Memories<'a> {
    kernel: &'a Kernel,
    device: &'a Description,
    /// Whether the module follows Vulkan's memory model, as one with matrices must.
    pub(super) has_vulkan_model: bool,
    /// Whether a barrier orders storage.
    orders_storage: bool,
    /// If all workgroup memories are in one block, the offset of each, and the block's size.
    workgroup: Option<(HashMap<usize, u32>, u32)>,
    /// Whether a function other than the entry point accesses each memory.
    is_in_function: Vec<bool>,
    /// The variable for each memory and type of cell. The block of workgroup memory has no index.
    views: HashMap<(Option<usize>, Ty), Word>,
    /// The variable of the hidden arguments, and its storage class.
    words: (Word, StorageClass),
    /// The id of the offset of each binding that has one.
    offsets: HashMap<usize, Word>,
}

/// Declares a block whose one member is an array of `ty`, which has this length or runs to the end.
fn block(out: &mut Writer, class: StorageClass, ty: Ty, length: Option<u32>) -> Word {
    let element = out.ty(ty);
    let array = match length.map(|length| out.word(length)) {
        Some(length) => out.new_type(Code::TypeArray, &[element, length]),
        None => out.new_type(Code::TypeRuntimeArray, &[element]),
    };
    out.decorate(array, Decoration::ArrayStride, &[ty.bytes()]);
    let block = out.new_type(Code::TypeStruct, &[array]);
    out.decorate(block, Decoration::Block, &[]);
    out.decorate_first_member(block, Decoration::Offset, &[0]);
    out.variable(class, block)
}

fn bind(out: &mut Writer, variable: Word, binding: usize) {
    out.decorate(variable, Decoration::DescriptorSet, &[0]);
    out.decorate(variable, Decoration::Binding, &[binding as Word]);
}

impl<'a> Memories<'a> {
    pub(super) fn new(out: &mut Writer, kernel: &'a Kernel, device: &'a Description) -> Self {
        let (count, buffers) = (kernel.words as u32, kernel.buffers().count());
        let words = if 4 * count <= device.architecture.push_constant_bytes {
            (
                block(out, StorageClass::PushConstant, Ty::U32, Some(count)),
                StorageClass::PushConstant,
            )
        } else {
            let variable = block(out, StorageClass::Uniform, Ty::U32x4, Some(count.div_ceil(4)));
            bind(out, variable, buffers);
            (variable, StorageClass::Uniform)
        };
        let mut is_in_function = vec![false; kernel.memories.len()];
        kernel
            .memories_of_functions()
            .into_iter()
            .flatten()
            .for_each(|id| is_in_function[id] = true);
        let (offsets, bytes) = workgroup_layout(kernel);
        let mut memories = Self {
            kernel,
            device,
            has_vulkan_model: kernel.uses(Ty::is_matrix),
            orders_storage: kernel.any(|statement| {
                matches!(
                    statement.kind,
                    StmtKind::Barrier { storage: true } | StmtKind::SubgroupBarrier
                )
            }),
            workgroup: (device.has(Instructions::WORKGROUP_LAYOUT))
                .then(|| (offsets.into_iter().collect(), bytes.next_multiple_of(16))),
            is_in_function,
            views: HashMap::new(),
            words,
            offsets: HashMap::new(),
        };
        if memories.has_vulkan_model {
            out.require(Capability::VulkanMemoryModel);
        }
        // The adapter counts a kernel's arguments by its variables, so even an unused buffer has one.
        let mut is_used = vec![false; kernel.memories.len()];
        kernel.walk(|statement| {
            statement.address().into_iter().for_each(|at| is_used[at.memory] = true)
        });
        kernel
            .buffers()
            .filter(|&id| !is_used[id])
            .for_each(|id| _ = memories.view(out, id, Ty::U32));
        memories
    }

    /// Declares the variables that must be in the entry point's first block, and reads the offsets.
    pub(super) fn begin_entry_point(&mut self, out: &mut Writer) {
        let kernel = self.kernel;
        kernel.walk(|statement| {
            if let Some(at) =
                statement.address().filter(|at| self.class(at.memory) == StorageClass::Function)
            {
                self.view(out, at.memory, self.cell_type(at));
            }
        });
        let bindings = (0..kernel.bindings).filter(|&id| self.device.has_offset(kernel, id));
        self.offsets = bindings.map(|id| (id, self.word(out, convention::offset(id)))).collect();
    }

    /// Loads a hidden argument.
    pub(super) fn word(&self, out: &mut Writer, index: usize) -> Word {
        let ((variable, class), index) = (self.words, index as u32);
        let path = if class == StorageClass::Uniform {
            vec![0, index / 4, index % 4]
        } else {
            vec![0, index]
        };
        let (int, path): (_, Vec<_>) =
            (out.ty(Ty::U32), path.into_iter().map(|step| out.word(step)).collect());
        let ty = out.pointer_type(class, int);
        let pointer = out.typed(Code::AccessChain, ty, &[vec![variable], path].concat());
        out.typed(Code::Load, int, &[pointer])
    }

    fn class(&self, memory: usize) -> StorageClass {
        match self.kernel.memories[memory].space {
            Space::Buffer { .. } | Space::Constant(_) => StorageClass::StorageBuffer,
            Space::Workgroup => StorageClass::Workgroup,
            Space::Private if self.is_in_function[memory] => StorageClass::Private,
            Space::Private => StorageClass::Function,
        }
    }

    /// The memory's offset in the block of workgroup memory, if it is in that.
    fn shared_offset(&self, memory: usize) -> Option<u32> {
        self.workgroup.as_ref()?.0.get(&memory).copied()
    }

    /// Whether the memory is a private array that the driver must not keep in registers, which can crash its compiler.
    /// It is then padded, and gets no index with a known bound, from which the driver would find its true length.
    fn avoids_registers(&self, memory: usize) -> bool {
        self.kernel.memories[memory].space == Space::Private
            && self.device.architecture.quirks.contains(Quirks::PRIVATE_ARRAYS)
    }

    /// A zero for which the driver knows no bound, as no grid that runs has a size of zero.
    fn unknown_zero(&self, out: &mut Writer) -> Word {
        let [across, down] = [0, 1].map(|axis| self.word(out, convention::groups(axis)));
        let zero = out.word(0);
        let is_empty = out.emit(Code::IEqual, Ty::Bool, &[across, zero]);
        out.emit(Code::Select, Ty::U32, &[is_empty, down, zero])
    }

    fn cell_type(&self, at: &Address) -> Ty {
        match at.bytes {
            2 => Ty::F16,
            8 if at.ordering == Ordering::Atomic => Ty::U64,
            8 if !self.has_block(at.memory) => Ty::U64,
            bytes => Ty::words(bytes),
        }
    }

    /// Whether the memory's arrays are members of blocks.
    fn has_block(&self, memory: usize) -> bool {
        self.kernel.memories[memory].is_buffer() || self.shared_offset(memory).is_some()
    }

    /// The variable that holds the memory as an array of `ty`.
    fn view(&mut self, out: &mut Writer, memory: usize, ty: Ty) -> Word {
        let key = (self.shared_offset(memory).is_none().then_some(memory), ty);
        self.views.get(&key).copied().unwrap_or_else(|| {
            let variable = self.declare(out, memory, ty);
            *self.views.entry(key).or_insert(variable)
        })
    }

    fn declare(&self, out: &mut Writer, id: usize, ty: Ty) -> Word {
        let (memory, class) = (&self.kernel.memories[id], self.class(id));
        if memory.is_buffer() {
            if ty == Ty::F16 {
                out.require(Capability::StorageBuffer16BitAccess);
            }
            let variable = block(out, class, ty, None);
            bind(out, variable, self.kernel.buffers().take_while(|&other| other < id).count());
            if memory.is_read_only() {
                out.decorate(variable, Decoration::NonWritable, &[]);
                out.decorate(variable, Decoration::Restrict, &[]);
                return variable;
            }
            out.decorate(variable, Decoration::Aliased, &[]);
            if self.orders_storage && !self.has_vulkan_model {
                out.decorate(variable, Decoration::Coherent, &[]);
            }
            return variable;
        }
        if let (Some((_, bytes)), Some(_)) = (&self.workgroup, self.shared_offset(id)) {
            let extension = "SPV_KHR_workgroup_memory_explicit_layout";
            out.require_extension(Capability::WorkgroupMemoryExplicitLayoutKHR, extension);
            if ty == Ty::F16 {
                out.require(Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR);
            }
            let variable = block(out, class, ty, Some(bytes / ty.bytes()));
            out.decorate(variable, Decoration::Aliased, &[]);
            return variable;
        }
        let bytes = if self.avoids_registers(id) {
            memory.bytes.max(BEYOND_REGISTERS)
        } else {
            memory.bytes
        };
        let operands = [out.ty(ty), out.word(bytes / ty.bytes())];
        let array = out.declare_type(Code::TypeArray, &operands);
        out.variable(class, array)
    }

    /// The index of a cell among those of its size. A binding is below 4 GiB, so 32 bits are enough.
    fn index(&self, out: &mut Writer, at: &Address) -> Word {
        // The sum counts in the largest unit that divides every stride.
        let strides = at.indices.iter().map(|&(_, stride)| stride);
        let unit = 1 << strides.fold(at.bytes, |all, stride| all | stride).trailing_zeros();
        let divided = |out: &mut Writer, id: Word, divisor: u32| {
            let by = out.word(divisor.ilog2());
            if divisor == 1 { id } else { out.emit(Code::ShiftRightLogical, Ty::U32, &[id, by]) }
        };
        let mut terms = Vec::new();
        for &(index, stride) in &at.indices {
            let operands = [out.value(index), out.word(stride / unit)];
            terms.push(if stride == unit {
                operands[0]
            } else {
                out.emit(Code::IMul, Ty::U32, &operands)
            });
        }
        let add = |out: &mut Writer, terms: Vec<Word>| {
            terms.into_iter().reduce(|sum, term| out.emit(Code::IAdd, Ty::U32, &[sum, term]))
        };
        let indexed = add(out, terms).map(|sum| divided(out, sum, at.bytes / unit));
        let bound_at = self.offsets.get(&at.memory).map(|&offset| divided(out, offset, at.bytes));
        let constant = (at.offset + self.shared_offset(at.memory).unwrap_or(0)) / at.bytes;
        let last = (constant > 0).then(|| out.word(constant));
        let zero = self.avoids_registers(at.memory).then(|| self.unknown_zero(out));
        add(out, [indexed, bound_at, last, zero].into_iter().flatten().collect())
            .unwrap_or_else(|| out.word(0))
    }

    /// Finds a cell. It is accessed as an `F32` if `is_float` is set, and otherwise by its size.
    pub(super) fn cell(&mut self, out: &mut Writer, at: &Address, is_float: bool) -> Cell {
        let (class, ty) =
            (self.class(at.memory), if is_float { Ty::F32 } else { self.cell_type(at) });
        let mut path = vec![self.view(out, at.memory, ty)];
        path.extend(self.has_block(at.memory).then(|| out.word(0)));
        path.push(self.index(out, at));
        let pointee = out.ty(ty);
        let pointer_type = out.pointer_type(class, pointee);
        let mut flags = MemoryAccess::NONE;
        flags.set(MemoryAccess::VOLATILE, at.ordering == Ordering::Volatile);
        let is_shared = self.kernel.memories[at.memory].is_shared();
        flags.set(MemoryAccess::NON_PRIVATE_POINTER, self.has_vulkan_model && is_shared);
        let scope = match class {
            StorageClass::Workgroup => Scope::Workgroup,
            _ if self.has_vulkan_model => Scope::QueueFamily,
            _ => Scope::Device,
        };
        Cell {
            pointer: out.typed(Code::AccessChain, pointer_type, &path),
            ty: Some(ty),
            operands: if flags.is_empty() { Vec::new() } else { vec![flags.bits()] },
            scope: out.word(scope as u32),
        }
    }
}
