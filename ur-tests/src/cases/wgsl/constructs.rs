//! WGSL's control flow, functions, pointers, variables and constants. Each case runs a small
//! shader, and compares its results with the same logic in Rust.

use super::{build, each_item, kernel, launch, run};
use crate::case::{Checked, named};
use crate::expect::same;
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl":
        branches_and_early_returns,
        loops_with_break_continue_and_continuing,
        switches,
        logical_operators_short_circuit,
        pointer_parameters,
        arrays_and_structs_are_values,
        variables_start_as_zeros_each_time,
    large_variables_start_as_zeros_each_time,
    private_arrays_of_one_repeated_byte,
        constant_tables,
        built_in_ids_in_three_dimensions,
        override_constants,
        several_entry_points_with_any_names,
    ]
}

fn branches_and_early_returns(subject: &Subject) -> Checked {
    let source = "fn item(i: u32) -> u32 {
        var n = 1u;
        if i % 2 == 0 { n = 2; } else if i % 3 == 0 { return 1000 + n; } else { n += i; }
        if i > 100 { if i % 4 == 0 { return 7; } n *= 3; }
        { let n = 5u; if i == n { return n; } }
        n--;
        return n;
    }";
    each_item(subject, source, |i| {
        let n = if i % 2 == 0 { 2 } else { 1 + i };
        match i {
            _ if i % 6 == 3 => 1001,
            101.. if i % 4 == 0 => 7,
            101.. => 3 * n - 1,
            5 => 5,
            _ => n - 1,
        }
    })
}

fn loops_with_break_continue_and_continuing(subject: &Subject) -> Checked {
    let source = "fn item(i: u32) -> u32 {
        var n = i + 1;
        var steps = 0u;
        while n != 1 { n = select(3 * n + 1, n / 2, n % 2 == 0); steps++; }
        var sum = 0u;
        for (var a = 0u; a < 5; a++) {
            for (var b = 0; ; b++) {
                if u32(b) >= (i + a) % 7 { break; }
                if b == 2 { continue; }
                if i + u32(b) * a == 150 { return 9; }
                sum += a * u32(b);
            }
        }
        var k = 0u;
        loop {
            let step = 1 + k % 3;
            if k % 2 == 1 { continue; }
            sum += 100;
            continuing { k += step; break if k > i % 11; }
        }
        return steps * 10000 + sum;
    }";
    each_item(subject, source, |i| {
        let halved = |&n: &u32| (n != 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
        let steps = std::iter::successors(Some(i + 1), halved).count() as u32 - 1;
        let pairs = (0..5).flat_map(|a| (0..(i + a) % 7).filter(|&b| b != 2).map(move |b| a * b));
        let rounds =
            std::iter::successors(Some(0), |k| Some(k + 1 + k % 3).filter(|&k| k <= i % 11));
        let sum = pairs.clone().sum::<u32>() + 100 * rounds.filter(|k| k % 2 == 0).count() as u32;
        if pairs.into_iter().any(|product| i + product == 150) { 9 } else { steps * 10000 + sum }
    })
}

fn switches(subject: &Subject) -> Checked {
    let source = "fn item(i: u32) -> u32 {
        var sum = 0u;
        for (var k = 0u; k < 3; k++) {
            switch i32((i + k) % 8) - 2 {
                case -2, 3: { sum += 1; }
                case 0, default: { if i % 2 == 0 { break; } sum += 10; }
                case 1: { continue; }
                case 2: { switch i % 3 { case 1u: { sum += 500; } default: {} } }
            }
            sum += 1000;
        }
        return sum;
    }";
    let round = |i: u32, k: u32| match (i + k) % 8 {
        0 | 5 => 1001,
        3 => 0,
        4 => 1000 + 500 * u32::from(i % 3 == 1),
        _ => 1000 + 10 * (i % 2),
    };
    each_item(subject, source, |i| (0..3).map(|k| round(i, k)).sum())
}

fn logical_operators_short_circuit(subject: &Subject) -> Checked {
    let source = "var<private> calls = 100u;
    fn counted(weight: u32, answer: bool) -> bool { calls += weight; return answer; }
    fn item(i: u32) -> u32 {
        var flags = array(i % 2 == 0 && counted(1, i % 3 == 0), i % 5 == 0 || counted(2, false), (i > 7) | counted(4, false));
        return 2 * calls + u32(flags[i % 3]);
    }";
    each_item(subject, source, |i| {
        let calls = 104 + u32::from(i % 2 == 0) + 2 * u32::from(i % 5 != 0);
        2 * calls + u32::from([i % 6 == 0, i % 5 == 0, i > 7][i as usize % 3])
    })
}

