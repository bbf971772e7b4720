//! The `Side` trait: the same few calls on this runtime and on each raw driver. `work` is written against
//! it, so every side of a cell does the same work and gets the same check.

mod cuda;
mod empty;
mod host;
mod idle;
mod level_zero;
mod opencl;
mod peer;
mod runtime;
mod vulkan;

use std::ops::Range;

use unified_runtime::{Access, Device, Result};

pub(crate) use self::cuda::{Cuda, Libraries, LibraryCall};
use self::host::Host;
pub(crate) use self::idle::idle_device;
use self::level_zero::LevelZero;
use self::opencl::OpenCl;
pub(crate) use self::runtime::{Runtime, other_host_device};
use self::vulkan::Vulkan;
use crate::measure::Trial;
use crate::work::{self, Kernel, Shape, Work};

/// Enqueues what [`Side::launcher`] was asked for.
pub(crate) type Launcher<Q> = Box<dyn Fn(&Q) -> Result<()>>;

/// Enqueues the given number of launches of what [`Side::kernel`] was asked for, on the same buffers.
pub(crate) type KernelLauncher<S> =
    Box<dyn Fn(&<S as Side>::Queue, &[<S as Side>::Buffer], usize) -> Result<()>>;

/// One way to a device, used as a competent user would. Commands that borrow
/// host memory block. Only `finish` waits for the others.
pub(crate) trait Side {
    /// The side's name in errors.
    const NAME: &'static str;
    /// Whether the side has queues and an empty kernel.
    const HAS_QUEUES: bool = true;

    type Queue;
    type Buffer;

    /// Whether the side has a fill for patterns of this length, from this byte on.
    fn fills(&self, _pattern: usize, _start: usize) -> bool {
        true
    }

    /// Whether the side has a form of this kernel.
    fn has_kernel(&self, _: &Kernel) -> bool {
        false
    }

    /// Restores, outside the timed part, any state of the thread that another side may change.
    fn enter(&self) -> Result<()> {
        Ok(())
    }

    fn queue(&self) -> Result<Self::Queue>;

    fn buffer(&self, size: usize, access: Access) -> Result<Self::Buffer>;

    /// Creates a buffer that the host can access too.
    fn shared_buffer(&self, size: usize) -> Result<Self::Buffer> {
        self.buffer(size, Access::ReadWrite)
    }

    /// Builds a kernel that does nothing, to be launched this many times with one item.
    fn launcher(&self, _launches: usize) -> Result<Launcher<Self::Queue>> {
        Err(unified_runtime::adapter::lacks("kernels"))
    }

    /// Builds one of the WGSL kernels, or its form for this side, to be launched on these buffers.
    fn kernel(&self, _: &Kernel, _: &[Self::Buffer]) -> Result<KernelLauncher<Self>> {
        Err(unified_runtime::adapter::lacks("these kernels"))
    }

    fn fill(
        &self,
        queue: &Self::Queue,
        to: &Self::Buffer,
        bytes: Range<usize>,
        pattern: &[u8],
    ) -> Result<()>;

    /// A shape that is one contiguous run takes the linear call, as it does in `write` and `read`.
    fn copy(
        &self,
        queue: &Self::Queue,
        from: &Self::Buffer,
        to: &Self::Buffer,
        shape: &Shape,
    ) -> Result<()>;

    fn write(
        &self,
        queue: &Self::Queue,
        from: &[u8],
        to: &Self::Buffer,
        shape: &Shape,
    ) -> Result<()>;

    fn read(
        &self,
        queue: &Self::Queue,
        from: &Self::Buffer,
        to: &mut [u8],
        shape: &Shape,
    ) -> Result<()>;

    fn finish(&self, queue: &Self::Queue) -> Result<()>;
}

/// A raw driver.
pub(crate) enum Baseline {
    Cuda(Cuda),
    LevelZero(LevelZero),
    OpenCl(OpenCl),
    Vulkan(Vulkan),
    Host(Host),
}

impl Baseline {
    /// The driver behind a device of this runtime, if there is a baseline for its backend. Adapters
    /// leave out devices that they cannot use, so it is the first with that name from `index` on.
    pub(crate) fn open(backend: &str, index: usize, name: &str) -> Result<Option<Self>> {
        Ok(match backend {
            "cuda" => Some(Self::Cuda(Cuda::open(index)?)),
            "opencl" => Some(Self::OpenCl(OpenCl::open(index, name)?)),
            "vulkan" => Some(Self::Vulkan(Vulkan::open(index, name)?)),
            "level_zero" => Some(Self::LevelZero(LevelZero::open(index, name)?)),
            "host" => Some(Self::Host(Host)),
            _ => None,
        })
    }

    /// `work` on this driver, if it has such an operation.
    pub(crate) fn trial<'a>(&'a self, work: &'a impl Work) -> Option<Result<Box<dyn Trial + 'a>>> {
        fn on<'a, S: Side>(
            side: &'a S,
            work: &'a impl Work,
        ) -> Option<Result<Box<dyn Trial + 'a>>> {
            work.runs_on(side).then(|| work::trial(side, work))
        }
        match self {
            Self::Cuda(side) => on(side, work),
            Self::OpenCl(side) => on(side, work),
            Self::Vulkan(side) => on(side, work),
            Self::LevelZero(side) => on(side, work),
            Self::Host(side) => on(side, work),
        }
    }

    /// Whether there is a driver to load and a context to make.
    pub(crate) fn starts_up(&self) -> bool {
        !matches!(self, Self::Host(_))
    }

    /// CUDA on the same card. Only `selected` devices count, so that no other driver is loaded.
    pub(crate) fn cuda_on_same_card(&self, selected: &[Device]) -> Result<Option<Self>> {
        let with_uuid = |uuid| {
            let ids = selected.iter().map(Device::id).filter(|id| id.backend == "cuda");
            ids.map(|id| id.index).find(|&ordinal| Cuda::uuid(ordinal).ok() == Some(uuid))
        };
        let ordinal = match self {
            Self::Cuda(cuda) => Some(cuda.ordinal()),
            Self::OpenCl(opencl) => opencl.uuid().and_then(with_uuid),
            Self::Vulkan(vulkan) => with_uuid(vulkan.uuid()),
            Self::LevelZero(_) | Self::Host(_) => None,
        };
        ordinal.map(|ordinal| Cuda::open(ordinal).map(Self::Cuda)).transpose()
    }

    /// On CUDA, the same driver with a plain kernel in place of its rect copy.
    pub(crate) fn plain_kernel(&self) -> Result<Option<Self>> {
        let Self::Cuda(cuda) = self else { return Ok(None) };
        Ok(Some(Self::Cuda(Cuda::open(cuda.ordinal())?.with_plain_kernel()?)))
    }
}
