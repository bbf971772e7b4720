//! The answers of `urDeviceGetInfo`, grouped by their C type. Every query that oneAPI does not mark
//! as optional has one, and a feature that this library lacks reads as false, 0 or empty.

use std::ops::BitAnd;

use unified_runtime::adapter::{Atomics, Floats};
use unified_runtime::{DeviceKind, Features};

use crate::abi::*;
use crate::device::Device;
use crate::error::Result;
use crate::query::Query;
use crate::{program, queue};

pub(crate) fn answer(device: &Device, name: ur_device_info_t, query: Query) -> Result<()> {
    if let Some(boolean) = boolean(device, name) {
        return query.value(boolean);
    }
    if let Some(number) = number(device, name).or_else(|| flags(device, name)) {
        return query.value(number);
    }
    let (info, details) = (device.core.info(), &device.details);
    let (limits, sizes) = (&info.limits, |sizes: [u32; 3]| sizes.map(|size| size as usize));
    match name {
        UR_DEVICE_INFO_NAME => query.text(&info.name),
        UR_DEVICE_INFO_VENDOR => query.text(&details.vendor),
        UR_DEVICE_INFO_VERSION => query.text(&details.version),
        UR_DEVICE_INFO_DRIVER_VERSION => query.text(&details.driver_version),
        UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION if device.backend() == UR_BACKEND_OPENCL => {
            query.text(details.version.split(' ').nth(1).unwrap_or_default())
        }
        UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION => query.text(&details.platform.version),
        UR_DEVICE_INFO_IL_VERSION => query.text(&details.il_version),
        UR_DEVICE_INFO_EXTENSIONS if device.backend() == UR_BACKEND_LEVEL_ZERO => {
            query.text(&opencl_extensions(device))
        }
        UR_DEVICE_INFO_EXTENSIONS => query.text(&details.extensions),
        UR_DEVICE_INFO_PROFILE => query.text("FULL_PROFILE"),
        UR_DEVICE_INFO_BUILT_IN_KERNELS => query.text(""),
        UR_DEVICE_INFO_PLATFORM => query.value(device.platform.handle()),
        UR_DEVICE_INFO_PARENT_DEVICE => query.value(ur_device_handle_t::default()),
        UR_DEVICE_INFO_SUPPORTED_PARTITIONS | UR_DEVICE_INFO_PARTITION_TYPE => {
            query.values::<u32>(&[])
        }
        UR_DEVICE_INFO_DEVICE_ID => query.optional(details.device_id),
        UR_DEVICE_INFO_UUID if let Some(uuid) = &details.uuid => query.values(uuid),

        UR_DEVICE_INFO_GLOBAL_MEM_SIZE => query.value(info.memory_bytes),
        UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE => query.value(limits.buffer_bytes),
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE => query.value(details.cache_bytes),
        UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE => query.value(details.constant_bytes),
        UR_DEVICE_INFO_LOCAL_MEM_SIZE => query.value(limits.local_bytes),
        UR_DEVICE_INFO_MAX_PARAMETER_SIZE => query.value(details.parameter_bytes as usize),
        UR_DEVICE_INFO_PRINTF_BUFFER_SIZE => query.value(details.print_bytes as usize),
        UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION => query.value(details.timer_step as usize),
        UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE => query.value(limits.group_items as usize),
        UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES => query.values(&sizes(limits.group_size)),
        UR_DEVICE_INFO_MAX_WORK_GROUPS_3D => query.values(&sizes(limits.groups)),
        UR_DEVICE_INFO_MAX_WORK_GROUPS => {
            query.value(sizes(limits.groups).into_iter().fold(1, usize::saturating_mul))
        }
        UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL if details.subgroup_sizes.is_empty() => {
            query.value(1_u32)
        }
        UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL => query.values(&details.subgroup_sizes),
        UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH
        | UR_DEVICE_INFO_IMAGE2D_MAX_HEIGHT
        | UR_DEVICE_INFO_IMAGE3D_MAX_WIDTH
        | UR_DEVICE_INFO_IMAGE3D_MAX_HEIGHT
        | UR_DEVICE_INFO_IMAGE3D_MAX_DEPTH
        | UR_DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE
        | UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE
        | UR_DEVICE_INFO_MAX_IMAGE_LINEAR_WIDTH_EXP
        | UR_DEVICE_INFO_MAX_IMAGE_LINEAR_HEIGHT_EXP
        | UR_DEVICE_INFO_MAX_IMAGE_LINEAR_PITCH_EXP => query.value(0_usize),
        _ => query.unanswered(),
    }
}

