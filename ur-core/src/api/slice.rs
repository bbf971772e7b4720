//! A part of a buffer.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use super::{Buffer, Rect};
use crate::engine::memory::Span;
use crate::types::error::{Result, during, refuse};

/// A run of a [`Buffer`]'s elements, which may be empty.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let buffer = context.buffer::<u32>(8)?;
/// let middle = buffer.slice(2..6)?;
/// assert_eq!((middle.len(), middle.offset_bytes()), (4, 8));
/// assert_eq!(middle.cast::<[u32; 2]>()?.len(), 2);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    pub(crate) span: Span<'a>,
    element: PhantomData<T>,
}

impl<'a, T: Pod> Slice<'a, T> {
    /// `span` holds a whole number of `T`, whose size is not zero.
    #[inline]
    pub(crate) fn new(span: Span<'a>) -> Self {
        Self { span, element: PhantomData }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.span.size() as usize / size_of::<T>()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.span.size() == 0
    }

    /// The size in bytes.
    #[inline]
    pub fn size_bytes(&self) -> u64 {
        self.span.size()
    }

    /// The offset of its first byte in the buffer's memory, which for a [view](Buffer::view) is that of
    /// the buffer that the view is a part of.
    #[inline]
    pub fn offset_bytes(&self) -> u64 {
        self.span.offset()
    }

    /// Its buffer's [label](crate::BufferOptions::label), if that has one.
    pub fn label(&self) -> Option<&'a str> {
        self.span.allocation().options.label.as_deref()
    }

    /// Whether it has a byte in common with `other`.
    #[inline]
    pub fn overlaps<U: Pod>(&self, other: &Slice<'_, U>) -> bool {
        let [own, other] = [self.span, other.span];
        Arc::ptr_eq(own.allocation(), other.allocation())
            && own.offset().max(other.offset())
                < (own.offset() + own.size()).min(other.offset() + other.size())
    }

    /// The elements in `range`, counted from this slice's first.
    ///
    /// # Errors
    ///
    /// Fails if `range` is out of bounds.
    #[inline]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        during("slice", || {
            let len = self.len() as u128;
            let start = match range.start_bound() {
                Bound::Included(&start) => start as u128,
                Bound::Excluded(&start) => start as u128 + 1,
                Bound::Unbounded => 0,
            };
            let end = match range.end_bound() {
                Bound::Included(&end) => end as u128 + 1,
                Bound::Excluded(&end) => end as u128,
                Bound::Unbounded => len,
            };
            if start > end || end > len {
                refuse!(InvalidSize, "elements {start}..{end} are not a range within 0..{len}");
            }
            let element = size_of::<T>() as u64;
            let (offset, size) = (start as u64 * element, (end - start) as u64 * element);
            Ok(Self::new(self.span.part("slice", offset, size)?))
        })
        .map_err(|error| self.span.allocation().label_error(error))
    }

    /// The same memory as bytes.
    pub fn bytes(self) -> Slice<'a, u8> {
        Slice::new(self.span)
    }

    /// The same memory as elements of another type, which may start at any byte.
    ///
    /// # Errors
    ///
    /// Fails if the slice does not hold a whole number of `U`.
    pub fn cast<U: Pod>(self) -> Result<Slice<'a, U>> {
        during("cast", || {
            let (size, element) = (self.span.size(), size_of::<U>() as u64);
            if size.checked_rem(element) != Some(0) {
                refuse!(InvalidSize, "{size} bytes are no whole number of {element}-byte elements");
            }
            Ok(Slice::new(self.span))
        })
    }

    /// One side of a rect command, tightly packed from the first element until told otherwise.
    pub fn rect(self) -> Rect<Self> {
        Rect::new(self)
    }
}

impl<'a, T: Pod> From<&'a Buffer<T>> for Slice<'a, T> {
    #[inline]
    fn from(buffer: &'a Buffer<T>) -> Self {
        buffer.as_slice()
    }
}

impl<'a, T: Pod> From<&Slice<'a, T>> for Slice<'a, T> {
    fn from(slice: &Self) -> Self {
        *slice
    }
}

impl<T: Pod> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, offset) = (std::any::type_name::<T>(), self.span.offset());
        write!(f, "Slice<{name}>({} elements from byte {offset})", self.len())
    }
}
