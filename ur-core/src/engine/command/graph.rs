//! Graphs: commands that are validated once and enqueued many times. A replay is one command, whose
//! accesses are those of all the steps, merged.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rangemap::RangeMap;

use super::{Access, Command, Destination, Mode, SubmitOptions};
use crate::adapter::{Recorder, Valid};
use crate::engine::memory::Device;
use crate::engine::queue::Tick;
use crate::engine::work::{GraphWork, Route, Work};
use crate::threads::gate::Guarded;
use crate::types::error::{Result, refuse};
use crate::types::geometry::Footprint;

/// A graph in the making.
pub(crate) struct Recording {
    device: Arc<Device>,
    steps: Vec<Work<'static>>,
    /// By the address of each allocation.
    uses: BTreeMap<usize, Uses>,
}

/// How a graph uses one allocation.
#[derive(Default)]
struct Uses {
    /// The steps' distinct accesses.
    accesses: Vec<Access<'static>>,
    seen: HashSet<(Footprint, bool)>,
    /// What all the steps together do to each byte.
    modes: RangeMap<u64, Mode>,
}

pub(crate) struct Graph {
    pub(crate) device: Arc<Device>,
    work: Arc<GraphWork>,
    accesses: Vec<Access<'static>>,
    map_checks: Vec<Access<'static>>,
}

impl Uses {
    fn add(&mut self, access: &Access<'_>) {
        if self.seen.insert((access.footprint, access.mode.writes())) {
            self.accesses.push(access.to_owned());
        }
        // The first step on a byte decides whether its old value is needed.
        let range = &access.range;
        let mut changes: Vec<_> = self.modes.gaps(range).map(|gap| (gap, access.mode)).collect();
        if access.mode.writes() {
            let read = self.modes.overlapping(range).filter(|(_, mode)| **mode == Mode::Read);
            let clipped =
                read.map(|(read, _)| read.start.max(range.start)..read.end.min(range.end));
            changes.extend(clipped.map(|part| (part, Mode::Update)));
        }
        self.modes.extend(changes);
    }

    fn merged(&self) -> impl Iterator<Item = Access<'static>> {
        let merged = |(range, &mode): (&std::ops::Range<u64>, _)| Access {
            range: range.clone(),
            mode,
            ..self.accesses[0].clone()
        };
        self.modes.iter().map(merged)
    }
}

impl Destination for &mut Recording {
    type Output = ();

    fn device(&self) -> &Device {
        &self.device
    }

    fn accept(self, command: &Command<'_, '_>) -> Result<()> {
        for access in command.accesses {
            self.uses.entry(Arc::as_ptr(&access.allocation).addr()).or_default().add(access);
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

    pub(crate) fn finish(self) -> Result<Graph> {
        let Self { device, steps, uses } = self;
        let driver = &device.driver;
        driver.check_alive()?;
        let steps_are_direct = steps.iter().all(|step| step.route(driver) == Route::Direct);
        let can_record = steps_are_direct && !steps.is_empty();
        let recorder = if can_record { driver.native.record_graph()? } else { None };
        let record = |mut recorder: Box<dyn Recorder>| {
            for step in &steps {
                // SAFETY: the steps own their memory and kernels, and are dropped after the graph.
                step.with_command(|command| unsafe { recorder.add(&Valid(command)) })
                    .transpose()?;
            }
            recorder.finish().map(Guarded::new)
        };
        let native = recorder.map(record).transpose()?;
        Ok(Graph {
            device,
            work: Arc::new(GraphWork { native, steps, steps_are_direct }),
            accesses: uses.values().flat_map(Uses::merged).collect(),
            map_checks: uses.into_values().flat_map(|uses| uses.accesses).collect(),
        })
    }
}

impl Graph {
    pub(crate) fn step_count(&self) -> usize {
        self.work.steps.len()
    }
}

pub(crate) fn replay(options: &SubmitOptions<'_>, graph: &Graph) -> Result<Tick> {
    let Graph { device, work, accesses, map_checks } = graph;
    if !std::ptr::eq(&**device, options.device) {
        let (recorded, own) = (device.id(), options.device.id());
        refuse!(InvalidDevice, "the graph is for {recorded}, but the queue is on {own}");
    }
    options.accept(&Command { work: Work::Graph(Cow::Borrowed(work)), accesses, map_checks })
}
