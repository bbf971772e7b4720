//! Programs that would be unsound, and must not compile.

#[test]
fn misuses_of_maps_and_transfers_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/borrows/*.rs");
}
