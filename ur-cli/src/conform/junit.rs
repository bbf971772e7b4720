//! The results of `ur conform` as JUnit XML, which CI services display. A device is a test suite.
//!
//! The types here are the format's elements, and quick-xml writes and escapes them. A field whose name
//! begins with `@` is an attribute.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use super::report::{CaseReport, DeviceReport, Outcome, Report};

#[derive(Serialize)]
struct TestSuites<'a> {
    testsuite: Vec<TestSuite<'a>>,
}

#[derive(Serialize)]
struct TestSuite<'a> {
    #[serde(rename = "@name")]
    name: &'a str,
    #[serde(rename = "@tests")]
    tests: usize,
    #[serde(rename = "@failures")]
    failures: usize,
    #[serde(rename = "@errors")]
    errors: usize,
    #[serde(rename = "@skipped")]
    skipped: usize,
    #[serde(rename = "@time")]
    seconds: String,
    properties: Properties<'a>,
    testcase: Vec<TestCase<'a>>,
}

#[derive(Serialize)]
struct Properties<'a> {
    property: Property<'a>,
}

#[derive(Serialize)]
struct Property<'a> {
    #[serde(rename = "@name")]
    name: &'a str,
    #[serde(rename = "@value")]
    value: &'a str,
}

#[derive(Serialize)]
struct TestCase<'a> {
    #[serde(rename = "@name")]
    name: &'a str,
    #[serde(rename = "@classname")]
    device: &'a str,
    #[serde(rename = "@time")]
    seconds: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Reason<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<Reason<'a>>,
}

#[derive(Serialize)]
struct Reason<'a> {
    #[serde(rename = "@message")]
    first_line: &'a str,
    #[serde(rename = "$text")]
    text: &'a str,
}

pub(super) fn write(report: &Report, path: &Path) -> Result<()> {
    let suites = TestSuites { testsuite: report.devices.iter().map(suite).collect() };
    let elements = quick_xml::se::to_string_with_root("testsuites", &suites)?;
    // A driver may print anything, but XML has no way to write these characters.
    let is_forbidden = |character| matches!(character, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    let elements = elements.replace(is_forbidden, "\u{fffd}");
    fs::write(path, format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{elements}\n"))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn suite(device: &DeviceReport) -> TestSuite<'_> {
    let seconds: f64 = device.cases.iter().map(|case| case.time.as_secs_f64()).sum();
    TestSuite {
        name: &device.id,
        tests: device.cases.len(),
        failures: device.failed,
        errors: 0,
        skipped: device.skipped,
        seconds: format!("{seconds:.3}"),
        properties: Properties { property: Property { name: "device", value: &device.name } },
        testcase: device.cases.iter().map(|case| test_case(&device.id, case)).collect(),
    }
}

fn test_case<'a>(device: &'a str, case: &'a CaseReport) -> TestCase<'a> {
    let reason_of = |outcome| {
        let text = case.reason.as_deref().filter(|_| case.outcome == outcome)?;
        Some(Reason { first_line: text.lines().next().unwrap_or_default(), text })
    };
    TestCase {
        name: &case.name,
        device,
        seconds: format!("{:.3}", case.time.as_secs_f64()),
        failure: reason_of(Outcome::Fail),
        skipped: reason_of(Outcome::Skip),
    }
}
