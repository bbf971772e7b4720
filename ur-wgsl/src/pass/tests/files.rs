//! File tests: each `tests/passes/PASS/NAME.wgsl` goes through the passes up to that one, and without its
//! dead code must then be the text in `NAME.ir`. A line `// device: NAME` chooses a description other
//! than that of PTX. `UPDATE_EXPECTED=1 cargo test -p ur-wgsl --lib` remakes the `.ir` files.

use std::path::Path;
use std::{env, fs};

use ur_core::generated::Indirect;
use ur_core::{Instructions, MatrixScalar, MatrixShape, Quirks};

use super::lowered;
use crate::Target;
use crate::codegen::Description;
use crate::ir::{Kernel, snake_case};
use crate::pass::{PIPELINE, Pass};

fn device(name: &str) -> Description {
    let mut vulkan = Description::typical(Target::VulkanSpirv);
    match name {
        "lavapipe-22" => {
            vulkan.architecture.instructions = Instructions::F16;
            vulkan.architecture.quirks = Quirks::SHORT_LOOPS | Quirks::FOLDED_ZEROS;
        }
        "ptx-indirect" | "vulkan-indirect" => {
            let is_native = name == "vulkan-indirect";
            let indirect = Some(Indirect { most_groups: [1000, 2000, 3000], is_native });
            return Description { indirect, ..if is_native { vulkan } else { device("ptx") } };
        }
        "pocl" => {
            let mut pocl = Description::typical(Target::OpenClC);
            pocl.architecture.quirks = Quirks::CONDITIONAL_BARRIERS;
            return pocl;
        }
        "lavapipe-26" => {
            vulkan.subgroup_size = Some(8);
            let shape = MatrixShape::new([8; 3], MatrixScalar::F16, MatrixScalar::F32);
            vulkan.architecture.matrix_shapes = vec![shape];
        }
        _ => {
            let target = Target::ALL.iter().find(|target| target.name() == name);
            return Description::typical(*target.expect("a device's name"));
        }
    }
    vulkan
}

/// The text of the source's IR before and after the first run of `pass`.
fn run(pass: Pass, source: &str) -> [String; 2] {
    let name = source.lines().find_map(|line| line.strip_prefix("// device: "));
    let mut kernel = lowered(source);
    let profile = device(name.unwrap_or("ptx")).profile(&kernel);
    let text = |kernel: &Kernel| {
        let mut kernel = kernel.clone();
        if pass != Pass::Prune {
            Pass::Prune.run(&mut kernel, &profile);
        }
        kernel.text(source)
    };
    for earlier in PIPELINE.iter().take_while(|&&earlier| earlier != pass) {
        if earlier.applies(&kernel, &profile) {
            earlier.run(&mut kernel, &profile);
        }
    }
    assert!(pass.applies(&kernel, &profile), "{pass:?} does not apply to:\n{source}");
    let before = text(&kernel);
    pass.run(&mut kernel, &profile);
    [before, text(&kernel)]
}

#[test]
fn each_pass_gives_the_expected_text() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes");
    let updates = env::var_os("UPDATE_EXPECTED").is_some_and(|value| value == "1");
    let mut failures = Vec::new();
    let passes = PIPELINE.iter().enumerate().filter(|(at, pass)| !PIPELINE[..*at].contains(pass));
    for (_, &pass) in passes {
        let name = snake_case(pass);
        let files = fs::read_dir(root.join(&name)).into_iter().flatten();
        let inputs: Vec<_> = (files.map(|entry| entry.unwrap().path()))
            .filter(|path| path.extension().is_some_and(|ending| ending == "wgsl"))
            .collect();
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
