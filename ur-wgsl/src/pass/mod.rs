//! Analyses and rewrites of the IR. `optimise` runs them in order, for the `Profile` of a device. Every
//! pass keeps the kernel's results, and removes a bounds check only where it has proved the index in
//! bounds.

mod alignment;
mod converge;
mod expand;
mod flow;
mod fuse;
mod guard;
mod hoist;
mod indirect;
mod matrix;
mod pin;
mod prefetch;
mod profile;
mod promote;
mod prune;
mod report;
mod retype;
mod select;
mod share;
mod simplify;
mod structure;
mod tables;
#[cfg(test)]
mod tests;
mod vectorize;
mod verify;
mod zero;

use ur_core::{Instructions, Quirks};

pub(crate) use self::profile::{
    Accesses, Collectives, Matrices, Profile, SubgroupInputs, Subgroups, UNROLL_BUDGET,
};
use self::simplify::Unrolling;
use self::verify::{Stage, debug_verify};
use crate::ir::{Kernel, Op, Space, StmtKind, Ty};

/// A rewrite of a whole kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    /// `Simplify`, which also unrolls loops.
    Unroll,
    /// `Simplify`, which also unrolls small loops several iterations at a time.
    UnrollPartly,
    Simplify,
    Hoist,
    Promote,
    Prune,
    FlattenWorkgroup,
    SelectCells,
    ExpandMatrices,
    IdentifyItem,
    Fuse,
    WidenHalves,
    Expand,
    SharePrivate,
    MoveTables,
    Vectorize,
    Retype,
    PinLoads,
    Prefetch,
    ZeroWorkgroup,
    ReadGrid,
    MoveReport,
    BoundLoops,
    DetectCutLoops,
    HideZeros,
    Converge,
    LoadIndicesOnce,
    Structure,
}

/// The passes that `optimise` runs, where they apply. Unrolling makes indices constant, which lets
/// memories become variables, whose values may let more loops be unrolled.
#[rustfmt::skip]
const PIPELINE: &[Pass] = {
    use Pass::*;
    &[
        // Code for any device.
        FlattenWorkgroup, SelectCells, Unroll, Promote, Unroll, Promote, Hoist, UnrollPartly, Prune,
        // Code of the instructions that this one has.
        ExpandMatrices, IdentifyItem, Fuse, WidenHalves, Expand, Simplify, Prune, Fuse,
        // Its layout in memory.
        SharePrivate, MoveTables, Vectorize, Retype, PinLoads, Prefetch, ZeroWorkgroup, ReadGrid,
        MoveReport, Simplify, Prune,
        // What its driver needs.
        BoundLoops, DetectCutLoops, HideZeros, Converge, LoadIndicesOnce, Structure,
    ]
};

impl Pass {
    /// Whether the pass is needed for this kernel on such a device.
    fn applies(self, kernel: &Kernel, profile: &Profile) -> bool {
        let has = |instructions| profile.instructions.contains(instructions);
        match self {
            Self::FlattenWorkgroup => {
                profile.subgroups.inputs != SubgroupInputs::Lane
                    && kernel.size[0] < kernel.items()
                    && (kernel.uses_subgroups() || kernel.uses(Ty::is_matrix))
            }
            Self::SelectCells => profile.max_selected_cells > 0,
            Self::UnrollPartly => profile.unrolls_partly,
            Self::ExpandMatrices => kernel.uses(Ty::is_matrix),
            Self::Fuse => has(Instructions::FMA),
            Self::WidenHalves => !has(Instructions::F16) && kernel.uses(Ty::is_half),
            Self::Vectorize => profile.accesses != Accesses::Scalar,
            Self::Retype => retype::is_typed(&Space::Private, profile),
            Self::PinLoads => profile.pins_loads,
            Self::Prefetch => profile.prefetch_bytes > 0,
            Self::ReadGrid => profile.indirect.is_some(),
            Self::IdentifyItem | Self::MoveReport => kernel.report.is_some(),
            Self::BoundLoops => profile.assumes_loops_end,
            Self::DetectCutLoops => profile.quirks.contains(Quirks::SHORT_LOOPS),
            Self::Converge => profile.quirks.contains(Quirks::CONDITIONAL_BARRIERS),
            Self::HideZeros => profile.quirks.contains(Quirks::FOLDED_ZEROS),
            Self::LoadIndicesOnce => profile.has_driver_compiler,
            Self::Structure => profile.is_structured,
            _ => true,
        }
    }

