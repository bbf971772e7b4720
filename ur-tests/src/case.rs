//! One case of the suite, and how it is run. A case always gives a verdict: an error, a panic and a
//! hang are all failures. Surviving a crash takes a child process, which `process` provides.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use crate::Subject;

/// The default time limit of a case: long enough for the slowest on a CPU driver of a busy machine.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(300);

/// How a case ended.
///
/// ```
/// use ur_tests::{Subject, Verdict};
///
/// let subject = Subject::new(&unified_runtime::default_device()?, &[]);
/// match ur_tests::cases()[0].run(&subject) {
///     Verdict::Fail(reason) => panic!("{reason}"),
///     other => println!("{other:?}"),
/// }
/// # Ok::<(), unified_runtime::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The device behaved as it must.
    Pass,
    /// The device misbehaved. The text says how.
    Fail(String),
    /// The device lacks what the case needs. The text says what.
    Skip(String),
}

/// Why a case ends early.
#[derive(Debug)]
pub(crate) enum Stop {
    Fail(String),
    Skip(String),
}

/// The result of a case, or of a step of one.
pub(crate) type Checked<T = ()> = Result<T, Stop>;

impl From<ur_core::Error> for Stop {
    fn from(error: ur_core::Error) -> Self {
        Self::Fail(format!("{error:?}"))
    }
}

impl<T> From<ur_core::TransferError<T>> for Stop {
    fn from(failure: ur_core::TransferError<T>) -> Self {
        failure.error.into()
    }
}

impl From<Stop> for Verdict {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Fail(reason) => Self::Fail(reason),
            Stop::Skip(reason) => Self::Skip(reason),
        }
    }
}

/// The code of a case.
type Body = dyn Fn(&Subject) -> Checked + Send + Sync;

/// One behaviour that every device must have. [`cases`](crate::cases()) lists them all.
///
/// ```
/// let cases = ur_tests::cases();
/// assert!(cases.iter().any(|case| case.name() == "copy_rect/3d_with_offsets"));
/// ```
#[derive(Clone)]
pub struct Case {
    name: String,
    body: Arc<Body>,
}

impl Case {
    pub(crate) fn new(
        name: impl Into<String>,
        body: impl Fn(&Subject) -> Checked + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), body: Arc::new(body) }
    }

    /// The case's group and behaviour, such as `copy_rect/3d_with_offsets`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs the case in this process, on a thread of its own. A panic is a failure, and so is a case
    /// that has not ended after five minutes, whose thread is left behind.
    pub fn run(&self, subject: &Subject) -> Verdict {
        self.run_within(subject, TIME_LIMIT)
    }

    pub(crate) fn run_within(&self, subject: &Subject, limit: Duration) -> Verdict {
        let (body, subject) = (Arc::clone(&self.body), subject.clone());
        let (sender, receiver) = mpsc::channel();
        let spawned = thread::Builder::new().name(self.name.clone()).spawn(move || {
            let verdict = match panic::catch_unwind(AssertUnwindSafe(move || body(&subject))) {
                Ok(Ok(())) => Verdict::Pass,
                Ok(Err(stop)) => stop.into(),
                Err(payload) => {
                    Verdict::Fail(format!("panicked: {}", ur_core::adapter::panic_text(&*payload)))
                }
            };
            // The receiver is gone once the time limit has passed.
            let _ = sender.send(verdict);
        });
        match spawned {
            Ok(_) => receiver.recv_timeout(limit).unwrap_or_else(|_| {
                Verdict::Fail(format!("the case had not ended after {limit:?}"))
            }),
            Err(error) => Verdict::Fail(format!("the case's thread did not start: {error}")),
        }
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Case({})", self.name)
    }
}

/// The cases of `group` that are named after these functions.
macro_rules! named {
    ($group:literal: $($body:ident),+ $(,)?) => {
        vec![$($crate::Case::new(concat!($group, "/", stringify!($body)), $body)),+]
    };
}
pub(crate) use named;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference::{Flavour, Reference};

    fn subject() -> Subject {
        Subject::new(&Reference::new(Flavour::Unified).device().unwrap(), &[])
    }

    #[test]
    fn a_panic_is_a_failure_with_its_message() {
        let verdict = Case::new("queue/panics", |_| panic!("at byte {}", 7)).run(&subject());
        assert_eq!(verdict, Verdict::Fail("panicked: at byte 7".into()));
    }

    #[test]
    fn a_hang_is_a_failure() {
        let case = Case::new("queue/hangs", |_| {
            loop {
                thread::park();
            }
        });
        let verdict = case.run_within(&subject(), Duration::from_millis(10));
        assert_eq!(verdict, Verdict::Fail("the case had not ended after 10ms".into()));
    }
}
