//! The one error type, which every layer and every adapter returns.

use std::fmt;

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Which rule was broken, or what ran out.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let kind = context.buffer::<u8>(usize::MAX).unwrap_err().kind();
/// assert_eq!((kind, kind.code()), (ur_core::ErrorKind::InvalidBufferSize, 10));
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The command conflicts with a live map.
    InvalidOperation,
    /// An argument or an environment variable has a value that makes no sense.
    InvalidValue,
    /// A buffer would be empty, or larger than a device allows.
    InvalidBufferSize,
    /// The buffer cannot be used on this queue's device, or has no such map.
    InvalidBuffer,
    /// A wait list's count and pointer disagree, or it holds a null event.
    InvalidWaitList,
    /// No device matches, or a backend's driver is missing.
    DeviceNotFound,
    /// The device is not in the context.
    InvalidDevice,
    /// The device has stopped working, or this process is a child of `fork`. Every later call on the
    /// device fails.
    DeviceLost,
    /// The host has no memory left.
    OutOfHostMemory,
    /// The device has no memory left.
    OutOfDeviceMemory,
    /// Something other than memory has run out.
    OutOfResources,
    /// The device lacks this capability.
    Unsupported,
    /// A handle is null.
    NullHandle,
    /// A required pointer is null.
    NullPointer,
    /// A size, offset, pitch or region is out of bounds or inconsistent.
    InvalidSize,
    /// A flag is unknown.
    InvalidFlag,
    /// A copy would both read and write some byte.
    Overlap,
    /// The driver failed for a reason of its own: see [`Error::native_code`].
    Driver,
    /// Earlier work that this work needs has failed.
    DependencyFailed,
    /// A program did not build. The message has the compiler's log.
    BuildFailed,
    /// The program has no such entry point.
    InvalidKernelName,
    /// A launch's arguments do not suit the kernel, or their buffers' access.
    InvalidArguments,
    /// A group is empty, too large, or not of the size that the kernel fixes.
    InvalidGroupSize,
    /// A grid has too many groups.
    InvalidGrid,
    /// A slice that is bound to a kernel does not start at the device's alignment.
    Misaligned,
    /// A kernel on the host panicked, or one in checked mode went out of bounds.
    KernelFailed,
    /// The command has no profile.
    ProfilingUnavailable,
}

impl ErrorKind {
    /// The matching `ur_result_t` of oneAPI Unified Runtime 0.12.
    pub const fn code(self) -> u32 {
        match self {
            Self::InvalidOperation => 1,
            Self::InvalidValue => 4,
            Self::InvalidBufferSize => 10,
            Self::InvalidBuffer => 11,
            Self::InvalidWaitList => 13,
            Self::DeviceNotFound => 18,
            Self::InvalidDevice => 19,
            Self::DeviceLost => 20,
            Self::OutOfHostMemory => 38,
            Self::OutOfDeviceMemory => 39,
            Self::OutOfResources => 40,
            Self::Unsupported => 44,
            Self::NullHandle => 46,
            Self::NullPointer => 48,
            Self::InvalidSize => 49,
            Self::InvalidFlag => 53,
            Self::Overlap => 62,
            Self::Misaligned => 14,
            Self::InvalidGroupSize => 15,
            Self::ProfilingUnavailable => 17,
            Self::InvalidGrid => 26,
            Self::InvalidArguments => 27,
            Self::InvalidKernelName => 29,
            Self::BuildFailed => 41,
            Self::Driver | Self::KernelFailed => 66,
            Self::DependencyFailed => 68,
        }
    }
}

/// What went wrong, in which operation, and with which numbers.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let error = context.queue()?.write(&context.buffer::<u8>(4)?, &[1, 2]).unwrap_err();
/// assert_eq!(error.to_string(), "write: the source has 2 bytes, but the target has 4");
/// # Ok::<(), ur_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    operation: Option<&'static str>,
    message: String,
    native: Option<(&'static str, i64)>,
    /// The labelled objects that it is about, such as `queue "upload"`.
    labels: Vec<String>,
    is_partial: bool,
}

