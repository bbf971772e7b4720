//! Sorts of keys and of pairs, against the standard library's stable sort.

use std::cmp::Ordering;

use ur_algorithms::{Number, Order};
use ur_core::Pod;

use super::{Check, FEW_LENGTHS, Fixture, checks, edge_lengths, random, random_with};
use crate::case::Checked;

pub(super) const ALL: &[Check] = checks![
    sort_keys_of_32_bits_at_every_length,
    sort_pairs_is_stable_in_both_directions,
    sort_keys_of_64_bits_with_large_values,
];

const LARGEST_TILE: usize = 7168;
const ORDERS: [Order; 2] = [Order::Ascending, Order::Descending];

/// The indices of the keys in their sorted order.
fn sorted_indices<K>(keys: &[K], order: Order, compare: fn(&K, &K) -> Ordering) -> Vec<usize> {
    let mut indices: Vec<_> = (0..keys.len()).collect();
    indices.sort_by(|&a, &b| match order {
        Order::Ascending => compare(&keys[a], &keys[b]),
        Order::Descending => compare(&keys[b], &keys[a]),
    });
    indices
}

fn gather<T: Copy>(elements: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&at| elements[at]).collect()
}

fn check_keys<K: Number>(
    fixture: &Fixture,
    keys: &[K],
    order: Order,
    compare: fn(&K, &K) -> Ordering,
) -> Checked {
    let on_device = fixture.guarded(keys)?;
    fixture.algorithms.sort(&fixture.queue, on_device.slice(), order)?;
    let what = format!("{} keys of {} in {order:?} order", keys.len(), std::any::type_name::<K>());
    on_device.expect(what, &gather(keys, &sorted_indices(keys, order, compare)))
}

fn check_pairs<K: Number, V: Pod>(
    fixture: &Fixture,
    keys: &[K],
    order: Order,
    compare: fn(&K, &K) -> Ordering,
) -> Checked {
    let (values, indices) = (random::<V>(keys.len(), 5), sorted_indices(keys, order, compare));
    let on_device = (fixture.guarded(keys)?, fixture.guarded(&values)?);
    fixture.algorithms.sort_pairs(
        &fixture.queue,
        on_device.0.slice(),
        on_device.1.slice(),
        order,
    )?;
    let what = format!("{} pairs by {} in {order:?} order", keys.len(), std::any::type_name::<K>());
    on_device.0.expect(format!("the keys of {what}"), &gather(keys, &indices))?;
    on_device.1.expect(format!("the values of {what}"), &gather(&values, &indices))
}

pub(super) fn check_words(fixture: &Fixture, len: usize) -> Checked {
    check_keys(fixture, &random(len, 1), Order::Ascending, u32::cmp)
}

/// Random bits, among which are many of each zero, infinity and NaN.
fn floats(len: usize) -> Vec<f32> {
    let special = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, -f32::NAN];
    random_with(len, 1, |word| {
        special.get(word as usize % 24).copied().unwrap_or(f32::from_bits(word))
    })
}

fn sort_keys_of_32_bits_at_every_length(fixture: &Fixture) -> Checked {
    edge_lengths()
        .filter(|&len| len < 16_000 || len % 2 == 1)
        .try_for_each(|len| check_words(fixture, len))?;
    // With one compute unit, a GPU takes its largest tiles for these.
    let small = fixture.described(false, |device| device.compute_units = 1)?;
    for len in 2 * LARGEST_TILE - 1..=2 * LARGEST_TILE + 1 {
        check_words(&small, len)?;
        check_pairs::<_, u32>(&small, &random(len, 1), Order::Ascending, u32::cmp)?;
    }
    for order in ORDERS {
        check_keys(fixture, &random(9001, 1), order, i32::cmp)?;
        check_keys(fixture, &floats(9001), order, f32::total_cmp)?;
    }
    Ok(())
}

fn sort_pairs_is_stable_in_both_directions(fixture: &Fixture) -> Checked {
    for (len, order) in FEW_LENGTHS.into_iter().zip(ORDERS.repeat(2)) {
        check_pairs::<_, u32>(
            fixture,
            &random_with(len, 1, |word| word & 0x8101_0003),
            order,
            u32::cmp,
        )?;
    }
    for order in ORDERS {
        check_pairs::<_, u32>(fixture, &floats(9001), order, f32::total_cmp)?;
        // Their digits are the first or the last, which a tile also gives to what lies beyond the end.
        check_pairs::<_, u32>(fixture, &[u32::MAX; 9001], order, u32::cmp)?;
    }
    Ok(())
}

fn sort_keys_of_64_bits_with_large_values(fixture: &Fixture) -> Checked {
    let repeating = |len| {
        random::<u64>(len, 1)
            .into_iter()
            .map(|bits| bits & 0x8100_0001_8000_0003)
            .collect::<Vec<_>>()
    };
    check_pairs::<_, [u32; 3]>(fixture, &repeating(33_001), Order::Ascending, u64::cmp)?;
    for order in ORDERS {
        check_pairs::<_, [u32; 3]>(fixture, &random(3073, 1), order, i64::cmp)?;
        let mut doubles = random::<f64>(3073, 1);
        doubles.extend(floats(99).into_iter().map(f64::from));
        check_pairs::<_, [u32; 3]>(fixture, &doubles, order, f64::total_cmp)?;
    }
    Ok(())
}
