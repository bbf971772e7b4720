//! The `wgsl/` cases, which compare each built-in and each construct with a reference on the host.
//! This file has the helpers that build and launch their shaders. `launch` puts guard bytes around
//! every binding, which no kernel may change.

mod accuracy;
mod atomics;
mod bounds;
mod constructs;
mod convention;
mod cooperative;
mod debugging;
mod divergence;
mod files;
mod floats;
mod functions;
#[cfg(test)]
pub(super) mod generated;
mod grids;
mod ieee;
mod indirect;
mod integers;
mod launch;
mod memory;
mod random;
mod subgroups;
mod templates;
mod textures;
mod tiles;
mod types;
mod vectors;
mod wide;

use ur_core::{Buffer, Context, Pod, Queue};
use ur_wgsl::{Bind, Kernel, Module};

use crate::case::Checked;
use crate::expect::{During, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    let files = [
        accuracy::cases(),
        atomics::cases(),
        bounds::cases(),
        constructs::cases(),
        convention::cases(),
        cooperative::cases(),
        debugging::cases(),
        divergence::cases(),
        files::cases(),
        floats::cases(),
        functions::cases(),
        grids::cases(),
        ieee::cases(),
        indirect::cases(),
        integers::cases(),
        launch::cases(),
        memory::cases(),
        random::cases(),
        subgroups::cases(),
        templates::cases(),
        textures::cases(),
        tiles::cases(),
        types::cases(),
        vectors::cases(),
        wide::cases(),
    ];
    files.concat()
}

const GUARD_BYTE: u8 = 0xa5;

/// Builds an entry point, or skips the case if the device lacks what that needs.
fn build(
    subject: &Subject,
    context: &Context,
    source: &str,
    entry_point: &str,
    constants: &[(&str, f64)],
) -> Checked<Kernel> {
    subject.needs_wgsl()?;
    // Many cases go out of bounds on purpose, whatever `UR_CHECK` says.
    let shader = Module::new(source)?.with_checks(false).compile(entry_point, constants)?;
    subject.needs(shader.interface().features)?;
    #[cfg(test)]
    generated::check(subject, &shader);
    Ok(shader.build(context)?)
}

/// Returns a queue, and the entry point `main` built for its context.
fn kernel(subject: &Subject, source: &str) -> Checked<(Queue, Kernel)> {
    let queue = subject.queue()?;
    let kernel = build(subject, queue.context(), source, "main", &[])?;
    Ok((queue, kernel))
}

fn filled<T: Pod>(queue: &Queue, elements: &[T]) -> Checked<Buffer<T>> {
    Ok(queue.context().buffer_from(elements)?)
}

/// Launches a kernel with these contents for the bindings of group 0, and returns what they hold
/// afterwards. Each binding starts `offset` bytes past a multiple of 256, and lies between guard bytes
/// that must not change.
fn launch_bytes(
    queue: &Queue,
    kernel: &Kernel,
    groups: [usize; 3],
    offset: usize,
    contents: &[impl AsRef<[u8]>],
    immediates: &[u8],
) -> Checked<Vec<Vec<u8>>> {
    let guard = vec![GUARD_BYTE; 256 + offset];
    let buffers =
        contents.iter().map(|bytes| filled(queue, &[&guard, bytes.as_ref(), &guard].concat()));
    let buffers = buffers.collect::<Checked<Vec<_>>>()?;
    let bind = |(slot, buffer)| {
        Ok(Bind::slot(0, slot, Buffer::slice(buffer, guard.len()..buffer.len() - guard.len())?))
    };
    let mut binds = (0..).zip(&buffers).map(bind).collect::<Checked<Vec<_>>>()?;
    binds.push(Bind::immediate_bytes(immediates));
    kernel.launch(queue, groups, &binds)?;
    let read = |(slot, buffer)| {
        let bytes: Vec<u8> = queue.read_vec(buffer)?;
        let (before, rest) = bytes.split_at(guard.len());
        let (result, after) = rest.split_at(rest.len() - guard.len());
        same("the bytes before it", before, &guard)
            .and(same("those after it", after, &guard))
            .during(format!("binding {slot}"))?;
        Ok(result.to_vec())
    };
    buffers.iter().enumerate().map(read).collect()
}

