//! Writing to standard output and standard error. Every subcommand prints through here, so `--json` always
//! gives one document, and a closed stream never causes a panic.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;

/// Prints `report` as one JSON document, or as the paragraphs that `text` makes of it.
pub(crate) fn print<T: Serialize>(
    report: &T,
    json: bool,
    text: impl FnOnce(&T) -> Vec<String>,
) -> Result<()> {
    if json {
        write(serde_json::to_string_pretty(report)? + "\n")
    } else {
        write(join_paragraphs(text(report)))
    }
}

/// The paragraphs that are not empty, with a blank line between them.
pub(crate) fn join_paragraphs(mut paragraphs: Vec<String>) -> String {
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n")
}

/// Writes to standard output. A reader that closes the pipe early, as `head` does, is not a failure.
pub(crate) fn write(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Writes a line to standard error. `eprintln` would panic if that is closed.
pub(crate) fn remark(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A paragraph of indented `name: reason` lines under a title, or nothing if there are none.
pub(crate) fn reasons<'a>(title: &str, items: impl Iterator<Item = (String, &'a str)>) -> String {
    let line =
        |(name, reason): (String, &str)| format!("  {name}: {}\n", reason.replace('\n', "\n    "));
    let lines: String = items.map(line).collect();
    if lines.is_empty() { lines } else { format!("{title}:\n{lines}") }
}
