//! The one driver, its one device, and contexts.
//!
//! The device's properties are awkward on purpose, so that an adapter which assumes the usual ones
//! fails.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cl3::device::{CL_DEVICE_GLOBAL_MEM_SIZE, CL_DEVICE_MAX_MEM_ALLOC_SIZE};
use level_zero_sys as ze;

use crate::opencl::{RUNTIME, runtime};
use crate::{Handle, Outcome, SUCCESS, destroy, is_variant, new_handle, read_checked};

pub(crate) const LONGEST_PATTERN: usize = 16;
/// The ordinal of the engine group that computes, which is not the first.
pub(crate) const COMPUTE_GROUP: u32 = 1;
/// The number of engines in that group.
pub(crate) const ENGINES: u32 = 2;
pub(crate) const GROUP_ITEMS: u32 = 256;
/// The clock has a tick that is not a whole number of nanoseconds, and wraps every seven seconds.
pub(crate) const TICKS_IN_A_SECOND: u64 = 19_200_000;
pub(crate) const CLOCK_BITS: u32 = 27;
const NAME: &str = "Level Zero test driver, on the CPU";

pub(crate) static LOST: AtomicBool = AtomicBool::new(false);
static HANDLES: [u8; 2] = [0; 2];

/// Everything that is made in a context holds it, so it cannot be destroyed before them.
pub(crate) struct Context;

pub(crate) fn status() -> Outcome {
    if LOST.load(SeqCst) { ze::ZE_RESULT_ERROR_DEVICE_LOST } else { SUCCESS }
}

pub(crate) fn largest_allocation() -> u64 {
    runtime().device_number(CL_DEVICE_MAX_MEM_ALLOC_SIZE)
}

/// Answers a call that takes a count and an array.
pub(crate) unsafe fn list<T>(
    count: &mut u32,
    out: *mut T,
    all: u32,
    set: impl Fn(u32, &mut T),
) -> Outcome {
    if *count == 0 || out.is_null() {
        *count = all;
    } else {
        *count = all.min(*count);
        (0..*count).for_each(|index| set(index, unsafe { &mut *out.add(index as usize) }));
    }
    SUCCESS
}

pub(crate) extern "C" fn init(_flags: u32) -> Outcome {
    if RUNTIME.is_some() { SUCCESS } else { ze::ZE_RESULT_ERROR_UNINITIALIZED }
}

pub(crate) unsafe extern "C" fn drivers(count: &mut u32, out: *mut Handle) -> Outcome {
    unsafe {
        list(count, out, 1, |_, handle| *handle = ptr::from_ref(&HANDLES[0]).cast_mut().cast())
    }
}

pub(crate) unsafe extern "C" fn devices(_: Handle, count: &mut u32, out: *mut Handle) -> Outcome {
    unsafe {
        list(count, out, 1, |_, handle| *handle = ptr::from_ref(&HANDLES[1]).cast_mut().cast())
    }
}

pub(crate) extern "C" fn api_version(_: Handle, version: &mut u32) -> Outcome {
    *version = if is_variant("1.7") { ze::ZE_API_VERSION_1_7 } else { 1 << 16 | 3 };
    SUCCESS
}

pub(crate) extern "C" fn driver_properties(
    _: Handle,
    out: &mut ze::ze_driver_properties_t,
) -> Outcome {
    *out = ze::ze_driver_properties_t { driverVersion: 1, ..read_checked!(out) };
    SUCCESS
}

pub(crate) unsafe extern "C" fn extensions(
    _: Handle,
    count: &mut u32,
    out: *mut ze::ze_driver_extension_properties_t,
) -> Outcome {
    let name = ze::ZE_MODULE_PROGRAM_EXP_NAME.to_bytes_with_nul();
    unsafe {
        list(count, out, 1, |_, extension| {
            extension.name[..name.len()].copy_from_slice(name);
            extension.version = 1 << 16;
        })
    }
}

