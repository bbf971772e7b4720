//! Tests of the passes and the verifier. They are inside the crate, as the IR is private to it.

mod verifier;
