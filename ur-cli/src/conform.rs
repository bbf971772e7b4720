//! `ur conform`.

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use unified_runtime::{Device, Selector};
use ur_tests::{Case, Subject, Verdict};

use crate::progress::Bar;
use crate::table::Align::{Left, Right};
use crate::table::table;
use crate::{devices, output};

#[derive(Serialize)]
struct Findings {
    devices: Vec<Tally>,
}

#[derive(Serialize)]
struct Tally {
    id: String,
    name: String,
    passed: usize,
    failed: usize,
    skipped: usize,
    cases: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    name: String,
    outcome: Outcome,
    reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Pass,
    Fail,
    Skip,
}

impl Outcome {
    /// With its reason.
    pub(crate) fn of(verdict: Verdict) -> (Self, Option<String>) {
        match verdict {
            Verdict::Pass => (Self::Pass, None),
            Verdict::Skip(reason) => (Self::Skip, Some(reason)),
            Verdict::Fail(reason) => (Self::Fail, Some(reason)),
            other => (Self::Fail, Some(format!("{other:?}"))),
        }
    }
}

pub(crate) fn run(selector: &Selector, filter: Option<&str>, json: bool) -> Result<()> {
    let cases = matching(filter.unwrap_or_default())?;
    let devices = devices::usable(selector)?;
    let bar = Bar::new();
    let tallies = devices.iter().map(|device| tally(device, &devices, &cases, &bar));
    let findings = Findings { devices: tallies.collect() };
    drop(bar);

    output::print(&findings, json, |findings| findings.devices.iter().flat_map(text).collect())?;
    let failing = findings.devices.iter().filter(|tally| tally.failed > 0);
    let failing: Vec<_> =
        failing.map(|tally| format!("{} on {}", tally.failed, tally.id)).collect();
    ensure!(failing.is_empty(), "cases failed: {}", failing.join(", "));
    Ok(())
}

fn matching(filter: &str) -> Result<Vec<Case>> {
    let (cases, others): (Vec<_>, Vec<_>) =
        ur_tests::cases().into_iter().partition(|case| case.name().contains(filter));
    if cases.is_empty() {
        let groups = groups(others.iter().map(Case::name)).join(", ");
        bail!("no case has {filter:?} in its name; each name begins with one of {groups}");
    }
    Ok(cases)
}

/// The groups, such as `fill/`, in the order of their first cases.
fn groups<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut groups = Vec::new();
    for group in names.filter_map(|name| name.split_inclusive('/').next()) {
        if !groups.contains(&group) {
            groups.push(group);
        }
    }
    groups
}

fn tally(device: &Device, selected: &[Device], cases: &[Case], bar: &Bar) -> Tally {
    let (id, subject) = (device.id().to_string(), Subject::new(device, selected));
    let findings = cases.iter().enumerate().map(|(done, case)| {
        bar.show(id.clone(), case.name(), done, cases.len());
        let (outcome, reason) = Outcome::of(case.run(&subject));
        Finding { name: case.name().to_owned(), outcome, reason }
    });
    let cases: Vec<_> = findings.collect();
    let [passed, failed, skipped] = counts(&cases, "");
    Tally { id, name: device.info().name.clone(), passed, failed, skipped, cases }
}

fn counts(cases: &[Finding], group: &str) -> [usize; 3] {
    [Outcome::Pass, Outcome::Fail, Outcome::Skip].map(|outcome| {
        cases.iter().filter(|case| case.outcome == outcome && case.name.starts_with(group)).count()
    })
}

fn text(tally: &Tally) -> [String; 3] {
    let groups = groups(tally.cases.iter().map(|case| &*case.name));
    let rows = groups.into_iter().map(|group| (group.trim_end_matches('/'), group));
    let rows = rows.chain([("total", "")]).map(|(label, group)| {
        let [passed, failed, skipped] = counts(&tally.cases, group).map(|count| count.to_string());
        [label.to_owned(), passed, failed, skipped]
    });
    let columns = [("group", Left), ("passed", Right), ("failed", Right), ("skipped", Right)];
    let list = |title, outcome| {
        let cases = tally.cases.iter().filter(|case| case.outcome == outcome);
        let cases =
            cases.map(|case| (case.name.clone(), case.reason.as_deref().unwrap_or_default()));
        output::reasons(&format!("{title} on {}", tally.id), cases)
    };
    [
        format!("{} ({})\n{}", tally.id, tally.name, table(&columns, rows)),
        list("Skipped", Outcome::Skip),
        list("Failed", Outcome::Fail),
    ]
}
