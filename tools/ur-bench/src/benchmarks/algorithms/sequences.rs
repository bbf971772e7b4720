//! The cells of the algorithms on sequences.

use std::ffi::CStr;
use std::hint::black_box;
use std::time::Duration;

use bytemuck::cast_slice;
use unified_runtime::algorithms::{Operator, Order};
use unified_runtime::{Buffer, Pod, Result};

use super::{Bench, random, timed};
use crate::runner::Trials;

/// Makes an algorithm's sides for a length.
type Sides = fn(&Bench, usize) -> Result<Trials<'_>>;

pub(super) const ALL: [(&str, Sides); 6] = [
    ("sum", sum),
    ("scan", scan),
    ("select", select),
    ("histogram", histogram),
    ("sort_keys", sort_keys),
    ("sort_pairs", sort_pairs),
];

/// The sides of an algorithm whose `plain` form fills a part of its output, and returns the length of that.
///
/// # Safety
///
/// The library's algorithm of this name writes at most `output_len` words.
unsafe fn into_output<'a, T: Pod>(
    bench: &'a Bench,
    name: &'static CStr,
    input: Vec<T>,
    output_len: usize,
    plain: fn(&[T], &mut [u32]) -> usize,
    ours: impl Fn(&Buffer<T>, &Buffer<u32>) -> Result<()> + 'a,
) -> Result<Trials<'a>> {
    let (values, mut output) = (bench.upload(&input)?, vec![0; output_len]);
    let filled = plain(&input, &mut output);
    let expected = output[..filled].to_vec();
    let is_right = move |found: &[u32]| found.starts_with(&expected);
    let ours = bench.ours(output_len, is_right, move |output| ours(&values, output))?;
    let len = size_of_val(&input[..]) / 4;
    // SAFETY: the input has `len` words, and the caller guarantees the output's length.
    let trials = unsafe { bench.beside_library(ours, name, [len, 0, 0], &[cast_slice(&input)]) }?;
    let plain = move || timed(|| plain(black_box(&input), black_box(&mut output)));
    Ok(bench.beside_plain(trials, "one thread", plain))
}

fn sum(bench: &Bench, len: usize) -> Result<Trials<'_>> {
    // Few enough ones among zeros that their sum is exact in any order.
    let input = random(len, |word| f32::from(word % 8 == 0));
    let plain = |input: &[f32], output: &mut [u32]| {
        output[0] = input.iter().sum::<f32>().to_bits();
        1
    };
    let ours = |input: &Buffer<f32>, sum: &Buffer<u32>| {
        bench.algorithms.reduce(&bench.queue, input, Operator::Sum, sum.as_slice().cast()?)
    };
    // SAFETY: a sum is one word.
    unsafe { into_output(bench, c"sum", input, 1, plain, ours) }
}

fn scan(bench: &Bench, len: usize) -> Result<Trials<'_>> {
    let plain = |input: &[u32], output: &mut [u32]| {
        let mut sum = 0_u32;
        for (x, result) in input.iter().zip(output) {
            (*result, sum) = (sum, sum.wrapping_add(*x));
        }
        input.len()
    };
    let ours = |input: &Buffer<u32>, output: &Buffer<u32>| {
        bench.algorithms.exclusive_scan(&bench.queue, input, Operator::Sum, output)
    };
    // SAFETY: a scan is as long as its input.
    unsafe { into_output(bench, c"scan", random(len, |word| word), len, plain, ours) }
}

fn select(bench: &Bench, len: usize) -> Result<Trials<'_>> {
    // It has no branch on the data, which would be mispredicted half of the time.
    let plain = |input: &[u32], output: &mut [u32]| {
        input.iter().fold(0, |count, &x| {
            output[count] = x;
            count + usize::from(x % 2 == 0)
        })
    };
    let count = bench.buffer(1)?;
    let ours = move |input: &Buffer<u32>, output: &Buffer<u32>| {
        bench.algorithms.select(&bench.queue, input, "x % 2 == 0", output, &count)
    };
    // SAFETY: a selection is no longer than its input.
    unsafe { into_output(bench, c"select", random(len, |word| word), len, plain, ours) }
}

fn histogram(bench: &Bench, len: usize) -> Result<Trials<'_>> {
    let input = random(len, |word| (word >> 8) as f32 / (1 << 24) as f32);
    let plain = |input: &[f32], counts: &mut [u32]| {
        counts.fill(0);
        input
            .iter()
            .filter(|x| (0.0..1.0).contains(*x))
            .for_each(|x| counts[(x * 256.0) as u32 as usize] += 1);
        counts.len()
    };
    let ours = |input: &Buffer<f32>, counts: &Buffer<u32>| {
        bench.algorithms.histogram(&bench.queue, input, 0.0..1.0, counts)
    };
    // SAFETY: the library's histogram has 256 bins.
    unsafe { into_output(bench, c"histogram", input, 256, plain, ours) }
}

/// Times `sort_unstable` on a new copy of `input` each time.
fn plain_sort<T: Copy + Ord>(input: Vec<T>) -> impl FnMut() -> Duration {
    let mut copy = Vec::new();
    move || {
        copy.clone_from(&input);
        timed(|| black_box(&mut copy).sort_unstable())
    }
}

fn sort_keys(bench: &Bench, len: usize) -> Result<Trials<'_>> {
    let input = random(len, |word| word);
    let (unsorted, mut expected) = (bench.upload(&input)?, input.clone());
    expected.sort_unstable();
    let sort = |keys: &Buffer<u32>| bench.algorithms.sort(&bench.queue, keys, Order::Ascending);
    let mut ours = bench.ours(len, move |found| found == expected, sort)?;
    let keys = ours.output.clone();
    ours.reset = Some(Box::new(move || bench.queue.copy(&unsorted, &keys)));
    // SAFETY: the input and the output have `len` words.
    let trials =
        unsafe { bench.beside_library(ours, c"sort_keys", [len, 0, 0], &[cast_slice(&input)]) }?;
    Ok(bench.beside_plain(trials, "sort_unstable", plain_sort(input)))
}

/// The values are the keys' indices. On the host a pair is one `u64`, with the key in its high half.
fn sort_pairs(bench: &Bench, len: usize) -> Result<Trials<'_>> {
    let (input, indices) = (random(len, |word| word), (0..len as u32).collect::<Vec<_>>());
    let pairs: Vec<_> =
        input.iter().zip(0..).map(|(&key, index)| u64::from(key) << 32 | index).collect();
    let mut sorted = pairs.clone();
    sorted.sort_unstable();
    let is_right =
        move |found: &[u32]| sorted.iter().map(|&pair| pair as u32).eq(found.iter().copied());
    let (unsorted, keys) = ([bench.upload(&input)?, bench.upload(&indices)?], bench.buffer(len)?);
    let own_keys = keys.clone();
    let mut ours = bench.ours(len, is_right, move |values| {
        bench.algorithms.sort_pairs(&bench.queue, &own_keys, values, Order::Ascending)
    })?;
    let sides = [keys, ours.output.clone()];
    ours.reset = Some(Box::new(move || {
        (0..2).try_for_each(|side| bench.queue.copy(&unsorted[side], &sides[side]))
    }));
    let inputs = [cast_slice(&input), cast_slice(&indices)];
    // SAFETY: the inputs and the output have `len` words.
    let trials = unsafe { bench.beside_library(ours, c"sort_pairs", [len, 0, 0], &inputs) }?;
    Ok(bench.beside_plain(trials, "sort_unstable", plain_sort(pairs)))
}
