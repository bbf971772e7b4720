//! The description of a device that code is made for, and what the passes are told of it. Devices with
//! equal descriptions get the same code.

use ur_core::generated::Indirect;
use ur_core::{Architecture, DeviceInfo, DeviceKind, Features, Instructions, Quirks};

use super::{Target, host};
use crate::ir::Kernel;
use crate::pass::{
    Accesses, Collectives, Matrices, Profile, SubgroupInputs, Subgroups, UNROLL_BUDGET,
};

/// The push constants that every Vulkan device has, in bytes.
const LEAST_PUSH_CONSTANT_BYTES: u32 = 128;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Description {
    pub(crate) target: Target,
    pub(crate) kind: DeviceKind,
    pub(crate) features: Features,
    pub(crate) architecture: Architecture,
    pub(crate) subgroup_size: Option<u32>,
    /// The multiple of bytes at which the driver can bind a buffer.
    pub(crate) slice_alignment: u64,
    /// Whether the code may assume that every binding starts at a multiple of 16 bytes.
    pub(crate) has_aligned_bindings: bool,
    /// Set if the code is for indirect launches.
    pub(crate) indirect: Option<Indirect>,
}

impl Description {
    /// Describes a device, unless it takes none of the targets.
    pub(crate) fn of(device: &DeviceInfo) -> Option<Self> {
        Some(Self {
            target: Target::of(device.features)?,
            kind: device.kind,
            features: device.features,
            architecture: device.architecture.clone(),
            subgroup_size: device.limits.subgroup_size,
            slice_alignment: device.limits.slice_alignment,
            has_aligned_bindings: true,
            indirect: None,
        })
    }

    /// Describes a recent device that takes this target, for code that is only shown.
    pub(crate) fn typical(target: Target) -> Self {
        let mut architecture = Architecture::default();
        architecture.instructions = Instructions::all();
        architecture.push_constant_bytes = LEAST_PUSH_CONSTANT_BYTES;
        Self {
            target,
            kind: DeviceKind::Gpu,
            features: Features::F16 | Features::F64 | Features::INT64 | Features::SUBGROUPS,
            architecture: if target == Target::Ptx {
                Architecture::nvidia(80)
            } else {
                architecture
            },
            subgroup_size: None,
            slice_alignment: if target == Target::Ptx { 1 } else { 256 },
            has_aligned_bindings: true,
            indirect: None,
        }
    }

    /// On `host`, what else decides the code: Cranelift's version and the processor's features.
    pub(crate) fn host_compiler(&self) -> Option<String> {
        (self.target == Target::Host).then(host::compiler)
    }

    pub(super) fn has(&self, instructions: Instructions) -> bool {
        self.architecture.instructions.contains(instructions)
    }

    /// Whether a memory is a binding that may start after its buffer does.
    pub(super) fn has_offset(&self, kernel: &Kernel, memory: usize) -> bool {
        memory < kernel.bindings
            && u64::from(kernel.memories[memory].alignment) < self.slice_alignment
    }

    /// NVIDIA's compute capability, or the least that we make PTX for.
    pub(super) fn compute_capability(&self) -> u32 {
        self.architecture.compute_capability.unwrap_or(50)
    }

    pub(crate) fn profile(&self, kernel: &Kernel) -> Profile {
        let Architecture { instructions, matrix_shapes, quirks, .. } = &self.architecture;
        let driver = Profile {
            instructions: *instructions,
            has_f64: self.features.contains(Features::F64 | Features::INT64),
            has_half_minimum: true,
            has_transcendentals: true,
            subgroups: Subgroups { size: self.subgroup_size, ..Subgroups::default() },
            accesses: Accesses::Wide,
            has_aligned_bindings: self.has_aligned_bindings,
            unroll_budget: UNROLL_BUDGET,
            // The time that lavapipe 22 takes to build accesses to private memory, or loops over it,
            // grows with the square of their number.
            max_selected_cells: if quirks.contains(Quirks::SHORT_LOOPS) { 32 } else { 4 },
            unrolls_partly: self.kind != DeviceKind::Cpu,
            prefetch_bytes: if self.kind == DeviceKind::Cpu { 0 } else { 64 },
            // A function could not read the hidden zero, and that driver inlines everything anyway.
            has_calls: !quirks.contains(Quirks::FOLDED_ZEROS),
            has_driver_compiler: true,
            loops_over_items: self.kind == DeviceKind::Cpu,
            assumes_loops_end: true,
            quirks: *quirks,
            indirect: self.indirect,
            ..Profile::default()
        };
        let shader_subgroups = Subgroups {
            inputs: SubgroupInputs::Vulkan,
            has_ballot: true,
            collectives: Collectives::All,
            ..driver.subgroups
        };
        match self.target {
            Target::Host => Profile {
                has_aligned_bindings: self.has_aligned_bindings,
                indirect: self.indirect,
                ..host::profile(kernel)
            },
            Target::Ptx => {
                let is_ampere = self.compute_capability() >= 80;
                Profile {
                    has_half_conversions: true,
                    has_half_minimum: is_ampere,
                    subgroups: Subgroups {
                        size: Some(32),
                        inputs: SubgroupInputs::Lane,
                        has_ballot: true,
                        collectives: match is_ampere {
                            true => Collectives::IntegerReductions,
                            false => Collectives::Votes,
                        },
                    },
                    matrices: if matrix_shapes.is_empty() { Matrices::None } else { Matrices::Mma },
                    // With more, `ptxas` gives a tensor-core product registers for only one workgroup.
                    prefetch_bytes: 32,
                    pins_loads: true,
                    // PTX is a machine's language, in which a loop may spin for ever.
                    assumes_loops_end: false,
                    ..driver
                }
            }
            Target::OpenClC | Target::KernelSpirv => Profile {
                instructions: *instructions & (Instructions::FMA | Instructions::F16),
                has_exact_fma: true,
                ..driver
            },
            Target::VulkanSpirv => {
                let has_layout = self.has(Instructions::WORKGROUP_LAYOUT);
                Profile {
                    subgroups: shader_subgroups,
                    matrices: match has_layout {
                        true => Matrices::Opaque(matrix_shapes.clone()),
                        false => Matrices::None,
                    },
                    accesses: if has_layout {
                        Accesses::TypedPrivate
                    } else {
                        Accesses::TypedInternal
                    },
                    is_structured: true,
                    ..driver
                }
            }
            Target::Wgsl => Profile {
                instructions: *instructions
                    & (Instructions::FMA | Instructions::F16 | Instructions::PACKED_DOT),
                has_half_minimum: false,
                subgroups: shader_subgroups,
                matrices: Matrices::Staged(matrix_shapes.clone()),
                is_structured: true,
                ..driver
            },
        }
    }
}
