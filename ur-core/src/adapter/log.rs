//! `UR_LOG`.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::{env, fmt};

static ENABLED: LazyLock<bool> =
    LazyLock::new(|| env::var_os("UR_LOG").is_some_and(|value| !value.is_empty() && value != "0"));

/// Writes a line to standard error if `UR_LOG` is set. Adapters say with it which route a command
/// takes.
#[inline]
pub fn log(line: impl fmt::Display) {
    if *ENABLED {
        write(&line);
    }
}

#[cold]
fn write(line: &dyn fmt::Display) {
    // One write, so that threads' lines do not mix. A closed stream is no reason to fail.
    let _ = io::stderr().write_all(format!("ur: {line}\n").as_bytes());
}
