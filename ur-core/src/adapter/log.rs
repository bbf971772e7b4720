//! The runtime's log. Each line goes to the program's [`log`](::log) logger at the level `debug`, and
//! to standard error if `UR_LOG` is on.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::{env, fmt};

static WRITES_TO_STDERR: LazyLock<bool> =
    LazyLock::new(|| parse_switch(&env::var_os("UR_LOG").unwrap_or_default()) != Some(false));

/// Logs a line. Adapters say with it which route a command takes. A logger must not call the runtime,
/// which may hold its locks here.
#[inline]
pub fn log(line: impl fmt::Display) {
    if is_logging() {
        write(&line);
    }
}

#[inline]
pub(crate) fn is_logging() -> bool {
    *WRITES_TO_STDERR || ::log::max_level() >= ::log::Level::Debug
}

#[cold]
fn write(line: &dyn fmt::Display) {
    ::log::debug!(target: "unified_runtime", "{line}");
    if *WRITES_TO_STDERR {
        // One write, so that threads' lines do not mix. A closed stream is no reason to fail.
        let _ = io::stderr().write_all(format!("ur: {line}\n").as_bytes());
    }
}

/// Whether a variable's value says on or off, if it says either. An empty one says off.
pub(crate) fn parse_switch(value: &OsStr) -> Option<bool> {
    match value.to_str()?.trim().to_ascii_lowercase().as_str() {
        "" | "0" | "off" | "false" | "no" | "none" => Some(false),
        "1" | "on" | "true" | "yes" => Some(true),
        _ => None,
    }
}
