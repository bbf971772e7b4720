//! The command line, as clap parses it. The doc comments here are the text of `--help`. A subcommand with
//! many options declares them in its own module.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use unified_runtime::Selector;
use ur_bench::Benchmark;

use crate::check::Emit;
use crate::conform::Conform;
use crate::run::Run;
use crate::soak::Soak;
use crate::source::Source;

/// The subcommand with which `ur bench` starts a new process, to time its start-up.
pub(crate) const START_UP: &str = "time-start-up";

/// Lists, checks and benchmarks the devices of Unified Runtime for Rust, and runs WGSL kernels on them.
#[derive(Parser)]
#[command(
    name = "ur",
    version,
    after_help = "Exit status: 0 success, 1 the work failed, 2 wrong usage."
)]
pub(crate) struct Arguments {
    /// The devices to use, such as host, opencl:1 or cuda,*:gpu [default: UR_BACKEND, else all]
    #[arg(long, global = true, value_name = "SEL")]
    pub(crate) backend: Option<Selector>,

    /// Print one JSON document instead of tables
    #[arg(long, global = true)]
    pub(crate) json: bool,

    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the devices, and why each missing backend is missing
    Devices,

    /// Run the conformance suite on every selected device
    Conform(Conform),

    /// Put every selected device under loads that show leaks and races
    Soak(Soak),

    /// Run benchmarks on every selected device, each beside the raw driver
    Bench {
        /// The benchmarks to run [default: all]
        #[arg(value_name = "NAME", value_parser = one_of(Benchmark::ALL, Benchmark::name))]
        names: Vec<Benchmark>,

        /// Measure the same cells with fewer and shorter batches
        #[arg(long)]
        quick: bool,

        /// Measure only the cells whose name contains one of these texts, such as sgemm,ranks
        #[arg(long, value_name = "TEXT", value_delimiter = ',')]
        filter: Vec<String>,
    },

    /// Compile a WGSL file for every target, and list what its entry points take
    Check {
        #[command(flatten)]
        source: Source,

        /// Print the code for this target instead, or the compiler's IR. SPIR-V is binary, except on a terminal
        #[arg(long, value_name = "TARGET", value_parser = Emit::parser())]
        emit: Option<Emit>,
    },

    /// Run one WGSL kernel on the default device
    Run(Run),

    #[command(name = START_UP, hide = true)]
    StartUp { side: String, device: String },
}

/// A parser that takes the name of one of `all`, and lists the names in its errors and in `--help`.
pub(crate) fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(move |given| {
        all.iter().copied().find(|&value| name(value) == given).ok_or("no such name")
    })
}
