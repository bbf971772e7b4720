//! `ur conform`, which runs the conformance suite on each selected device.
//!
//! This process loads no driver. It starts itself again as a worker, which does, so the report is
//! complete whatever a driver does.

mod junit;
mod report;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use unified_runtime::Selector;
use ur_tests::process::{self, Discovery, Options, Runner, Target};
use ur_tests::{Case, Verdict};

pub(crate) use self::report::Outcome;
use self::report::{CaseReport, DeviceReport, Report};
use crate::output;
use crate::progress::Progress;

/// The name under which a failure to load a driver or to open a device is reported.
const OPEN_CASE: &str = "driver/open";
/// The name under which a crash or a hang at the process's exit is reported.
const EXIT_CASE: &str = "driver/exit";

#[derive(clap::Args)]
pub(crate) struct Conform {
    /// Run only the cases whose names contain TEXT
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,

    /// Print the names of the cases, and run none
    #[arg(long)]
    list: bool,

    /// Also write the results to FILE as JUnit XML, a test suite for each device
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Fail a case that takes longer, and go on with the next [default: 300]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// Run each case N times. It fails if any run does
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,

    /// Copy all that drivers print to standard error. Otherwise it is shown only for a failed case
    #[arg(long)]
    show_output: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("it must be a positive number of seconds")
}

/// The `main` of the worker. It loads one backend at a time, so that a crash is put down to the
/// right one.
pub(crate) fn serve(mut selector: Selector) -> ExitCode {
    process::serve(|loading| {
        for backend in selector.backends() {
            if loading.begin(backend) {
                backend.parse::<Selector>()?.select()?;
            } else {
                selector = selector.without(backend)?;
            }
        }
        selector.devices()
    })
}

pub(crate) fn run(arguments: &Conform, json: bool) -> Result<()> {
    let cases = matching(arguments.filter.as_deref().unwrap_or_default())?;
    if arguments.list {
        return list(&cases, json);
    }
    let mut options = Options { show_output: arguments.show_output, ..Options::default() };
    options.time_limit = arguments.timeout.unwrap_or(options.time_limit);
    let mut run = Run {
        arguments,
        json,
        runner: Runner::new(options)?,
        progress: Progress::new(),
        report: Report::default(),
        output_error: None,
    };
    run.all_devices(&cases)?;
    let Run { report, progress, output_error, .. } = run;
    drop(progress);

    if json {
        output::print(&report, json, |_| Vec::new())?;
    }
    if let Some(error) = output_error {
        return Err(error);
    }
    let failing = report.devices.iter().filter(|device| device.failed > 0);
    let failing: Vec<_> =
        failing.map(|device| format!("{} on {}", device.failed, device.id)).collect();
    ensure!(failing.is_empty(), "cases failed: {}", failing.join(", "));
    ensure!(
        report.devices.iter().any(|device| device.passed > 0),
        "no case ran: every one was skipped"
    );
    Ok(())
}

fn matching(filter: &str) -> Result<Vec<Case>> {
    let (cases, others): (Vec<_>, Vec<_>) =
        ur_tests::cases().into_iter().partition(|case| case.name().contains(filter));
    if cases.is_empty() {
        let groups = report::groups(others.iter().map(Case::name)).join(", ");
        bail!("no case has {filter:?} in its name; each name begins with one of {groups}");
    }
    Ok(cases)
}

fn list(cases: &[Case], json: bool) -> Result<()> {
    let names: Vec<_> = cases.iter().map(Case::name).collect();
    output::print(&serde_json::json!({ "cases": names }), json, |_| vec![names.join("\n") + "\n"])
}

/// One run of the suite.
struct Run<'a> {
    arguments: &'a Conform,
    json: bool,
    runner: Runner,
    progress: Progress,
    report: Report,
    /// The first failure to write a result. The run goes on, as its other outputs may still work.
    output_error: Option<anyhow::Error>,
}

impl Run<'_> {
    fn all_devices(&mut self, cases: &[Case]) -> Result<()> {
        self.progress.show("starting".into(), "loading the drivers", 0, cases.len());
        let Discovery { devices, failures } = self.runner.discover(&mut || self.progress.tick())?;
        // A file that cannot be written is better known before the cases than after them.
        self.write_junit()?;

        let mut reports: Vec<_> = devices.iter().map(DeviceReport::new).collect();
        for failure in failures {
            let case = CaseReport::new(OPEN_CASE, failure.outcome);
            if let Some(report) = reports.iter_mut().find(|report| report.id == failure.target.id) {
                report.add(case);
            } else {
                let mut report = DeviceReport::new(&failure.target);
                report.add(case);
                self.publish(report);
            }
        }
        for (device, mut report) in devices.iter().zip(reports) {
            for (done, case) in cases.iter().enumerate() {
                let task = match report.failed {
                    0 => device.id.clone(),
                    failed => format!("{} ({failed} failed)", device.id),
                };
                self.progress.show(task, case.name(), done, cases.len());
                report.add(self.one_case(device, case));
            }
            if Some(device) == devices.last() {
                self.progress.show(device.id.clone(), EXIT_CASE, cases.len(), cases.len());
                let exit = self.runner.finish(&mut || self.progress.tick());
                if exit.verdict != Verdict::Pass {
                    report.add(CaseReport::new(EXIT_CASE, exit));
                }
            } else if self.json {
                // The document comes only at the end.
                self.progress.suspend(|| output::remark(report.summary()));
            }
            self.publish(report);
        }
        Ok(())
    }

    /// Runs a case as often as asked, or until it fails or is skipped.
    fn one_case(&mut self, device: &Target, case: &Case) -> CaseReport {
        let runs = self.arguments.repeat.get();
        let mut total = process::Outcome { verdict: Verdict::Pass, time: Duration::ZERO };
        for number in 1..=runs {
            let outcome = self.runner.run(&device.id, case.name(), &mut || self.progress.tick());
            total.time += outcome.time;
            total.verdict = match outcome.verdict {
                Verdict::Pass => continue,
                Verdict::Fail(reason) if runs > 1 => {
                    Verdict::Fail(format!("run {number} of {runs}: {reason}"))
                }
                verdict => verdict,
            };
            break;
        }
        CaseReport::new(case.name(), total)
    }

    /// Adds a finished device to the report, and to the outputs that can take it at once.
    fn publish(&mut self, device: DeviceReport) {
        let separator = if self.report.devices.is_empty() { "" } else { "\n" };
        let text = if self.json { String::new() } else { format!("{separator}{}", device.text()) };
        self.report.devices.push(device);
        let printed = self.progress.suspend(|| output::write(text));
        if let Err(error) = printed.and(self.write_junit()) {
            self.output_error.get_or_insert(error);
        }
    }

    fn write_junit(&self) -> Result<()> {
        self.arguments.junit.as_ref().map_or(Ok(()), |path| junit::write(&self.report, path))
    }
}
