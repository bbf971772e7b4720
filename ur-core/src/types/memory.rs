//! The settings of a buffer.

use std::sync::Arc;

/// What kernels may do with a buffer. Any buffer can be filled, copied, read, written and mapped.
///
/// ```
/// # use ur_core::{Access, BufferOptions};
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let weights = context.buffer_with::<f32>(64, BufferOptions::new().access(Access::ReadOnly))?;
/// context.queue()?.fill(&weights, 0.5)?;
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Kernels may read and write the buffer.
    #[default]
    ReadWrite,
    /// Kernels may only read it.
    ReadOnly,
    /// Kernels may only write it.
    WriteOnly,
}

/// Where a buffer's memory is. Any buffer works with any command.
///
/// ```
/// # use ur_core::{BufferOptions, Placement};
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let pinned = context.buffer_with::<u8>(4096, BufferOptions::new().placement(Placement::Host))?;
/// context.queue()?.map_mut(&pinned)?[0] = 1;
/// # Ok::<(), ur_core::Error>(())
/// ```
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

/// What an adapter's allocation is for.
///
/// ```
/// let kind = ur_core::adapter::MemoryKind::default();
/// let needs_host_pointer = kind.staging || kind.placement != ur_core::Placement::Device;
/// assert!(!needs_host_pointer);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryKind {
    /// Where the allocation should live. A device that has no such memory gives its own.
    pub placement: Placement,
    /// Whether it must have an [address](crate::adapter::Mem::address), if the device has those.
    pub addressable: bool,
    /// A hint that the device should not cache it.
    pub uncached: bool,
    /// Whether it is host memory in which the core stages transfers, page-locked on a GPU. Only
    /// linear copies use such memory.
    pub staging: bool,
}

/// Settings for [`Context::buffer_with`](crate::Context::buffer_with).
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let options = ur_core::BufferOptions::new().label("weights");
/// let error = context.buffer_with::<f32>(8, options)?.slice(..9).unwrap_err();
/// assert!(error.to_string().ends_with(r#"(buffer "weights")"#));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct BufferOptions {
    pub(crate) access: Access,
    pub(crate) kind: MemoryKind,
    pub(crate) label: Option<Arc<str>>,
    pub(crate) is_uninitialized: bool,
}

impl BufferOptions {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what kernels may do with the buffer.
    #[must_use]
    pub fn access(mut self, access: Access) -> Self {
        self.access = access;
        self
    }

    /// Sets where the buffer's memory is.
    #[must_use]
    pub fn placement(mut self, placement: Placement) -> Self {
        self.kind.placement = placement;
        self
    }

    /// Sets whether the buffer has an [address](crate::Buffer::address).
    #[must_use]
    pub fn addressable(mut self, addressable: bool) -> Self {
        self.kind.addressable = addressable;
        self
    }

    /// Hints that the device should not cache the buffer. Only Level Zero takes the hint.
    #[must_use]
    pub fn uncached(mut self, uncached: bool) -> Self {
        self.kind.uncached = uncached;
        self
    }

    /// Leaves out the zeroing, for a buffer that a kernel will write whole. Until then its bytes are
    /// whatever its memory held, which may be a dropped buffer's.
    ///
    /// # Safety
    ///
    /// Nothing reads or maps an element before it has been written, except by
    /// [`map_overwrite`](crate::Queue::map_overwrite).
    #[must_use]
    pub unsafe fn uninitialized(mut self) -> Self {
        self.is_uninitialized = true;
        self
    }

    /// Names the buffer in errors and traces.
    #[must_use]
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into().into());
        self
    }
}
