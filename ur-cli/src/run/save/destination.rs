//! What a path given to `--save` leads to, once its symbolic links are followed.
//!
//! `ur run` finds each destination before it runs the kernel, so most mistakes in a path cost no
//! work. Finding one changes nothing on the disk.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Debug, PartialEq)]
pub(in crate::run) enum Destination {
    /// A regular file, which need not exist yet. The path is absolute and has no symbolic link.
    File(PathBuf),
    /// A named pipe or a device.
    Stream(PathBuf),
    /// One of this process's file descriptors, such as `/dev/stdout`. Whatever it is open on, it is
    /// written at its current position, as the shell set it up.
    Descriptor(i32),
}

impl Destination {
    pub(in crate::run) fn find(path: &Path) -> Result<Self> {
        let mut path = path.to_owned();
        for _ in 0..=MAX_LINKS {
            // `file_name` ignores a trailing `/` or `/.`.
            let is_last = |name: &&std::ffi::OsStr| {
                path.as_os_str().as_encoded_bytes().ends_with(name.as_encoded_bytes())
            };
            let name = path.file_name().filter(is_last).context("it names a folder")?;
            let folder = std::path::absolute(&path)?
                .parent()
                .context("it names a folder")?
                .canonicalize()?;
            if let Some(descriptor) = descriptor(&folder, &name.to_string_lossy()) {
                return Ok(Self::Descriptor(descriptor));
            }
            let real = folder.join(name);
            match fs::symlink_metadata(&real) {
                Ok(found) if found.is_symlink() => path = folder.join(fs::read_link(&real)?),
                Ok(found) if found.is_dir() => bail!("it is a folder"),
                Ok(found) if !found.is_file() => return Ok(Self::Stream(real)),
                Ok(found) if found.permissions().readonly() => bail!("it is read-only"),
                Ok(_) => {
                    // Renaming over a file needs no right to write it, so ask for that right.
                    File::options().write(true).open(&real)?;
                    return Ok(Self::File(real));
                }
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::File(real)),
                Err(error) => return Err(error.into()),
            }
        }
        bail!("its symbolic links form a loop")
    }

    /// Whether the two are one destination, under any names.
    pub(in crate::run) fn is_same(&self, other: &Self) -> bool {
        self == other || self.handle().is_some_and(|own| Some(own) == other.handle())
    }

    /// Whether the destination is the regular file at `path`.
    pub(in crate::run) fn is_file_at(&self, path: &Path) -> bool {
        path.is_file() && self.is_same(&Self::File(path.to_owned()))
    }

    /// The identity of an existing regular file, or of the file or pipe that a descriptor is open on.
    fn handle(&self) -> Option<same_file::Handle> {
        match self {
            Self::File(path) => same_file::Handle::from_path(path).ok(),
            Self::Descriptor(number) => same_file::Handle::from_file(duplicate(*number).ok()?).ok(),
            // Opening a named pipe would wait for its other end.
            Self::Stream(_) => None,
        }
    }

    /// Opens a destination that is not a regular file for writing.
    pub(super) fn open_stream(&self) -> Option<io::Result<File>> {
        match self {
            Self::File(_) => None,
            Self::Stream(path) => Some(File::options().write(true).open(path)),
            Self::Descriptor(number) => Some(duplicate(*number)),
        }
    }
}

/// The number of the open file descriptor that `name` in `folder` stands for, if it does.
fn descriptor(folder: &Path, name: &str) -> Option<i32> {
    let lists_descriptors = Path::new("/dev/fd").canonicalize().is_ok_and(|own| own == folder);
    name.parse().ok().filter(|_| lists_descriptors && folder.join(name).symlink_metadata().is_ok())
}

#[cfg(unix)]
fn duplicate(number: i32) -> io::Result<File> {
    // SAFETY: the number is standard output or was listed as open in `/dev/fd` before this process
    // opened a device, and nothing here closes a descriptor that the process has inherited.
    let descriptor = unsafe { std::os::fd::BorrowedFd::borrow_raw(number) };
    descriptor.try_clone_to_owned().map(File::from)
}

#[cfg(not(unix))]
fn duplicate(_: i32) -> io::Result<File> {
    Err(ErrorKind::Unsupported.into())
}
