//! Properties that no launch can show: which bounds checks are removed, which are protected from a
//! driver's compiler, and which instructions a kernel gets. The tests inspect the IR that each such
//! compiler's code is generated from.

use super::lowered;
use crate::Target::{self, KernelSpirv, OpenClC, Ptx, VulkanSpirv};
use crate::codegen::{Description, after_passes};
use crate::ir::{Binary, Op, Ordering, Stmt, StmtKind, Value, any};

const DECLARATIONS: &str = "
    @group(0) @binding(0) var<storage, read_write> out: array<u32>;
    @group(0) @binding(1) var<storage> given: array<i32, 1000>;
    @group(0) @binding(2) var<storage, read_write> result: u32;
    var<workgroup> w: array<u32, 8>;
    @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32)";
const DRIVERS: &[Target] = &[Ptx, OpenClC, KernelSpirv, VulkanSpirv];

/// Checks that `select` picks statements of `body` from exactly the source texts `expected`.
#[track_caller]
fn assert_selects(targets: &[Target], select: fn(&Stmt) -> bool, body: &str, expected: &[&str]) {
    let source = format!("{DECLARATIONS} {{ {body} }}");
    let lowered = lowered(&source);
    for &target in targets {
        let (kernel, mut found) =
            (after_passes(&lowered, &Description::typical(target)), Vec::new());
        kernel.walk(|statement| {
            let text = source[statement.span.range()].trim_end_matches(';');
            // What the passes add of their own has the span of the entry point's name.
            if select(statement) && statement.span != kernel.span && !found.contains(&text) {
                found.push(text);
            }
        });
        assert_eq!(found, expected, "`{body}` for {target}:\n{}", kernel.text(&source));
    }
}

fn is_guarded(statement: &Stmt) -> bool {
    statement.address().is_some_and(|at| at.guard.is_some())
}

fn is_volatile(statement: &Stmt) -> bool {
    statement.address().is_some_and(|at| at.ordering == Ordering::Volatile)
}

/// Whether the statement is a loop that tests a word of its count against the largest `u32`.
fn is_counted(statement: &Stmt) -> bool {
    let tests_count = |inner: &Stmt| matches!(inner.kind, StmtKind::Let(_, Op::Binary(Binary::Eq, _, last)) if last == Value::word(u32::MAX));
    matches!(&statement.kind, StmtKind::Loop(_, body) if any(body, tests_count))
}

#[test]
fn an_access_is_guarded_unless_it_is_proved_within_bounds() {
    let guards = |body, expected| assert_selects(DRIVERS, is_guarded, body, expected);
    guards("w[i] = 1; workgroupBarrier(); result = w[7 - i];", &[]);
    guards("w[i + 1] = 1; workgroupBarrier(); result = w[i];", &["w[i + 1] = 1"]);
    guards("w[i] = 1; workgroupBarrier(); result = w[6 - i];", &["w[6 - i]"]);
    guards("if i > 0 { w[i - 1] = 1; } else { w[i - 1] = 2; }", &[]);
    guards("out[i] = 1;", &["out[i] = 1"]);
    guards("if i < arrayLength(&out) { out[i] = 1; }", &[]);
    guards("if i <= arrayLength(&out) { out[i] = 1; }", &["out[i] = 1"]);
    guards("let k = given[0]; if k < 8 && k >= 0 { w[k] = 1; }", &[]);
    guards("let k = given[0]; if k < 8 { w[k] = 1; }", &["w[k] = 1"]);
}

#[test]
fn one_test_of_the_last_index_proves_the_bounds_of_those_before_it() {
    let guards = |first: &str, store: &str, is_proved: bool| {
        let body = format!("let k = {first}; if k + 8 < arrayLength(&out) {{ {store}; }}");
        let guarded = (!is_proved).then_some(store);
        assert_selects(DRIVERS, is_guarded, &body, guarded.as_slice());
    };
    let (small, any) = ("u32(given[0]) & 0xffff", "u32(given[0])");
    guards(small, "out[k + i] = 1", true);
    guards(small, "out[i + k + 1] = 1", true);
    guards(small, "out[k + i + 2] = 1", false);
    guards(small, "out[k + 2 * i] = 1", false);
    guards(small, "out[k + (i - 1)] = 1", false);
    guards(small, "out[k - i] = 1", false);
    // Here `k + 8` may wrap.
    guards(any, "out[k + i] = 1", false);
}

#[test]
fn a_loop_proves_the_bounds_of_its_counter() {
    let guards = |header: &str, expected| {
        let body = format!("var sum = 0; for ({header}) {{ sum += given[k]; }} result = u32(sum);");
        assert_selects(DRIVERS, is_guarded, &body, expected);
    };
    guards("var k = i32(i); k < 1000; k++", &[]);
    guards("var k = i; k < 1000; k += 8", &[]);
    guards("var k = i32(i); k <= 1000; k++", &["given[k]"]);
    guards("var k = i32(i) - 1; k < 1000; k++", &["given[k]"]);
    guards("var k = 0; k < 1000; k += given[0]", &["given[k]"]);
}

#[test]
fn an_index_that_others_can_change_is_loaded_once() {
    let volatile = |body, expected| assert_selects(DRIVERS, is_volatile, body, expected);
    volatile("out[out[i]] = out[1];", &["out[i]"]);
    volatile("var k = 0u; if i == 0 { k = w[1]; } out[k] = w[2];", &["w[1]"]);
    volatile("out[0] = out[1] / out[2];", &["out[2]"]);
    volatile(
        "let n = out[0]; let k = u32(given[0]); if n <= 8 && k < n { out[0] = w[k]; }",
        &["out[0]"],
    );
    volatile("out[i] += 1;", &[]);
}

#[test]
fn only_a_loop_that_may_be_endless_gets_a_count() {
    for (statement, may_be_endless) in [
        ("loop { if n == 0 { break; } }", true),
        ("for (var k = 0u; k <= n; k++) { out[1] += k; }", true),
        ("for (var k = 0u; k < n; k += 2) { out[1] += k; }", true),
        ("for (var k = 0u; k < n; k += n / 2) { out[1] += k; }", true),
        ("for (var k = 0u; k < n; k++) { out[1] += k; }", false),
        ("for (var k = 0u; k < n / 4; k += 2) { out[1] += k; }", false),
    ] {
        let body = format!("let n = out[0]; {statement} out[n] = 1;");
        let expected = statement.split(' ').next().filter(|_| may_be_endless);
        assert_selects(
            &[OpenClC, KernelSpirv, VulkanSpirv],
            is_counted,
            &body,
            expected.as_slice(),
        );
    }
}
