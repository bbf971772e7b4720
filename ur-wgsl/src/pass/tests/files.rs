//! File tests: each `tests/passes/PASS/NAME.wgsl` is lowered and given to that pass, and must become
//! the text in `NAME.ir`. A line `// after: PASS...` names passes to run first, and `// target: NAME`
//! chooses a target's profile. `UPDATE_EXPECTED=1 cargo test -p ur-wgsl --lib` remakes the `.ir` files.

use std::path::Path;
use std::{env, fs};

use super::lowered;
use crate::Target;
use crate::pass::{Pass, Profile};

/// Each pass with its name, which is also that of its folder.
const PASSES: [(&str, Pass); 6] = [
    ("simplify", Pass::Simplify),
    ("promote", Pass::Promote),
    ("expand", Pass::Expand),
    ("prune", Pass::Prune),
    ("bound_loops", Pass::BoundLoops),
    ("load_indices_once", Pass::LoadIndicesOnce),
];

/// The text of the source's IR before and after `pass`.
fn run(pass: Pass, source: &str) -> [String; 2] {
    let setting = |prefix| source.lines().find_map(|line| line.strip_prefix(prefix));
    let profile = setting("// target: ").map_or(Profile::default(), |name| {
        Target::ALL.iter().find(|target| target.name() == name).expect("a target's name").profile()
    });
    let mut kernel = lowered(source);
    for name in setting("// after: ").unwrap_or_default().split_whitespace() {
        let (_, earlier) = PASSES.iter().find(|(known, _)| *known == name).expect("a pass's name");
        earlier.run(&mut kernel, profile);
    }
    let before = kernel.text(source);
    pass.run(&mut kernel, profile);
    [before, kernel.text(source)]
}

#[test]
fn each_pass_gives_the_expected_text() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes");
    let updates = env::var_os("UPDATE_EXPECTED").is_some_and(|value| value == "1");
    let mut failures = Vec::new();
    for (name, pass) in PASSES {
        let files = fs::read_dir(root.join(name)).unwrap().map(|entry| entry.unwrap().path());
        let inputs: Vec<_> =
            files.filter(|path| path.extension().is_some_and(|ending| ending == "wgsl")).collect();
        assert!(!inputs.is_empty(), "{name} has no file test");
        for input in inputs {
            let [before, after] = run(pass, &fs::read_to_string(&input).unwrap());
            assert!(before != after, "{name} changes nothing in {}:\n{before}", input.display());
            let expected = input.with_extension("ir");
            if updates {
                fs::write(&expected, &after).unwrap();
            }
            if !fs::read_to_string(&expected).is_ok_and(|text| text.lines().eq(after.lines())) {
                failures.push(format!("{} does not hold:\n{after}", expected.display()));
            }
        }
    }
    assert!(failures.is_empty(), "{}\nUPDATE_EXPECTED=1 remakes the files", failures.join("\n"));
}
