//! Has a C compiler compare every size, offset, constant and signature with the real `ze_api.h`.
//!
//! Each becomes a `_Static_assert`, so the test needs the header but no driver.

use std::env;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::constants::VALUES;
use crate::loader::SIGNATURES;
use crate::types::LAYOUTS;

/// A structure's name and size, and each field's name, offset and size.
pub(crate) type Layout = (&'static str, usize, &'static [(&'static str, usize, usize)]);

fn c_type(rust: &str) -> String {
    match rust.split_once(char::is_whitespace) {
        Some(("*mut", pointee)) => c_type(pointee.trim()) + "*",
        Some(("*const", pointee)) => c_type(pointee.trim()) + " const*",
        _ => match rust {
            "u8" => "uint8_t",
            "u32" => "uint32_t",
            "u64" => "uint64_t",
            "usize" => "size_t",
            "c_void" => "void",
            "c_char" => "char",
            name => name,
        }
        .into(),
    }
}

/// The C compiler's messages about these conditions, which are empty if all of them hold.
fn diagnostics(conditions: impl IntoIterator<Item = String>) -> String {
    let arguments = ["-fsyntax-only", "-include", "level_zero/ze_api.h", "-x", "c", "-"];
    let mut command = Command::new("cc");
    let mut compiler =
        command.args(arguments).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = conditions
        .into_iter()
        .map(|condition| format!("_Static_assert({condition}, \"{condition}\");\n"));
    // A compiler that lacks the header may be gone already, and says so below.
    let _ = compiler.stdin.take().unwrap().write_all(lines.collect::<String>().as_bytes());
    String::from_utf8(compiler.wait_with_output().unwrap().stderr).unwrap()
}

#[test]
fn the_bindings_agree_with_the_header() {
    let missing = diagnostics([]);
    if !missing.is_empty() && env::var_os("UR_REQUIRE_DRIVERS").is_none() {
        return eprintln!("there is no header to compare with: {missing}");
    }
    let mut conditions =
        VALUES.iter().map(|(name, value)| format!("{name} == {value}")).collect::<Vec<_>>();
    for (name, size, fields) in LAYOUTS {
        conditions.push(format!("sizeof({name}) == {size}"));
        for (field, offset, size) in *fields {
            let field = field.trim_start_matches("r#");
            conditions.push(format!("offsetof({name}, {field}) == {offset}"));
            conditions.push(format!("sizeof((({name}*)0)->{field}) == {size}"));
        }
    }
    for (name, types) in SIGNATURES {
        let types = types.iter().map(|rust| c_type(rust)).collect::<Vec<_>>().join(", ");
        conditions.push(format!(
            "__builtin_types_compatible_p(__typeof__({name}), ze_result_t({types}))"
        ));
    }
    assert_eq!(diagnostics(conditions), "");
    assert!(diagnostics(["ZE_RESULT_NOT_READY == 2".into()]).contains("static assert"));
}
