//! The `ur` program: lists devices, runs the conformance suite and benchmarks on them, and checks and
//! runs WGSL kernels.
//!
//! Each subcommand has a module, whose results `output` prints as text or as JSON.

mod arguments;
mod bench;
mod check;
mod conform;
mod devices;
mod number;
mod output;
mod progress;
mod run;
mod soak;
mod source;
mod table;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use unified_runtime::{Error, ErrorKind, Selector};

use crate::arguments::{Arguments, Command};

fn main() -> ExitCode {
    let error = match run(Arguments::parse()) {
        Ok(status) => return status,
        Err(error) => error,
    };
    output::remark(format_args!("error: {error:#}"));
    // The runtime gives this kind to a selector or an environment variable that makes no sense.
    let misused = error.downcast_ref().map(Error::kind) == Some(ErrorKind::InvalidValue);
    ExitCode::from(if misused { 2 } else { 1 })
}

/// An error after which the program exits with 2.
fn misuse(message: String) -> anyhow::Error {
    Error::new(ErrorKind::InvalidValue, message).into()
}

/// Runs the subcommand. Only a worker of `ur conform` has a status of its own.
fn run(Arguments { backend, json, command }: Arguments) -> Result<ExitCode> {
    if matches!(command, Command::Conform(_) | Command::Soak(_) | Command::Bench { .. }) {
        // These are to test and time the compiler, and their kernels would crowd out the user's.
        // SAFETY: the program has started no other thread yet.
        unsafe { std::env::set_var("UR_CACHE_DIR", "off") };
    }
    let selector = || backend.clone().map_or_else(Selector::from_env, Ok);
    let outcome = match command {
        Command::Devices => devices::run(&selector()?, json),
        Command::Conform(_) if ur_tests::process::is_worker() => {
            return Ok(conform::serve(selector()?));
        }
        Command::Conform(arguments) => {
            // Only the worker uses the selector, but a malformed one is this process's to report.
            selector()?;
            conform::run(&arguments, json)
        }
        Command::Soak(arguments) => soak::run(&selector()?, &arguments, json),
        Command::Bench { names, quick, filter } => {
            bench::run(&selector()?, &names, quick, filter, json)
        }
        Command::Check { source, emit } => check::run(&source, emit, json),
        Command::Run(arguments) => run::run(&selector()?, &arguments, json),
        Command::StartUp { side, device } => {
            output::write(format!("{}\n", ur_bench::start_up(&side, &device)?))
        }
    };
    outcome.map(|()| ExitCode::SUCCESS)
}
