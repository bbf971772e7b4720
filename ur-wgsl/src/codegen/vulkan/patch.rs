//! Patches naga's SPIR-V where it leaves undefined what WGSL defines, or where it differs from the
//! other targets. This is the last step for Vulkan. A replacement keeps the result id of the
//! instruction that it replaces.

use std::collections::HashMap;
use std::mem;

use rspirv::dr::{Builder, Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, Decoration, GlslStd450Op as Function, Op, StorageClass, Word};

struct Patcher {
    builder: Builder,
    types: HashMap<Word, Instruction>,
    type_of: HashMap<Word, Word>,
    /// The instructions so far of the block that is being patched.
    block: Vec<Instruction>,
    items: u32,
}

/// Patches a module whose workgroups have `items` items.
pub(super) fn patch(mut module: Module, items: u32) -> Module {
    let types = module
        .types_global_values
        .iter()
        .filter_map(|instruction| Some((instruction.result_id?, instruction.clone())));
    let types = types.collect();
    let type_of = module
        .all_inst_iter()
        .filter_map(|instruction| instruction.result_id.zip(instruction.result_type))
        .collect();
    let mut functions = mem::take(&mut module.functions);
    let builder = Builder::new_from_module(module);
    let mut patcher = Patcher { builder, types, type_of, block: Vec::new(), items };
    let subgroups = patcher.built_in(BuiltIn::NumSubgroups);
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for instruction in mem::take(&mut block.instructions) {
            let replacement = patcher.replacement(&instruction, subgroups);
            patcher.block.push(replacement.unwrap_or(instruction));
        }
        block.instructions = mem::take(&mut patcher.block);
    }
    Module { functions, ..patcher.builder.module() }
}

fn ids(ids: &[Word]) -> Vec<Operand> {
    ids.iter().copied().map(Operand::IdRef).collect()
}

impl Patcher {
    /// Returns the replacement for an instruction, if it needs one, after adding to the block the
    /// instructions that this uses.
    fn replacement(&mut self, old: &Instruction, subgroups: Option<Word>) -> Option<Instruction> {
        let ty = old.result_type?;
        let (code, operands) = match (old.class.opcode, &old.operands[..]) {
            // WGSL takes the amount modulo the width.
            (
                code @ (Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic),
                &[Operand::IdRef(shifted), Operand::IdRef(amount)],
            ) => {
                let (width, _, count) = self.integer(ty)?;
                let (amounts, word) = (self.unsigned(32, count), self.unsigned(32, 1));
                let mut mask = self.builder.constant_bit32(word, width - 1);
                if count > 1 {
                    mask = self.builder.constant_composite(amounts, vec![mask; count as usize]);
                }
                (code, ids(&[shifted, self.add(Op::BitwiseAnd, amounts, &[amount, mask])]))
            }
            // An integer is extended by the signedness of its own type, not by that of the result.
            (Op::UConvert | Op::SConvert, &[Operand::IdRef(value)]) => {
                let (_, is_signed, _) = self.integer(*self.type_of.get(&value)?)?;
                match self.integer(ty)? {
                    _ if is_signed => (Op::SConvert, ids(&[value])),
                    (width, true, count) => {
                        let unsigned = self.unsigned(width, count);
                        (Op::Bitcast, ids(&[self.add(Op::UConvert, unsigned, &[value])]))
                    }
                    _ => return None,
                }
            }
            // Given a number and a NaN, the `N` variants return the number. Every float that
            // becomes an index passes through one.
            (Op::ExtInst, &[_, Operand::LiteralExtInstInteger(function), ..]) => {
                let mut operands = old.operands.clone();
                operands[1] = Operand::LiteralExtInstInteger(match Function::from_u32(function)? {
                    Function::FMin => Function::NMin,
                    Function::FMax => Function::NMax,
                    Function::FClamp => Function::NClamp,
                    _ => return None,
                } as u32);
                (Op::ExtInst, operands)
            }
            // `!=` is true if either operand is a NaN.
            (Op::FOrdNotEqual, operands) => (Op::FUnordNotEqual, operands.to_vec()),
            // lavapipe 22.3 does not count a partial last subgroup. No driver can have fewer
            // subgroups than it takes to cover the items.
            (Op::Load, &[Operand::IdRef(variable), ..]) if Some(variable) == subgroups => {
                let size = self.subgroup_size(ty);
                let [reported, size] =
                    [variable, size].map(|input| self.add(Op::Load, ty, &[input]));
                let [last, one] =
                    [self.items - 1, 1].map(|number| self.builder.constant_bit32(ty, number));
                let full = self.add(Op::UDiv, ty, &[last, size]);
                let fewest = self.add(Op::IAdd, ty, &[full, one]);
                let flag = self.builder.type_bool();
                let is_short = self.add(Op::ULessThan, flag, &[reported, fewest]);
                (Op::Select, ids(&[is_short, fewest, reported]))
            }
            _ => return None,
        };
        Some(Instruction::new(code, Some(ty), old.result_id, operands))
    }

    fn add(&mut self, code: Op, ty: Word, operands: &[Word]) -> Word {
        let id = self.builder.id();
        self.block.push(Instruction::new(code, Some(ty), Some(id), ids(operands)));
        id
    }

    /// The width, signedness and component count of an integer type.
    fn integer(&self, ty: Word) -> Option<(u32, bool, u32)> {
        match self.types.get(&ty)?.operands[..] {
            [Operand::LiteralBit32(width), Operand::LiteralBit32(sign)] => {
                Some((width, sign == 1, 1))
            }
            [Operand::IdRef(scalar), Operand::LiteralBit32(count)] => {
                self.integer(scalar).map(|(width, is_signed, _)| (width, is_signed, count))
            }
            _ => None,
        }
    }

    fn unsigned(&mut self, width: u32, count: u32) -> Word {
        let scalar = self.builder.type_int(width, 0);
        if count == 1 { scalar } else { self.builder.type_vector(scalar, count) }
    }

    fn built_in(&self, wanted: BuiltIn) -> Option<Word> {
        self.builder.module_ref().annotations.iter().find_map(|annotation| {
            match annotation.operands[..] {
                [Operand::IdRef(id), _, Operand::BuiltIn(own)] if own == wanted => Some(id),
                _ => None,
            }
        })
    }

    /// The `SubgroupSize` input variable, which is declared here if the shader has none.
    fn subgroup_size(&mut self, word: Word) -> Word {
        self.built_in(BuiltIn::SubgroupSize).unwrap_or_else(|| {
            let pointer = self.builder.type_pointer(None, StorageClass::Input, word);
            let id = self.builder.variable(pointer, None, StorageClass::Input, None);
            self.builder.decorate(id, Decoration::BuiltIn, [BuiltIn::SubgroupSize.into()]);
            self.builder.module_mut().entry_points[0].operands.push(Operand::IdRef(id));
            id
        })
    }
}
