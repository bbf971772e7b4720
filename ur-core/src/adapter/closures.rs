//! Running [`HostKernel`]s, for devices whose memory is the host's.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::{fmt, mem};

use super::{Argument, Kernel, KernelInfo, Launch, Mem, Parameter, Program, downcast, lock};
use crate::types::closure::{Body, Group, HostKernel, Place};
use crate::types::error::{Error, ErrorKind, Result};
use crate::types::grid::Grid;
use crate::types::info::Limits;

/// Enough items to hide the call of a closure.
const PREFERRED_GROUP: u32 = 1024;

/// The program of a source of closures.
impl Program for Vec<HostKernel> {
    fn kernel(&self, name: &str) -> Result<Option<Arc<dyn Kernel>>> {
        Ok(self
            .iter()
            .find(|kernel| kernel.name == name)
            .map(|kernel| Arc::new(kernel.clone()) as _))
    }
}

impl Kernel for HostKernel {
    fn info(&self) -> KernelInfo {
        KernelInfo::new(Some(vec![Parameter::Unknown; self.parameters]), u32::MAX, PREFERRED_GROUP)
    }
}

/// Sets the limits of launches to those of closures.
pub fn allow_closures(limits: &mut Limits) {
    (limits.group_items, limits.group_size) = (1 << 16, [1 << 16; 3]);
    (limits.groups, limits.local_bytes) = ([u32::MAX, 1 << 16, 1 << 15], 1 << 20);
    (limits.slice_alignment, limits.binding_bytes) = (1, limits.buffer_bytes);
    // WGSL compiles to closures that run four items in the lanes of a vector.
    limits.subgroup_size = Some(4);
}

/// A launch of a closure, which owns all that it needs but its buffers. Threads may share its groups.
///
/// ```
/// use ur_core::adapter::{HostLaunch, Launch, lacks};
///
/// /// # Safety
/// ///
/// /// `launch` is a command that a queue was given, and its memory is the host's.
/// unsafe fn run_now(launch: &Launch<'_>) -> ur_core::Result<()> {
///     let start_of = |mem: &dyn ur_core::adapter::Mem| {
///         mem.host_pointer().map(|start| start.as_ptr()).ok_or_else(|| lacks("host pointer"))
///     };
///     let launch = HostLaunch::new(launch, start_of)?;
///     // SAFETY: the command still has its memory, and each group runs once.
///     unsafe { launch.run(0..launch.groups()) }
/// }
/// ```
pub struct HostLaunch {
    body: Body,
    grid: Grid,
    arguments: Arc<Arguments>,
    children: Mutex<Vec<(Grid, Body)>>,
}

struct Arguments {
    kernel: String,
    places: Vec<Place>,
    local_bytes: usize,
}

impl HostLaunch {
    /// `start_of` gives the first byte of an allocation.
    pub fn new(
        launch: &Launch<'_>,
        start_of: impl Fn(&dyn Mem) -> Result<*mut u8>,
    ) -> Result<Self> {
        let kernel = downcast::<HostKernel>(launch.kernel)?;
        let mut local_bytes = 0;
        let places = launch.arguments.iter().map(|argument| {
            Ok(match *argument {
                Argument::Buffer(binding) => Place::Buffer {
                    start: start_of(binding.mem)?.wrapping_add(binding.offset as usize),
                    size: binding.size as usize,
                    writes: binding.writes,
                },
                Argument::Value(bytes) => Place::Value(bytes.into()),
                Argument::Address(address) => Place::Value(address.to_ne_bytes().into()),
                Argument::Local(size) => {
                    let start = local_bytes;
                    local_bytes += size.next_multiple_of(super::LOCAL_ALIGNMENT) as usize;
                    Place::Local(start..start + size as usize)
                }
            })
        });
        let places = places.collect::<Result<_>>()?;
        let arguments = Arc::new(Arguments { kernel: kernel.name.clone(), places, local_bytes });
        Ok(Self {
            body: Arc::clone(&kernel.body),
            grid: launch.grid,
            arguments,
            children: Mutex::default(),
        })
    }

    /// The number of its groups.
    pub fn groups(&self) -> u64 {
        self.grid.groups().iter().fold(1, |all, &count| u64::saturating_mul(all, count))
    }

    /// Runs these of its groups. A panic ends them, and becomes the error.
    ///
    /// # Safety
    ///
    /// It was made of a queue's command and its allocations' true addresses. It still has that
    /// memory, and each group is run once.
    pub unsafe fn run(&self, groups: Range<u64>) -> Result<()> {
        let Arguments { kernel, places, local_bytes } = &*self.arguments;
        let mut local = vec![0_u128; local_bytes / size_of::<u128>()];
        let [across, down, _] = self.grid.groups();
        let run = || {
            for index in groups {
                let id = [index % across, index / across % down, index / across / down];
                let local = local.as_mut_ptr().cast();
                (self.body)(&Group {
                    id,
                    grid: self.grid,
                    places,
                    local,
                    children: &self.children,
                });
            }
        };
        panic::catch_unwind(AssertUnwindSafe(run)).map_err(|payload| {
            let text = super::panic_text(&*payload);
            Error::new(ErrorKind::KernelFailed, format!("the kernel {kernel:?} panicked: {text}"))
        })
    }

    /// The launches that its groups have enqueued, to be run in this order once they have all ended.
    pub fn take_children(&self) -> Vec<Self> {
        let child = |(grid, body)| Self {
            body,
            grid,
            arguments: Arc::clone(&self.arguments),
            children: Mutex::default(),
        };
        let children = mem::take(&mut *lock(&self.children)).into_iter().map(child);
        children.filter(|child| child.groups() > 0).collect()
    }
}

impl fmt::Debug for HostLaunch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostLaunch({:?}, {:?})", self.arguments.kernel, self.grid)
    }
}
