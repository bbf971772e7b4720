//! The work of copying, writing or reading a linear range or a rect. The check covers the rows and also
//! the bytes between them.

use std::time::Duration;

use unified_runtime::Result;

use super::bytes::{self, BACKGROUND};
use super::{Fixture, Shape, Work, timed};
use crate::side::Side;

#[derive(Clone, std::marker::Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// From buffer 0 to buffer 1.
    OnDevice,
    /// From ordinary host memory to buffer 0.
    Write,
    /// From buffer 0 to ordinary host memory.
    Read,
}

pub(crate) struct Copy<'a> {
    route: Route,
    shape: Shape,
    source: &'a [u8],
}

impl<'a> Copy<'a> {
    /// The source holds the first bytes of `noise`.
    pub(crate) fn new(route: Route, shape: Shape, noise: &'a [u8]) -> Self {
        Self { route, shape, source: &noise[..shape.size()] }
    }

    /// Checks the rows and the bytes between them, and overwrites the rows of `target` as it goes.
    fn expect_in(&self, target: &mut [u8]) -> Result<()> {
        let Shape { region: [width, ..], source_x, target_x, .. } = self.shape;
        for row in self.shape.rows() {
            let found = &mut target[row + target_x..][..width];
            bytes::expect(found, &self.source[row + source_x..][..width], row + target_x)?;
            found.fill(BACKGROUND);
        }
        bytes::expect_pattern(target, &[BACKGROUND])
    }
}

impl Work for Copy<'_> {
    fn buffers(&self) -> Vec<usize> {
        vec![self.shape.size(); if self.route == Route::OnDevice { 2 } else { 1 }]
    }

    fn suits_peers(&self) -> bool {
        self.shape.as_linear().is_some_and(|size| size.is_multiple_of(4))
    }

    fn warm_up<S: Side>(&self, fixture: &mut Fixture<'_, S>) -> Result<()> {
        let size = self.shape.size();
        if self.route != Route::Write {
            fixture.side.write(
                &fixture.queue,
                self.source,
                &fixture.buffers[0],
                &Shape::linear(size),
            )?;
        }
        if self.route == Route::Read {
            fixture.host = vec![BACKGROUND; size];
        } else {
            // The widest pattern that every driver takes, as some are slow on narrow ones.
            let pattern: &[u8] =
                if size.is_multiple_of(4) { &[BACKGROUND; 4] } else { &[BACKGROUND] };
            fixture.side.fill(
                &fixture.queue,
                &fixture.buffers[fixture.buffers.len() - 1],
                0..size,
                pattern,
            )?;
        }
        self.batch(fixture, 1).map(drop)
    }

    fn batch<S: Side>(&self, fixture: &mut Fixture<'_, S>, count: usize) -> Result<Duration> {
        timed(fixture, count, |Fixture { side, queue, buffers, host, .. }| match self.route {
            Route::OnDevice => side.copy(queue, &buffers[0], &buffers[1], &self.shape),
            Route::Write => side.write(queue, self.source, &buffers[0], &self.shape),
            Route::Read => side.read(queue, &buffers[0], host, &self.shape),
        })
    }

    fn check<S: Side>(&self, fixture: &mut Fixture<'_, S>, scratch: &mut Vec<u8>) -> Result<()> {
        self.expect_in(match self.route {
            Route::Read => &mut fixture.host,
            _ => fixture.read(fixture.buffers.len() - 1, self.shape.size(), scratch)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_byte_in_a_row_or_between_rows_fails_the_check() {
        let shape = Shape { source_x: 1, target_x: 2, ..Shape::new_2d(2, 2, 4) };
        let copy = Copy::new(Route::Read, shape, &[10, 11, 12, 13, 14, 15, 16, 17]);
        let right = [1, 1, 11, 12, 1, 1, 15, 16];
        copy.expect_in(&mut right.clone()).unwrap();
        for at in 0..right.len() {
            let mut wrong = right;
            wrong[at] = 99;
            let error = copy.expect_in(&mut wrong).unwrap_err();
            assert_eq!(error.message(), format!("byte {at} is 99, but should be {}", right[at]));
        }
    }
}
