//! The worker's side: it opens the devices, runs the cases that its parent asks for, and replies.
//!
//! A thread reads the requests, so the worker notices its parent's death and ends even while a case
//! or a driver hangs.

use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, ptr, thread};

use ur_core::{Context, Device, Error, ErrorKind, Result};

use super::protocol::{OUTPUT_ENDS, REPLIES_BEGIN, Reply, Request, Target, WORKER_VARIABLE};
use crate::{Subject, Verdict, cases};

/// Whether a [`Runner`](super::Runner) started this process, which must then call [`serve`].
pub fn is_worker() -> bool {
    env::var_os(WORKER_VARIABLE).is_some()
}

/// Lets the code that loads drivers say which one is next, so that a crash is put down to it.
#[derive(Debug)]
pub struct Loading<'a> {
    parent: &'a Parent,
    excluded: &'a [String],
}

impl Loading<'_> {
    /// Announces that this backend is about to be loaded. If it returns false, the backend has failed
    /// before, and must be left alone.
    pub fn begin(&self, backend: &str) -> bool {
        self.announce(&Target { id: backend.into(), name: "the backend's driver".into() })
    }

    fn announce(&self, target: &Target) -> bool {
        let is_allowed = !self.excluded.contains(&target.id);
        if is_allowed {
            self.parent.reply(&Reply::Opening(target.clone()));
        }
        is_allowed
    }
}

/// Answers the parent's requests until it asks for the exit, on the devices that `load` gives. The
/// program should then return the result from `main`.
pub fn serve(load: impl FnOnce(&Loading<'_>) -> Result<Vec<Device>>) -> ExitCode {
    let parent = match Parent::connect() {
        Ok(parent) => parent,
        Err(error) => {
            eprintln!("cannot reach the parent process: {error}");
            return ExitCode::FAILURE;
        }
    };
    let Ok(Request::Open { excluded }) = parent.requests.recv() else { return ExitCode::FAILURE };
    let loading = Loading { parent: &parent, excluded: &excluded };
    let opened = load(&loading).map_err(refusal).and_then(|devices| open(devices, &loading));
    let (targets, devices): (Vec<_>, Vec<_>) = match opened {
        Ok(opened) => opened.into_iter().unzip(),
        Err(reply) => {
            parent.reply(&reply);
            return ExitCode::FAILURE;
        }
    };
    parent.reply(&Reply::Opened(targets.clone()));

    let cases = cases();
    while let Ok(Request::Run { device: id, case: name }) = parent.requests.recv() {
        let device = targets.iter().position(|target| target.id == id).map(|at| &devices[at]);
        let verdict = match (device, cases.iter().find(|case| case.name() == name)) {
            // The parent keeps the time.
            (Some(device), Some(case)) => {
                case.run_within(&Subject::new(device, &devices), Duration::MAX)
            }
            _ => Verdict::Fail(format!("the process has no case {name} on {id}")),
        };
        parent.reply(&match verdict {
            Verdict::Pass => Reply::Passed,
            Verdict::Skip(reason) => Reply::Skipped(reason),
            Verdict::Fail(reason) => Reply::Failed(reason),
        });
    }
    ExitCode::SUCCESS
}

fn refusal(error: Error) -> Reply {
    match error.kind() {
        ErrorKind::InvalidValue => Reply::WrongSetting(error.to_string()),
        _ => Reply::NoDevice(error.to_string()),
    }
}

/// Makes a context and a queue on each device, so that what would fail every case is reported once.
fn open(devices: Vec<Device>, loading: &Loading<'_>) -> Result<Vec<(Target, Device)>, Reply> {
    let mut opened = Vec::new();
    for (target, device) in Target::of_devices(&devices).into_iter().zip(devices) {
        if loading.announce(&target) {
            let failure = |error: Error| Reply::Failed(error.to_string());
            let context = Context::new([&device]).map_err(|error| match error.kind() {
                ErrorKind::InvalidValue => refusal(error),
                _ => failure(error),
            })?;
            context.queue().map_err(failure)?;
            opened.push((target, device));
        }
    }
    Ok(opened)
}

/// The worker's ends of the pipes. They stay open until the process has ended.
#[derive(Debug)]
struct Parent {
    requests: Receiver<Request>,
    replies: ManuallyDrop<File>,
    /// A copy of standard error, which still works if a driver closes or redirects the original.
    output: ManuallyDrop<File>,
}

impl Parent {
    fn connect() -> io::Result<Self> {
        let mut replies = ManuallyDrop::new(duplicate(io::stdout())?);
        let output = ManuallyDrop::new(duplicate(io::stderr())?);
        // SAFETY: both descriptors are open, and stay so.
        if unsafe { libc::dup2(2, 1) } < 0 {
            return Err(io::Error::last_os_error());
        }
        #[cfg(target_os = "linux")]
        prepare_on_linux();
        replies.write_all(format!("\n{REPLIES_BEGIN}\n").as_bytes())?;

        let (sender, requests) = mpsc::channel();
        thread::Builder::new().name("ur-tests requests".into()).spawn(move || {
            let lines = io::stdin().lines().map_while(io::Result::ok);
            for request in lines.map_while(|line| serde_json::from_str(&line).ok()) {
                // The receiver is gone only when the process is already on its way out.
                let _ = sender.send(request);
            }
            // The parent is gone. `exit` would run the drivers' handlers, which may hang too.
            // SAFETY: `_exit` has no precondition.
            unsafe { libc::_exit(1) }
        })?;
        Ok(Self { requests, replies, output })
    }

    fn reply(&self, reply: &Reply) {
        let _ = io::stdout().flush();
        // SAFETY: a null pointer means every stream of the C library.
        unsafe { libc::fflush(ptr::null_mut()) };
        let line = serde_json::to_string(reply).expect("a reply holds only strings") + "\n";
        // A write fails only if the parent is gone, and then the request thread ends the process.
        let _ = (&*self.output).write_all(format!("\n{OUTPUT_ENDS}\n").as_bytes());
        let _ = (&*self.replies).write_all(line.as_bytes());
    }
}

/// Has the kernel end this process with its parent even if it is stopped, and keeps a crash from
/// losing what a driver has just printed with `printf`.
#[cfg(target_os = "linux")]
fn prepare_on_linux() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: this option of `prctl` takes one signal number. `stdout` is the C library's open
    // stream, and an unbuffered one needs no storage.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        libc::setvbuf(stdout, ptr::null_mut(), libc::_IONBF, 0);
    }
}

/// A second descriptor for this stream, which other programs do not inherit.
#[cfg(unix)]
fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// A second handle for this stream.
#[cfg(windows)]
fn duplicate(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}
