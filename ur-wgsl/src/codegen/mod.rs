//! The code generators, one for each kernel format that devices take. `Shader` picks a target from
//! a device's features. Each generator runs the passes for its own `Profile` on a copy of the
//! kernel.

pub(crate) mod host;
mod kernel_spirv;
mod opencl;
mod ptx;
mod steps;
pub(crate) mod vulkan;

use std::fmt;

use ur_core::Features;

use crate::ir::Kernel;
use crate::pass::{self, Pass, Profile};

/// A kernel format that a [`Shader`](crate::Shader) can be compiled to.
///
/// ```
/// let module = ur_wgsl::Module::new("@compute @workgroup_size(1) fn main() {}")?;
/// let ptx = module.compile("main", &[])?.emit(ur_wgsl::Target::Ptx)?;
/// assert!(ptx.starts_with(b".version"));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// Machine code for `host`, which is shown as Cranelift's IR.
    Host,
    /// PTX, for `cuda`.
    Ptx,
    /// SPIR-V for `vulkan`.
    VulkanSpirv,
    /// OpenCL C, for `opencl`.
    OpenClC,
    /// SPIR-V for `level_zero`.
    KernelSpirv,
}

impl Target {
    /// Every target. A device gets the first that it takes.
    pub const ALL: &'static [Self] =
        &[Self::Host, Self::Ptx, Self::VulkanSpirv, Self::OpenClC, Self::KernelSpirv];

    /// The target's name on a command line, such as `opencl-c`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Ptx => "ptx",
            Self::VulkanSpirv => "vulkan-spirv",
            Self::OpenClC => "opencl-c",
            Self::KernelSpirv => "kernel-spirv",
        }
    }

    /// Describes the target to the passes.
    pub(crate) fn profile(self) -> Profile {
        match self {
            Self::Host => Profile {
                lacks_f16: true,
                lacks_transcendentals: true,
                subgroup_size: Some(host::VECTOR_LANES),
                is_masked: true,
            },
            Self::Ptx => Profile { subgroup_size: Some(32), ..Profile::default() },
            Self::OpenClC | Self::KernelSpirv => Profile { lacks_f16: true, ..Profile::default() },
            Self::VulkanSpirv => Profile::default(),
        }
    }

    /// The target for a device with these features.
    pub(crate) fn of(features: Features) -> Option<Self> {
        Self::ALL.iter().copied().find(|target| {
            features.contains(match target {
                Self::Host => Features::CLOSURES,
                Self::Ptx => Features::PTX,
                Self::VulkanSpirv => Features::VULKAN_SPIRV,
                Self::OpenClC => Features::OPENCL_C,
                Self::KernelSpirv => Features::KERNEL_SPIRV,
            })
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Returns a copy of the kernel after all the passes for a target.
pub(crate) fn after_passes(kernel: &Kernel, target: Target) -> Kernel {
    let mut kernel = pass::optimise(kernel, target.profile());
    // These formats go to a driver's compiler, whose assumptions the kernel is guarded against.
    if matches!(target, Target::Ptx | Target::OpenClC | Target::KernelSpirv) {
        Pass::BoundLoops.run(&mut kernel, target.profile());
        Pass::LoadIndicesOnce.run(&mut kernel, target.profile());
    }
    kernel
}

pub(crate) fn ptx(kernel: &Kernel) -> String {
    ptx::print(&after_passes(kernel, Target::Ptx))
}

pub(crate) fn opencl_c(kernel: &Kernel) -> String {
    opencl::print(&after_passes(kernel, Target::OpenClC))
}

pub(crate) fn kernel_spirv(kernel: &Kernel) -> Result<Vec<u32>, rspirv::dr::Error> {
    kernel_spirv::print(&after_passes(kernel, Target::KernelSpirv))
}
