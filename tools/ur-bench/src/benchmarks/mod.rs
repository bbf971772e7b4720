//! The list of benchmarks, and `run`, which runs them on each device. Each submodule defines the cells of
//! one benchmark, and hands them to the `Runner`.

mod algorithms;
mod build;
mod copy_workload;
mod fill;
mod growth;
mod indirect;
mod kernels;
mod latency;
mod queue;
mod ranges;
mod rect;
mod scale;
mod sweep;
mod transfer;

use unified_runtime::{Device, Result};

use crate::runner::{Runner, Subject};
use crate::side::idle_device;
use crate::{Options, Progress, Report};

/// One benchmark, which is a set of cells to measure.
///
/// ```
/// let names: Vec<_> = ur_bench::Benchmark::ALL.iter().map(|benchmark| benchmark.name()).collect();
/// assert!(names.contains(&"copy-workload"));
/// ```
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
    /// WGSL kernels, beside CUDA C and plain Rust.
    Kernels,
    /// A command's cost among many objects, and on many threads.
    Scale,
    /// Odd sizes, alignments and pattern lengths, from one byte to several GiB.
    Sweep,
    /// Two queues or two devices on disjoint ranges of one buffer, beside two buffers.
    Ranges,
    /// The cost of one more map, task, failure or pending event, at ten times the count.
    Growth,
    /// The time to build a WGSL kernel, at ten times the source.
    Build,
    /// Indirect launches, beside direct ones of the same grid.
    Indirect,
    /// The time to get a WGSL kernel from a warm cache, beside building it.
    Cache,
    /// Sums, scans, selections, histograms, sorts and matrix products.
    Algorithms,
}

impl Benchmark {
    /// Every benchmark, in the order in which they run.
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
        Self::Ranges,
        Self::Growth,
        Self::Build,
        Self::Indirect,
        Self::Cache,
        Self::Algorithms,
    ];

    /// The benchmark's name in `ur bench` and in rows.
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
            Self::Ranges => "ranges",
            Self::Growth => "growth",
            Self::Build => "build",
            Self::Indirect => "indirect",
            Self::Cache => "cache",
            Self::Algorithms => "algorithms",
        }
    }

    fn run(self, runner: &mut Runner<'_>, subject: &Subject<'_>) -> Result<()> {
        match self {
            Self::Fill => fill::run(runner, subject)?,
            Self::Rect => rect::run(runner, subject)?,
            Self::Transfer => transfer::run(runner, subject),
            Self::Latency => latency::run(runner, subject),
            Self::Queue => queue::run(runner, subject),
            Self::CopyWorkload => copy_workload::run(runner, subject),
            Self::Kernels => kernels::run(runner, subject)?,
            Self::Scale => scale::run(runner, subject.device)?,
            Self::Sweep => sweep::run(runner, subject),
            Self::Ranges => ranges::run(runner, subject.device)?,
            Self::Growth => growth::run(runner, subject.device),
            Self::Build => build::run(runner, subject.device),
            Self::Indirect => indirect::run(runner, subject.device),
            Self::Cache => build::run_cached(runner, subject.device),
            Self::Algorithms => algorithms::run(runner, subject.device)?,
        }
        Ok(())
    }

    /// Runs the benchmark's cells for the core alone, over an adapter that does nothing.
    fn run_on_core(self, runner: &mut Runner<'_>) -> Result<()> {
        match self {
            Self::Latency => latency::run_on_core(runner, &idle_device()?),
            Self::Scale => scale::run(runner, &idle_device()?),
            Self::Build => {
                build::run_on_core(runner);
                Ok(())
            }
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
    let mut runner = Runner::new(options, &mut progress);
    for device in devices {
        let subject = Subject::open(device, devices, options);
        for benchmark in benchmarks {
            runner.begin(benchmark.name(), device.id().to_string());
            let subject = subject.as_ref().map_err(Clone::clone);
            if let Err(error) = subject.and_then(|subject| benchmark.run(&mut runner, subject)) {
                runner.fail("all", error.to_string());
            }
            // What one benchmark left in the pools would otherwise take memory from the next one's baseline.
            device.trim();
        }
    }
    for benchmark in benchmarks {
        runner.begin(benchmark.name(), "core".to_owned());
        if let Err(error) = benchmark.run_on_core(&mut runner) {
            runner.fail("all", error.to_string());
        }
    }
    runner.report
}
