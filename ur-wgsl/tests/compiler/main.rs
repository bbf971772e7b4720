//! Tests of the compiler alone, with no device: what it refuses and how, and what it reports of a
//! shader. The conformance suite's `wgsl/` cases run the generated code.

mod constants;
mod debugging;
mod fuzz;
mod interface;
mod limits;
mod mutations;
mod positions;
mod refusals;
mod uniformity;

use ur_core::{Error, Result};
use ur_wgsl::{Module, Shader, Target};

const OUT: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;";

/// A source with `declarations` on line 1 and `body` on line 4, in which `i` is the item's index.
fn source(declarations: &str, body: &str) -> String {
    let head = "@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {";
    format!("{declarations}\n{OUT}\n{head}\n{body}\n}}")
}

/// Compiles `main` for every target.
fn compile(source: &str) -> Result<Shader> {
    let shader = Module::named("a.wgsl", source)?.compile("main", &[])?;
    Target::ALL.iter().try_for_each(|&target| shader.emit(target).map(drop))?;
    Ok(shader)
}

/// Checks a source, and generates no code.
#[track_caller]
fn accepted(source: &str) {
    if let Err(error) = Module::named("a.wgsl", source) {
        panic!("{error}\nin:\n{source:.300}");
    }
}

/// Returns the error that a source is refused with, whose message must contain each of `parts`.
#[track_caller]
fn refused(source: &str, parts: &[&str]) -> Error {
    let start: String = source.chars().take(300).collect();
    let Err(error) = compile(source) else { panic!("this compiles:\n{start}") };
    for part in parts {
        assert!(error.message().contains(part), "{part:?} is not in:\n{error}\nof:\n{start}");
    }
    error
}