/// OpenCL's names for what a Level Zero device has. SYCL looks for these on any backend, and builds no
/// SPIR-V without the first.
fn opencl_extensions(device: &Device) -> String {
    let (features, details) = (device.core.info().features, &device.details);
    let all = [
        ("cl_khr_il_program", features.contains(Features::KERNEL_SPIRV)),
        ("cl_khr_subgroups cl_intel_required_subgroup_size", !details.subgroup_sizes.is_empty()),
        ("cl_khr_fp16", !details.floats[0].is_empty()),
        ("cl_khr_fp64", features.contains(Features::F64)),
        ("cl_khr_int64_base_atomics cl_khr_int64_extended_atomics", details.has_wide_atomics),
    ];
    all.iter().filter_map(|&(names, has)| has.then_some(names)).collect::<Vec<_>>().join(" ")
}

fn number(device: &Device, name: ur_device_info_t) -> Option<u32> {
    let (info, details) = (device.core.info(), &device.details);
    Some(match name {
        UR_DEVICE_INFO_TYPE => device.kind(),
        UR_DEVICE_INFO_VENDOR_ID => details.vendor_id,
        UR_DEVICE_INFO_MAX_COMPUTE_UNITS | UR_DEVICE_INFO_NUM_COMPUTE_UNITS => info.compute_units,
        UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY => details.clock_mhz,
        UR_DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS => 3,
        UR_DEVICE_INFO_REFERENCE_COUNT | UR_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES => 1,
        UR_DEVICE_INFO_ADDRESS_BITS => usize::BITS,
        UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN => 8 * device.alignment() as u32,
        UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE => details.cache_line_bytes,
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE if details.cache_bytes == 0 => {
            UR_DEVICE_MEM_CACHE_TYPE_NONE
        }
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE => UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE,
        UR_DEVICE_INFO_LOCAL_MEM_TYPE if details.has_own_local_memory => {
            UR_DEVICE_LOCAL_MEM_TYPE_LOCAL
        }
        UR_DEVICE_INFO_LOCAL_MEM_TYPE => UR_DEVICE_LOCAL_MEM_TYPE_GLOBAL,
        UR_DEVICE_INFO_MAX_CONSTANT_ARGS => details.constant_arguments,
        UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS => {
            let smallest = details.subgroup_sizes.iter().min();
            smallest.and_then(|&size| info.limits.group_items.checked_div(size)).unwrap_or(1)
        }
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR..=UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF => {
            details.preferred_lanes[(name - UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR) as usize]
        }
        UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR..=UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF => {
            details.native_lanes[(name - UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR) as usize]
        }
        UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG_LONG => {
            number(device, UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG)?
        }
        UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG_LONG => {
            number(device, UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG)?
        }
        UR_DEVICE_INFO_MAX_READ_IMAGE_ARGS
        | UR_DEVICE_INFO_MAX_WRITE_IMAGE_ARGS
        | UR_DEVICE_INFO_MAX_SAMPLERS
        | UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES
        | UR_DEVICE_INFO_IMAGE_PITCH_ALIGN_EXP
        | UR_DEVICE_INFO_MIPMAP_MAX_ANISOTROPY_EXP => 0,
        _ => return None,
    })
}

