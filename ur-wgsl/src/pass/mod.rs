//! Analyses and rewrites of the IR. Each target calls `optimise` with its `Profile`. Every pass
//! keeps the kernel's results, and removes a bounds check only where it has proved the index in
//! bounds.

mod expand;
mod fold;
mod guard;
mod promote;
mod prune;
mod simplify;
#[cfg(test)]
mod tests;
pub(crate) mod uniformity;
mod verify;

pub(crate) use guard::loops_end;
pub(crate) use verify::{Stage, debug_verify};

use crate::ir::Kernel;

/// Describes a target: what it lacks is expanded into simpler operations.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Profile {
    pub(crate) lacks_f16: bool,
    /// Whether the target lacks `Exp2`, `Log2`, `Sin`, `Cos` and `InverseSqrt`.
    pub(crate) lacks_transcendentals: bool,
    /// Set if the target's subgroups are this many consecutive items. `Lane` is then its only
    /// subgroup input.
    pub(crate) subgroup_size: Option<u32>,
    /// Whether items also compute the branches that they do not take. A condition then proves
    /// nothing.
    pub(crate) is_masked: bool,
}

/// A rewrite of a whole kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pass {
    Simplify,
    Promote,
    Expand,
    Prune,
    BoundLoops,
    LoadIndicesOnce,
}

impl Pass {
    /// Runs the pass. Tests and debug builds then verify its result.
    pub(crate) fn run(self, kernel: &mut Kernel, profile: Profile) {
        match self {
            Self::Simplify => simplify::simplify(kernel, profile),
            Self::Promote => promote::promote(kernel),
            Self::Expand => expand::expand(kernel, profile),
            Self::Prune => _ = prune::prune(kernel),
            Self::BoundLoops => guard::bound_loops(kernel),
            Self::LoadIndicesOnce => guard::load_indices_once(kernel),
        }
        debug_verify(kernel, Stage::Pass(self, profile));
    }
}

pub(crate) fn optimise(kernel: &Kernel, profile: Profile) -> Kernel {
    let mut kernel = kernel.clone();
    // Unrolling in the first `Simplify` makes more indices constant, so more memories can become
    // variables.
    for pass in [Pass::Simplify, Pass::Promote, Pass::Expand, Pass::Simplify, Pass::Prune] {
        pass.run(&mut kernel, profile);
    }
    kernel
}

/// Prunes the kernel, and returns for each variable whether it is live across a barrier.
pub(crate) fn live_across_barriers(kernel: &mut Kernel) -> Vec<bool> {
    let live = prune::prune(kernel);
    debug_verify(kernel, Stage::Pass(Pass::Prune, Profile::default()));
    live
}