fn pointer_parameters(subject: &Subject) -> Checked {
    let source = "requires pointer_composite_access;
    struct Pair { first: u32, rest: array<vec2u, 3> }
    var<private> shared_by_calls: Pair;
    fn swap(a: ptr<function, u32>, b: ptr<function, u32>) { let old = *a; *a = *b; *b = old; }
    fn bump(pair: ptr<private, Pair>, at: u32) -> u32 { pair.rest[at].y += 5; (*pair).first++; return pair.first; }
    fn fill(all: ptr<function, array<u32, 4>>, base: u32) { for (var k = 0u; k < 4; k++) { all[k] = base + k; } }
    fn item(i: u32) -> u32 {
        var a = i;
        var b = 1000u;
        if i % 2 == 1 { swap(&a, &b); }
        var all: array<u32, 4>;
        fill(&all, a);
        var at = i % 4;
        let chosen = &all[at];
        at = 0;
        *chosen *= 2;
        bump(&shared_by_calls, 1);
        _ = bump(&shared_by_calls, i % 3);
        var v = vec3u();
        v[i % 3] = b;
        return all[i % 4] + 7 * v.y + shared_by_calls.rest[1].y + shared_by_calls.first;
    }";
    each_item(subject, source, |i| {
        let (a, b) = if i % 2 == 1 { (1000, i) } else { (i, 1000) };
        2 * (a + i % 4) + if i % 3 == 1 { 7 * b + 12 } else { 7 }
    })
}

fn arrays_and_structs_are_values(subject: &Subject) -> Checked {
    let source = "struct Inner { flag: bool, grid: array<array<u32, 3>, 2> }
    struct Outer { scale: f32, inner: Inner, many: array<u32, 100> }
    fn made(i: u32) -> Outer {
        var many: array<u32, 100>;
        for (var k = 0u; k < 100; k++) { many[k] = i * k; }
        return Outer(2, Inner(i % 2 == 0, array(array(i, 1, 2), array(3, 4, i + 5))), many);
    }
    fn pick(source: Outer, i: u32) -> u32 { return source.inner.grid[i % 2][i % 3] + source.many[i % 100]; }
    fn item(i: u32) -> u32 {
        var own = made(i);
        let before = own;
        own.many[i % 100] = 1;
        own.inner = made(i + 1).inner;
        let other = made(3);
        return pick(before, i) + pick(own, i) * u32(own.scale) + u32(own.inner.flag) + other.many[2];
    }";
    let grid = |i: u32, own: u32| [[own, 1, 2], [3, 4, own + 5]][i as usize % 2][i as usize % 3];
    each_item(subject, source, |i| {
        grid(i, i) + i * (i % 100) + 2 * (grid(i, i + 1) + 1) + i % 2 + 6
    })
}

fn variables_start_as_zeros_each_time(subject: &Subject) -> Checked {
    let source = "var<private> untouched: array<vec2u, 40>;
    fn fresh(at: u32) -> u32 { var many: array<u32, 80>; many[at] += 1; return many[at] + many[79 - at]; }
    fn item(i: u32) -> u32 {
        var sum = untouched[i % 40].y;
        for (var k = 0u; k < 2 + i % 3; k++) {
            var one: u32;
            var few: array<u32, 3>;
            var start = 5u;
            one++; few[i % 3] += 2; start *= 2;
            sum += one + few[0] + few[1] + few[2] + start + fresh(k) + fresh(k);
        }
        return sum;
    }";
    each_item(subject, source, |i| 15 * (2 + i % 3))
}

fn large_variables_start_as_zeros_each_time(subject: &Subject) -> Checked {
    let source = "struct Large { on: bool, pairs: array<vec2u, 130>, last: u32 }
    var<private> kept: Large;
    fn fresh(at: u32) -> u32 { var own: Large; own.pairs[at].y += 1; own.last++; return own.pairs[at].y + own.last; }
    fn item(i: u32) -> u32 {
        var sum = kept.pairs[i % 130].x + u32(kept.on);
        for (var k = 0u; k < 2 + i % 2; k++) {
            var many: array<u32, 300>;
            many[i] += 5;
            kept.pairs[i % 130].y += 3;
            sum += many[i] + many[299 - k] + fresh(i % 130) + kept.pairs[i % 130].y;
            kept = Large();
        }
        return sum;
    }";
    each_item(subject, source, |i| 10 * (2 + i % 2))
}

fn private_arrays_of_one_repeated_byte(subject: &Subject) -> Checked {
    [0, 0x0101_0101].into_iter().try_for_each(|word| {
        let elements = format!("vec2u({word}),").repeat(40);
        let source = format!(
            "var<private> same = array({elements});
            fn item(i: u32) -> u32 {{ return same[i % 40].y; }}"
        );
        each_item(subject, &source, |_| word)
    })
}

