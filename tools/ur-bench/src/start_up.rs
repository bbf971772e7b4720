//! Times a cold start, from loading the driver to the first finished fill. A process starts cold only
//! once, so the `queue` benchmark runs each measurement in a child process.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use unified_runtime::{Device, Error, ErrorKind, Result, Selector};

use crate::measure::Trial;
use crate::side::{Baseline, Runtime};
use crate::work::{self, Fill, KIB};

pub(crate) const OURS: &str = "ours";
pub(crate) const DRIVER: &str = "driver";

/// Loads a device's driver, makes a context, a queue and a buffer, and finishes one fill. `device` is the
/// device as it displays itself, and `side` is `ours` or `driver`. Returns the seconds that this took, which are those of a
/// cold start only if the process has done nothing else.
///
/// # Errors
///
/// Fails if there is no such side or device, if a call fails, or if the fill leaves wrong bytes.
pub fn start_up(side: &str, device: &str) -> Result<f64> {
    let refusal = || {
        let message = format!("start_up: there is no side {side:?} on a device {device:?}");
        Error::new(ErrorKind::InvalidValue, message)
    };
    let (id, name) =
        device.strip_suffix(')').and_then(|text| text.split_once(" (")).ok_or_else(refusal)?;
    let fill = Fill::new(4, 64 * KIB);
    let start = Instant::now();
    let first_fill = |mut trial: Box<dyn Trial + '_>| {
        trial.batch(1)?;
        let seconds = start.elapsed().as_secs_f64();
        trial.check(&mut Vec::new()).map(|()| seconds)
    };
    match side {
        OURS => {
            let runtime = Runtime::open(&id.parse::<Selector>()?.device()?)?;
            first_fill(work::trial(&runtime, &fill)?)
        }
        DRIVER => {
            let (backend, index) = id.split_once(':').ok_or_else(refusal)?;
            let index = index.parse().map_err(|_| refusal())?;
            let driver = Baseline::open(backend, index, name)?.ok_or_else(refusal)?;
            first_fill(driver.trial(&fill).ok_or_else(refusal)??)
        }
        _ => Err(refusal()),
    }
}

/// Runs [`start_up`] in new processes.
pub(crate) struct ColdStart(Command);

impl ColdStart {
    pub(crate) fn new(
        program: &OsString,
        arguments: &[OsString],
        variables: &[(OsString, OsString)],
        side: &str,
        device: &Device,
    ) -> Self {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(variables.iter().cloned())
            .args(arguments)
            .arg(side)
            .arg(device.to_string())
            .stdin(Stdio::null());
        Self(command)
    }

    fn once(&mut self) -> Result<Duration> {
        let failure = |why: &str| {
            Error::new(ErrorKind::Driver, format!("the start-up process failed: {}", why.trim()))
        };
        let output = self.0.output().map_err(|error| failure(&error.to_string()))?;
        // The last line, as a driver may print lines of its own.
        let seconds = String::from_utf8_lossy(&output.stdout).lines().last().map(str::parse);
        let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.ok()?).ok());
        time.filter(|_| output.status.success()).ok_or_else(|| {
            failure(&format!("{}; {}", output.status, String::from_utf8_lossy(&output.stderr)))
        })
    }
}

impl Trial for ColdStart {
    fn batch(&mut self, count: usize) -> Result<Duration> {
        (0..count).map(|_| self.once()).sum()
    }
}
