//! Analyses and rewrites of the IR, and the order in which a target gets them.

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

/// What a target lacks, and so gets in simpler operations.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Profile {
    pub(crate) lacks_halves: bool,
    /// `Exp2`, `Log2`, `Sin`, `Cos` and `InverseSqrt`.
    pub(crate) lacks_functions: bool,
    /// Its subgroups are runs of so many items, and only `Lane` is an input.
    pub(crate) subgroup_size: Option<u32>,
    /// Items also compute the branches that they do not take, so a condition proves nothing.
    pub(crate) is_masked: bool,
}

pub(crate) fn optimise(kernel: &Kernel, profile: Profile) -> Kernel {
    let mut kernel = kernel.clone();
    simplify::simplify(&mut kernel, profile);
    // Unrolling has made more indices constant.
    promote(&mut kernel);
    expand::expand(&mut kernel, profile);
    simplify::simplify(&mut kernel, profile);
    prune(&mut kernel);
    kernel
}
