//! Items of one workgroup that take different paths. A CPU runs them in the lanes of vectors, so each
//! case runs in workgroups that fill vectors of several widths, fill none, and leave some lanes over.

use super::{build, launch};
use crate::case::{Checked, named};
use crate::expect::same;
use crate::{Case, Subject};

const SIZES: [u32; 6] = [1, 6, 8, 18, 20, 64];
const GROUPS: u32 = 3;
/// The length of `data`, whose element at `i` is `datum(i)`.
const DATA: u32 = 100;

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl":
        items_that_return_after_the_last_barrier_skip_the_rest,
        items_leave_a_very_long_loop_at_different_places,
        items_that_skip_a_branch_neither_divide_nor_index,
        idle_items_keep_their_values_across_barriers,
        indices_that_step_from_item_to_item_are_each_checked,
        private_arrays_keep_what_items_wrote_in_different_iterations,
    ]
}

fn datum(index: u32) -> u32 {
    if index < DATA { index * index + 1 } else { 0 }
}

/// Runs `body`, which has the item's index `t` and its workgroup's `g`, and leaves a result in `out[i]`.
/// `model` is given `t`, `g` and the workgroup's size.
fn check(subject: &Subject, body: &str, model: impl Fn(u32, u32, u32) -> u32) -> Checked {
    let source = format!(
        "override SIZE: u32;
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @group(0) @binding(1) var<storage> data: array<u32>;
        var<workgroup> tile: array<u32, 64>;
        @compute @workgroup_size(SIZE)
        fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) group: vec3u) {{
            let g = group.x;
            let i = g * SIZE + t;
            _ = data[0];
            {body}
        }}"
    );
    let (queue, data) = (subject.queue()?, (0..DATA).map(datum).collect::<Vec<_>>());
    SIZES.into_iter().try_for_each(|size| {
        let kernel = build(subject, queue.context(), &source, "main", &[("SIZE", size.into())])?;
        let expected: Vec<_> =
            (0..GROUPS * size).map(|i| model(i % size, i / size, size)).collect();
        let [found, _] =
            launch(&queue, &kernel, [GROUPS as usize, 1, 1], [&vec![0; expected.len()], &data])?;
        same(format!("in groups of {size}"), &found, &expected)
    })
}

fn items_that_return_after_the_last_barrier_skip_the_rest(subject: &Subject) -> Checked {
    let body = "var x = t;
        if g > 0 {
            tile[t] = t + 7;
            if g > 1 {
                workgroupBarrier();
                x = tile[SIZE - 1 - t];
                if x % 3 == 0 { return; }
            }
            out[i] += 1000;
            if t % 5 == 1 { return; }
        }
        out[i] += x + 1;";
    check(subject, body, |t, g, size| {
        let x = if g > 1 { size - 1 - t + 7 } else { t };
        match g {
            0 => x + 1,
            2.. if x % 3 == 0 => 0,
            _ if t % 5 == 1 => 1000,
            _ => 1001 + x,
        }
    })
}

/// The loop is too long for one function of `host`'s.
fn items_leave_a_very_long_loop_at_different_places(subject: &Subject) -> Checked {
    const STEPS: u32 = 130;
    let steps = (0..STEPS).map(|step| {
        // Mesa 26 nests the rest of a loop under each exit of the first form, and lavapipe ignores the
        // conditions that are nested more than 80 deep.
        let exits = if step % 4 == 0 {
            "if (x & 511) < 3 { if (x & 3) == 0 { break; } else if (x & 3) == 1 { continue; } return; }"
        } else {
            "if (x & 511) == 0 { break; } if (x & 511) == 1 { continue; } if (x & 511) == 2 { return; }"
        };
        format!("x = (x ^ (x >> 7)) * 5 + round + {step}; {exits}\n")
    });
    let body = format!(
        "var x = i; var round = 0u;
        for (; round < data[2]; round++) {{ {} }}
        out[i] = x + round;",
        steps.collect::<String>()
    );
    check(subject, &body, |t, g, size| {
        let mut x = g * size + t;
        for round in 0..datum(2) {
            for step in 0..STEPS {
                x = (x ^ x >> 7).wrapping_mul(5).wrapping_add(round + step);
                match x & 511 {
                    0 => return x + round,
                    1 => break,
                    2 => return 0,
                    _ => {}
                }
            }
        }
        x.wrapping_add(datum(2))
    })
}

