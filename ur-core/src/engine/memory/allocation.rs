//! What a buffer is: a size, a replica on each device that has used it, and a record of its uses.
//! Dropping one may take commands, so that is in `command::release`.

use std::borrow::Cow;
use std::mem;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::Device;
use super::maps::Maps;
use super::ranges::{CurrentCopy, RangeState, Ranges};
use crate::adapter::{self, Lazy};
use crate::engine::driver::Block;
use crate::engine::queue::Point;
use crate::engine::work::{Bytes, HostPointer};
use crate::threads::gate::Guarded;
use crate::threads::sync::{Mutex, MutexGuard};
use crate::types::error::{Error, Result, refuse};
use crate::types::memory::BufferOptions;

/// The devices on which a context's buffers can be used. Their order numbers the replicas.
pub(crate) struct DeviceSet {
    pub(crate) devices: Vec<Arc<Device>>,
    pub(crate) is_pooled: bool,
    /// Tells the context from every other of the process.
    number: u64,
}

impl DeviceSet {
    pub(crate) fn new(devices: Vec<Arc<Device>>, is_pooled: bool) -> Arc<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self { devices, is_pooled, number: COUNT.fetch_add(1, Relaxed) })
    }
}

pub(crate) struct Allocation {
    size: u64,
    pub(crate) options: BufferOptions,
    home: Home,
    set: Arc<DeviceSet>,
    /// Outside the lock, because allocating may wait for memory.
    replicas: SmallVec<[OnceLock<Block>; 1]>,
    tracking: Mutex<Tracking>,
    /// Set once no zeroing or upload is owed any more, before an address or a handle first leaves.
    pub(crate) exposed: Lazy<()>,
}

/// What an allocation's lock protects.
pub(crate) struct Tracking {
    pub(crate) ranges: Ranges,
    pub(crate) maps: Maps,
    /// Whether one queue has had to wait for another over this memory. A marker then follows each
    /// command on it, so that the next such wait covers no later work.
    pub(crate) is_shared: bool,
}

impl Tracking {
    fn new(size: u64) -> Self {
        let (ranges, maps) = (Ranges::new(size), Maps::default());
        Self { ranges, maps, is_shared: false }
    }
}

/// Memory of other code's, from which a buffer's bytes start and to which they return.
#[derive(Clone, Copy)]
pub(crate) enum Home {
    None,
    /// Host memory that the devices have copies of, and that maps point into.
    Host(HostPointer),
    /// The replica with this number.
    Replica(usize),
}

impl Allocation {
    fn without_memory(set: &Arc<DeviceSet>, size: u64, options: BufferOptions) -> Result<Self> {
        // One device that still works is enough.
        let alive = set.devices.iter().map(|device| device.driver.check_alive());
        alive.reduce(Result::or).transpose()?;
        for device in &set.devices {
            let (id, limit) = (device.id(), device.info.limits.buffer_bytes);
            if size > limit {
                refuse!(
                    InvalidBufferSize,
                    "{size} bytes exceed the {limit} of {id}'s largest buffer"
                );
            }
        }
        Ok(Self {
            size,
            options,
            home: Home::None,
            set: Arc::clone(set),
            replicas: set.devices.iter().map(|_| OnceLock::new()).collect(),
            tracking: Mutex::new(Tracking::new(size)),
            exposed: Lazy::new(),
        })
    }

    /// A buffer that starts as zeros, or as the bytes at `wrapped`.
    ///
    /// # Safety
    ///
    /// The `size` bytes at `wrapped` are left to the allocation until it is dropped.
    pub(crate) unsafe fn new(
        set: &Arc<DeviceSet>,
        size: u64,
        options: BufferOptions,
        wrapped: Option<HostPointer>,
    ) -> Result<Arc<Self>> {
        let mut allocation = Self::without_memory(set, size, options)?;
        let wrapped = wrapped.filter(|_| size > 0);
        // With one device there is no doubt where the memory is needed, so a shortage shows now.
        if let [device] = &set.devices[..] {
            // SAFETY: the caller leaves the bytes to the allocation, whose drop waits for its commands.
            let import = |start: HostPointer| unsafe { device.driver.native.import(start.0, size) };
            if let Some(mem) = wrapped.and_then(import) {
                return Ok(allocation.with_home_replica(0, mem));
            }
            allocation.replica_on(device)?;
        }
        allocation.home = wrapped.map_or(Home::None, Home::Host);
        Ok(Arc::new(allocation))
    }

