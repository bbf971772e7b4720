//! Deferring Ctrl-C and other requests to end the process while files are half replaced.
//!
//! The signal only sets a flag. The writer sees the flag, fails, and so undoes its changes; then the
//! signal is raised again, so that the shell learns how the process ended.

use std::ffi::c_int;
use std::io::{self, Write};
use std::sync::atomic::{AtomicI32, Ordering};

#[cfg(unix)]
const SIGNALS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
#[cfg(not(unix))]
const SIGNALS: [c_int; 2] = [libc::SIGINT, libc::SIGTERM];

/// The last signal that arrived, or 0.
static RECEIVED: AtomicI32 = AtomicI32::new(0);

extern "C" fn record(signal: c_int) {
    RECEIVED.store(signal, Ordering::SeqCst);
}

/// Runs `work` with the signals deferred. If it fails and a signal has arrived, the process ends.
pub(super) fn deferred<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    // SAFETY: each handler below is a default action or `record`, which only stores to an atomic.
    let set_handler = |signal, handler| unsafe { libc::signal(signal, handler) };
    // Passing a limit on the size of files then fails the write instead of ending the process.
    #[cfg(unix)]
    set_handler(libc::SIGXFSZ, libc::SIG_IGN);
    let mut caught = Vec::new();
    for signal in SIGNALS {
        // A signal that is ignored, as under `nohup`, stays ignored.
        match set_handler(signal, record as *const () as libc::sighandler_t) {
            libc::SIG_IGN => _ = set_handler(signal, libc::SIG_IGN),
            _ => caught.push(signal),
        }
    }
    let outcome = work();
    for signal in caught {
        set_handler(signal, libc::SIG_DFL);
    }
    if let (Err(_), signal @ 1..) = (&outcome, RECEIVED.load(Ordering::SeqCst)) {
        // SAFETY: `raise` has no preconditions.
        unsafe { libc::raise(signal) };
    }
    outcome
}

/// Fails if a signal has arrived.
pub(super) fn check() -> io::Result<()> {
    match RECEIVED.load(Ordering::SeqCst) {
        0 => Ok(()),
        // Not `ErrorKind::Interrupted`, which `write_all` would retry.
        _ => Err(io::Error::other("interrupted")),
    }
}

/// A writer that fails once a signal has arrived.
pub(super) struct Interruptible<W>(pub(super) W);

impl<W: Write> Write for Interruptible<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check().and_then(|()| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
