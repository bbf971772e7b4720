//! Three kernels that a user with no GPU would otherwise write as a loop, each with that loop in plain Rust.
//! A size is the side of a square, or the number of elements.

use super::inputs::{PERIOD, ROWS, between, repeated, small};
use super::{Problem, Recipe, recipe};

pub(crate) const LOOPS: &[Recipe] = &[
    recipe!(matvec, [8192, 2048, 512]),
    recipe!(dot, [1 << 23, 1 << 22, 1 << 18]),
    recipe!(gelu, [1 << 23, 1 << 22, 1 << 18]),
];

/// The sum starts at 0, where `sum` would start at -0.
fn dot_product(x: &[f32], y: &[f32]) -> f32 {
    x.iter().zip(y).fold(0.0, |sum, (x, y)| sum + x * y)
}

fn matvec(n: usize) -> Problem {
    let (a, x) = (small(ROWS * n, 1), small(n, 2));
    let y: Vec<_> = a.chunks(n).map(|row| dot_product(row, &x)).collect();
    let problem = Problem::new([n / 64, 1], [64, 1]).uniform(&[n]);
    problem.array(&a, n * n).array(&x, n).result(&y, n).in_rust(|inputs, y| {
        let (a, x) = (inputs[0], inputs[1]);
        y.iter_mut().zip(a.chunks(x.len())).for_each(|(y, row)| *y = dot_product(row, x));
    })
}

fn dot(count: usize) -> Problem {
    const ITEMS: usize = 256;
    let rust = |inputs: &[&[f32]], sums: &mut [f32]| {
        let runs = inputs[0].chunks(ITEMS).zip(inputs[1].chunks(ITEMS));
        sums.iter_mut().zip(runs).for_each(|(sum, (x, y))| *sum = dot_product(x, y));
    };
    let [x, y] = [1, 2].map(|seed| repeated(&small(PERIOD, seed), count));
    let mut sums = vec![0.0; count / ITEMS];
    rust(&[&x, &y], &mut sums);
    let problem = Problem::new([sums.len(), 1], [ITEMS, 1]).scalars(&[count]);
    problem.array(&x, count).array(&y, count).result(&sums, sums.len()).in_rust(rust)
}

fn gelu(count: usize) -> Problem {
    let rust = |inputs: &[&[f32]], after: &mut [f32]| {
        for (after, &x) in after.iter_mut().zip(inputs[0]) {
            *after = 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh());
        }
    };
    let (before, mut after) = (between(-4.0, 4.0, PERIOD, 1), vec![0.0; PERIOD]);
    rust(&[&before], &mut after);
    let problem = Problem::new([count / 256, 1], [256, 1]).scalars(&[count]);
    problem.array(&before, count).result(&after, count).within(1e-4).in_rust(rust)
}
