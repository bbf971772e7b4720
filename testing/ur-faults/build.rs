//! Has the linker send the test's own `dlsym` calls, and so the adapters', through its layer.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-tests=-Wl,--wrap=dlsym");
    }
}
