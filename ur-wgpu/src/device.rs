//! One device, which is either opened when the core first needs it, or is the program's own.

use std::sync::Arc;

use ur_core::adapter::{self, Lazy, MemoryKind};
use ur_core::native::{NativeDevice, Ownership};
use ur_core::{DeviceInfo, Error, ErrorKind, Result, Source};

use crate::context::Context;
use crate::description::Offer;
use crate::graph::Graph;
use crate::interop::{borrow, handle_of, release};
use crate::kernel::Program;
use crate::memory::{Mem, Staging};
use crate::queue::{Queue, Shared};
use crate::{driver, error};

enum Origin {
    Adapter(wgpu::Adapter),
    Adopted(wgpu::Device, wgpu::Queue),
}

pub(crate) struct Device {
    shared: Lazy<Arc<Shared>>,
    origin: Origin,
    offer: Offer,
    info: DeviceInfo,
}

fn foreign_queue() -> Error {
    Error::new(ErrorKind::InvalidDevice, "the wgpu queue is another device's")
}

impl Device {
    pub(crate) fn of_adapter(adapter: wgpu::Adapter) -> Result<Self> {
        let offer = Offer {
            adapter: adapter.get_info(),
            features: driver::features(&adapter),
            limits: adapter.limits(),
            matrices: adapter.cooperative_matrix_properties(),
        };
        Self::new(Origin::Adapter(adapter), offer)
    }

    pub(crate) fn adopt(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        // wgpu panics if the device's own queue has been dropped.
        if !error::catch("queue", || device.queue() == *queue).unwrap_or(false) {
            return Err(foreign_queue());
        }
        let (adapter, features, limits) =
            (device.adapter_info(), device.features(), device.limits());
        // Only an adapter lists the shapes of matrices.
        let offer = Offer { adapter, features, limits, matrices: Vec::new() };
        Self::new(Origin::Adopted(device.clone(), queue.clone()), offer)
    }

    fn new(origin: Origin, offer: Offer) -> Result<Self> {
        Ok(Self { shared: Lazy::new(), info: offer.describe()?, origin, offer })
    }

    fn shared(&self) -> Result<&Arc<Shared>> {
        self.shared.get_or_try_init(|| {
            let (device, queue) = match &self.origin {
                Origin::Adapter(adapter) => driver::open(adapter)?,
                Origin::Adopted(device, queue) => (device.clone(), queue.clone()),
            };
            let is_adopted = matches!(self.origin, Origin::Adopted(..));
            Ok(Arc::new(Shared::new(Context::new(device, queue, self.info.limits, is_adopted)?)))
        })
    }

    fn context(&self) -> Result<&Arc<Context>> {
        Ok(&self.shared()?.stream.context)
    }
}

// SAFETY: each allocation is a buffer or host memory of its own, and all objects hold the context. Every
// call of wgpu that can panic is caught.
unsafe impl adapter::Device for Device {
    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn details(&self) -> Result<adapter::Details> {
        Ok(self.offer.details(&self.info))
    }

    fn allocate(&self, size: u64, kind: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        match kind.staging {
            true => Ok(Arc::new(Staging::new(size)?)),
            false => Ok(Arc::new(Mem::new(self.context()?, size)?)),
        }
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Queue::new(self.shared()?)))
    }

    /// wgpu stages every transfer itself, so the core's staging would be a second copy.
    fn takes_caller_memory(&self, copy: &adapter::Copy<'_>) -> bool {
        copy.shape.is_linear()
    }

    /// wgpu tracks whole buffers: it would order their parts, and not copy between them.
    fn shares_allocations(&self) -> bool {
        false
    }

    fn build(&self, source: &Source<'_>) -> Result<Arc<dyn adapter::Program>> {
        let adapter::Code::Wgsl(text) = source.code() else {
            return Err(adapter::lacks("form of code but WGSL"));
        };
        let Offer { adapter, features, .. } = &self.offer;
        if matches!(self.origin, Origin::Adopted(..))
            && driver::may_have_fxc(adapter.backend, *features)
        {
            let message = "the adopted Direct3D device may have the compiler FXC, whose optimiser gives wrong results. \
                Use DXC and request SHADER_INT64, SHADER_F16 or SUBGROUP, or draw with the device of `export_device`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Arc::new(Program::parse(self.context()?, text)?))
    }

    fn create_profiling_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        self.create_queue()
    }

    fn record_graph(&self) -> Result<Option<Box<dyn adapter::Recorder>>> {
        Ok(Some(Box::new(Graph::new(self.shared()?))))
    }

    fn native(&self) -> Result<NativeDevice> {
        let context = self.context()?;
        context.share();
        Ok(NativeDevice::new(0, handle_of(&context.device), handle_of(&context.device)))
    }

    unsafe fn adopt_buffer(
        &self,
        handle: u64,
        size: u64,
        ownership: Ownership,
    ) -> Result<Arc<dyn adapter::Mem>> {
        // SAFETY: the caller guarantees that the handle is the address of a `wgpu::Buffer`.
        let mem = Mem::adopt(self.context()?, unsafe { borrow(handle) }, size)?;
        // SAFETY: the same, and that an owned one is in a `Box`.
        unsafe { release::<wgpu::Buffer>(handle, ownership) };
        Ok(mem)
    }

    unsafe fn adopt_queue(
        &self,
        handle: u64,
        ownership: Ownership,
    ) -> Result<Box<dyn adapter::Queue>> {
        // SAFETY: the caller guarantees that the handle is the address of a `wgpu::Queue`.
        if *unsafe { borrow::<wgpu::Queue>(handle) } != self.context()?.queue {
            return Err(foreign_queue());
        }
        // SAFETY: the same, and that an owned one is in a `Box`.
        unsafe { release::<wgpu::Queue>(handle, ownership) };
        self.context()?.share();
        self.create_queue()
    }
}
