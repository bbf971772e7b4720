//! `ur run` with `UR_CHECK`, and of a kernel that prints.

use super::Folder;
use crate::run;

const SHIFT: &str = r#"enable wgpu_debug_printf;
@group(0) @binding(0) var<storage, read_write> numbers: array<u32>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
    if i == 2 { debugPrintf("item %u", i); }
    numbers[i + 1] = i;
}"#;
const RUN: &str = "run shift.wgsl --groups 1 --bind 0=zeros:16 --save 0=out.bin --json";

#[test]
fn ur_check_fails_a_run_that_is_harmless_without_it() {
    let folder = Folder::new();
    folder.put("shift.wgsl", SHIFT);
    let with = |value| run(folder.command(RUN).env("UR_CHECK", value));

    let checked = with("1");
    assert_eq!(checked.status, 1);
    let error = "shift.wgsl:5:5: the index 4 is out of bounds for `numbers`, whose length is 4";
    for text in ["item 2\n", error, "numbers[i + 1] = i;", "item [3, 0, 0]"] {
        assert!(checked.stderr.contains(text), "{}", checked.stderr);
    }
    assert!(!folder.path("out.bin").exists());
    assert!(with("maybe").stderr.contains("UR_CHECK is \"maybe\""));

    let plain = with("0");
    assert_eq!((plain.status, &*plain.stderr), (0, "item 2\n"));
    assert_eq!(plain.json()["entry_point"], "main");
    assert_eq!(folder.get("out.bin"), [0_u32, 0, 1, 2].map(u32::to_le_bytes).concat());
}
