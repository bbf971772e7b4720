//! Standard output.

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;

/// Prints `findings` as one JSON document, or as the paragraphs that `text` makes of them.
pub(crate) fn print<T: Serialize>(
    findings: &T,
    json: bool,
    text: impl FnOnce(&T) -> Vec<String>,
) -> Result<()> {
    if json {
        write(serde_json::to_string_pretty(findings)? + "\n")
    } else {
        write(join_paragraphs(text(findings)))
    }
}

/// The paragraphs that are not empty, with a blank line between them.
pub(crate) fn join_paragraphs(mut paragraphs: Vec<String>) -> String {
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n")
}

/// A reader that has seen enough, such as `head`, is no failure.
pub(crate) fn write(text: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// A line on standard error. `eprintln` would panic if that is closed.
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
