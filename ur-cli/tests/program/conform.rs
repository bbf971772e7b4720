//! `ur conform` and its options, also beside a driver that crashes, exits, hangs and prints. That
//! driver is `faulty_driver.c`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::TempDir;

use crate::{Run, command, run, ur};

/// Selects `copy_rect/whole_2d` and `copy_rect/whole_3d`, which take no time.
const TWO_CASES: &str = "--filter copy_rect/whole_";

/// A folder with the faulty driver in it.
struct FaultyDriver(TempDir);

impl FaultyDriver {
    fn new() -> Self {
        let driver = Self(tempfile::tempdir().unwrap());
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/program/faulty_driver.c");
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-Wall", "-Werror", source, "-o"]);
        assert!(compiler.arg(driver.file("libOpenCL.so.1")).status().unwrap().success());
        driver
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `ur` with these arguments, in the driver's folder. The C source explains `fault` and `moment`.
    fn command(&self, fault: &str, moment: &str, arguments: &str) -> Command {
        fs::write(self.file("counter"), "").unwrap();
        let mut command = command(arguments);
        command.current_dir(self.0.path()).env("FAULT_COUNTER", self.file("counter"));
        command.env("FAULT", fault).env("FAULT_AT", moment);
        if moment == "load" {
            command.env("LD_LIBRARY_PATH", self.0.path());
        } else {
            command.env("LD_PRELOAD", self.file("libOpenCL.so.1")).env("UR_BACKEND", "host");
        }
        command
    }

    fn conform(&self, fault: &str, moment: &str, options: &str) -> Run {
        run(&mut self.command(fault, moment, &format!("conform --json {TWO_CASES} {options}")))
    }

    fn case_runs(&self) -> u64 {
        fs::metadata(self.file("counter")).unwrap().len()
    }
}

/// Each case of the report as `device case outcome`, and the reasons joined together.
fn results(run: &Run) -> (Vec<String>, String) {
    let (mut lines, mut reasons) = (Vec::new(), String::new());
    for device in run.json()["devices"].as_array().unwrap() {
        for case in device["cases"].as_array().unwrap() {
            let words = [&device["id"], &case["name"], &case["outcome"]];
            lines.push(words.map(|word| word.as_str().unwrap()).join(" "));
            reasons += case["reason"].as_str().unwrap_or_default();
        }
    }
    (lines, reasons)
}

const FIRST_FAILS: [&str; 2] = ["host:0 copy_rect/whole_2d fail", "host:0 copy_rect/whole_3d pass"];
const BOTH_PASS: [&str; 2] = ["host:0 copy_rect/whole_2d pass", "host:0 copy_rect/whole_3d pass"];

#[test]
fn each_case_is_reported_on_each_device() {
    let run = ur(&[("UR_HOST_DEVICES", "2")], "conform --json --filter 3d_with_offsets");
    assert_eq!((run.status, &*run.stderr), (0, "host:0: 1 passed, 0 failed, 0 skipped\n"));
    assert_eq!(run.column("devices", "id"), ["host:0", "host:1"]);
    let case = json!([{"name": "copy_rect/3d_with_offsets", "outcome": "pass", "reason": null}]);
    assert_eq!(run.column("devices", "cases"), [case.clone(), case]);
    for (field, count) in [("passed", 1), ("failed", 0), ("skipped", 0)] {
        assert_eq!(run.column("devices", field), [count; 2]);
    }
}

#[test]
fn a_filter_that_matches_nothing_is_no_success() {
    let run = ur(&[], "conform --filter no-such-case");
    assert_eq!(run.status, 1);
    assert!(run.stderr.contains("copy_rect/"), "{}", run.stderr);
}

#[test]
fn a_run_in_which_every_case_is_skipped_is_no_success() {
    let run = ur(&[], "conform --json --filter a_native_event_can_be_adopted");
    assert_eq!((run.status, run.column("devices", "skipped")), (1, vec![json!(1)]));
    assert!(run.stderr.contains("every one was skipped"), "{}", run.stderr);
}

#[test]
fn the_list_of_cases_needs_no_device() {
    let run = ur(&[("UR_BACKEND", "cuda")], &format!("conform --list {TWO_CASES}"));
    assert_eq!((run.status, &*run.stdout), (0, "copy_rect/whole_2d\ncopy_rect/whole_3d\n"));
    let listed = ur(&[], "conform --list --json").json();
    assert_eq!(listed["cases"].as_array().unwrap().len(), ur_tests::cases().len());
}

#[test]
fn a_crash_a_kill_or_an_exit_costs_one_case() {
    let driver = FaultyDriver::new();
    for (fault, cause) in [("crash", "SIGSEGV"), ("kill", "SIGKILL"), ("exit", "exit status: 0")] {
        let run = driver.conform(fault, "1", "");
        let (lines, reason) = results(&run);
        assert_eq!(lines, FIRST_FAILS, "{fault}");
        assert!(run.status == 1 && reason.contains(cause), "{reason}");
    }
}

#[test]
fn a_hang_costs_one_case_and_progress_is_shown_meanwhile() {
    let arguments = format!("conform --json {TWO_CASES} --timeout 12");
    let output = FaultyDriver::new().command("hang", "1", &arguments).output().unwrap();
    let progress = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(progress.contains(" s] host:0 0/2 copy_rect/whole_2d\n"), "{progress}");
    let (lines, reason) = results(&Run::from(output));
    assert_eq!(lines, FIRST_FAILS);
    assert!(reason.contains("timed out after 12s"), "{reason}");
}

#[test]
fn a_drivers_output_is_shown_only_beside_the_case_that_failed() {
    let driver = FaultyDriver::new();
    let sound = driver.conform("crash", "never", "");
    assert_eq!(results(&sound).0, BOTH_PASS);
    assert!(sound.status == 0 && sound.stderr.is_empty() && !sound.stdout.contains("chatter"));

    let (_, reason) = results(&driver.conform("crash", "2", ""));
    assert!(reason.contains("chatter in run 2") && reason.contains("last words"), "{reason}");
    assert!(!reason.contains("chatter in run 1") && reason.len() < 10_000, "{reason}");

    let shown = driver.conform("crash", "never", "--show-output");
    assert_eq!((shown.status, shown.stderr.matches("chatter in run 1,").count()), (0, 3000));
}

#[test]
fn a_driver_that_fails_while_it_loads_is_reported_and_the_others_are_tested() {
    let driver = FaultyDriver::new();
    for (fault, cause) in [("crash", "SIGSEGV"), ("hang", "timed out")] {
        let run = driver.conform(fault, "load", "--timeout 20");
        let (lines, reason) = results(&run);
        assert_eq!(lines, ["opencl driver/open fail", BOTH_PASS[0], BOTH_PASS[1]]);
        assert!(run.status == 1 && reason.contains(cause), "{reason}");
    }
    let alone = driver.conform("exit", "load", "--backend opencl");
    assert_eq!((alone.status, results(&alone).0), (1, vec!["opencl driver/open fail".to_owned()]));
}

#[test]
fn a_crash_at_exit_is_a_failure() {
    let run = FaultyDriver::new().conform("crash", "exit", "");
    let (lines, reason) = results(&run);
    assert_eq!(lines, [BOTH_PASS[0], BOTH_PASS[1], "host:0 driver/exit fail"]);
    assert!(run.status == 1 && reason.contains("SIGSEGV"), "{reason}");
}

#[test]
fn a_repeated_case_fails_if_any_run_does() {
    let driver = FaultyDriver::new();
    assert_eq!(results(&driver.conform("crash", "never", "--repeat 4")).0, BOTH_PASS);
    assert_eq!(driver.case_runs(), 8);
    let (lines, reason) = results(&driver.conform("crash", "3", "--repeat 4"));
    assert_eq!(lines, FIRST_FAILS);
    assert!(reason.starts_with("run 3 of 4: "), "{reason}");
}

#[test]
fn junit_has_a_suite_for_each_device_and_keeps_odd_text_as_text() {
    let driver = FaultyDriver::new();
    let mut command = driver.command("crash", "1", &format!("conform {TWO_CASES} --junit r.xml"));
    assert_eq!(run(command.env("UR_HOST_DEVICES", "2")).status, 1);
    let xml = fs::read_to_string(driver.file("r.xml")).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let elements = |name| document.descendants().filter(move |node| node.has_tag_name(name));
    let suites: Vec<_> = elements("testsuite")
        .map(|suite| ["name", "tests", "failures"].map(|name| suite.attribute(name).unwrap()))
        .collect();
    assert_eq!(suites, [["host:0", "2", "1"], ["host:1", "2", "0"]]);
    assert_eq!(["testcase", "failure"].map(|name| elements(name).count()), [4, 1]);
    let text = elements("failure").next().unwrap().text().unwrap();
    assert!(text.contains("last words <&\"]]> ") && text.contains("café"), "{text:?}");
}

#[test]
fn a_junit_file_that_cannot_be_written_is_an_error_before_any_case_runs() {
    let driver = FaultyDriver::new();
    let run = driver.conform("crash", "never", "--junit missing/r.xml");
    assert_eq!((run.status, driver.case_runs()), (1, 0));
    assert!(run.stderr.contains("missing/r.xml"), "{}", run.stderr);
}

#[test]
fn a_devices_result_is_printed_before_the_next_device_has_finished() {
    let driver = FaultyDriver::new();
    let mut command = driver.command("hang", "3", &format!("conform {TWO_CASES}"));
    let mut parent = command.env("UR_HOST_DEVICES", "2").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(parent.stdout.take().unwrap()).lines().map(Result::unwrap);
    let total = lines.find(|line| line.starts_with("total"));
    let is_running = parent.try_wait().unwrap().is_none();
    parent.kill().unwrap();
    parent.wait().unwrap();
    assert_eq!(total.unwrap().split_whitespace().collect::<Vec<_>>(), ["total", "2", "0", "0"]);
    assert!(is_running);
}

#[test]
fn a_stuck_child_ends_with_its_parent() {
    let driver = FaultyDriver::new();
    for (fault, moment) in [("hang", "1"), ("stop", "1"), ("hang", "load")] {
        let mut command = driver.command(fault, moment, "conform --show-output --filter whole_2d");
        let mut parent = command.stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(parent.stderr.take().unwrap()).lines().map(Result::unwrap);
        let stuck =
            lines.filter_map(|line| Some(line.strip_suffix(" is stuck")?.to_owned())).next();
        parent.kill().unwrap();
        parent.wait().unwrap();

        // A process that has ended has no program, even before anybody has waited for it.
        let program = format!("/proc/{}/exe", stuck.unwrap().strip_prefix("process ").unwrap());
        let deadline = Instant::now() + Duration::from_secs(120);
        while fs::read_link(&program).is_ok() {
            assert!(
                Instant::now() < deadline,
                "{program} is still there after {fault} at {moment}"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

#[test]
fn a_search_for_gpus_loads_opencl_only_where_there_may_be_one_or_it_is_named() {
    let driver = FaultyDriver::new();
    let loads = |arguments| {
        let output = driver.command("exit", "load", arguments).output().unwrap();
        String::from_utf8_lossy(&output.stdout).contains("last words")
    };
    assert!(loads("devices") && loads("devices --backend opencl:gpu"));
    let may_have_gpu = ur_system::gpu::may_be_present();
    assert_eq!(loads("devices --backend *:gpu"), may_have_gpu);
    fs::write(driver.file("k.wgsl"), "@compute @workgroup_size(1) fn main() {}").unwrap();
    assert_eq!(loads("run k.wgsl --groups 1"), may_have_gpu);
}
