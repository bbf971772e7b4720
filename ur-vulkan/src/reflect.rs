//! Reads what a SPIR-V module declares: its entry points' group sizes, bindings and push constants.
//!
//! `kernel` calls it once for each program. rspirv decodes the declarations. It is given only those
//! that matter here, because it refuses some valid instructions, such as the `OpSpecConstantOp` of
//! `gl_WorkGroupSize.xy`.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass, Word,
};
use ur_core::{Error, ErrorKind, Result};

const HEADER_WORDS: usize = 5;
/// From this version of SPIR-V on, an entry point lists every global variable that it uses.
const LISTS_GLOBALS: (u8, u8) = (1, 4);

/// What one entry point takes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interface {
    /// Its buffers, in the order of their sets and numbers.
    pub(crate) bindings: Vec<Binding>,
    /// The bytes of each member of the push constants.
    pub(crate) push_constants: Vec<Range<usize>>,
    pub(crate) group: [Dimension; 3],
    /// The bytes of its workgroup memory.
    pub(crate) local_bytes: u64,
    pub(crate) uses_subgroups: bool,
}

/// One dimension of a workgroup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Dimension {
    pub(crate) size: u32,
    /// The id of the specialisation constant that can change the size, if there is one.
    pub(crate) constant: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Binding {
    pub(crate) set: u32,
    pub(crate) number: u32,
    /// For a uniform block, its size in bytes.
    pub(crate) uniform_bytes: Option<usize>,
}

/// An entry point's interface, or the thing in it that the adapter does not support.
pub(crate) type EntryPoint = Result<Interface, &'static str>;

/// The declarations of a module.
pub(crate) struct Declarations {
    module: dr::Module,
    /// The index in `module.types_global_values` of each type, constant and variable.
    indices: HashMap<Word, usize>,
    /// The first operand of each decoration, if it has one, by id, member and decoration.
    decorations: HashMap<(Word, Option<u32>, Decoration), Option<Operand>>,
}

/// A global variable.
struct Variable {
    id: Word,
    class: StorageClass,
    type_id: Word,
}

fn malformed(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::BuildFailed, format!("the SPIR-V cannot be read: {reason}"))
}

/// The opcode, if rspirv knows it, and the words of each instruction.
fn instructions(code: &[u32]) -> Result<Vec<(Option<Op>, Range<usize>)>> {
    let (mut found, mut start) = (Vec::new(), HEADER_WORDS);
    while start != code.len() {
        let first = code.get(start).filter(|first| *first >> 16 > 0);
        let first = first.ok_or_else(|| malformed("it is cut short"))?;
        let end = start + (first >> 16) as usize;
        found.push((Op::from_u32(first & 0xffff), start..end));
        start = end;
    }
    Ok(found)
}

/// A bound on the branches that end at one block. A driver may turn each return into one more exit of a loop.
pub(crate) fn most_branches_to_a_block(code: &[u32]) -> Result<usize> {
    let (mut branches, mut returns, mut most) = (HashMap::<Word, usize>::new(), 0, 0);
    for (opcode, words) in instructions(code)? {
        let targets = match (opcode, code.get(words).unwrap_or_default()) {
            (Some(Op::Branch), [_, target]) => vec![*target],
            (Some(Op::BranchConditional), [_, _, then, otherwise, ..]) => vec![*then, *otherwise],
            (Some(Op::Return | Op::ReturnValue), _) => {
                returns += 1;
                continue;
            }
            (Some(Op::FunctionEnd), _) => {
                most = most.max(returns + branches.drain().map(|own| own.1).max().unwrap_or(0));
                returns = 0;
                continue;
            }
            _ => continue,
        };
        targets.into_iter().for_each(|target| *branches.entry(target).or_default() += 1);
    }
    Ok(most)
}

fn is_needed(opcode: Op) -> bool {
    use Op::*;
    let is_type = matches!(
        opcode,
        TypeInt | TypeFloat | TypeVector | TypeMatrix | TypeArray | TypeStruct | TypePointer
    );
    is_type
        || matches!(opcode, Capability | EntryPoint | ExecutionMode | Decorate | MemberDecorate)
        || matches!(opcode, Constant | ConstantComposite | SpecConstant | SpecConstantComposite)
        || opcode == Variable
}

