//! An adapter that accepts commands and does nothing. `latency` and `scale` run over it to measure the
//! core's own cost, and no byte of its memory can be read.

use std::sync::Arc;

use unified_runtime::adapter::{self, Adapter, Command, MemoryKind, Valid};
use unified_runtime::{
    Device, DeviceInfo, DeviceKind, Error, ErrorKind, Features, Placement, Result, Source,
};

struct Idle;

/// A device that takes fills, launches and copies between buffers, and ignores them.
pub(crate) fn idle_device() -> Result<Device> {
    Ok(Device::from_adapter(&Idle)?.swap_remove(0))
}

impl Adapter for Idle {
    fn name(&self) -> &'static str {
        "idle"
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        Ok(vec![Arc::new(Self)])
    }
}

// SAFETY: it refuses host memory, so no byte of an allocation can ever be reached.
unsafe impl adapter::Device for Idle {
    fn info(&self) -> DeviceInfo {
        let mut info = DeviceInfo::new("nothing", DeviceKind::Accelerator, 1 << 30);
        info.features = Features::CLOSURES;
        adapter::allow_closures(&mut info.limits);
        info
    }

    fn allocate(&self, _: u64, kind: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        match kind.placement {
            Placement::Device => Ok(Arc::new(Self)),
            _ => Err(Error::new(ErrorKind::Unsupported, "the idle adapter has no host memory")),
        }
    }

    fn build(&self, source: &Source<'_>) -> Result<Arc<dyn adapter::Program>> {
        let adapter::Code::Closures(kernels) = source.code() else {
            return Err(adapter::lacks("such code"));
        };
        Ok(Arc::new(kernels.to_owned()))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Self))
    }
}

// SAFETY: it has no host pointer.
unsafe impl adapter::Mem for Idle {}

// SAFETY: nothing is ever in flight, and the bytes that it leaves unwritten cannot be read.
unsafe impl adapter::Queue for Idle {
    unsafe fn submit(&self, _: &Valid<Command<'_>>) -> Result<()> {
        Ok(())
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Self))
    }

    fn record(&self, _: &mut dyn adapter::Event) -> Result<()> {
        Ok(())
    }

    fn wait(&self, _: &dyn adapter::Event) -> Result<()> {
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

// SAFETY: no command touches memory.
unsafe impl adapter::Event for Idle {
    fn poll(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
