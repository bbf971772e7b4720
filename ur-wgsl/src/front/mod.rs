//! The front end: from WGSL text to a typed tree. `Module` calls it, and `lower` takes its result.
//! Its cost is linear in the source, and no source can make it recurse beyond the limits.
//!
//! | Module | Job |
//! |---|---|
//! | `source`, `diagnostic` | the text, places in it, and errors that quote it |
//! | `syntax` | tokens, the parser and its tree |
//! | `check` | names, types and the other rules of the language |
//! | `tree`, `types`, `texture` | the typed tree that `check` makes |
//! | `builtin` | the names and signatures of operators and built-in functions |
//! | `constant` | the values of constant and override expressions |
//! | `format` | the format strings of `debugPrintf` |
//! | `uniformity` | whether all items reach each barrier and subgroup operation together |
//! | `reflect` | an entry point's `Interface` |

pub(crate) mod builtin;
mod check;
pub(crate) mod constant;
mod diagnostic;
pub(crate) mod format;
mod reflect;
mod source;
mod syntax;
pub(crate) mod texture;
pub(crate) mod tree;
pub(crate) mod types;
mod uniformity;

use std::collections::HashMap;
use std::thread;

pub(crate) use diagnostic::{CompileResult, Diagnostic, fail};
pub(crate) use reflect::{Resources, interface};
pub(crate) use source::{Sources, Span};
use tree::{Program, ShaderStage};
use ur_core::{Error, ErrorKind, Result};

use crate::Override;

/// The compiler thread's stack: several times what an unoptimised compiler needs at the limits.
/// Only the pages that are used take memory.
const STACK_BYTES: usize = 256 << 20;

/// What a valid module offers. The trees are not kept: making them again is cheap, and they would
/// be dropped on a stack that may be small.
pub(crate) struct Outline {
    /// The names of the compute entry points, in the order of the source.
    pub(crate) entry_points: Vec<String>,
    pub(crate) overrides: Vec<Override>,
}

/// Runs `compile` on a thread whose stack no source within the limits can fill. A panic becomes an
/// error.
pub(crate) fn on_compiler_thread<T: Send>(compile: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("ur-wgsl".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn_scoped(scope, compile).map_err(|error| {
            Error::new(
                ErrorKind::OutOfResources,
                format!("the compiler's thread did not start: {error}"),
            )
        })?;
        thread.join().unwrap_or_else(|payload| {
            let text = ur_core::adapter::panic_text(&*payload);
            Err(Error::new(ErrorKind::BuildFailed, format!("the compiler failed: {text}")))
        })
    })
}

/// Checks all of a module that can be checked while its overrides have no values.
pub(crate) fn validate(sources: &Sources) -> CompileResult<Outline> {
    let mut program = check::check(&syntax::parse(sources)?, None)?;
    uniformity::analyse(&program, false)?;
    program.functions.sort_by_key(|function| function.span.start);
    program.overrides.sort_by_key(|(_, span)| span.start);
    let kernels = program.functions.into_iter().filter(|function| {
        function.entry_point.as_ref().is_some_and(|own| own.stage == ShaderStage::Compute)
    });
    Ok(Outline {
        entry_points: kernels.map(|function| function.name).collect(),
        overrides: program.overrides.into_iter().map(|(constant, _)| constant).collect(),
    })
}

/// Returns what one entry point of a valid module uses, with these values for its overrides, each
/// given by name or by `@id`. The entry point is the last function.
pub(crate) fn specialise(
    sources: &Sources,
    outline: &Outline,
    entry_point: &str,
    constants: &[(&str, f64)],
) -> CompileResult<Program> {
    let mut overrides = HashMap::new();
    for &(key, value) in constants {
        let id = key.parse::<u16>().ok();
        let is_meant =
            |constant: &&Override| constant.name == key || id.is_some() && constant.id == id;
        let Some(Override { name, scalar, .. }) = outline.overrides.iter().find(is_meant) else {
            let names: Vec<_> = outline.overrides.iter().map(|constant| &*constant.name).collect();
            let has = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            fail!(Span::UNDEFINED, "there is no override constant {key:?} (the source has {has})");
        };
        let Some(value) = constant::Value::of_override(value, (*scalar).into()) else {
            fail!(
                Span::UNDEFINED,
                "the override constant {name:?} is a {scalar}, which cannot hold {value}"
            );
        };
        if overrides.insert(&**name, value).is_some() {
            fail!(Span::UNDEFINED, "the override constant {name:?} is set twice");
        }
    }
    let pipeline = check::Pipeline { entry_point, overrides };
    let mut program = check::check(&syntax::parse(sources)?, Some(&pipeline))?;
    program.subgroups_diverge = uniformity::analyse(&program, true).is_err();
    Ok(program)
}
