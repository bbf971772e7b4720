//! The seven demanding kernels, which need a GPU's special instructions to be fast. A size is the side of a
//! square, or the number of keys, bytes or terms.

use half::f16;

use super::inputs::{PERIOD, ROWS, between, product, random, small};
use super::{Problem, Recipe, recipe};

pub(crate) const DEMANDING: &[Recipe] = &[
    recipe!(sgemm, [4096, 512, 256]),
    recipe!(hgemm, [4096, 512, 256]),
    recipe!(igemm, [4096, 512, 128]),
    recipe!(tensor_tiled, [4096, 512, 256], Some(SUBGROUP as u32)),
    recipe!(ranks, [1 << 26, 1 << 22, 1 << 16], Some(SUBGROUP as u32)),
    recipe!(histogram, [1 << 29, 1 << 24, 1 << 19]),
    recipe!(options, [1 << 23, 1 << 16, 1 << 11]),
];

const ITEMS: [usize; 2] = [256, 1];
const SUBGROUP: usize = 32;

/// The different rows of the left factor, the right factor, and the different rows of their product.
fn matrices(n: usize) -> [Vec<f32>; 3] {
    let (a, b) = (small(ROWS * n, 1), small(n * n, 2));
    let c = product(&a, &b, n);
    [a, b, c]
}

fn halves(floats: &[f32]) -> Vec<u16> {
    floats.iter().map(|&float| f16::from_f32(float).to_bits()).collect()
}

fn tiled(n: usize, tile: usize) -> Problem {
    Problem::new([n / tile; 2], ITEMS).uniform(&[n])
}

fn sgemm(n: usize) -> Problem {
    let [a, b, c] = matrices(n);
    tiled(n, 128).array(&a, n * n).array(&b, n * n).result(&c, n * n)
}

fn hgemm(n: usize) -> Problem {
    let [a, b, c] = matrices(n).map(|matrix| halves(&matrix));
    tiled(n, 128).array(&a, n * n).array(&b, n * n).result(&c, n * n)
}

fn tensor_tiled(n: usize) -> Problem {
    let [a, b, c] = matrices(n);
    tiled(n, 128).array(&halves(&a), n * n).array(&halves(&b), n * n).result(&c, n * n)
}

fn igemm(n: usize) -> Problem {
    let [a, b] = [ROWS, n].map(|rows| random(rows * n, rows as u64, |random| random.i8(..)));
    let dot =
        |p: &[i8], q: &[i8]| p.iter().zip(q).map(|(&p, &q)| i32::from(p) * i32::from(q)).sum();
    let c: Vec<i32> = a.chunks(n).flat_map(|p| b.chunks(n).map(move |q| dot(p, q))).collect();
    tiled(n, 64).array(&a, n * n).array(&b, n * n).result(&c, n * n)
}

fn ranks(count: usize) -> Problem {
    let keys = random(SUBGROUP * PERIOD, 1, |random| random.u32(..));
    let mut expected = Vec::new();
    for subgroup in keys.chunks(SUBGROUP) {
        let digits: Vec<_> = subgroup.iter().map(|key| key & 255).collect();
        let sum: u32 = digits.iter().sum();
        expected.extend(digits.iter().enumerate().map(|(lane, digit)| {
            digits[..lane].iter().filter(|&earlier| earlier == digit).count() as u32 + (sum << 8)
        }));
    }
    Problem::new([count / (16 * 256), 1], ITEMS).array(&keys, count).result(&expected, count)
}

fn histogram(bytes: usize) -> Problem {
    let data = random(256 * PERIOD, 1, |random| random.u8(..));
    let mut bins = [0_u32; 256];
    for (at, &byte) in data.iter().enumerate().take(bytes) {
        bins[usize::from(byte)] += (bytes - at).div_ceil(data.len()) as u32;
    }
    // The most is sixteen workgroups for each multiprocessor of an H100.
    Problem::new([(bytes >> 17).min(2112), 1], ITEMS)
        .scalars(&[bytes / 16])
        .array(&data, bytes)
        .array(&[0_u32], 256)
        .expect(&bins)
}

fn options(count: usize) -> Problem {
    let terms = between(0.5, 1.5, 4 * PERIOD, 1);
    let below = |x: f64| 0.5 + 0.5 * (0.797_884_6 * (x + 0.044_715 * x.powi(3))).tanh();
    let prices = terms.as_chunks::<4>().0.iter().map(|term| {
        let [price, strike, years, volatility] = term.map(f64::from);
        let calls = (0..64).map(f64::from).map(|step| {
            let years = years + step * 0.01;
            let spread = (volatility + step * 0.001) * years.sqrt();
            let d = (((price + step * 0.01) / strike).ln() + 0.02 * years) / spread + 0.5 * spread;
            price * below(d) - strike * (-0.02 * years).exp() * below(d - spread)
        });
        (calls.sum::<f64>() / 64.0) as f32
    });
    Problem::new([count / 256, 1], ITEMS)
        .array(&terms, 4 * count)
        .result(&prices.collect::<Vec<_>>(), count)
        .within(1e-4)
}
