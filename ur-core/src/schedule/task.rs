//! The work of a held-back command, in a form that owns what it needs.

use std::ptr::NonNull;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Driver;
use super::crew;
use super::launch::OwnedLaunch;
use super::recording::Steps;
use super::staging::{self, Direction};
use super::timeline::Timeline;
use crate::adapter::{self, Command, Fill, MAX_PATTERN, Mem, Memory, Valid, log};
use crate::geometry::Shape;
use crate::memory::{CallerMemory, Shadow};
use crate::{Device, Result};

/// The bytes that a migration through the host moves at a time.
const MIGRATION_STEP: u64 = 32 << 20;
/// The start of a fill that is written from the host: less than the copies that it saves cost.
const FILL_SEED: u64 = 64 << 10;

pub(super) enum Task {
    Nothing,
    Fill {
        target: Arc<dyn Mem>,
        offset: u64,
        size: u64,
        pattern: SmallVec<[u8; MAX_PATTERN]>,
    },
    Copy {
        source: Place,
        target: Place,
        shape: Shape,
    },
    /// Copies a whole buffer from its replica on `owner`.
    Migrate {
        owner: Device,
        source: Arc<dyn Mem>,
        target: Arc<dyn Mem>,
        shape: Shape,
    },
    Launch(Box<OwnedLaunch>),
    Graph(Arc<Steps>),
}

pub(super) enum Place {
    Mem(Arc<dyn Mem>),
    Caller(CallerMemory),
    Shadow(Arc<Shadow>),
}

impl Place {
    fn memory(&self) -> Memory<'_> {
        match self {
            Self::Mem(mem) => Memory::Mem(&**mem),
            Self::Caller(memory) => Memory::Caller(memory.0),
            Self::Shadow(shadow) => Memory::Caller(shadow.start().0),
        }
    }
}

/// How far a task had got when it returned.
pub(super) enum Ending {
    Submitted,
    Complete,
}

impl Task {
    /// Hands `body` the task as one command, if the adapter takes it as such.
    pub(super) fn lend<T>(
        &self,
        driver: &Driver,
        body: impl FnOnce(Command<'_>) -> T,
    ) -> Option<T> {
        match self {
            &Self::Fill { ref target, offset, size, ref pattern } => {
                let fill = Fill { target: &**target, offset, size, pattern };
                driver.takes_fill(&fill).then(|| body(Command::Fill(fill)))
            }
            &Self::Copy {
                source: ref source @ Place::Mem(_),
                target: ref target @ Place::Mem(_),
                shape,
            } => Some(body(Command::Copy(adapter::Copy {
                source: source.memory(),
                target: target.memory(),
                shape,
            }))),
            Self::Launch(launch) => Some(launch.lend(body)),
            Self::Graph(steps) => steps.native.as_deref().map(|graph| body(Command::Graph(graph))),
            _ => None,
        }
    }

    /// Runs the task, as the only thread that submits to `timeline`.
    pub(super) fn run(&self, timeline: &Timeline) -> Result<Ending> {
        if let Some(submitted) = self.lend(&timeline.driver, |command| timeline.submit_now(command))
        {
            return submitted.map(|()| Ending::Submitted);
        }
        match self {
            Self::Nothing | Self::Launch(_) => {}
            &Self::Fill { ref target, offset, size, ref pattern } => {
                fill_by_doubling(timeline, &Fill { target: &**target, offset, size, pattern })?;
            }
            Self::Graph(steps) => {
                steps.list.iter().try_for_each(|step| step.run(timeline).map(drop))?
            }
            Self::Copy { source, target, shape } => {
                transfer(timeline, source.memory(), target.memory(), *shape)?;
                return Ok(Ending::Complete);
            }
            Self::Migrate { owner, source, target, shape } => {
                migrate(timeline, owner, &**source, &**target, *shape)?;
                return Ok(Ending::Complete);
            }
        }
        Ok(Ending::Submitted)
    }
}

impl Timeline {
    fn submit_now(&self, command: Command<'_>) -> Result<()> {
        self.submit(&mut self.lock_to_submit(), &Valid(command))
    }

    pub(super) fn submit_copy(
        &self,
        source: &dyn Mem,
        target: &dyn Mem,
        shape: Shape,
    ) -> Result<()> {
        let (source, target) = (Memory::Mem(source), Memory::Mem(target));
        self.submit_now(Command::Copy(adapter::Copy { source, target, shape }))
    }

