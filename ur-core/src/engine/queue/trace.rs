//! `UR_TRACE`: every command of the process, in the JSON trace format that Perfetto opens. That
//! format allows a list without its closing bracket, so the file is valid at any moment.
//!
//! Only an earlier trace is ever overwritten, and never one that another process is writing.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Instant;
use std::{env, process};

use serde_json::{Value, json};

use super::Timeline;
use super::timeline::TimedCommand;
use crate::adapter::parse_switch;
use crate::threads::sync::Mutex;
use crate::types::error::{Result, refuse};

/// More than the first line of any trace has.
const HEADER_BYTES: u64 = 256;

pub(crate) struct Trace {
    file: Mutex<File>,
    start: Instant,
}

/// What the trace shows of a command besides its times.
pub(super) struct TraceLabel {
    pub(super) name: String,
    pub(super) buffers: Vec<Arc<str>>,
}

static TRACE: LazyLock<Result<Option<Trace>>> = LazyLock::new(|| {
    let path = PathBuf::from(env::var_os("UR_TRACE").unwrap_or_default());
    match parse_switch(path.as_os_str()) {
        Some(false) => return Ok(None),
        Some(true) => refuse!(InvalidValue, "UR_TRACE is {path:?}, but must name a file"),
        None => {}
    }
    match create(&path) {
        Ok(file) => Ok(Some(Trace { file: Mutex::new(file), start: Instant::now() })),
        Err(error) => {
            refuse!(InvalidValue, "UR_TRACE names {path:?}, which cannot be written: {error}")
        }
    }
});

/// The process's trace, if it has one.
pub(crate) fn trace() -> Result<Option<&'static Trace>> {
    TRACE.as_ref().map(Option::as_ref).map_err(Clone::clone)
}

fn header() -> Value {
    json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "Unified Runtime"}})
}

/// Starts a trace at `path`. If another process, such as this one's parent, is writing there, the
/// name gets this process's id before its extension.
fn create(path: &Path) -> io::Result<File> {
    let is_stream = path.metadata().is_ok_and(|metadata| !metadata.is_file());
    let mut options = File::options();
    let mut file = options.read(!is_stream).write(true).create(true).truncate(false).open(path)?;
    if !is_stream {
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            let mut own = path.with_extension("").with_added_extension(process::id().to_string());
            own.add_extension(path.extension().unwrap_or_default());
            return create(&own);
        }
        if file.metadata()?.len() > 0 && !is_trace(&file)? {
            return Err(io::Error::other("it exists, and is not a trace"));
        }
        file.set_len(0)?;
        file.rewind()?;
    }
    file.write_all(format!("[{}", header()).as_bytes())?;
    Ok(file)
}

fn is_trace(file: &File) -> io::Result<bool> {
    let mut line = Vec::new();
    BufReader::new(file.take(HEADER_BYTES)).read_until(b'\n', &mut line)?;
    let Some(entries) = line.strip_prefix(b"[") else { return Ok(false) };
    let first = serde_json::Deserializer::from_slice(entries).into_iter::<Value>().next();
    Ok(first.is_some_and(|entry| entry.is_ok_and(|entry| entry == header())))
}

impl Trace {
    fn write(&self, entry: &Value) {
        // A full disk must not fail the program that is being traced.
        let _ = self.file.lock().write_all(format!(",\n{entry}").as_bytes());
    }

    pub(super) fn add_track(&self, timeline: &Timeline) {
        let (track, name) = (timeline.number, timeline.to_string());
        self.write(
            &json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": name}}),
        );
    }

    /// Adds a command that has ended well.
    pub(super) fn add_command(&self, timeline: &Timeline, command: &TimedCommand) {
        let driver = &timeline.driver;
        let (Some(label), Ok(profile), Ok(calibration)) =
            (&command.trace_label, command.timing.profile(driver), driver.calibration())
        else {
            return;
        };
        // Counting back from now also works for a device whose clock started after the trace did.
        let now = Instant::now();
        let ago = i128::from(calibration.on_device(now)) - i128::from(profile.start);
        let start = ((now - self.start).as_nanos() as i128 - ago).max(0) as u64;
        let microseconds = |nanoseconds: u64| nanoseconds as f64 / 1e3;
        let buffers: Vec<&str> = label.buffers.iter().map(|label| &**label).collect();
        self.write(&json!({
            "ph": "X",
            "name": label.name,
            "pid": 1,
            "tid": timeline.number,
            "ts": microseconds(start),
            "dur": microseconds(profile.complete - profile.start),
            "args": {
                "command": command.tick,
                "waited_us": microseconds(profile.start - profile.queued),
                "buffers": buffers,
            },
        }));
    }
}
