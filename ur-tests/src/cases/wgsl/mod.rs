//! WGSL kernels: each built-in and each construct against a reference on the host.

mod constructs;
mod floats;
#[cfg(test)]
mod generated;
mod integers;
mod launch;
mod memory;
mod random;
mod subgroups;
mod types;
mod vectors;

use ur_core::{Buffer, Context, Pod, Queue};
use ur_wgsl::{Bind, Kernel, Module};

use crate::case::Checked;
use crate::expect::{During, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    let files = [
        constructs::cases(),
        floats::cases(),
        integers::cases(),
        launch::cases(),
        memory::cases(),
        random::cases(),
        subgroups::cases(),
        types::cases(),
        vectors::cases(),
    ];
    files.concat()
}

const FENCE: u8 = 0xa5;

/// Builds an entry point, or skips the case if the device lacks what that needs.
fn build(
    subject: &Subject,
    context: &Context,
    source: &str,
    entry_point: &str,
    constants: &[(&str, f64)],
) -> Checked<Kernel> {
    subject.needs_kernels()?;
    let shader = Module::new(source)?.compile(entry_point, constants)?;
    subject.needs(shader.interface().features)?;
    #[cfg(test)]
    generated::check(subject, &shader);
    Ok(shader.build(context)?)
}

/// A queue, and the entry point `main` for it.
fn kernel(subject: &Subject, source: &str) -> Checked<(Queue, Kernel)> {
    let queue = subject.queue()?;
    let kernel = build(subject, queue.context(), source, "main", &[])?;
    Ok((queue, kernel))
}

fn filled<T: Pod>(queue: &Queue, elements: &[T]) -> Checked<Buffer<T>> {
    let buffer = queue.context().buffer(elements.len())?;
    queue.write(&buffer, elements)?;
    Ok(buffer)
}

/// Launches with these contents for the bindings of group 0, and gives what they hold afterwards. Each
/// lies between bytes that must not change.
fn launch<T: Pod, const N: usize>(
    queue: &Queue,
    kernel: &Kernel,
    groups: [usize; 3],
    contents: [&[T]; N],
) -> Checked<[Vec<T>; N]> {
    let fence = vec![FENCE; queue.device().info().limits.slice_alignment.max(256) as usize];
    let buffers = contents
        .iter()
        .map(|it| filled(queue, &[&fence, bytemuck::cast_slice(it), &fence].concat()));
    let buffers = buffers.collect::<Checked<Vec<_>>>()?;
    let bind = |(slot, buffer)| {
        Ok(Bind::slot(0, slot, Buffer::slice(buffer, fence.len()..buffer.len() - fence.len())?))
    };
    kernel.launch(queue, groups, &(0..).zip(&buffers).map(bind).collect::<Checked<Vec<_>>>()?)?;
    let mut results = contents.map(<[T]>::to_vec);
    for (slot, (buffer, result)) in buffers.iter().zip(&mut results).enumerate() {
        let (bytes, size) = (queue.read_vec(buffer)?, size_of_val(&result[..]));
        let (before, rest) = bytes.split_at(fence.len());
        same("the bytes before it", before, &fence)
            .and(same("those after it", &rest[size..], &fence))
            .during(format!("binding {slot}"))?;
        bytemuck::cast_slice_mut(result).copy_from_slice(&rest[..size]);
    }
    Ok(results)
}

/// Builds `main`, and [launches](launch) so many workgroups of it.
fn run<T: Pod, const N: usize>(
    subject: &Subject,
    source: &str,
    groups: usize,
    contents: [&[T]; N],
) -> Checked<[Vec<T>; N]> {
    let (queue, kernel) = kernel(subject, source)?;
    launch(&queue, &kernel, [groups, 1, 1], contents)
}

/// Runs `fn item(i: u32) -> u32` of `source` for 192 items, and expects what `model` gives. With groups
/// of 64 and of 6, as `host` has other ways for sizes that fill no vector.
fn each_item(subject: &Subject, source: &str, model: impl Fn(u32) -> u32) -> Checked {
    let source = format!(
        "{source}
        override SIZE: u32;
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(SIZE) fn main(@builtin(global_invocation_id) id: vec3u) {{ out[id.x] = item(id.x); }}"
    );
    let (queue, expected) = (subject.queue()?, Vec::from_iter((0..192).map(model)));
    [64, 6].into_iter().try_for_each(|size| {
        let kernel =
            build(subject, queue.context(), &source, "main", &[("SIZE", f64::from(size))])?;
        let [found] = launch(&queue, &kernel, [192 / size as usize, 1, 1], [&[0_u32; 192]])?;
        same(format!("in groups of {size}"), &found, &expected)
    })
}

/// A shader that applies each formula to `count` values of each of `a`, `b`, `c` and `d`, in that order
/// of nesting. The two types are the operands' and the results'.
fn table(formulas: &[&str], count: usize, [operand, result]: [&str; 2], head: &str) -> String {
    let rows = formulas.iter().enumerate().map(|(row, formula)| {
        let operands = ["a", "b", "c", "d"].iter().enumerate();
        let operands =
            String::from_iter(operands.map(|(at, name)| {
                format!("let {name} = operands[{} + i]; ", (4 * row + at) * count)
            }));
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
        String::from_iter(rows)
    )
}

/// The operands of each of a table's rows, as its shader takes them.
fn columns<T: Copy>(rows: &[Vec<[T; 4]>]) -> Vec<T> {
    rows.iter()
        .flat_map(|row| (0..4).flat_map(|at| row.iter().map(move |operands| operands[at])))
        .collect()
}

/// `T` as the scalar, or as a vector of so many. `U` is the same shape of `u32`.
fn aliases(scalar: &str, width: usize) -> String {
    let shaped =
        |scalar: &str| if width == 1 { scalar.to_owned() } else { format!("vec{width}<{scalar}>") };
    let names = [("T", scalar), ("U", "u32"), ("I", "i32"), ("F", "f32"), ("B", "bool")];
    names.map(|(name, scalar)| format!("alias {name} = {};", shaped(scalar))).join(" ")
}
