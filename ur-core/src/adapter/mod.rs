//! What a backend implements, and the tools that backends share.
//!
//! An adapter sees one device at a time and in-order queues. The core has validated every
//! [`Command`], zeroes and pools memory, orders queues against each other, migrates buffers and
//! emulates maps, so an adapter only has to fill and copy. No method may panic.
//!
//! The traits have [`Any`] as a supertrait, and the core only ever hands an adapter the objects
//! that it made itself: [`downcast`] gets their types back.

mod command;
pub mod kernels;
mod lazy;
mod pacer;
mod rows;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

pub use command::{Command, Copy, Fill, MAX_PATTERN, Memory, Valid};
pub use lazy::{Lazy, lock};
pub use pacer::{Paced, Pacer};
pub use rows::copy_rows;

pub use crate::geometry::{Extent, Layout, Pieces, Shape};
use crate::{DeviceInfo, Error, ErrorKind, Result};

/// A backend: the way to one driver's devices.
pub trait Adapter: Send + Sync {
    /// The backend's name in device ids, such as `cuda`.
    fn name(&self) -> &'static str;

    /// Loads the driver and lists its devices, in an order that does not change. The error says
    /// why there are none. Costly set-up should wait until a device is used.
    fn devices(&self) -> Result<Vec<Arc<dyn Device>>>;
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

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// The device's own memory.
    Device,
    /// Host memory that the device copies from and to at full speed, page-locked on a GPU. The
    /// core stages transfers in it, with linear copies.
    Host,
}

/// One device.
///
/// # Safety
///
/// 1. An allocation has at least the size asked for, shares no byte with another, and stays valid
///    until its [`Mem`] is dropped. It need not be zeroed.
/// 2. An allocation has a [`Mem::host_pointer`] if its placement is [`Placement::Host`], or if the
///    device has [`Features::DIRECT_MAP`](crate::Features::DIRECT_MAP).
/// 3. Memory, queues and events keep whatever they need of the device alive.
pub unsafe trait Device: Any + Send + Sync {
    /// The device's description.
    fn info(&self) -> DeviceInfo;

    /// Allocates `size` bytes, where `size` is not zero. Running out is an error of kind
    /// `OutOfDeviceMemory` or `OutOfHostMemory`, upon which the core frees what it can and retries.
    fn allocate(&self, size: u64, placement: Placement) -> Result<Arc<dyn Mem>>;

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
    /// none, stages it in [`Placement::Host`] memory.
    fn takes_caller_memory(&self, _copy: &Copy<'_>) -> bool {
        false
    }

    /// Whether this device's queues can copy linearly from the memory of `other`, which may be of
    /// any backend. If not, buffers migrate through the host.
    fn copies_from(&self, _other: &dyn Device) -> bool {
        false
    }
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
}

/// An in-order queue. The core calls it from any thread, but one call at a time, except that
/// `finish` may run beside anything but `submit` and `wait`.
///
/// # Safety
///
/// 1. Commands, waits and events take effect in the order of the calls, each seeing all that the
///    earlier ones wrote, and start without a `flush`.
/// 2. A command writes exactly its target's bytes, and reads no byte that is not its source's.
/// 3. When `submit` fails, no part of that command is still in flight.
/// 4. When `finish` returns, with an error or not, no earlier command still touches memory.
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

    /// Says that the core has failed every command submitted so far. Later ones may succeed again.
    fn recover(&self) {}
}

/// A place in a queue, set by [`Queue::record`].
///
/// # Safety
///
/// Once `wait` returns, or `poll` returns anything but `Ok(false)`, no command before the event
/// still touches memory.
pub unsafe trait Event: Any + Send + Sync {
    /// Whether the event is complete, without blocking.
    fn poll(&self) -> Result<bool>;

    /// Blocks until the event is complete.
    fn wait(&self) -> Result<()>;
}

/// An adapter's own type behind one of its objects.
#[inline]
pub fn downcast<T: Any>(object: &dyn Any) -> Result<&T> {
    object.downcast_ref().ok_or_else(foreign)
}

/// As [`downcast`], for an event that is being recorded.
#[inline]
pub fn downcast_mut<T: Any>(object: &mut dyn Any) -> Result<&mut T> {
    object.downcast_mut().ok_or_else(foreign)
}

fn foreign() -> Error {
    Error::new(ErrorKind::InvalidValue, "an adapter was given another adapter's object")
}
