//! Runs one benchmark on one device, and turns each of its cells into a row of the report. The modules in
//! `benchmarks` hand it their cells. A cell that fails is reported, and costs no other cell.

use std::time::Duration;

use unified_runtime::{Device, Result};

use crate::measure::{Budget, Trial, medians};
use crate::side::{Baseline, Runtime};
use crate::work::{self, Work};
use crate::{Gap, Options, Peer, Progress, Reference, Report, Row};

/// How a cell's seconds are shown.
#[derive(Clone, Copy)]
pub(crate) enum Unit {
    /// In GB/s, for work that moves this many bytes.
    Bandwidth(usize),
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl Unit {
    fn show(self, seconds: f64) -> (f64, &'static str) {
        match self {
            Self::Bandwidth(bytes) => (bytes as f64 / seconds / 1e9, "GB/s"),
            Self::Milliseconds => (seconds * 1e3, "ms"),
            Self::Microseconds => (seconds * 1e6, "us"),
            Self::Nanoseconds => (seconds * 1e9, "ns"),
        }
    }
}

/// The description of a row that is yet to be measured.
pub(crate) struct Cell {
    pub(crate) case: String,
    pub(crate) unit: Unit,
    /// The number of repetitions before each wait, if the time budget allows that many.
    pub(crate) batch: usize,
}

impl Cell {
    pub(crate) fn new(case: impl Into<String>, unit: Unit, batch: usize) -> Self {
        Self { case: case.into(), unit, batch }
    }
}

/// The sides of one cell.
pub(crate) struct Trials<'a> {
    pub(crate) ours: Box<dyn Trial + 'a>,
    pub(crate) driver: Option<Box<dyn Trial + 'a>>,
    pub(crate) references: Vec<(&'static str, Box<dyn Trial + 'a>)>,
}

/// A device, opened through this runtime and through its driver.
pub(crate) struct Subject<'a> {
    pub(crate) device: &'a Device,
    /// All the devices of the run, whose drivers may be used for a second baseline.
    selected: &'a [Device],
    pub(crate) ours: Runtime,
    pub(crate) driver: Option<Baseline>,
    peer: Option<Box<dyn Peer>>,
}

impl<'a> Subject<'a> {
    pub(crate) fn open(
        device: &'a Device,
        selected: &'a [Device],
        options: &Options,
    ) -> Result<Self> {
        let ours = Runtime::open(device)?;
        let driver = Baseline::open(device.id().backend, device.id().index, &device.info().name)?;
        let peer = options.peer.map(|open| open(device)).transpose()?.flatten();
        Ok(Self { device, selected, ours, driver, peer })
    }

    /// The CUDA driver, if the run has it on this card.
    pub(crate) fn cuda_on_same_card(&self) -> Result<Option<Baseline>> {
        self.driver.as_ref().map_or(Ok(None), |driver| driver.cuda_on_same_card(self.selected))
    }

    /// `work` on this runtime and, if they have such an operation, on the driver and the peer.
    pub(crate) fn trials<'b>(&'b self, work: &'b impl Work) -> Result<Trials<'b>> {
        let ours = work::trial(&self.ours, work)?;
        let driver = self.driver.as_ref().and_then(|driver| driver.trial(work)).transpose()?;
        let peer = self.peer.iter().filter(|peer| work.suits_peers() && work.runs_on(*peer));
        let references = peer.map(|peer| Ok((peer.name(), work::trial(peer, work)?)));
        Ok(Trials { ours, driver, references: references.collect::<Result<_>>()? })
    }

    /// Why `sides` sets of these buffers don't fit the device, if they don't.
    fn shortage(&self, buffers: &[usize], sides: usize) -> Option<String> {
        let info = self.device.info();
        let largest = buffers.iter().copied().max().unwrap_or(0) as u64;
        let total = (buffers.iter().sum::<usize>() * sides) as u64;
        let (limit, memory) = (info.limits.buffer_bytes, info.memory_bytes);
        if largest > limit {
            Some(format!("it needs a buffer of {largest} bytes, but the largest has {limit}"))
        } else {
            (total > memory).then(|| format!("it needs {total} bytes, but the device has {memory}"))
        }
    }
}

