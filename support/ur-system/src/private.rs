//! Files and folders that only their user can use, for the cache of kernels. On Unix their owner and mode
//! are set and checked. Elsewhere they inherit the permissions of the folder above, and nothing is checked.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

/// The bit of a mode that lets every user write.
const ANYONE_WRITES: u32 = 0o002;
/// The bits of a mode that give other users any access.
const OTHERS_ACCESS: u32 = 0o077;

/// Creates a folder and those above it, unless they exist.
///
/// # Errors
///
/// Fails if they cannot be created, or as [`check_folder`] does.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)?;
    check_folder(path)
}

/// Checks that a folder is the user's own.
///
/// # Errors
///
/// Fails if it is missing or another user's, or if every user can write to it.
pub fn check_folder(path: &Path) -> io::Result<()> {
    check(&fs::metadata(path)?, ANYONE_WRITES)
}

/// Creates a file to write.
///
/// # Errors
///
/// Fails if the path exists, or the file cannot be created.
pub fn create_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.write(true).create_new(true).open(path)
}

/// Opens a file that [`create_file`] has made, to read it.
///
/// # Errors
///
/// Fails if it cannot be opened, is a link or no regular file, or is another user's or open to others.
pub fn open_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    // Opening a named pipe would otherwise wait for a writer.
    #[cfg(unix)]
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let file = options.read(true).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    check(&metadata, OTHERS_ACCESS).map(|()| file)
}

#[cfg(unix)]
fn check(metadata: &Metadata, forbidden_mode: u32) -> io::Result<()> {
    // SAFETY: the call takes no argument, and cannot fail.
    let (user, owner, mode) = (unsafe { libc::geteuid() }, metadata.uid(), metadata.mode() & 0o777);
    if owner != user || mode & forbidden_mode != 0 {
        let message = format!("it is not private to user {user} (owner {owner}, mode {mode:o})");
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
    }
    Ok(())
}

#[cfg(not(unix))]
fn check(_metadata: &Metadata, _forbidden_mode: u32) -> io::Result<()> {
    Ok(())
}
