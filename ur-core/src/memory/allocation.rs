//! What a buffer is: a size, a block on each device that has used it, and a record of its uses.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::{Block, CallerMemory, Tracking};
use crate::adapter::{Mem, MemoryKind};
use crate::error::refuse;
use crate::schedule::{self, Point};
use crate::sync::{Mutex, MutexGuard};
use crate::{Access, BufferOptions, Device, Result};

/// The devices on which a context's buffers can be used. Its order numbers their replicas.
pub(crate) struct Members {
    pub(crate) devices: Vec<Device>,
    pub(crate) pooled: bool,
}

pub(crate) struct Allocation {
    size: u64,
    access: Access,
    kind: MemoryKind,
    home: Home,
    members: Arc<Members>,
    /// Outside the lock, because allocating may wait for memory.
    blocks: SmallVec<[OnceLock<Block>; 1]>,
    tracking: Mutex<Tracking>,
}

/// Memory of other code's, where a buffer's bytes start and end up.
#[derive(Clone, Copy)]
pub(crate) enum Home {
    None,
    /// Host memory that devices have copies of, and that maps use.
    Caller(CallerMemory),
    /// The replica with this number.
    Replica(usize),
}

impl Allocation {
    fn without_memory(members: &Arc<Members>, size: u64, options: &BufferOptions) -> Result<Self> {
        if size == 0 {
            refuse!(InvalidBufferSize, "a buffer cannot be empty");
        }
        // One device that still works is enough.
        let alive = members.devices.iter().map(|device| device.driver().check_alive());
        alive.reduce(Result::or).transpose()?;
        for device in &members.devices {
            let (id, limit) = (device.id(), device.info().limits.buffer_bytes);
            if size > limit {
                refuse!(
                    InvalidBufferSize,
                    "{size} bytes exceed the {limit} of {id}'s largest buffer"
                );
            }
        }
        Ok(Self {
            size,
            access: options.access,
            kind: options.kind,
            home: Home::None,
            members: Arc::clone(members),
            blocks: members.devices.iter().map(|_| OnceLock::new()).collect(),
            tracking: Mutex::new(Tracking::new(members.devices.len())),
        })
    }

    /// A buffer that starts as zeros, or as the bytes at `caller`.
    pub(crate) fn new(
        members: &Arc<Members>,
        size: u64,
        options: &BufferOptions,
        caller: Option<CallerMemory>,
    ) -> Result<Arc<Self>> {
        let mut allocation = Self::without_memory(members, size, options)?;
        // With one device there is no doubt where the memory is needed, so a shortage shows now.
        if let [device] = &members.devices[..] {
            // SAFETY: the caller's memory is left to the buffer, whose drop waits for its commands.
            let import =
                |memory: CallerMemory| unsafe { device.driver().native.import(memory.0, size) };
            if let Some(mem) = caller.and_then(import) {
                return allocation.settle(0, || Ok(mem));
            }
            allocation.replica_on(device)?;
        }
        allocation.home = caller.map_or(Home::None, Home::Caller);
        Ok(Arc::new(allocation))
    }

    /// A buffer that starts as the memory on `device` which `adopt` gives.
    pub(crate) fn adopt(
        members: &Arc<Members>,
        device: &Device,
        size: u64,
        adopt: impl FnOnce() -> Result<Arc<dyn Mem>>,
    ) -> Result<Arc<Self>> {
        let allocation = Self::without_memory(members, size, &BufferOptions::new())?;
        let replica = allocation.number_of(device)?;
        allocation.settle(replica, adopt)
    }

    fn declare_current(&mut self, replica: usize) -> Result<()> {
        let device = &self.members.devices[replica];
        let timeline = device.take_timeline()?;
        self.tracking.get_mut().record_write(replica, &timeline, 0);
        device.shelve(timeline);
        Ok(())
    }

    /// Calls `mem` last, so that no failure releases memory that is still the caller's.
    fn settle(
        mut self,
        replica: usize,
        mem: impl FnOnce() -> Result<Arc<dyn Mem>>,
    ) -> Result<Arc<Self>> {
        self.declare_current(replica)?;
        self.blocks[replica] = Block::foreign(mem()?, self.size).into();
        self.home = Home::Replica(replica);
        Ok(Arc::new(self))
    }

    #[inline]
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    #[inline]
    pub(crate) fn access(&self) -> Access {
        self.access
    }

    pub(crate) fn kind(&self) -> MemoryKind {
        self.kind
    }

    pub(crate) fn home(&self) -> Home {
        self.home
    }

    pub(crate) fn devices(&self) -> &[Device] {
        &self.members.devices
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, Tracking> {
        self.tracking.lock()
    }

    /// Blocks until the commands so far that use it have ended.
    pub(crate) fn wait_for_users(&self) {
        let users = Vec::from_iter(self.lock().users().cloned());
        users.iter().for_each(Point::wait);
    }

    #[inline]
    fn number_of(&self, device: &Device) -> Result<usize> {
        match self.devices().iter().position(|member| member == device) {
            Some(replica) => Ok(replica),
            None => refuse!(InvalidBuffer, "the buffer's context does not hold {}", device.id()),
        }
    }

    /// The number and the block of `device`'s replica, which is allocated if need be.
    #[inline]
    pub(crate) fn replica_on(&self, device: &Device) -> Result<(usize, &Block)> {
        let replica = self.number_of(device)?;
        match self.block(replica) {
            Some(block) => Ok((replica, block)),
            None => Ok((replica, self.allocate(replica)?)),
        }
    }

    #[inline]
    pub(crate) fn block(&self, replica: usize) -> Option<&Block> {
        self.blocks[replica].get()
    }

    fn allocate(&self, replica: usize) -> Result<&Block> {
        let block = self.devices()[replica].allocate(self.size, self.kind, self.members.pooled)?;
        Ok(self.blocks[replica].get_or_init(|| block))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if !matches!(self.home, Home::None) {
            // After a failure there are no right bytes to leave, and nobody to tell.
            let _ = schedule::bring_home(self);
            self.wait_for_users();
        }
        let tracking = self.tracking.get_mut();
        for (device, block) in self.members.devices.iter().zip(&mut self.blocks) {
            if let Some(block) = block.take() {
                let unfinished = tracking.users().filter(|point| !point.is_complete());
                device.heap().retire(block, unfinished.cloned().collect());
            }
        }
    }
}
