//! Selection by a predicate and by flags.

use ur_algorithms::Expression;
use ur_core::Pod;

use super::{Check, FEW_LENGTHS, Fixture, Guarded, checks, edge_lengths, random, random_with};
use crate::case::Checked;

pub(super) const ALL: &[Check] = checks![
    select_by_a_predicate_at_every_length,
    select_sees_indices_neighbours_and_floats,
    select_by_flags_moves_elements_of_several_words,
];

/// Checks that `select` leaves these elements at the start of the output, and the rest as it was.
fn check<T: Pod>(
    fixture: &Fixture,
    input: &[T],
    is_kept: impl Fn(usize) -> bool,
    select: impl FnOnce(&Guarded<T>, &Guarded<T>, &Guarded<u32>) -> ur_core::Result<()>,
) -> Checked {
    let len = input.len();
    let (output, count) = (fixture.output(len + 3)?, fixture.output(1)?);
    let kept: Vec<_> = (0..len).filter(|&at| is_kept(at)).map(|at| input[at]).collect();
    let expected = [&kept, &output.read()?[kept.len()..]].concat();
    select(&fixture.guarded(input)?, &output, &count)?;
    count.expect(format!("the count among {len} elements"), &[kept.len() as u32])?;
    output.expect(format!("the selection among {len} elements"), &expected)
}

fn check_predicate<T: Pod>(
    fixture: &Fixture,
    input: &[T],
    predicate: Expression<'_>,
    is_kept: impl Fn(usize) -> bool,
) -> Checked {
    check(fixture, input, is_kept, |input, output, count| {
        fixture.algorithms.select(
            &fixture.queue,
            input.slice(),
            predicate,
            output.slice(),
            count.slice(),
        )
    })
}

pub(super) fn check_below(fixture: &Fixture, len: usize, limit: u32) -> Checked {
    let (input, predicate) =
        (random::<u32>(len, 1), Expression::new("x < parameter").parameter(limit));
    check_predicate(fixture, &input, predicate, |at| input[at] < limit)
}

fn select_by_a_predicate_at_every_length(fixture: &Fixture) -> Checked {
    edge_lengths().try_for_each(|len| check_below(fixture, len, 1 << 31))?;
    [0, 1 << 20, u32::MAX].into_iter().try_for_each(|limit| check_below(fixture, 70_001, limit))?;
    // None of the elements after the last that is kept may reach the output.
    let rising: Vec<u32> = (0..70_001).collect();
    [1, 30, 31, 32, 63, 40_000, 70_000].into_iter().try_for_each(|limit: u32| {
        let predicate = Expression::new("x < parameter").parameter(limit);
        check_predicate(fixture, &rising, predicate, |at| rising[at] < limit)
    })
}

fn select_sees_indices_neighbours_and_floats(fixture: &Fixture) -> Checked {
    FEW_LENGTHS.into_iter().try_for_each(|len| {
        let input = random_with(len, 1, |word| [f32::NAN, -1.0, 0.5, 2.0][word as usize % 4]);
        let predicate =
            Expression::new("index == 0 || x > input[index - 1] + parameter").parameter(1.75_f32);
        check_predicate(fixture, &input, predicate, |at| {
            at == 0 || input[at] > input[at - 1] + 1.75
        })
    })
}

fn check_flags<T: Pod>(fixture: &Fixture, len: usize) -> Checked {
    let flags = random_with(len, 2, |word| word & 0x8000_0001);
    let on_device = fixture.guarded(&flags)?;
    check(
        fixture,
        &random::<T>(len, 1),
        |at| flags[at] != 0,
        |input, output, count| {
            let Fixture { algorithms, queue, .. } = fixture;
            algorithms.select_flagged(
                queue,
                input.slice(),
                on_device.slice(),
                output.slice(),
                count.slice(),
            )
        },
    )
}

fn select_by_flags_moves_elements_of_several_words(fixture: &Fixture) -> Checked {
    FEW_LENGTHS.into_iter().try_for_each(|len| {
        check_flags::<[u16; 4]>(fixture, len)?;
        check_flags::<[u32; 5]>(fixture, len)
    })
}
