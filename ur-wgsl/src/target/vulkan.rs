//! naga's own SPIR-V, with its bounds checks on, and mended where it leaves undefined what WGSL defines.

use std::collections::HashMap;
use std::mem;

use naga::Span;
use naga::back::spv::{self, BindingInfo, WriterFlags};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use rspirv::binary::Assemble;
use rspirv::dr::{self, Builder, Instruction, Operand};
use rspirv::spirv::{GlslStd450Op as Function, Op, Word};

use crate::front::{Checked, Fault, Valid};
use crate::ir::Kernel;
use crate::pass::{self, Profile};
use crate::{Interface, Slot};

/// Its bindings are numbered from 0 in one set, so that any slots suit any device.
pub(crate) fn print(valid: &Valid, interface: &Interface, kernel: &Kernel) -> Checked<Vec<u32>> {
    let bindings = (0..).zip(&interface.bindings).map(|(number, it)| {
        let Slot(group, binding) = it.slot;
        (
            naga::ResourceBinding { group, binding },
            BindingInfo { binding: number, ..BindingInfo::default() },
        )
    });
    let clamp = BoundsCheckPolicy::Restrict;
    let options = spv::Options {
        // From 1.4 on, an entry point lists the bindings that it uses.
        lang_version: (1, 5),
        flags: WriterFlags::empty(),
        binding_map: bindings.collect(),
        bounds_check_policies: BoundsCheckPolicies {
            index: clamp,
            buffer: clamp,
            image_load: clamp,
            binding_array: clamp,
        },
        // Its counters keep loops from being unrolled, so they go only where a loop may need one.
        force_loop_bounding: !pass::loops_end(&pass::optimise(kernel, Profile::default())),
        ..spv::Options::default()
    };
    let chosen = spv::PipelineOptions {
        shader_stage: naga::ShaderStage::Compute,
        entry_point: interface.name.clone(),
    };
    let words = spv::write_vec(&valid.module, &valid.info, &options, Some(&chosen));
    let words = words.map_err(|error| Fault::of(Span::UNDEFINED, &error))?;
    let mut module = dr::load_words(words).map_err(|error| Fault::of(Span::UNDEFINED, &error))?;
    module.entry_points[0].operands[2] = Operand::LiteralString(kernel.name.clone());
    Ok(mend(module).assemble())
}

fn mend(mut module: dr::Module) -> dr::Module {
    let types = HashMap::<Word, Instruction>::from_iter(
        module.types_global_values.iter().filter_map(|it| Some((it.result_id?, it.clone()))),
    );
    let mut functions = mem::take(&mut module.functions);
    let mut builder = Builder::new_from_module(module);
    for block in functions.iter_mut().flat_map(|function| &mut function.blocks) {
        for mut instruction in mem::take(&mut block.instructions) {
            match (instruction.class.opcode, &mut instruction.operands[..]) {
                // WGSL takes the amount modulo the width.
                (
                    Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic,
                    [_, amount],
                ) => {
                    if let Some((ty, mask)) =
                        instruction.result_type.and_then(|ty| shift_mask(&mut builder, &types, ty))
                    {
                        let id = builder.id();
                        let operands =
                            vec![mem::replace(amount, Operand::IdRef(id)), Operand::IdRef(mask)];
                        block.instructions.push(Instruction::new(
                            Op::BitwiseAnd,
                            Some(ty),
                            Some(id),
                            operands,
                        ));
                    }
                }
                // Of a number and a NaN these give the number. A float that becomes an index passes one.
                (Op::ExtInst, [_, Operand::LiteralExtInstInteger(function), ..]) => {
                    *function = match Function::from_u32(*function) {
                        Some(Function::FMin) => Function::NMin as u32,
                        Some(Function::FMax) => Function::NMax as u32,
                        Some(Function::FClamp) => Function::NClamp as u32,
                        _ => *function,
                    };
                }
                // A NaN differs from everything.
                (Op::FOrdNotEqual, operands) => {
                    instruction = Instruction::new(
                        Op::FUnordNotEqual,
                        instruction.result_type,
                        instruction.result_id,
                        operands.to_vec(),
                    );
                }
                _ => {}
            }
            block.instructions.push(instruction);
        }
    }
    dr::Module { functions, ..builder.module() }
}

/// The type of the amounts by which a `shifted` is shifted, and the bits of them that count.
fn shift_mask(
    builder: &mut Builder,
    types: &HashMap<Word, Instruction>,
    shifted: Word,
) -> Option<(Word, Word)> {
    let int = builder.type_int(32, 0);
    match types.get(&shifted)?.operands[..] {
        [Operand::LiteralBit32(width), _] => Some((int, builder.constant_bit32(int, width - 1))),
        [Operand::IdRef(scalar), Operand::LiteralBit32(count)] => {
            let ((_, mask), vector) =
                (shift_mask(builder, types, scalar)?, builder.type_vector(int, count));
            Some((vector, builder.constant_composite(vector, vec![mask; count as usize])))
        }
        _ => None,
    }
}
