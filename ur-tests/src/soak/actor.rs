//! One thread's random commands on queues and buffers that other threads use too.
//!
//! An actor owns a range of each shared buffer, and some buffers whole, so its model needs no lock.
//! Actors still share the buffers' state and the queues, so they race in zeroing, migration and waits.
//! `ur-model` compiles this file too.

use std::ops::Range;

use fastrand::Rng;
use ur_core::{
    Arg, Buffer, Context, Error, Event, Features, Graph, Grid, HostKernel, Kernel, Queue, Rect,
    Slice, Source,
};

/// The bytes that an actor has in each buffer.
pub(crate) const SHARE: usize = 64;
/// The row pitch of rect commands, in bytes.
const ROW: usize = 8;

/// What an actor can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Act {
    Fill,
    Copy,
    CopyRect,
    Replay,
    Launch,
    Write,
    WriteAsync,
    MapMut,
    MapOverwrite,
    Read,
    ReadRect,
    Map,
    Wait,
    Poll,
    Finish,
    Trim,
    NewQueue,
    NewBuffer,
}

impl Act {
    pub(crate) const ALL: [Self; 18] = [
        Self::Fill,
        Self::Copy,
        Self::CopyRect,
        Self::Replay,
        Self::Launch,
        Self::Write,
        Self::WriteAsync,
        Self::MapMut,
        Self::MapOverwrite,
        Self::Read,
        Self::ReadRect,
        Self::Map,
        Self::Wait,
        Self::Poll,
        Self::Finish,
        Self::Trim,
        Self::NewQueue,
        Self::NewBuffer,
    ];
}

/// Why an act went wrong.
#[derive(Debug)]
pub(crate) enum Trouble {
    /// The runtime reported an error. The model still says what a read that succeeds must give.
    Failed(Error),
    WrongBytes(String),
}

impl<E: Into<Error>> From<E> for Trouble {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// An actor's range of a buffer, and the bytes that it should hold.
struct Part {
    buffer: Buffer<u8>,
    start: usize,
    model: [u8; SHARE],
}

impl Part {
    fn new(buffer: Buffer<u8>, start: usize) -> Self {
        Self { buffer, start, model: [0; SHARE] }
    }

    fn slice(&self, range: Range<usize>) -> Result<Slice<'_, u8>, Error> {
        self.buffer.slice(self.start + range.start..self.start + range.end)
    }

    /// The part as a rect of `ROW` bytes a row, from this column on.
    fn columns(&self, first: usize) -> Result<Rect<Slice<'_, u8>>, Error> {
        Ok(self.slice(0..SHARE)?.rect().at(first, 0, 0).row_pitch(ROW))
    }

    fn check(&self, range: Range<usize>, found: &[u8]) -> Result<(), Trouble> {
        same(found, &self.model[range])
    }
}

fn same(found: &[u8], expected: &[u8]) -> Result<(), Trouble> {
    if found == expected {
        return Ok(());
    }
    Err(Trouble::WrongBytes(format!("the bytes are {found:?}, not {expected:?}")))
}

/// One thread's queues, buffer ranges and random choices.
fn takes_closures(queue: &Queue) -> bool {
    queue.device().info().features.contains(Features::CLOSURES)
}

pub(crate) struct Actor {
    rng: Rng,
    context: Context,
    queues: Vec<Queue>,
    parts: Vec<Part>,
    /// The event of its last fill.
    event: Option<Event>,
    /// Adds its second buffer to its first, on the devices that take closures.
    add: Option<Kernel>,
}

impl Actor {
    /// The actor with this number, for which each of the new buffers `shared` has a [`SHARE`].
    pub(crate) fn new(
        seed: u64,
        number: usize,
        queues: &[Queue],
        shared: &[Buffer<u8>],
    ) -> Result<Self, Error> {
        let context = queues[0].context().clone();
        let mut parts = vec![Part::new(context.buffer(SHARE)?, 0)];
        parts.extend(shared.iter().map(|buffer| Part::new(buffer.clone(), number * SHARE)));
        let closures = [HostKernel::new("add", 2, |group| {
            let pairs = group.cells::<u8>(0).iter().zip(group.slice::<u8>(1));
            pairs.for_each(|(sum, &term)| sum.set(sum.get().wrapping_add(term)));
        })];
        let build = || context.program(&[Source::closures(&closures)])?.kernel("add");
        let add = queues.iter().any(takes_closures).then(build).transpose()?;
        Ok(Self {
            rng: Rng::with_seed(seed),
            context,
            queues: queues.into(),
            parts,
            event: None,
            add,
        })
    }

    /// A random act. Half of the choices are commands that do not block, so that work piles up.
    pub(crate) fn choose(&mut self) -> Act {
        let choices = if self.rng.bool() { 5 } else { Act::ALL.len() };
        Act::ALL[self.rng.usize(..choices)]
    }

