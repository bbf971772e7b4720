//! Measures the smallest commands and an allocation, beside the driver's. It also measures the core alone,
//! over an adapter that does nothing, beside an uncontended mutex.

use std::hint::black_box;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use unified_runtime::{Device, Result};

use crate::measure::Trial;
use crate::runner::{Cell, Runner, Subject, Trials, Unit};
use crate::side::Runtime;
use crate::work::{self, Allocate, Copy, Fill, Launch, Route, Shape, Unchecked, Work, noise};

const SMALL: Shape = Shape::linear(16);

pub(super) fn run(runner: &mut Runner<'_>, subject: &Subject<'_>) {
    runner.plan(9, 13.5);
    let noise = noise(SMALL.size());
    let cell = |case, batch| Cell::new(case, Unit::Microseconds, batch);
    runner.compare(subject, cell("fill/4B", 2000), &Fill::new(4, 4));
    runner.compare(subject, cell("fill+wait/4B", 1000), &Fill::new(4, 4).waiting_for_each());
    runner.compare(subject, cell("launch", 2000), &Launch { launches: 1, wait_for_each: false });
    runner.compare(
        subject,
        cell("launch+wait", 1000),
        &Launch { launches: 1, wait_for_each: true },
    );
    runner.compare(
        subject,
        cell("graph/100launches", 100),
        &Launch { launches: 100, wait_for_each: false },
    );
    runner.compare(subject, cell("write/16B", 1000), &Copy::new(Route::Write, SMALL, &noise));
    runner.compare(subject, cell("read/16B", 1000), &Copy::new(Route::Read, SMALL, &noise));
    runner.compare(subject, cell("allocate+free/64KiB", 1000), &Allocate { used: false });
    runner.compare(subject, cell("allocate+use+free/64KiB", 1000), &Allocate { used: true });
}

pub(super) fn run_on_core(runner: &mut Runner<'_>, idle: &Device) -> Result<()> {
    runner.plan(3, 0.9);
    let core = Runtime::open(idle)?;
    beside_mutex(runner, &core, "fill", Fill::new(4, 4));
    beside_mutex(runner, &core, "copy", Copy::new(Route::OnDevice, SMALL, &noise(SMALL.size())));
    beside_mutex(runner, &core, "launch", Launch { launches: 1, wait_for_each: false });
    Ok(())
}

fn beside_mutex(runner: &mut Runner<'_>, core: &Runtime, case: &str, work: impl Work) {
    let work = Unchecked(work);
    runner.measure(Cell::new(case, Unit::Nanoseconds, 100_000), || {
        let mutex: Box<dyn Trial> = Box::new(Uncontended::default());
        Ok(Trials {
            ours: work::trial(core, &work)?,
            driver: None,
            references: vec![("mutex", mutex)],
        })
    });
}

/// Locks and unlocks a mutex that no other thread wants.
#[derive(Default)]
struct Uncontended(Mutex<()>);

impl Trial for Uncontended {
    fn batch(&mut self, count: usize) -> Result<Duration> {
        let start = Instant::now();
        for _ in 0..count {
            drop(black_box(&self.0).lock());
        }
        Ok(start.elapsed())
    }
}
