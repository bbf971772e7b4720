//! Analyses and rewrites of the IR. Each target calls `optimise` with its `Profile`. Every pass
//! keeps the kernel's results, and removes a bounds check only where it has proved the index in
//! bounds.

mod expand;
mod fold;
mod guard;
mod promote;
mod prune;
mod simplify;
pub(crate) mod uniformity;

pub(crate) use guard::{bound_loops, load_indices_once, loops_end};
pub(crate) use promote::promote;
pub(crate) use prune::prune;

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

pub(crate) fn optimise(kernel: &Kernel, profile: Profile) -> Kernel {
    let mut kernel = kernel.clone();
    simplify::simplify(&mut kernel, profile);
    // Unrolling has made more indices constant, so more memories can become variables.
    promote(&mut kernel);
    expand::expand(&mut kernel, profile);
    simplify::simplify(&mut kernel, profile);
    prune(&mut kernel);
    kernel
}
