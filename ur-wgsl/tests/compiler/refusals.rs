//! Sources that are invalid, or that use what the compiler does not support. Each must be refused
//! with its cause.

use ur_core::ErrorKind;

use crate::{compile, refused, source};

#[test]
fn an_error_has_the_file_the_line_the_column_and_the_text() {
    for (body, place) in [
        ("  out[0] = missing;", "a.wgsl:4:12"),
        ("  out[0] = 1 +;", "a.wgsl:4:15"),
        ("  /* größe */ out[0] = missing;", "a.wgsl:4:24"),
    ] {
        assert_eq!(refused(&source("", body), &[place, body]).kind(), ErrorKind::BuildFailed);
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_neither_code_nor_errors() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let right = source("// A comment.", "out[i] = i; // Another.");
    let ptx = |text: &str| compile(text).unwrap().emit(ur_wgsl::Target::Ptx).unwrap();
    assert_eq!(ptx(&right), ptx(&windows(&right)));
    for wrong in [source("const A = B;", ""), source("", "out[0] = missing;")] {
        assert_eq!(refused(&wrong, &[]).message(), refused(&windows(&wrong), &[]).message());
    }
}

#[test]
fn what_is_left_out_is_refused_by_name() {
    let atomic = |ty| format!("@group(0) @binding(1) var<storage, read_write> a: atomic<{ty}>;");
    for (declarations, body, name) in [
        (
            "@group(0) @binding(1) var t: texture_2d<u32>;",
            "out[0] = textureLoad(t, vec2u(), 0).x;",
            "textures",
        ),
        ("enable f16;", "out[0] = u32(frexp(f16(i)).exp);", "frexp"),
        ("enable wgpu_f64;", "out[0] = u32(frexp(f64(i)).exp);", "frexp"),
        ("enable wgpu_f64;", "out[0] = u32(sin(f64(i)));", "sin"),
        ("", "out[0] = u32(countOneBits(u64(i)));", "countOneBits"),
        ("", "out[u64(i)] = 1;", "64-bit index"),
        (&atomic("u64"), "atomicAdd(&a, 1lu);", "64"),
        (&atomic("f32"), "atomicAdd(&a, 1.0);", "32"),
        ("", "subgroupBarrier();", "SUBGROUP_BARRIER"),
        ("", "out[0] = u32(subgroupElect());", "subgroupElect"),
    ] {
        let error = refused(&source(declarations, body), &["a.wgsl:"]);
        let headline = error.message().lines().filter(|line| !line.contains(body));
        assert!(headline.collect::<String>().contains(name), "{name} is not named by: {error}");
    }
}

#[test]
fn a_workgroup_variable_takes_no_initialiser() {
    refused(&source("var<workgroup> w: u32 = 1;", "out[0] = w;"), &["a.wgsl:1:"]);
}

#[test]
fn a_barrier_that_only_some_items_may_reach_is_an_error() {
    let declarations = "var<workgroup> w: u32; fn wait() { workgroupBarrier(); }";
    for body in [
        "if i < 4 { workgroupBarrier(); }",
        "if i < 4 { return; } storageBarrier();",
        "for (var k = 0u; k < i; k++) { workgroupBarrier(); }",
        "loop { workgroupBarrier(); if i == 3 { break; } }",
        "for (var k = 0u; k < 40; k++) { if k == i { continue; } workgroupBarrier(); }",
        "switch i { case 1 { wait(); } default {} }",
        "out[i] = i; if out[0] == 1 { workgroupBarrier(); }",
        "w = i; if w == 1 { workgroupBarrier(); }",
        "var k = 0; if i == 1 { k = 1; } if k == 1 { workgroupBarrier(); }",
        "if i < 4 { out[0] = workgroupUniformLoad(&w); }",
        "if i < 4 { out[0] = subgroupAdd(i); }",
    ] {
        refused(&source(declarations, body), &["uniform", "a.wgsl:"]);
    }
}

#[test]
fn a_barrier_that_all_items_reach_together_is_accepted() {
    let declarations = "var<workgroup> w: u32; @group(0) @binding(1) var<storage> n: u32;";
    for body in [
        "if i < 4 { out[i] = 1; } workgroupBarrier();",
        "for (var k = 0u; k < n; k++) { if k == i { w = k; } workgroupBarrier(); }",
        "if workgroupUniformLoad(&w) == 1 { workgroupBarrier(); }",
        "if arrayLength(&out) > 4 { return; } storageBarrier();",
        "for (var k = 0u; k < i; k++) { out[k] = 1; } workgroupBarrier();",
    ] {
        compile(&source(declarations, body)).unwrap_or_else(|error| panic!("{body}: {error}"));
    }
}
