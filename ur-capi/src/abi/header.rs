//! Makes `include/ur_api.h` from the declarations, and has a C compiler compare each of them with
//! that header and with Intel's. It is compiled only for the tests.

use std::alloc::Layout;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::types::{ALIASES, CALLBACKS, HANDLES, RECORDS};
use super::{Enumeration, constants, device_constants};

/// A function's name, and each parameter's name and type.
pub(crate) type Signature = (&'static str, &'static [(&'static str, &'static str)]);

pub(super) struct Record {
    pub(super) keyword: &'static str,
    pub(super) name: &'static str,
    pub(super) layout: Layout,
    /// Each field's name, type and offset.
    pub(super) fields: &'static [(&'static str, &'static str, usize)],
}

const FUNCTIONS: &[&[Signature]] = &[
    crate::loader::SIGNATURES,
    crate::adapter::SIGNATURES,
    crate::logger::SIGNATURES,
    crate::platform::SIGNATURES,
    crate::device::SIGNATURES,
    crate::context::SIGNATURES,
    crate::queue::SIGNATURES,
    crate::memory::SIGNATURES,
    crate::usm::SIGNATURES,
    crate::event::SIGNATURES,
    crate::program::SIGNATURES,
    crate::program::kernel::SIGNATURES,
    crate::program::link::SIGNATURES,
    crate::program::native::SIGNATURES,
    crate::enqueue::SIGNATURES,
    crate::enqueue::buffer::SIGNATURES,
    crate::enqueue::usm::SIGNATURES,
    crate::enqueue::launch::SIGNATURES,
];

const OPENING: &str = "\
/* The part of oneAPI Unified Runtime 0.12 that Unified Runtime for Rust has.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Made from ur-capi/src by: UR_REMAKE_HEADER=1 cargo test -p ur-capi header */

#ifndef UR_API_H_INCLUDED
#define UR_API_H_INCLUDED

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern \"C\" {
#endif

#define UR_APICALL
#define UR_MAKE_VERSION(major, minor) ((major) << 16 | ((minor) & 0xffff))
#define UR_MAJOR_VERSION(version) ((version) >> 16)
#define UR_MINOR_VERSION(version) ((version) & 0xffff)
#define UR_DEVICE_BINARY_TARGET_UNKNOWN \"<unknown>\"
#define UR_DEVICE_BINARY_TARGET_SPIRV64 \"spir64\"
#define UR_DEVICE_BINARY_TARGET_NVPTX64 \"nvptx64\"

";
const CLOSING: &str = "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";

fn enumerations() -> impl Iterator<Item = &'static Enumeration> {
    constants::ENUMERATIONS.iter().chain(device_constants::ENUMERATIONS)
}

/// The C declaration of `name` with a Rust type. A `const` pointer is only ever the innermost.
fn declare(rust: &str, name: &str) -> String {
    let name = name.trim_start_matches("r#");
    match rust.split_once(char::is_whitespace) {
        Some(("*mut", pointee)) => declare(pointee.trim(), &format!("*{name}")),
        Some(("*const", pointee)) => {
            format!("const {}", declare(pointee.trim(), &format!("*{name}")))
        }
        _ => match rust {
            "u8" | "u32" | "u64" => format!("uint{}_t {name}", &rust[1..]),
            "i32" => format!("int32_t {name}"),
            "usize" => format!("size_t {name}"),
            _ => format!("{} {name}", rust.trim_start_matches("c_")),
        },
    }
}

fn parameters(list: &[(&str, &str)]) -> Vec<String> {
    let declared: Vec<_> = list.iter().map(|(name, rust)| declare(rust, name)).collect();
    if declared.is_empty() { vec!["void".into()] } else { declared }
}

/// `items` with commas between them, in indented lines of at most 100 columns.
fn wrapped(opening: &str, items: &[String], closing: &str) -> String {
    let mut lines = vec![opening.to_owned()];
    for (at, item) in items.iter().enumerate() {
        let item = format!("{item}{}", if at + 1 == items.len() { closing } else { "," });
        match lines.last_mut() {
            Some(line) if line.len() + item.len() < 100 && !line.ends_with('{') => {
                *line += &format!("{}{item}", if at == 0 { "" } else { " " });
            }
            _ => lines.push(format!("    {item}")),
        }
    }
    lines.join("\n") + "\n"
}

