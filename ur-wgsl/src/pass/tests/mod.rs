//! Tests of the passes and the verifier. They are inside the crate, as the IR is private to it.

mod files;
mod guards;
mod verifier;

use crate::Module;
use crate::ir::Kernel;

/// The entry point `main` of a source, as lowering leaves it.
fn lowered(source: &str) -> Kernel {
    Module::new(source).unwrap().compile("main", &[]).unwrap().kernel.as_ref().clone()
}
