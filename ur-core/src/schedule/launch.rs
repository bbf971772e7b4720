//! Launches, as commands.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Tick;
use super::claims::Claim;
use super::order::{Order, Turn, Use, enqueue};
use super::task::Task;
use super::timeline::Route;
use crate::adapter::{self, Argument, Binding, Command, Launch, Mem, Valid};
use crate::api::program::{Bound, Given};
use crate::geometry::Footprint;
use crate::validate::CheckedLaunch;
use crate::{Arg, Device, Grid, Result};

pub(super) fn claims<'a>(arguments: &'a [Arg<'a>]) -> impl Iterator<Item = Claim<'a>> + Clone {
    let bounds = arguments.iter().filter_map(Arg::bound).filter(|it| it.span.size() > 0);
    bounds.map(|Bound { span, writes, .. }| Claim {
        allocation: span.allocation(),
        footprint: Footprint::linear(span.offset(), span.size()),
        using: if writes { Use::Update } else { Use::Read },
    })
}

/// # Safety
///
/// As for [`Queue::launch`](crate::Queue::launch).
pub(crate) unsafe fn launch(order: Order<'_>, launch: &CheckedLaunch<'_>) -> Result<Tick> {
    if launch.grid.groups().contains(&0) {
        return enqueue(order, Turn::push_nothing);
    }
    let (mut arguments, mut indirect) = (SmallVec::<[_; 16]>::new(), SmallVec::<[_; 4]>::new());
    let bind = |Bound { span, writes, .. }| -> Result<Binding<'_>> {
        let (_, block) = span.allocation().replica_on(order.device)?;
        Ok(Binding {
            mem: &*block.mem,
            offset: block.offset + span.offset(),
            size: span.size(),
            writes,
        })
    };
    for argument in launch.arguments {
        match argument.0 {
            Given::Buffer(bound) => arguments.push(Argument::Buffer(bind(bound)?)),
            Given::Indirect(bound) => indirect.push(bind(bound)?),
            Given::Value(bytes) => arguments.push(Argument::Value(bytes)),
            Given::Local(size) => arguments.push(Argument::Local(size)),
            Given::Address(address) => arguments.push(Argument::Address(address)),
        }
    }
    let (kernel, grid) = (&launch.kernel.native, launch.grid);
    let command = Valid(Command::Launch(Launch {
        kernel: &**kernel,
        grid,
        arguments: &arguments,
        indirect: &indirect,
    }));
    let task =
        || Task::Launch(OwnedLaunch::new(order.device, launch).expect("its blocks exist").into());
    let tick = enqueue(order, |turn| {
        turn.claim(claims(launch.arguments), |turn| turn.push(Route::Submit(&command), task))
    })?;
    order.timeline.keep(tick, kernel.clone());
    Ok(tick)
}

/// Enqueues a command that does nothing, but is ordered as if it used these buffers.
pub(crate) fn touch(order: Order<'_>, buffers: &[Arg<'_>]) -> Result<Tick> {
    enqueue(order, |turn| turn.claim(claims(buffers), Turn::push_nothing))
}

/// A launch that owns what it needs.
pub(super) struct OwnedLaunch {
    kernel: Arc<dyn adapter::Kernel>,
    grid: Grid,
    arguments: Vec<Owned>,
}

enum Owned {
    Memory { mem: Arc<dyn Mem>, offset: u64, size: u64, writes: bool, direct: bool },
    Value(Box<[u8]>),
    Local(u64),
    Address(u64),
}

impl OwnedLaunch {
    pub(super) fn new(device: &Device, launch: &CheckedLaunch<'_>) -> Result<Self> {
        let own = |argument: &Arg<'_>| {
            Ok(match argument.0 {
                Given::Buffer(Bound { span, writes, .. })
                | Given::Indirect(Bound { span, writes, .. }) => {
                    let (_, block) = span.allocation().replica_on(device)?;
                    let (offset, direct) =
                        (block.offset + span.offset(), matches!(argument.0, Given::Buffer(_)));
                    Owned::Memory {
                        mem: Arc::clone(&block.mem),
                        offset,
                        size: span.size(),
                        writes,
                        direct,
                    }
                }
                Given::Value(bytes) => Owned::Value(bytes.into()),
                Given::Local(size) => Owned::Local(size),
                Given::Address(address) => Owned::Address(address),
            })
        };
        let arguments = launch.arguments.iter().map(own).collect::<Result<_>>()?;
        Ok(Self { kernel: Arc::clone(&launch.kernel.native), grid: launch.grid, arguments })
    }

    pub(super) fn lend<T>(&self, body: impl FnOnce(Command<'_>) -> T) -> T {
        let (mut arguments, mut indirect) = (SmallVec::<[_; 16]>::new(), SmallVec::<[_; 4]>::new());
        for argument in &self.arguments {
            match *argument {
                Owned::Memory { ref mem, offset, size, writes, direct } => {
                    let binding = Binding { mem: &**mem, offset, size, writes };
                    if direct {
                        arguments.push(Argument::Buffer(binding))
                    } else {
                        indirect.push(binding)
                    }
                }
                Owned::Value(ref bytes) => arguments.push(Argument::Value(bytes)),
                Owned::Local(size) => arguments.push(Argument::Local(size)),
                Owned::Address(address) => arguments.push(Argument::Address(address)),
            }
        }
        let (kernel, grid) = (&*self.kernel, self.grid);
        body(Command::Launch(Launch { kernel, grid, arguments: &arguments, indirect: &indirect }))
    }
}