impl Error {
    /// An error whose `message` names the cause. The core adds the operation.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            operation: None,
            message: message.into(),
            native: None,
            labels: Vec::new(),
            is_partial: false,
        }))
    }

    /// Records the backend and the code that its driver returned.
    #[must_use]
    pub fn with_native_code(mut self, backend: &'static str, code: i64) -> Self {
        self.0.native = Some((backend, code));
        self
    }

    /// For adapters: says that part of the command ran before [`submit`](crate::adapter::Queue::submit)
    /// failed. The core then treats the command as failed rather than refused, so that reads of
    /// its target fail too.
    #[must_use]
    pub fn after_partial_run(mut self) -> Self {
        self.0.is_partial = true;
        self
    }

    /// Records the operation that the caller asked for.
    #[must_use]
    #[cold]
    pub fn during(mut self, operation: &'static str) -> Self {
        self.0.operation = Some(operation);
        self
    }

    /// Names an object that the error is about, such as a `"buffer"`, if that has a label.
    #[must_use]
    #[cold]
    pub fn with_label(mut self, object: &str, label: Option<&str>) -> Self {
        let entry = label.map(|label| format!("{object} {label:?}"));
        let new = entry.filter(|entry| !self.0.labels.contains(entry));
        self.0.labels.extend(new);
        self
    }

    /// Which rule was broken.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The operation that reported the error, such as `copy_rect`.
    pub fn operation(&self) -> Option<&'static str> {
        self.0.operation
    }

    /// The cause, without the operation, the native code or any label.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The backend whose driver failed, if one did.
    pub fn backend(&self) -> Option<&'static str> {
        self.0.native.map(|(backend, _)| backend)
    }

    /// The code that the driver returned, if one did.
    pub fn native_code(&self) -> Option<i64> {
        self.0.native.map(|(_, code)| code)
    }

    /// The error of work that needed `what`, which failed with this one.
    #[cold]
    pub(crate) fn passed_on(mut self, what: &str) -> Self {
        if self.0.kind != ErrorKind::DependencyFailed {
            self.0.kind = ErrorKind::DependencyFailed;
            self.0.message = format!("{what} failed: {}", self.0.message);
        }
        self
    }

    pub(crate) fn into_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.0.is_partial
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        matches!(self.0.kind, ErrorKind::OutOfHostMemory | ErrorKind::OutOfDeviceMemory)
    }
}

/// The `error` of a driver's compiler, with its log. A shortage and a lost device stay what they are.
pub fn build_failure(mut error: Error, log: &str) -> Error {
    let is_shortage = error.is_out_of_memory() || error.0.kind == ErrorKind::OutOfResources;
    if !is_shortage && error.0.kind != ErrorKind::DeviceLost {
        error.0.kind = ErrorKind::BuildFailed;
    }
    if !log.trim().is_empty() {
        error.0.message = format!("{}\n{}", error.0.message, log.trim());
    }
    error
}

/// The message of a caught panic.
#[doc(hidden)]
pub fn panic_text(payload: &dyn std::any::Any) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| payload.downcast_ref().copied()).unwrap_or("no message")
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(operation) = self.0.operation {
            write!(f, "{operation}: ")?;
        }
        f.write_str(&self.0.message)?;
        if let Some((backend, code)) = self.0.native {
            write!(f, " ({backend} code {code})")?;
        }
        if !self.0.labels.is_empty() {
            write!(f, " ({})", self.0.labels.join("; "))?;
        }
        Ok(())
    }
}

// `main` and `unwrap` print this form, so it reads as a sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} [{:?}]", self.0.kind)
    }
}

impl std::error::Error for Error {}

/// Returns an error of this kind with a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::types::error::Error::new($crate::types::error::ErrorKind::$kind, format!($($message)+)))
    };
}
pub(crate) use refuse;

/// Runs `body` and names `operation` in its error.
#[inline(always)]
pub(crate) fn during<T>(operation: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| error.during(operation))
}
