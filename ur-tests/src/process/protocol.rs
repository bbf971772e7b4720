//! The messages between a runner and its worker, each one line of JSON.
//!
//! Requests travel on the worker's standard input. The worker keeps a private copy of its standard
//! output for replies, and points the original at standard error, so nothing that a driver prints
//! can reach the replies.

use serde::{Deserialize, Serialize};
use ur_core::Device;

/// The environment variable whose presence makes a process a worker.
pub(super) const WORKER_VARIABLE: &str = "UR_TEST_WORKER";

/// The worker's first line on the reply pipe once it is private. Earlier lines are a driver's.
pub(super) const REPLIES_BEGIN: &str = "<ur-tests: replies begin>";

/// A line that the worker writes to standard error with each reply. The two pipes are read apart,
/// so this tells the runner which output came before the reply.
pub(super) const OUTPUT_ENDS: &str = "<ur-tests: output ends>";

/// A device, or a backend whose driver is being loaded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// A device's id such as `opencl:0`, or a backend's name such as `opencl`.
    pub id: String,
    /// A description for people.
    pub name: String,
}

impl Target {
    /// One for each device. Devices of two instances of an adapter have equal ids, so a repeated id
    /// gets a number, as in `heap:0#2`.
    pub(crate) fn of_devices(devices: &[Device]) -> Vec<Self> {
        let target = |(index, device): (usize, &Device)| {
            let repeats = devices[..index].iter().filter(|other| other.id() == device.id()).count();
            let suffix = if repeats == 0 { String::new() } else { format!("#{}", repeats + 1) };
            Self { id: format!("{}{suffix}", device.id()), name: device.info().name.clone() }
        };
        devices.iter().enumerate().map(target).collect()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// Load the drivers and open the devices, except the backends and devices with these ids.
    Open { excluded: Vec<String> },
    /// Run one case on an opened device.
    Run { device: String, case: String },
    /// Return from `main`. There is no reply.
    Exit,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    /// The worker is about to load this backend or open this device. More replies follow.
    Opening(Target),
    /// These devices are ready for cases.
    Opened(Vec<Target>),
    /// A selector or an environment variable makes no sense.
    WrongSetting(String),
    /// The selection has no device.
    NoDevice(String),
    /// The case passed.
    Passed,
    /// The case was skipped, for this reason.
    Skipped(String),
    /// The case, or opening the device, failed for this reason.
    Failed(String),
}
