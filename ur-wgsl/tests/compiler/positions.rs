//! Source positions in the IR's text. The passes' file tests show which position each statement has.

use ur_wgsl::Target;

use crate::{compile, source};

#[test]
fn an_inlined_operation_keeps_its_position_whatever_the_line_endings() {
    let text = source(
        "/* größe */ fn cube(x: u32) -> u32 {\n return /* é */ x * x * x; }",
        "out[0] = cube(i);",
    );
    for ending in ["\n", "\r\n", "\r"] {
        let shader = compile(&text.replace('\n', ending)).unwrap();
        for &target in Target::ALL {
            let ir = shader.ir(Some(target)).unwrap();
            let (_, after) = ir.split_once("// After the passes").unwrap();
            let position =
                |part| Some(after.lines().find(|line| line.contains(part))?.split_once("// ")?.1);
            assert_eq!(
                [position("= mul "), position("store")],
                [Some("2:17"), Some("5:1")],
                "{ir}"
            );
        }
    }
}
