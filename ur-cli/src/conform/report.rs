//! The results of `ur conform`. These types are its JSON document, and they make its text.

use std::time::Duration;

use serde::Serialize;
use ur_tests::Verdict;
use ur_tests::process::{self, Target};

use crate::output;
use crate::table::Align::{Left, Right};
use crate::table::table;

#[derive(Default, Serialize)]
pub(super) struct Report {
    pub(super) devices: Vec<DeviceReport>,
}

/// The results on one device, or of a backend whose driver did not load.
#[derive(Serialize)]
pub(super) struct DeviceReport {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) passed: usize,
    pub(super) failed: usize,
    pub(super) skipped: usize,
    pub(super) cases: Vec<CaseReport>,
}

#[derive(Serialize)]
pub(super) struct CaseReport {
    pub(super) name: String,
    pub(super) outcome: Outcome,
    pub(super) reason: Option<String>,
    /// The time of all its runs. Only JUnit has it, so the JSON of two sound runs is the same.
    #[serde(skip)]
    pub(super) time: Duration,
}

/// How a case or a load ended, as JSON names it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Pass,
    Fail,
    Skip,
}

impl Outcome {
    /// Splits a verdict into its outcome and its reason.
    pub(crate) fn of(verdict: Verdict) -> (Self, Option<String>) {
        match verdict {
            Verdict::Pass => (Self::Pass, None),
            Verdict::Skip(reason) => (Self::Skip, Some(reason)),
            Verdict::Fail(reason) => (Self::Fail, Some(reason)),
            other => (Self::Fail, Some(format!("{other:?}"))),
        }
    }
}

impl CaseReport {
    pub(super) fn new(name: &str, result: process::Outcome) -> Self {
        let (outcome, reason) = Outcome::of(result.verdict);
        Self { name: name.to_owned(), outcome, reason, time: result.time }
    }
}

impl DeviceReport {
    pub(super) fn new(target: &Target) -> Self {
        let Target { id, name } = target.clone();
        Self { id, name, passed: 0, failed: 0, skipped: 0, cases: Vec::new() }
    }

    pub(super) fn add(&mut self, case: CaseReport) {
        match case.outcome {
            Outcome::Pass => self.passed += 1,
            Outcome::Fail => self.failed += 1,
            Outcome::Skip => self.skipped += 1,
        }
        self.cases.push(case);
    }

    /// The counts, in one line.
    pub(super) fn summary(&self) -> String {
        let Self { id, passed, failed, skipped, .. } = self;
        format!("{id}: {passed} passed, {failed} failed, {skipped} skipped")
    }

    /// A table of the counts in each group, then the reason of each skip and failure.
    pub(super) fn text(&self) -> String {
        let groups = groups(self.cases.iter().map(|case| &*case.name));
        let rows = groups.into_iter().map(|group| (group.trim_end_matches('/'), group));
        let rows = rows.chain([("total", "")]).map(|(label, prefix)| {
            let count = |outcome| {
                self.cases_with(outcome).filter(|case| case.name.starts_with(prefix)).count()
            };
            let [passed, failed, skipped] = [Outcome::Pass, Outcome::Fail, Outcome::Skip]
                .map(|outcome| count(outcome).to_string());
            [label.to_owned(), passed, failed, skipped]
        });
        let columns = [("group", Left), ("passed", Right), ("failed", Right), ("skipped", Right)];
        let list = |title, outcome| {
            let reasons = self
                .cases_with(outcome)
                .map(|case| (case.name.clone(), case.reason.as_deref().unwrap_or_default()));
            output::reasons(&format!("{title} on {}", self.id), reasons)
        };
        output::join_paragraphs(vec![
            format!("{} ({})\n{}", self.id, self.name, table(&columns, rows)),
            list("Skipped", Outcome::Skip),
            list("Failed", Outcome::Fail),
        ])
    }

    fn cases_with(&self, outcome: Outcome) -> impl Iterator<Item = &CaseReport> {
        self.cases.iter().filter(move |case| case.outcome == outcome)
    }
}

/// The groups of these cases, such as `fill/`, in the order in which they first appear.
pub(super) fn groups<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut groups = Vec::new();
    for group in names.filter_map(|name| name.split_inclusive('/').next()) {
        if !groups.contains(&group) {
            groups.push(group);
        }
    }
    groups
}
