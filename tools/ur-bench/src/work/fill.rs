//! The work of filling a buffer up to its end with a pattern. The check reads every filled byte back.

use std::time::Duration;

use unified_runtime::Result;

use super::{Fixture, Work, bytes, timed};
use crate::side::Side;

pub(crate) struct Fill {
    pattern: Vec<u8>,
    start: usize,
    size: usize,
    wait_for_each: bool,
}

impl Fill {
    /// As many whole patterns as `size` bytes hold. Each cell has its own pattern, so that memory
    /// left by another fails the check.
    pub(crate) fn new(pattern: usize, size: usize) -> Self {
        let size = size - size % pattern;
        Self {
            pattern: bytes::pattern(pattern, size + pattern),
            start: 0,
            size,
            wait_for_each: false,
        }
    }

    pub(crate) fn waiting_for_each(self) -> Self {
        Self { wait_for_each: true, pattern: bytes::pattern(self.pattern.len(), 0), ..self }
    }

    /// The least offset that drivers take, which leaves the fill unaligned for wider stores.
    pub(crate) fn after_one_pattern(self) -> Self {
        Self { start: self.pattern.len(), ..self }
    }

    fn end(&self) -> usize {
        self.start + self.size
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }
}

impl Work for Fill {
    fn buffers(&self) -> Vec<usize> {
        vec![self.end()]
    }

    fn runs_on<S: Side>(&self, side: &S) -> bool {
        side.fills(self.pattern.len(), self.start)
    }

    fn batch<S: Side>(&self, fixture: &mut Fixture<'_, S>, count: usize) -> Result<Duration> {
        timed(fixture, count, |fixture| {
            fixture.side.fill(
                &fixture.queue,
                &fixture.buffers[0],
                self.start..self.end(),
                &self.pattern,
            )?;
            if self.wait_for_each { fixture.finish() } else { Ok(()) }
        })
    }

    fn check<S: Side>(&self, fixture: &mut Fixture<'_, S>, scratch: &mut Vec<u8>) -> Result<()> {
        bytes::expect_pattern(&fixture.read(0, self.end(), scratch)?[self.start..], &self.pattern)
    }
}
