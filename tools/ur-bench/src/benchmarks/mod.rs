//! Each benchmark's cells.

mod copy_workload;
mod fill;
mod kernels;
mod latency;
mod queue;
mod rect;
mod scale;
mod sweep;
mod transfer;

use unified_runtime::{Device, Result};

use crate::side::idle_device;
use crate::stage::{Stage, Subject};
use crate::{Options, Progress, Report};

/// A set of cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Benchmark {
    /// Fill bandwidth by pattern length and size.
    Fill,
    /// Rect and linear copies on the device.
    Rect,
    /// Writes from and reads to ordinary host memory.
    Transfer,
    /// The cost of the smallest commands, of an allocation, and of the core alone.
    Latency,
    /// The cost of starting up and of a queue.
    Queue,
    /// A copy between two shared allocations, by kernel and by command.
    CopyWorkload,
    /// Four WGSL kernels.
    Kernels,
    /// A command's cost among many objects, and on many threads.
    Scale,
    /// Odd sizes, alignments and pattern lengths, from one byte to several GiB.
    Sweep,
}

impl Benchmark {
    /// All of them.
    pub const ALL: &[Self] = &[
        Self::Fill,
        Self::Rect,
        Self::Transfer,
        Self::Latency,
        Self::Queue,
        Self::CopyWorkload,
        Self::Kernels,
        Self::Scale,
        Self::Sweep,
    ];

    /// Its name in `ur bench` and in rows.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fill => "fill",
            Self::Rect => "rect",
            Self::Transfer => "transfer",
            Self::Latency => "latency",
            Self::Queue => "queue",
            Self::CopyWorkload => "copy-workload",
            Self::Kernels => "kernels",
            Self::Scale => "scale",
            Self::Sweep => "sweep",
        }
    }

    fn run(self, stage: &mut Stage<'_>, subject: &Subject<'_>) -> Result<()> {
        match self {
            Self::Fill => fill::run(stage, subject)?,
            Self::Rect => rect::run(stage, subject)?,
            Self::Transfer => transfer::run(stage, subject),
            Self::Latency => latency::run(stage, subject),
            Self::Queue => queue::run(stage, subject),
            Self::CopyWorkload => copy_workload::run(stage, subject),
            Self::Kernels => kernels::run(stage, subject)?,
            Self::Scale => scale::run(stage, subject.device)?,
            Self::Sweep => sweep::run(stage, subject),
        }
        Ok(())
    }

    /// Its cells for the core alone, over an adapter that does nothing.
    fn run_on_core(self, stage: &mut Stage<'_>) -> Result<()> {
        match self {
            Self::Latency => latency::run_on_core(stage, &idle_device()?),
            Self::Scale => scale::run(stage, &idle_device()?),
            _ => Ok(()),
        }
    }
}

/// Runs each benchmark on each device, calling `progress` before each cell. It loads no driver but
/// those of `devices`, and goes on after a failure, which it reports in [`Report::failed`].
pub fn run(
    benchmarks: &[Benchmark],
    devices: &[Device],
    options: &Options,
    mut progress: impl FnMut(Progress<'_>),
) -> Report {
    let mut stage = Stage::new(options, &mut progress);
    for device in devices {
        let subject = Subject::open(device, devices, options);
        for benchmark in benchmarks {
            stage.begin(benchmark.name(), device.id().to_string());
            let subject = subject.as_ref().map_err(Clone::clone);
            if let Err(error) = subject.and_then(|subject| benchmark.run(&mut stage, subject)) {
                stage.fail("all", error.to_string());
            }
            // What one benchmark left in the pools would otherwise crowd the next one's baseline.
            device.trim();
        }
    }
    for benchmark in benchmarks {
        stage.begin(benchmark.name(), "core".to_owned());
        if let Err(error) = benchmark.run_on_core(&mut stage) {
            stage.fail("all", error.to_string());
        }
    }
    stage.report
}
