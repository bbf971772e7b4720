//! The cases as tests that `cargo test` and nextest can list, filter and run.

use std::env;
use std::process::{self, Command, ExitCode};

use libtest_mimic::{Arguments, Completion, Trial};
use ur_core::{Device, ErrorKind, Result};

use crate::{Subject, Verdict, cases};

/// Names the test that a child process is to run.
const ALONE: &str = "UR_TEST_ALONE";

#[doc(hidden)]
pub fn trials(devices: &[Device]) -> Vec<Trial> {
    let on_device = |device: &Device| {
        let (id, subject) = (device.id(), Subject::new(device, devices));
        cases().into_iter().map(move |case| {
            let subject = subject.clone();
            Trial::ignorable_test(format!("{}@{id}", case.name()), move || {
                match case.run(&subject) {
                    Verdict::Pass => Ok(Completion::Completed),
                    Verdict::Skip(reason) => Ok(Completion::ignored_with(reason)),
                    Verdict::Fail(reason) => Err(reason.into()),
                }
            })
        })
    };
    devices.iter().flat_map(on_device).collect()
}

/// The `main` of a test target with `harness = false`: runs each case that the command line asks for
/// on each of `devices`, with the others as its peers. A test's name is the case's and then the
/// device's, as in `fill/every_pattern_length@host:0`. A skip is an ignored test.
pub fn main(devices: &[Device]) -> ExitCode {
    libtest_mimic::run(&Arguments::from_args(), trials(devices)).exit_code()
}

/// A test that gets a process to itself, because it counts a driver's calls, sets the driver's
/// variables or loses its device. The process is this program again, with these variables, so call
/// this before `main` does anything else: there it runs `body` and exits.
#[doc(hidden)]
pub fn alone(name: &str, variables: &[(&str, &str)], body: fn() -> Result<()>) -> Trial {
    if env::var_os(ALONE).is_some_and(|chosen| chosen == name) {
        body().expect(name);
        process::exit(0);
    }
    let mut child = Command::new(env::current_exe().unwrap_or_default());
    child.env(ALONE, name).envs(variables.iter().copied());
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

/// The devices of an adapter under test. Where its driver is missing there are none, unless
/// `UR_REQUIRE_DRIVERS` is set, which makes that an error.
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
