//! What the compiler does with checked mode and `debugPrintf`, which needs no device.

use ur_wgsl::{Module, Target};

fn module(body: &str) -> ur_core::Result<Module> {
    Module::new(&format!(
        "enable wgpu_debug_printf; @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        fn unused() {{ debugPrintf(\"never\"); }}
        @compute @workgroup_size(1) fn main() {{ {body} }}"
    ))
}

#[test]
fn a_call_that_does_not_fit_its_format_is_refused() {
    let many = format!("debugPrintf(\"{}\");", "%v3f".repeat(11));
    for (body, text) in [
        (r#"debugPrintf("%d");"#, "has 1 conversions, but is given 0"),
        (r#"debugPrintf("", 1);"#, "has 0 conversions, but is given 1"),
        (r#"debugPrintf("%d", 1.5);"#, "`%d` prints one integer, but this is a `f32`"),
        (r#"debugPrintf("%f", &out);"#, "`%f` prints one float"),
        (r#"debugPrintf("%v3f", vec2f());"#, "a vector of 3 floats"),
        (r#"debugPrintf("%v5f", 1.0);"#, "`v2`, `v3` or `v4`"),
        (r#"debugPrintf("%s", 1);"#, "a conversion ends in"),
        (r#"debugPrintf("50%");"#, "a conversion ends in"),
        (r#"debugPrintf("%99999999999999999999d", 1);"#, "at most 255"),
        (r#"debugPrintf("\q");"#, "escapes"),
        (r#"debugPrintf("open\");"#, "has no end"),
        (r#"let text = "a";"#, "a string can only be"),
        ("debugPrintf(1);", "in double quotes"),
        (&many, "prints 33 scalars, but the limit is 32"),
    ] {
        let error = module(body).unwrap_err();
        assert!(
            error.message().starts_with("wgsl:3:") && error.message().contains(text),
            "{error}"
        );
    }
    let error = Module::new(r#"fn f() { debugPrintf("a"); }"#).unwrap_err();
    assert!(error.message().contains("enable wgpu_debug_printf;"), "{error}");
}

#[test]
fn code_has_no_text_of_a_format_and_no_report_that_it_does_not_use() {
    let code = |body, is_checked| {
        let shader = module(body).unwrap().with_checks(is_checked).compile("main", &[]).unwrap();
        String::from_utf8(shader.emit(Target::Ptx).unwrap()).unwrap()
    };
    let buffers = |code: String| code.matches(".param .u64").count();
    assert_eq!(buffers(code("out[out[1]] = 1;", false)), 1);
    assert_eq!(buffers(code("out[out[1]] = 1;", true)), 2);
    assert_eq!(
        code(r#"debugPrintf("a %d", 1);"#, false),
        code(r#"debugPrintf("b %x", 1);"#, false)
    );
}
