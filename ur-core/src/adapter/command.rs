//! The commands that an adapter carries out. Only the core can make one, and lends it to the adapter
//! for one call.

use std::fmt;
use std::ops::Deref;

use super::{Graph, Launch, Mem, Shape};
use crate::types::error::{Error, ErrorKind};

/// The longest pattern that an adapter is given. The core turns a fill with a longer one into a
/// write and copies.
pub const MAX_PATTERN: usize = 256;

/// Proof that the core has checked `T`: it is in bounds, not empty, and reads no byte that it writes.
///
/// ```
/// use ur_core::adapter::{Command, Valid};
///
/// fn is_launch(command: &Valid<Command<'_>>) -> bool {
///     matches!(**command, Command::Launch(_))
/// }
/// ```
#[derive(Debug)]
pub struct Valid<T>(pub(crate) T);

impl<T> Deref for Valid<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// One piece of work for a queue. An adapter is given kinds that are added later only if its
/// device declares the feature for them.
///
/// ```
/// use ur_core::adapter::Command;
///
/// fn bytes_written(command: &Command<'_>) -> ur_core::Result<u64> {
///     match command {
///         Command::Fill(fill) => Ok(fill.size),
///         Command::Copy(copy) => Ok(copy.shape.extent.bytes()),
///         other => Err(other.unsupported()),
///     }
/// }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum Command<'a> {
    /// Repeat a pattern.
    Fill(Fill<'a>),
    /// Copy a run of bytes or a rect.
    Copy(Copy<'a>),
    /// Run a kernel, on a device that builds programs.
    Launch(Launch<'a>),
    /// Run a graph, on a device that records them.
    Graph(&'a dyn Graph),
}

impl Command<'_> {
    /// The error for a kind of command that the adapter does not know.
    pub fn unsupported(&self) -> Error {
        Error::new(ErrorKind::Unsupported, format!("the adapter cannot run {self:?}"))
    }
}

/// Repeats `pattern` over a range that may have any alignment.
///
/// ```
/// fn suits_a_word_fill(fill: &ur_core::adapter::Fill<'_>) -> bool {
///     fill.pattern.len() == 4 && fill.offset % 4 == 0
/// }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Fill<'a> {
    /// Memory that is not for staging.
    pub target: &'a dyn Mem,
    /// Offset into the allocation, in bytes. The pattern starts there.
    pub offset: u64,
    /// The bytes to fill: a multiple of the pattern's length.
    pub size: u64,
    /// From 1 to [`MAX_PATTERN`] bytes.
    pub pattern: &'a [u8],
}

/// Copies bytes at any alignment. At least one side is the device's own memory, and both sides may
/// be one allocation.
///
/// ```
/// fn is_small_and_linear(copy: &ur_core::adapter::Copy<'_>) -> bool {
///     copy.shape.is_linear() && copy.shape.extent.width <= 4096
/// }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Copy<'a> {
    /// The memory that is read.
    pub source: Memory<'a>,
    /// The memory that is written.
    pub target: Memory<'a>,
    /// Which bytes, in the fewest dimensions that describe them.
    pub shape: Shape,
}

/// One side of a copy.
///
/// ```
/// use ur_core::adapter::Memory;
///
/// fn start_on_host(memory: Memory<'_>) -> Option<*mut u8> {
///     match memory {
///         Memory::Mem(mem) => mem.host_pointer().map(|start| start.as_ptr()),
///         Memory::Caller(start) => Some(start),
///     }
/// }
/// assert!(start_on_host(Memory::Caller(&mut 0)).is_some());
/// ```
#[derive(Clone, std::marker::Copy, Debug)]
pub enum Memory<'a> {
    /// An allocation of this device, or of one that it [copies from](super::Device::copies_from).
    Mem(&'a dyn Mem),
    /// Ordinary host memory, if the device [takes it](super::Device::takes_caller_memory). A
    /// source must not be written through this pointer.
    Caller(*mut u8),
}

impl fmt::Debug for dyn Mem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mem({self:p})")
    }
}
