//! The benchmarks of `ur bench`, with wgpu as a further side in the same batches. It prints the same
//! JSON, with the devices added. `scripts/targets` runs it.

mod adapter;
mod peer;

use std::env;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use serde_json::json;
use ur_bench::{Benchmark, Options};

/// Runs benchmarks on the devices that UR_BACKEND selects, beside their drivers and wgpu.
#[derive(Parser)]
struct Arguments {
    /// The benchmarks to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(Benchmark::ALL.iter().map(|benchmark| benchmark.name())))]
    names: Vec<String>,
    /// Fewer and shorter batches
    #[arg(long)]
    quick: bool,
    /// Only the cells whose name contains one of these texts
    #[arg(long, value_delimiter = ',')]
    filter: Vec<String>,
    #[arg(long, hide = true, num_args = 2)]
    start_up: Vec<String>,
}

fn main() -> Result<()> {
    let Arguments { names, quick, filter, start_up } = Arguments::parse();
    if let [side, device] = &start_up[..] {
        println!("{}", ur_bench::start_up(side, device)?);
        return Ok(());
    }
    let mut benchmarks = Benchmark::ALL.to_vec();
    benchmarks
        .retain(|benchmark| names.is_empty() || names.iter().any(|name| name == benchmark.name()));
    let this_program = [env::current_exe()?.into(), "--start-up".into()];
    let options =
        Options::new().quick(quick).filter(filter).start_up_command(this_program).peer(peer::open);
    let devices = unified_runtime::devices()?;
    let report = ur_bench::run(&benchmarks, &devices, &options, |next| {
        if next.done == 0 {
            eprintln!("{} on {}", next.bench, next.device);
        }
    });

    let mut document = serde_json::to_value(&report)?;
    document["devices"] = (devices.iter().map(|device| (device.id(), device.info())))
        .map(|(id, info)| {
            let kind = info.kind.to_string();
            json!({"id": id.to_string(), "name": info.name, "driver": info.driver, "kind": kind})
        })
        .collect();
    println!("{document:#}");
    ensure!(report.failed.is_empty(), "these cells failed: {:#?}", report.failed);
    Ok(())
}
