//! The cases as tests that `cargo test` and nextest can list, filter and run.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};
use ur_core::Device;

use crate::{Subject, Verdict, cases};

/// Every case on each of `devices`, with the others as its peers. A trial's name is the case's and
/// then the device's, as in `fill/every_pattern_length@host:0`. A skip is an ignored test.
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

/// The `main` of a test target with `harness = false`: runs those [`trials`] that the command line
/// asks for.
pub fn main(devices: &[Device]) -> ExitCode {
    libtest_mimic::run(&Arguments::from_args(), trials(devices)).exit_code()
}
