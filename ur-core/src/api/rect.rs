//! One side of a rect command.

use bytemuck::Pod;

use super::Slice;
use crate::engine::command::{RectSide, Side};
use crate::types::error::{Result, refuse};

/// Where a rect lies in a buffer or in host memory. Like a command's region, all of its numbers
/// count elements, rows and slices, never bytes.
///
/// ```
/// # use ur_core::Rect;
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// # let (queue, image) = (context.queue()?, context.buffer::<u32>(1920 * 1080)?);
/// let mut tile = [0; 64 * 64];
/// queue.read_rect(image.rect().at(10, 20, 0).row_pitch(1920), Rect::new(&mut tile), [64, 64, 1])?;
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Rect<M> {
    pub(crate) memory: M,
    pub(crate) position: Position,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    origin: [usize; 3],
    row_pitch: usize,
    slice_pitch: usize,
}

impl<M> Rect<M> {
    /// A tightly packed rect at the start of `memory`.
    pub fn new(memory: M) -> Self {
        Self { memory, position: Position::default() }
    }

    /// Starts at element `x` of row `y` of slice `z`. The rect must end within the row pitch and the
    /// slice pitch, where those are given.
    pub fn at(mut self, x: usize, y: usize, z: usize) -> Self {
        self.position.origin = [x, y, z];
        self
    }

    /// The elements from one row to the next: at least the region's width, which 0 stands for.
    pub fn row_pitch(mut self, elements: usize) -> Self {
        self.position.row_pitch = elements;
        self
    }

    /// The elements from one slice to the next: a multiple of the row pitch, and at least the
    /// region's height times that, which 0 stands for.
    pub fn slice_pitch(mut self, elements: usize) -> Self {
        self.position.slice_pitch = elements;
        self
    }
}

impl Position {
    pub(crate) fn in_bytes<T>(self, side: Side<'_>) -> Result<RectSide<'_>> {
        Ok(RectSide {
            side,
            origin: in_bytes::<T>("origin's x", self.origin)?,
            row_pitch: bytes_of::<T>("row pitch", self.row_pitch)?,
            slice_pitch: bytes_of::<T>("slice pitch", self.slice_pitch)?,
            stays_within_pitches: true,
        })
    }
}

pub(crate) fn device_side<T: Pod>(rect: Rect<Slice<'_, T>>) -> Result<RectSide<'_>> {
    rect.position.in_bytes::<T>(Side::Buffer(rect.memory.span))
}

/// An origin or a region with its first number, called `name`, in bytes.
pub(crate) fn in_bytes<T>(name: &str, [x, y, z]: [usize; 3]) -> Result<[u64; 3]> {
    Ok([bytes_of::<T>(name, x)?, y as u64, z as u64])
}

fn bytes_of<T>(name: &str, elements: usize) -> Result<u64> {
    let size = size_of::<T>();
    match (elements as u64).checked_mul(size as u64) {
        Some(bytes) => Ok(bytes),
        None => {
            refuse!(InvalidSize, "the {name}, {elements} elements of {size} bytes, exceeds 64 bits")
        }
    }
}
