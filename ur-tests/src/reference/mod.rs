//! A plain asynchronous adapter, written straight from the traits, with a thread for each queue. Its
//! devices are the peers of every device under test. A hook lets tests delay its work or add bugs to it.

mod queue;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use ur_core::adapter::{self, Code, MemoryKind};
use ur_core::{DeviceInfo, DeviceKind, Error, ErrorKind, Features, Result, Source};
use ur_system::Memory;

pub(crate) use queue::Work;

/// How a device's memory can be reached, which decides the routes that the core takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flavour {
    /// Has host pointers, takes the caller's memory, and copies from other reference devices.
    Unified,
    /// Has host pointers, through which the core makes transfers.
    Mapped,
    /// Has no host pointers, like a GPU behind a bus.
    Discrete,
}

impl Flavour {
    pub(crate) const ALL: [Self; 3] = [Self::Unified, Self::Mapped, Self::Discrete];
}

/// Sees each piece of work on its queue's thread, just before it runs.
type Hook = Arc<dyn Fn(&mut Work) + Send + Sync>;

/// The adapter, and its one device.
#[derive(Clone)]
pub(crate) struct Reference {
    flavour: Flavour,
    hook: Hook,
}

impl Reference {
    pub(crate) fn new(flavour: Flavour) -> Self {
        Self::with_hook(flavour, |_| ())
    }

    /// `hook` may delay work, replace it, or change it to touch other bytes of the same range.
    pub(crate) fn with_hook(
        flavour: Flavour,
        hook: impl Fn(&mut Work) + Send + Sync + 'static,
    ) -> Self {
        Self { flavour, hook: Arc::new(hook) }
    }

    pub(crate) fn device(&self) -> Result<ur_core::Device> {
        Ok(ur_core::Device::from_adapter(self)?.remove(0))
    }
}

impl adapter::Adapter for Reference {
    fn name(&self) -> &'static str {
        "reference"
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        Ok(vec![Arc::new(self.clone())])
    }
}

// SAFETY: each allocation is a heap block of its own, and staging memory gives its host pointer.
unsafe impl adapter::Device for Reference {
    fn info(&self) -> DeviceInfo {
        let mut info = DeviceInfo::new(format!("{:?}", self.flavour), DeviceKind::Cpu, 2 << 30);
        info.features = Features::CLOSURES
            | Features::LOCAL_ARGUMENTS
            | Features::F16
            | Features::F64
            | Features::INT64
            | Features::INT64_ATOMICS
            | Features::SUBGROUPS;
        adapter::allow_closures(&mut info.limits);
        info.features.set(Features::DIRECT_MAP, self.flavour != Flavour::Discrete);
        info
    }

    fn allocate(&self, size: u64, kind: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        let bytes = Memory::new(size)
            .ok_or_else(|| Error::new(ErrorKind::OutOfDeviceMemory, "the host has no room"))?;
        // New memory is not zero, so that a missing zeroing or migration shows.
        // SAFETY: the block was just allocated with `size` bytes, and nothing else refers to it.
        unsafe { bytes.start().write_bytes(0xa5, size as usize) };
        let visible = kind.staging || self.flavour != Flavour::Discrete;
        Ok(Arc::new(Mem { bytes, visible }))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(queue::Queue::new(Arc::clone(&self.hook))?))
    }

    fn takes_caller_memory(&self, _: &adapter::Copy<'_>) -> bool {
        self.flavour == Flavour::Unified
    }

    fn copies_from(&self, other: &dyn adapter::Device) -> bool {
        self.flavour == Flavour::Unified && (other as &dyn Any).is::<Self>()
    }

    fn build(&self, source: &Source<'_>) -> Result<Arc<dyn adapter::Program>> {
        let Code::Closures(kernels) = source.code() else { return Err(adapter::lacks("compiler")) };
        Ok(Arc::new(Vec::from(kernels)))
    }
}

struct Mem {
    bytes: Memory,
    visible: bool,
}

// SAFETY: the pointer is the aligned block itself, and completing an event publishes writes.
unsafe impl adapter::Mem for Mem {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        self.visible.then(|| self.bytes.start())
    }
}