fn flags(device: &Device, name: ur_device_info_t) -> Option<u32> {
    let (features, details) = (device.core.info().features, &device.details);
    let only_if = |condition, flags| if condition { flags } else { 0 };
    let access = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS;
    Some(match name {
        UR_DEVICE_INFO_HALF_FP_CONFIG => translate(details.floats[0], &FLOATS),
        UR_DEVICE_INFO_SINGLE_FP_CONFIG => translate(details.floats[1], &FLOATS),
        UR_DEVICE_INFO_DOUBLE_FP_CONFIG => translate(details.floats[2], &FLOATS),
        UR_DEVICE_INFO_QUEUE_PROPERTIES | UR_DEVICE_INFO_QUEUE_ON_HOST_PROPERTIES => {
            queue::COMMON_FLAGS
                | only_if(features.contains(Features::PROFILING), UR_QUEUE_FLAG_PROFILING_ENABLE)
        }
        UR_DEVICE_INFO_QUEUE_ON_DEVICE_PROPERTIES => only_if(
            details.device_queue_bytes > 0,
            UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE | UR_QUEUE_FLAG_PROFILING_ENABLE,
        ),
        UR_DEVICE_INFO_EXECUTION_CAPABILITIES => only_if(
            device.backend() != UR_BACKEND_NATIVE_CPU,
            UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL,
        ),
        UR_DEVICE_INFO_USM_DEVICE_SUPPORT => {
            access | UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS
        }
        UR_DEVICE_INFO_USM_HOST_SUPPORT
        | UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT
        | UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT => access,
        UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES => translate(details.atomics, &ORDERS),
        UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES => translate(details.atomics, &SCOPES),
        UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES => translate(details.fences, &ORDERS),
        UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES => translate(details.fences, &SCOPES),
        UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES
        | UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN
        | UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT
        | UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP
        | UR_DEVICE_INFO_2D_BLOCK_ARRAY_CAPABILITIES_EXP => 0,
        _ => return None,
    })
}

const FLOATS: [(Floats, u32); 8] = [
    (Floats::SUBNORMALS, UR_DEVICE_FP_CAPABILITY_FLAG_DENORM),
    (Floats::INFINITIES, UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN),
    (Floats::ROUND_TO_NEAREST, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST),
    (Floats::ROUND_TO_ZERO, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO),
    (Floats::ROUND_TO_INFINITY, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF),
    (Floats::FUSED_MULTIPLY_ADD, UR_DEVICE_FP_CAPABILITY_FLAG_FMA),
    (Floats::SOFTWARE, UR_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT),
    (Floats::EXACT_DIVISION, UR_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT),
];

const ORDERS: [(Atomics, u32); 5] = [
    (Atomics::RELAXED, UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED),
    (Atomics::ACQUIRE_RELEASE, UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE),
    (Atomics::ACQUIRE_RELEASE, UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE),
    (Atomics::ACQUIRE_RELEASE, UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL),
    (Atomics::SEQUENTIAL, UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST),
];

const SCOPES: [(Atomics, u32); 5] = [
    (Atomics::GROUP, UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_ITEM),
    (Atomics::GROUP, UR_MEMORY_SCOPE_CAPABILITY_FLAG_SUB_GROUP),
    (Atomics::GROUP, UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP),
    (Atomics::DEVICE, UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE),
    (Atomics::SYSTEM, UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM),
];

/// oneAPI's flags for those of ours that are in `has`.
fn translate<T: Copy + PartialEq + BitAnd<Output = T>>(has: T, table: &[(T, u32)]) -> u32 {
    table.iter().filter(|&&(ours, _)| has & ours == ours).map(|(_, flag)| flag).sum()
}

