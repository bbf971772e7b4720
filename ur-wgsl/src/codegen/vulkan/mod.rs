//! Generates SPIR-V for the `vulkan` backend, through naga's own writer with its bounds checks on.
//! `zero` rewrites naga's module before that, and `patch` the SPIR-V afterwards, so that the
//! results match the other targets'. `layout` removes the decorations that Vulkan forbids.

mod layout;
mod patch;
mod zero;

use std::collections::HashSet;

use naga::Span;
use naga::back::spv::{self, BindingInfo, Capability, WriterFlags};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use rspirv::binary::Assemble;
use rspirv::dr::{self, Operand};
use rspirv::spirv::Op;

use crate::codegen::{Target, after_passes};
use crate::front::{CompileResult, Diagnostic, ValidModule};
use crate::ir::Kernel;
use crate::pass;
use crate::{Interface, Slot};

/// The capabilities that a device's features guarantee. naga would use more, such as 8-bit integers
/// to pack bytes.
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

/// Generates the code. Its bindings are numbered from 0 in one descriptor set, so that any slots
/// suit any device.
pub(crate) fn print(
    valid: &ValidModule,
    interface: &Interface,
    kernel: &Kernel,
) -> CompileResult<Vec<u32>> {
    let bindings = (0..).zip(&interface.bindings).map(|(number, used)| {
        let Slot { group, binding } = used.slot;
        (
            naga::ResourceBinding { group, binding },
            BindingInfo { binding: number, ..BindingInfo::default() },
        )
    });
    let clamp = BoundsCheckPolicy::Restrict;
    let options = spv::Options {
        // From 1.4 on, an entry point lists the bindings that it uses.
        lang_version: (1, 5),
        // `drop_initialisers` needs the names of variables, and then removes them.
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
        // naga's loop counters prevent unrolling, so they are added only if a loop may be endless.
        force_loop_bounding: !pass::loops_end(&after_passes(kernel, Target::VulkanSpirv)),
        ..spv::Options::default()
    };
    let chosen = spv::PipelineOptions {
        shader_stage: naga::ShaderStage::Compute,
        entry_point: interface.name.clone(),
    };
    let mut module = valid.module.clone();
    zero::zero_large_variables(&mut module)?;
    zero::zero_workgroup_variables(&mut module)?;
    let valid = ValidModule::resolved(module)?;
    let words = spv::write_vec(&valid.module, &valid.info, &options, Some(&chosen));
    let words = words.map_err(|error| Diagnostic::from_error(Span::UNDEFINED, &error))?;
    let mut module =
        dr::load_words(words).map_err(|error| Diagnostic::from_error(Span::UNDEFINED, &error))?;
    module.entry_points[0].operands[2] = Operand::LiteralString(kernel.name.clone());
    drop_initialisers(&mut module);
    layout::remove_forbidden_layouts(&mut module);
    Ok(patch::patch(module, kernel.items()).assemble())
}

/// Removes the initialiser of each variable that a loop zeroes. naga gives every variable one.
fn drop_initialisers(module: &mut dr::Module) {
    let names = std::mem::take(&mut module.debug_names);
    let zeroed: HashSet<_> = names
        .iter()
        .filter_map(|debug_name| match &debug_name.operands[..] {
            [Operand::IdRef(id), Operand::LiteralString(name)] if name == zero::ZEROED => Some(*id),
            _ => None,
        })
        .collect();
    for variable in
        module.all_inst_iter_mut().filter(|instruction| instruction.class.opcode == Op::Variable)
    {
        if variable.result_id.is_some_and(|id| zeroed.contains(&id)) {
            variable.operands.truncate(1);
        }
    }
}
