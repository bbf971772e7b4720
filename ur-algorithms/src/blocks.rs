//! The input of the kernels for CPUs whose one item walks through a part, as `blocks.wgsl` has it.

use ur_core::Slice;

use crate::source::{Source, wgsl};

/// The elements in a block. An odd number keeps their accesses apart, where a CPU would have to take vectors to pieces again.
const LEN: usize = 31;
/// An element of more bytes is a block by itself.
const LARGEST_ELEMENT: usize = 16;

/// How many elements of one size share a bounds check.
#[derive(Clone, Copy)]
pub(crate) struct Blocks {
    element_bytes: usize,
    pub(crate) len: usize,
}

impl Blocks {
    pub(crate) fn new(element_bytes: usize) -> Self {
        Self { element_bytes, len: if element_bytes <= LARGEST_ELEMENT { LEN } else { 1 } }
    }

    pub(crate) fn define(self, source: Source) -> Source {
        source.file(wgsl!("blocks")).constants([("BLOCK", self.len)])
    }

    /// The binding of the whole blocks of `input`.
    pub(crate) fn binding(self, input: Slice<'_, u8>) -> (&'static str, Slice<'_, u8>) {
        let bytes = input.len() - input.len() % (self.len * self.element_bytes);
        ("blocks", input.slice(..bytes).expect("it is no longer than the input"))
    }
}
