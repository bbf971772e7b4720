//! Atomics in storage and workgroup memory. The order of the items is open, so each case checks what every
//! order gives.

use super::run;
use crate::case::{Checked, named};
use crate::expect::{ensure, same};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl":
        atomics_in_storage_and_workgroup_memory,
        atomic_loads_are_not_merged,
        atomics_of_f32,
        atomics_of_64_bits_in_storage,
        atomics_of_64_bits_in_workgroup_memory,
    ]
}

fn atomics_in_storage_and_workgroup_memory(subject: &Subject) -> Checked {
    const ITEMS: u32 = 96 * 200;
    let updates = |cells: &str| {
        format!(
            "atomicAdd(&{cells}.u[0], x); atomicSub(&{cells}.u[1], x); atomicMax(&{cells}.u[2], x); atomicMin(&{cells}.u[3], x);
            atomicOr(&{cells}.u[4], 1u << (x % 29)); atomicAnd(&{cells}.u[5], ~(1u << (x % 29))); atomicXor(&{cells}.u[6], x);
            atomicMax(&{cells}.i[0], i32(x)); atomicMin(&{cells}.i[1], i32(x));
            atomicAdd(&{cells}.u[7], atomicExchange(&{cells}.u[8], x));
            loop {{
                let old = atomicLoad(&{cells}.u[9]);
                let outcome = atomicCompareExchangeWeak(&{cells}.u[9], old, old + 3);
                if outcome.exchanged && outcome.old_value == old {{ break; }}
            }}"
        )
    };
    let source = format!(
        "struct Cells {{ u: array<atomic<u32>, 10>, i: array<atomic<i32>, 2> }}
        @group(0) @binding(0) var<storage, read_write> all: Cells;
        @group(0) @binding(1) var<storage, read_write> of_groups: array<array<u32, 12>>;
        @group(0) @binding(2) var<storage, read_write> tickets: array<atomic<u32>>;
        var<workgroup> own: Cells;
        @compute @workgroup_size(96) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) i: u32) {{
            let x = id.x * 2654435761u + 1;
            if i == 3 || i == 5 {{ atomicStore(&own.u[i], ~0u); }}
            workgroupBarrier();
            if id.x % 96 < 2 {{ {} }}
            {}
            atomicStore(&tickets[1 + atomicAdd(&tickets[0], 1)], 1);
            workgroupBarrier();
            if i < 10 {{ of_groups[id.x / 96][i] = atomicLoad(&own.u[i]); }} else if i < 12 {{ of_groups[id.x / 96][i] = u32(atomicLoad(&own.i[i - 10])); }}
        }}",
        updates("all"),
        updates("own")
    );
    let first = [0, 0, 0, !0, 0, !0, 0, 0, 0, 0, 0, 0_u32];
    let model = |ids: &mut dyn Iterator<Item = u32>| {
        ids.map(|id| id.wrapping_mul(2_654_435_761) + 1).fold(
            first,
            |[sum, less, most, least, or, and, xor, _, _, count, high, low], x| {
                let (bit, signed, sum) =
                    (1 << (x % 29), [high, low, x].map(u32::cast_signed), sum.wrapping_add(x));
                let (high, low) =
                    (signed[0].max(signed[2]) as u32, signed[1].min(signed[2]) as u32);
                [
                    sum,
                    less.wrapping_sub(x),
                    most.max(x),
                    least.min(x),
                    or | bit,
                    and & !bit,
                    xor ^ x,
                    sum,
                    0,
                    count + 3,
                    high,
                    low,
                ]
            },
        )
    };
    // Each value that an exchange stored was returned by a later one, or is still in memory.
    let settled = |cells: &[u32]| {
        (0..12)
            .map(|at| {
                [cells[7].wrapping_add(cells[8]), 0]
                    .get(usize::wrapping_sub(at, 7))
                    .copied()
                    .unwrap_or(cells[at])
            })
            .collect::<Vec<_>>()
    };
    let [all, of_groups, tickets] =
        run(subject, &source, 200, [&first, &[0; 2400], &vec![0; 1 + ITEMS as usize]])?;
    same("in storage", &settled(&all), &model(&mut (0..ITEMS).filter(|id| id % 96 < 2)))?;
    for (group, cells) in (0..).zip(of_groups.chunks(12)) {
        same(
            format!("in group {group}"),
            &settled(cells),
            &model(&mut (96 * group..96 * (group + 1))),
        )?;
    }
    same("the tickets", &tickets, &[vec![ITEMS], vec![1; ITEMS as usize]].concat())
}

/// A loop that loaded the counter only once would never see its own exchanges, nor those of other items.
fn atomic_loads_are_not_merged(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
        @group(0) @binding(1) var<storage, read_write> seen: array<array<u32, 3>>;
        @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) {
            let before = atomicLoad(&count);
            let own = atomicAdd(&count, 1);
            seen[id.x] = array(before, own, atomicLoad(&count));
        }";
    let [count, seen] = run(subject, source, 64, [&[0_u32], &[0; 3 * 2048]])?;
    let stale = seen.chunks(3).find(|seen| seen[0] > seen[1] || seen[2] <= seen[1]);
    ensure!(
        stale.is_none(),
        "an item saw the counter at {stale:?} before, at and after its own step"
    );
    same("the count", &count, &[2048])
}

