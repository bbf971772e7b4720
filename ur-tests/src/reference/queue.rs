//! The reference adapter's queues and events. A queue sends each command to its own thread, which runs
//! them in order with plain loops.

use std::sync::{Arc, OnceLock, mpsc};
use std::{ptr, thread};

use ur_core::adapter::{self, Command, HostLaunch, Memory, Shape, Valid, downcast, downcast_mut};
use ur_core::{Error, ErrorKind, Result};

use super::{Hook, Mem};

/// Set once, with the outcome of the work before it.
type Signal = Arc<OnceLock<Result<()>>>;

/// What a queue's thread does next.
pub(crate) enum Work {
    Fill {
        start: *mut u8,
        size: usize,
        pattern: Vec<u8>,
    },
    Copy {
        source: *const u8,
        target: *mut u8,
        shape: Shape,
    },
    Launch(HostLaunch),
    /// Blocks until the signal is set.
    Wait(Signal),
    /// Sets the signal to the outcome of the work so far.
    Raise(Signal),
    /// Makes this the outcome of the signals from here on.
    Report(Result<()>),
}

// SAFETY: the core keeps a command's memory alive, and free of conflicting use, until it completes.
unsafe impl Send for Work {}

impl Work {
    /// # Safety
    ///
    /// The memory that the work points to is valid and free of conflicting use.
    unsafe fn run(self, outcome: &mut Result<()>) {
        match self {
            Self::Fill { start, size, pattern } => {
                let run = pattern.repeat(size.min(4096).div_ceil(pattern.len()).max(1));
                for done in (0..size).step_by(run.len()) {
                    // SAFETY: these bytes lie within the fill.
                    unsafe { ptr::copy(run.as_ptr(), start.add(done), run.len().min(size - done)) };
                }
            }
            Self::Copy { source, target, shape } => {
                let (width, height) = (shape.extent.width as usize, shape.extent.height);
                for (y, z) in (0..shape.extent.rows()).map(|row| (row % height, row / height)) {
                    let [from, to] = [shape.source, shape.target].map(|at| at.at(0, y, z) as usize);
                    // SAFETY: this row lies within the copy.
                    unsafe { ptr::copy(source.add(from), target.add(to), width) };
                }
            }
            Self::Launch(launch) => {
                // SAFETY: the memory is valid, and this one call runs each group once.
                let ran = unsafe { launch.run(0..launch.groups()) };
                *outcome = outcome.clone().and(ran);
            }
            Self::Wait(signal) => _ = signal.wait(),
            Self::Raise(signal) => _ = signal.set(outcome.clone()),
            Self::Report(report) => *outcome = report,
        }
    }
}

pub(super) struct Queue(mpsc::Sender<Work>);

impl Queue {
    pub(super) fn new(hook: Hook) -> Result<Self> {
        let (sender, receiver) = mpsc::channel::<Work>();
        let serve = move || {
            let mut outcome = Ok(());
            for mut work in receiver {
                hook(&mut work);
                // SAFETY: the caller of `submit` keeps the memory valid and free of conflicting use
                // until the command completes.
                unsafe { work.run(&mut outcome) };
            }
        };
        match thread::Builder::new().name("ur-reference".into()).spawn(serve) {
            Ok(_) => Ok(Self(sender)),
            Err(error) => Err(Error::new(ErrorKind::OutOfResources, error.to_string())),
        }
    }

    fn send(&self, work: Work) -> Result<()> {
        self.0.send(work).map_err(|_| Error::new(ErrorKind::DeviceLost, "the queue's thread ended"))
    }

    fn signal(&self) -> Result<Signal> {
        let signal = Signal::default();
        self.send(Work::Raise(Arc::clone(&signal))).map(|()| signal)
    }
}

fn address(memory: Memory<'_>) -> Result<*mut u8> {
    match memory {
        Memory::Mem(mem) => downcast::<Mem>(mem).map(|mem| mem.bytes.start().as_ptr()),
        Memory::Caller(pointer) => Ok(pointer),
    }
}

// SAFETY: one thread runs everything in the order of the calls, and keeps a failure until `recover`.
unsafe impl adapter::Queue for Queue {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        self.send(match &**command {
            Command::Fill(fill) => Work::Fill {
                start: address(Memory::Mem(fill.target))?.wrapping_add(fill.offset as usize),
                size: fill.size as usize,
                pattern: fill.pattern.to_vec(),
            },
            Command::Copy(copy) => Work::Copy {
                source: address(copy.source)?,
                target: address(copy.target)?,
                shape: copy.shape,
            },
            Command::Launch(launch) => {
                Work::Launch(HostLaunch::new(launch, |mem| address(Memory::Mem(mem)))?)
            }
            other => return Err(other.unsupported()),
        })
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Event(Signal::default())))
    }

    fn record(&self, event: &mut dyn adapter::Event) -> Result<()> {
        downcast_mut::<Event>(event)?.0 = self.signal()?;
        Ok(())
    }

    fn wait(&self, event: &dyn adapter::Event) -> Result<()> {
        self.send(Work::Wait(Arc::clone(&downcast::<Event>(event)?.0)))
    }

    fn finish(&self) -> Result<()> {
        self.signal()?.wait().clone()
    }

    fn recover(&self) {
        // Without its thread the queue fails every call anyway.
        let _ = self.send(Work::Report(Ok(())));
    }
}

struct Event(Signal);

// SAFETY: the queue's thread raises the signal after all the work before it.
unsafe impl adapter::Event for Event {
    fn poll(&self) -> Result<bool> {
        self.0.get().cloned().transpose().map(|outcome| outcome.is_some())
    }

    fn wait(&self) -> Result<()> {
        self.0.wait().clone()
    }
}
