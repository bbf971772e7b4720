//! What a buffer is: a size, a block on each device that has used it, and a record of its uses.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::{Block, Tracking};
use crate::error::refuse;
use crate::sync::{Mutex, MutexGuard};
use crate::{Access, Device, Result};

/// The devices on which a context's buffers can be used. Its order numbers their replicas.
pub(crate) struct Members {
    pub(crate) devices: Vec<Device>,
    pub(crate) pooled: bool,
}

pub(crate) struct Allocation {
    size: u64,
    access: Access,
    members: Arc<Members>,
    /// Outside the lock, because allocating may wait for memory.
    blocks: SmallVec<[OnceLock<Block>; 1]>,
    tracking: Mutex<Tracking>,
}

impl Allocation {
    pub(crate) fn new(members: &Arc<Members>, size: u64, access: Access) -> Result<Arc<Self>> {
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
        let allocation = Arc::new(Self {
            size,
            access,
            members: Arc::clone(members),
            blocks: members.devices.iter().map(|_| OnceLock::new()).collect(),
            tracking: Mutex::new(Tracking::new(members.devices.len())),
        });
        // With one device there is no doubt where the memory is needed, so a shortage shows now.
        if let [device] = &members.devices[..] {
            allocation.replica_on(device)?;
        }
        Ok(allocation)
    }

    #[inline]
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn access(&self) -> Access {
        self.access
    }

    pub(crate) fn devices(&self) -> &[Device] {
        &self.members.devices
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, Tracking> {
        self.tracking.lock()
    }

    /// The number and the block of `device`'s replica, which is allocated if need be.
    #[inline]
    pub(crate) fn replica_on(&self, device: &Device) -> Result<(usize, &Block)> {
        let Some(replica) = self.devices().iter().position(|member| member == device) else {
            refuse!(
                InvalidBuffer,
                "the buffer's context does not hold the queue's device, {}",
                device.id()
            );
        };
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
        let block = self.devices()[replica].allocate(self.size, self.members.pooled)?;
        Ok(self.blocks[replica].get_or_init(|| block))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let tracking = self.tracking.get_mut();
        for (device, block) in self.members.devices.iter().zip(&mut self.blocks) {
            if let Some(block) = block.take() {
                let unfinished = tracking.users().filter(|point| !point.is_complete());
                device.heap().retire(block, unfinished.cloned().collect());
            }
        }
    }
}
