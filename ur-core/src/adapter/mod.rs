//! What a backend implements, and the tools that backends share.
//!
//! An adapter sees one device at a time and in-order queues. The core has validated every
//! [`Command`], zeroes and pools memory, orders queues against each other, migrates buffers and
//! emulates maps, so an adapter only has to fill and copy. All else is optional, and goes with
//! a [feature](crate::Features).
//!
//! The core only ever hands an adapter the objects that it made itself: [`downcast`] gets their
//! types back. `ur-tests/examples/adapter.rs` is a whole adapter.
//!
//! A method that returns a `Result` fails with its driver's error, and an optional one that the
//! adapter does not implement with `Unsupported`.

#![expect(clippy::missing_errors_doc, reason = "the module says it once for all the traits")]

mod clock;
mod closures;
mod command;
mod details;
pub(crate) mod host_copy;
mod insist;
mod kernel;
#[doc(hidden)]
pub mod kernels;
mod lazy;
mod log;
mod rows;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::Waker;

pub use clock::{Edge, Reading, Slot, Slots, Stamp, TIME_PAGE_BYTES};
pub use closures::{HostLaunch, allow_closures};
pub use command::{Command, Copy, Fill, MAX_PATTERN, Memory, Valid};
pub use details::{Atomics, Details, Floats, Platform};
pub use host_copy::copy_on_cores;
pub use insist::{insist, insist_on_poll};
pub use kernel::{
    Argument, Binding, Graph, GroupsFrom, Kernel, KernelInfo, LOCAL_ALIGNMENT, Launch, Parameter,
    Program, Recorder, Subgroups,
};
pub use lazy::{Lazy, lock};
pub use log::log;
pub(crate) use log::{is_logging, parse_switch};
pub use rows::{copy_rows, stream_rows};

pub use crate::threads::Background;
#[doc(hidden)]
pub use crate::threads::exit::at_exit;
pub use crate::threads::gate::pause_if_exiting;
#[doc(hidden)]
pub use crate::threads::{Job, Priority, Workers};
use crate::types::error::{Error, ErrorKind, Result};
pub use crate::types::error::{build_failure, panic_text};
pub use crate::types::geometry::{Extent, Layout, Pieces, Shape};
use crate::types::info::DeviceInfo;
pub use crate::types::memory::MemoryKind;
use crate::types::native::{NativeDevice, Ownership};
use crate::types::source::Source;
pub use crate::types::source::{Binary, Code};

/// A backend: the way to one driver's devices.
pub trait Adapter: Send + Sync {
    /// The backend's name in device ids, such as `cuda`.
    fn name(&self) -> &'static str;

    /// Loads the driver and lists its devices, in an order that does not change. The error says
    /// why there are none. Costly set-up should wait until a device is used.
    ///
    /// # Safety
    ///
    /// The caller uses the devices, and all that they make, only as these traits say that the core
    /// does. [`Device::from_adapter`](crate::Device::from_adapter) is the safe way in.
    unsafe fn devices(&self) -> Result<Vec<Arc<dyn Device>>>;
}

/// The answer of [`Adapter::devices`], from each of the driver's devices or the reason why the
/// adapter cannot use it. Those are left out, and if that is all of them the error has each reason.
pub fn usable<D: Device>(
    found: impl IntoIterator<Item = Result<D>>,
) -> Result<Vec<Arc<dyn Device>>> {
    let (mut devices, mut reasons) = (Vec::<Arc<dyn Device>>::new(), Vec::new());
    for device in found {
        match device {
            Ok(device) => devices.push(Arc::new(device)),
            Err(reason) => reasons.push(reason.to_string()),
        }
    }
    match (devices.is_empty(), reasons.is_empty()) {
        (false, _) => Ok(devices),
        (true, true) => Err(Error::new(ErrorKind::DeviceNotFound, "the driver has no device")),
        (true, false) => Err(Error::new(ErrorKind::DeviceNotFound, reasons.join("; "))),
    }
}

/// One device.
///
/// # Safety
///
/// 1. An allocation has at least the size asked for, shares no byte with another, and stays valid
///    until its [`Mem`] is dropped. It need not be zeroed.
/// 2. An allocation has a [`Mem::host_pointer`] if it is for staging, if the device has the feature
///    `DIRECT_MAP`, or if it has `SHARED_MEMORY` and the placement is not `Device`.
/// 3. Memory, queues and events keep whatever they need of the device alive.
/// 4. Its description is true. Its kernels do what their source says, and its graphs what was recorded.
/// 5. What it imports or adopts keeps the same rules as what it makes.
/// 6. No method unwinds, of the device or of anything that it makes.
pub unsafe trait Device: Any + Send + Sync {
    /// The device's description.
    fn info(&self) -> DeviceInfo;

