//! The `algorithms/` cases, which compare each algorithm with the standard library or with plain loops. This file
//! has what they share. Every slice has guards on both sides, which no call may change.
//!
//! Each variant of a kernel costs a build, which is slow on some drivers. So one type meets every length, and the
//! others a few.

mod calls;
mod histogram;
mod matmul;
mod reduce;
mod scan;
mod select;
mod sort;
#[cfg(test)]
mod variants;

use std::fmt::Display;

use ur_algorithms::Algorithms;
use ur_core::{Buffer, DeviceInfo, DeviceKind, Features, Pod, Queue, Slice};

use crate::case::Checked;
use crate::expect::{During, same};
use crate::model::noise;
use crate::{Case, Subject};

/// A case's name within the group, and its code.
type Check = (&'static str, fn(&Fixture) -> Checked);

macro_rules! checks {
    ($($body:ident),+ $(,)?) => {
        &[$((stringify!($body), $body)),+]
    };
}
use checks;

fn all_checks() -> impl Iterator<Item = Check> {
    let files =
        [calls::ALL, histogram::ALL, matmul::ALL, reduce::ALL, scan::ALL, select::ALL, sort::ALL];
    files.concat().into_iter()
}

pub(super) fn cases() -> Vec<Case> {
    let case = |(name, body): Check| {
        Case::new(format!("algorithms/{name}"), move |subject| body(&Fixture::new(subject)?))
    };
    all_checks().map(case).collect()
}

const GUARD_BYTE: u8 = 0xa5;
/// Lengths within one tile, of a few tiles on a GPU, and of a few parts on a CPU.
const FEW_LENGTHS: [usize; 4] = [0, 37, 9001, 70_001];

/// The lengths around the edge of every variant's tile, and some beyond those.
fn edge_lengths() -> impl Iterator<Item = usize> {
    let tiles =
        [4, 32, 64, 384, 768, 1024, 1536, 2048, 3072, 4096, 5120, 8192, 16_384, 32_768, 32_774];
    tiles
        .into_iter()
        .flat_map(|tile| [tile - 1, tile, tile + 1])
        .chain([0, 1, 2, 15, 30, 31, 65_536, 65_537, 98_322, 98_325, 98_394, 140_003])
}

/// Elements whose bits are random.
fn random<T: Pod>(len: usize, seed: usize) -> Vec<T> {
    let mut elements = vec![T::zeroed(); len];
    let bytes = noise(len * size_of::<T>(), len + seed);
    bytemuck::cast_slice_mut(&mut elements).copy_from_slice(&bytes);
    elements
}

/// Elements that are made from random words.
fn random_with<T>(len: usize, seed: usize, from_word: impl Fn(u32) -> T) -> Vec<T> {
    random(len, seed).into_iter().map(from_word).collect()
}

#[derive(Clone)]
struct Fixture {
    subject: Subject,
    queue: Queue,
    algorithms: Algorithms,
    /// The elements before each slice.
    lead: usize,
}

impl Fixture {
    fn new(subject: &Subject) -> Checked<Self> {
        subject.needs_wgsl()?;
        let queue = subject.queue()?;
        let algorithms = Algorithms::new(queue.context())?;
        Ok(Self { subject: subject.clone(), queue, algorithms, lead: 256 })
    }

    /// The same, with the variants for another description of the device.
    fn described(
        &self,
        reverses_tiles: bool,
        change: impl FnOnce(&mut DeviceInfo),
    ) -> Checked<Self> {
        let mut description = self.queue.device().info().clone();
        change(&mut description);
        let algorithms =
            Algorithms::for_description(self.queue.context(), &description, reverses_tiles)?;
        Ok(Self { algorithms, ..self.clone() })
    }

    fn needs(&self, features: Features) -> Checked {
        self.subject.needs(features)
    }

    fn guarded<T: Pod>(&self, elements: &[T]) -> Checked<Guarded<T>> {
        let mut guard = vec![T::zeroed(); self.lead];
        bytemuck::cast_slice_mut(&mut guard).fill(GUARD_BYTE);
        let whole = self.queue.context().buffer_from(&[&guard, elements, &guard].concat())?;
        let inner = whole.view(self.lead..self.lead + elements.len())?;
        Ok(Guarded { queue: self.queue.clone(), whole, inner, guard })
    }

    /// An output of this length, which starts with random bits.
    fn output<T: Pod>(&self, len: usize) -> Checked<Guarded<T>> {
        self.guarded(&random(len, 99))
    }
}

/// The tests also run on a card that is simulated over lavapipe.
fn is_hardware_gpu(fixture: &Fixture) -> bool {
    let device = fixture.queue.device().info();
    device.kind == DeviceKind::Gpu && !device.name.contains("llvmpipe")
}

struct Guarded<T> {
    queue: Queue,
    whole: Buffer<T>,
    inner: Buffer<T>,
    guard: Vec<T>,
}

impl<T: Pod> Guarded<T> {
    fn slice(&self) -> Slice<'_, T> {
        self.inner.as_slice()
    }

    fn read(&self) -> Checked<Vec<T>> {
        let all = self.queue.read_vec(&self.whole)?;
        let (before, rest) = all.split_at(self.guard.len());
        let (inner, after) = rest.split_at(self.inner.len());
        let bytes = bytemuck::cast_slice::<T, u8>;
        same("the bytes before a slice", bytes(before), bytes(&self.guard))?;
        same("the bytes after a slice", bytes(after), bytes(&self.guard))?;
        Ok(inner.to_vec())
    }

    /// Checks the bits of its elements.
    fn expect(&self, what: impl Display, expected: &[T]) -> Checked {
        let (found, bytes) = (self.read().during(&what)?, bytemuck::cast_slice::<T, u8>);
        same(
            format!("{what}, in elements of {} bytes", size_of::<T>()),
            bytes(&found),
            bytes(expected),
        )
    }
}