/// The terms are small multiples of a half, so the sums are exact in any order.
fn atomics_of_f32(subject: &Subject) -> Checked {
    let source = "@group(0) @binding(0) var<storage, read_write> all: array<atomic<f32>>;
        @group(0) @binding(1) var<storage, read_write> of_groups: array<vec2f>;
        @group(0) @binding(2) var<storage, read_write> tickets: array<f32>;
        var<workgroup> own: array<atomic<f32>, 2>;
        @compute @workgroup_size(48) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) i: u32) {
            let x = f32(id.x % 7) - 1.5;
            if i == 0 { atomicStore(&own[1], 100); }
            workgroupBarrier();
            atomicAdd(&all[0], x);
            atomicSub(&all[1], x);
            atomicAdd(&all[2], atomicExchange(&all[3], x));
            tickets[u32(atomicAdd(&all[4], 1))] += 1 + atomicAdd(&all[5 + i], x) + atomicLoad(&all[5 + i]);
            atomicAdd(&own[i % 3], x);
            workgroupBarrier();
            if i == 0 { of_groups[id.x / 48] = vec2(atomicLoad(&own[0]), atomicLoad(&own[1])); }
        }";
    let term = |id: u16| f32::from(id % 7) - 1.5;
    let [all, of_groups, tickets] =
        run(subject, source, 20, [&[0_f32; 5], &[0.0; 40], &[0.0; 960]])?;
    let sum: f32 = (0..960).map(term).sum();
    // Each value that an exchange stored was returned by a later one, or is still in memory.
    same("in storage", &[all[0], all[1], all[2] + all[3], all[4]], &[sum, -sum, sum, 960.0])?;
    same("the tickets", &tickets, &[1.0; 960])?;
    let cells = (0..40).map(|at| {
        (at / 2 * 48 + at % 2..(at / 2 + 1) * 48).step_by(3).map(term).sum::<f32>()
            + f32::from(at % 2 * 100)
    });
    same("in workgroup memory", &of_groups, &cells.collect::<Vec<_>>())
}

fn atomics_of_64_bits_in_storage(subject: &Subject) -> Checked {
    wide_atomics(subject, "@group(0) @binding(1) var<storage, read_write>", "storageBarrier()")
}

fn atomics_of_64_bits_in_workgroup_memory(subject: &Subject) -> Checked {
    wide_atomics(subject, "var<workgroup>", "workgroupBarrier()")
}

fn wide_atomics(subject: &Subject, declaration: &str, barrier: &str) -> Checked {
    const FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;
    let source = format!(
        "struct Cells {{ i: array<atomic<i64>, 2>, u: array<atomic<u64>, 10> }}
        @group(0) @binding(0) var<storage, read_write> out: array<u64>;
        {declaration} cells: Cells;
        @compute @workgroup_size(96) fn main(@builtin(local_invocation_index) i: u32) {{
            let x = u64(i + 1) * {FACTOR}lu;
            if i == 3 || i == 5 {{ atomicStore(&cells.u[i], ~0lu); }}
            {barrier};
            atomicAdd(&cells.u[0], x); atomicSub(&cells.u[1], x); atomicMax(&cells.u[2], x); atomicMin(&cells.u[3], x);
            atomicOr(&cells.u[4], 1lu << (i % 61)); atomicAnd(&cells.u[5], ~(1lu << (i % 61))); atomicXor(&cells.u[6], x);
            atomicMax(&cells.i[0], i64(x)); atomicMin(&cells.i[1], i64(x));
            atomicAdd(&cells.u[7], atomicExchange(&cells.u[8], x) + atomicAdd(&cells.u[10 + i], x));
            loop {{
                let old = atomicLoad(&cells.u[9]);
                if atomicCompareExchangeWeak(&cells.u[9], old, old + 0x1ffffffff).exchanged {{ break; }}
            }}
            {barrier};
            if i < 10 {{ out[i] = atomicLoad(&cells.u[i]); }} else {{ out[i] = u64(atomicLoad(&cells.i[i - 10])); }}
        }}"
    );
    let terms = || (1..=96).map(|i| FACTOR.wrapping_mul(i));
    let (sum, bits) = (terms().fold(0, u64::wrapping_add), (1 << 61) - 1);
    let signed = || terms().map(u64::cast_signed);
    let expected = [
        sum,
        sum.wrapping_neg(),
        terms().fold(0, u64::max),
        terms().fold(!0, u64::min),
        bits,
        !bits,
        terms().fold(0, |all, x| all ^ x),
        sum,
        0,
        96 * 0x1_ffff_ffff,
        signed().fold(0, i64::max) as u64,
        signed().fold(0, i64::min) as u64,
    ];
    let [mut found, _] = run(subject, &source, 1, [&[0_u64; 12], &[0; 12]])?;
    // Each value that an exchange stored was returned by a later one, or is still in memory.
    found[7] = found[7].wrapping_add(std::mem::take(&mut found[8]));
    same("the cells", &found, &expected)
}
