//! Indices out of bounds. In any memory such a load gives zero, and such a store or atomic does nothing,
//! whether it is of a scalar or of a whole vector, struct or array.

use super::{each_item, kernel, launch, run};
use crate::case::{Checked, named};
use crate::expect::{During, ensure, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl":
        an_index_beyond_a_binding_loads_zero_and_stores_nothing,
        an_index_beyond_a_variable_loads_zero_and_stores_nothing,
        each_index_of_a_nested_load_is_checked,
        each_index_of_a_nested_store_is_checked,
        a_branch_proves_only_its_own_bound,
        a_loop_proves_only_its_own_bound,
        a_race_for_an_index_stays_in_bounds,
        items_beyond_the_end_write_nothing,
    ]
}

/// Indices for an array of 10, from just in bounds to those whose byte offsets wrap.
const EDGE_INDICES: [u32; 16] = [
    0,
    9,
    10,
    11,
    64,
    255,
    1 << 16,
    1 << 28,
    1 << 30,
    (1 << 30) + 1,
    i32::MAX as u32,
    1 << 31,
    !64,
    !4,
    !1,
    !0,
];

fn an_index_beyond_a_binding_loads_zero_and_stores_nothing(subject: &Subject) -> Checked {
    let source = "struct Tail { fixed: array<u32, 4>, rest: array<vec2u> }
        @group(0) @binding(0) var<storage> wild: array<u32>;
        @group(0) @binding(1) var<storage> input: Tail;
        @group(0) @binding(2) var<uniform> table: array<vec4u, 3>;
        @group(0) @binding(3) var<storage, read_write> read: array<array<u32, 6>>;
        @group(0) @binding(4) var<storage, read_write> written: array<u32>;
        @group(0) @binding(5) var<storage, read_write> counted: array<atomic<u32>>;
        @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {
            let at = wild[i];
            read[i] = array(input.fixed[at], input.rest[i32(at)][at], table[at][at], input.rest[1000000].x, wild[i - 3], atomicAdd(&counted[at], 1));
            written[at] = 1;
            written[i + 10] = 2;
        }";
    let numbers: Vec<_> = (100..124).collect();
    let [.., read, written, counted] = run(
        subject,
        source,
        1,
        [&EDGE_INDICES, &numbers, &numbers[..12], &[9; 96], &[0; 10], &[7; 10]],
    )?;
    let expected = EDGE_INDICES.iter().enumerate().flat_map(|(i, &at)| {
        let earlier = i.checked_sub(3).map_or(0, |i| EDGE_INDICES[i]);
        let [fixed, rest, table] = if at == 0 { [100, 104, 100] } else { [0; 3] };
        [fixed, rest, table, 0, earlier, if at < 10 { 7 } else { 0 }]
    });
    same("what was read", &read, &expected.collect::<Vec<_>>())?;
    same("what was written", &written, &[1, 0, 0, 0, 0, 0, 0, 0, 0, 1])?;
    same("what was counted", &counted, &[8, 7, 7, 7, 7, 7, 7, 7, 7, 8])
}

fn an_index_beyond_a_variable_loads_zero_and_stores_nothing(subject: &Subject) -> Checked {
    let source = format!(
        "const WILD = array<u32, 16>({});
        var<private> before: array<u32, 3>;
        var<workgroup> together: array<atomic<u32>, 3>;
        var<workgroup> after: array<u32, 3>;
        fn item(i: u32) -> u32 {{
            let at = WILD[i % 16];
            var own = array(array(1u, 2, 3), array(4u, 5, 6));
            var matrix = mat2x2f(1, 2, 3, 4);
            own[at][at] += 10;
            before[at] = 100;
            matrix[at][at] *= 1000;
            atomicOr(&together[at], 1);
            workgroupBarrier();
            return own[1][2] + before[2] + u32(matrix[1].y) + vec3(1u, 2, 3)[at] + WILD[at] + after[at] + atomicLoad(&together[1]);
        }}",
        EDGE_INDICES.map(|index| index.to_string()).join(", ")
    );
    each_item(subject, &source, |i| match EDGE_INDICES[i as usize % 16] {
        0 => 11,
        at => EDGE_INDICES.get(at as usize).map_or(10, |wild| wild + 10),
    })
}

fn a_branch_proves_only_its_own_bound(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage> long: array<u32>;
        @group(0) @binding(1) var<storage, read_write> short: array<u32>;
        @group(0) @binding(2) var<storage, read_write> fixed: array<u32, 8>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            var at = i;
            if at < arrayLength(&long) { short[at] = 1; }
            if at < arrayLength(&short) { at += 30; short[at] = 9; }
            if i < 8 { fixed[i] = 2; } else { fixed[i] = 9; }
            if i <= 8 { fixed[i] = 2; }
            if i32(i) - 32 < 8 { fixed[i32(i) - 32] = 2; }
            fixed[i % 9] = 2;
            fixed[(i & 7) + 1] = 2;
            fixed[min(i, 7) - 1] = 2;
            for (var k = 0u; k <= arrayLength(&short); k++) { short[k] = 1; }
        }";
    let [_, short, fixed] = run(subject, source, 1, [&[0_u32; 64], &[0; 5], &[0; 8]])?;
    same("the short array", &short, &[1; 5]).and(same("the fixed one", &fixed, &[2; 8]))
}

