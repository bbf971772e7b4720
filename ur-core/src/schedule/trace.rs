//! `UR_TRACE`: every command of the process as a timeline, in the JSON trace format that Perfetto
//! opens. That format allows a list without its closing bracket, so the file is whole at any moment.

use std::env;
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;
use std::time::Instant;

use super::timing::Timing;
use super::{Tick, Timeline};
use crate::sync::Mutex;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Trace {
    file: Mutex<File>,
    start: Instant,
}

static TRACE: LazyLock<Result<Option<Trace>>> = LazyLock::new(|| {
    let Some(path) = env::var_os("UR_TRACE").filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    let header = br#"[{"ph":"M","name":"process_name","pid":1,"args":{"name":"Unified Runtime"}}"#;
    match File::create(&path).and_then(|mut file| file.write_all(header).map(|()| file)) {
        Ok(file) => Ok(Some(Trace { file: Mutex::new(file), start: Instant::now() })),
        Err(error) => {
            let message = format!("UR_TRACE names {path:?}, which cannot be written: {error}");
            Err(Error::new(ErrorKind::InvalidValue, message))
        }
    }
});

/// The process's trace, if it has one.
pub(crate) fn trace() -> Result<Option<&'static Trace>> {
    TRACE.as_ref().map(Option::as_ref).map_err(Error::clone)
}

impl Trace {
    fn write(&self, timeline: &Timeline, fields: &str) {
        let entry = format!(",\n{{\"pid\":1,\"tid\":{},{fields}}}", timeline.number);
        // A full disk must not fail the program that is being traced.
        let _ = self.file.lock().write_all(entry.as_bytes());
    }

    pub(super) fn name_track(&self, timeline: &Timeline) {
        self.write(
            timeline,
            &format!(r#""ph":"M","name":"thread_name","args":{{"name":"{timeline}"}}"#),
        );
    }

    /// Adds a command that has ended well.
    pub(super) fn add(&self, timeline: &Timeline, tick: Tick, label: &str, timing: &Timing) {
        let driver = &timeline.driver;
        let (Ok(profile), Ok(calibration)) = (timing.profile(driver), driver.calibration()) else {
            return;
        };
        // Counting back from now also works for a device whose clock started after the trace did.
        let now = Instant::now();
        let ago = i128::from(calibration.on_device(now)) - i128::from(profile.start);
        let start = ((now - self.start).as_nanos() as i128 - ago).max(0) as f64 / 1e3;
        let [length, waited] = [profile.complete - profile.start, profile.start - profile.queued]
            .map(|it| it as f64 / 1e3);
        let name = String::from_iter(
            label.chars().map(|it| if it.is_control() || "\"\\".contains(it) { '?' } else { it }),
        );
        let details = format!(r#"{{"command":{tick},"waited_us":{waited}}}"#);
        self.write(
            timeline,
            &format!(r#""ph":"X","name":"{name}","ts":{start},"dur":{length},"args":{details}"#),
        );
    }
}
