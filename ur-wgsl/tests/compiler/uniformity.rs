//! The uniformity analysis: which barriers and subgroup operations are refused, as the specification's
//! rules say, and how `diagnostic` changes that.

use crate::{accepted, refused, source};

const DECLARATIONS: &str = "var<workgroup> w: array<u32, 2>; var<private> p: u32; \
    @group(0) @binding(1) var<storage> n: u32; \
    fn wait() { workgroupBarrier(); } fn wait_if(c: bool) { if c { wait(); } } \
    fn second(a: u32, b: u32) -> u32 { return b; } fn waits() -> bool { wait(); return true; } \
    fn assign(to: ptr<function, u32>, x: u32) -> bool { *to = x; return true; } \
    fn assign_if(to: ptr<function, u32>, c: bool) { if c { return; } *to = 1; } \
    fn wait_on(x: ptr<function, u32>) { wait_if(*x > 0); }";

#[test]
fn a_barrier_that_only_some_items_may_reach_is_an_error() {
    for body in [
        "if i < 4 { workgroupBarrier(); }",
        "if i < 4 { return; } storageBarrier();",
        "if n > 0 {} else if i < 4 {} else { wait(); }",
        "if n > 0 {} else if i < 4 { return; } wait();",
        "for (var k = 0u; k < i; k++) { wait(); }",
        "loop { wait(); if i == 3 { break; } }",
        "loop { if i == 3 { return; } break; } wait();",
        "for (var k = 0u; k < 40; k++) { wait(); if k == i { continue; } }",
        "switch i { case 1 { wait(); } default {} }",
        "_ = i > 0 && waits();",
        // Memory that items can write.
        "wait_if(out[0] == 1);",
        "wait_if(w[0] == 1);",
        "wait_if(p == 1);",
        "_ = workgroupUniformLoad(&w[i]);",
        "if i < 4 { _ = workgroupUniformLoad(&w); }",
        // Values of variables along the control flow.
        "var k = 0; if i == 1 { k = 1; } wait_if(k == 1);",
        "var k = i; if n == 1 { k = 1; } wait_if(k == 1);",
        "var k = array(0, 0); k[i] = 1; wait_if(k[0] == 1);",
        "var k = vec2(i); k.x = 1; wait_if(k.x == 1);",
        "var k = 0u; var m = 0u; while n > 0 { wait_if(k > 0); k = m; m = i; }",
        "var k = 0u; loop { k = i; if n > 0 { break; } k = 0; if n > 1 { break; } } wait_if(k > 0);",
        "var k = i; loop { if n > 0 { break; } k = 0; break; } wait_if(k > 0);",
        "var k = 0u; loop { k = i; if n > 0 { continue; } k = 0; continuing { wait_if(k > 0); break if n > 1; } }",
        "var k = 0u; switch n { case 1 { if n > 0 { k = i; break; } k = 0; } default {} } wait_if(k > 0);",
        // Through calls and pointers.
        "wait_if(second(0, i) > 0);",
        "var k = 0u; _ = assign(&k, i); wait_if(k > 0);",
        "var k = i; _ = n > 0 && assign(&k, 0); wait_if(k > 0);",
        "var k = i; assign_if(&k, n > 0); wait_if(k > 0);",
        "var k = 0u; let q = &k; *q = i; wait_on(&k);",
        // A subgroup agrees on these, but a workgroup does not.
        "wait_if(subgroupAny(i > 0));",
    ] {
        refused(&source(DECLARATIONS, body), &["uniform", "workgroup", "a.wgsl:", "may differ"]);
    }
}

#[test]
fn a_barrier_that_all_items_reach_together_is_accepted() {
    for body in [
        "if i < 4 { out[i] = 1; } wait();",
        "if n > 0 { return; } else if i < 4 { out[i] = 1; } wait();",
        "for (var k = 0u; k < n; k++) { if k == i { w[0] = k; } wait(); }",
        "for (var k = 0u; k < i; k++) { out[k] = 1; } wait();",
        "switch i { case 1 { break; } default {} } wait();",
        "wait_if(workgroupUniformLoad(&w[n]) == 1);",
        "if arrayLength(&out) > 4 { return; } storageBarrier();",
        "var k = i; k = n; wait_if(k > 0);",
        "var k = i; if n > 0 { k = 1; } else { k = 2; } wait_if(k > 1);",
        "var k = 0u; if n > 0 { k = i; return; } wait_if(k > 0);",
        "var k = 0u; if n > 0 { k = i; } else { wait_if(k > 0); }",
        "var k = i; loop { k = 0; if n > 0 { break; } k = i; } wait_if(k > 0);",
        "wait_if(second(i, n) > 0);",
        "var k = i; _ = assign(&k, n); wait_on(&k);",
        "return; if i > 0 { wait(); }",
    ] {
        accepted(&source(DECLARATIONS, body));
    }
}

#[test]
fn the_error_shows_the_call_and_the_cause() {
    let text =
        source("fn wait() { workgroupBarrier(); }", "let k = out[0];\nif k > 0 {\nwait();\n}");
    refused(&text, &["a.wgsl:1:13: `workgroupBarrier`", "6 | wait();", "4 | let k = out[0];"]);
}

#[test]
fn a_subgroup_operation_needs_only_its_subgroup() {
    let with_id =
        |body| source("", body).replace("i: u32", "i: u32, @builtin(subgroup_id) id: u32");
    for body in [
        "if id == 0 { _ = subgroupAdd(i); }",
        "if subgroupAny(i > 0) { subgroupBarrier(); }",
        "_ = subgroupShuffleXor(i, subgroupMax(i));",
    ] {
        accepted(&with_id(body));
    }
    for body in [
        "if i < 4 { _ = subgroupAdd(i); }",
        "if subgroupElect() { subgroupBarrier(); }",
        "if subgroupInclusiveAdd(1u) > 1 { _ = subgroupElect(); }",
        "_ = subgroupShuffleXor(i, i);",
    ] {
        refused(&with_id(body), &["uniform", "items of a subgroup", "a.wgsl:4:"]);
    }
}

#[test]
fn a_diagnostic_holds_where_the_operation_stands() {
    let [off, warning, error] = ["off", "warning", "error"]
        .map(|severity| format!("diagnostic({severity}, subgroup_uniformity)"));
    let call = "if i < 4 { _ = subgroupAdd(i); }";
    let helper = "fn sum() { _ = subgroupAdd(1); }";
    accepted(&source(&format!("{off};"), call));
    accepted(&source("", &format!("@{warning} {call}")));
    accepted(&source(&format!("@{off} {helper}"), "if i < 4 { sum(); }"));
    for (declarations, body) in [
        (format!("{off};"), format!("@{error} {call}")),
        (String::new(), format!("@{off} {{}} {call}")),
        (helper.into(), format!("@{off} if i < 4 {{ sum(); }}")),
        ("diagnostic(off, derivative_uniformity);".into(), call.into()),
        (format!("{off};"), "if i < 4 { workgroupBarrier(); }".into()),
    ] {
        refused(&source(&declarations, &body), &["uniform control flow"]);
    }
}
