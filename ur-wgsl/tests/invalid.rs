//! Sources that must not compile. Each file of the folder `invalid` names the line of its error in a comment:
//! `// expect: error at line 7`.

use std::fs;

use ur_core::ErrorKind;
use ur_wgsl::Module;

/// What is wrong with the compiler's answer to this source, if anything.
fn fault(name: &str, source: &str) -> Option<String> {
    let line = source.lines().find_map(|line| line.strip_prefix("// expect: error at line "));
    let place = format!("{name}:{}:", line.expect("each file names a line"));
    match Module::named(name, source).and_then(|module| module.compile("main", &[])) {
        Ok(_) => Some(format!("{name} is accepted")),
        Err(error)
            if error.kind() == ErrorKind::BuildFailed && error.to_string().contains(&place) =>
        {
            None
        }
        Err(error) => Some(format!("the error is not at {place} {error:?}")),
    }
}

#[test]
fn each_invalid_source_is_refused_at_its_line() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/invalid")).unwrap();
    let outcomes: Vec<_> = files
        .map(|file| file.unwrap())
        .map(|file| {
            fault(file.file_name().to_str().unwrap(), &fs::read_to_string(file.path()).unwrap())
        })
        .collect();
    assert!(!outcomes.is_empty());
    let faults: Vec<_> = outcomes.into_iter().flatten().collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn constants_that_each_hold_the_last_twice_are_not_written_out() {
    // The last would have 2^60 elements, so this test ends only if the compiler never expands it.
    let constants: String =
        (1..=60).map(|n| format!("const c{n} = array(c{0}, c{0});\n", n - 1)).collect();
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> out: u32;
        const c0 = 5u;
        {constants}
        @compute @workgroup_size(1) fn main() {{ out = c60{}; }}",
        "[1]".repeat(60)
    );
    let error = Module::new(&source).and_then(|module| module.compile("main", &[])).unwrap_err();
    assert!(error.to_string().contains("wgsl:"), "the error has no line: {error}");
}
