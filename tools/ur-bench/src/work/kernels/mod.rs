//! The work of four WGSL kernels, each with its inputs and its expected result. The inputs are small whole
//! numbers, so every order of summing gives the same bytes.

use std::time::{Duration, Instant};

use bytemuck::cast_slice;
use unified_runtime::Result;

use super::{Fixture, Shape, Work, bytes};
use crate::side::Side;

/// The items of a workgroup of `saxpy` and `reduce`.
const ITEMS: usize = 256;

/// A kernel with its inputs. Its buffers are its arrays, after `sizes` if that is a uniform.
pub(crate) struct Kernel {
    pub(crate) name: &'static str,
    pub(crate) wgsl: &'static str,
    pub(crate) groups: [usize; 2],
    pub(crate) items: [usize; 2],
    /// The kernel's scalar parameters.
    pub(crate) sizes: [u32; 4],
    has_uniform: bool,
    /// What each array holds beforehand. The last is the result.
    arrays: Vec<Vec<f32>>,
    expected: Vec<f32>,
}

/// Numbers from 1 to 15 that repeat after `period`.
fn numbers(count: usize, period: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(period as u64);
    let once: Vec<_> = (0..period).map(|_| f32::from(random.u8(1..16))).collect();
    let mut all = once.repeat(count.div_ceil(period));
    all.truncate(count);
    all
}

impl Kernel {
    /// `count` is a multiple of 2,048.
    pub(crate) fn saxpy(count: usize) -> Self {
        let (a, x, y) = (2.5_f32, numbers(count, 4099), numbers(count, 4111));
        Self {
            name: "saxpy",
            wgsl: include_str!("saxpy.wgsl"),
            groups: [count / (8 * ITEMS), 1],
            items: [ITEMS, 1],
            sizes: [a.to_bits(), count as u32, 0, 0],
            has_uniform: true,
            expected: x.iter().zip(&y).map(|(x, y)| a * x + y).collect(),
            arrays: vec![x, y],
        }
    }

    /// `count` is a multiple of 16,384.
    pub(crate) fn reduce(count: usize) -> Self {
        let (values, groups) = (numbers(count, 4099), count / (64 * ITEMS));
        let mut expected = vec![0.0; groups];
        for (at, run) in values.chunks(ITEMS).enumerate() {
            expected[at % groups] += run.iter().sum::<f32>();
        }
        Self {
            name: "reduce",
            wgsl: include_str!("reduce.wgsl"),
            groups: [groups, 1],
            items: [ITEMS, 1],
            sizes: [count as u32, 0, 0, 0],
            has_uniform: false,
            arrays: vec![values, vec![0.0; groups]],
            expected,
        }
    }

    pub(crate) fn stencil(side: usize) -> Self {
        let before = numbers(side * side, 4099);
        let mut expected = before.clone();
        for at in (1..side - 1).flat_map(|y| y * side + 1..(y + 1) * side - 1) {
            let around = before[at - 1] + before[at + 1] + before[at - side] + before[at + side];
            expected[at] = before[at] / 2.0 + around / 8.0;
        }
        Self {
            name: "stencil",
            wgsl: include_str!("stencil.wgsl"),
            groups: [side.div_ceil(32), side.div_ceil(8)],
            items: [32, 8],
            sizes: [side as u32, side as u32, 0, 0],
            has_uniform: true,
            arrays: vec![before, vec![0.0; side * side]],
            expected,
        }
    }

    pub(crate) fn matmul(side: usize) -> Self {
        // Numbers with this period give rows with it too, so few rows need working out.
        const PERIOD: usize = 19;
        let (a, b) = (numbers(side * side, PERIOD), numbers(side * side, 4099));
        let mut rows = vec![0.0; PERIOD * side];
        for (row, from_a) in rows.chunks_mut(side).zip(a.chunks(side)) {
            for (factor, from_b) in from_a.iter().zip(b.chunks(side)) {
                row.iter_mut().zip(from_b).for_each(|(sum, term)| *sum += factor * term);
            }
        }
        Self {
            name: "matmul",
            wgsl: include_str!("matmul.wgsl"),
            groups: [side.div_ceil(16); 2],
            items: [16, 16],
            sizes: [side as u32, side as u32, side as u32, 0],
            has_uniform: true,
            arrays: vec![a, b, vec![0.0; side * side]],
            expected: rows.into_iter().cycle().take(side * side).collect(),
        }
    }

    /// The buffers that hold the kernel's arrays.
    pub(crate) fn arrays<'a, B>(&self, buffers: &'a [B]) -> &'a [B] {
        &buffers[usize::from(self.has_uniform)..]
    }

    fn contents(&self) -> impl Iterator<Item = &[u8]> {
        let uniform = self.has_uniform.then_some(cast_slice(&self.sizes));
        uniform.into_iter().chain(self.arrays.iter().map(|array| cast_slice(array)))
    }

    /// Writes the buffers from the index `first` on, and launches once.
    fn start_over<S: Side>(&self, fixture: &mut Fixture<'_, S>, first: usize) -> Result<()> {
        for (buffer, bytes) in fixture.buffers.iter().zip(self.contents()).skip(first) {
            fixture.side.write(&fixture.queue, bytes, buffer, &Shape::linear(bytes.len()))?;
        }
        self.batch(fixture, 1).map(drop)
    }
}

impl Work for Kernel {
    fn buffers(&self) -> Vec<usize> {
        self.contents().map(<[u8]>::len).collect()
    }

    fn runs_on<S: Side>(&self, _: &S) -> bool {
        S::HAS_KERNELS
    }

    fn suits_peers(&self) -> bool {
        true
    }

    fn warm_up<S: Side>(&self, fixture: &mut Fixture<'_, S>) -> Result<()> {
        self.start_over(fixture, 0)
    }

    fn batch<S: Side>(&self, fixture: &mut Fixture<'_, S>, count: usize) -> Result<Duration> {
        let launch = fixture
            .kernel
            .take()
            .map_or_else(|| fixture.side.kernel(self, &fixture.buffers), Ok)?;
        let start = Instant::now();
        let outcome = launch(&fixture.queue, &fixture.buffers, count).and(fixture.finish());
        let time = start.elapsed();
        fixture.kernel = Some(launch);
        outcome.map(|()| time)
    }

    fn check<S: Side>(&self, fixture: &mut Fixture<'_, S>, scratch: &mut Vec<u8>) -> Result<()> {
        let (result, expected) = (fixture.buffers.len() - 1, cast_slice(&self.expected));
        self.start_over(fixture, result)?;
        bytes::expect(fixture.read(result, expected.len(), scratch)?, expected, 0)
    }
}