    /// The rest of its description, which is asked for once. Costly set-up should still wait.
    fn details(&self) -> Result<Details> {
        Ok(Details::new(&self.info()))
    }

    /// Allocates `size` bytes, where `size` is not zero. Running out is an error of kind
    /// `OutOfDeviceMemory` or `OutOfHostMemory`, upon which the core frees what it can and retries.
    fn allocate(&self, size: u64, kind: MemoryKind) -> Result<Arc<dyn Mem>>;

    /// Makes an in-order queue.
    fn create_queue(&self) -> Result<Box<dyn Queue>>;

    /// Whether several small buffers may share one allocation, each at its own offset.
    fn shares_allocations(&self) -> bool {
        true
    }

    /// Whether a queue should be given this fill. If not, the core writes the pattern and doubles it
    /// with copies. A pattern of one byte must be taken.
    fn takes_fill(&self, _fill: &Fill<'_>) -> bool {
        true
    }

    /// Whether a queue should be given this copy, of which one side is [`Memory::Caller`], as it
    /// is. If not, the core copies it through the allocation's host pointer or, where there is
    /// none, stages it.
    fn takes_caller_memory(&self, _copy: &Copy<'_>) -> bool {
        false
    }

    /// Whether this device's queues can copy linearly from the memory of `other`, which may be of
    /// any backend. If not, buffers migrate through the host.
    fn copies_from(&self, _other: &dyn Device) -> bool {
        false
    }

    /// Builds a source whose [needs](Source::needs) are among the device's features. A failure is of
    /// the kind `BuildFailed`, with the compiler's log.
    fn build(&self, _source: &Source<'_>) -> Result<Arc<dyn Program>> {
        Err(lacks("programs"))
    }

    /// Makes an in-order queue that has [`Queue::stamp`].
    fn create_profiling_queue(&self) -> Result<Box<dyn Queue>> {
        Err(lacks("profiling"))
    }

    /// Begins a graph, if the device has its own. If not, the core replays graphs as lists.
    fn record_graph(&self) -> Result<Option<Box<dyn Recorder>>> {
        Ok(None)
    }

    /// The caller's memory as an allocation, if the device can work in it. If not, the core keeps a
    /// copy on the device.
    ///
    /// # Safety
    ///
    /// The bytes are left to the allocation while it lives.
    unsafe fn import(&self, _start: *mut u8, _size: u64) -> Option<Arc<dyn Mem>> {
        None
    }

    /// Its [native](crate::native) handles.
    fn native(&self) -> Result<NativeDevice> {
        Err(lacks("native devices"))
    }

    /// The size of a native buffer, or of its allocation from this pointer on.
    ///
    /// # Safety
    ///
    /// `handle` is a native buffer of this device.
    unsafe fn size_of_buffer(&self, _handle: u64) -> Result<u64> {
        Err(lacks("way to tell a native buffer's size"))
    }

    /// Wraps a native buffer.
    ///
    /// # Safety
    ///
    /// As for [`Context::adopt_buffer`](crate::Context::adopt_buffer).
    unsafe fn adopt_buffer(&self, _handle: u64, _size: u64, _: Ownership) -> Result<Arc<dyn Mem>> {
        Err(lacks("buffers to adopt"))
    }

    /// Wraps a native queue.
    ///
    /// # Safety
    ///
    /// As for [`Context::adopt_queue`](crate::Context::adopt_queue).
    unsafe fn adopt_queue(&self, _handle: u64, _: Ownership) -> Result<Box<dyn Queue>> {
        Err(lacks("queues to adopt"))
    }

    /// Wraps a native event. The core only polls it and waits for it on the host.
    ///
    /// # Safety
    ///
    /// As for [`Device::adopt_event`](crate::Device::adopt_event).
    unsafe fn adopt_event(
        &self,
        _handle: u64,
        _value: u64,
        _: Ownership,
    ) -> Result<Box<dyn Event>> {
        Err(lacks("events to adopt"))
    }

    /// Wraps a native program that has been built.
    ///
    /// # Safety
    ///
    /// As for [`handle::adopt_program`](crate::handle::adopt_program).
    unsafe fn adopt_program(&self, _handle: u64, _: Ownership) -> Result<Arc<dyn Program>> {
        Err(lacks("programs to adopt"))
    }

    /// The native program of a native kernel, if the driver tells.
    ///
    /// # Safety
    ///
    /// `handle` is a native kernel of this device.
    unsafe fn program_of_kernel(&self, _handle: u64) -> Result<Option<u64>> {
        Err(lacks("kernels to adopt"))
    }
}

/// The error for something that a backend does not have, such as `programs`.
pub fn lacks(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the backend has no {what}"))
}

