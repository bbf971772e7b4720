//! The cells of the matrix product.

use std::ffi::CStr;

use bytemuck::cast_slice;
use unified_runtime::algorithms::{Factor, Matrix};
use unified_runtime::{Buffer, Result};

use super::{Bench, random};
use crate::runner::{Cell, Runner, Trials, Unit};

/// The results of a product that are checked.
const SAMPLES: usize = 2000;

/// `name` is also that of the library's product for factors of `T`.
pub(super) fn run<T: Factor<Sum = f32>>(
    runner: &mut Runner<'_>,
    bench: &Bench,
    name: &'static CStr,
    shapes: [[usize; 3]; 5],
    convert: fn(f32) -> T,
) {
    let (first, most_bytes) =
        (runner.report.rows.len(), bench.queue.device().info().limits.binding_bytes);
    let title = name.to_string_lossy();
    for shape @ [m, n, k] in shapes {
        let case = format!("{title}/{m}x{n}x{k}");
        if (k * n * size_of::<T>()) as u64 > most_bytes {
            runner.leave_out(case, "the device cannot bind so large a matrix");
        } else {
            runner.measure(Cell::new(case, Unit::Milliseconds, 20), || {
                product(bench, name, shape, convert)
            });
        }
    }
    runner.add_mean(&format!("{title}/geomean"), first, shapes.len());
}

/// The factors are small whole numbers, so the sums are exact.
fn product<'a, T: Factor<Sum = f32>>(
    bench: &'a Bench,
    name: &'static CStr,
    shape @ [m, n, k]: [usize; 3],
    convert: fn(f32) -> T,
) -> Result<Trials<'a>> {
    let [a, b] = [m * k, k * n].map(|len| random(len, |word| (word % 9) as f32 - 4.0));
    let [left, right] = [&a, &b].map(|all| all.iter().copied().map(convert).collect::<Vec<_>>());
    let factors = [bench.upload(&left)?, bench.upload(&right)?];
    let result = |at: usize| {
        (at, (0..k).map(|step| a[at / n * k + step] * b[step * n + at % n]).sum::<f32>())
    };
    let samples: Vec<_> =
        random(SAMPLES, |word| word as usize % (m * n)).into_iter().map(result).collect();
    let is_right =
        move |found: &[u32]| samples.iter().all(|&(at, sum)| f32::from_bits(found[at]) == sum);
    let work = move |c: &Buffer<u32>| {
        let [a, b] = [Matrix::new(&factors[0], [m, k]), Matrix::new(&factors[1], [k, n])];
        bench.algorithms.matmul(
            &bench.queue,
            a,
            b,
            Matrix::new(c.as_slice().cast::<f32>()?, [m, n]),
        )
    };
    let (ours, inputs) =
        (bench.ours(m * n, is_right, work)?, [cast_slice(&left), cast_slice(&right)]);
    // SAFETY: the three matrices have this shape, and the name is that for their type.
    let trials = unsafe { bench.beside_library(ours, name, shape, &inputs) }?;
    #[cfg(feature = "gemm")]
    if size_of::<T>() == size_of::<f32>() {
        return Ok(bench.beside_plain(trials, "gemm", with_gemm(shape, a, b)));
    }
    Ok(trials)
}

/// Times the `gemm` crate, on all cores.
#[cfg(feature = "gemm")]
fn with_gemm(
    [m, n, k]: [usize; 3],
    a: Vec<f32>,
    b: Vec<f32>,
) -> impl FnMut() -> std::time::Duration {
    let (mut c, threads) = (vec![0.0_f32; m * n], gemm::Parallelism::Rayon(0));
    let [short, wide] = [k, n].map(usize::cast_signed);
    move || {
        let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
        // SAFETY: the three vectors hold matrices of these shapes, row by row.
        super::timed(|| unsafe {
            gemm::gemm(
                m, n, k, c, 1, wide, false, a, 1, short, b, 1, wide, 0.0, 1.0, false, false, false,
                threads,
            )
        })
    }
}