fn constant_tables(subject: &Subject) -> Checked {
    let squares =
        (0..300).map(|index| format!("{}u", index * index)).collect::<Vec<_>>().join(", ");
    let source = format!(
        "struct Entry {{ on: bool, weights: vec3f }}
        const SQUARES = array({squares});
        const ABSTRACT = array(3, 5, 7);
        const ENTRIES = array(Entry(true, vec3(1, 2, 3)), Entry(), Entry(false, vec3(4)));
        const TURN = mat2x2f(0, 1, 2, 3);
        const_assert SQUARES[3] == 9;
        var<private> own = ENTRIES;
        fn item(i: u32) -> u32 {{
            let entry = ENTRIES[i % 3];
            own[1].weights.x = 20;
            return SQUARES[i + 100] + u32(ABSTRACT[i % 3]) + u32(entry.on) + u32(entry.weights.z + TURN[i % 2].y + own[i % 3].weights.x)
                + array<u32, 500>()[i];
        }}"
    );
    each_item(subject, &source, |i| {
        (i + 100) * (i + 100) + [8, 25, 15][i as usize % 3] + [1, 3][i as usize % 2]
    })
}

fn built_in_ids_in_three_dimensions(subject: &Subject) -> Checked {
    for size @ [across, down, deep] in [[16, 2, 3], [8, 3, 2], [3, 5, 2], [1, 1, 7]] {
        let source = format!(
            "struct Ids {{ @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32 }}
            @group(0) @binding(0) var<storage, read_write> out: array<array<vec4u, 3>>;
            @compute @workgroup_size({across}, {down}, {deep})
            fn main(@builtin(global_invocation_id) id: vec3u, ids: Ids, @builtin(local_invocation_id) local: vec3u, @builtin(num_workgroups) groups: vec3u) {{
                let all = groups * vec3u({across}, {down}, {deep});
                out[id.x + all.x * (id.y + all.y * id.z)] = array(vec4(local, ids.index), vec4(ids.group, 0), vec4(groups, 0));
            }}"
        );
        let [width, height, depth] = [2 * across, 3 * down, 4 * deep];
        let expected: Vec<_> = (0..width * height * depth)
            .map(|at: u32| {
                let id = [at % width, at / width % height, at / width / height];
                let ([x, y, z], group) =
                    ([0, 1, 2].map(|at| id[at] % size[at]), [0, 1, 2].map(|at| id[at] / size[at]));
                [
                    [x, y, z, x + across * (y + down * z)],
                    [group[0], group[1], group[2], 0],
                    [2, 3, 4, 0],
                ]
            })
            .collect();
        let (queue, kernel) = kernel(subject, &source)?;
        let [found] = launch(&queue, &kernel, [2, 3, 4], [&vec![[[9; 4]; 3]; expected.len()]])?;
        same(format!("groups of {size:?}"), &found, &expected)?;
    }
    Ok(())
}

fn override_constants(subject: &Subject) -> Checked {
    let source = "@id(7) override SIZE: u32 = 4;
        override TWICE = SIZE * 2;
        override SHIFT: i32;
        override SCALE = 0.5;
        override NEGATE = false;
        override UNUSED: f32;
        var<workgroup> seen: array<i32, TWICE>;
        var<private> first = SHIFT + 1;
        @group(0) @binding(0) var<storage, read_write> out: array<i32>;
        @compute @workgroup_size(SIZE) fn main(@builtin(local_invocation_index) i: u32) {
            seen[TWICE - 1 - i] = i32(f32(i) * SCALE) + first;
            workgroupBarrier();
            out[i] = seen[SIZE + i] * select(1, -1, NEGATE);
        }";
    let queue = subject.queue()?;
    let with = |constants: &[(&str, f64)]| {
        launch(
            &queue,
            &build(subject, queue.context(), source, "main", constants)?,
            [1; 3],
            [&[0_i32; 5]],
        )
        .map(|[out]| out)
    };
    same("with the defaults", &with(&[("SHIFT", 9.0)])?, &[11, 11, 10, 10, 0])?;
    same(
        "with all set",
        &with(&[("SHIFT", -3.0), ("SIZE", 5.0), ("SCALE", 2.0), ("NEGATE", 1.0)])?,
        &[-6, -4, -2, 0, 2],
    )
}

fn several_entry_points_with_any_names(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage, read_write> größe: array<u32>;
        @group(0) @binding(0) var<storage, read_write> float: f32;
        @group(0) @binding(1) var picture: texture_2d<f32>;
        @fragment fn paint() -> @location(0) vec4f { return textureLoad(picture, vec2(0), 0); }
        @compute @workgroup_size(1) fn kernel() { größe[1] = 4; }
        @compute @workgroup_size(1) fn 計算() { float = 1; }
        @compute @workgroup_size(2) fn main() {}";
    let queue = subject.queue()?;
    for (name, expected) in [("kernel", [0, 4]), ("計算", [1_f32.to_bits(), 0])] {
        same(
            name,
            &launch(
                &queue,
                &build(subject, queue.context(), source, name, &[])?,
                [1; 3],
                [&[0; 2]],
            )?[0],
            &expected,
        )?;
    }
    same("an empty one", &run(subject, source, 3, [&[5_u32]])?[0], &[5])
}
