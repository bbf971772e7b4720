//! The copy between two shared allocations, by kernel and by command. Both stand beside the driver's
//! copy command on such memory.

use std::time::{Duration, Instant};

use unified_runtime::{Error, ErrorKind, Queue, Result};
use ur_tests::CopyWorkload;

use crate::measure::Trial;
use crate::side::Side;
use crate::stage::{Cell, Stage, Subject, Trials, Unit};
use crate::work::{Copy, KIB, MIB, Route, Shape, Shared, noise, size_name};

const SIZES: [usize; 3] = [4 * KIB, MIB, 8 * MIB];

pub(super) fn run(stage: &mut Stage<'_>, subject: &Subject<'_>) {
    stage.plan(2 * SIZES.len(), 3.0);
    let noise = noise(SIZES[2]);
    for (route, by_kernel) in [("kernel", true), ("command", false)] {
        for size in SIZES {
            let copy = Shared(Copy::new(Route::OnDevice, Shape::linear(size), &noise), [true; 2]);
            let cell =
                Cell::new(format!("{route}/{}", size_name(size)), Unit::Bandwidth(size), 100);
            stage.measure(cell, || {
                let queue = subject.ours.queue()?;
                let workload =
                    CopyWorkload::builder().size(size).by_kernel(by_kernel).build(&queue)?;
                if workload.is_by_kernel() != by_kernel {
                    return Err(Error::new(
                        ErrorKind::Unsupported,
                        "the device has no kernel for this size",
                    ));
                }
                let driver =
                    subject.driver.as_ref().and_then(|driver| driver.trial(&copy)).transpose()?;
                Ok(Trials { ours: Box::new(Ours(workload, queue)), driver, references: Vec::new() })
            });
        }
    }
}

struct Ours(CopyWorkload, Queue);

impl Trial for Ours {
    fn warm_up(&mut self) -> Result<()> {
        self.batch(1).map(drop)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        let start = Instant::now();
        (0..count).try_for_each(|_| self.0.enqueue())?;
        self.1.finish().map(|()| start.elapsed())
    }

    fn check(&mut self, _: &mut Vec<u8>) -> Result<()> {
        match self.0.differences()?.first() {
            Some(bytes) => Err(Error::new(ErrorKind::Driver, format!("bytes {bytes:?} differ"))),
            None => Ok(()),
        }
    }
}
