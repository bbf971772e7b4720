//! Makes a kernel take the size of its grid from three `u32` in a buffer, for indirect launches.
//!
//! Where the driver cannot launch such a grid, a fixed one is launched, and each of its workgroups runs
//! its share of the kernel's in a loop. This pass follows the zeroing of workgroup memory, which is
//! therefore in that loop.

use std::mem;

use ur_core::generated::Indirect;

use super::Profile;
use crate::convention::{self, COUNTS_OFFSET, LAUNCHED_GROUPS, RUNS_CONSECUTIVE};
use crate::ir::{Address, Builder, Input, Kernel, Memory, Op, Space, Stmt, StmtKind, Term, Ty};

pub(super) fn read_grid(kernel: &mut Kernel, profile: &Profile) {
    let Some(Indirect { most_groups, is_native }) = profile.indirect else { return };
    let (builder, body) = (Builder::after(kernel.counts), mem::take(&mut kernel.body));
    let start = Address { is_uniform: true, ..Address::of(kernel.memories.len()) };
    kernel.memories.push(Memory::new(Space::Buffer { writes: false }, 12));
    let whole = || {
        let first = start.indexed(builder.input(Input::Word(COUNTS_OFFSET)).value, 4);
        let counts = [0, 4, 8].map(|offset| builder.load(Ty::U32, &first.plus(offset)));
        if is_native {
            append(&builder, body, counts, None);
        } else {
            for_each_group(&builder, counts, most_groups, |id| {
                if profile.loops_over_items {
                    // With the id's arithmetic in the same loop over the items, PoCL takes twice as long.
                    builder.push(StmtKind::Barrier { storage: false });
                }
                append(&builder, body, counts, Some(id));
            });
        }
    };
    (kernel.body, ()) = builder.at(kernel.span, || builder.list(whole));
    kernel.counts = builder.counts();
}

/// Appends the kernel's body, with this size of the grid, and this workgroup id if there is one.
fn append(
    builder: &Builder,
    mut body: Vec<Stmt>,
    counts: [Term<'_>; 3],
    id: Option<[Term<'_>; 3]>,
) {
    let replacement = |input| match input {
        Input::Group(axis) => Some(id?[axis]),
        Input::Word(word) => Some(counts[(0..3).find(|&axis| word == convention::groups(axis))?]),
        _ => None,
    };
    builder.rewrite(&mut body, &mut |kind| match kind {
        StmtKind::Let(value, Op::Input(input)) if let Some(term) = replacement(input) => {
            builder.define(value, term);
        }
        kind => builder.push(kind),
    });
    body.into_iter().for_each(|statement| builder.append(statement));
}

/// Appends a loop that runs `body` with the id of each workgroup in the launched one's share. Counts
/// beyond `most`, or whose product does not fit a `u32`, run none.
fn for_each_group<'a>(
    builder: &'a Builder,
    counts: [Term<'a>; 3],
    most: [u32; 3],
    body: impl FnOnce([Term<'a>; 3]),
) {
    let (end, own) = (builder.label(), builder.input(Input::Group(0)));
    let (list, ()) = builder.list(|| {
        // In a small grid most of the launched workgroups have no share, and leave before the divisions.
        let all = counts[0] * counts[1] * counts[2];
        builder.break_if(!own.lt(all), end);
        let [across, down] = [counts[0].max(1), counts[1].max(1)];
        let fits = counts[2].le(own.constant(u32::MAX) / across / down);
        let is_valid = (0..3).fold(fits, |fits, axis| fits & counts[axis].le(most[axis]));

        let launched = builder.input(Input::Word(LAUNCHED_GROUPS)).max(1);
        let takes_turns = builder.input(Input::Word(RUNS_CONSECUTIVE)).eq(0);
        let (share, spare) = divide(all, launched);
        let rounds = is_valid.select(share + own.lt(spare).convert(Ty::U32), 0);
        let first = takes_turns.select(own, own * share + own.min(spare));
        // The id advances with carries, so the loop has no division.
        let [first, step] = [first, takes_turns.select(launched, 1)].map(|index| {
            let (row, x) = divide(index, across);
            let (z, y) = divide(row, down);
            [x, y, z]
        });
        let next = first.map(|start| builder.var(start));
        builder.repeat(rounds, |_| {
            let (id, mut carry) = (next.map(|var| builder.get(var)), own.constant(0));
            for axis in 0..3 {
                let stride = step[axis] + carry;
                let room = counts[axis] - stride;
                let stays = id[axis].lt(room);
                builder.set(next[axis], stays.select(id[axis] + stride, id[axis] - room));
                carry = (!stays).convert(Ty::U32);
            }
            body(id);
            // Items that have returned early rejoin the others, before workgroup memory is zeroed again.
            builder.push(StmtKind::Barrier { storage: false });
        });
    });
    builder.push(StmtKind::Block(end, list));
}

/// The quotient and the remainder.
fn divide<'a>(number: Term<'a>, divisor: Term<'a>) -> (Term<'a>, Term<'a>) {
    let quotient = number / divisor;
    (quotient, number - quotient * divisor)
}
