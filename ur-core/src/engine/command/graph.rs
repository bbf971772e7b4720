//! Graphs: commands that are validated once and enqueued many times. A replay is one command, whose
//! accesses are those of all the steps, merged.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::ptr;
use std::sync::Arc;

use rangemap::RangeMap;
use smallvec::SmallVec;

use super::{Access, Command, Destination, Mode, SubmitOptions};
use crate::adapter::{Recorder, Valid};
use crate::engine::driver::{Block, Driver, DriverKernel};
use crate::engine::memory::{Allocation, Device, Maps, Span};
use crate::engine::queue::Tick;
use crate::engine::work::{GraphWork, Memory, Route, Work};
use crate::threads::gate::Guarded;
use crate::types::convention::COUNT_BYTES;
use crate::types::error::{Result, refuse};
use crate::types::geometry::{Footprint, Shape};

/// A graph in the making.
pub(crate) struct Recording {
    device: Arc<Device>,
    steps: Vec<Work<'static>>,
    uses: UsesByAddress,
}

pub(crate) struct Graph {
    pub(crate) device: Arc<Device>,
    work: Arc<GraphWork>,
    uses: UsesByAddress,
}

/// What a recording becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// The adapter's own graph, where it can have one.
    Native,
    /// A list, which costs the driver nothing to make.
    List,
}

/// By the address of each allocation, which is the order of their locks.
type UsesByAddress = BTreeMap<usize, Uses>;

/// How a graph uses one allocation.
struct Uses {
    allocation: Arc<Allocation>,
    replica: usize,
    /// What all the steps together do to each byte.
    modes: RangeMap<u64, Mode>,
    /// The exact bytes of each step, and whether it writes them.
    footprints: HashSet<(Footprint, bool)>,
}

impl Uses {
    fn new(access: &Access<'_>) -> Self {
        let (allocation, replica) = (Arc::clone(access.span.allocation()), access.replica);
        Self { allocation, replica, modes: RangeMap::new(), footprints: HashSet::new() }
    }

    fn add(&mut self, access: &Access<'_>) {
        // The first step on a byte decides whether its old value is needed.
        let range = &access.range();
        let mut changes: Vec<_> = self.modes.gaps(range).map(|gap| (gap, access.mode)).collect();
        if access.mode.writes() {
            let read = self.modes.overlapping(range).filter(|(_, mode)| **mode == Mode::Read);
            let clipped =
                read.map(|(read, _)| read.start.max(range.start)..read.end.min(range.end));
            changes.extend(clipped.map(|part| (part, Mode::Update)));
        }
        self.modes.extend(changes);
    }

    fn accesses(&self) -> impl Iterator<Item = Access<'_>> {
        let modes = self.modes.iter();
        modes.map(|(range, &mode)| {
            Access::new(Span::from_range(&self.allocation, range), self.replica, mode)
        })
    }
}

impl Destination for &mut Recording {
    type Output = ();

    fn device(&self) -> &Device {
        &self.device
    }

    fn accept(self, command: &Command<'_, '_>) -> Result<()> {
        // Within a step, reads come before writes.
        let (writes, reads): (Vec<&Access<'_>>, Vec<_>) =
            command.accesses.iter().partition(|access| access.mode.writes());
        for access in reads.into_iter().chain(writes) {
            self.add_access(access).footprints.insert((access.footprint(), access.mode.writes()));
        }
        if !matches!(command.work, Work::Nothing) {
            self.steps.push(command.work.to_owned());
        }
        Ok(())
    }
}

impl Recording {
    pub(crate) fn new(device: &Arc<Device>) -> Self {
        Self { device: Arc::clone(device), steps: Vec::new(), uses: BTreeMap::new() }
    }

    fn add_access(&mut self, access: &Access<'_>) -> &mut Uses {
        let address = ptr::from_ref(access.allocation()).addr();
        let uses = self.uses.entry(address).or_insert_with(|| Uses::new(access));
        uses.add(access);
        uses
    }

