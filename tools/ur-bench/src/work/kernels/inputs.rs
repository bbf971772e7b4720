//! Numbers for the kernels' arrays. A large array repeats a shorter one, whose length has a prime factor
//! that no tile has, so that the expected result is quick to work out and a wrong index still shows.

use fastrand::Rng;

/// The number of different rows of a matrix, or of different queries.
pub(super) const ROWS: usize = 19;
/// The number of different elements of a vector.
pub(super) const PERIOD: usize = 4099;

pub(super) fn random<T>(count: usize, seed: u64, mut draw: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut random = Rng::with_seed(seed);
    (0..count).map(|_| draw(&mut random)).collect()
}

/// Whole numbers from 1 to 15.
pub(super) fn positive(count: usize, seed: u64) -> Vec<f32> {
    random(count, seed, |random| random.u8(1..16).into())
}

/// Whole numbers from -2 to 2. Sums of 4,096 of their products stay exact even in `f16`.
pub(super) fn small(count: usize, seed: u64) -> Vec<f32> {
    random(count, seed, |random| random.i8(-2..=2).into())
}

pub(super) fn between(low: f32, high: f32, count: usize, seed: u64) -> Vec<f32> {
    random(count, seed, |random| low + (high - low) * random.f32())
}

pub(super) fn repeated<T: Copy>(period: &[T], count: usize) -> Vec<T> {
    let mut all = period.repeat(count.div_ceil(period.len()));
    all.truncate(count);
    all
}

/// The product of some rows and a square matrix, whose side is `n`.
pub(super) fn product(rows: &[f32], square: &[f32], n: usize) -> Vec<f32> {
    let mut product = vec![0.0; rows.len()];
    for (sums, row) in product.chunks_mut(n).zip(rows.chunks(n)) {
        for (factor, terms) in row.iter().zip(square.chunks(n)) {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
        }
    }
    product
}
