//! The cases as tests that `cargo test` and nextest can list, filter and run. An adapter's test
//! target calls [`main`], and each test thread then runs its cases in a child process of its own.

use std::env;
use std::process::{self, Command, ExitCode};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use ur_core::adapter::lock;
use ur_core::{Device, ErrorKind, Result};

use crate::process::{Options, Runner, Target, is_worker, serve};
use crate::{Case, Verdict, cases};

/// Names the [`alone`] test that a child process is to run.
const ALONE_VARIABLE: &str = "UR_TEST_ALONE";
/// Holds the time limit of a case, in seconds.
const TIMEOUT_VARIABLE: &str = "UR_TEST_TIMEOUT";

/// The `main` of a test target with `harness = false`: runs each case that the command line asks for
/// on each of `devices`, with the others as its peers. A test's name is the case's and then the
/// device's, as in `fill/every_pattern_length@host:0`. A skip is an ignored test, and a run in which
/// every case is skipped fails.
///
/// The cases run in child processes, which are this program with the same arguments, so it must
/// reach this call with the same devices each time. A case that crashes, exits or takes over five
/// minutes fails with what it printed, and the others still run. `UR_TEST_TIMEOUT` sets another limit
/// in seconds, and `--nocapture` shows what passing cases print too.
///
/// ```no_run
/// fn main() -> unified_runtime::Result<std::process::ExitCode> {
///     Ok(ur_tests::main(&unified_runtime::devices()?))
/// }
/// ```
pub fn main(devices: &[Device]) -> ExitCode {
    main_with(Vec::new(), devices)
}

/// As [`main`], with further tests before the suite's.
#[doc(hidden)]
pub fn main_with(mut trials: Vec<Trial>, devices: &[Device]) -> ExitCode {
    if is_worker() {
        return serve(|_| Ok(devices.to_vec()));
    }
    let arguments = Arguments::from_args();
    let pool = match options(&arguments) {
        Ok(options) => Arc::new(Pool { options, idle: Mutex::default() }),
        Err(message) => {
            eprintln!("error: {message}");
            return ExitCode::from(2);
        }
    };
    for Target { id, .. } in Target::of_devices(devices) {
        trials.extend(cases().into_iter().map(|case| {
            let (pool, id) = (Arc::clone(&pool), id.clone());
            Trial::ignorable_test(format!("{}@{id}", case.name()), move || pool.run(&id, &case))
        }));
    }
    let conclusion = libtest_mimic::run(&arguments, trials);

    let mut errors = pool.finish();
    let ran = conclusion.num_passed + conclusion.num_failed;
    // nextest runs each test in a process of its own with `--exact`, and there a skip is no failure.
    if ran == 0 && conclusion.num_ignored > 0 && !arguments.exact && !arguments.bench {
        errors.push("every case was skipped".into());
    }
    errors.iter().for_each(|error| eprintln!("error: {error}"));
    if errors.is_empty() { conclusion.exit_code() } else { ExitCode::FAILURE }
}

fn options(arguments: &Arguments) -> Result<Options, String> {
    let show_output = arguments.nocapture || arguments.show_output;
    let mut options = Options { show_output, ..Options::default() };
    if let Some(text) = env::var_os(TIMEOUT_VARIABLE) {
        let seconds = text.to_str().and_then(|text| text.trim().parse().ok());
        let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        options.time_limit = limit.filter(|limit| !limit.is_zero()).ok_or_else(|| {
            format!("{TIMEOUT_VARIABLE} is {text:?}, which is not a positive number of seconds")
        })?;
    }
    Ok(options)
}

/// The runners that the test threads share.
struct Pool {
    options: Options,
    idle: Mutex<Vec<Runner>>,
}

impl Pool {
    fn run(&self, device: &str, case: &Case) -> Result<Completion, Failed> {
        let idle = lock(&self.idle).pop();
        let mut runner = idle.map_or_else(|| Runner::new(self.options), Ok)?;
        let outcome = runner.run(device, case.name(), &mut || {});
        lock(&self.idle).push(runner);
        match outcome.verdict {
            Verdict::Pass => Ok(Completion::Completed),
            Verdict::Skip(reason) => Ok(Completion::ignored_with(reason)),
            Verdict::Fail(reason) => Err(reason.into()),
        }
    }

    /// Lets each worker exit, and returns the failures.
    fn finish(&self) -> Vec<String> {
        let failure = |mut runner: Runner| match runner.finish(&mut || {}).verdict {
            Verdict::Fail(reason) => Some(reason),
            _ => None,
        };
        lock(&self.idle).drain(..).filter_map(failure).collect()
    }
}

/// A test that gets a process to itself, because it counts a driver's calls, sets the driver's
/// variables or loses its device. The process is this program again, with these variables, so call
/// this before `main` does anything else: there it runs `body` and exits.
///
/// # Panics
///
/// Panics in that process if `body` fails.
#[doc(hidden)]
pub fn alone(name: &str, variables: &[(&str, &str)], body: fn() -> Result<()>) -> Trial {
    if env::var_os(ALONE_VARIABLE).is_some_and(|chosen| chosen == name) {
        body().expect(name);
        process::exit(0);
    }
    let mut child = Command::new(env::current_exe().unwrap_or_default());
    child.env(ALONE_VARIABLE, name).envs(variables.iter().copied());
    Trial::test(name, move || {
        let output = child.output()?;
        let report = format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
        if output.status.success() { Ok(()) } else { Err(report.into()) }
    })
}

/// A vector of [`alone`] tests that are named after these functions. Each may be followed by its
/// variables: `alone![plain, special: [("NAME", "value")]]`.
#[doc(hidden)]
#[macro_export]
macro_rules! alone {
    ($($body:ident $(: [$($variable:expr),*])?),+ $(,)?) => {
        vec![$($crate::alone(stringify!($body), &[$($($variable),*)?], $body)),+]
    };
}

/// The devices of an adapter under test. Where its driver is missing there are none.
///
/// # Errors
///
/// Passes on any other error, and that one too if `UR_REQUIRE_DRIVERS` is set.
#[doc(hidden)]
pub fn if_installed<T: Default>(devices: Result<T>) -> Result<T> {
    let required = env::var_os("UR_REQUIRE_DRIVERS").is_some();
    match devices {
        Err(error) if error.kind() == ErrorKind::DeviceNotFound && !required => {
            eprintln!("there is nothing to test: {error}");
            Ok(T::default())
        }
        devices => devices,
    }
}
