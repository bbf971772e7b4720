//! Each limit can be reached, and one step beyond it is an error that names it.

use ur_wgsl::limits::*;

use crate::{OUT, compile, refused, source};

/// `make(most)` compiles, and `make(most + 1)` is refused with the limit in the message.
#[track_caller]
fn ends_at(most: usize, limit: impl ToString, make: impl Fn(usize) -> String) {
    compile(&make(most)).unwrap_or_else(|error| panic!("{error}"));
    refused(&make(most + 1), &[&limit.to_string()]);
}

#[test]
fn source_size() {
    let short = source("", "");
    ends_at(SOURCE_BYTES, SOURCE_BYTES, |n| short.clone() + &" ".repeat(n - short.len()));
}

#[test]
fn declarations_that_each_use_the_one_before() {
    ends_at(DECLARATIONS, DECLARATIONS, |n| {
        let chain: String = (1..n - 2).map(|k| format!("const C{k} = C{} + 1;", k - 1)).collect();
        source(&format!("const C0 = 0u; {chain}"), &format!("out[0] = C{};", n - 3))
    });
}

#[test]
fn nesting_of_every_sort() {
    let nested = |open: &str, inner: &str, close: &str, n: usize| {
        format!("{}{inner}{}", open.repeat(n), close.repeat(n))
    };
    // The function's own braces are one level.
    ends_at(NESTING - 1, NESTING, |n| {
        source("", &format!("let x = {};", nested("(", "i", ")", n)))
    });
    ends_at(NESTING - 1, NESTING, |n| source("", &nested("{", "_ = i;", "}", n)));
    for deep in [
        format!("out[0] = {};", nested("out[", "0", "]", 100_000)),
        format!("var a: {};", nested("array<", "u32", ",1>", 100_000)),
        nested("if i > 0 {", "", "}", 50_000),
    ] {
        refused(&source("", &deep), &["a.wgsl:4:"]);
    }
    let structs: String = (1..2000).map(|k| format!("struct S{k} {{ a: S{} }}", k - 1)).collect();
    let declarations = format!("struct S0 {{ a: u32 }} {structs} var<workgroup> w: S1999;");
    refused(&source(&declarations, "let x = w; w = x;"), &[&NESTING.to_string()]);
}

#[test]
fn chains_without_brackets() {
    compile(&source("", &format!("out[0] = i{};", " + i".repeat(CHAIN - 8)))).unwrap();
    for long in [
        format!("out[0] = i{};", " + i".repeat(200_000)),
        format!("out[0] = {}i;", "~".repeat(200_000)),
        format!("out[0] = vec2(i){}.x;", ".yx".repeat(200_000)),
        format!("if i == 0 {{}}{}", " else if i == 1 {}".repeat(50_000)),
    ] {
        refused(&source("", &long), &[&CHAIN.to_string(), "a.wgsl:4:"]);
    }
}

#[test]
fn calls_that_double_at_each_level() {
    let level = |k: u32| format!("fn f{k}(x: u32) -> u32 {{ return f{0}(f{0}(x)); }}", k - 1);
    let all: String = (1..=60).map(level).collect();
    let declarations = format!("fn f0(x: u32) -> u32 {{ return x * x + 1; }} {all}");
    refused(&source(&declarations, "out[0] = f60(i);"), &[&OPERATIONS.to_string()]);
}

#[test]
fn memory_of_each_space() {
    let array =
        |space: &str, n| source(&format!("{space} a: array<vec4u, {n}>;"), "out[i] = a[out[i]].x;");
    for (space, bytes) in [
        ("var<workgroup>", WORKGROUP_BYTES),
        ("var<private>", PRIVATE_BYTES),
        ("@group(1) @binding(0) var<uniform>", UNIFORM_BYTES),
    ] {
        ends_at(bytes as usize / 16, bytes, |n| array(space, n));
        refused(&array(space, 100_000_000), &[]);
    }
    let wide = array("var<private>", 2048).replace("size(8)", "size(65)");
    refused(&wide, &[&(GROUP_PRIVATE_BYTES / 65).to_string()]);
    ends_at(IMMEDIATE_BYTES as usize / 4, IMMEDIATE_BYTES, |n| {
        let members: String = (0..n).map(|k| format!("m{k}: u32,")).collect();
        source(&format!("struct S {{ {members} }} var<immediate> s: S;"), "out[0] = s.m0;")
    });
}

#[test]
fn constants_that_are_far_larger_than_their_source() {
    let level = |k: u32| format!("const C{k} = array(C{0}, C{0}, C{0}, C{0});", k - 1);
    let grown = format!("const C0 = 1u; {}", (1..=14).map(level).collect::<String>());
    refused(&source(&grown, &format!("out[0] = C14{};", "[i]".repeat(14))), &[]);
    refused(&source("const Z = array<u32, 500000000>();", "out[0] = Z[i];"), &[]);
    refused(&source("", "var a: array<u32, 500000000>; out[0] = a[i];"), &[]);
}

#[test]
fn items_and_bindings() {
    ends_at(WORKGROUP_ITEMS as usize, WORKGROUP_ITEMS, |n| {
        format!("{OUT} @compute @workgroup_size({n}) fn main() {{ out[0] = 1; }}")
    });
    ends_at(BINDINGS, BINDINGS, |n| {
        let declared = (1..n).map(|k| format!("@group(0) @binding({k}) var<storage> b{k}: u32;"));
        let used = (1..n).map(|k| format!("out[{k}] = b{k};"));
        source(&declared.collect::<String>(), &used.collect::<String>())
    });
}