fn header() -> String {
    let mut text = String::from(OPENING);
    text.extend(HANDLES.iter().map(|name| format!("typedef struct {name}_ *{name};\n")));
    text.push('\n');
    text.extend(ALIASES.iter().map(|(name, rust)| format!("typedef {};\n", declare(rust, name))));
    for Enumeration(name, members) in enumerations() {
        let member = |&(name, value): &(&str, u32)| match value {
            0x100.. => format!("{name} = {value:#x}"),
            _ => format!("{name} = {value}"),
        };
        let members: Vec<_> = members.iter().map(member).collect();
        text += &wrapped(&format!("\ntypedef enum {name} {{"), &members, "");
        text += &format!("}} {name};\n");
    }
    for Record { keyword, name, fields, .. } in RECORDS {
        let fields = fields.iter().map(|(name, rust, _)| format!("    {};\n", declare(rust, name)));
        text +=
            &format!("\ntypedef {keyword} {name} {{\n{}}} {name};\n", fields.collect::<String>());
    }
    text.push('\n');
    for (name, list) in CALLBACKS {
        text += &wrapped(&format!("typedef void (*{name})("), &parameters(list), ");");
    }
    for group in FUNCTIONS {
        text.push('\n');
        for (name, list) in *group {
            text += &wrapped(&format!("ur_result_t {name}("), &parameters(list), ");");
        }
    }
    text + CLOSING
}

/// What must hold in C for every constant, size, alignment, offset, field type and signature.
fn conditions() -> Vec<String> {
    let same = |a: &str, b: &str| format!("__builtin_types_compatible_p({a}, {b})");
    let mut all: Vec<_> =
        HANDLES.iter().map(|name| format!("sizeof({name}) == sizeof(void *)")).collect();
    all.extend(ALIASES.iter().map(|(name, rust)| same(name, &declare(rust, ""))));
    for Enumeration(name, members) in enumerations() {
        all.push(format!("sizeof({name}) == 4"));
        all.extend(members.iter().map(|(member, value)| format!("{member} == {value}")));
    }
    for Record { name, layout, fields, .. } in RECORDS {
        all.push(format!("sizeof({name}) == {}", layout.size()));
        all.push(format!("_Alignof({name}) == {}", layout.align()));
        for (field, rust, offset) in *fields {
            let field = field.trim_start_matches("r#");
            all.push(format!("offsetof({name}, {field}) == {offset}"));
            all.push(same(&format!("__typeof__((({name} *)0)->{field})"), &declare(rust, "")));
        }
    }
    for (name, list) in CALLBACKS {
        all.push(same(name, &format!("void (*)({})", parameters(list).join(", "))));
    }
    for (name, list) in FUNCTIONS.concat() {
        let ours = format!("ur_result_t({})", parameters(list).join(", "));
        all.push(same(&format!("__typeof__({name})"), &ours));
    }
    all
}

/// Panics unless the conditions hold for the header in `folder`, and a false one is noticed.
fn compare_with(folder: &Path) {
    let compile = |conditions: &[String]| {
        let mut command = Command::new("cc");
        command.args(["-fsyntax-only", "-w", "-include", "stdbool.h", "-include"]);
        command.arg(folder.join("ur_api.h")).args(["-x", "c", "-"]);
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut input, mut text) = (child.stdin.take().unwrap(), String::new());
        text.extend(conditions.iter().map(|test| format!("_Static_assert({test}, \"{test}\");\n")));
        let writer = std::thread::spawn(move || input.write_all(text.as_bytes()));
        let errors = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(writer.join().unwrap().is_ok(), "{errors}");
        errors
    };
    let errors = compile(&conditions());
    assert!(errors.is_empty(), "{errors}");
    assert!(compile(&["UR_RESULT_SUCCESS == 1".into()]).contains("static assert"));
}

#[test]
fn our_header_is_up_to_date_and_agrees_with_the_library() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("include");
    if env::var_os("UR_REMAKE_HEADER").is_some() {
        fs::write(folder.join("ur_api.h"), header()).unwrap();
    }
    let current = fs::read_to_string(folder.join("ur_api.h")).unwrap() == header();
    assert!(current, "include/ur_api.h is out of date: its first lines say how to remake it");
    compare_with(&folder);
}

#[test]
fn intels_header_agrees_with_the_library() {
    let cache = || Path::new(&env::var_os("HOME").unwrap_or_default()).join(".cache/ur-drivers");
    let folder = env::var_os("UR_DRIVERS").map_or_else(cache, PathBuf::from).join("oneapi/include");
    if !folder.exists() && env::var_os("UR_REQUIRE_DRIVERS").is_none() {
        return eprintln!("there is no header to compare with: run scripts/install-drivers");
    }
    compare_with(&folder);
}
