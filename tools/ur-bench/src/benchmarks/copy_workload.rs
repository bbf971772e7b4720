//! The copy between two shared allocations, by kernel and by command. Both stand beside the driver's
//! copy command on such memory.

use std::time::{Duration, Instant};

use unified_runtime::{Error, ErrorKind, Queue, Result};
use ur_tests::CopyWorkload;

use crate::measure::Trial;
use crate::runner::{Cell, Runner, Subject, Trials, Unit};
use crate::side::Side;
use crate::work::{Copy, KIB, MIB, Route, Shape, Shared, noise, size_name};

const SIZES: [usize; 3] = [4 * KIB, MIB, 8 * MIB];

pub(super) fn run(runner: &mut Runner<'_>, subject: &Subject<'_>) {
    runner.plan(2 * SIZES.len(), 3.0);
    let noise = noise(SIZES[2]);
    for (route, by_kernel) in [("kernel", true), ("command", false)] {
        for size in SIZES {
            let copy = Shared {
                work: Copy::new(Route::OnDevice, Shape::linear(size), &noise),
                is_shared: [true; 2],
            };
            let cell =
                Cell::new(format!("{route}/{}", size_name(size)), Unit::Bandwidth(size), 100);
            runner.measure(cell, || {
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
                Ok(Trials {
                    ours: Box::new(Ours { workload, queue }),
                    driver,
                    references: Vec::new(),
                })
            });
        }
    }
}

/// This runtime's side, which is the suite's own workload.
struct Ours {
    workload: CopyWorkload,
    queue: Queue,
}

impl Trial for Ours {
    fn warm_up(&mut self) -> Result<()> {
        self.batch(1).map(drop)
    }

    fn batch(&mut self, count: usize) -> Result<Duration> {
        let start = Instant::now();
        (0..count).try_for_each(|_| self.workload.enqueue())?;
        self.queue.finish().map(|()| start.elapsed())
    }

    fn check(&mut self, _: &mut Vec<u8>) -> Result<()> {
        match self.workload.differences()?.first() {
            Some(bytes) => Err(Error::new(ErrorKind::Driver, format!("bytes {bytes:?} differ"))),
            None => Ok(()),
        }
    }
}
