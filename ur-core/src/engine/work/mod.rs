//! What one command does on one device, in terms of the adapter's allocations.
//!
//! A [`Work`] borrows from the call that made it, so that submitting it allocates nothing. One that
//! must outlive the call, in a backlog or a graph, is made [owned](Work::to_owned). Most work is one
//! command of the adapter's; `steps` carries out the rest.

mod arguments;
mod host_memory;
mod launch;
mod pages;
mod staging;
mod steps;

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

pub(crate) use arguments::Arguments;
pub(crate) use host_memory::{HostBuffer, HostPointer};
pub(crate) use launch::Launch;
pub(crate) use pages::{PageKind, PageSlot, Pages};
pub(crate) use steps::{Peer, Progress, Stream};

use crate::adapter::{self, MAX_PATTERN};
use crate::engine::driver::{Block, Driver, DriverKernel, Mem};
use crate::threads::gate::Guarded;
use crate::types::convention::COUNT_BYTES;
use crate::types::error::Result;
use crate::types::geometry::Shape;

pub(crate) enum Work<'a> {
    /// Only takes a place in the queue's order.
    Nothing,
    Fill {
        target: Bytes<'a>,
        pattern: Cow<'a, [u8]>,
    },
    Copy {
        source: Memory<'a>,
        target: Memory<'a>,
        shape: Shape,
    },
    /// Copies a run of bytes from the memory of another device.
    Migrate {
        peer: Arc<dyn Peer>,
        source: Bytes<'a>,
        target: Bytes<'a>,
    },
    Launch(Launch<'a>),
    Graph(Cow<'a, Arc<GraphWork>>),
}

/// A run of bytes in an adapter's allocation.
#[derive(Clone)]
pub(crate) struct Bytes<'a> {
    pub(crate) mem: Cow<'a, Mem>,
    pub(crate) offset: u64,
    pub(crate) size: u64,
}

/// One side of a copy.
pub(crate) enum Memory<'a> {
    Device(Cow<'a, Mem>),
    /// Host memory that its owner keeps until the command completes.
    Host(HostPointer),
    /// Host memory that the work itself keeps.
    Buffer(Arc<HostBuffer>),
    /// A source that the queue keeps, of a kind that the adapter takes.
    Slot(Cow<'a, PageSlot>),
}

/// The work of a graph, which each replay keeps until it completes.
pub(crate) struct GraphWork {
    /// The adapter's own graph, if it has those. It is dropped before the steps, which own its memory.
    pub(crate) native: Option<Guarded<Box<dyn adapter::Graph>>>,
    pub(crate) steps: Vec<Work<'static>>,
    /// Whether the host has a part in any step.
    pub(crate) needs_host: bool,
    /// Whether any step [borrows a program](Work::borrows_program).
    pub(crate) borrows_program: bool,
    /// The memory to which its steps copy the counts of its indirect launches, and their kernels.
    pub(crate) counts: Option<(Block, Vec<Arc<DriverKernel>>)>,
}

/// Where some work leaves the counts of its indirect launches: three `u32` for each kernel.
pub(crate) struct Counts<'a> {
    pub(crate) mem: &'a Mem,
    /// Offset into the allocation, in bytes.
    pub(crate) offset: u64,
    pub(crate) kernels: &'a [Arc<DriverKernel>],
}

impl Counts<'_> {
    /// Size in bytes.
    pub(crate) fn size(&self) -> u64 {
        COUNT_BYTES * self.kernels.len() as u64
    }
}

/// How work reaches the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// As at most one command of the adapter's.
    Direct,
    /// As several, none of which the host waits for.
    Several,
    /// The host has a part in it, and waits for the device on the way.
    Host,
}

