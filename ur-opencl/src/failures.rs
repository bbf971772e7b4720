//! Finds the commands of one queue that have failed on the device. OpenCL only promises to report
//! that in the command's own event, not in `clFinish`, a later marker or the context's callback. So the
//! queue keeps each command's event here, until a marker or `finish` after it has checked its status.

use std::collections::VecDeque;
use std::sync::Mutex;

use ur_core::adapter::lock;
use ur_core::{Error, Result};

use crate::owned;

/// A place in a queue, as the number of watched commands before it.
pub(crate) type Position = u64;

#[derive(Default)]
pub(crate) struct Failures(Mutex<State>);

#[derive(Default)]
struct State {
    /// The events whose final status has not been seen yet, the oldest first.
    unchecked: VecDeque<owned::Event>,
    /// The number of events before those.
    checked: Position,
    /// The earliest failure, and the first position that it affects.
    failure: Option<(Position, Error)>,
}

impl State {
    /// Checks the commands before `position`. Returns the event of one that has not ended, if any.
    fn check(&mut self, position: Position) -> Result<Option<&owned::Event>> {
        while self.checked < position && self.failure.is_none() {
            match self.unchecked[0].poll() {
                Ok(false) => return Ok(self.unchecked.front()),
                Ok(true) => {}
                Err(error) => self.failure = Some((self.checked + 1, error)),
            }
            self.unchecked.pop_front();
            self.checked += 1;
        }
        match &self.failure {
            Some((first, error)) if *first <= position => Err(error.clone()),
            _ => Ok(None),
        }
    }
}

impl Failures {
    /// Keeps the event of the command that has just been enqueued.
    #[inline]
    pub(crate) fn watch(&self, event: owned::Event) {
        lock(&self.0).unchecked.push_back(event);
    }

    /// The position after all commands so far.
    pub(crate) fn end(&self) -> Position {
        let state = lock(&self.0);
        state.checked + state.unchecked.len() as Position
    }

    /// Whether all commands before `position` are known to have succeeded. A marker at that position
    /// must be complete.
    pub(crate) fn poll(&self, position: Position) -> Result<bool> {
        lock(&self.0).check(position).map(|running| running.is_none())
    }

    /// As [`poll`](Self::poll), but blocks: a driver may set a command's status some time after it has
    /// completed a later marker.
    pub(crate) fn wait(&self, position: Position) -> Result<()> {
        loop {
            let Some(running) = lock(&self.0).check(position)?.map(owned::Event::retain) else {
                return Ok(());
            };
            // The next round reads the outcome.
            let _ = running.and_then(|event| event.wait());
        }
    }

    /// Notes an error of `clFinish`, which a driver may report only once. Any command may be its cause.
    pub(crate) fn fail_all(&self, error: &Error) {
        lock(&self.0).failure = Some((0, error.clone()));
    }

    /// Forgets all commands so far, which the core has marked as failed.
    pub(crate) fn clear(&self) {
        let mut state = lock(&self.0);
        let checked = state.checked + state.unchecked.len() as Position;
        *state = State { checked, ..State::default() };
    }
}