fn literal(operand: &Operand) -> Option<u32> {
    match *operand {
        Operand::LiteralBit32(value) => Some(value),
        Operand::LiteralBit64(value) => value.try_into().ok(),
        _ => None,
    }
}

impl Declarations {
    pub(crate) fn parse(code: &[u32]) -> Result<Self> {
        let globals = instructions(code)?.into_iter();
        let globals = globals.take_while(|(opcode, _)| *opcode != Some(Op::Function));
        let mut needed = code[..HEADER_WORDS].to_vec();
        for (_, words) in globals.filter(|(opcode, _)| opcode.is_some_and(is_needed)) {
            needed.extend_from_slice(&code[words]);
        }
        let module = dr::load_words(needed).map_err(malformed)?;
        let values = module.types_global_values.iter().enumerate();
        let indices = values.filter_map(|(index, value)| Some((value.result_id?, index))).collect();
        let decorations = module.annotations.iter().filter_map(|annotation| {
            let (id, member, rest) = match &annotation.operands[..] {
                [Operand::IdRef(id), Operand::LiteralBit32(member), rest @ ..] => {
                    (*id, Some(*member), rest)
                }
                [Operand::IdRef(id), rest @ ..] => (*id, None, rest),
                _ => return None,
            };
            let [Operand::Decoration(decoration), values @ ..] = rest else { return None };
            Some(((id, member, *decoration), values.first().cloned()))
        });
        let decorations = decorations.collect();
        Ok(Self { module, indices, decorations })
    }

    /// The compute entry points, by name.
    pub(crate) fn entry_points(&self) -> HashMap<String, EntryPoint> {
        let header = self.module.header.as_ref();
        let lists_globals = header.is_some_and(|header| header.version() >= LISTS_GLOBALS);
        let entry_point = |declaration: &Instruction| match &declaration.operands[..] {
            [
                Operand::ExecutionModel(ExecutionModel::GLCompute),
                Operand::IdRef(function),
                Operand::LiteralString(name),
                used @ ..,
            ] => Some((name.clone(), self.interface(*function, lists_globals.then_some(used)))),
            _ => None,
        };
        self.module.entry_points.iter().filter_map(entry_point).collect()
    }

    pub(crate) fn capabilities(&self) -> impl Iterator<Item = Capability> {
        self.module.capabilities.iter().filter_map(|declaration| match declaration.operands[..] {
            [Operand::Capability(capability)] => Some(capability),
            _ => None,
        })
    }

    /// The opcode and the operands of the type, constant or variable with this id.
    fn definition(&self, id: Word) -> Option<(Op, &[Operand])> {
        let instruction = &self.module.types_global_values[*self.indices.get(&id)?];
        Some((instruction.class.opcode, &instruction.operands))
    }

    /// The number that a decoration gives to an id, or to one of its members.
    fn decoration(&self, id: Word, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        literal(self.decorations.get(&(id, member, decoration))?.as_ref()?)
    }

    fn constant(&self, operand: &Operand) -> Option<u32> {
        match self.definition(operand.id_ref_any()?)? {
            (Op::Constant | Op::SpecConstant, [value]) => literal(value),
            _ => None,
        }
    }

    fn variables(&self) -> impl Iterator<Item = Variable> {
        let values = self.module.types_global_values.iter();
        values.filter(|value| value.class.opcode == Op::Variable).filter_map(|variable| {
            let (_, &[Operand::StorageClass(class), Operand::IdRef(type_id)]) =
                self.definition(variable.result_type?)?
            else {
                return None;
            };
            Some(Variable { id: variable.result_id?, class, type_id })
        })
    }

    /// Before SPIR-V 1.3, a storage buffer is a `Uniform` variable whose type is a `BufferBlock`.
    fn is_storage_buffer(&self, variable: &Variable) -> bool {
        variable.class == StorageClass::StorageBuffer
            || self.decorations.contains_key(&(variable.type_id, None, Decoration::BufferBlock))
    }

