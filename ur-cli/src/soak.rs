//! `ur soak`.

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
struct Findings {
    loads: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    device: String,
    load: &'static str,
    rounds: u64,
    /// That of the last round.
    seed: u64,
    growth_bytes: u64,
    outcome: Outcome,
    reason: Option<String>,
}

pub(crate) fn run(selector: &Selector, soak: &Soak, json: bool) -> Result<()> {
    let loads = if soak.loads.is_empty() { Load::ALL } else { &soak.loads };
    let devices = devices::usable(selector)?;
    let (mut plan, mut findings) = (Vec::new(), Vec::new());
    for (device, &load) in devices.iter().flat_map(|it| loads.iter().map(move |load| (it, load))) {
        plan.push((Subject::new(device, &devices), load));
        findings.push(Finding {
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
        for (done, ((subject, load), finding)) in plan.iter().zip(&mut findings).enumerate() {
            progress.show(
                format!("round {} on {}", round + 1, finding.device),
                load.name(),
                done,
                plan.len(),
            );
            (finding.rounds, finding.seed) = (round + 1, soak.seed.wrapping_add(round));
            let endurance = load.run(subject, finding.seed);
            finding.growth_bytes = finding.growth_bytes.max(endurance.growth_bytes);
            (finding.outcome, finding.reason) = Outcome::of(endurance.verdict);
        }
        let has_failed = findings.iter().any(|it| it.outcome == Outcome::Fail);
        if has_failed || start.elapsed() >= Duration::from_secs(soak.seconds) {
            break;
        }
    }
    drop(progress);

    let findings = Findings { loads: findings };
    output::print(&findings, json, text)?;
    match findings.loads.iter().find(|it| it.outcome == Outcome::Fail) {
        Some(Finding { device, load, seed, .. }) => {
            bail!("{load} failed on {device} with --seed {seed}")
        }
        None => Ok(()),
    }
}

fn text(findings: &Findings) -> Vec<String> {
    let columns = [("device", Left), ("load", Left), ("rounds", Right), ("most growth", Right)];
    let rows = findings.loads.iter().map(|it| {
        let growth = format!("{:.1} MiB", it.growth_bytes as f64 / f64::from(1 << 20));
        [it.device.clone(), it.load.into(), it.rounds.to_string(), growth]
    });
    let list = |title, outcome| {
        let loads = findings.loads.iter().filter(|it| it.outcome == outcome);
        let named = |it: &Finding| format!("{} on {}", it.load, it.device);
        output::reasons(
            title,
            loads.map(|it| (named(it), it.reason.as_deref().unwrap_or_default())),
        )
    };
    vec![table(&columns, rows), list("Skipped", Outcome::Skip), list("Failed", Outcome::Fail)]
}
