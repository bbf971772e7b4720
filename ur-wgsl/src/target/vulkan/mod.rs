//! naga's own SPIR-V, with its bounds checks on.

mod mend;
mod zero;

use std::collections::HashSet;

use naga::Span;
use naga::back::spv::{self, BindingInfo, Capability, WriterFlags};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use rspirv::binary::Assemble;
use rspirv::dr::{self, Operand};
use rspirv::spirv::Op;

use crate::front::{Checked, Fault, Valid};
use crate::ir::Kernel;
use crate::pass::{self, Profile};
use crate::{Interface, Slot};

/// What a device's features vouch for. naga would use more, such as 8-bit integers to pack bytes.
const CAPABILITIES: &[Capability] = &[
    Capability::Shader,
    Capability::Float16,
    Capability::StorageBuffer16BitAccess,
    Capability::UniformAndStorageBuffer16BitAccess,
    Capability::Float64,
    Capability::Int64,
    Capability::GroupNonUniform,
    Capability::GroupNonUniformArithmetic,
    Capability::GroupNonUniformBallot,
    Capability::GroupNonUniformQuad,
    Capability::GroupNonUniformShuffle,
    Capability::GroupNonUniformShuffleRelative,
    Capability::GroupNonUniformVote,
];

/// Its bindings are numbered from 0 in one set, so that any slots suit any device.
pub(crate) fn print(valid: &Valid, interface: &Interface, kernel: &Kernel) -> Checked<Vec<u32>> {
    let bindings = (0..).zip(&interface.bindings).map(|(number, it)| {
        let Slot { group, binding } = it.slot;
        (
            naga::ResourceBinding { group, binding },
            BindingInfo { binding: number, ..BindingInfo::default() },
        )
    });
    let clamp = BoundsCheckPolicy::Restrict;
    let options = spv::Options {
        // From 1.4 on, an entry point lists the bindings that it uses.
        lang_version: (1, 5),
        // For the names of variables, which go again below.
        flags: WriterFlags::DEBUG,
        capabilities: Some(CAPABILITIES.iter().copied().collect()),
        use_storage_input_output_16: false,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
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
    let mut module = valid.module.clone();
    zero::zero_large_variables(&mut module)?;
    zero::zero_workgroup_variables(&mut module)?;
    let valid = Valid::resolved(module)?;
    let words = spv::write_vec(&valid.module, &valid.info, &options, Some(&chosen));
    let words = words.map_err(|error| Fault::of(Span::UNDEFINED, &error))?;
    let mut module = dr::load_words(words).map_err(|error| Fault::of(Span::UNDEFINED, &error))?;
    module.entry_points[0].operands[2] = Operand::LiteralString(kernel.name.clone());
    drop_initialisers(&mut module);
    Ok(mend::mend(module, kernel.items()).assemble())
}

/// naga gives every variable one, also those that a loop zeroes.
fn drop_initialisers(module: &mut dr::Module) {
    let names = std::mem::take(&mut module.debug_names);
    let zeroed = HashSet::<_>::from_iter(names.iter().filter_map(|it| match &it.operands[..] {
        [Operand::IdRef(id), Operand::LiteralString(name)] if name == zero::ZEROED => Some(*id),
        _ => None,
    }));
    for variable in module.all_inst_iter_mut().filter(|it| it.class.opcode == Op::Variable) {
        if variable.result_id.is_some_and(|id| zeroed.contains(&id)) {
            variable.operands.truncate(1);
        }
    }
}