    /// The bytes of each member of a struct. Without a stated layout they are taken to be packed.
    fn members(&self, id: Word, types: &[Operand]) -> Option<Vec<Range<usize>>> {
        let mut end = 0;
        let member = |(index, member_type): (u32, &Operand)| {
            let offset = self.decoration(id, Some(index), Decoration::Offset);
            let start = offset.map_or(end, |offset| offset as usize);
            let matrix_stride = self.decoration(id, Some(index), Decoration::MatrixStride);
            end = start.checked_add(self.size(member_type.id_ref_any()?, matrix_stride)?)?;
            Some(start..end)
        };
        (0..).zip(types).map(member).collect()
    }

    /// The bytes of a type, if they are known.
    fn size(&self, id: Word, matrix_stride: Option<u32>) -> Option<usize> {
        let repeated = |element: &Operand, stride: Option<u32>, count: u32| {
            let stride = match stride {
                Some(stride) => stride as usize,
                None => self.size(element.id_ref_any()?, matrix_stride)?,
            };
            stride.checked_mul(count as usize)
        };
        match self.definition(id)? {
            (Op::TypeInt | Op::TypeFloat, [bits, ..]) => Some(literal(bits)? as usize / 8),
            (Op::TypeVector, [element, count]) => repeated(element, None, literal(count)?),
            (Op::TypeMatrix, [column, count]) => repeated(column, matrix_stride, literal(count)?),
            (Op::TypeArray, [element, count]) => {
                let stride = self.decoration(id, None, Decoration::ArrayStride);
                repeated(element, stride, self.constant(count)?)
            }
            (Op::TypeStruct, types) => self.members(id, types)?.iter().map(|bytes| bytes.end).max(),
            (Op::TypePointer, _) => Some(8),
            _ => None,
        }
    }

    /// A constant with the built-in `WorkgroupSize` overrides the entry point's `LocalSize`.
    fn group(&self, function: Word) -> Option<[Dimension; 3]> {
        let marked = Some(Operand::BuiltIn(BuiltIn::WorkgroupSize));
        let built_in = self.module.types_global_values.iter().find(|value| {
            let decoration = |id| self.decorations.get(&(id, None, Decoration::BuiltIn));
            value.class.opcode != Op::Variable
                && value.result_id.and_then(decoration) == Some(&marked)
        });
        if let Some([x, y, z]) = built_in.map(|constant| &constant.operands[..]) {
            let dimension = |size: &Operand| {
                let constant = self.decoration(size.id_ref_any()?, None, Decoration::SpecId);
                Some(Dimension { size: self.constant(size)?, constant })
            };
            return Some([dimension(x)?, dimension(y)?, dimension(z)?]);
        }
        let fixed = |size| Some(Dimension { size: literal(size)?, constant: None });
        self.module.execution_modes.iter().find_map(|mode| match &mode.operands[..] {
            [Operand::IdRef(id), Operand::ExecutionMode(ExecutionMode::LocalSize), x, y, z]
                if *id == function =>
            {
                Some([fixed(x)?, fixed(y)?, fixed(z)?])
            }
            _ => None,
        })
    }

    fn uses_subgroups(&self) -> bool {
        let subgroups = Capability::GroupNonUniform as u32..=Capability::GroupNonUniformQuad as u32;
        self.capabilities().any(|capability| {
            capability == Capability::CooperativeMatrixKHR
                || subgroups.contains(&(capability as u32))
        })
    }

