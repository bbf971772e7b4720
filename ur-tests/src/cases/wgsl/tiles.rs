//! Loops that copy a tile to workgroup memory in each iteration. For a GPU the compiler loads the next tile ahead, so
//! each loop here has another way to end or to find its next address.

use super::{kernel, launch};
use crate::case::{Checked, named};
use crate::expect::same;
use crate::{Case, Subject};

const ITEMS: usize = 8;
const INPUT_LEN: u32 = 60;

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl": tile_loops_see_each_tile_once]
}

/// A loop, in which `STEP` stands for the work on the tile at `k`, and the values of `k` for a bound `n`.
type Loop = (&'static str, fn(u32) -> Vec<u32>);

const LOOPS: [Loop; 7] = [
    ("for (var k = 0u; k < n; k += 8) { STEP }", |n| (0..n).step_by(8).collect()),
    ("for (var k = n; k != 0; k /= 2) { STEP }", |n| {
        (0..32).map(|shift| n >> shift).filter(|&k| k > 0).collect()
    }),
    ("var k = 0u; while k < n { k += 5; STEP }", |n| (0..n).step_by(5).map(|k| k + 5).collect()),
    ("var k = 0u; loop { STEP k += 8; if k >= n { break; } }", |n| {
        (0..n.max(1)).step_by(8).collect()
    }),
    ("for (var k = 0u; k < n; k += 8) { if k == 24 { break; } STEP }", |n| {
        (0..n.min(24)).step_by(8).collect()
    }),
    ("for (var k = 0u; k < n; k += 8) { STEP if k == 8 { k += 8; } }", |n| {
        (0..n).step_by(8).filter(|&k| k != 16).collect()
    }),
    // The next tile's place is in this one. The input's elements are their indices plus 1.
    ("for (var k = 0u; k < n; k = max(input[k + 6], k + 1)) { STEP }", |n| {
        let next = |&k: &u32| Some(if k + 6 < INPUT_LEN { k + 7 } else { k + 1 });
        std::iter::successors(Some(0), next).take_while(|&k| k < n).collect()
    }),
];

fn tile_loops_see_each_tile_once(subject: &Subject) -> Checked {
    let step = "tile[i] = input[k + i]; workgroupBarrier(); sum = sum * 3 + tile[7 - i]; workgroupBarrier();";
    let loops = LOOPS.iter().enumerate().map(|(index, (text, _))| {
        format!("{{ var sum = 1u; {} sums[{index} * 8 + i] = sum; }}\n", text.replace("STEP", step))
    });
    let source = format!(
        "@group(0) @binding(0) var<storage> input: array<u32>;
        @group(0) @binding(1) var<storage> n: u32;
        @group(0) @binding(2) var<storage, read_write> sums: array<u32>;
        var<workgroup> tile: array<u32, 8>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {{ {} }}",
        loops.collect::<String>()
    );
    let (queue, kernel) = kernel(subject, &source)?;
    let input: Vec<_> = (1..=INPUT_LEN).collect();
    for n in [0, 1, 8, 9, 41, 75] {
        let [_, _, sums] =
            launch(&queue, &kernel, [1; 3], [&input, &[n], &[0; ITEMS * LOOPS.len()]])?;
        for ((text, starts), found) in LOOPS.iter().zip(sums.chunks(ITEMS)) {
            let sum_of = |item: usize| {
                let loaded = |k: u32| input.get(k as usize + 7 - item).copied().unwrap_or(0);
                starts(n)
                    .into_iter()
                    .fold(1_u32, |sum, k| sum.wrapping_mul(3).wrapping_add(loaded(k)))
            };
            same(
                format!("`{text}` for n = {n}"),
                found,
                &(0..ITEMS).map(sum_of).collect::<Vec<_>>(),
            )?;
        }
    }
    Ok(())
}
