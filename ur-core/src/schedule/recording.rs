//! Commands that are validated once and enqueued many times.

use std::sync::Arc;

use super::Tick;
use super::claims::Claim;
use super::launch::{self, OwnedLaunch};
use super::order::{Order, Turn, Use, enqueue};
use super::task::{Place, Task};
use super::timeline::Route;
use crate::adapter::{self, Command, Valid};
use crate::geometry::{Footprint, Layout, Shape};
use crate::memory::Allocation;
use crate::validate::{CheckedCopy, CheckedFill, CheckedLaunch, Side, Span};
use crate::{Device, Result};

/// Commands for one device, with the bytes that they use.
pub(crate) struct Recording {
    device: Device,
    claims: Vec<(Arc<Allocation>, Footprint, Use)>,
    steps: Vec<Task>,
}

/// A finished recording.
pub(crate) struct Replay {
    pub(crate) device: Device,
    claims: Vec<(Arc<Allocation>, Footprint, Use)>,
    steps: Arc<Steps>,
}

/// What a replay keeps while it is in flight. Its memory is protected by its place in the order.
pub(super) struct Steps {
    pub(super) native: Option<Box<dyn adapter::Graph>>,
    pub(super) list: Vec<Task>,
    /// Whether the adapter takes each of them as it is.
    direct: bool,
}

impl Recording {
    pub(crate) fn new(device: &Device) -> Self {
        Self { device: device.clone(), claims: Vec::new(), steps: Vec::new() }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    /// Leaves out a claim that says nothing new, so that a replay does not pay for it.
    fn claim(&mut self, allocation: &Arc<Allocation>, footprint: Footprint, using: Use) {
        let mut recent = self.claims.iter().rev().take(32);
        if !recent.any(|(it, bytes, how)| {
            Arc::ptr_eq(it, allocation) && (*bytes, *how) == (footprint, using)
        }) {
            self.claims.push((Arc::clone(allocation), footprint, using));
        }
    }

    pub(crate) fn fill(&mut self, fill: &CheckedFill<'_>) -> Result<()> {
        let (allocation, offset, size) =
            (fill.target.allocation(), fill.target.offset(), fill.target.size());
        let (_, block) = allocation.replica_on(&self.device)?;
        if size > 0 {
            self.claim(allocation, Footprint::linear(offset, size), Use::writing(size, allocation));
            let (target, offset) = (Arc::clone(&block.mem), block.offset + offset);
            self.steps.push(Task::Fill { target, offset, size, pattern: fill.pattern.into() });
        }
        Ok(())
    }

    pub(crate) fn copy(&mut self, copy: &CheckedCopy<'_>) -> Result<()> {
        let (Side::Buffer(source), Side::Buffer(target)) = (copy.source, copy.target) else {
            unreachable!("a graph takes no host memory")
        };
        let Shape { source: from, target: to, extent } = copy.shape;
        let resolve = |span: Span<'_>, layout: Layout| -> Result<_> {
            let (_, block) = span.allocation().replica_on(&self.device)?;
            Ok((
                Place::Mem(Arc::clone(&block.mem)),
                Layout { offset: block.offset + layout.offset, ..layout },
            ))
        };
        let (read, written) = (resolve(source, from)?, resolve(target, to)?);
        if extent.width > 0 {
            let writing = Use::writing(extent.bytes(), target.allocation());
            self.claim(source.allocation(), Footprint { layout: from, extent }, Use::Read);
            self.claim(target.allocation(), Footprint { layout: to, extent }, writing);
            let shape = Shape { source: read.1, target: written.1, extent };
            self.steps.push(Task::Copy { source: read.0, target: written.0, shape });
        }
        Ok(())
    }

    pub(crate) fn launch(&mut self, launch: &CheckedLaunch<'_>) -> Result<()> {
        let owned = OwnedLaunch::new(&self.device, launch)?;
        if !launch.grid.groups().contains(&0) {
            let bounds = launch.arguments.iter().filter_map(crate::Arg::bound);
            for (bound, claim) in bounds.zip(launch::claims(launch.arguments)) {
                self.claim(bound.span.allocation(), claim.footprint, claim.using);
            }
            self.steps.push(Task::Launch(owned.into()));
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<Replay> {
        let Self { device, claims, steps: list } = self;
        let driver = device.driver();
        driver.check_alive()?;
        let direct = list.iter().all(|step| step.lend(driver, |_| ()).is_some());
        let recorder =
            if direct && !list.is_empty() { driver.native.record_graph()? } else { None };
        let record = |mut recorder: Box<dyn adapter::Recorder>| {
            for step in &list {
                // SAFETY: the steps own their memory and kernels, and are dropped after the graph.
                step.lend(driver, |command| unsafe { recorder.add(&Valid(command)) })
                    .transpose()?;
            }
            recorder.finish()
        };
        let native = recorder.map(record).transpose()?;
        Ok(Replay { device, claims, steps: Arc::new(Steps { native, list, direct }) })
    }
}

impl Replay {
    pub(crate) fn len(&self) -> usize {
        self.steps.list.len()
    }

    /// `order` is on the recording's device.
    pub(crate) fn enqueue(&self, order: Order<'_>) -> Result<Tick> {
        let steps = &self.steps;
        let claims = self.claims.iter();
        let claims = claims.map(|&(ref allocation, footprint, using)| Claim {
            allocation,
            footprint,
            using,
        });
        let command = steps.native.as_deref().map(|graph| Valid(Command::Graph(graph)));
        let route = match &command {
            Some(command) => Route::Submit(command),
            None if steps.direct => Route::Several,
            None => Route::Host,
        };
        let push = |turn: &mut Turn<'_>| turn.push(route, || Task::Graph(Arc::clone(steps)));
        let tick = enqueue(order, |turn| turn.claim(claims, push))?;
        order.timeline.keep(tick, steps.clone());
        Ok(tick)
    }
}
