//! Replacing files so that a failure leaves them as they were.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

/// A file's new contents, which have not replaced it yet.
enum Staged<'a> {
    Beside(NamedTempFile, PathBuf),
    /// For a pipe or a device, which cannot be replaced.
    Direct(&'a [u8]),
}

fn stage<'a>(path: &Path, bytes: &'a [u8]) -> Result<Staged<'a>> {
    let old = fs::metadata(path).ok();
    match &old {
        Some(old) if old.is_dir() => bail!("it is a folder"),
        Some(old) if !old.is_file() => return Ok(Staged::Direct(bytes)),
        Some(old) if old.permissions().readonly() => bail!("it is read-only"),
        _ => {}
    }
    // A link stays, and what it points at is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().context("it has no folder")?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(bytes)?;
    old.into_iter().try_for_each(|old| file.as_file().set_permissions(old.permissions()))?;
    file.as_file().sync_all()?;
    Ok(Staged::Beside(file, path))
}

/// Writes all the files in full before it replaces any.
pub(crate) fn all(files: &[(&Path, Vec<u8>)]) -> Result<()> {
    let failed = |path: &Path| format!("cannot write {}", path.display());
    let staged = files
        .iter()
        .map(|(path, bytes)| Ok((*path, stage(path, bytes).with_context(|| failed(path))?)));
    let mut staged = staged.collect::<Result<Vec<_>>>()?;
    // These are the likelier to fail.
    staged.sort_by_key(|(_, it)| matches!(it, Staged::Beside(..)));
    staged.into_iter().try_for_each(|(path, staged)| {
        match staged {
            Staged::Beside(file, target) => file.persist(target).map(drop).map_err(|it| it.error),
            Staged::Direct(bytes) => fs::write(path, bytes),
        }
        .with_context(|| failed(path))
    })
}
