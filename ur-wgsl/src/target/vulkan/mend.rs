//! Mends naga's SPIR-V where it leaves undefined what WGSL defines, or differs from the other targets.

use std::collections::HashMap;
use std::mem;

use rspirv::dr::{Builder, Instruction, Module, Operand};
use rspirv::spirv::{BuiltIn, Decoration, GlslStd450Op as Function, Op, StorageClass, Word};

struct Mender {
    builder: Builder,
    types: HashMap<Word, Instruction>,
    type_of: HashMap<Word, Word>,
    /// The instructions of the block that is being mended.
    block: Vec<Instruction>,
    items: u32,
}

/// `items` are those of a workgroup.
pub(super) fn mend(mut module: Module, items: u32) -> Module {
    let types =
        module.types_global_values.iter().filter_map(|it| Some((it.result_id?, it.clone())));
    let types = types.collect();
    let type_of =
        module.all_inst_iter().filter_map(|it| it.result_id.zip(it.result_type)).collect();
    let mut functions = mem::take(&mut module.functions);
    let builder = Builder::new_from_module(module);
    let mut mender = Mender { builder, types, type_of, block: Vec::new(), items };
    let subgroups = mender.built_in(BuiltIn::NumSubgroups);
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for instruction in mem::take(&mut block.instructions) {
            let mended = mender.mended(&instruction, subgroups);
            mender.block.push(mended.unwrap_or(instruction));
        }
        block.instructions = mem::take(&mut mender.block);
    }
    Module { functions, ..mender.builder.module() }
}

fn ids(ids: &[Word]) -> Vec<Operand> {
    ids.iter().copied().map(Operand::IdRef).collect()
}

impl Mender {
    /// What replaces an instruction, after those that it needs have been added to the block.
    fn mended(&mut self, old: &Instruction, subgroups: Option<Word>) -> Option<Instruction> {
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
            // An integer is widened by its own sign, and not by that of the result.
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
            // Of a number and a NaN these give the number. A float that becomes an index passes one.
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
            // A NaN differs from everything.
            (Op::FOrdNotEqual, operands) => (Op::FUnordNotEqual, operands.to_vec()),
            // lavapipe 22.3 does not count a short last subgroup. No driver can do with fewer than this.
            (Op::Load, &[Operand::IdRef(variable), ..]) if Some(variable) == subgroups => {
                let size = self.subgroup_size(ty);
                let [reported, size] = [variable, size].map(|it| self.add(Op::Load, ty, &[it]));
                let [last, one] = [self.items - 1, 1].map(|it| self.builder.constant_bit32(ty, it));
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

    /// The width, the sign and the components of an integer type.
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
        self.builder.module_ref().annotations.iter().find_map(|it| match it.operands[..] {
            [Operand::IdRef(id), _, Operand::BuiltIn(own)] if own == wanted => Some(id),
            _ => None,
        })
    }

    /// The input variable, which is declared if the shader has none.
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