    /// A buffer that starts as the memory on `device` which `adopt` gives. That is called last, so
    /// that no failure releases memory which is still the caller's.
    pub(crate) fn adopt(
        set: &Arc<DeviceSet>,
        device: &Device,
        size: u64,
        adopt: impl FnOnce() -> Result<Arc<dyn adapter::Mem>>,
    ) -> Result<Arc<Self>> {
        if size == 0 {
            refuse!(InvalidBufferSize, "a native buffer cannot be empty");
        }
        let allocation = Self::without_memory(set, size, BufferOptions::new())?;
        let replica = allocation.number_of(device)?;
        Ok(allocation.with_home_replica(replica, adopt()?))
    }

    fn with_home_replica(mut self, replica: usize, mem: Arc<dyn adapter::Mem>) -> Arc<Self> {
        let (all, copy) =
            (0..self.size, CurrentCopy { replica, writer: None, is_initializing: false });
        self.tracking.get_mut().ranges.update(&all, |state| state.copies.push(copy.clone()));
        self.replicas[replica] = Block::foreign(Guarded::new(mem), self.size).into();
        self.home = Home::Replica(replica);
        Arc::new(self)
    }

    #[inline]
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn home(&self) -> Home {
        self.home
    }

    pub(crate) fn devices(&self) -> &[Arc<Device>] {
        &self.set.devices
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, Tracking> {
        self.tracking.lock()
    }

    /// Names the buffer in an error about it, if it has a label.
    #[cold]
    pub(crate) fn label_error(&self, error: Error) -> Error {
        error.with_label("buffer", self.options.label.as_deref())
    }

    /// Whether all the commands that use a byte of `range` are known to have ended.
    #[inline]
    pub(crate) fn is_idle(&self, range: &Range<u64>) -> bool {
        let mut is_idle = true;
        let visit = |_, state: &RangeState| is_idle &= state.users().all(Point::is_complete);
        self.lock().ranges.for_each(range, visit);
        is_idle
    }

    /// Blocks until the commands so far that use a byte of `range` have ended.
    pub(crate) fn wait_for_users(&self, range: &Range<u64>) {
        let users = self.lock().ranges.unfinished_users(range);
        users.iter().for_each(Point::wait);
    }

    /// The first replica that holds bytes with this state and can still give them. There is none if
    /// they were never written, and it is an error if none can give them.
    pub(crate) fn find_holder(&self, state: &RangeState) -> Result<Option<usize>> {
        let failed_write = |error: Error| error.passed_on("the work that last wrote the buffer");
        if state.is_unwritten() {
            return Ok(None);
        }
        if let Some(lost) = &state.lost_write {
            return Err(failed_write(Error::clone(&lost.0)));
        }
        let holders = state.copies.iter().map(|copy| {
            copy.failure().map_or(Ok(()), |error| Err(failed_write(error)))?;
            self.devices()[copy.replica].driver.check_alive().map(|()| copy.replica)
        });
        holders.reduce(|first, next| first.or_else(|error| next.map_err(|_| error))).transpose()
    }

    #[inline]
    fn number_of(&self, device: &Device) -> Result<usize> {
        match self.devices().iter().position(|member| std::ptr::eq(&**member, device)) {
            Some(replica) => Ok(replica),
            None => refuse!(InvalidBuffer, "the buffer's context does not hold {}", device.id()),
        }
    }

    /// The replica on `device`, which is allocated if need be. That may wait, so no lock may be held.
    #[inline]
    pub(crate) fn replica_on(&self, device: &Device) -> Result<Replica<'_>> {
        let find = || {
            let number = self.number_of(device)?;
            self.replica(number).map_or_else(|| self.allocate(number), Ok)
        };
        find().map_err(|error| self.label_error(error))
    }

