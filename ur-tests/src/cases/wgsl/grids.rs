//! Grids and loops that are larger than some drivers take. A launch gives the right result or fails: it never
//! succeeds with a wrong one.

use ur_wgsl::Bind;

use super::{filled, kernel, launch};
use crate::case::{Checked, Stop, named};
use crate::expect::{During, code, refused, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl":
        a_grid_beyond_the_drivers_limit_has_the_right_ids,
        a_global_id_past_32_bits_is_refused,
        no_groups_run_on_empty_buffers,
        a_loop_of_100000_rounds,
        short_loops_of_100000_rounds_in_all,
    ]
}

fn a_grid_beyond_the_drivers_limit_has_the_right_ids(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(2, 1, 1) fn main(
            @builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u,
        ) {
            out[(id.z * groups.y + id.y) * groups.x * 2 + id.x] += dot(group, vec3(1, 3, 5)) + dot(groups, vec3(7, 11, 13));
        }";
    let (queue, kernel) = kernel(subject, source)?;
    [[65_536, 1, 2], [2, 66_000, 1], [1, 1, 131_071]].into_iter().try_for_each(
        |groups @ [x, y, z]| {
            let expected: Vec<_> = (0..2 * x * y * z)
                .map(|at| {
                    (at / 2 % x
                        + 3 * (at / 2 / x % y)
                        + 5 * (at / 2 / x / y)
                        + 7 * x
                        + 11 * y
                        + 13 * z) as u32
                })
                .collect();
            let [found] = launch(&queue, &kernel, groups, [&vec![0; expected.len()]])
                .during(format!("{groups:?}"))?;
            same(format!("on a grid of {groups:?}"), &found, &expected)
        },
    )
}

fn a_global_id_past_32_bits_is_refused(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
        @compute @workgroup_size(16, 8, 2) fn main(@builtin(global_invocation_id) id: vec3u) {
            if all(id == vec3(0)) { atomicAdd(&count, 1); }
        }";
    let (queue, kernel) = kernel(subject, source)?;
    let count = filled(&queue, &[0_u32])?;
    for groups in [[(1 << 28) + 1, 1, 1], [1, (1 << 29) + 1, 1], [1, 1, (1 << 31) + 1]] {
        let outcome = kernel.launch(&queue, groups, &[Bind::name("count", &count)]);
        refused(format!("a grid of {groups:?}"), code::GRID, outcome)?;
    }
    same("the count", &queue.read_vec(&count)?, &[0])
}

fn no_groups_run_on_empty_buffers(subject: &Subject) -> Checked {
    let source = "struct List { scale: f32, values: array<f32> }
        @group(0) @binding(0) var<storage> list: List;
        @group(0) @binding(1) var<storage, read_write> out: array<f32>;
        @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
            out[id.x] = list.scale * list.values[id.x];
        }";
    let (queue, kernel) = kernel(subject, source)?;
    let (list, out) = (filled::<f32>(&queue, &[])?, filled::<f32>(&queue, &[])?);
    let binds = [Bind::name("list", &list), Bind::name("out", &out)];
    kernel.launch(queue.with_event(), kernel.groups([out.len()]), &binds)?.wait()?;
    refused("a workgroup on empty buffers", code::SIZE, kernel.launch(&queue, [1], &binds))?;
    let integers = out.cast::<u32>()?;
    let outcome = kernel.launch(&queue, [0], &[binds[0], Bind::name("out", &integers)]);
    refused("an empty buffer of another type", code::ARGUMENTS, outcome).map(drop)
}

fn a_loop_of_100000_rounds(subject: &Subject) -> Checked {
    long_loops(subject, "for (var n = 0u; n < counts[0] * counts[1]; n++) { advance(); }")
}

fn short_loops_of_100000_rounds_in_all(subject: &Subject) -> Checked {
    long_loops(
        subject,
        "for (var m = 0u; m < counts[0]; m++) { for (var n = 0u; n < counts[1]; n++) { advance(); } }",
    )
}

fn long_loops(subject: &Subject, loops: &str) -> Checked {
    let source = format!(
        "@group(0) @binding(0) var<storage> counts: array<u32, 2>;
        @group(0) @binding(1) var<storage, read_write> states: array<u32>;
        var<private> state: u32;
        fn advance() {{ state = state * 1664525u + 1013904223u; }}
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {{
            state = states[i];
            {loops}
            states[i] = state;
        }}"
    );
    let (queue, kernel) = kernel(subject, &source)?;
    let run = |counts: [u32; 2]| {
        let step = |state: u32, _| state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let expected = [1, 2, 3, 4].map(|first| (0..counts[0] * counts[1]).fold(first, step));
        launch(&queue, &kernel, [1; 3], [&counts, &[1, 2, 3, 4]])
            .map(|[_, found]| same("the states", &found, &expected))
    };
    run([100, 500])??;
    match run([200, 500]) {
        // Mesa 22 ends an item's loops after 65,535 rounds, so there the launch may fail.
        Err(Stop::Fail(reason)) if subject.device().info().driver.contains("Mesa 22.") => {
            Err(Stop::Skip(reason))
        }
        outcome => outcome?,
    }
}