/// As [`launch_bytes`], for bindings of one type.
fn launch_at<T: Pod, const N: usize>(
    queue: &Queue,
    kernel: &Kernel,
    groups: [usize; 3],
    offset: usize,
    contents: [&[T]; N],
) -> Checked<[Vec<T>; N]> {
    let bytes = contents.map(bytemuck::cast_slice::<T, u8>);
    let mut results = contents.map(<[T]>::to_vec);
    for (result, bytes) in
        results.iter_mut().zip(launch_bytes(queue, kernel, groups, offset, &bytes, &[])?)
    {
        bytemuck::cast_slice_mut(result).copy_from_slice(&bytes);
    }
    Ok(results)
}

/// As [`launch_at`], with no offset.
fn launch<T: Pod, const N: usize>(
    queue: &Queue,
    kernel: &Kernel,
    groups: [usize; 3],
    contents: [&[T]; N],
) -> Checked<[Vec<T>; N]> {
    launch_at(queue, kernel, groups, 0, contents)
}

/// Builds `main`, and [launches](launch) `groups` workgroups of it.
fn run<T: Pod, const N: usize>(
    subject: &Subject,
    source: &str,
    groups: usize,
    contents: [&[T]; N],
) -> Checked<[Vec<T>; N]> {
    let (queue, kernel) = kernel(subject, source)?;
    launch(&queue, &kernel, [groups, 1, 1], contents)
}

/// Runs `fn item(i: u32) -> u32` of `source` for 192 items, and expects the results of `model`. It
/// uses workgroups of 64 and of 6, as `host` generates other code for sizes that do not fill a
/// vector.
fn each_item(subject: &Subject, source: &str, model: impl Fn(u32) -> u32) -> Checked {
    let source = format!(
        "{source}
        override SIZE: u32;
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(SIZE) fn main(@builtin(global_invocation_id) id: vec3u) {{ out[id.x] = item(id.x); }}"
    );
    let (queue, expected) = (subject.queue()?, (0..192).map(model).collect::<Vec<_>>());
    [64, 6].into_iter().try_for_each(|size| {
        let kernel =
            build(subject, queue.context(), &source, "main", &[("SIZE", f64::from(size))])?;
        let [found] = launch(&queue, &kernel, [192 / size as usize, 1, 1], [&[0_u32; 192]])?;
        same(format!("in groups of {size}"), &found, &expected)
    })
}

/// Returns a shader that applies each formula to `count` sets of the operands `a`, `b`, `c` and
/// `d`. Its input is ordered by formula, then by operand. `operand` and `result` are the WGSL
/// types.
fn table(formulas: &[&str], count: usize, [operand, result]: [&str; 2], head: &str) -> String {
    let rows = formulas.iter().enumerate().map(|(row, formula)| {
        let operands = ["a", "b", "c", "d"].iter().enumerate();
        let operands: String = operands
            .map(|(at, name)| format!("let {name} = operands[{} + i]; ", (4 * row + at) * count))
            .collect();
        format!("{{ {operands}results[{} + i] = {result}({formula}); }}\n", row * count)
    });
    format!(
        "{head}
        @group(0) @binding(0) var<storage> operands: array<{operand}>;
        @group(0) @binding(1) var<storage, read_write> results: array<{result}>;
        @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let i = id.x;
            {}
        }}",
        rows.collect::<String>()
    )
}

/// Reorders the operands of each formula as the shader from [`table`] takes them.
fn columns<T: Copy>(rows: &[Vec<[T; 4]>]) -> Vec<T> {
    rows.iter()
        .flat_map(|row| (0..4).flat_map(|at| row.iter().map(move |operands| operands[at])))
        .collect()
}

/// Declares `T` as the scalar, or as a vector of `width` of them. `U`, `I`, `F` and `B` have the
/// same shape, of `u32`, `i32`, `f32` and `bool`.
fn aliases(scalar: &str, width: usize) -> String {
    let shaped =
        |scalar: &str| if width == 1 { scalar.to_owned() } else { format!("vec{width}<{scalar}>") };
    let names = [("T", scalar), ("U", "u32"), ("I", "i32"), ("F", "f32"), ("B", "bool")];
    names.map(|(name, scalar)| format!("alias {name} = {};", shaped(scalar))).join(" ")
}