    /// Runs the pass. Tests and debug builds then verify its result.
    fn run(self, kernel: &mut Kernel, profile: &Profile) {
        match self {
            Self::Unroll => simplify::simplify(kernel, profile, Unrolling::Fully),
            Self::UnrollPartly => simplify::simplify(kernel, profile, Unrolling::Partly),
            Self::SelectCells => select::select_cells(kernel, profile),
            Self::Hoist => hoist::hoist(kernel),
            Self::Simplify => simplify::simplify(kernel, profile, Unrolling::Never),
            Self::Promote => promote::promote(kernel),
            Self::Prune => prune::prune(kernel),
            Self::FlattenWorkgroup => expand::flatten_workgroup(kernel),
            Self::ExpandMatrices => matrix::expand(kernel, profile),
            Self::Fuse => fuse::fuse(kernel),
            Self::WidenHalves => expand::half::widen(kernel, profile),
            Self::Expand => expand::expand(kernel, profile),
            Self::SharePrivate => share::share(kernel),
            Self::MoveTables => tables::move_to_buffer(kernel),
            Self::Vectorize => vectorize::vectorize(kernel, profile),
            Self::Retype => retype::retype(kernel, profile),
            Self::PinLoads => pin::pin_loads(kernel),
            Self::Prefetch => prefetch::prefetch(kernel, profile),
            Self::ZeroWorkgroup => zero::zero_workgroup_memory(kernel, profile),
            Self::ReadGrid => indirect::read_grid(kernel, profile),
            Self::IdentifyItem => report::identify_item(kernel),
            Self::MoveReport => report::move_last(kernel),
            Self::BoundLoops => guard::bound_loops(kernel),
            Self::DetectCutLoops => guard::detect_cut_loops(kernel),
            Self::Converge => converge::converge(kernel),
            Self::HideZeros => guard::hide_zeros(kernel),
            Self::LoadIndicesOnce => guard::load_indices_once(kernel),
            Self::Structure => structure::structure(kernel),
        }
        debug_verify(kernel, Stage::Pass(self, profile));
    }
}

/// Returns a copy of the kernel that has only what such a device can run.
pub(crate) fn optimise(lowered: &Kernel, profile: &Profile) -> Kernel {
    let mut kernel = lowered.clone();
    if profile.has_aligned_bindings {
        let bindings = &mut kernel.memories[..kernel.bindings];
        bindings.iter_mut().for_each(|memory| memory.alignment = memory.alignment.max(16));
    }
    for pass in PIPELINE {
        if pass.applies(&kernel, profile) {
            pass.run(&mut kernel, profile);
        }
    }
    // Each binding keeps only the alignment that its type or an access needs.
    let mut needed: Vec<_> =
        lowered.memories[..lowered.bindings].iter().map(|own| own.alignment).collect();
    kernel.walk(|statement| {
        let Some(at) = statement.address().filter(|at| at.memory < lowered.bindings) else {
            return;
        };
        let is_matrix =
            matches!(statement.kind, StmtKind::StoreMatrix(..) | StmtKind::Let(_, Op::Matrix(_)));
        if is_matrix || at.bytes > needed[at.memory] {
            needed[at.memory] = needed[at.memory].max(16);
        }
    });
    kernel.memories.iter_mut().zip(needed).for_each(|(memory, needed)| memory.alignment = needed);
    kernel
}

/// Returns a copy of the kernel after the passes that do not depend on the device, to be shown.
pub(crate) fn optimise_for_any_device(kernel: &Kernel) -> Kernel {
    let (mut kernel, profile) =
        (kernel.clone(), Profile { unroll_budget: UNROLL_BUDGET, ..Profile::default() });
    let passes = PIPELINE.iter().skip(1).take_while(|&&pass| pass != Pass::ExpandMatrices);
    for pass in passes {
        if pass.applies(&kernel, &profile) {
            pass.run(&mut kernel, &profile);
        }
    }
    kernel
}

/// The memory that a kernel needs beside its bindings, in bytes.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Usage {
    pub(crate) private_bytes: u64,
    pub(crate) workgroup_bytes: u64,
    pub(crate) constant_bytes: u64,
}

impl Usage {
    pub(crate) fn of(kernel: &Kernel) -> Self {
        let mut usage = Self { private_bytes: 0, workgroup_bytes: 0, constant_bytes: 0 };
        for (_, memory) in kernel.internal_memories() {
            *match memory.space {
                Space::Private => &mut usage.private_bytes,
                Space::Workgroup => &mut usage.workgroup_bytes,
                _ => &mut usage.constant_bytes,
            } += u64::from(memory.bytes);
        }
        usage
    }
}

/// Finishes a kernel that lowering has just made, and returns what its limits are checked against.
pub(crate) fn after_lowering(kernel: &mut Kernel) -> Usage {
    debug_verify(kernel, Stage::Lowering);
    Pass::Promote.run(kernel, &Profile::default());
    let mut shared = kernel.clone();
    share::share(&mut shared);
    Usage::of(&shared)
}
