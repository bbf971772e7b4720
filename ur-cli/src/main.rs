//! The `ur` program: lists devices, runs the conformance suite on them, and benchmarks them.
//!
//! Each subcommand has a module, whose findings `output` prints as text or as JSON.

mod arguments;
mod bench;
mod conform;
mod devices;
mod output;
mod progress;
mod table;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use unified_runtime::{Error, ErrorKind, Selector};

use crate::arguments::{Arguments, Command};

fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse()) else { return ExitCode::SUCCESS };
    // `eprintln` would panic if standard error is closed.
    let _ = writeln!(io::stderr(), "error: {error:#}");
    // The runtime gives this kind to a selector or an environment variable that makes no sense.
    let misused = error.downcast_ref().map(Error::kind) == Some(ErrorKind::InvalidValue);
    ExitCode::from(if misused { 2 } else { 1 })
}

fn run(Arguments { backend, json, command }: Arguments) -> Result<()> {
    let selector = || backend.clone().map_or_else(Selector::from_env, Ok);
    match command {
        Command::Devices => devices::run(&selector()?, json),
        Command::Conform { filter } => conform::run(&selector()?, filter.as_deref(), json),
        Command::Bench { names, quick } => bench::run(&selector()?, &names, quick, json),
        Command::StartUp { side, device } => {
            output::write(&format!("{}\n", ur_bench::start_up(&side, &device)?))
        }
    }
}
