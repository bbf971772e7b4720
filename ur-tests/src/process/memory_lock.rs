//! A lock that all the machine's runners share, so that one case at a time takes gigabytes of memory.
//! Drivers for CPUs overcommit, and the system would kill one of several such cases.
//!
//! The runner takes it before it sends the case, so the wait is no part of the case's time limit.

use std::env;
use std::fs::{File, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

const FILE_NAME: &str = "ur-tests-memory.lock";
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The holder may have been suspended. After this time the case runs anyway, and checks for itself that
/// the memory is free.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

/// Returns the locked file, whose drop unlocks it, or none if the lock cannot be had.
pub(super) fn acquire(on_tick: &mut dyn FnMut()) -> Option<File> {
    let path = env::temp_dir().join(FILE_NAME);
    // Reading is enough for a lock, and works on another user's file too.
    let file = File::create_new(&path).or_else(|_| File::open(&path)).ok()?;
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Some(file),
            Err(TryLockError::WouldBlock) if start.elapsed() < LONGEST_WAIT => {
                on_tick();
                thread::sleep(POLL_INTERVAL);
            }
            Err(_) => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_runner_ticks_until_the_first_lets_go() {
        let (mut first, mut ticks) = (acquire(&mut || {}), 0);
        assert!(first.is_some());
        let second = acquire(&mut || {
            ticks += 1;
            first.take_if(|_| ticks == 2);
        });
        assert!(second.is_some() && first.is_none());
    }
}
