//! Runs cases in a child process, so that a driver that crashes, exits or hangs fails one case and
//! not the whole run. `ur conform` and this crate's `main` both use it.
//!
//! The child, called the worker, is this same program with the same arguments. The program asks
//! [`is_worker`] early, and if it is one calls [`serve`] in place of its usual work.
//!
//! | Module | Job |
//! |---|---|
//! | this one | the [`Runner`], which decides when a worker is replaced |
//! | `child` | the parent's handle on one worker: its pipes, its time limit and its end |
//! | `memory_lock` | lets one of the machine's runners at a time run a case that takes gigabytes |
//! | `protocol` | the messages between the two |
//! | `worker` | the worker's side |

mod child;
mod memory_lock;
mod protocol;
mod worker;

use std::env;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ur_core::{Error, ErrorKind, Result};

use self::child::{Child, Death};
pub use self::protocol::Target;
use self::protocol::{Reply, Request};
pub use self::worker::{Loading, is_worker, serve};
use crate::Verdict;
use crate::case::TIME_LIMIT;
use crate::cases::needs_gigabytes;

/// The least time that a worker gets to load a driver or to exit, however short the limit of a case.
const LEAST_START_AND_EXIT_TIME: Duration = Duration::from_secs(20);

/// How a [`Runner`] treats its workers.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// A case that takes longer fails.
    pub time_limit: Duration,
    /// Whether all that a worker prints is also copied to standard error as it comes.
    pub show_output: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { time_limit: TIME_LIMIT, show_output: false }
    }
}

/// The result of one run of a case, or of a worker's start or exit.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The reason of a failure ends with what the worker printed meanwhile.
    pub verdict: Verdict,
    /// The time that it took.
    pub time: Duration,
}

/// A driver that did not load, or a device that gave no queue.
#[derive(Clone, Debug)]
pub struct StartFailure {
    /// The backend or the device.
    pub target: Target,
    /// What happened.
    pub outcome: Outcome,
}

/// What a worker found when it started.
#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// The devices on which cases can run.
    pub devices: Vec<Target>,
    /// Each backend or device that failed on the way. One that worked at the second attempt has its
    /// devices in the other list too.
    pub failures: Vec<StartFailure>,
}

/// Why a worker did not get as far as taking cases.
enum StartError {
    /// The program refused its settings or found no device, which another attempt would not change.
    Refused(Error),
    /// It failed at this backend or device.
    At(Target, String),
    /// It failed before it reached any driver.
    Early(String),
}

/// Runs cases one at a time in a worker, which it starts when needed. After a failed case it starts a
/// new one, as the failure may have lost the device or damaged the process.
///
/// The methods that wait call `on_tick` several times a second, for the caller to show progress.
#[derive(Debug)]
pub struct Runner {
    options: Options,
    program: PathBuf,
    child: Option<Child>,
    /// The ids of the devices that the latest worker offered.
    offered: Vec<String>,
    /// The backends and devices that have failed once since a worker last started well.
    failed_once: Vec<String>,
    /// The backends and devices that workers no longer touch.
    excluded: Vec<String>,
}

impl Runner {
    /// A runner with no worker yet.
    ///
    /// # Errors
    ///
    /// Fails if the system does not tell this program's path.
    pub fn new(options: Options) -> Result<Self> {
        let program = env::current_exe().map_err(|error| {
            Error::new(ErrorKind::Unsupported, format!("cannot find this program's path: {error}"))
        })?;
        let (offered, failed_once, excluded) = Default::default();
        Ok(Self { options, program, child: None, offered, failed_once, excluded })
    }

    /// Starts workers until one is ready, without the drivers and devices that keep failing.
    ///
    /// # Errors
    ///
    /// Fails if no worker can be started, if a setting is wrong, or if there is neither a device nor
    /// a failure to report.
    pub fn discover(&mut self, on_tick: &mut dyn FnMut()) -> Result<Discovery> {
        let mut found = Discovery::default();
        loop {
            let start = Instant::now();
            let (target, reason) = match self.start(on_tick) {
                Ok(devices) => return Ok(Discovery { devices, ..found }),
                Err(StartError::At(target, reason)) => (target, reason),
                Err(StartError::Refused(error)) => {
                    let all_failed =
                        error.kind() == ErrorKind::DeviceNotFound && !found.failures.is_empty();
                    return if all_failed { Ok(found) } else { Err(error) };
                }
                // The first worker may have been killed from outside.
                Err(StartError::Early(reason)) if found.failures.is_empty() => {
                    (Target { id: "worker".into(), name: "the child process".into() }, reason)
                }
                Err(StartError::Early(reason)) => {
                    return Err(Error::new(ErrorKind::Driver, reason));
                }
            };
            let outcome = Outcome { verdict: Verdict::Fail(reason), time: start.elapsed() };
            found.failures.retain(|failure| failure.target != target);
            found.failures.push(StartFailure { target, outcome });
        }
    }

