//! Calls: arguments and results that are arrays, structs and pointers keep the meaning of values, whether a
//! function is inlined or, in a large kernel, shared by its calls.

use super::each_item;
use crate::case::{Checked, named};
use crate::{Case, Subject};

pub(super) fn cases() -> Vec<Case> {
    named!["wgsl":
        arguments_and_results_are_values,
        shared_functions_take_structs_and_pointers,
        a_swizzle_is_indexed_and_assigned,
    ]
}

fn arguments_and_results_are_values(subject: &Subject) -> Checked {
    let source = "alias Row = array<u32, 20>;
        var<private> kept: Row;
        fn same(row: Row) -> Row { return row; }
        fn behind(row: ptr<function, Row>) -> Row { return *row; }
        fn bump(row: ptr<function, Row>) -> u32 { row[1] += 1; return 0; }
        fn first_of(row: Row, zero: u32) -> u32 { return row[1] + zero; }
        fn before(row: Row, own: ptr<function, Row>) -> u32 { own[1] += 1; return row[1]; }
        fn before_kept(row: Row) -> u32 { kept[1] += 1; return row[1]; }
        fn item(i: u32) -> u32 {
            var row: Row;
            row[1] = i;
            let copies = array(first_of(row, bump(&row)), before(row, &row));
            let a = same(row);
            let b = behind(&row);
            row[1] = 1000;
            kept = a;
            return copies[0] + 10 * copies[1] + 100 * a[1] + 1000 * b[1] + 10000 * before_kept(kept);
        }";
    each_item(subject, source, |i| i + 10 * (i + 1) + 11100 * (i + 2))
}

/// Inlined, this has over 30,000 operations, so its functions stay functions down to the driver. Most are in
/// `ballast`, whose calls have one argument, so that a driver that inlines them all can merge them.
fn shared_functions_take_structs_and_pointers(subject: &Subject) -> Checked {
    let level = |k: u32| {
        format!(
            "fn f{k}(state: State, total: ptr<function, u32>) -> State {{
                return f{0}(f{0}(f{0}(state, total), total), total);
            }}",
            k - 1
        )
    };
    let ballast = |k: u32| {
        format!(
            "fn ballast{k}(x: u32) -> u32 {{ return ballast{0}(x) + ballast{0}(x) + ballast{0}(x); }}",
            k - 1
        )
    };
    let source = format!(
        "struct State {{ cells: array<u32, 5>, is_odd: bool }}
        var<private> calls: u32;
        fn f0(state: State, total: ptr<function, u32>) -> State {{
            var next = state;
            calls++;
            *total = *total * 3 + state.cells[*total % 5];
            if state.is_odd {{ return State(state.cells, false); }}
            next.cells[calls % 5] += *total ^ calls;
            next.is_odd = *total % 2 == 1;
            return next;
        }}
        {}
        fn ballast0(x: u32) -> u32 {{ var y = x; {} return y; }}
        {}
        fn item(i: u32) -> u32 {{
            var totals = array(i, 7);
            var total = i;
            let last = f2(State(array(i, 1, 2, 3, 4), false), &total);
            // Out of bounds, the pointer reads as zero whatever is stored through it.
            let more = f1(last, &totals[i % 3]);
            return total + more.cells[i % 5] + totals[0] + totals[1] + calls + ballast5(i);
        }}",
        (1..=2).map(level).collect::<String>(),
        "y = y * y + x; ".repeat(70),
        (1..=5).map(ballast).collect::<String>()
    );
    each_item(subject, &source, |i| {
        let (mut cells, mut is_odd, mut calls) = ([i, 1, 2, 3, 4], false, 0);
        let mut step = |total: Option<&mut u32>| {
            calls += 1;
            let total = total.map_or(0, |total| {
                *total = total.wrapping_mul(3).wrapping_add(cells[*total as usize % 5]);
                *total
            });
            if !is_odd {
                cells[calls as usize % 5] = cells[calls as usize % 5].wrapping_add(total ^ calls);
            }
            is_odd = !is_odd && total % 2 == 1;
        };
        let (mut total, mut totals) = (i, [i, 7]);
        (0..9).for_each(|_| step(Some(&mut total)));
        (0..3).for_each(|_| step(totals.get_mut(i as usize % 3)));
        let ballast = (0..70).fold(i, |y, _| y.wrapping_mul(y).wrapping_add(i)).wrapping_mul(243);
        [total, cells[i as usize % 5], totals[0], totals[1], calls, ballast]
            .into_iter()
            .fold(0, u32::wrapping_add)
    })
}

fn a_swizzle_is_indexed_and_assigned(subject: &Subject) -> Checked {
    let source = "fn item(i: u32) -> u32 {
            var v = vec4(1u, 2, 3, 4);
            v.wzx[i % 4] = 5;
            v.zyx.xz += v.xz;
            return dot(v, vec4(1, 10, 100, 1000)) + 10000 * v.yw[i % 3];
        }";
    each_item(subject, source, |i| {
        let mut v = [1, 2, 3, 4];
        [3, 2, 0].get(i as usize % 4).into_iter().for_each(|&at| v[at] = 5);
        (v[2], v[0]) = (v[2] + v[0], v[0] + v[2]);
        v[0] + 10 * v[1] + 100 * v[2] + 1000 * v[3] + 10000 * [v[1], v[3], 0][i as usize % 3]
    })
}
