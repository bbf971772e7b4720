//! Takes explicit layouts off the types in workgroup, private and function memory, where Vulkan
//! forbids them. naga gives every array and struct strides and offsets, so each of those gets a twin
//! without any, and a load or a store of a whole one converts between the two.

use std::collections::HashMap;
use std::mem;

use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Op, StorageClass, Word};

struct Twins {
    /// naga's types and constants, by id.
    definitions: HashMap<Word, Instruction>,
    /// The twin of each type or constant that has one so far.
    twins: HashMap<Word, Word>,
    /// The module's new list of types, constants and global variables.
    globals: Vec<Instruction>,
    next_id: Word,
}

impl Twins {
    fn new_id(&mut self) -> Word {
        self.next_id += 1;
        self.next_id - 1
    }

    /// The twin of an array or struct type, or of a constant of one. Any other id stands for itself.
    fn twin(&mut self, id: Word) -> Word {
        if let Some(&twin) = self.twins.get(&id) {
            return twin;
        }
        let Some(original) = self.definitions.get(&id) else { return id };
        let type_opcode = self.definitions[&original.result_type.unwrap_or(id)].class.opcode;
        if !matches!(type_opcode, Op::TypeArray | Op::TypeStruct) {
            return id;
        }
        let mut copy = original.clone();
        copy.result_type = copy.result_type.map(|ty| self.twin(ty));
        self.replace_operands(&mut copy);
        let twin = self.new_id();
        self.globals.push(Instruction { result_id: Some(twin), ..copy });
        self.twins.insert(id, twin);
        twin
    }

    fn replace_operands(&mut self, instruction: &mut Instruction) {
        for id in instruction.operands.iter_mut().filter_map(Operand::id_ref_any_mut) {
            *id = self.twin(*id);
        }
    }
}

/// Whether this is a pointer type or a variable in memory that may not have a layout.
fn forbids_layout(instruction: &Instruction) -> bool {
    use StorageClass::{Function, Private, Workgroup};
    matches!(instruction.class.opcode, Op::TypePointer | Op::Variable)
        && matches!(instruction.operands[0], Operand::StorageClass(Function | Private | Workgroup))
}

pub(super) fn remove_forbidden_layouts(module: &mut Module) {
    let type_of: HashMap<_, _> =
        module.all_inst_iter().filter_map(|value| value.result_id.zip(value.result_type)).collect();
    let header = module.header.as_mut().expect("naga writes a header");
    let globals = mem::take(&mut module.types_global_values);
    let definitions = globals.iter().filter_map(|global| Some((global.result_id?, global.clone())));
    let mut twins = Twins {
        definitions: definitions.collect(),
        twins: HashMap::new(),
        globals: Vec::new(),
        next_id: header.bound,
    };
    // The new pointee of each pointer type that has one.
    let mut pointees = HashMap::new();
    for mut global in globals {
        if forbids_layout(&global) {
            let before = global.operands.last().cloned();
            twins.replace_operands(&mut global);
            if global.class.opcode == Op::TypePointer && global.operands.last() != before.as_ref() {
                pointees.insert(global.result_id, global.operands[1].unwrap_id_ref());
            }
        }
        twins.globals.push(global);
    }
    let convert = |ty, id, value| Instruction::new(Op::CopyLogical, ty, id, vec![value]);
    for block in module.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut instruction in mem::take(&mut block.instructions) {
            let pointer = instruction.operands.first().and_then(Operand::id_ref_any);
            let pointee = pointer.and_then(|id| pointees.get(&type_of.get(&id).copied())).copied();
            match (instruction.class.opcode, pointee) {
                (Op::Variable, _) => twins.replace_operands(&mut instruction),
                (Op::Store, Some(_)) => {
                    let converted = twins.new_id();
                    let value =
                        mem::replace(&mut instruction.operands[1], Operand::IdRef(converted));
                    block.instructions.push(convert(pointee, Some(converted), value));
                }
                (Op::Load, Some(_)) => {
                    let loaded = twins.new_id();
                    let (ty, id) = (instruction.result_type, instruction.result_id);
                    let load = Instruction {
                        result_type: pointee,
                        result_id: Some(loaded),
                        ..instruction
                    };
                    block.instructions.push(load);
                    instruction = convert(ty, id, Operand::IdRef(loaded));
                }
                _ => {}
            }
            block.instructions.push(instruction);
        }
    }
    header.bound = twins.next_id;
    module.types_global_values = twins.globals;
}