fn items_that_skip_a_branch_neither_divide_nor_index(subject: &Subject) -> Checked {
    let body = "let far = (t % 3) << 30;
        let divisor = i32(t % 4) - 1;
        if far < 64 { tile[far + t] = 5; out[i] += tile[far + t]; }
        if far < arrayLength(&data) { out[i] += data[far]; }
        if divisor > 0 { out[i] += u32(bitcast<i32>(0x80000000 + g) / divisor); }
        out[i] += (0xffffffff - t) / data[g] + u32(-i32(i) / i32(data[g])) + i / 7;";
    check(subject, body, |t, g, size| {
        let (i, divisor) = (g * size + t, (t % 4).cast_signed() - 1);
        let near = if t % 3 == 0 { 5 + datum(0) } else { 0 };
        let quotient = if divisor > 0 { (i32::MIN + g.cast_signed()) / divisor } else { 0 };
        let signed = quotient.wrapping_add(-i.cast_signed() / datum(g).cast_signed());
        ((u32::MAX - t) / datum(g)).wrapping_add_signed(signed).wrapping_add(near + i / 7)
    })
}

fn idle_items_keep_their_values_across_barriers(subject: &Subject) -> Checked {
    let body = "var own = t;
        var rounds = 0u;
        tile[t] = data[t];
        workgroupBarrier();
        for (var half = 32u >> g; half > 0; half /= 2) {
            if t < half { tile[t] += tile[t + half]; own += 100; }
            rounds += 1;
            workgroupBarrier();
        }
        out[i] = tile[0] * 7 + own + rounds;";
    check(subject, body, |t, g, size| {
        let sum: u32 = (0..size.min(64 >> g)).map(datum).sum();
        let halves = (0..6 - g).map(|power| 1 << power);
        sum * 7 + t + 100 * halves.filter(|&half| t < half).count() as u32 + 6 - g
    })
}

fn indices_that_step_from_item_to_item_are_each_checked(subject: &Subject) -> Checked {
    type Model = fn(u32) -> u32;
    let indices: [(&str, Model); 9] = [
        ("i - 3", |i| i.wrapping_sub(3)),
        ("i + 61", |i| i + 61),
        ("70 - i", |i| 70_u32.wrapping_sub(i)),
        ("i * 3 - 9", |i| (i * 3).wrapping_sub(9)),
        ("i / 2 + i % 2 * 50", |i| i / 2 + i % 2 * 50),
        ("i << 30", |i| i << 30),
        ("i * 0x10000001", |i| i.wrapping_mul(0x1000_0001)),
        ("min(i, 21)", |i| i.min(21)),
        ("i % 24 + i / 24", |i| i % 24 + i / 24),
    ];
    let terms: String = indices
        .iter()
        .map(|(index, _)| format!("x = x * 31 + data[{index}] + tile[{index}];"))
        .collect();
    let body = format!("tile[t] = t + 1; workgroupBarrier(); var x = 0u; {terms} out[i] = x;");
    check(subject, &body, |t, g, size| {
        indices.iter().map(|(_, index)| index(g * size + t)).fold(0_u32, |x, index| {
            x.wrapping_mul(31).wrapping_add(datum(index) + if index < size { index + 1 } else { 0 })
        })
    })
}

fn private_arrays_keep_what_items_wrote_in_different_iterations(subject: &Subject) -> Checked {
    let body = "var own: array<u32, 80>;
        for (var k = 0u; k < t % 7; k++) { own[k] = k + 1; own[10 + (t + k) % 70] += 2; }
        workgroupBarrier();
        for (var k = 0u; k < data[9]; k++) { out[i] += own[k] * k; }";
    check(subject, body, |t, _, _| (0..t % 7).map(|k| (k + 1) * k + 2 * (10 + (t + k) % 70)).sum())
}