    /// Runs the case with this name on the device with this id.
    pub fn run(&mut self, device: &str, case: &str, on_tick: &mut dyn FnMut()) -> Outcome {
        let ready = self.prepare(device, on_tick);
        let _lock = needs_gigabytes(case).then(|| memory_lock::acquire(on_tick));
        let start = Instant::now();
        let verdict = match ready {
            Ok(child) => self.run_in(child, device, case, on_tick),
            Err(reason) => Verdict::Fail(format!("the case did not run: {reason}")),
        };
        Outcome { verdict, time: start.elapsed() }
    }

    /// Lets the worker exit as a program does, which fails if a driver crashes or hangs then.
    pub fn finish(&mut self, on_tick: &mut dyn FnMut()) -> Outcome {
        let start = Instant::now();
        let verdict = match self.child.take() {
            None => Verdict::Pass,
            Some(mut child) => match child.exit(self.start_and_exit_limit(), on_tick) {
                Ok(()) => Verdict::Pass,
                Err(death) => Verdict::Fail(child.explain(format!("at exit, {death}"))),
            },
        };
        Outcome { verdict, time: start.elapsed() }
    }

    fn start_and_exit_limit(&self) -> Duration {
        self.options.time_limit.max(LEAST_START_AND_EXIT_TIME)
    }

    /// Takes out a worker that offers `device`.
    fn prepare(&mut self, device: &str, on_tick: &mut dyn FnMut()) -> Result<Child, String> {
        if self.child.is_none() {
            self.start(on_tick).map_err(|error| match error {
                StartError::Refused(error) => error.to_string(),
                StartError::At(_, reason) | StartError::Early(reason) => reason,
            })?;
        }
        let is_offered = self.offered.iter().any(|id| id == device);
        let child = self.child.take_if(|_| is_offered);
        child.ok_or_else(|| format!("a new process could not open {device}"))
    }

    fn run_in(
        &mut self,
        mut child: Child,
        device: &str,
        case: &str,
        on_tick: &mut dyn FnMut(),
    ) -> Verdict {
        child.send(&Request::Run { device: device.into(), case: case.into() });
        let verdict = match child.receive(self.options.time_limit, on_tick) {
            Ok(Reply::Passed) => Verdict::Pass,
            Ok(Reply::Skipped(reason)) => Verdict::Skip(reason),
            Ok(Reply::Failed(reason)) => return Verdict::Fail(child.explain(reason)),
            Ok(other) => return Verdict::Fail(child.explain(unexpected(&other))),
            Err(death) => return Verdict::Fail(child.explain(death.to_string())),
        };
        child.clear_output();
        self.child = Some(child);
        verdict
    }

    /// Makes one attempt to start a worker, and returns its devices.
    fn start(&mut self, on_tick: &mut dyn FnMut()) -> Result<Vec<Target>, StartError> {
        let mut child = Child::spawn(&self.program, self.options.show_output).map_err(|error| {
            StartError::Early(format!("cannot start {}: {error}", self.program.display()))
        })?;
        child.send(&Request::Open { excluded: self.excluded.clone() });
        let mut opening = None;
        let (reason, timed_out) = loop {
            match child.receive(self.start_and_exit_limit(), on_tick) {
                Ok(Reply::Opening(target)) => opening = Some(target),
                Ok(Reply::Opened(devices)) => {
                    self.offered = devices.iter().map(|device| device.id.clone()).collect();
                    self.failed_once.clear();
                    child.clear_output();
                    self.child = Some(child);
                    return Ok(devices);
                }
                Ok(Reply::WrongSetting(message)) => {
                    return Err(StartError::Refused(Error::new(ErrorKind::InvalidValue, message)));
                }
                Ok(Reply::NoDevice(message)) => {
                    return Err(StartError::Refused(Error::new(
                        ErrorKind::DeviceNotFound,
                        message,
                    )));
                }
                Ok(Reply::Failed(reason)) => break (reason, false),
                Ok(other) => break (unexpected(&other), false),
                Err(death) => break (death.to_string(), matches!(death, Death::TimedOut(_))),
            }
        };
        let Some(target) = opening else {
            return Err(StartError::Early(child.explain(format!("while starting, {reason}"))));
        };
        // A crash may have been chance, or a kill from outside. Another hang would take too long.
        if timed_out || self.failed_once.contains(&target.id) {
            self.excluded.push(target.id.clone());
        }
        self.failed_once.push(target.id.clone());
        let reason = child.explain(format!("while opening {}, {reason}", target.id));
        Err(StartError::At(target, reason))
    }
}

fn unexpected(reply: &Reply) -> String {
    format!("the process gave the unexpected answer {reply:?}")
}
