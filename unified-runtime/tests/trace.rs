//! Labels, `UR_TRACE` and `UR_LOG`. A process reads the variables once, so tests run this program again.

use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs};

use serde_json::Value;
use unified_runtime::{
    Arg, BufferOptions, Context, Grid, HostKernel, QueueOptions, Result, Selector, Source,
};

/// Set for a child, to the number of generations that it starts in its turn.
const GENERATIONS: &str = "UR_TEST_GENERATIONS";
const ODD_NAME: &str = "say \"hi\" \\ to\n\u{e9}";

fn run_child(folder: &Path, generations: u32, variable: &str, value: &str) -> Output {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "a_labelled_launch_runs", "--nocapture"]).current_dir(folder);
    command
        .env("UR_BACKEND", "host")
        .env(GENERATIONS, generations.to_string())
        .env(variable, value);
    command.output().unwrap()
}

fn traced(folder: &Path, value: &str) -> Result<(), String> {
    let output = run_child(folder, 0, "UR_TRACE", value);
    if output.status.success() {
        Ok(())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

fn entries(path: &Path) -> Vec<Value> {
    serde_json::from_str(&(fs::read_to_string(path).unwrap() + "]")).unwrap()
}

fn launches(path: &Path) -> usize {
    entries(path).iter().filter(|entry| entry["name"] == ODD_NAME).count()
}

fn host_context() -> Result<Context> {
    Context::new(&"host".parse::<Selector>()?.devices()?)
}

/// The work of every child, which is a test in its own right.
#[test]
fn a_labelled_launch_runs() -> Result<()> {
    let context = host_context()?;
    let queue = context.queue_with(context.device(), QueueOptions::new().label("main"))?;
    let buffer = context.buffer_with::<u8>(1, BufferOptions::new().label("cell"))?;
    let closures = [HostKernel::new("set", 1, |group| group.cells::<u8>(0)[0].set(7))];
    let kernel =
        context.program(&[Source::closures(&closures)])?.kernel("set")?.with_label(ODD_NAME);
    // SAFETY: the kernel's one item writes its one element.
    let launch =
        |slice| unsafe { queue.launch(&kernel, Grid::new([1], [1]), &[Arg::write(slice)]) };
    launch(buffer.as_slice())?;
    assert_eq!(queue.read_vec(&buffer)?, [7]);
    assert_eq!(
        launch(buffer.slice(..0)?).unwrap_err().to_string(),
        format!(
            r#"launch: argument 0 is empty (buffer "cell"; queue "main"; kernel {ODD_NAME:?})"#
        )
    );
    if let Ok(generations @ 1..) = env::var(GENERATIONS).unwrap_or_default().parse::<u32>() {
        assert!(run_child(Path::new("."), generations - 1, "UR_LOG", "").status.success());
    }
    Ok(())
}

#[test]
fn a_trace_shows_labels_as_they_are_and_replaces_an_earlier_trace() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    // Release 1 wrote its header's fields in this order.
    let header = r#"[{"ph":"M","name":"process_name","pid":1,"args":{"name":"Unified Runtime"}},"#;
    fs::write(&path, format!("{header}\n{}", " ".repeat(10_000))).unwrap();
    for _ in 0..2 {
        traced(folder.path(), "trace.json").unwrap();
        assert_eq!(launches(&path), 1);
    }
    let entries = entries(&path);
    let launch = entries.iter().find(|entry| entry["name"] == ODD_NAME).unwrap();
    assert_eq!(launch["args"]["buffers"][0], "cell");
    let track = entries.iter().find(|entry| entry["ph"] == "M" && entry["tid"] == launch["tid"]);
    assert!(track.unwrap()["args"]["name"].as_str().unwrap().ends_with("(main)"));
}

#[test]
fn a_file_that_is_no_trace_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    for text in ["my thesis", "[1, 2]", r#"[{"ph":"M"}]"#, "\n"] {
        fs::write(folder.path().join("precious"), text).unwrap();
        let error = traced(folder.path(), "precious").unwrap_err();
        assert!(error.contains("is not a trace"), "{error}");
        assert_eq!(fs::read_to_string(folder.path().join("precious")).unwrap(), text);
    }
}

#[test]
fn a_word_for_off_or_on_names_no_file() {
    let folder = tempfile::tempdir().unwrap();
    ["", "0", "off", "False"].into_iter().for_each(|off| traced(folder.path(), off).unwrap());
    assert!(traced(folder.path(), "1").unwrap_err().contains("must name a file"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_child_process_writes_a_trace_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    assert!(run_child(folder.path(), 2, "UR_TRACE", "trace.json").status.success());
    let paths: Vec<_> =
        fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(paths.len(), 3);
    assert!(paths.iter().all(|path| launches(path) == 1 && path.extension().unwrap() == "json"));
}

#[test]
fn the_log_is_off_for_every_word_that_says_so() {
    let logs = |value| !run_child(Path::new("."), 0, "UR_LOG", value).stderr.is_empty();
    assert_eq!(["", "0", "off", "OFF", "false", "no"].map(logs), [false; 6]);
    assert_eq!(["1", "on", "debug"].map(logs), [true; 3]);
}

#[cfg(feature = "wgsl")]
#[test]
fn a_refused_wgsl_launch_shows_its_labels() -> Result<()> {
    use unified_runtime::wgsl::{Bind, Module};
    let context = host_context()?;
    let source = "@group(0) @binding(0) var<storage, read_write> x: f32;
        @compute @workgroup_size(1) fn main() { x = 1; }";
    let kernel = Module::new(source)?.kernel(&context, "main")?.with_label("layer 3");
    let buffer = context.buffer_with::<u32>(1, BufferOptions::new().label("tokens"))?;
    let error = kernel.launch(&context.queue()?, [1], &[Bind::name("x", &buffer)]).unwrap_err();
    assert!(error.to_string().ends_with(r#"(buffer "tokens"; kernel "layer 3")"#), "{error}");
    Ok(())
}
