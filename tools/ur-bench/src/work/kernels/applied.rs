//! Five kernels of the kinds that applications have, which show whether the compiler's speed on the demanding
//! ones carries over. A size is the number of bodies, numbers or rows.

use super::inputs::{PERIOD, ROWS, between, random, repeated, small};
use super::{Problem, Recipe, recipe};

pub(crate) const APPLIED: &[Recipe] = &[
    recipe!(nbody, [1 << 17, 1 << 12, 1 << 10]),
    recipe!(collatz, [1 << 23, 1 << 18, 1 << 14]),
    recipe!(sparse, [1 << 20, 1 << 18, 1 << 14]),
    recipe!(quantised, [16384, 4096, 1024]),
    recipe!(attention, [2048, 192, 64]),
];

fn nbody(count: usize) -> Problem {
    const DIFFERENT: usize = 257;
    let mut bodies = between(0.0, 1.0, 4 * DIFFERENT, 1).as_chunks::<4>().0.to_vec();
    bodies.iter_mut().for_each(|body| body[3] /= count as f32);
    let accelerations = bodies.iter().map(|own| {
        let mut sum = [0.0; 4];
        for (at, other) in bodies.iter().enumerate() {
            let mass = f64::from(other[3]) * (count - at).div_ceil(DIFFERENT) as f64;
            let towards = [0, 1, 2].map(|axis| f64::from(other[axis] - own[axis]));
            let pull = mass * (towards.iter().map(|way| way * way).sum::<f64>() + 0.01).powf(-1.5);
            sum.iter_mut().zip(towards).for_each(|(sum, way)| *sum += pull * way);
        }
        sum.map(|sum| sum as f32)
    });
    // Each sum is rounded once for each body.
    Problem::new([count / 256, 1], [256, 1])
        .scalars(&[count])
        .array(&bodies, count)
        .result(&accelerations.collect::<Vec<_>>(), count)
        .within(2e-3)
}

fn collatz(count: usize) -> Problem {
    // From these starts, no step leaves 32 bits.
    let starts = random(PERIOD, 1, |random| random.u32(1..100_000));
    let next = |&value: &u32| Some(if value % 2 == 1 { 3 * value + 1 } else { value / 2 });
    let steps = starts.iter().map(|&start| {
        std::iter::successors(Some(start), next).take_while(|&value| value != 1).count() as u32
    });
    Problem::new([count / 256, 1], [256, 1])
        .scalars(&[count])
        .array(&starts, count)
        .result(&steps.collect::<Vec<_>>(), count)
}

/// A row has 4 to 28 entries, within a band about the diagonal.
fn sparse(rows: usize) -> Problem {
    const BAND: usize = 4096;
    let (x, values) = (repeated(&small(PERIOD, 1), rows), small(PERIOD, 2));
    let mut random = fastrand::Rng::with_seed(3);
    let (mut row_starts, mut columns, mut y) = (vec![0_u32], Vec::new(), Vec::new());
    for row in 0..rows {
        let (mut column, mut sum) = (row.saturating_sub(BAND / 2).min(rows - BAND), 0.0_f32);
        for _ in 0..random.usize(4..=28) {
            column += random.usize(1..BAND / 28);
            sum += values[columns.len() % PERIOD] * x[column];
            columns.push(column as u32);
        }
        row_starts.push(columns.len() as u32);
        y.push(sum);
    }
    Problem::new([rows / 256, 1], [256, 1])
        .scalars(&[rows])
        .array(&row_starts, rows + 1)
        .array(&columns, columns.len())
        .array(&values, columns.len())
        .array(&x, rows)
        .result(&y, rows)
}

fn quantised(n: usize) -> Problem {
    let weights = random(ROWS * n / 8, 1, |random| random.u32(..));
    let scales = random(ROWS * n / 32, 2, |random| f32::from(random.u8(1..=4)) / 4.0);
    let (x, mut y) = (small(n, 3), [0.0_f32; ROWS]);
    for at in 0..ROWS * n {
        let weight = (weights[at / 8] >> (at % 8 * 4) & 15) as f32 - 8.0;
        y[at / n] += scales[at / 32] * weight * x[at % n];
    }
    Problem::new([n / 4, 1], [128, 1])
        .uniform(&[n])
        .array(&weights, n * n / 8)
        .array(&scales, n * n / 32)
        .array(&x, n)
        .result(&y, n)
}

fn attention(n: usize) -> Problem {
    const HEADS: usize = 32;
    const WIDTH: usize = 64;
    let count = HEADS * n * WIDTH;
    let queries = between(-2.0, 2.0, ROWS * WIDTH, 1);
    let [keys, values] = [2, 3].map(|seed| between(-2.0, 2.0, count, seed));
    let attend = |query: &[f32], head: usize| {
        let [keys, values] =
            [&keys, &values].map(|all| all[head * n * WIDTH..].chunks(WIDTH).take(n));
        let (mut sums, mut total) = ([0.0; WIDTH], 0.0);
        for (key, value) in keys.zip(values) {
            let score: f32 = query.iter().zip(key).map(|(query, key)| query * key).sum();
            let weight = f64::from(score / 8.0).exp();
            sums.iter_mut().zip(value).for_each(|(sum, &value)| *sum += weight * f64::from(value));
            total += weight;
        }
        sums.map(|sum| (sum / total) as f32)
    };
    let results = (0..HEADS).flat_map(|head| {
        let different: Vec<_> = queries.chunks(WIDTH).map(|query| attend(query, head)).collect();
        (head * n..(head + 1) * n).map(move |row| different[row % ROWS])
    });
    Problem::new([n / 64, HEADS], [64, 1])
        .uniform(&[n])
        .array(&queries, count)
        .array(&keys, count)
        .array(&values, count)
        .result(&results.collect::<Vec<_>>(), HEADS * n)
        .within(1e-4)
}
