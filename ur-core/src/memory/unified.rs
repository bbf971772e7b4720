//! Allocations that C callers name by pointers, and the process's table of them.
//!
//! Device memory is an ordinary allocation, which migrates. Memory that the host uses too never
//! moves: it belongs to one device, and to any other it is the caller's memory.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use ur_system::Reservation;

use super::{Allocation, CallerMemory, Members, Shadow};
use crate::error::refuse;
use crate::validate::Span;
use crate::{BufferOptions, Device, Features, Placement, Result};

/// What drivers align to at the least.
const PLAIN_ALIGNMENT: usize = 16;

static TABLE: RwLock<BTreeMap<usize, Arc<Unified>>> = RwLock::new(BTreeMap::new());
/// The table's length, so that a process without such memory takes no lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Unified {
    pub(crate) start: CallerMemory,
    pub(crate) size: u64,
    pub(crate) placement: Placement,
    pub(crate) owner: Device,
    /// Its context's.
    pub(crate) members: Arc<Members>,
    /// It has the bytes unless they are a `Backing::Host`, and keeps the order in any case.
    pub(crate) allocation: Arc<Allocation>,
    /// The bytes of the allocation before `start`.
    lead: u64,
    /// A copy for the kernels of devices that cannot reach the bytes.
    mirror: OnceLock<Arc<Allocation>>,
    backing: Backing,
}

/// What keeps the pointers apart from all others.
enum Backing {
    Driver,
    Reserved { _range: Reservation },
    Host { _memory: Shadow },
}

impl Unified {
    /// Allocates zeros, and enters them in the table. `align` is a power of two.
    pub(crate) fn create(
        members: &Arc<Members>,
        owner: &Device,
        options: &BufferOptions,
        size: u64,
        align: usize,
    ) -> Result<Arc<Self>> {
        let (placement, align) = (options.kind.placement, align.max(PLAIN_ALIGNMENT));
        let holders = |size| match placement {
            Placement::Device => members.holding(size, owner),
            _ => members.only(owner),
        };
        let visible = placement != Placement::Device;
        let (allocation, start, lead, backing);
        if visible && !owner.info().features.contains(Features::SHARED_MEMORY) {
            allocation = Allocation::current_on_first(&holders(size), size, options)?;
            let memory = Shadow::new(size, align)?;
            (start, lead, backing) = (memory.start().0, 0, Backing::Host { _memory: memory });
        } else {
            let in_process = owner.details()?.has_process_addresses;
            let allocate = |size| -> Result<_> {
                let made = match visible {
                    true => Allocation::current_on_first(&holders(size), size, options)?,
                    false => Allocation::new(&holders(size), size, options, None)?,
                };
                let (_, block) = made.replica_on(owner)?;
                let address = block.mem.address().filter(|_| in_process);
                let address = address
                    .map(|it| std::ptr::with_exposed_provenance_mut((it + block.offset) as usize));
                let first = if visible { block.host_pointer() } else { address };
                Ok((made, first))
            };
            let mut made = allocate(size)?;
            if made.1.is_some_and(|first| !first.addr().is_multiple_of(align)) {
                drop(made);
                made = allocate(size + align as u64)?;
            }
            allocation = made.0;
            (start, lead, backing) = match made.1 {
                Some(first) => {
                    let lead = first.addr().next_multiple_of(align) - first.addr();
                    (first.wrapping_add(lead), lead as u64, Backing::Driver)
                }
                None if visible => refuse!(Driver, "the host cannot reach the shared memory"),
                None => {
                    let Some(range) = Reservation::new(size, align) else {
                        refuse!(OutOfHostMemory, "the host has no {size} addresses left");
                    };
                    (range.start(), 0, Backing::Reserved { _range: range })
                }
            };
            if visible {
                // SAFETY: the host reaches the allocation, and no command has it yet. As a buffer
                // it shows the bytes around these too.
                unsafe { start.sub(lead as usize).write_bytes(0, allocation.size() as usize) };
            }
        }
        let unified = Arc::new(Self {
            start: CallerMemory(start),
            size,
            placement,
            owner: owner.clone(),
            members: Arc::clone(members),
            allocation,
            lead,
            mirror: OnceLock::new(),
            backing,
        });
        change_table(|table| table.insert(start.addr(), Arc::clone(&unified)));
        Ok(unified)
    }

    /// The one that has the byte at `address`, and that byte's offset.
    #[inline]
    pub(crate) fn find(address: usize) -> Option<(Arc<Self>, u64)> {
        if COUNT.load(Acquire) == 0 {
            return None;
        }
        let table = TABLE.read().unwrap_or_else(PoisonError::into_inner);
        let (start, found) = table.range(..=address).next_back()?;
        let offset = (address - start) as u64;
        (offset < found.size).then(|| (Arc::clone(found), offset))
    }

    /// All that `keep` holds for.
    pub(crate) fn all(keep: impl Fn(&Self) -> bool) -> Vec<Arc<Self>> {
        let table = TABLE.read().unwrap_or_else(PoisonError::into_inner);
        table.values().filter(|it| keep(it)).cloned().collect()
    }

    /// Takes it out of the table, and says whether it was there. Waits for its commands.
    pub(crate) fn free(&self) -> bool {
        let removed = change_table(|table| table.remove(&self.start.0.addr()));
        self.allocation.wait_for_users();
        removed.is_some()
    }

    /// Whether commands on `device` use it as a buffer. If not, it is the caller's memory to them.
    pub(crate) fn is_buffer_on(&self, device: &Device) -> bool {
        self.placement == Placement::Device
            || (self.owner == *device && !matches!(self.backing, Backing::Host { .. }))
    }

    /// Its bytes, on a device where it is a buffer.
    pub(crate) fn span(&self) -> Span<'_> {
        let whole = Span::whole(&self.allocation);
        whole.part("allocation", self.lead, self.size).expect("it was allocated with its lead")
    }

    /// Room for its bytes, on a device where it is no buffer.
    pub(crate) fn mirror(&self) -> Result<Span<'_>> {
        if self.mirror.get().is_none() {
            let (members, options) = (
                self.members.holding(self.size, &self.owner),
                BufferOptions::new().addressable(true),
            );
            let made = Allocation::new(&members, self.size, &options, None)?;
            self.mirror.get_or_init(|| made);
        }
        Ok(Span::whole(self.mirror.get().expect("it was set above")))
    }
}

impl Members {
    /// `owner`, and the others that take a buffer of this size.
    fn holding(self: &Arc<Self>, size: u64, owner: &Device) -> Arc<Self> {
        let holds = |it: &&Device| *it == owner || size <= it.info().limits.buffer_bytes;
        if self.devices.iter().all(|it| holds(&it)) {
            return Arc::clone(self);
        }
        let devices = self.devices.iter().filter(holds).cloned().collect();
        Arc::new(Self { devices, pooled: self.pooled })
    }
}

fn change_table<T>(change: impl FnOnce(&mut BTreeMap<usize, Arc<Unified>>) -> T) -> T {
    let mut table = TABLE.write().unwrap_or_else(PoisonError::into_inner);
    let outcome = change(&mut table);
    COUNT.store(table.len(), Release);
    outcome
}
