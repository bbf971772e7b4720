//! The work of launching a WGSL kernel, with its inputs and its expected result. `benchmarks::kernels` makes
//! one for each cell. Where it can, a kernel has small whole numbers as inputs, so that every order of
//! summing gives the same bytes.

mod applied;
mod demanding;
mod inputs;
mod loops;
mod plain;

use std::time::{Duration, Instant};

use bytemuck::{Pod, cast_slice};
use unified_runtime::{Error, ErrorKind, Result};

pub(crate) use self::applied::APPLIED;
pub(crate) use self::demanding::DEMANDING;
pub(crate) use self::loops::LOOPS;
pub(crate) use self::plain::PLAIN;
use super::{Fixture, Shape, Work, bytes};
use crate::side::Side;

/// A kernel that has no inputs yet.
pub(crate) struct Recipe {
    /// The name of its WGSL file, and of its twin in CUDA C.
    pub(crate) name: &'static str,
    pub(crate) wgsl: &'static str,
    /// Its size on a GPU, on a CPU, and on a CPU in a quick run.
    pub(crate) sizes: [usize; 3],
    /// The items of a subgroup, if the kernel is right for only one size.
    pub(crate) subgroup_size: Option<u32>,
    problem: fn(usize) -> Problem,
}

/// The `Recipe` of the WGSL file and of the function that have this name.
macro_rules! recipe {
    ($name:ident, $sizes:expr) => {
        recipe!($name, $sizes, None)
    };
    ($name:ident, $sizes:expr, $subgroup_size:expr) => {
        Recipe {
            name: stringify!($name),
            wgsl: include_str!(concat!(stringify!($name), ".wgsl")),
            sizes: $sizes,
            subgroup_size: $subgroup_size,
            problem: $name,
        }
    };
}
use recipe;

impl Recipe {
    pub(crate) fn kernel(&self, size: usize) -> Kernel {
        Kernel { name: self.name, wgsl: self.wgsl, problem: (self.problem)(size) }
    }
}

/// A kernel with its inputs. Its buffers are the scalars if those are a uniform, the inputs, and the result.
pub(crate) struct Kernel {
    pub(crate) name: &'static str,
    pub(crate) wgsl: &'static str,
    pub(crate) problem: Problem,
}

/// A kernel's work on one thread, from its inputs to its result.
pub(crate) type PlainRust = fn(&[&[f32]], &mut [f32]);

/// A kernel's grid, inputs and result at one size.
pub(crate) struct Problem {
    pub(crate) groups: [usize; 2],
    pub(crate) items: [usize; 2],
    /// The kernel's scalar parameters. A twin in CUDA C always takes them, by value.
    pub(crate) scalars: [u32; 4],
    pub(crate) rust: Option<PlainRust>,
    has_uniform: bool,
    /// What each array holds beforehand. The last is the result.
    arrays: Vec<Vec<u8>>,
    /// The result repeats these bytes.
    expected: Vec<u8>,
    /// If the result is inexact `f32`, the error allowed: absolute up to 1, and relative above.
    tolerance: Option<f32>,
}

impl Problem {
    fn new(groups: [usize; 2], items: [usize; 2]) -> Self {
        Self {
            groups,
            items,
            scalars: [0; 4],
            rust: None,
            has_uniform: false,
            arrays: Vec::new(),
            expected: Vec::new(),
            tolerance: None,
        }
    }

    /// Sets scalars that only the twin takes, as the WGSL has `arrayLength`.
    fn scalars(mut self, scalars: &[usize]) -> Self {
        self.scalars.iter_mut().zip(scalars).for_each(|(word, &scalar)| *word = scalar as u32);
        self
    }

    fn uniform(self, scalars: &[usize]) -> Self {
        Self { has_uniform: true, ..self.scalars(scalars) }
    }

    /// Adds an array of `count` elements, which repeat `period`.
    fn array<T: Pod>(mut self, period: &[T], count: usize) -> Self {
        self.arrays.push(inputs::repeated(cast_slice(period), count * size_of::<T>()));
        self
    }

    /// Adds the result, of `count` elements, which start as a value that no kernel computes.
    fn result<T: Pod>(self, period: &[T], count: usize) -> Self {
        self.array(&[0x7b_u8; 4096], count * size_of::<T>()).expect(period)
    }

    /// Makes the last array the result, which is to repeat `period`.
    fn expect<T: Pod>(self, period: &[T]) -> Self {
        Self { expected: cast_slice(period).to_vec(), ..self }
    }

    fn within(self, tolerance: f32) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    fn in_rust(self, rust: PlainRust) -> Self {
        Self { rust: Some(rust), ..self }
    }

    fn contents(&self) -> impl Iterator<Item = &[u8]> {
        let uniform = self.has_uniform.then_some(cast_slice(&self.scalars));
        uniform.into_iter().chain(self.arrays.iter().map(Vec::as_slice))
    }

    fn check(&self, found: &[u8]) -> Result<()> {
        let period = self.expected.len();
        found.chunks(period).enumerate().try_for_each(|(index, run)| match self.tolerance {
            None => bytes::expect(run, &self.expected[..run.len()], index * period),
            Some(tolerance) => expect_close(run, &self.expected, tolerance, index * period / 4),
        })
    }
}

/// Compares runs of `f32`, of which `found` starts at element `first` of its array.
fn expect_close(found: &[u8], wanted: &[u8], tolerance: f32, first: usize) -> Result<()> {
    let [found, wanted] = [found, wanted]
        .map(|bytes| bytes.as_chunks().0.iter().map(|&word| f32::from_ne_bytes(word)));
    for (at, (found, wanted)) in (first..).zip(found.zip(wanted)) {
        let is_close = (found - wanted).abs() <= tolerance * wanted.abs().max(1.0);
        if !is_close {
            let message = format!("element {at} is {found}, but should be {wanted}");
            return Err(Error::new(ErrorKind::Driver, message));
        }
    }
    Ok(())
}

impl Kernel {
    /// The buffers that hold the kernel's arrays.
    pub(crate) fn arrays<'a, B>(&self, buffers: &'a [B]) -> &'a [B] {
        &buffers[usize::from(self.problem.has_uniform)..]
    }

    /// Writes the buffers from the index `first` on, and launches once.
    fn start_over<S: Side>(&self, fixture: &mut Fixture<'_, S>, first: usize) -> Result<()> {
        for (buffer, bytes) in fixture.buffers.iter().zip(self.problem.contents()).skip(first) {
            fixture.side.write(&fixture.queue, bytes, buffer, &Shape::linear(bytes.len()))?;
        }
        self.batch(fixture, 1).map(drop)
    }
}

impl Work for Kernel {
    fn buffers(&self) -> Vec<usize> {
        self.problem.contents().map(<[u8]>::len).collect()
    }

    fn runs_on<S: Side>(&self, side: &S) -> bool {
        side.has_kernel(self)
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
        let result = fixture.buffers.len() - 1;
        self.start_over(fixture, result)?;
        self.problem.check(fixture.read(result, self.buffers()[result], scratch)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inexact_result_may_be_off_by_its_tolerance_and_no_more() {
        let problem = Problem::new([1; 2], [1; 2]).result(&[0.5_f32, 100.0], 4).within(0.01);
        problem.check(cast_slice(&[0.505_f32, 100.9, 0.495, 99.1])).unwrap();
        for wrong in [101.1, f32::NAN] {
            let error = problem.check(cast_slice(&[0.5, 100.0, 0.5, wrong])).unwrap_err();
            assert_eq!(error.message(), format!("element 3 is {wrong}, but should be 100"));
        }
    }
}
