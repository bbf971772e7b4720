//! The drivers' own handles, for sharing devices, memory, queues and events with other code.
//!
//! | | `cuda` | `opencl` | `level_zero` | `vulkan` | `host` |
//! |---|---|---|---|---|---|
//! | platform | | `cl_platform_id` | driver handle | `VkInstance` | |
//! | device | `CUdevice` | `cl_device_id` | device handle | `VkPhysicalDevice` | |
//! | context | the primary `CUcontext` | `cl_context` | context handle | `VkDevice` | |
//! | queue | `CUstream` | `cl_command_queue` | immediate command list | `VkQueue` | |
//! | buffer | `CUdeviceptr` | `cl_mem` | pointer | `VkBuffer` | pointer |
//! | event | `CUevent` | `cl_event` | event handle | timeline `VkSemaphore` and value | |
//!
//! A handle that the runtime gives out is borrowed. One that it adopts must be of the device's own
//! context. Where a backend has no such handle, the error's kind is `Unsupported`.

use std::fmt;
use std::sync::Arc;

use crate::error::{during, refuse};
use crate::memory::Allocation;
use crate::schedule::{self, Timeline};
use crate::{Arg, Buffer, Context, Device, Event, Pod, Queue, Result, adapter};

/// Who releases a handle that the runtime adopts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The caller does, after the runtime's object is dropped. A queue's events must not be asked
    /// for their handles after that.
    Borrowed,
    /// The runtime does, unless adopting it fails.
    Owned,
}

/// A device's handles, which last as long as it does. Those that its backend lacks are 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the module's table has them")]
pub struct NativeDevice {
    pub platform: u64,
    pub device: u64,
    pub context: u64,
}

impl NativeDevice {
    /// For adapters.
    pub fn new(platform: u64, device: u64, context: u64) -> Self {
        Self { platform, device, context }
    }
}

/// Where a buffer is on one device, for as long as it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NativeBuffer {
    /// The driver's allocation, which other buffers may share.
    pub handle: u64,
    /// The buffer's first byte within that.
    pub offset: u64,
}

/// A driver's event, which keeps its meaning for as long as this value lives.
pub struct NativeEvent {
    /// The event.
    pub handle: u64,
    /// On Vulkan, the value that the semaphore reaches.
    pub value: u64,
    _marker: Arc<dyn adapter::Event>,
}

fn present<T>(what: &str, handle: Option<T>) -> Result<T> {
    match handle {
        Some(handle) => Ok(handle),
        None => refuse!(Unsupported, "the backend has no native {what}"),
    }
}

fn not_null(handle: u64) -> Result<u64> {
    if handle == 0 {
        refuse!(NullHandle, "the handle is null");
    }
    Ok(handle)
}

impl Device {
    /// Its [native](self) handles.
    pub fn native(&self) -> Result<NativeDevice> {
        during("native", || self.driver().native.native())
    }

    /// Makes a [native](self) event one that wait lists take. `value` counts on Vulkan only. While a
    /// queue is behind such an event, enqueuing on it never waits for room.
    ///
    /// # Safety
    ///
    /// `handle` is such an event, and is not reset or recorded again while the result or a command
    /// that waits for it is left. On Level Zero the host can see it.
    pub unsafe fn adopt_event(
        &self,
        handle: u64,
        value: u64,
        ownership: Ownership,
    ) -> Result<Event> {
        during("adopt_event", || {
            // SAFETY: the caller's promise is the same.
            let event =
                unsafe { self.driver().native.adopt_event(not_null(handle)?, value, ownership) }?;
            Ok(Event::new(schedule::adopt_event(self, event)?, None))
        })
    }
}

impl Context {
    /// Makes a [native](self) buffer of `len` elements on `device` one of this context's. It keeps its
    /// bytes. Dropping it waits for its commands, and leaves its latest bytes in the native buffer.
    ///
    /// # Safety
    ///
    /// `handle` is such a buffer, which no other buffer of the runtime shares a byte with. Its address
    /// is a multiple of 256, and on Vulkan it has the usages for transfers, storage, uniforms and
    /// addresses; its `VkDeviceMemory` always stays the caller's.
    /// Other code uses it only as [`Queue::share`] describes.
    pub unsafe fn adopt_buffer<T: Pod>(
        &self,
        device: &Device,
        handle: u64,
        len: usize,
        ownership: Ownership,
    ) -> Result<Buffer<T>> {
        during("adopt_buffer", || {
            let (size, native) = (Buffer::<T>::size_of(len)?, &device.driver().native);
            // SAFETY: the caller's promise is the same.
            let adopt = || unsafe { native.adopt_buffer(not_null(handle)?, size, ownership) };
            Allocation::adopt(self.members(), device, size, adopt).map(Buffer::of)
        })
    }

    /// Makes a [native](self) queue on `device` one of this context's. Vulkan has none to adopt, as
    /// its queues come with their device. Dropping the result waits for its work.
    ///
    /// # Safety
    ///
    /// `handle` is such a queue, and runs in order if it is OpenCL's. On Level Zero it is of the
    /// first group of engines that computes, and other code does not use it during the runtime's calls.
    pub unsafe fn adopt_queue(
        &self,
        device: &Device,
        handle: u64,
        ownership: Ownership,
    ) -> Result<Queue> {
        during("adopt_queue", || {
            self.check_holds(device)?;
            // SAFETY: the caller's promise is the same.
            let native =
                unsafe { device.driver().native.adopt_queue(not_null(handle)?, ownership) }?;
            let timeline = Timeline::adopted(device.driver(), native);
            Ok(Queue::new(self.clone(), device.clone(), timeline, false))
        })
    }
}

impl Queue {
    /// Its [native](self) handle. A `VkQueue` is shared with other queues, and may be used only while
    /// all of the device's are finished.
    pub fn native(&self) -> Result<u64> {
        during("native", || present("queue", self.timeline().native_handle()))
    }

    /// Orders other code's use of these buffers with the runtime's. Call it before that code puts work
    /// on the [native queue](Self::native), which then finds the buffers' bytes, and again afterwards,
    /// so that later commands and waits follow that work.
    ///
    /// It blocks until the driver has all the queue's commands. For work on another native queue, also
    /// [`finish`](Self::finish) this one first, and end that work before the second call.
    pub fn share(&self, buffers: &[Arg<'_>]) -> Result<()> {
        during("share", || {
            let tick = schedule::touch(self.order("share", &[]), buffers)?;
            self.timeline().hand_over(tick)
        })
    }
}

impl<T: Pod> Buffer<T> {
    /// Its [native](self) handle on `device`. [`Queue::share`] puts its bytes there.
    pub fn native(&self, device: &Device) -> Result<NativeBuffer> {
        during("native", || {
            let (_, block) = self.allocation().replica_on(device)?;
            Ok(NativeBuffer {
                handle: present("buffer", block.mem.native())?,
                offset: block.offset,
            })
        })
    }
}

impl Event {
    /// A [native](self) event that completes no sooner than this one. It blocks until the driver has
    /// the command. Keep the result until all that waits for it has done so.
    pub fn native(&self) -> Result<NativeEvent> {
        during("native", || {
            let marker = self.point().native_marker()?;
            let (handle, value) = present("event", marker.native())?;
            Ok(NativeEvent { handle, value, _marker: marker })
        })
    }
}

impl fmt::Debug for NativeEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NativeEvent({:#x}, {})", self.handle, self.value)
    }
}
