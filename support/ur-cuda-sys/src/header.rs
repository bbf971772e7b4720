//! Has a C compiler compare every constant, layout and signature with the real `cuda.h` and
//! `nvrtc.h`. It takes them from the toolkit, or from the wheels that `scripts/install-drivers` unpacks.

use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::constants::VALUES;
use crate::driver::DRIVER_SIGNATURES;
use crate::nvrtc::NVRTC_SIGNATURES;
use crate::types::LAYOUTS;

/// The C spelling of a Rust type.
fn in_c(rust: &str) -> String {
    match rust.split_once(char::is_whitespace) {
        Some(("*mut", pointee)) => in_c(pointee.trim()) + "*",
        Some(("*const", pointee)) => in_c(pointee.trim()) + " const*",
        _ => match rust {
            "u8" => "unsigned char",
            "u16" => "unsigned short",
            "u32" => "unsigned",
            "u64" => "unsigned long long",
            "usize" => "size_t",
            name => name.trim_start_matches("c_"),
        }
        .into(),
    }
}

/// The compiler's errors about these conditions, or about a missing header.
fn compiler_errors(conditions: &[String]) -> String {
    let default = || env::home_dir().unwrap_or_default().join(".cache/ur-drivers");
    let drivers = env::var_os("UR_DRIVERS").map_or_else(default, PathBuf::from);
    let mut command = Command::new("cc");
    for folder in
        ["cuda-headers/nvidia/cuda_runtime", "cuda12/nvidia/cuda_nvrtc", "/usr/local/cuda"]
    {
        command.arg("-isystem").arg(drivers.join(folder).join("include"));
    }
    command
        .args("-fsyntax-only -include stddef.h -include cuda.h -include nvrtc.h -x c -".split(' '));
    let mut compiler = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let assertion = |condition| format!("_Static_assert({condition}, \"{condition}\");\n");
    let source: String = conditions.iter().map(assertion).collect();
    // A compiler that lacks a header may have exited already. Its error output says so.
    let _ = compiler.stdin.take().unwrap().write_all(source.as_bytes());
    String::from_utf8(compiler.wait_with_output().unwrap().stderr).unwrap()
}

#[test]
fn the_bindings_agree_with_the_headers() {
    let missing = compiler_errors(&[]);
    if !missing.is_empty() && env::var_os("UR_REQUIRE_DRIVERS").is_none() {
        return eprintln!("there are no headers to compare with: {missing}");
    }
    let mut conditions: Vec<_> =
        VALUES.iter().map(|(name, value)| format!("{name} == {value}")).collect();
    for (name, size, fields) in LAYOUTS {
        conditions.push(format!("sizeof({name}) == {size}"));
        for (field, offset, size) in *fields {
            conditions.push(format!("offsetof({name}, {field}) == {offset}"));
            conditions.push(format!("sizeof((({name}*)0)->{field}) == {size}"));
        }
    }
    for (result, signatures) in [("CUresult", DRIVER_SIGNATURES), ("nvrtcResult", NVRTC_SIGNATURES)]
    {
        for (name, types) in signatures {
            let types = types.iter().map(|rust| in_c(rust)).collect::<Vec<_>>().join(", ");
            conditions.push(format!(
                "__builtin_types_compatible_p(__typeof__({name}), {result}({types}))"
            ));
        }
    }
    assert_eq!(compiler_errors(&conditions), "");
    assert!(compiler_errors(&["CUDA_ERROR_NOT_READY == 2".into()]).contains("static assert"));
}