/// Measures cells and writes them to the report.
pub(crate) struct Runner<'a> {
    pub(crate) options: &'a Options,
    pub(crate) report: Report,
    progress: &'a mut dyn FnMut(Progress<'_>),
    bench: &'static str,
    device: String,
    done: usize,
    total: usize,
    budget: Budget,
    /// Kept between cells, as fresh pages cost more than the check that fills them.
    scratch: Vec<u8>,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(options: &'a Options, progress: &'a mut dyn FnMut(Progress<'_>)) -> Self {
        Self {
            options,
            report: Report::default(),
            progress,
            bench: "",
            device: String::new(),
            done: 0,
            total: 0,
            budget: Budget { time: Duration::ZERO, quick: options.quick },
            scratch: Vec::new(),
        }
    }

    /// Names the benchmark and the device of the following cells.
    pub(crate) fn begin(&mut self, bench: &'static str, device: String) {
        (self.bench, self.device, self.done) = (bench, device, 0);
    }

    /// Shares the seconds of a full run among the following cells.
    pub(crate) fn plan(&mut self, cells: usize, seconds: f64) {
        let seconds = if self.options.quick { seconds / 3.0 } else { seconds };
        self.total = cells;
        self.budget.time = Duration::from_secs_f64(seconds / cells as f64);
    }

    /// Measures `work` on this runtime beside the driver.
    pub(crate) fn compare(&mut self, subject: &Subject<'_>, cell: Cell, work: &impl Work) {
        self.compare_with(subject, cell, work, None::<(_, &Baseline, &work::Fill)>);
    }

    /// As [`compare`](Self::compare), and beside a named second baseline with work of its own.
    pub(crate) fn compare_with(
        &mut self,
        subject: &Subject<'_>,
        cell: Cell,
        work: &impl Work,
        reference: Option<(&'static str, &Baseline, &impl Work)>,
    ) {
        let sides = 1 + usize::from(subject.driver.is_some()) + usize::from(reference.is_some());
        if let Some(reason) = subject.shortage(&work.buffers(), sides) {
            return self.leave_out(cell.case, reason);
        }
        self.measure(cell, || {
            let mut trials = subject.trials(work)?;
            if let Some((name, side, work)) = reference {
                trials.references.extend(side.trial(work).transpose()?.map(|trial| (name, trial)));
            }
            Ok(trials)
        });
    }

    /// Measures and checks the trials that `prepare` makes. A failure costs this cell alone.
    pub(crate) fn measure<'b>(&mut self, cell: Cell, prepare: impl FnOnce() -> Result<Trials<'b>>) {
        if !self.options.selects(&cell.case) {
            self.done += 1;
            return;
        }
        let (bench, done, total) = (self.bench, self.done, self.total);
        (self.progress)(Progress { bench, device: &self.device, case: &cell.case, done, total });
        self.done += 1;
        match prepare().and_then(|trials| self.row(&cell, trials)) {
            Ok(row) => self.report.rows.push(row),
            Err(error) => self.fail(cell.case, error.to_string()),
        }
    }

    fn row(&mut self, cell: &Cell, mut trials: Trials<'_>) -> Result<Row> {
        let mut sides: Vec<&mut dyn Trial> = vec![&mut *trials.ours];
        if let Some(driver) = &mut trials.driver {
            sides.push(&mut **driver);
        }
        for (_, reference) in &mut trials.references {
            sides.push(&mut **reference);
        }
        let seconds = medians(&mut sides, cell.batch, self.budget)?;
        sides.iter_mut().try_for_each(|side| side.check(&mut self.scratch))?;

        let (ours, unit) = cell.unit.show(seconds[0]);
        let beside = |theirs: f64| (cell.unit.show(theirs).0, theirs / seconds[0]);
        let (driver, speedup) = trials.driver.as_ref().map(|_| beside(seconds[1])).unzip();
        let theirs = &seconds[seconds.len() - trials.references.len()..];
        let references = trials.references.iter().zip(theirs).map(|(&(name, _), &time)| {
            let (figure, speedup) = beside(time);
            Reference { name, figure, speedup }
        });
        let references = references.collect();
        let (bench, device, case) = (self.bench, self.device.clone(), cell.case.clone());
        Ok(Row { bench, device, case, unit, ours, driver, speedup, references })
    }

    /// Adds the geometric mean of the rows from `first` on, if none of the `count` is missing.
    pub(crate) fn add_mean(&mut self, case: &str, first: usize, count: usize) {
        match &self.report.rows[first..] {
            rows if rows.len() == count && count > 0 => {
                self.report.rows.push(Row::mean(case, rows))
            }
            _ => self.leave_out(case, "one of its cells has no figure"),
        }
    }

    pub(crate) fn leave_out(&mut self, case: impl Into<String>, reason: impl Into<String>) {
        self.done += 1;
        let gap = self.gap(case.into(), reason.into());
        if self.options.selects(&gap.case) {
            self.report.left_out.push(gap);
        }
    }

    pub(crate) fn fail(&mut self, case: impl Into<String>, reason: String) {
        self.report.failed.push(self.gap(case.into(), reason));
    }

    fn gap(&self, case: String, reason: String) -> Gap {
        Gap { bench: self.bench, device: self.device.clone(), case, reason }
    }
}
