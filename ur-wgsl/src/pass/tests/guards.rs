//! Properties that no launch can show: which bounds checks are removed, and which are protected from
//! a driver's compiler. The tests inspect the IR that each such compiler's code is generated from.

use super::lowered;
use crate::Target;
use crate::codegen::after_passes;
use crate::ir::{Binary, Input, Kernel, Op, Stmt, StmtKind, Ty, Value, breaks_to, walk};

const DECLARATIONS: &str = "
    @group(0) @binding(0) var<storage, read_write> out: array<u32>;
    var<workgroup> w: array<u32, 8>;
    @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32)";

/// Checks that `select` picks the statements of `body` whose source texts are `expected`, for every
/// target that has a driver's compiler.
#[track_caller]
fn assert_selects(select: fn(&Kernel, &Stmt) -> bool, body: &str, expected: &[&str]) {
    let source = format!("{DECLARATIONS} {{ {body} }}");
    let lowered = lowered(&source);
    for target in [Target::Ptx, Target::OpenClC, Target::KernelSpirv] {
        let (kernel, mut found) = (after_passes(&lowered, target), Vec::new());
        walk(&kernel.body, &mut |statement| {
            if select(&kernel, statement) {
                found.push(&source[statement.span.to_range().unwrap()]);
            }
        });
        assert_eq!(found, expected, "for {target}:\n{}", kernel.text(&source));
    }
}

/// The operation that computes a value, unless it is a constant.
fn definition(kernel: &Kernel, value: Value) -> Option<&Op> {
    let mut found = None;
    walk(&kernel.body, &mut |statement| match &statement.kind {
        StmtKind::Let(own, op) if *own == value => found = Some(op),
        _ => {}
    });
    found
}

/// Whether the statement is an access whose index is clamped to the last element of `out` or `w`.
fn is_clamped(kernel: &Kernel, statement: &Stmt) -> bool {
    let Some(at) = statement.address() else { return false };
    let is_last = |bound| match definition(kernel, bound) {
        Some(&Op::Binary(Binary::Sub, length, Value::Constant(_, 1))) => {
            at.memory == 0 && definition(kernel, length) == Some(&Op::Input(Input::Word(0)))
        }
        _ => at.memory != 0 && bound == Value::Constant(Ty::U32, 7),
    };
    at.indices.iter().any(|&(index, _)| {
        matches!(definition(kernel, index), Some(&Op::Binary(Binary::Min, _, bound)) if is_last(bound))
    })
}

fn is_volatile(_: &Kernel, statement: &Stmt) -> bool {
    statement.address().is_some_and(|at| at.volatile)
}

/// Whether the statement is a loop that starts by counting in 64 bits, and leaves the kernel when the
/// count wraps to zero.
fn is_counted(kernel: &Kernel, statement: &Stmt) -> bool {
    use StmtKind::{Block, If, Let, Loop, Set};
    let (Loop(_, body), Block(end, _)) = (&statement.kind, &kernel.body[0].kind) else {
        return false;
    };
    let kinds: Vec<_> = body.iter().map(|statement| &statement.kind).collect();
    let [Let(old, Op::Get(counter)), Let(new, step), Set(var, stored), _, If(wraps, then, _), ..] =
        kinds[..]
    else {
        return false;
    };
    *step == Op::Binary(Binary::Add, *old, Value::Constant(Ty::U64, 1))
        && (var, stored) == (counter, new)
        && definition(kernel, *wraps)
            == Some(&Op::Binary(Binary::Eq, *new, Value::Constant(Ty::U64, 0)))
        && breaks_to(then, *end)
}

#[test]
fn an_index_is_clamped_unless_it_is_proved_within_bounds() {
    let clamps = |body, expected| assert_selects(is_clamped, body, expected);
    clamps("w[i] = 1; workgroupBarrier(); out[0] = w[7 - i];", &[]);
    clamps("w[i + 1] = 1; workgroupBarrier(); out[0] = w[i];", &["w[i + 1] = 1"]);
    clamps("w[i] = 1; workgroupBarrier(); out[0] = w[6 - i];", &["w[6 - i]"]);
    clamps("out[i] = 1;", &["out[i] = 1"]);
    clamps("if i < arrayLength(&out) { out[i] = 1; } else { out[i] = 2; }", &["out[i] = 2"]);
    clamps("if i <= arrayLength(&out) { out[i] = 1; }", &["out[i] = 1"]);
}

#[test]
fn an_index_that_others_can_change_is_loaded_once() {
    assert_selects(is_volatile, "out[out[i]] = out[1];", &["out[i]"]);
    assert_selects(is_volatile, "var k = 0u; if i == 0 { k = w[1]; } out[k] = w[2];", &["w[1]"]);
    assert_selects(is_volatile, "out[0] = out[1] / out[2];", &["out[2]"]);
    assert_selects(is_volatile, "out[i] += 1;", &[]);
}

#[test]
fn only_a_loop_that_may_be_endless_gets_a_counter() {
    for (statement, may_be_endless) in [
        ("loop { if n == 0 { break; } }", true),
        ("for (var k = 0u; k <= n; k++) { out[1] += k; }", true),
        ("for (var k = 0u; k < n; k += 2) { out[1] += k; }", true),
        ("for (var k = 0u; k < n; k++) { out[1] += k; }", false),
    ] {
        let body = format!("let n = out[0]; {statement} out[n] = 1;");
        let expected = may_be_endless.then_some(statement);
        assert_selects(is_counted, &body, expected.as_slice());
    }
}
