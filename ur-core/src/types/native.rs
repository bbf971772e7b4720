//! The plain types that go with the drivers' own handles.

/// Who releases a handle that the runtime adopts.
///
/// ```
/// use ur_core::native::Ownership;
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
///
/// // SAFETY: a null handle is refused before any driver sees it.
/// let adopted = unsafe { context.adopt_queue(context.device(), 0, Ownership::Borrowed) };
/// assert_eq!(adopted.unwrap_err().kind(), ur_core::ErrorKind::NullHandle);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The caller releases it, after the runtime's object is dropped. A queue's events must not be
    /// asked for their handles after that.
    Borrowed,
    /// The runtime releases it, unless adopting it fails.
    Owned,
}

/// A device's [handles](crate::native), which last as long as the device. Those that its backend
/// lacks are 0.
///
/// ```
/// # let device = &ur_core::Device::from_adapter(&ur_host::Host::new())?[0];
/// match device.native() {
///     Ok(handles) => println!("the driver's context is {:#x}", handles.context),
///     Err(error) => assert_eq!(error.kind(), ur_core::ErrorKind::Unsupported),
/// }
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NativeDevice {
    /// The driver's platform or instance.
    pub platform: u64,
    /// The driver's device.
    pub device: u64,
    /// The driver's context, which on Vulkan is the `VkDevice`.
    pub context: u64,
}

impl NativeDevice {
    /// For adapters: a device with these handles.
    pub fn new(platform: u64, device: u64, context: u64) -> Self {
        Self { platform, device, context }
    }
}
