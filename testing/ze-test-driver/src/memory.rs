//! Allocations, in the OpenCL runtime's memory.
//!
//! Each command holds the allocations that it needs until it has run, so freeing one too early ends the
//! process.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use level_zero_sys as ze;

use crate::device::{Context, largest_allocation};
use crate::opencl::{Kind, runtime};
use crate::{Handle, Outcome, SUCCESS, object, read_checked, require};

/// This many bytes of new memory are filled with garbage, so that a missing zeroing shows.
const GARBAGE_BYTES: usize = 64 << 20;

static ALLOCATIONS: Mutex<BTreeMap<usize, Arc<Allocation>>> = Mutex::new(BTreeMap::new());

pub(crate) struct Allocation {
    context: Arc<Context>,
    /// The address that the OpenCL runtime returned, before it was aligned.
    block: usize,
    bytes: Range<usize>,
}

/// The allocation of `context` that has all of these bytes.
pub(crate) fn allocation_of(
    context: &Arc<Context>,
    start: *const c_void,
    size: usize,
) -> Arc<Allocation> {
    let allocations = ALLOCATIONS.lock().unwrap();
    let found = allocations.range(..=start.addr()).next_back().map(|(_, allocation)| allocation);
    let found = found.filter(|allocation| {
        start.addr() + size <= allocation.bytes.end && Arc::ptr_eq(&allocation.context, context)
    });
    require!(found.is_some(), "{size} bytes at {start:p} are in no allocation of the context");
    Arc::clone(found.unwrap())
}

/// The allocation that has this byte, if one does.
pub(crate) fn allocation_at(address: usize) -> Option<Arc<Allocation>> {
    let allocations = ALLOCATIONS.lock().unwrap();
    allocations
        .range(..=address)
        .next_back()
        .map(|(_, allocation)| allocation)
        .filter(|allocation| allocation.bytes.contains(&address))
        .cloned()
}

unsafe fn allocate(
    context: Handle,
    kind: Kind,
    size: usize,
    alignment: usize,
    out: &mut Handle,
) -> Outcome {
    require!(alignment == 0 || alignment.is_power_of_two(), "an alignment of {alignment}");
    if size == 0 || size as u64 > largest_allocation() {
        return ze::ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    }
    let block = runtime().allocate(kind, size + alignment);
    if block.is_null() {
        return ze::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    *out = block.map_addr(|address| address.next_multiple_of(alignment.max(1)));
    unsafe { out.cast::<u8>().write_bytes(0xa5, size.min(GARBAGE_BYTES)) };
    let (context, bytes) = (unsafe { object(context) }, out.addr()..out.addr() + size);
    let allocation = Allocation { context, block: block.expose_provenance(), bytes };
    ALLOCATIONS.lock().unwrap().insert(out.addr(), Arc::new(allocation));
    SUCCESS
}

pub(crate) unsafe extern "C" fn allocate_device(
    context: Handle,
    description: &ze::ze_device_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    _device: Handle,
    out: &mut Handle,
) -> Outcome {
    require!(read_checked!(description).ordinal == 0, "the device has one memory");
    unsafe { allocate(context, Kind::Device, size, alignment, out) }
}

pub(crate) unsafe extern "C" fn allocate_host(
    context: Handle,
    description: &ze::ze_host_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    out: &mut Handle,
) -> Outcome {
    read_checked!(description);
    unsafe { allocate(context, Kind::Host, size, alignment, out) }
}

pub(crate) unsafe extern "C" fn allocate_shared(
    context: Handle,
    on_device: &ze::ze_device_mem_alloc_desc_t,
    on_host: &ze::ze_host_mem_alloc_desc_t,
    size: usize,
    alignment: usize,
    _device: Handle,
    out: &mut Handle,
) -> Outcome {
    read_checked!(on_device);
    read_checked!(on_host);
    require!(!crate::is_variant("migrating"), "shared memory would move while commands use it");
    unsafe { allocate(context, Kind::Shared, size, alignment, out) }
}

pub(crate) unsafe extern "C" fn range(
    context: Handle,
    pointer: *const c_void,
    start: &mut Handle,
    size: &mut usize,
) -> Outcome {
    let bytes = &allocation_of(&unsafe { object(context) }, pointer, 1).bytes;
    (*start, *size) = (pointer.with_addr(bytes.start).cast_mut(), bytes.len());
    SUCCESS
}

pub(crate) unsafe extern "C" fn free(_context: Handle, start: *mut c_void) -> Outcome {
    let allocation = ALLOCATIONS.lock().unwrap().remove(&start.addr());
    require!(allocation.is_some(), "{start:p} was freed, but is no allocation");
    let allocation = allocation.and_then(Arc::into_inner);
    require!(allocation.is_some(), "memory was freed while a command needs it");
    unsafe { runtime().free(std::ptr::with_exposed_provenance_mut(allocation.unwrap().block)) };
    SUCCESS
}
