//! The four plain kernels, which are bound by memory or written with no tuning. A size is the number of
//! elements, or the side of a square.

use super::inputs::{PERIOD, ROWS, positive, product, repeated};
use super::{Problem, Recipe, recipe};

pub(crate) const PLAIN: &[Recipe] = &[
    recipe!(saxpy, [1 << 26, 1 << 24, 1 << 20]),
    recipe!(reduce, [1 << 26, 1 << 24, 1 << 20]),
    recipe!(stencil, [8192, 4096, 1024]),
    recipe!(matmul, [4096, 512, 128]),
];

/// The items of a workgroup of `saxpy` and `reduce`.
const ITEMS: usize = 256;

fn saxpy(count: usize) -> Problem {
    let (a, x, y) = (2.5_f32, positive(PERIOD, 1), positive(PERIOD, 2));
    let expected: Vec<_> = x.iter().zip(&y).map(|(x, y)| a * x + y).collect();
    Problem::new([count / (8 * ITEMS), 1], [ITEMS, 1])
        .uniform(&[a.to_bits() as usize, count])
        .array(&x, count)
        .array(&y, count)
        .expect(&expected)
}

fn reduce(count: usize) -> Problem {
    let (values, groups) = (repeated(&positive(PERIOD, 1), count), count / (64 * ITEMS));
    let mut expected = vec![0.0_f32; groups];
    for (at, run) in values.chunks(ITEMS).enumerate() {
        expected[at % groups] += run.iter().sum::<f32>();
    }
    Problem::new([groups, 1], [ITEMS, 1])
        .scalars(&[count])
        .array(&values, count)
        .result(&expected, groups)
}

fn stencil(side: usize) -> Problem {
    let before = repeated(&positive(PERIOD, 1), side * side);
    let mut expected = before.clone();
    for at in (1..side - 1).flat_map(|y| y * side + 1..(y + 1) * side - 1) {
        let around = before[at - 1] + before[at + 1] + before[at - side] + before[at + side];
        expected[at] = before[at] / 2.0 + around / 8.0;
    }
    Problem::new([side.div_ceil(32), side.div_ceil(8)], [32, 8])
        .uniform(&[side, side])
        .array(&before, side * side)
        .result(&expected, side * side)
}

fn matmul(n: usize) -> Problem {
    let (a, b) = (positive(ROWS * n, 1), repeated(&positive(PERIOD, 2), n * n));
    Problem::new([n.div_ceil(16); 2], [16, 16])
        .uniform(&[n, n, n])
        .array(&a, n * n)
        .array(&b, n * n)
        .result(&product(&a, &b, n), n * n)
}
