//! A read or a write that does not block.

use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll, ready};

use super::Event;
use crate::engine::queue::Watcher;
use crate::threads::gate;
use crate::types::error::{Error, Result};

/// A transfer in flight, which owns its host memory until it has ended and then gives it back. It is
/// a future too. If it is dropped, the transfer goes on, and the memory is freed afterwards.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let (queue, buffer) = (context.queue()?, context.buffer::<u8>(2)?);
/// let upload = queue.write_async(&buffer, vec![1, 2])?;
/// let download = queue.read_async(&buffer, vec![0; 2])?;
/// assert_eq!(download.wait()?, upload.wait()?);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[must_use = "dropping it gives up its vector"]
pub struct Transfer<T: Send + 'static> {
    event: Event,
    elements: Vec<T>,
}

// The elements stay where they are when the vector moves.
impl<T: Send> Unpin for Transfer<T> {}

impl<T: Send> Transfer<T> {
    pub(crate) fn new(started: Result<Event>, elements: Vec<T>) -> Result<Self, TransferError<T>> {
        match started {
            Ok(event) => Ok(Self { event, elements }),
            Err(error) => Err(TransferError { error, data: elements }),
        }
    }

    /// The transfer's event.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Blocks until it has ended, and returns the vector.
    ///
    /// # Errors
    ///
    /// Fails, with the vector, if the transfer or work that it needed has failed.
    pub fn wait(mut self) -> Result<Vec<T>, TransferError<T>> {
        self.end(self.event.wait())
    }

    /// An event has an outcome, even a failure, only once its command has let go of all memory.
    fn end(&mut self, outcome: Result<()>) -> Result<Vec<T>, TransferError<T>> {
        let data = std::mem::take(&mut self.elements);
        match outcome {
            Ok(()) => Ok(data),
            Err(error) => Err(TransferError { error, data }),
        }
    }
}

impl<T: Send> Future for Transfer<T> {
    type Output = Result<Vec<T>, TransferError<T>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        let outcome = ready!(Pin::new(&mut self.event).poll(context));
        Poll::Ready(self.end(outcome))
    }
}

impl<T: Send> Drop for Transfer<T> {
    fn drop(&mut self) {
        if !self.event.point().is_complete() && !gate::is_forked() {
            self.event.watch(Watcher::Memory(Box::new(std::mem::take(&mut self.elements))));
        }
    }
}

impl<T: Send> fmt::Debug for Transfer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Transfer({} elements)", self.elements.len())
    }
}

/// A transfer that was refused or has failed, with its vector. `?` turns it into an [`Error`].
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let refused = context.queue()?.write_async(&context.buffer::<u8>(1)?, vec![1, 2]).unwrap_err();
/// assert_eq!(refused.data, [1, 2]);
/// # Ok::<(), ur_core::Error>(())
/// ```
#[non_exhaustive]
pub struct TransferError<T> {
    /// What went wrong.
    pub error: Error,
    /// The vector as it was, except that a read which failed may have written any part of it.
    pub data: Vec<T>,
}

impl<T> From<TransferError<T>> for Error {
    fn from(failure: TransferError<T>) -> Self {
        failure.error
    }
}

impl<T> std::error::Error for TransferError<T> {}

impl<T> fmt::Display for TransferError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<T> fmt::Debug for TransferError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TransferError({:?}, {} elements)", self.error, self.data.len())
    }
}
