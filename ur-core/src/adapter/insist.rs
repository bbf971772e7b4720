//! Retries of a driver's waits and polls. If such a call fails for lack of resources, the work may still
//! be running, so the adapter must not return until it has a real answer.

use std::thread;
use std::time::{Duration, Instant};

use crate::types::error::{ErrorKind, Result};

const PAUSE: Duration = Duration::from_millis(1);
/// Drivers also report a lack of resources once a kernel's fault has ended all their work, for good.
const RETRY_LIMIT: Duration = Duration::from_secs(1);

/// Repeats a driver's wait while that call itself fails for a shortage, as the work may then
/// still be running. It retries for as long as host memory is short. Any other out-of-resources
/// error that lasts a second counts as a lost device.
///
/// `ask` must not return the failure of a command, which would only come again.
#[inline]
pub fn insist<T>(mut ask: impl FnMut() -> Result<T>) -> Result<T> {
    let mut first_error = None;
    loop {
        let error = match ask() {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::OutOfHostMemory => first_error = None,
            ErrorKind::OutOfDeviceMemory | ErrorKind::OutOfResources => {
                if first_error.get_or_insert_with(Instant::now).elapsed() > RETRY_LIMIT {
                    return Err(error.into_kind(ErrorKind::DeviceLost));
                }
            }
            _ => return Err(error),
        }
        thread::sleep(PAUSE);
    }
}

/// As [`insist`], for a poll. While the host is short of memory, the answer is "not yet".
#[inline]
pub fn insist_on_poll(mut ask: impl FnMut() -> Result<bool>) -> Result<bool> {
    insist(|| match ask() {
        Err(error) if error.kind() == ErrorKind::OutOfHostMemory => Ok(false),
        answer => answer,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::error::Error;
    use ErrorKind::*;

    fn after(refusals: impl IntoIterator<Item = ErrorKind>) -> Result<(), ErrorKind> {
        let mut refusals = refusals.into_iter();
        insist(|| refusals.next().map_or(Ok(()), |kind| Err(Error::new(kind, "refused"))))
            .map_err(|error| error.kind())
    }

    #[test]
    fn a_shortage_is_retried_and_any_other_failure_is_the_answer() {
        assert_eq!(after([OutOfHostMemory, OutOfDeviceMemory, OutOfResources]), Ok(()));
        assert_eq!(after([OutOfHostMemory, Driver]), Err(Driver));
    }

    #[test]
    fn a_poll_does_not_wait_for_host_memory() {
        assert!(!insist_on_poll(|| Err(Error::new(OutOfHostMemory, "refused"))).unwrap());
    }

    #[test]
    fn a_shortage_on_the_device_that_never_ends_is_its_loss() {
        assert_eq!(after(std::iter::repeat(OutOfResources)), Err(DeviceLost));
    }
}
