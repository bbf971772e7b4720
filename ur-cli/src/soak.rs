//! `ur soak`, which runs the loads of `ur-tests` on each selected device. It works in rounds, each
//! with a new seed, and stops after the first round in which a load fails.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Serialize;
use unified_runtime::Selector;
use ur_tests::{Load, Subject};

use crate::arguments::one_of;
use crate::conform::Outcome;
use crate::progress::Progress;
use crate::table::Align::{Left, Right};
use crate::table::table;
use crate::{devices, output};

#[derive(clap::Args)]
pub(crate) struct Soak {
    /// The loads to run [default: all]
    #[arg(value_name = "LOAD", value_parser = one_of(Load::ALL, Load::name))]
    loads: Vec<Load>,

    /// Begin new rounds for this long. There is always one
    #[arg(long, value_name = "N", default_value_t = 0)]
    seconds: u64,

    /// The seed of the first round; each later one has the next
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

#[derive(Serialize)]
struct Report {
    loads: Vec<LoadReport>,
}

#[derive(Serialize)]
struct LoadReport {
    device: String,
    load: &'static str,
    rounds: u64,
    /// The seed of the last round.
    seed: u64,
    growth_bytes: u64,
    outcome: Outcome,
    reason: Option<String>,
}

pub(crate) fn run(selector: &Selector, soak: &Soak, json: bool) -> Result<()> {
    let loads = if soak.loads.is_empty() { Load::ALL } else { &soak.loads };
    let devices = devices::usable(selector)?;
    let (mut plan, mut entries) = (Vec::new(), Vec::new());
    let pairs = devices.iter().flat_map(|device| loads.iter().map(move |load| (device, load)));
    for (device, &load) in pairs {
        plan.push((Subject::new(device, &devices), load));
        entries.push(LoadReport {
            device: device.id().to_string(),
            load: load.name(),
            rounds: 0,
            seed: soak.seed,
            growth_bytes: 0,
            outcome: Outcome::Pass,
            reason: None,
        });
    }

    let (progress, start) = (Progress::new(), Instant::now());
    for round in 0.. {
        for (done, ((subject, load), entry)) in plan.iter().zip(&mut entries).enumerate() {
            progress.show(
                format!("round {} on {}", round + 1, entry.device),
                load.name(),
                done,
                plan.len(),
            );
            (entry.rounds, entry.seed) = (round + 1, soak.seed.wrapping_add(round));
            let result = load.run(subject, entry.seed);
            entry.growth_bytes = entry.growth_bytes.max(result.growth_bytes);
            (entry.outcome, entry.reason) = Outcome::of(result.verdict);
        }
        let has_failed = entries.iter().any(|entry| entry.outcome == Outcome::Fail);
        if has_failed || start.elapsed() >= Duration::from_secs(soak.seconds) {
            break;
        }
    }
    drop(progress);

    let report = Report { loads: entries };
    output::print(&report, json, text)?;
    match report.loads.iter().find(|entry| entry.outcome == Outcome::Fail) {
        Some(LoadReport { device, load, seed, .. }) => {
            bail!("{load} failed on {device} with --seed {seed}")
        }
        None => Ok(()),
    }
}

fn text(report: &Report) -> Vec<String> {
    let columns = [("device", Left), ("load", Left), ("rounds", Right), ("peak growth", Right)];
    let rows = report.loads.iter().map(|entry| {
        let growth = format!("{:.1} MiB", entry.growth_bytes as f64 / f64::from(1 << 20));
        [entry.device.clone(), entry.load.into(), entry.rounds.to_string(), growth]
    });
    let list = |title, outcome| {
        let loads = report.loads.iter().filter(|entry| entry.outcome == outcome);
        let named = |entry: &LoadReport| format!("{} on {}", entry.load, entry.device);
        output::reasons(
            title,
            loads.map(|entry| (named(entry), entry.reason.as_deref().unwrap_or_default())),
        )
    };
    vec![table(&columns, rows), list("Skipped", Outcome::Skip), list("Failed", Outcome::Fail)]
}
