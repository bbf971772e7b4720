//! Writing the outputs of `ur run`, so that all files change or none does.
//!
//! Pipes and devices are written first, as they cannot be taken back. Every regular file is then
//! prepared before any is changed, and a later failure or Ctrl-C undoes the changes made so far.

mod change;
mod destination;
mod interrupt;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use self::change::{Prepared, Undo};
pub(super) use self::destination::Destination;
use crate::output;

/// Writes an output's contents, which need not be in memory all at once.
pub(super) type WriteContents<'a> = dyn Fn(&mut dyn Write) -> Result<()> + 'a;

pub(super) struct Output<'a> {
    /// The path as the user gave it, for messages.
    pub(super) name: &'a Path,
    pub(super) destination: &'a Destination,
    pub(super) contents: Box<WriteContents<'a>>,
}

pub(super) fn cannot_write(name: &Path) -> String {
    format!("cannot write {}", name.display())
}

/// Writes all outputs and then calls `report`. If any of that fails, every file is left as it was.
pub(super) fn all(outputs: &[Output<'_>], report: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut files = Vec::new();
    for output in outputs {
        if let Destination::File(path) = output.destination {
            files.push((output, &**path));
        }
        // Ctrl-C needs no deferring yet, and must be able to end the wait for a pipe's reader.
        if let Some(stream) = output.destination.open_stream() {
            let write = || (output.contents)(&mut stream?);
            write().with_context(|| cannot_write(output.name))?;
        }
    }
    if files.is_empty() {
        return report();
    }
    interrupt::deferred(|| {
        let mut changed = Vec::new();
        let outcome = change_files(&files, &mut changed).and_then(|()| report());
        if outcome.is_err() {
            for (path, undo) in changed.into_iter().rev() {
                if let Err(error) = undo.run(path) {
                    let path = path.display();
                    output::remark(format_args!("error: cannot put {path} back: {error:#}"));
                }
            }
        }
        outcome
    })
}

/// Changes the files, and adds the undo step of each that is touched to `changed`.
fn change_files<'a>(
    files: &[(&Output<'_>, &'a Path)],
    changed: &mut Vec<(&'a Path, Undo)>,
) -> Result<()> {
    let mut prepared = Vec::new();
    for &(output, path) in files {
        let change = Prepared::new(path, &*output.contents);
        prepared.push((output, path, change.with_context(|| cannot_write(output.name))?));
    }
    // Writing in place comes last, as it is the one step that a crash can leave half done.
    prepared.sort_by_key(|(_, _, change)| matches!(change, Prepared::InPlace { .. }));
    for (output, path, change) in prepared {
        interrupt::check()?;
        change
            .apply(path, &*output.contents, |undo| changed.push((path, undo)))
            .with_context(|| cannot_write(output.name))?;
    }
    Ok(interrupt::check()?)
}