fn boolean(device: &Device, name: ur_device_info_t) -> Option<bool> {
    let (info, details) = (device.core.info(), &device.details);
    let unified = info.features.contains(Features::UNIFIED_MEMORY);
    Some(match name {
        UR_DEVICE_INFO_HOST_UNIFIED_MEMORY => unified,
        UR_DEVICE_INFO_IS_INTEGRATED_GPU => unified && info.kind == DeviceKind::Gpu,
        UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT => details.corrects_errors,
        UR_DEVICE_INFO_ATOMIC_64 => details.has_wide_atomics,
        UR_DEVICE_INFO_COMPILER_AVAILABLE => program::has_compiler(device),
        UR_DEVICE_INFO_LINKER_AVAILABLE => program::link::has_linker(device),
        UR_DEVICE_INFO_ENDIAN_LITTLE => cfg!(target_endian = "little"),
        // The runtime cannot see other code's work, so the client orders that.
        UR_DEVICE_INFO_AVAILABLE
        | UR_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC
        | UR_DEVICE_INFO_MULTI_DEVICE_COMPILE_SUPPORT_EXP => true,
        UR_DEVICE_INFO_IMAGE_SUPPORT
        | UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | UR_DEVICE_INFO_IMAGE_SRGB
        | UR_DEVICE_INFO_BFLOAT16
        | UR_DEVICE_INFO_BUILD_ON_SUBDEVICE
        | UR_DEVICE_INFO_KERNEL_SET_SPECIALIZATION_CONSTANTS
        | UR_DEVICE_INFO_ASYNC_BARRIER
        | UR_DEVICE_INFO_MEM_CHANNEL_SUPPORT
        | UR_DEVICE_INFO_HOST_PIPE_READ_WRITE_SUPPORT
        | UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT
        | UR_DEVICE_INFO_ESIMD_SUPPORT
        | UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT
        | UR_DEVICE_INFO_USM_POOL_SUPPORT
        | UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS
        | UR_DEVICE_INFO_USE_NATIVE_ASSERT
        | UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE
        | UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP
        | UR_DEVICE_INFO_COMMAND_BUFFER_EVENT_SUPPORT_EXP
        | UR_DEVICE_INFO_COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_ANISOTROPY_SUPPORT_EXP
        | UR_DEVICE_INFO_MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP
        | UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP
        | UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP
        | UR_DEVICE_INFO_CUBEMAP_SUPPORT_EXP
        | UR_DEVICE_INFO_CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP
        | UR_DEVICE_INFO_TIMESTAMP_RECORDING_SUPPORT_EXP
        | UR_DEVICE_INFO_IMAGE_ARRAY_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP
        | UR_DEVICE_INFO_BINDLESS_IMAGES_GATHER_SUPPORT_EXP
        | UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP
        | UR_DEVICE_INFO_LOW_POWER_EVENTS_SUPPORT_EXP
        | UR_DEVICE_INFO_IPC_MEMORY_SUPPORT_EXP
        | UR_DEVICE_INFO_IPC_PHYSICAL_MEMORY_SUPPORT_EXP
        | UR_DEVICE_INFO_REUSABLE_EVENTS_SUPPORT_EXP
        | UR_DEVICE_INFO_IPC_EVENT_SUPPORT_EXP
        | UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP
        | UR_DEVICE_INFO_CLOCK_SUB_GROUP_SUPPORT_EXP
        | UR_DEVICE_INFO_CLOCK_WORK_GROUP_SUPPORT_EXP
        | UR_DEVICE_INFO_CLOCK_DEVICE_SUPPORT_EXP
        | UR_DEVICE_INFO_GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP
        | UR_DEVICE_INFO_USM_HOST_ALLOC_REGISTER_SUPPORT_EXP
        | UR_DEVICE_INFO_PER_EVENT_PROFILING_SUPPORT_EXP
        | UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP
        | UR_DEVICE_INFO_DEVICE_WAIT_SUPPORT_EXP
        | UR_DEVICE_INFO_DYNAMIC_LINK_SUPPORT_EXP
        | UR_DEVICE_INFO_USM_CONTEXT_MEMCPY_SUPPORT_EXP
        | UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP
        | UR_DEVICE_INFO_ENQUEUE_HOST_TASK_SUPPORT_EXP => false,
        _ => return None,
    })
}