    /// Adds a replay of `graph` as one step. No adapter records those, so the whole is then a list.
    pub(crate) fn add_graph(&mut self, graph: &Graph) -> Result<()> {
        if !Arc::ptr_eq(&graph.device, &self.device) {
            let (recorded, own) = (graph.device.id(), self.device.id());
            refuse!(InvalidDevice, "a part of the graph is for {recorded}, but another for {own}");
        }
        for (address, uses) in &graph.uses {
            uses.accesses().for_each(|access| _ = self.add_access(&access));
            self.uses.entry(*address).and_modify(|own| own.footprints.extend(&uses.footprints));
        }
        self.steps.push(Work::Graph(Cow::Owned(Arc::clone(&graph.work))));
        Ok(())
    }

    pub(crate) fn finish(self, form: Form) -> Result<Graph> {
        let Self { device, mut steps, uses } = self;
        let driver = &device.driver;
        driver.check_alive()?;
        let counts = save_counts(driver, &mut steps)?;
        let needs_host = steps.iter().any(|step| step.route(driver) == Route::Host);
        let is_flat = !steps.iter().any(|step| matches!(step, Work::Graph(_)));
        let can_record = form == Form::Native && is_flat && !needs_host && !steps.is_empty();
        let recorder = if can_record { driver.native.record_graph()? } else { None };
        let record = |mut recorder: Box<dyn Recorder>| {
            for step in &steps {
                // SAFETY: the steps own their memory and kernels, and are dropped after the graph.
                step.for_each_command(|command| unsafe { recorder.add(&Valid(command)) })?;
            }
            recorder.finish().map(Guarded::new)
        };
        let native = recorder.map(record).transpose()?;
        let borrows_program = steps.iter().any(Work::borrows_program);
        let work = Arc::new(GraphWork { native, steps, needs_host, borrows_program, counts });
        Ok(Graph { device, work, uses })
    }
}

/// Adds a step after each indirect launch that copies its counts to one block, as later steps may
/// overwrite them. Replays that run at once write the same values there, as neither changes an input.
fn save_counts(
    driver: &Driver,
    steps: &mut Vec<Work<'static>>,
) -> Result<Option<(Block, Vec<Arc<DriverKernel>>)>> {
    let size: u64 = steps.iter().filter_map(Work::counts).map(|counts| counts.size()).sum();
    if size == 0 {
        return Ok(None);
    }
    let (block, mut kernels) = (driver.device_pool.take(size)?, Vec::new());
    for step in std::mem::take(steps) {
        let copy = step.counts().map(|counts| {
            let offset = block.offset + COUNT_BYTES * kernels.len() as u64;
            kernels.extend_from_slice(counts.kernels);
            let [source, target] =
                [counts.mem, &block.mem].map(|mem| Memory::Device(Cow::Owned(mem.clone())));
            Work::Copy {
                source,
                target,
                shape: Shape::linear(counts.offset, offset, counts.size()),
            }
        });
        steps.push(step);
        steps.extend(copy);
    }
    Ok(Some((block, kernels)))
}

impl Graph {
    pub(crate) fn step_count(&self) -> usize {
        self.work.steps.len()
    }
}

pub(crate) fn replay(options: &SubmitOptions<'_>, graph: &Graph) -> Result<Tick> {
    let Graph { device, work, uses } = graph;
    if !ptr::eq(&**device, options.device) {
        let (recorded, own) = (device.id(), options.device.id());
        refuse!(InvalidDevice, "the graph is for {recorded}, but the queue is on {own}");
    }
    let accesses: SmallVec<[_; 8]> = uses.values().flat_map(Uses::accesses).collect();
    let check_maps = |allocation: &Allocation, maps: &Maps| {
        let mut footprints = uses[&ptr::from_ref(allocation).addr()].footprints.iter();
        footprints.try_for_each(|&(footprint, writes)| maps.check(footprint, writes))
    };
    let work = Work::Graph(Cow::Borrowed(work));
    options.accept(&Command { work, accesses: &accesses, check_maps: Some(&check_maps) })
}
