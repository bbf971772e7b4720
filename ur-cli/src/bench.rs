//! `ur bench`. The crate `ur-bench` measures, and this module shows its progress and prints its report as
//! a table for each benchmark and device.

use std::env;

use anyhow::{Context, Result, ensure};
use unified_runtime::{Device, Selector};
use ur_bench::{Benchmark, Gap, Options, Report, Row};

use crate::arguments::START_UP;
use crate::progress::Progress;
use crate::table::Align::{Left, Right};
use crate::table::table;
use crate::{devices, output};

pub(crate) fn run(
    selector: &Selector,
    names: &[Benchmark],
    quick: bool,
    filter: Vec<String>,
    json: bool,
) -> Result<()> {
    let mut benchmarks = Benchmark::ALL.to_vec();
    benchmarks.retain(|benchmark| names.is_empty() || names.contains(benchmark));
    let program = env::current_exe().context("cannot find this program's own path")?;
    let options = Options::new()
        .quick(quick)
        .filter(filter)
        .start_up_command([program.into(), START_UP.into()]);
    let devices = devices::usable(selector)?;

    let progress = Progress::new();
    let report = ur_bench::run(&benchmarks, &devices, &options, |next| {
        progress.show(format!("{} {}", next.device, next.bench), next.case, next.done, next.total);
    });
    drop(progress);

    let cells = report.rows.len() + report.left_out.len() + report.failed.len();
    ensure!(cells > 0, "no cell has a name that contains the text of --filter");
    output::print(&report, json, |report| text(report, &devices))?;
    let failed = gaps("these cells failed", &report.failed);
    ensure!(failed.is_empty(), "{}", failed.trim_end());
    Ok(())
}

fn text(report: &Report, devices: &[Device]) -> Vec<String> {
    let sections = report.rows.chunk_by(|a, b| (a.bench, &a.device) == (b.bench, &b.device));
    let sections = sections.map(|rows| {
        let Row { bench, device: id, .. } = &rows[0];
        let device = devices.iter().find(|device| device.id().to_string() == *id);
        let device =
            device.map_or("the core, over an adapter that does nothing".into(), Device::to_string);
        format!("{bench} on {device}\n{}", section(rows))
    });
    sections.chain([gaps("Left out", &report.left_out)]).collect()
}

fn section(rows: &[Row]) -> String {
    let mut names = Vec::new();
    for reference in rows.iter().flat_map(|row| &row.references) {
        if !names.contains(&reference.name) {
            names.push(reference.name);
        }
    }
    let usual =
        [("case", Left), ("unit", Left), ("ours", Right), ("driver", Right), ("speedup", Right)];
    let further = names.iter().flat_map(|&name| [(name, Right), ("speedup", Right)]);
    let columns: Vec<_> = usual.into_iter().chain(further).collect();
    let absent = || "-".to_owned();
    let ratio = |speedup: f64| figure(speedup) + "x";
    let rows = rows.iter().map(|row| {
        let usual = [
            row.case.clone(),
            row.unit.to_owned(),
            figure(row.ours),
            row.driver.map_or_else(absent, figure),
            row.speedup.map_or_else(absent, ratio),
        ];
        let further = names.iter().flat_map(|&name| {
            let reference = row.references.iter().find(|reference| reference.name == name);
            reference
                .map(|reference| [figure(reference.figure), ratio(reference.speedup)])
                .unwrap_or_default()
        });
        usual.into_iter().chain(further).collect::<Vec<_>>()
    });
    table(&columns, rows)
}

/// The value with three significant digits, or with all of its digits before the point.
fn figure(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}

/// A paragraph of the cells that have no figure, with their reasons.
fn gaps(title: &str, gaps: &[Gap]) -> String {
    let name = |gap: &Gap| format!("{} {} on {}", gap.bench, gap.case, gap.device);
    output::reasons(title, gaps.iter().map(|gap| (name(gap), &*gap.reason)))
}