impl Work<'_> {
    #[inline]
    pub(crate) fn route(&self, driver: &Driver) -> Route {
        let direct_if = |is_taken| if is_taken { Route::Direct } else { Route::Host };
        match self {
            Self::Nothing => Route::Direct,
            Self::Launch(launch) => launch.route(),
            Self::Fill { target, pattern } => direct_if(
                pattern.len() <= MAX_PATTERN && driver.native.takes_fill(&target.fill(pattern)),
            ),
            Self::Copy { source, target, shape } => match (source, target) {
                (Memory::Device(_) | Memory::Slot(_), Memory::Device(_)) => Route::Direct,
                (Memory::Device(_), Memory::Host(_)) | (Memory::Host(_), Memory::Device(_)) => {
                    let (source, target, shape) =
                        (source.as_adapter(), target.as_adapter(), *shape);
                    direct_if(driver.native.takes_caller_memory(&adapter::Copy {
                        source,
                        target,
                        shape,
                    }))
                }
                _ => Route::Host,
            },
            Self::Migrate { .. } => Route::Host,
            Self::Graph(graph) if graph.native.is_some() => Route::Direct,
            Self::Graph(graph) if graph.needs_host => Route::Host,
            Self::Graph(_) => Route::Several,
        }
    }

    /// For a launch, its kernel's label or else its name.
    #[inline]
    pub(crate) fn kernel_label(&self) -> Option<&str> {
        let Self::Launch(Launch { kernel, .. }) = self else { return None };
        Some(kernel.label.as_deref().unwrap_or(&kernel.name))
    }

    /// The counts that must be checked after it, if it has an indirect launch.
    #[inline]
    pub(crate) fn counts(&self) -> Option<Counts<'_>> {
        match self {
            Self::Launch(Launch { kernel, counts: Some(Bytes { mem, offset, .. }), .. }) => {
                Some(Counts { mem, offset: *offset, kernels: std::slice::from_ref(kernel) })
            }
            Self::Graph(graph) => {
                let (block, kernels) = graph.counts.as_ref()?;
                Some(Counts { mem: &block.mem, offset: block.offset, kernels })
            }
            _ => None,
        }
    }

    /// Calls `body` with the adapter's command for work whose route is direct, unless it has none.
    #[inline]
    pub(crate) fn with_command<T>(
        &self,
        body: impl FnOnce(adapter::Command<'_>) -> T,
    ) -> Option<T> {
        Some(match self {
            Self::Nothing | Self::Migrate { .. } => return None,
            Self::Fill { target, pattern } => body(adapter::Command::Fill(target.fill(pattern))),
            Self::Copy { source, target, shape } => body(adapter::Command::Copy(adapter::Copy {
                source: source.as_adapter(),
                target: target.as_adapter(),
                shape: *shape,
            })),
            Self::Launch(launch) => launch.with_command(body),
            Self::Graph(graph) => body(adapter::Command::Graph(&***graph.native.as_ref()?)),
        })
    }

    /// Calls `submit` with each command of a graph's step in which the host has no part.
    pub(crate) fn for_each_command(
        &self,
        submit: impl FnMut(adapter::Command<'_>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Launch(launch) if launch.route() == Route::Several => {
                launch.for_each_part(None, submit)
            }
            _ => self.with_command(submit).unwrap_or(Ok(())),
        }
    }

    /// Whether it has a kernel that [borrows its program](adapter::KernelInfo::borrows_program).
    #[inline]
    pub(crate) fn borrows_program(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.kernel.info.borrows_program,
            Self::Graph(graph) => graph.borrows_program,
            _ => false,
        }
    }

    /// The kernel, graph or page that must live until the work completes, unless that is `already_kept`.
    /// A buffer needs no such help, as an allocation remembers its last users.
    #[inline]
    pub(crate) fn object_to_keep(&self, already_kept: Option<&Kept>) -> Keep {
        fn keep<T: Any + Send + Sync>(object: &Arc<T>, already_kept: Option<&Kept>) -> Keep {
            match already_kept {
                Some(kept) if std::ptr::addr_eq(&**kept, &**object) => Keep::Same,
                _ => Keep::New(Arc::clone(object) as Kept),
            }
        }
        match self {
            Self::Launch(launch) => keep::<DriverKernel>(&launch.kernel, already_kept),
            Self::Graph(graph) => keep::<GraphWork>(graph, already_kept),
            Self::Copy { source: Memory::Slot(slot), .. } => keep(&slot.page, already_kept),
            _ => Keep::Nothing,
        }
    }

    pub(crate) fn to_owned(&self) -> Work<'static> {
        match self {
            Self::Nothing => Work::Nothing,
            Self::Fill { target, pattern } => {
                Work::Fill { target: target.to_owned(), pattern: owned(&**pattern) }
            }
            Self::Copy { source, target, shape } => {
                Work::Copy { source: source.to_owned(), target: target.to_owned(), shape: *shape }
            }
            Self::Migrate { peer, source, target } => Work::Migrate {
                peer: Arc::clone(peer),
                source: source.to_owned(),
                target: target.to_owned(),
            },
            Self::Launch(launch) => Work::Launch(launch.to_owned()),
            Self::Graph(graph) => Work::Graph(owned(&**graph)),
        }
    }
}

/// An object that a queue keeps alive for a command.
pub(crate) type Kept = Arc<dyn Any + Send + Sync>;

/// The answer of [`Work::object_to_keep`].
pub(crate) enum Keep {
    Nothing,
    Same,
    New(Kept),
}

fn owned<T: ToOwned + ?Sized>(value: &T) -> Cow<'static, T> {
    Cow::Owned(value.to_owned())
}

impl Bytes<'_> {
    #[inline]
    fn mem(&self) -> &dyn adapter::Mem {
        &***self.mem
    }

    #[inline]
    fn fill<'a>(&'a self, pattern: &'a [u8]) -> adapter::Fill<'a> {
        adapter::Fill { target: self.mem(), offset: self.offset, size: self.size, pattern }
    }

    fn to_owned(&self) -> Bytes<'static> {
        Bytes { mem: owned(&*self.mem), offset: self.offset, size: self.size }
    }
}

impl Memory<'_> {
    #[inline]
    fn as_adapter(&self) -> adapter::Memory<'_> {
        match self {
            Self::Device(mem) => adapter::Memory::Mem(&****mem),
            Self::Host(pointer) => adapter::Memory::Caller(pointer.0),
            Self::Buffer(buffer) => adapter::Memory::Caller(buffer.start().0),
            Self::Slot(slot) => slot.memory(),
        }
    }

    fn to_owned(&self) -> Memory<'static> {
        match self {
            Self::Device(mem) => Memory::Device(owned(&**mem)),
            Self::Host(pointer) => Memory::Host(*pointer),
            Self::Buffer(buffer) => Memory::Buffer(Arc::clone(buffer)),
            Self::Slot(slot) => Memory::Slot(owned(&**slot)),
        }
    }
}
