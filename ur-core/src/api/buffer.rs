//! Typed device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use crate::adapter::MemoryKind;
use crate::error::{during, refuse};
use crate::memory::Allocation;
use crate::validate::Span;
use crate::{Device, Pod, Rect, Result, Slice};

/// What kernels may do with a buffer. Any buffer can be filled, copied, read, written and mapped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Read and write it.
    #[default]
    ReadWrite,
    /// Only read it.
    ReadOnly,
    /// Only write it.
    WriteOnly,
}

/// Where a buffer's memory is. Any buffer works with any command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// The device's own memory, which is the fastest for kernels.
    #[default]
    Device,
    /// Host memory that the device reaches too: page-locked on a GPU. On a device with the feature
    /// `SHARED_MEMORY`, in a context of that device alone, mapping it copies nothing.
    Host,
    /// As `Host`, but where the driver thinks best.
    Shared,
}

/// Settings for [`Context::buffer_with`](crate::Context::buffer_with).
#[derive(Clone, Debug, Default)]
pub struct BufferOptions {
    pub(crate) access: Access,
    pub(crate) kind: MemoryKind,
}

impl BufferOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// What kernels may do with the buffer.
    #[must_use]
    pub fn access(mut self, access: Access) -> Self {
        self.access = access;
        self
    }

    /// Where its memory is.
    #[must_use]
    pub fn placement(mut self, placement: Placement) -> Self {
        self.kind.placement = placement;
        self
    }

    /// Whether it has an [address](Buffer::address).
    #[must_use]
    pub fn addressable(mut self, addressable: bool) -> Self {
        self.kind.addressable = addressable;
        self
    }

    /// A hint that the device should not cache it. Only Level Zero takes it.
    #[must_use]
    pub fn uncached(mut self, uncached: bool) -> Self {
        self.kind.uncached = uncached;
        self
    }
}

/// An array of `T` that every device of its context can use.
///
/// Clones are the same memory. It may be dropped at any time: its memory is reused only after the
/// last command on it.
#[derive(Clone)]
pub struct Buffer<T> {
    allocation: Arc<Allocation>,
    element: PhantomData<T>,
}

#[expect(clippy::len_without_is_empty, reason = "a buffer is never empty")]
impl<T: Pod> Buffer<T> {
    /// The size of `len` elements.
    pub(crate) fn size_of(len: usize) -> Result<u64> {
        let element = size_of::<T>();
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
    pub(crate) fn of(allocation: Arc<Allocation>) -> Self {
        Self { allocation, element: PhantomData }
    }

    pub(crate) fn allocation(&self) -> &Allocation {
        &self.allocation
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.as_slice().len()
    }

    /// The size in bytes.
    pub fn size_bytes(&self) -> u64 {
        self.allocation.size()
    }

    /// What kernels may do with it.
    pub fn access(&self) -> Access {
        self.allocation.access()
    }

    /// Where its memory is.
    pub fn placement(&self) -> Placement {
        self.allocation.kind().placement
    }

    /// The address of its first byte in kernels on `device`, which does not change while it lives.
    /// It must be [addressable](BufferOptions::addressable), and a launch that follows the address
    /// must name it as an [indirect](crate::Arg::indirect) argument.
    pub fn address(&self, device: &Device) -> Result<u64> {
        during("address", || {
            if !self.allocation.kind().addressable {
                refuse!(InvalidBuffer, "the buffer was not made addressable");
            }
            let (_, block) = self.allocation.replica_on(device)?;
            match block.mem.address() {
                Some(address) => Ok(address + block.offset),
                None => refuse!(Unsupported, "{} has no addresses", device.id()),
            }
        })
    }

    /// All of it. Commands also take `&buffer` for this.
    #[inline]
    pub fn as_slice(&self) -> Slice<'_, T> {
        Slice::new(Span::whole(&self.allocation))
    }

    /// The elements in `range`, or an error if that is out of bounds.
    #[inline]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.as_slice().slice(range)
    }

    /// All of it, as bytes.
    pub fn bytes(&self) -> Slice<'_, u8> {
        self.as_slice().bytes()
    }

    /// The same memory as elements of another type, of which it must hold a whole number.
    pub fn cast<U: Pod>(&self) -> Result<Buffer<U>> {
        self.as_slice().cast::<U>()?;
        Ok(Buffer::of(Arc::clone(&self.allocation)))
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
