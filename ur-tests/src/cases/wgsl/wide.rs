//! Accesses that a compiler merges into wide loads and stores. They must stay right where a binding starts at
//! an odd offset, and where only some of the merged elements are in bounds.

use half::f16;

use super::{kernel, launch_at};
use crate::case::{Checked, named};
use crate::expect::{During, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl":
        adjacent_words_at_any_offset_and_length,
        adjacent_halves_at_any_offset_and_length,
        adjacent_accesses_keep_their_order,
        vectors_at_any_multiple_of_their_alignment,
    ]
}

fn adjacent_words_at_any_offset_and_length(subject: &Subject) -> Checked {
    adjacent(subject, "alias T = u32;", u32::from)
}

fn adjacent_halves_at_any_offset_and_length(subject: &Subject) -> Checked {
    adjacent(subject, "enable f16; alias T = f16;", |number| f16::from_f32(number.into()).to_bits())
}

/// Each item copies eight elements three times: aligned, from one element before, and through workgroup memory
/// of an odd length. Item 0 starts its second copy at an index that wraps round.
fn adjacent<T: ur_core::Pod + PartialEq + std::fmt::Debug>(
    subject: &Subject,
    head: &str,
    encode: fn(u8) -> T,
) -> Checked {
    let source = format!(
        "{head}
        @group(0) @binding(0) var<storage> input: array<T>;
        @group(0) @binding(1) var<storage, read_write> aligned: array<T>;
        @group(0) @binding(2) var<storage, read_write> shifted: array<T>;
        @group(0) @binding(3) var<storage, read_write> mirrored: array<T>;
        var<workgroup> before: T;
        var<workgroup> tile: array<T, 61>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {{
            var own: array<T, 8>;
            for (var k = 0u; k < 8; k++) {{ own[k] = input[8 * i + k]; }}
            for (var k = 0u; k < 8; k++) {{ aligned[8 * i + k] = own[k] + 1; }}
            for (var k = 0u; k < 8; k++) {{ tile[8 * i + k] = own[k]; }}
            for (var k = 0u; k < 8; k++) {{ own[k] = input[8 * i - 1 + k]; }}
            for (var k = 0u; k < 8; k++) {{ shifted[8 * i - 2 + k] = own[k]; }}
            workgroupBarrier();
            for (var k = 0u; k < 8; k++) {{ own[k] = tile[56 - 8 * i + k]; }}
            for (var k = 0u; k < 8; k++) {{ mirrored[8 * i + k] = own[k] + before; }}
        }}"
    );
    let (queue, kernel) = kernel(subject, &source)?;
    for (offset, read, written) in
        [(0, 64, 64), (0, 61, 63), (0, 2, 34), (1, 64, 64), (2, 35, 37), (3, 63, 1), (4, 58, 60)]
    {
        let value = |at: usize| if at < read { at as u8 + 1 } else { 0 };
        let array = |length, each: &dyn Fn(usize) -> u8| -> Vec<T> {
            (0..length).map(each).map(encode).collect()
        };
        let (input, blank) = (array(read, &value), array(written, &|_| 200));
        let step = format!("{read} elements to {written}, {offset} elements into their buffers");
        let [_, aligned, shifted, mirrored] = launch_at(
            &queue,
            &kernel,
            [1; 3],
            offset * size_of::<T>(),
            [&input, &blank, &blank, &blank],
        )
        .during(&step)?;
        let through_tile =
            |at: usize| Some(56 - at / 8 * 8 + at % 8).filter(|&at| at < 61).map_or(0, value);
        same("the aligned copy", &aligned, &array(written, &|at| value(at) + 1))
            .and(same(
                "the shifted copy",
                &shifted,
                &array(written, &|at| if at < 62 { value(at + 1) } else { 200 }),
            ))
            .and(same("the mirrored copy", &mirrored, &array(written, &through_tile)))
            .during(step)?;
    }
    Ok(())
}

/// A store whose index is not known lies between accesses that could be merged, and may hit any of them.
fn adjacent_accesses_keep_their_order(subject: &Subject) -> Checked {
    let body = |cells: &str| {
        format!(
            "{cells}[at] = 1; {cells}[at + 1] = 2; {cells}[at + i % 4] = 9; {cells}[at + 2] = 3; {cells}[at + 3] = 4;
            let a = {cells}[at]; let b = {cells}[at + 1]; {cells}[at + i / 4] += 10; let c = {cells}[at + 2]; let d = {cells}[at + 3];"
        )
    };
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> cells: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<array<vec4u, 2>>;
        var<workgroup> tile: array<u32, 64>;
        @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {{
            let at = 4 * i;
            {{ {} out[i][0] = vec4(a, b, c, d); }}
            {{ {} out[i][1] = vec4(a, b, c, d); }}
        }}",
        body("cells"),
        body("tile")
    );
    let expected = (0..16).flat_map(|i| {
        let mut seen = [1, 2, 3, 4];
        if i % 4 < 2 {
            seen[i % 4] = 9;
        }
        if i / 4 >= 2 {
            seen[i / 4] += 10;
        }
        [seen; 2].concat()
    });
    let [_, found] = super::run(subject, &source, 1, [&[0_u32; 64], &[0; 128]])?;
    same("what was loaded", &found, &expected.collect::<Vec<_>>())
}

fn vectors_at_any_multiple_of_their_alignment(subject: &Subject) -> Checked {
    let source = "struct Four { a: u32, b: u32, c: u32, d: u32 }
        @group(0) @binding(0) var<uniform> scale: vec2u;
        @group(0) @binding(1) var<storage> pairs: array<vec2u>;
        @group(0) @binding(2) var<storage, read_write> out: array<Four>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
            let all = vec4(pairs[2 * i] * scale, pairs[2 * i + 1] * scale);
            out[i] = Four(all.x, all.y, all.z, all.w + arrayLength(&pairs));
        }";
    let (queue, kernel) = kernel(subject, source)?;
    // Each array ends with part of an element, which is out of bounds.
    let input: Vec<u32> = (1..=19).collect();
    let expected = (0..27).map(|at| match at {
        24.. => 77,
        _ => {
            input[..18].get(at).map_or(0, |x| x * [2, 3][at % 2]) + if at % 4 == 3 { 9 } else { 0 }
        }
    });
    let expected: Vec<_> = expected.collect();
    [8, 16, 24, 136].into_iter().try_for_each(|offset| {
        let outcome = launch_at(&queue, &kernel, [1; 3], offset, [&[2, 3], &input, &[77; 27]]);
        outcome
            .and_then(|[.., found]| same("the copy", &found, &expected))
            .during(format!("at byte {offset}"))
    })
}