fn a_race_for_an_index_stays_in_bounds(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage, read_write> raced: array<u32, 4>;
        @group(0) @binding(1) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) {
            for (var k = 0u; k < 200; k++) {
                raced[k % 4] = ((k + id.x) % 2) * 20;
                let at = raced[id.x % 4];
                if at < arrayLength(&out) { out[at] = 100 / (at + 1) + 100 / at; }
                out[raced[1]] = 100 / raced[2];
            }
        }";
    let [raced, out] = run(subject, source, 64, [&[0_u32; 4], &[0; 4]])?;
    ensure!(raced.iter().all(|value| [0, 20].contains(value)), "the raced cells hold {raced:?}");
    same("the cells after the one that can be written", &out[1..], &[0; 3])
}

fn items_beyond_the_end_write_nothing(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage> count: u32;
        @group(0) @binding(1) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
            for (var i = id.x; i < count; i += 32 * groups.x) { if i % 37 != 5 { out[i] += i; } }
        }";
    let (queue, kernel) = kernel(subject, source)?;
    [0, 1, 15, 16, 17, 95, 96, 97, 299, 300].into_iter().try_for_each(|count: u32| {
        let [_, out] = launch(&queue, &kernel, [3, 1, 1], [&[count], &[7; 300]])?;
        same(
            format!("with {count}"),
            &out,
            &(0..300).map(|i| if i < count && i % 37 != 5 { 7 + i } else { 7 }).collect::<Vec<_>>(),
        )
    })
}

/// `Cells` has 24 words and no padding. Words 2 to 5 of each `Cell` are floats.
const CELLS: &str = "struct Cell { v: vec2u, m: mat2x2f, row: array<u32, 2> }
    alias Cells = array<Cell, 3>;
    const FIRST = Cells(
        Cell(vec2(1, 2), mat2x2(3, 4, 5, 6), array(7, 8)),
        Cell(vec2(9, 10), mat2x2(11, 12, 13, 14), array(15, 16)),
        Cell(vec2(17, 18), mat2x2(19, 20, 21, 22), array(23, 24)),
    );
    @group(0) @binding(0) var<storage> indices: array<u32, 8>;
    @group(0) @binding(1) var<storage, read_write> stored: array<Cells>;
    var<workgroup> together: array<Cells, 64>;
    var<private> own: Cells;";

/// Each of 64 items takes one pair of these as `i` and `j`. The large ones wrap round as byte offsets.
const NESTED_INDICES: [u32; 8] = [0, 1, 2, 3, 1 << 27, 1 << 30, 1 << 31, !0];

fn pairs() -> impl Iterator<Item = [usize; 2]> {
    (0..64).map(|item| [item / 8, item % 8].map(|at| NESTED_INDICES[at] as usize))
}

/// The bits of `Cells` with these numbers.
fn encoded(numbers: [u32; 24]) -> [u32; 24] {
    std::array::from_fn(|at| {
        if (2..6).contains(&(at % 8)) { (numbers[at] as f32).to_bits() } else { numbers[at] }
    })
}

fn first_numbers() -> [u32; 24] {
    std::array::from_fn(|at| at as u32 + 1)
}

fn each_index_of_a_nested_load_is_checked(subject: &Subject) -> Checked {
    let memories = ["stored[0]", "given", "together[item]", "own", "local", "value", "FIRST"];
    let loads = memories.map(|cells| {
        format!(
            "array(total({cells}[i]), {cells}[i].v[j], {cells}[i32(i)].row[i32(j)], u32(dot({cells}[i].m[j], vec2(1))),
                u32({cells}[1].m[i][j]), {cells}[2].v.yx[j])"
        )
    });
    let source = format!(
        "{CELLS}
        @group(0) @binding(2) var<uniform> given: Cells;
        @group(0) @binding(3) var<storage, read_write> out: array<array<array<u32, 6>, 7>>;
        fn total(cell: Cell) -> u32 {{ return cell.v.x + u32(cell.m[1].y) + cell.row[1]; }}
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) item: u32) {{
            let i = indices[item / 8];
            let j = indices[item % 8];
            let value = stored[0];
            var local = value;
            own = value;
            together[item] = value;
            out[item] = array({});
        }}",
        loads.join(",\n")
    );
    let cells = encoded(first_numbers());
    let [.., out] = run(subject, &source, 1, [&NESTED_INDICES, &cells, &cells, &[99; 64 * 42]])?;
    for ([i, j], found) in pairs().zip(out.chunks(42)) {
        let expected = [
            (i < 3, 24 * i + 15),
            (i < 3 && j < 2, 8 * i + j + 1),
            (i < 3 && j < 2, 8 * i + j + 7),
            (i < 3 && j < 2, 16 * i + 4 * j + 7),
            (i < 2 && j < 2, 2 * i + j + 11),
            (j < 2, 18_usize.wrapping_sub(j)),
        ];
        let expected = expected.map(|(is_inside, value)| if is_inside { value as u32 } else { 0 });
        for (cells, found) in memories.iter().zip(found.chunks(6)) {
            same(format!("from `{cells}`, with i = {i} and j = {j}"), found, &expected)?;
        }
    }
    Ok(())
}

