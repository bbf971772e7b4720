//! A whole adapter, and the suite run on it. Its memory is the heap, and its queues have no thread:
//! a command has ended when `submit` returns, so there is never anything to wait for.
//!
//! `cargo run --release -p ur-tests --example adapter`

use std::alloc::{self, Layout};
use std::process::ExitCode;
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use ur_core::adapter::{self, Command, Memory, MemoryKind, Valid, downcast};
use ur_core::{Device, DeviceInfo, DeviceKind, Error, ErrorKind, Result};

/// The adapter, its one device, and each of its queues and events: none of them has any state.
struct Heap;

impl adapter::Adapter for Heap {
    fn name(&self) -> &'static str {
        "heap"
    }

    unsafe fn devices(&self) -> Result<Vec<Arc<dyn adapter::Device>>> {
        Ok(vec![Arc::new(Heap)])
    }
}

// SAFETY: each allocation is a block of its own, with a host pointer.
unsafe impl adapter::Device for Heap {
    fn info(&self) -> DeviceInfo {
        DeviceInfo::new("The heap", DeviceKind::Cpu, 2 << 30)
    }

    fn allocate(&self, size: u64, _: MemoryKind) -> Result<Arc<dyn adapter::Mem>> {
        let shortage = || Error::new(ErrorKind::OutOfDeviceMemory, format!("no {size} bytes left"));
        let layout = Layout::from_size_align(size as usize, 16).map_err(|_| shortage())?;
        // SAFETY: the core never asks for zero bytes.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(shortage)?;
        Ok(Arc::new(Block { start, layout }))
    }

    fn create_queue(&self) -> Result<Box<dyn adapter::Queue>> {
        Ok(Box::new(Heap))
    }
}

struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block never touches its bytes, and the core orders the commands that do.
unsafe impl Send for Block {}
// SAFETY: a shared block gives out only its pointer, and the core orders the uses of that.
unsafe impl Sync for Block {}

// SAFETY: the pointer is the aligned block itself.
unsafe impl adapter::Mem for Block {
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        Some(self.start)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `allocate` made it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}

fn start_of(memory: Memory<'_>) -> Result<*mut u8> {
    match memory {
        Memory::Mem(mem) => Ok(downcast::<Block>(mem)?.start.as_ptr()),
        Memory::Caller(start) => Ok(start),
    }
}

// SAFETY: each command touches just its own bytes, and has ended before the next call.
unsafe impl adapter::Queue for Heap {
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()> {
        match &**command {
            Command::Fill(fill) => {
                let start = start_of(Memory::Mem(fill.target))?.wrapping_add(fill.offset as usize);
                // SAFETY: a valid fill is in bounds, and nothing else uses its bytes meanwhile.
                let bytes = unsafe { slice::from_raw_parts_mut(start, fill.size as usize) };
                bytes
                    .iter_mut()
                    .zip(fill.pattern.iter().cycle())
                    .for_each(|(byte, value)| *byte = *value);
            }
            Command::Copy(copy) => {
                let (source, target) = (start_of(copy.source)?, start_of(copy.target)?);
                // SAFETY: a valid copy is in bounds, and reads no byte that it writes.
                unsafe { adapter::copy_rows(source, target, &copy.shape) };
            }
            other => return Err(other.unsupported()),
        }
        Ok(())
    }

    fn create_event(&self) -> Result<Box<dyn adapter::Event>> {
        Ok(Box::new(Heap))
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

// SAFETY: whatever came before an event had ended when it was recorded.
unsafe impl adapter::Event for Heap {
    fn poll(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<ExitCode> {
    Ok(ur_tests::main(&Device::from_adapter(&Heap)?))
}