    /// Waits for all that a task has submitted.
    pub(super) fn drain(&self) -> Result<()> {
        self.native.finish().inspect_err(|error| self.driver.note(error))
    }
}

/// Copies to or from host memory, and waits for that.
fn transfer(
    timeline: &Timeline,
    source: Memory<'_>,
    target: Memory<'_>,
    shape: Shape,
) -> Result<()> {
    if let (Memory::Caller(source), Memory::Caller(target)) = (source, target) {
        return copy_on_host(timeline, source, target, &shape);
    }
    let copy = adapter::Copy { source, target, shape };
    let staged = !timeline.driver.native.takes_caller_memory(&copy);
    let (direction, mem, host) = match (source, target) {
        (Memory::Caller(host), Memory::Mem(mem)) if staged => (Direction::Write, mem, host),
        (Memory::Mem(mem), Memory::Caller(host)) if staged => (Direction::Read, mem, host),
        _ => return timeline.submit_now(Command::Copy(copy)).and_then(|()| timeline.drain()),
    };
    let Some(device) = mem.host_pointer().map(NonNull::as_ptr) else {
        log("staged through page-locked memory");
        return staging::transfer(timeline, direction, mem, CallerMemory(host), shape);
    };
    log("through the buffer's host pointer");
    let (source, target) =
        if direction == Direction::Write { (host, device) } else { (device, host) };
    copy_on_host(timeline, source, target, &shape)
}

fn copy_on_host(
    timeline: &Timeline,
    source: *mut u8,
    target: *mut u8,
    shape: &Shape,
) -> Result<()> {
    timeline.drain()?;
    // SAFETY: all that the copy follows is complete, and nothing that follows it has been submitted.
    unsafe { crew::copy(crew::copier_for(shape.extent.bytes()), source, target, shape) };
    Ok(())
}

/// Writes the start of a fill, then copies what is there after itself until the range is full.
fn fill_by_doubling(timeline: &Timeline, fill: &Fill<'_>) -> Result<()> {
    let &Fill { target, offset, size, pattern } = fill;
    log("by writing the pattern and doubling it");
    let seed = pattern.repeat((size.min(FILL_SEED) as usize / pattern.len()).max(1));
    let mut filled = seed.len() as u64;
    let source = Memory::Caller(seed.as_ptr().cast_mut());
    transfer(timeline, source, Memory::Mem(target), Shape::linear(0, offset, filled))?;
    while filled < size {
        let step = filled.min(size - filled);
        timeline.submit_copy(target, target, Shape::linear(offset, offset + filled, step))?;
        filled += step;
    }
    Ok(())
}

fn migrate(
    timeline: &Timeline,
    owner: &Device,
    source: &dyn Mem,
    target: &dyn Mem,
    shape: Shape,
) -> Result<()> {
    owner.driver().check_alive()?;
    log(format_args!("{timeline}: moving {} bytes from {}", shape.extent.width, owner.id()));
    if timeline.driver.native.copies_from(&*owner.driver().native) {
        timeline.submit_copy(source, target, shape)?;
        return timeline.drain();
    }
    if let Some(bytes) = source.host_pointer() {
        return transfer(timeline, Memory::Caller(bytes.as_ptr()), Memory::Mem(target), shape);
    }
    // The owner's own queues may be busy with work that has nothing to do with this buffer.
    let courier = owner.take_timeline()?;
    let outcome = fetch(timeline, &courier, source, target, shape);
    match outcome {
        Ok(()) => owner.shelve(courier),
        // Its native queue may go on failing, and it has no command to put that down to.
        Err(_) => courier.dismiss_helper(),
    }
    outcome
}

/// Reads `source` on `courier`, and writes `target` on `timeline`.
fn fetch(
    timeline: &Timeline,
    courier: &Timeline,
    source: &dyn Mem,
    target: &dyn Mem,
    shape: Shape,
) -> Result<()> {
    if let Some(bytes) = target.host_pointer() {
        timeline.drain()?;
        return transfer(courier, Memory::Mem(source), Memory::Caller(bytes.as_ptr()), shape);
    }
    let shadow = Shadow::new(shape.extent.width.min(MIGRATION_STEP), 1)?;
    let between = Memory::Caller(shadow.start().0);
    shape.pieces(MIGRATION_STEP).iter().try_for_each(|piece| {
        let (from, to, size) = (piece.source.offset, piece.target.offset, piece.extent.width);
        transfer(courier, Memory::Mem(source), between, Shape::linear(from, 0, size))?;
        transfer(timeline, between, Memory::Mem(target), Shape::linear(0, to, size))
    })
}