fn each_index_of_a_nested_store_is_checked(subject: &Subject) -> Checked {
    let memories = ["stored[item]", "together[item]", "own", "local"];
    let stores = memories.iter().enumerate().map(|(at, cells)| {
        format!(
            "{cells} = FIRST;
            {cells}[j] = Cell(vec2(50, 51), mat2x2(52, 53, 54, 55), array(56, 57));
            {cells}[i].v[j] += 100;
            {cells}[i32(j)].m[i32(i)] = vec2(60, 61);
            {cells}[1].m[i][j] = 70;
            {{ let row = &{cells}[i].row; (*row)[j]++; }}
            out[item][{at}] = {cells};"
        )
    });
    let source = format!(
        "{CELLS}
        @group(0) @binding(2) var<storage, read_write> out: array<array<Cells, 4>>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) item: u32) {{
            let i = indices[item / 8];
            let j = indices[item % 8];
            var local: Cells;
            {}
        }}",
        stores.collect::<String>()
    );
    let [.., out] = run(subject, &source, 1, [&NESTED_INDICES, &[0; 64 * 24], &[0; 64 * 96]])?;
    for ([i, j], found) in pairs().zip(out.chunks(96)) {
        let mut numbers = first_numbers();
        if j < 3 {
            numbers[8 * j..][..8].copy_from_slice(&[50, 51, 52, 53, 54, 55, 56, 57]);
        }
        if i < 3 && j < 2 {
            numbers[8 * i + j] += 100;
            numbers[8 * i + 6 + j] += 1;
        }
        if j < 3 && i < 2 {
            numbers[8 * j + 2 + 2 * i..][..2].copy_from_slice(&[60, 61]);
        }
        if i < 2 && j < 2 {
            numbers[10 + 2 * i + j] = 70;
        }
        for (cells, found) in memories.iter().zip(found.chunks(24)) {
            same(format!("in `{cells}`, with i = {i} and j = {j}"), found, &encoded(numbers))?;
        }
    }
    Ok(())
}

/// Loops that look as if they stayed below a length, of which each leaves it or wraps round.
fn a_loop_proves_only_its_own_bound(subject: &Subject) -> Checked {
    type Indices = fn(u32, u32) -> Vec<u32>;
    let loops: [(&str, &str, Indices); 8] = [
        ("var k = 0u; k < n; k++", "k + 1", |n, _| (1..=n).collect()),
        ("var k = 0u; k < n; k++", "k - 1", |n, _| (0..n).map(|k| k.wrapping_sub(1)).collect()),
        ("var k = 0u; k < n; k += 4", "k + 3", |n, _| (3..n + 3).step_by(4).collect()),
        ("var k = i32(n); k >= -2; k--", "k", |n, _| (0..=n).collect()),
        ("var k = -i32(i); k < i32(n); k++", "k", |n, _| (0..n).collect()),
        ("var k = 0u; k < n - i && k < 40; k++", "k", |n, i| {
            (0..n.wrapping_sub(i).min(40)).collect()
        }),
        ("var k = 0u; k < 6; k++", "k * 0x40000000 + i", |_, i| vec![i, i]),
        ("var k = 0xfffffffdu; k != 3; k++", "k + i", |_, i| {
            (0..6).map(|k| (k + i).wrapping_sub(3)).collect()
        }),
    ];
    let bodies = loops.iter().enumerate().map(|(at, (head, index, _))| {
        format!("for ({head}) {{ out[i][{at}] += values[{index}] + FIXED[{index}]; }}\n")
    });
    let source = format!(
        "const FIXED = array(1000u, 2000, 3000, 4000, 5000);
        @group(0) @binding(0) var<storage> values: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<array<u32, 8>>;
        @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {{
            let n = arrayLength(&values);
            {}
        }}",
        bodies.collect::<String>()
    );
    let (queue, kernel) = kernel(subject, &source)?;
    [1, 5, 6, 19].into_iter().try_for_each(|n: u32| {
        let value = |k| if k < n { k + 1 } else { 0 } + if k < 5 { 1000 * (k + 1) } else { 0 };
        let sums = (0..16)
            .flat_map(|i| loops.map(|(.., indices)| indices(n, i).into_iter().map(value).sum()));
        let [_, out] = launch(&queue, &kernel, [1; 3], [&(1..=n).collect::<Vec<_>>(), &[0; 128]])?;
        same("the sums", &out, &sums.collect::<Vec<u32>>()).during(format!("with {n} values"))
    })
}
