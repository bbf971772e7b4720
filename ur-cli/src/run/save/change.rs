//! The change of one regular file, which can be undone until it is kept.
//!
//! New contents go to a temporary file that is renamed over the old one, so that a crash leaves one or
//! the other. Where that would lose a hard link, the owner or an access control list, the file is
//! written in place instead. Either way the old contents stay on the disk until the change is dropped.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use tempfile::{Builder, NamedTempFile, TempPath};

use super::WriteContents;
use super::interrupt::Interruptible;

/// A change that is ready, but has not touched the file yet.
pub(super) enum Prepared {
    /// `old` is a second name for the file that is replaced, if there is one.
    Rename {
        new: TempPath,
        old: Option<TempPath>,
    },
    InPlace {
        file: File,
        old: Backup,
    },
}

/// A copy of a file's contents, which only its owner can read.
pub(super) struct Backup {
    copy: NamedTempFile,
    modified: SystemTime,
}

/// What it takes to put a file back as it was. Dropping this keeps the change.
pub(super) enum Undo {
    Remove,
    RenameBack(TempPath),
    CopyBack { file: File, old: Backup },
}

fn temporary() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".ur-");
    builder
}

/// Gives `new` the owner and group of the old file. Returns whether it can then take that file's place
/// with nothing lost.
#[cfg(unix)]
fn can_replace(path: &Path, old: &Metadata, new: &File) -> bool {
    use std::os::unix::fs::{MetadataExt, fchown};
    // Access control lists are extended attributes. A security label is given to each new file.
    let has_attributes = xattr::list(path).is_ok_and(|mut names| {
        names.any(|name| !name.as_encoded_bytes().starts_with(b"security."))
    });
    old.nlink() == 1 && !has_attributes && fchown(new, Some(old.uid()), Some(old.gid())).is_ok()
}

/// Here the standard library tells neither a file's links nor its owner.
#[cfg(not(unix))]
fn can_replace(_: &Path, _: &Metadata, _: &File) -> bool {
    false
}

impl Prepared {
    pub(super) fn new(path: &Path, contents: &WriteContents<'_>) -> Result<Self> {
        let folder = path.parent().context("it names a folder")?;
        let metadata = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // This gets the permissions of any new file, not those of a temporary one.
                let new = temporary().make_in(folder, |path| File::create_new(path))?;
                contents(&mut Interruptible(new.as_file()))?;
                new.as_file().sync_all()?;
                return Ok(Self::Rename { new: new.into_temp_path(), old: None });
            }
            outcome => outcome?,
        };
        // The folder may be read-only, and a file that is mounted on its own takes no second name.
        if let Ok(new) = temporary().tempfile_in(folder)
            && can_replace(path, &metadata, new.as_file())
            && let Ok(old) = temporary().make_in(folder, |name| fs::hard_link(path, name))
        {
            contents(&mut Interruptible(new.as_file()))?;
            new.as_file().set_permissions(metadata.permissions())?;
            new.as_file().sync_all()?;
            return Ok(Self::Rename { new: new.into_temp_path(), old: Some(old.into_temp_path()) });
        }
        let mut file = File::options().read(true).write(true).open(path)?;
        let copy = temporary().tempfile_in(folder).or_else(|_| temporary().tempfile())?;
        io::copy(
            &mut io::BufReader::with_capacity(1 << 20, &file),
            &mut Interruptible(copy.as_file()),
        )
        .and_then(|_| copy.as_file().sync_all())
        .context("cannot keep a copy of its old contents")?;
        file.rewind()?;
        Ok(Self::InPlace { file, old: Backup { copy, modified: metadata.modified()? } })
    }

    /// Changes the file. `record` is given the undo step if the file is touched, on a failure too.
    pub(super) fn apply(
        self,
        path: &Path,
        contents: &WriteContents<'_>,
        record: impl FnOnce(Undo),
    ) -> Result<()> {
        match self {
            Self::Rename { new, old } => {
                new.persist(path).map_err(|failure| failure.error)?;
                record(old.map_or(Undo::Remove, Undo::RenameBack));
                Ok(())
            }
            Self::InPlace { mut file, old } => {
                let outcome =
                    contents(&mut Interruptible(&file)).and_then(|()| Ok(end_here(&mut file)?));
                record(Undo::CopyBack { file, old });
                outcome
            }
        }
    }
}

/// Cuts the file off at its position, and waits for the disk.
fn end_here(file: &mut File) -> io::Result<()> {
    file.flush()?;
    let length = file.stream_position()?;
    file.set_len(length)?;
    file.sync_all()
}

impl Undo {
    /// Puts the file back. If that fails, its old contents are kept, and the error says where.
    pub(super) fn run(self, path: &Path) -> Result<()> {
        let (error, old) = match self {
            Self::Remove => return Ok(fs::remove_file(path)?),
            Self::RenameBack(old) => match old.persist(path) {
                Ok(()) => return Ok(()),
                Err(failure) => (failure.error, failure.path),
            },
            Self::CopyBack { mut file, old: Backup { mut copy, modified } } => {
                let outcome = (file.rewind().and_then(|()| copy.rewind()))
                    .and_then(|()| io::copy(copy.as_file_mut(), &mut file))
                    .and_then(|_| end_here(&mut file));
                match outcome {
                    Ok(()) => {
                        // Only the file's owner may set its time.
                        let _ = file.set_modified(modified);
                        return Ok(());
                    }
                    Err(error) => (error, copy.into_temp_path()),
                }
            }
        };
        let kept: PathBuf = old.keep()?;
        Err(error).with_context(|| format!("its old contents are in {}", kept.display()))
    }
}