    /// `used` lists the entry point's global variables. Without it, all of the module's count.
    fn interface(&self, function: Word, used: Option<&[Operand]>) -> EntryPoint {
        let mut interface = Interface {
            group: self.group(function).ok_or("a group size that is not a constant")?,
            uses_subgroups: self.uses_subgroups(),
            ..Interface::default()
        };
        let is_used = |id| used.is_none_or(|used| used.contains(&Operand::IdRef(id)));
        for variable in self.variables().filter(|variable| is_used(variable.id)) {
            let Variable { id, class, type_id } = variable;
            match (class, self.definition(type_id)) {
                (
                    StorageClass::Uniform | StorageClass::StorageBuffer,
                    Some((Op::TypeStruct, _)),
                ) => {
                    let is_uniform = !self.is_storage_buffer(&variable);
                    interface.bindings.push(Binding {
                        set: self.decoration(id, None, Decoration::DescriptorSet).unwrap_or(0),
                        number: self.decoration(id, None, Decoration::Binding).unwrap_or(0),
                        uniform_bytes: is_uniform.then(|| self.size(type_id, None).unwrap_or(0)),
                    });
                }
                (StorageClass::Uniform | StorageClass::StorageBuffer, _) => {
                    return Err("an array of buffers");
                }
                (StorageClass::UniformConstant, _) => return Err("an image or a sampler"),
                (StorageClass::PushConstant, _) if !interface.push_constants.is_empty() => {
                    return Err("several blocks of push constants in its module");
                }
                (StorageClass::PushConstant, Some((Op::TypeStruct, types))) => {
                    interface.push_constants =
                        self.members(type_id, types).ok_or("a push constant of unknown size")?;
                }
                (StorageClass::Workgroup, _) => {
                    let bytes = self.size(type_id, None).unwrap_or(0) as u64;
                    // Blocks have an explicit layout, and all of them start at the same byte.
                    if self.decorations.contains_key(&(type_id, None, Decoration::Block)) {
                        interface.local_bytes = interface.local_bytes.max(bytes);
                    } else {
                        interface.local_bytes += bytes;
                    }
                }
                _ => {}
            }
        }
        // Variables with one binding are views of one buffer. The largest is kept.
        let place = |binding: &Binding| (binding.set, binding.number);
        interface.bindings.sort_by_key(|binding| (place(binding), Reverse(binding.uniform_bytes)));
        interface.bindings.dedup_by_key(|binding| place(binding));
        Ok(interface)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy_shader() -> Vec<u32> {
        crate::pipeline::words(include_bytes!("transfer/copy.spv"))
    }

    fn interface(code: &[u32]) -> Interface {
        Declarations::parse(code).unwrap().entry_points().remove("copy").unwrap().unwrap()
    }

    #[test]
    fn push_constants_have_their_bytes_and_the_group_has_its_constant() {
        let interface = interface(&copy_shader());
        assert_eq!(interface.push_constants[..6], [0..8, 8..16, 16..24, 24..48, 48..72, 72..76]);
        assert_eq!(interface.group.map(|dimension| dimension.size), [1; 3]);
        assert_eq!(interface.group.map(|dimension| dimension.constant), [Some(0), None, None]);
    }

    #[test]
    fn a_swizzle_of_specialisation_constants_does_not_stop_the_reading() {
        let mut code = copy_shader();
        let all = instructions(&code).unwrap();
        let (_, function) = all.iter().find(|(opcode, _)| *opcode == Some(Op::Function)).unwrap();
        let first = 8 << 16 | Op::SpecConstantOp as u32;
        let swizzle = [first, 1, code[3], Op::VectorShuffle as u32, 2, 2, 0, 1];
        code.splice(function.start..function.start, swizzle);
        assert_eq!(interface(&code), interface(&copy_shader()));
    }

    #[test]
    fn branches_are_counted_by_target_with_the_returns_of_their_own_function() {
        let first = |words: u32, opcode: Op| words << 16 | opcode as u32;
        let (leave, end) = (first(1, Op::Return), first(1, Op::FunctionEnd));
        let (branch, choose) = (first(2, Op::Branch), first(4, Op::BranchConditional));
        let one = [branch, 7, choose, 1, 7, 8, choose, 1, 9, 7, leave, leave, end];
        let other = [branch, 20, leave, leave, leave, end];
        let code = [&[0; HEADER_WORDS][..], &one, &other].concat();
        assert_eq!(most_branches_to_a_block(&code).unwrap(), 5);
    }

    #[test]
    fn a_module_that_is_cut_short_is_refused() {
        let code = copy_shader();
        for cut in [&code[..3], &code[..6], &[&code[..5], &[0]].concat()] {
            let error = Declarations::parse(cut).err().unwrap();
            assert_eq!(error.message(), "the SPIR-V cannot be read: it is cut short");
        }
    }
}
