//! The memory behind USM pointers. A region is one buffer of the core with a range of host
//! addresses that names it, and holds either one allocation or a slab of small ones.
//!
//! Device memory migrates between the devices of its context, as any buffer does. Host and shared
//! memory never moves: it belongs to one device, and every other treats it as plain host memory.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::{self, NonNull};

use unified_runtime::{
    Buffer, BufferOptions, Context, Device, ErrorKind, Features, Placement, Slice, handle,
};
use ur_system::Reservation;

use super::LARGEST_ALIGNMENT;
use crate::error::{Result, refuse};

/// The bytes of [`Backing::Host`] memory for which one byte of its buffer keeps the order.
const ORDER_UNIT: usize = 256;

/// What the client has asked of an allocation's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct MemoryType {
    pub(crate) placement: Placement,
    pub(crate) uncached: bool,
}

pub(crate) struct Region {
    /// The pointers that name the region's bytes.
    pub(crate) pointers: Range<usize>,
    pub(crate) memory_type: MemoryType,
    pub(crate) owner: Device,
    /// Holds the bytes, except with [`Backing::Host`], where it only orders their commands.
    pub(crate) buffer: Buffer<u8>,
    /// The address of the buffer in the owner's kernels, if it has one.
    address: Option<u64>,
    backing: Backing,
}

/// What keeps the region's pointers apart from all others in the process.
enum Backing {
    /// They are the driver's own pointers.
    Driver,
    /// They are reserved and never mapped, as the device's addresses are not the process's.
    Reserved { _range: Reservation },
    /// They point to ordinary host memory, as the device shares none with the host.
    Host { _memory: HostMemory },
}

struct HostMemory {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its memory as a `Box` does, and never reads or writes it.
unsafe impl Send for HostMemory {}
// SAFETY: a shared reference gives only the address.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    fn zeroed(size: usize) -> Result<Self> {
        if let Ok(layout) = Layout::from_size_align(size.max(1), 16)
            // SAFETY: the layout's size is not 0.
            && let Some(start) = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })
        {
            return Ok(Self { start, layout });
        }
        refuse!(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, "the host has no room for {size} bytes")
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: `zeroed` allocated this pointer with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// A buffer of `owner`'s that kernels can reach by address, on those of `devices` that take its
/// size.
pub(super) fn addressable_buffer(
    devices: &[Device],
    owner: &Device,
    options: BufferOptions,
    size: usize,
) -> Result<Buffer<u8>> {
    let takes = |device: &&Device| size as u64 <= device.info().limits.buffer_bytes;
    let context = Context::new([owner].into_iter().chain(devices.iter().filter(takes)))?;
    Ok(context.buffer_with(size, options.addressable(true))?)
}

/// The address of `buffer` in kernels on `device`, if that device has addresses.
pub(super) fn address_of(buffer: &Buffer<u8>, device: &Device) -> Result<Option<u64>> {
    match buffer.address(device) {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
        address => Ok(Some(address?)),
    }
}

impl Region {
    /// Allocates `size` bytes on `owner`, one of a context's `devices`. They are zeros when this
    /// returns, so no zeroing can follow a write that other code makes through the pointer.
    pub(super) fn new(
        devices: &[Device],
        owner: &Device,
        memory_type: MemoryType,
        size: usize,
    ) -> Result<Self> {
        let region = |start: usize, buffer, address, backing| Self {
            pointers: start..start + size,
            memory_type,
            owner: owner.clone(),
            buffer,
            address,
            backing,
        };
        let MemoryType { placement, uncached } = memory_type;
        let on_device = placement == Placement::Device;
        if !on_device && !owner.info().features.contains(Features::SHARED_MEMORY) {
            let memory = HostMemory::zeroed(size)?;
            let order = Context::new([owner])?.buffer(size.div_ceil(ORDER_UNIT))?;
            let start = memory.start.as_ptr().expose_provenance();
            return Ok(region(start, order, None, Backing::Host { _memory: memory }));
        }

        let options = BufferOptions::new().placement(placement).uncached(uncached);
        let buffer =
            addressable_buffer(if on_device { devices } else { &[] }, owner, options, size)?;
        fill_with_zeros(owner, [buffer.as_slice()])?;
        let address = address_of(&buffer, owner)?;
        let (start, backing) = if !on_device {
            let Some(start) = handle::host_pointer(&buffer, owner)? else {
                refuse!(
                    UR_RESULT_ERROR_ADAPTER_SPECIFIC,
                    "the host cannot reach the shared memory"
                );
            };
            (start.as_ptr().expose_provenance(), Backing::Driver)
        } else if let Some(address) = address
            && handle::details(owner)?.has_process_addresses
        {
            (address as usize, Backing::Driver)
        } else if let Some(range) = Reservation::new(size as u64, LARGEST_ALIGNMENT) {
            (range.start().addr(), Backing::Reserved { _range: range })
        } else {
            refuse!(UR_RESULT_ERROR_OUT_OF_HOST_MEMORY, "the host has no {size} addresses left");
        };
        Ok(region(start, buffer, address, backing))
    }

    /// Whether commands on `device` use the buffer. If not, they use the pointers as host memory.
    #[inline]
    pub(crate) fn is_buffer_on(&self, device: &Device) -> bool {
        self.memory_type.placement == Placement::Device
            || (self.owner == *device && !matches!(self.backing, Backing::Host { .. }))
    }

    /// The part of the buffer that holds, or orders, the bytes at `pointers`, which are the
    /// region's.
    #[inline]
    pub(crate) fn slice(&self, pointers: Range<usize>) -> Slice<'_, u8> {
        let (start, end) =
            (pointers.start - self.pointers.start, pointers.end - self.pointers.start);
        let range = match self.backing {
            Backing::Host { .. } => start / ORDER_UNIT..end.div_ceil(ORDER_UNIT),
            _ => start..end,
        };
        self.buffer.slice(range).expect("the pointers lie in the region")
    }

    /// The address that kernels on `device`, which uses the buffer, have for `pointer`.
    #[inline]
    pub(super) fn address_on(&self, device: &Device, pointer: usize) -> Result<Option<u64>> {
        let first =
            if self.owner == *device { self.address } else { address_of(&self.buffer, device)? };
        Ok(first.map(|first| first + (pointer - self.pointers.start) as u64))
    }

    /// Sets the bytes at each of `ranges` to zero, and waits for that.
    ///
    /// # Safety
    ///
    /// The ranges lie in the region, and neither the client nor an unfinished command uses them.
    pub(super) unsafe fn zero(&self, ranges: &[Range<usize>]) -> Result<()> {
        if self.memory_type.placement == Placement::Device {
            return fill_with_zeros(
                &self.owner,
                ranges.iter().map(|range| self.slice(range.clone())),
            );
        }
        for range in ranges {
            // SAFETY: the host reaches this kind of memory, and nothing else uses these bytes.
            unsafe {
                ptr::with_exposed_provenance_mut::<u8>(range.start).write_bytes(0, range.len())
            };
        }
        Ok(())
    }
}

fn fill_with_zeros<'a>(
    device: &Device,
    slices: impl IntoIterator<Item = Slice<'a, u8>>,
) -> Result<()> {
    let queue = Context::new([device])?.queue()?;
    slices.into_iter().try_for_each(|slice| queue.fill(slice, 0))?;
    Ok(queue.finish()?)
}
