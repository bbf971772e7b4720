//! Properties of the generated code that no launch can show: which bounds checks are removed, and
//! which are protected from a driver's compiler. The tests read the OpenCL C.

use ur_wgsl::Target;

use crate::{compile, source};

fn opencl_c(declarations: &str, body: &str) -> String {
    let shader = compile(&source(declarations, body)).unwrap();
    String::from_utf8(shader.emit(Target::OpenClC).unwrap()).unwrap()
}

#[test]
fn an_index_is_clamped_unless_it_is_proved_within_bounds() {
    let clamps = |body| opencl_c("var<workgroup> w: array<u32, 8>;", body).matches("min(").count();
    assert_eq!(clamps("w[i] = 1; workgroupBarrier(); out[0] = w[7 - i];"), 0);
    assert_eq!(clamps("w[i + 1] = 1; workgroupBarrier(); out[0] = w[0];"), 1);
    assert_eq!(clamps("out[i] = 1;"), 1);
    assert_eq!(clamps("if i < arrayLength(&out) { out[i] = 1; }"), 0);
}

#[test]
fn an_index_that_others_can_change_is_loaded_once() {
    assert_eq!(opencl_c("", "out[out[i]] = 1;").matches("volatile").count(), 1);
    assert!(!opencl_c("", "out[i] += 1;").contains("volatile"));
}

#[test]
fn only_a_loop_that_may_be_endless_gets_a_counter() {
    let is_counted = |body| opencl_c("", body).contains("ulong");
    assert!(is_counted("let n = out[0]; if n > 9 { loop { if n == 0 { break; } } } out[n] = 1;"));
    assert!(is_counted("let n = out[0]; for (var k = 0u; k <= n; k++) { out[1] += k; }"));
    assert!(!is_counted("let n = out[0]; for (var k = 0u; k < n; k++) { out[1] += k; }"));
}
