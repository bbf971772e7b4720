//! A read or a write that does not block.

use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll, ready};

use crate::{Event, Result};

/// A transfer in flight, which owns its host memory until it has ended and then gives it back. It is
/// a future too. If it is dropped, the transfer goes on, and the memory is freed afterwards.
#[must_use = "dropping it gives up its vector"]
pub struct Transfer<T: Send + 'static> {
    event: Event,
    elements: Vec<T>,
}

// The elements stay where they are when the vector moves.
impl<T: Send> Unpin for Transfer<T> {}

impl<T: Send> Transfer<T> {
    pub(crate) fn new(event: Event, elements: Vec<T>) -> Self {
        Self { event, elements }
    }

    /// Its event.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Blocks until it has ended, and returns the vector.
    pub fn wait(mut self) -> Result<Vec<T>> {
        self.event.wait().map(|()| std::mem::take(&mut self.elements))
    }
}

impl<T: Send> Future for Transfer<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Self::Output> {
        let outcome = ready!(Pin::new(&mut self.event).poll(context));
        Poll::Ready(outcome.map(|()| std::mem::take(&mut self.elements)))
    }
}

impl<T: Send> Drop for Transfer<T> {
    fn drop(&mut self) {
        if !self.event.point().is_complete() {
            let elements = std::mem::take(&mut self.elements);
            self.event.on_complete(move |_| drop(elements));
        }
    }
}

impl<T: Send> fmt::Debug for Transfer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Transfer({} elements)", self.elements.len())
    }
}
