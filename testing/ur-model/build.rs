//! Has the core's `sync` module take its threads and locks from shuttle.

fn main() {
    println!("cargo::rustc-cfg=ur_model");
}
