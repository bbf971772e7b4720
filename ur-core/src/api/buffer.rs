//! Typed device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Range, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::{Device, Rect, Slice, call};
use crate::engine::command::{self, Missing};
use crate::engine::driver::Block;
use crate::engine::memory::{Allocation, Span};
use crate::types::error::{Result, during, refuse};
use crate::types::memory::{Access, Placement};

/// An array of `T` that every device of its context can use.
///
/// Clones are the same memory, and a [view](Self::view) is a part of it. A buffer may be dropped at any
/// time: its memory is reused only after the last command on it.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let (queue, arena) = (context.queue()?, context.buffer::<f32>(4)?);
/// let tensor = arena.view(2..)?;
/// queue.fill(&tensor, 1.0)?;
/// assert_eq!(queue.read_vec(&arena)?, [0.0, 0.0, 1.0, 1.0]);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Buffer<T> {
    allocation: Arc<Allocation>,
    /// In bytes. It is all of the allocation, unless the buffer is a view.
    range: Range<u64>,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// The size of `len` elements.
    pub(crate) fn size_of(len: usize) -> Result<u64> {
        let element = size_of::<T>();
        if element == 0 {
            refuse!(InvalidBufferSize, "a buffer's elements cannot have a size of zero");
        }
        let Some(size) = len.checked_mul(element).filter(|&size| isize::try_from(size).is_ok())
        else {
            refuse!(
                InvalidBufferSize,
                "{len} elements of {element} bytes are more than memory can hold"
            );
        };
        Ok(size as u64)
    }

    /// `allocation` holds a whole number of `T`.
    pub(crate) fn new(allocation: Arc<Allocation>) -> Self {
        Self { range: 0..allocation.size(), allocation, element: PhantomData }
    }

    fn from_slice(slice: Slice<'_, T>) -> Self {
        let (allocation, range) = (Arc::clone(slice.span.allocation()), slice.span.range());
        Self { allocation, range, element: PhantomData }
    }

    pub(crate) fn allocation(&self) -> &Arc<Allocation> {
        &self.allocation
    }

    /// The buffer's block on `device`, and its offset in the adapter's allocation. Other code may write
    /// there at once, so any zeroing that is still owed is finished first.
    pub(crate) fn expose(&self, device: &Device) -> Result<(&Block, u64)> {
        let initialize = || command::make_current(&self.allocation, &device.0, Missing::Initial);
        self.allocation.exposed.get_or_try_init(initialize)?;
        let block = self.allocation.replica_on(&device.0)?.block;
        Ok((block, block.offset + self.range.start))
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.as_slice().len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// The size in bytes.
    pub fn size_bytes(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// What kernels may do with the buffer.
    pub fn access(&self) -> Access {
        self.allocation.options.access
    }

    /// Where the buffer's memory is.
    pub fn placement(&self) -> Placement {
        self.allocation.options.kind.placement
    }

    /// The address of the first byte in kernels on `device`, which does not change while the buffer
    /// lives. A launch that follows the address must name the buffer as an
    /// [indirect](super::Arg::indirect) argument. The first call waits until a new buffer is zeroed.
    ///
    /// # Errors
    ///
    /// Fails if the buffer is not [addressable](crate::BufferOptions::addressable), if its context does
    /// not hold `device`, or if the device has no addresses or no room.
    pub fn address(&self, device: &Device) -> Result<u64> {
        call("address", || {
            if !self.allocation.options.kind.addressable {
                refuse!(InvalidBuffer, "the buffer was not made addressable");
            }
            let (block, offset) = self.expose(device)?;
            match block.mem.address() {
                Some(address) => Ok(address + offset),
                None => refuse!(Unsupported, "{} has no addresses", device.id()),
            }
        })
        .map_err(|error| self.allocation.label_error(error))
    }

    /// All of the buffer. Commands also take `&buffer` for this.
    #[inline]
    pub fn as_slice(&self) -> Slice<'_, T> {
        Slice::new(Span::from_range(&self.allocation, &self.range))
    }

    /// The elements in `range`.
    ///
    /// # Errors
    ///
    /// Fails if `range` is out of bounds.
    #[inline]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.as_slice().slice(range)
    }

    /// A buffer that stands for the elements in `range`, and can be stored and sent like any other. It
    /// keeps all of this buffer's memory alive. Commands on views that share no byte are not ordered.
    ///
    /// # Errors
    ///
    /// Fails if `range` is out of bounds.
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        during("view", || self.slice(range).map(Self::from_slice))
    }

    /// All of the buffer, as bytes.
    pub fn bytes(&self) -> Slice<'_, u8> {
        self.as_slice().bytes()
    }

    /// The same memory as elements of another type.
    ///
    /// # Errors
    ///
    /// Fails if the buffer does not hold a whole number of `U`.
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        self.as_slice().cast().map(Buffer::from_slice)
    }

    /// One side of a rect command, tightly packed from the first element until told otherwise.
    pub fn rect(&self) -> Rect<Slice<'_, T>> {
        self.as_slice().rect()
    }
}

impl<T: Pod> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} elements)", std::any::type_name::<T>(), self.len())
    }
}
