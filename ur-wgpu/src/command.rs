//! The commands that stay on the device, as a queue and a graph both take them.

use smallvec::SmallVec;
use ur_core::Result;
use ur_core::adapter::{self, Command, Memory, Shape, downcast};

use crate::indirect::Check;
use crate::kernel::{Bound, Kernel};
use crate::memory::{Mem, Storage};
use crate::operations::{Groups, Operations};
use crate::queue::Shared;
use crate::transfer::Recorder;

/// A command that is ready to be added. A launch's pipeline is built by now, so no batch is locked meanwhile.
#[expect(
    clippy::large_enum_variant,
    reason = "it stays on the stack, so a launch allocates nothing"
)]
pub(crate) enum Prepared<'a> {
    Fill { target: &'a Storage, fill: &'a adapter::Fill<'a> },
    Copy { source: &'a Storage, target: &'a Storage, shape: &'a Shape },
    Launch { bound: Bound, values: SmallVec<[u8; 256]>, groups: [u32; 3], check: Option<Check> },
}

pub(crate) fn storage(memory: Memory<'_>) -> Result<&Storage> {
    match memory {
        Memory::Mem(mem) => downcast::<Mem>(mem).map(|mem| &*mem.storage),
        Memory::Caller(_) => Err(adapter::lacks("copies within the host's memory")),
    }
}

pub(crate) fn prepare<'a>(shared: &Shared, command: &'a Command<'a>) -> Result<Prepared<'a>> {
    Ok(match command {
        Command::Fill(fill) => Prepared::Fill { target: storage(Memory::Mem(fill.target))?, fill },
        Command::Copy(copy) => Prepared::copy(copy)?,
        Command::Launch(launch) => {
            let (bound, values) = downcast::<Kernel>(launch.kernel)?.prepare(launch)?;
            let groups = launch.grid.groups().map(|count| count as u32);
            let check = launch.groups_from.map(|from| Check::new(shared, from)).transpose()?;
            Prepared::Launch { bound, values, groups, check }
        }
        other => return Err(other.unsupported()),
    })
}

impl<'a> Prepared<'a> {
    pub(crate) fn copy(copy: &'a adapter::Copy<'a>) -> Result<Self> {
        let (source, target) = (storage(copy.source)?, storage(copy.target)?);
        Ok(Self::Copy { source, target, shape: &copy.shape })
    }

    pub(crate) fn add_to(self, shared: &Shared, operations: &mut Operations) -> Result<()> {
        match self {
            Self::Fill { target, fill } => {
                let bytes = fill.offset..fill.offset + fill.size;
                Recorder::new(shared, operations).fill(target, bytes, fill.pattern)
            }
            Self::Copy { source, target, shape } => {
                Recorder::new(shared, operations).copy(source, target, shape)
            }
            Self::Launch { bound, values, groups, check } => {
                let groups =
                    check.map_or(Groups::Given(groups), |check| check.dispatch(operations));
                bound.dispatch(operations, groups, &values);
                Ok(())
            }
        }
    }
}