pub(crate) extern "C" fn properties(_: Handle, out: &mut ze::ze_device_properties_t) -> Outcome {
    let in_ticks = out.stype == ze::ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    *out = ze::ze_device_properties_t {
        stype: if in_ticks { out.stype } else { read_checked!(out).stype },
        timerResolution: if in_ticks {
            TICKS_IN_A_SECOND
        } else {
            1_000_000_000 / TICKS_IN_A_SECOND
        },
        timestampValidBits: CLOCK_BITS,
        r#type: ze::ZE_DEVICE_TYPE_CPU,
        maxMemAllocSize: largest_allocation(),
        numSlices: 1,
        numSubslicesPerSlice: ENGINES,
        ..Default::default()
    };
    out.name[..NAME.len()].copy_from_slice(NAME.as_bytes());
    SUCCESS
}

pub(crate) extern "C" fn compute_properties(
    _: Handle,
    out: &mut ze::ze_device_compute_properties_t,
) -> Outcome {
    *out = ze::ze_device_compute_properties_t {
        maxTotalGroupSize: GROUP_ITEMS,
        maxGroupSizeX: GROUP_ITEMS,
        maxGroupSizeY: GROUP_ITEMS,
        maxGroupSizeZ: GROUP_ITEMS,
        maxGroupCountX: u32::MAX,
        maxGroupCountY: u32::MAX,
        maxGroupCountZ: u32::MAX,
        maxSharedLocalMemory: 32 << 10,
        ..read_checked!(out)
    };
    SUCCESS
}

pub(crate) extern "C" fn module_properties(
    _: Handle,
    out: &mut ze::ze_device_module_properties_t,
) -> Outcome {
    let fp32flags = runtime().device_number(cl3::device::CL_DEVICE_SINGLE_FP_CONFIG) as u32 & 0x3f;
    let (f16, fp16flags) =
        if is_variant("f16") { (ze::ZE_DEVICE_MODULE_FLAG_FP16, fp32flags) } else { (0, 0) };
    *out = ze::ze_device_module_properties_t {
        flags: ze::ZE_DEVICE_MODULE_FLAG_FP64 | f16,
        spirvVersionSupported: 1 << 16 | 4,
        fp16flags,
        fp32flags,
        maxArgumentsSize: 1024,
        ..read_checked!(out)
    };
    SUCCESS
}

pub(crate) unsafe extern "C" fn memory_properties(
    _: Handle,
    count: &mut u32,
    out: *mut ze::ze_device_memory_properties_t,
) -> Outcome {
    let size = runtime().device_number(CL_DEVICE_GLOBAL_MEM_SIZE);
    unsafe {
        list(count, out, 1, |_, memory| {
            *memory =
                ze::ze_device_memory_properties_t { totalSize: size, ..read_checked!(memory) };
        })
    }
}

pub(crate) extern "C" fn access_properties(
    _: Handle,
    out: &mut ze::ze_device_memory_access_properties_t,
) -> Outcome {
    let plain = ze::ZE_MEMORY_ACCESS_CAP_FLAG_RW;
    let concurrent = plain | ze::ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT;
    *out = ze::ze_device_memory_access_properties_t {
        hostAllocCapabilities: concurrent,
        deviceAllocCapabilities: plain,
        sharedSingleDeviceAllocCapabilities: if is_variant("migrating") {
            plain
        } else {
            concurrent
        },
        ..read_checked!(out)
    };
    SUCCESS
}

pub(crate) unsafe extern "C" fn groups(
    _: Handle,
    count: &mut u32,
    out: *mut ze::ze_command_queue_group_properties_t,
) -> Outcome {
    let set = |index, group: &mut ze::ze_command_queue_group_properties_t| {
        *group = read_checked!(group);
        (group.flags, group.maxMemoryFillPatternSize, group.numQueues) =
            (ze::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY, 1, 1);
        if index == COMPUTE_GROUP {
            group.flags |= ze::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
            (group.maxMemoryFillPatternSize, group.numQueues) = (LONGEST_PATTERN, ENGINES);
        }
    };
    unsafe { list(count, out, if is_variant("copy-only") { 1 } else { 2 }, set) }
}

pub(crate) extern "C" fn create_context(
    _: Handle,
    description: &ze::ze_context_desc_t,
    out: &mut Handle,
) -> Outcome {
    read_checked!(description);
    *out = new_handle(Arc::new(Context));
    SUCCESS
}

pub(crate) unsafe extern "C" fn destroy_context(context: Handle) -> Outcome {
    unsafe { destroy::<Context>(context, "a context") };
    SUCCESS
}