    /// Does `act` on a random queue, buffer and range.
    pub(crate) fn act(&mut self, act: Act) -> Result<(), Trouble> {
        let Self { rng, context, queues, parts, event, add } = self;
        let (on, to) = (rng.usize(..queues.len()), rng.usize(..parts.len()));
        let from = (to + rng.usize(1..parts.len())) % parts.len();
        let [target, source] = parts.get_disjoint_mut([to, from]).expect("they differ");
        let (queue, start) = (&queues[on], rng.usize(..SHARE));
        let range = if rng.bool() { 0..SHARE } else { start..rng.usize(start..SHARE) + 1 };
        let bytes: Vec<_> = range.clone().map(|_| rng.u8(1..)).collect();
        let (column, rows) = (rng.usize(..ROW - 2), SHARE / ROW);
        let columns = || (0..rows).map(|row| row * ROW + column).map(|at| at..at + 3);
        let slice = target.slice(range.clone())?;
        let add = add.as_ref().filter(|_| takes_closures(queue));
        let (grid, terms) = (Grid::new([1], [1]), source.slice(range.clone())?);
        let arguments = [Arg::read_write(slice), Arg::read(terms)];
        let plus_terms = |sums: &[u8]| -> Vec<u8> {
            let pairs = sums.iter().zip(&source.model[range.clone()]);
            pairs.map(|(sum, &term)| sum.wrapping_add(term)).collect()
        };
        let written = match act {
            Act::Fill => {
                let period = (1..=5).rfind(|period| range.len() % period == 0).unwrap_or(1);
                *event = Some(queue.with_event().fill_pattern(slice, &bytes[..period])?);
                bytes[..period].repeat(range.len() / period)
            }
            Act::Copy => {
                queue.copy(source.slice(range.clone())?, slice)?;
                source.model[range.clone()].into()
            }
            Act::CopyRect => {
                queue.copy_rect(source.columns(column)?, target.columns(column)?, [3, rows, 1])?;
                columns()
                    .for_each(|at| target.model[at.clone()].copy_from_slice(&source.model[at]));
                return Ok(());
            }
            Act::Replay => {
                let mut graph = Graph::builder(queue.device());
                graph.copy(source.slice(range.clone())?, slice)?;
                graph.fill(slice.slice(..1)?, bytes[0])?;
                // SAFETY: one item adds the bytes of two slices that share none.
                add.map(|add| unsafe { graph.launch(add, grid, &arguments) }).transpose()?;
                queue.replay(&graph.build()?)?;
                let copied = [&bytes[..1], &source.model[range.clone()][1..]].concat();
                if add.is_some() { plus_terms(&copied) } else { copied }
            }
            Act::Launch => {
                let Some(add) = add else { return Ok(()) };
                // SAFETY: one item adds the bytes of two slices that share none.
                unsafe { queue.launch(add, grid, &arguments) }?;
                plus_terms(&target.model[range.clone()])
            }
            Act::Write => queue.write(slice, &bytes).map(|()| bytes)?,
            Act::WriteAsync => queue.write_async(slice, bytes)?.wait()?,
            Act::MapMut => {
                let mut map = queue.map_mut(slice)?;
                target.check(range.clone(), &map)?;
                map.copy_from_slice(&bytes);
                bytes
            }
            Act::MapOverwrite => {
                queue.map_overwrite(slice)?.copy_from_slice(&bytes);
                bytes
            }
            Act::Read => return target.check(range, &queue.read_vec(slice)?),
            Act::ReadRect => {
                let mut found = vec![0; 3 * rows];
                queue.read_rect(target.columns(column)?, Rect::new(&mut found), [3, rows, 1])?;
                return same(
                    &found,
                    &columns().flat_map(|at| target.model[at].to_vec()).collect::<Vec<_>>(),
                );
            }
            Act::Map => return target.check(range, &queue.map(slice)?),
            Act::Wait => return Ok(queue.after(&event.iter().collect::<Vec<_>>()).barrier()?),
            Act::Poll => {
                return Ok(event.iter().try_for_each(|event| event.is_complete().map(drop))?);
            }
            Act::Finish => return Ok(queue.finish()?),
            Act::Trim => {
                queue.device().trim();
                return Ok(());
            }
            Act::NewQueue => {
                return Ok(context.queue_on(queue.device()).map(|new| queues[on] = new)?);
            }
            Act::NewBuffer => {
                return Ok(context.buffer(SHARE).map(|new| parts[0] = Part::new(new, 0))?);
            }
        };
        target.model[range].copy_from_slice(&written);
        Ok(())
    }

    /// Reads each of its parts, on a random queue.
    pub(crate) fn check_all(&mut self) -> impl Iterator<Item = Result<(), Trouble>> {
        self.parts.iter().map(|part| {
            let queue = &self.queues[self.rng.usize(..self.queues.len())];
            part.check(0..SHARE, &queue.read_vec(part.slice(0..SHARE)?)?)
        })
    }
}