/// One allocation. The core drops it only after the last command that uses it.
///
/// # Safety
///
/// A host pointer is aligned to 16 bytes and valid for the whole allocation while it lives. Through
/// it the host sees what completed commands wrote, and commands see what the host wrote before they
/// were submitted, even while other commands use other bytes.
pub unsafe trait Mem: Any + Send + Sync {
    /// The allocation's first byte, if the host can reach it.
    fn host_pointer(&self) -> Option<NonNull<u8>> {
        None
    }

    /// The address at which kernels find that byte, if it has one.
    fn address(&self) -> Option<u64> {
        None
    }

    /// Its [native](crate::native) handle.
    fn native(&self) -> Option<u64> {
        None
    }
}

/// An in-order queue. The core calls it from any thread, but one call at a time, except that
/// `finish` may run beside anything but `submit` and `wait`.
///
/// # Safety
///
/// 1. Commands, waits and events take effect in the order of the calls, each seeing all that the
///    earlier ones wrote, and start without a `flush`, unless they are [batched](Self::set_batching).
/// 2. A fill or a copy writes exactly its target's bytes, and reads no byte that is not its source's.
///    A launch runs its kernel over its grid, with exactly its arguments. Other queues may use other
///    bytes of the same allocations meanwhile.
/// 3. When `submit` fails, no part of that command is still in flight. If a part has run, the
///    error [says so](Error::after_partial_run).
/// 4. When `finish` returns, with an error or not, no earlier command still touches memory.
///    Where a driver's wait can fail while the work goes on, [`insist`] helps.
/// 5. A command that fails after `submit` makes `finish` and every event after it fail, at least
///    until `recover`.
pub unsafe trait Queue: Send + Sync {
    /// Starts a command without waiting for it. A pattern is borrowed for this call only.
    ///
    /// # Safety
    ///
    /// The command's memory stays valid, and free of conflicting use, until it completes.
    unsafe fn submit(&self, command: &Valid<Command<'_>>) -> Result<()>;

    /// Makes an event for [`record`](Self::record).
    fn create_event(&self) -> Result<Box<dyn Event>>;

    /// Makes `event` complete when everything submitted so far has. The event is this queue's own,
    /// and is either new, or complete with no queue still waiting for it.
    fn record(&self, event: &mut dyn Event) -> Result<()>;

    /// Holds later commands back, without blocking, until `event` is complete or has failed.
    /// Another queue of the same device recorded it.
    fn wait(&self, event: &dyn Event) -> Result<()>;

    /// Blocks until everything submitted so far is complete.
    fn finish(&self) -> Result<()>;

    /// Hands anything that is being batched to the device at once.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// While this is set, more commands follow at once, so their start may be put off until it is cleared.
    /// `record`, `flush` and `finish` still start all that is before them.
    fn set_batching(&self, _is_batching: bool) {}

    /// Says that the core has failed every command submitted so far. Later ones may succeed again.
    fn recover(&self) {}

    /// On a profiling queue, has the device note the time when all so far is complete.
    fn stamp(&self, _edge: Edge) -> Result<Box<dyn Stamp>> {
        Err(lacks("profiling"))
    }

    /// Its [native](crate::native) handle. Other code may then add work to it between two calls.
    fn native(&self) -> Option<u64> {
        None
    }
}

/// A place in a queue, set by [`Queue::record`].
///
/// # Safety
///
/// Once `wait` returns, or `poll` returns anything but `Ok(false)`, no command before the event
/// still touches memory.
pub unsafe trait Event: Any + Send + Sync {
    /// Whether the event is complete. It must not block, as one thread polls all of a device's queues.
    fn poll(&self) -> Result<bool>;

    /// Blocks until the event is complete.
    fn wait(&self) -> Result<()>;

    /// Has `waker` woken once the event is complete or has failed, with no lock held, and says whether
    /// it will be. If not, the core polls an awaited event with back-off.
    fn notify(&self, _waker: &Waker) -> bool {
        false
    }

    /// Its [native](crate::native) handle and value, once its queue has been flushed.
    fn native(&self) -> Option<(u64, u64)> {
        None
    }
}

/// An adapter's own type behind one of its objects.
#[inline]
pub fn downcast<T: Any>(object: &dyn Any) -> Result<&T> {
    object.downcast_ref().ok_or_else(wrong_adapter)
}

/// As [`downcast`], for an event that is being recorded.
#[inline]
pub fn downcast_mut<T: Any>(object: &mut dyn Any) -> Result<&mut T> {
    object.downcast_mut().ok_or_else(wrong_adapter)
}

fn wrong_adapter() -> Error {
    Error::new(ErrorKind::InvalidValue, "an adapter was given another adapter's object")
}