    /// The replica with this number, if it has been allocated.
    #[inline]
    pub(crate) fn replica(&self, number: usize) -> Option<Replica<'_>> {
        Some(Replica { number, block: self.replicas[number].get()? })
    }

    fn allocate(&self, number: usize) -> Result<Replica<'_>> {
        let DeviceSet { devices, is_pooled, number: context } = &*self.set;
        let device = &devices[number];
        // An empty buffer has memory too, for its address, its handle and its maps.
        let block = device.heap.allocate(self.size.max(1), self.options.kind, *context, *is_pooled);
        let block = block.inspect_err(|error| device.driver.note(error))?;
        Ok(Replica { number, block: self.replicas[number].get_or_init(|| block) })
    }

    /// Moves the replicas and their record to a new allocation that has no home.
    pub(crate) fn take_contents(&mut self) -> Arc<Self> {
        Arc::new(Self {
            size: self.size,
            options: self.options.clone(),
            home: Home::None,
            set: Arc::clone(&self.set),
            replicas: mem::take(&mut self.replicas),
            tracking: Mutex::new(mem::replace(self.tracking.get_mut(), Tracking::new(self.size))),
            exposed: Lazy::new(),
        })
    }

    /// Hands each replica to its device's heap, which frees it after the last command.
    pub(crate) fn retire_replicas(&mut self) {
        let users = self.tracking.get_mut().ranges.unfinished_users(&(0..self.size));
        for (device, replica) in self.set.devices.iter().zip(&mut self.replicas) {
            if let Some(block) = replica.take() {
                device.heap.retire(block, self.set.number, users.clone());
            }
        }
    }
}

/// An allocation's memory on one device.
#[derive(Clone, Copy)]
pub(crate) struct Replica<'a> {
    /// The device's position in the allocation's [`DeviceSet`].
    pub(crate) number: usize,
    pub(crate) block: &'a Block,
}

impl<'a> Replica<'a> {
    /// Where this range of the allocation is in the adapter's memory.
    #[inline]
    pub(crate) fn bytes(self, range: &Range<u64>) -> Bytes<'a> {
        let (offset, size) = (self.block.offset + range.start, range.end - range.start);
        Bytes { mem: Cow::Borrowed(&self.block.mem), offset, size }
    }
}

/// A range of an allocation that is known to lie inside it.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    allocation: &'a Arc<Allocation>,
    offset: u64,
    size: u64,
}

impl<'a> Span<'a> {
    /// `range` lies within `allocation`.
    #[inline]
    pub(crate) fn from_range(allocation: &'a Arc<Allocation>, range: &Range<u64>) -> Self {
        assert!(range.start <= range.end && range.end <= allocation.size);
        Self { allocation, offset: range.start, size: range.end - range.start }
    }

    /// A part of this span, which errors call `role`.
    #[inline]
    pub(crate) fn part(self, role: &str, offset: u64, size: u64) -> Result<Self> {
        if offset.checked_add(size).is_none_or(|end| end > self.size) {
            let (end, has) = (u128::from(offset) + u128::from(size), self.size);
            refuse!(
                InvalidSize,
                "the {role} ends at byte {end}, but its buffer has {has} (offset {offset}; size {size})"
            );
        }
        Ok(Self { offset: self.offset + offset, size, ..self })
    }

    #[inline]
    pub(crate) fn allocation(self) -> &'a Arc<Allocation> {
        self.allocation
    }

    #[inline]
    pub(crate) fn offset(self) -> u64 {
        self.offset
    }

    #[inline]
    pub(crate) fn size(self) -> u64 {
        self.size
    }

    #[inline]
    pub(crate) fn range(self) -> Range<u64> {
        self.offset..self.offset + self.size
    }
}
