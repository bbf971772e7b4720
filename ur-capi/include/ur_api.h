/* The part of oneAPI Unified Runtime 0.12 that Unified Runtime for Rust has.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Made from ur-capi/src by: UR_REMAKE_HEADER=1 cargo test -p ur-capi header */

#ifndef UR_API_H_INCLUDED
#define UR_API_H_INCLUDED

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define UR_APICALL
#define UR_MAKE_VERSION(major, minor) ((major) << 16 | ((minor) & 0xffff))
#define UR_MAJOR_VERSION(version) ((version) >> 16)
#define UR_MINOR_VERSION(version) ((version) & 0xffff)
#define UR_DEVICE_BINARY_TARGET_UNKNOWN "<unknown>"
#define UR_DEVICE_BINARY_TARGET_SPIRV64 "spir64"
#define UR_DEVICE_BINARY_TARGET_NVPTX64 "nvptx64"

typedef struct ur_loader_config_handle_t_ *ur_loader_config_handle_t;
typedef struct ur_adapter_handle_t_ *ur_adapter_handle_t;
typedef struct ur_platform_handle_t_ *ur_platform_handle_t;
typedef struct ur_device_handle_t_ *ur_device_handle_t;
typedef struct ur_context_handle_t_ *ur_context_handle_t;
typedef struct ur_queue_handle_t_ *ur_queue_handle_t;
typedef struct ur_mem_handle_t_ *ur_mem_handle_t;
typedef struct ur_event_handle_t_ *ur_event_handle_t;
typedef struct ur_program_handle_t_ *ur_program_handle_t;
typedef struct ur_kernel_handle_t_ *ur_kernel_handle_t;
typedef struct ur_usm_pool_handle_t_ *ur_usm_pool_handle_t;
typedef struct ur_sampler_handle_t_ *ur_sampler_handle_t;

typedef uint8_t ur_bool_t;
typedef uintptr_t ur_native_handle_t;
typedef uint32_t ur_context_flags_t;
typedef uint32_t ur_device_affinity_domain_flags_t;
typedef uint32_t ur_device_exec_capability_flags_t;
typedef uint32_t ur_device_fp_capability_flags_t;
typedef uint32_t ur_device_init_flags_t;
typedef uint32_t ur_device_usm_access_capability_flags_t;
typedef uint32_t ur_exp_enqueue_ext_flags_t;
typedef uint32_t ur_exp_program_flags_t;
typedef uint32_t ur_kernel_launch_flags_t;
typedef uint32_t ur_map_flags_t;
typedef uint32_t ur_mem_flags_t;
typedef uint32_t ur_memory_order_capability_flags_t;
typedef uint32_t ur_memory_scope_capability_flags_t;
typedef uint32_t ur_queue_flags_t;
typedef uint32_t ur_usm_advice_flags_t;
typedef uint32_t ur_usm_device_mem_flags_t;
typedef uint32_t ur_usm_host_mem_flags_t;
typedef uint32_t ur_usm_migration_flags_t;

typedef enum ur_result_t {
    UR_RESULT_SUCCESS = 0, UR_RESULT_ERROR_INVALID_OPERATION = 1,
    UR_RESULT_ERROR_INVALID_QUEUE_PROPERTIES = 2, UR_RESULT_ERROR_INVALID_QUEUE = 3,
    UR_RESULT_ERROR_INVALID_VALUE = 4, UR_RESULT_ERROR_INVALID_CONTEXT = 5,
    UR_RESULT_ERROR_INVALID_PLATFORM = 6, UR_RESULT_ERROR_INVALID_BINARY = 7,
    UR_RESULT_ERROR_INVALID_PROGRAM = 8, UR_RESULT_ERROR_INVALID_SAMPLER = 9,
    UR_RESULT_ERROR_INVALID_BUFFER_SIZE = 10, UR_RESULT_ERROR_INVALID_MEM_OBJECT = 11,
    UR_RESULT_ERROR_INVALID_EVENT = 12, UR_RESULT_ERROR_INVALID_EVENT_WAIT_LIST = 13,
    UR_RESULT_ERROR_MISALIGNED_SUB_BUFFER_OFFSET = 14, UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE = 15,
    UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE = 16, UR_RESULT_ERROR_PROFILING_INFO_NOT_AVAILABLE = 17,
    UR_RESULT_ERROR_DEVICE_NOT_FOUND = 18, UR_RESULT_ERROR_INVALID_DEVICE = 19,
    UR_RESULT_ERROR_DEVICE_LOST = 20, UR_RESULT_ERROR_DEVICE_REQUIRES_RESET = 21,
    UR_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE = 22, UR_RESULT_ERROR_DEVICE_PARTITION_FAILED = 23,
    UR_RESULT_ERROR_INVALID_DEVICE_PARTITION_COUNT = 24,
    UR_RESULT_ERROR_INVALID_WORK_ITEM_SIZE = 25, UR_RESULT_ERROR_INVALID_WORK_DIMENSION = 26,
    UR_RESULT_ERROR_INVALID_KERNEL_ARGS = 27, UR_RESULT_ERROR_INVALID_KERNEL = 28,
    UR_RESULT_ERROR_INVALID_KERNEL_NAME = 29, UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX = 30,
    UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE = 31,
    UR_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE = 32, UR_RESULT_ERROR_INVALID_IMAGE_SIZE = 33,
    UR_RESULT_ERROR_INVALID_IMAGE_FORMAT_DESCRIPTOR = 34,
    UR_RESULT_ERROR_MEM_OBJECT_ALLOCATION_FAILURE = 35,
    UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE = 36, UR_RESULT_ERROR_UNINITIALIZED = 37,
    UR_RESULT_ERROR_OUT_OF_HOST_MEMORY = 38, UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY = 39,
    UR_RESULT_ERROR_OUT_OF_RESOURCES = 40, UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE = 41,
    UR_RESULT_ERROR_PROGRAM_LINK_FAILURE = 42, UR_RESULT_ERROR_UNSUPPORTED_VERSION = 43,
    UR_RESULT_ERROR_UNSUPPORTED_FEATURE = 44, UR_RESULT_ERROR_INVALID_ARGUMENT = 45,
    UR_RESULT_ERROR_INVALID_NULL_HANDLE = 46, UR_RESULT_ERROR_HANDLE_OBJECT_IN_USE = 47,
    UR_RESULT_ERROR_INVALID_NULL_POINTER = 48, UR_RESULT_ERROR_INVALID_SIZE = 49,
    UR_RESULT_ERROR_UNSUPPORTED_SIZE = 50, UR_RESULT_ERROR_UNSUPPORTED_ALIGNMENT = 51,
    UR_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT = 52, UR_RESULT_ERROR_INVALID_ENUMERATION = 53,
    UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION = 54, UR_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT = 55,
    UR_RESULT_ERROR_INVALID_NATIVE_BINARY = 56, UR_RESULT_ERROR_INVALID_GLOBAL_NAME = 57,
    UR_RESULT_ERROR_FUNCTION_ADDRESS_NOT_AVAILABLE = 58,
    UR_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION = 59,
    UR_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION = 60, UR_RESULT_ERROR_PROGRAM_UNLINKED = 61,
    UR_RESULT_ERROR_OVERLAPPING_REGIONS = 62, UR_RESULT_ERROR_INVALID_HOST_PTR = 63,
    UR_RESULT_ERROR_INVALID_USM_SIZE = 64, UR_RESULT_ERROR_OBJECT_ALLOCATION_FAILURE = 65,
    UR_RESULT_ERROR_ADAPTER_SPECIFIC = 66, UR_RESULT_ERROR_LAYER_NOT_PRESENT = 67,
    UR_RESULT_ERROR_IN_EVENT_LIST_EXEC_STATUS = 68, UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE = 69,
    UR_RESULT_ERROR_INVALID_SPEC_ID = 70, UR_RESULT_ERROR_UNKNOWN = 0x7ffffffe
} ur_result_t;

typedef enum ur_structure_type_t {
    UR_STRUCTURE_TYPE_CONTEXT_PROPERTIES = 0, UR_STRUCTURE_TYPE_BUFFER_PROPERTIES = 2,
    UR_STRUCTURE_TYPE_BUFFER_REGION = 3, UR_STRUCTURE_TYPE_BUFFER_CHANNEL_PROPERTIES = 4,
    UR_STRUCTURE_TYPE_BUFFER_ALLOC_LOCATION_PROPERTIES = 5,
    UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES = 6, UR_STRUCTURE_TYPE_USM_DESC = 7,
    UR_STRUCTURE_TYPE_USM_HOST_DESC = 8, UR_STRUCTURE_TYPE_USM_DEVICE_DESC = 9,
    UR_STRUCTURE_TYPE_DEVICE_BINARY = 12, UR_STRUCTURE_TYPE_QUEUE_PROPERTIES = 14,
    UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES = 15, UR_STRUCTURE_TYPE_CONTEXT_NATIVE_PROPERTIES = 16,
    UR_STRUCTURE_TYPE_KERNEL_NATIVE_PROPERTIES = 17, UR_STRUCTURE_TYPE_QUEUE_NATIVE_PROPERTIES = 18,
    UR_STRUCTURE_TYPE_MEM_NATIVE_PROPERTIES = 19, UR_STRUCTURE_TYPE_EVENT_NATIVE_PROPERTIES = 20,
    UR_STRUCTURE_TYPE_PLATFORM_NATIVE_PROPERTIES = 21,
    UR_STRUCTURE_TYPE_DEVICE_NATIVE_PROPERTIES = 22,
    UR_STRUCTURE_TYPE_PROGRAM_NATIVE_PROPERTIES = 23, UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC = 25,
    UR_STRUCTURE_TYPE_DEVICE_PARTITION_PROPERTIES = 26,
    UR_STRUCTURE_TYPE_KERNEL_EXEC_INFO_PROPERTIES = 31,
    UR_STRUCTURE_TYPE_USM_ALLOC_LOCATION_DESC = 35,
    UR_STRUCTURE_TYPE_KERNEL_LAUNCH_EXT_PROPERTIES = 38,
    UR_STRUCTURE_TYPE_KERNEL_LAUNCH_CLUSTER_PROPERTY = 40,
    UR_STRUCTURE_TYPE_KERNEL_LAUNCH_WORKGROUP_PROPERTY = 41,
    UR_STRUCTURE_TYPE_EXP_ENQUEUE_EXT_PROPERTIES = 0x4000,
    UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES = 0x5000
} ur_structure_type_t;

typedef enum ur_api_version_t {
    UR_API_VERSION_0_12 = 12, UR_API_VERSION_CURRENT = 12
} ur_api_version_t;

typedef enum ur_command_t {
    UR_COMMAND_KERNEL_LAUNCH = 0, UR_COMMAND_EVENTS_WAIT = 1,
    UR_COMMAND_EVENTS_WAIT_WITH_BARRIER = 2, UR_COMMAND_MEM_BUFFER_READ = 3,
    UR_COMMAND_MEM_BUFFER_WRITE = 4, UR_COMMAND_MEM_BUFFER_READ_RECT = 5,
    UR_COMMAND_MEM_BUFFER_WRITE_RECT = 6, UR_COMMAND_MEM_BUFFER_COPY = 7,
    UR_COMMAND_MEM_BUFFER_COPY_RECT = 8, UR_COMMAND_MEM_BUFFER_FILL = 9,
    UR_COMMAND_MEM_BUFFER_MAP = 14, UR_COMMAND_MEM_UNMAP = 16, UR_COMMAND_USM_FILL = 17,
    UR_COMMAND_USM_MEMCPY = 18, UR_COMMAND_USM_PREFETCH = 19, UR_COMMAND_USM_ADVISE = 20,
    UR_COMMAND_USM_FILL_2D = 21, UR_COMMAND_USM_MEMCPY_2D = 22
} ur_command_t;

typedef enum ur_backend_t {
    UR_BACKEND_UNKNOWN = 0, UR_BACKEND_LEVEL_ZERO = 1, UR_BACKEND_OPENCL = 2, UR_BACKEND_CUDA = 3,
    UR_BACKEND_HIP = 4, UR_BACKEND_NATIVE_CPU = 5, UR_BACKEND_OFFLOAD = 0x100
} ur_backend_t;

typedef enum ur_device_init_flag_t {
    UR_DEVICE_INIT_FLAG_GPU = 1, UR_DEVICE_INIT_FLAG_CPU = 2, UR_DEVICE_INIT_FLAG_FPGA = 4,
    UR_DEVICE_INIT_FLAG_MCA = 8, UR_DEVICE_INIT_FLAG_VPU = 16
} ur_device_init_flag_t;

typedef enum ur_loader_config_info_t {
    UR_LOADER_CONFIG_INFO_AVAILABLE_LAYERS = 0, UR_LOADER_CONFIG_INFO_REFERENCE_COUNT = 1
} ur_loader_config_info_t;

typedef enum ur_adapter_info_t {
    UR_ADAPTER_INFO_BACKEND = 0, UR_ADAPTER_INFO_REFERENCE_COUNT = 1, UR_ADAPTER_INFO_VERSION = 2
} ur_adapter_info_t;

typedef enum ur_logger_level_t {
    UR_LOGGER_LEVEL_DEBUG = 0, UR_LOGGER_LEVEL_INFO = 1, UR_LOGGER_LEVEL_WARN = 2,
    UR_LOGGER_LEVEL_ERROR = 3, UR_LOGGER_LEVEL_QUIET = 4
} ur_logger_level_t;

typedef enum ur_platform_info_t {
    UR_PLATFORM_INFO_NAME = 1, UR_PLATFORM_INFO_VENDOR_NAME = 2, UR_PLATFORM_INFO_VERSION = 3,
    UR_PLATFORM_INFO_EXTENSIONS = 4, UR_PLATFORM_INFO_PROFILE = 5, UR_PLATFORM_INFO_BACKEND = 6,
    UR_PLATFORM_INFO_ADAPTER = 7
} ur_platform_info_t;

typedef enum ur_context_flag_t {
    UR_CONTEXT_FLAG_TBD = 1
} ur_context_flag_t;

typedef enum ur_context_info_t {
    UR_CONTEXT_INFO_NUM_DEVICES = 0, UR_CONTEXT_INFO_DEVICES = 1,
    UR_CONTEXT_INFO_REFERENCE_COUNT = 2, UR_CONTEXT_INFO_USM_MEMCPY2D_SUPPORT = 3,
    UR_CONTEXT_INFO_USM_FILL2D_SUPPORT = 4
} ur_context_info_t;

typedef enum ur_mem_flag_t {
    UR_MEM_FLAG_READ_WRITE = 1, UR_MEM_FLAG_WRITE_ONLY = 2, UR_MEM_FLAG_READ_ONLY = 4,
    UR_MEM_FLAG_USE_HOST_POINTER = 8, UR_MEM_FLAG_ALLOC_HOST_POINTER = 16,
    UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER = 32
} ur_mem_flag_t;

typedef enum ur_mem_info_t {
    UR_MEM_INFO_SIZE = 0, UR_MEM_INFO_CONTEXT = 1, UR_MEM_INFO_REFERENCE_COUNT = 2
} ur_mem_info_t;

typedef enum ur_buffer_create_type_t {
    UR_BUFFER_CREATE_TYPE_REGION = 0
} ur_buffer_create_type_t;

typedef enum ur_map_flag_t {
    UR_MAP_FLAG_READ = 1, UR_MAP_FLAG_WRITE = 2, UR_MAP_FLAG_WRITE_INVALIDATE_REGION = 4
} ur_map_flag_t;

typedef enum ur_usm_type_t {
    UR_USM_TYPE_UNKNOWN = 0, UR_USM_TYPE_HOST = 1, UR_USM_TYPE_DEVICE = 2, UR_USM_TYPE_SHARED = 3
} ur_usm_type_t;

typedef enum ur_usm_alloc_info_t {
    UR_USM_ALLOC_INFO_TYPE = 0, UR_USM_ALLOC_INFO_BASE_PTR = 1, UR_USM_ALLOC_INFO_SIZE = 2,
    UR_USM_ALLOC_INFO_DEVICE = 3, UR_USM_ALLOC_INFO_POOL = 4
} ur_usm_alloc_info_t;

typedef enum ur_usm_host_mem_flag_t {
    UR_USM_HOST_MEM_FLAG_INITIAL_PLACEMENT = 1
} ur_usm_host_mem_flag_t;

typedef enum ur_usm_device_mem_flag_t {
    UR_USM_DEVICE_MEM_FLAG_WRITE_COMBINED = 1, UR_USM_DEVICE_MEM_FLAG_INITIAL_PLACEMENT = 2,
    UR_USM_DEVICE_MEM_FLAG_DEVICE_READ_ONLY = 4
} ur_usm_device_mem_flag_t;

typedef enum ur_usm_advice_flag_t {
    UR_USM_ADVICE_FLAG_DEFAULT = 1, UR_USM_ADVICE_FLAG_SET_READ_MOSTLY = 2,
    UR_USM_ADVICE_FLAG_CLEAR_READ_MOSTLY = 4, UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION = 8,
    UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION = 16, UR_USM_ADVICE_FLAG_SET_NON_ATOMIC_MOSTLY = 32,
    UR_USM_ADVICE_FLAG_CLEAR_NON_ATOMIC_MOSTLY = 64, UR_USM_ADVICE_FLAG_BIAS_CACHED = 128,
    UR_USM_ADVICE_FLAG_BIAS_UNCACHED = 0x100, UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_DEVICE = 0x200,
    UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_DEVICE = 0x400,
    UR_USM_ADVICE_FLAG_SET_ACCESSED_BY_HOST = 0x800,
    UR_USM_ADVICE_FLAG_CLEAR_ACCESSED_BY_HOST = 0x1000,
    UR_USM_ADVICE_FLAG_SET_PREFERRED_LOCATION_HOST = 0x2000,
    UR_USM_ADVICE_FLAG_CLEAR_PREFERRED_LOCATION_HOST = 0x4000,
    UR_USM_ADVICE_FLAG_SET_NON_COHERENT_MEMORY = 0x8000,
    UR_USM_ADVICE_FLAG_CLEAR_NON_COHERENT_MEMORY = 0x10000
} ur_usm_advice_flag_t;

typedef enum ur_usm_migration_flag_t {
    UR_USM_MIGRATION_FLAG_HOST_TO_DEVICE = 1, UR_USM_MIGRATION_FLAG_DEVICE_TO_HOST = 2
} ur_usm_migration_flag_t;

typedef enum ur_queue_flag_t {
    UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1, UR_QUEUE_FLAG_PROFILING_ENABLE = 2,
    UR_QUEUE_FLAG_ON_DEVICE = 4, UR_QUEUE_FLAG_ON_DEVICE_DEFAULT = 8,
    UR_QUEUE_FLAG_DISCARD_EVENTS = 16, UR_QUEUE_FLAG_PRIORITY_LOW = 32,
    UR_QUEUE_FLAG_PRIORITY_HIGH = 64, UR_QUEUE_FLAG_SUBMISSION_BATCHED = 128,
    UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE = 0x100, UR_QUEUE_FLAG_USE_DEFAULT_STREAM = 0x200,
    UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM = 0x400,
    UR_QUEUE_FLAG_LOW_POWER_EVENTS_SUPPORT_EXP = 0x800
} ur_queue_flag_t;

typedef enum ur_queue_info_t {
    UR_QUEUE_INFO_CONTEXT = 0, UR_QUEUE_INFO_DEVICE = 1, UR_QUEUE_INFO_DEVICE_DEFAULT = 2,
    UR_QUEUE_INFO_FLAGS = 3, UR_QUEUE_INFO_REFERENCE_COUNT = 4, UR_QUEUE_INFO_SIZE = 5,
    UR_QUEUE_INFO_EMPTY = 6
} ur_queue_info_t;

typedef enum ur_event_status_t {
    UR_EVENT_STATUS_COMPLETE = 0, UR_EVENT_STATUS_RUNNING = 1, UR_EVENT_STATUS_SUBMITTED = 2,
    UR_EVENT_STATUS_QUEUED = 3, UR_EVENT_STATUS_ERROR = 4
} ur_event_status_t;

typedef enum ur_event_info_t {
    UR_EVENT_INFO_COMMAND_QUEUE = 0, UR_EVENT_INFO_CONTEXT = 1, UR_EVENT_INFO_COMMAND_TYPE = 2,
    UR_EVENT_INFO_COMMAND_EXECUTION_STATUS = 3, UR_EVENT_INFO_REFERENCE_COUNT = 4
} ur_event_info_t;

typedef enum ur_execution_info_t {
    UR_EXECUTION_INFO_COMPLETE = 0, UR_EXECUTION_INFO_RUNNING = 1, UR_EXECUTION_INFO_SUBMITTED = 2,
    UR_EXECUTION_INFO_QUEUED = 3
} ur_execution_info_t;

typedef enum ur_profiling_info_t {
    UR_PROFILING_INFO_COMMAND_QUEUED = 0, UR_PROFILING_INFO_COMMAND_SUBMIT = 1,
    UR_PROFILING_INFO_COMMAND_START = 2, UR_PROFILING_INFO_COMMAND_END = 3,
    UR_PROFILING_INFO_COMMAND_COMPLETE = 4
} ur_profiling_info_t;

typedef enum ur_exp_enqueue_ext_flag_t {
    UR_EXP_ENQUEUE_EXT_FLAG_LOW_POWER_EVENTS_SUPPORT = 0x800
} ur_exp_enqueue_ext_flag_t;

typedef enum ur_program_metadata_type_t {
    UR_PROGRAM_METADATA_TYPE_UINT32 = 0, UR_PROGRAM_METADATA_TYPE_UINT64 = 1,
    UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY = 2, UR_PROGRAM_METADATA_TYPE_STRING = 3
} ur_program_metadata_type_t;

typedef enum ur_program_info_t {
    UR_PROGRAM_INFO_REFERENCE_COUNT = 0, UR_PROGRAM_INFO_CONTEXT = 1,
    UR_PROGRAM_INFO_NUM_DEVICES = 2, UR_PROGRAM_INFO_DEVICES = 3, UR_PROGRAM_INFO_IL = 4,
    UR_PROGRAM_INFO_BINARY_SIZES = 5, UR_PROGRAM_INFO_BINARIES = 6, UR_PROGRAM_INFO_NUM_KERNELS = 7,
    UR_PROGRAM_INFO_KERNEL_NAMES = 8
} ur_program_info_t;

typedef enum ur_program_build_status_t {
    UR_PROGRAM_BUILD_STATUS_NONE = 0, UR_PROGRAM_BUILD_STATUS_ERROR = 1,
    UR_PROGRAM_BUILD_STATUS_SUCCESS = 2, UR_PROGRAM_BUILD_STATUS_IN_PROGRESS = 3
} ur_program_build_status_t;

typedef enum ur_program_binary_type_t {
    UR_PROGRAM_BINARY_TYPE_NONE = 0, UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT = 1,
    UR_PROGRAM_BINARY_TYPE_LIBRARY = 2, UR_PROGRAM_BINARY_TYPE_EXECUTABLE = 3
} ur_program_binary_type_t;

typedef enum ur_program_build_info_t {
    UR_PROGRAM_BUILD_INFO_STATUS = 0, UR_PROGRAM_BUILD_INFO_OPTIONS = 1,
    UR_PROGRAM_BUILD_INFO_LOG = 2, UR_PROGRAM_BUILD_INFO_BINARY_TYPE = 3
} ur_program_build_info_t;

typedef enum ur_exp_program_flag_t {
    UR_EXP_PROGRAM_FLAG_ALLOW_UNRESOLVED_SYMBOLS = 1
} ur_exp_program_flag_t;

typedef enum ur_kernel_info_t {
    UR_KERNEL_INFO_FUNCTION_NAME = 0, UR_KERNEL_INFO_NUM_ARGS = 1,
    UR_KERNEL_INFO_REFERENCE_COUNT = 2, UR_KERNEL_INFO_CONTEXT = 3, UR_KERNEL_INFO_PROGRAM = 4,
    UR_KERNEL_INFO_ATTRIBUTES = 5, UR_KERNEL_INFO_NUM_REGS = 6, UR_KERNEL_INFO_SPILL_MEM_SIZE = 7
} ur_kernel_info_t;

typedef enum ur_kernel_group_info_t {
    UR_KERNEL_GROUP_INFO_GLOBAL_WORK_SIZE = 0, UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE = 1,
    UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE = 2, UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE = 3,
    UR_KERNEL_GROUP_INFO_PREFERRED_WORK_GROUP_SIZE_MULTIPLE = 4,
    UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE = 5, UR_KERNEL_GROUP_INFO_COMPILE_MAX_WORK_GROUP_SIZE = 6,
    UR_KERNEL_GROUP_INFO_COMPILE_MAX_LINEAR_WORK_GROUP_SIZE = 7
} ur_kernel_group_info_t;

typedef enum ur_kernel_sub_group_info_t {
    UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE = 0,
    UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS = 1,
    UR_KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS = 2,
    UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL = 3
} ur_kernel_sub_group_info_t;

typedef enum ur_kernel_exec_info_t {
    UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS = 0, UR_KERNEL_EXEC_INFO_USM_PTRS = 1,
    UR_KERNEL_EXEC_INFO_CACHE_CONFIG = 2
} ur_kernel_exec_info_t;

typedef enum ur_kernel_cache_config_t {
    UR_KERNEL_CACHE_CONFIG_DEFAULT = 0, UR_KERNEL_CACHE_CONFIG_LARGE_SLM = 1,
    UR_KERNEL_CACHE_CONFIG_LARGE_DATA = 2
} ur_kernel_cache_config_t;

typedef enum ur_kernel_launch_flag_t {
    UR_KERNEL_LAUNCH_FLAG_COOPERATIVE = 1, UR_KERNEL_LAUNCH_FLAG_OPPORTUNISTIC_QUEUE_SERIALIZE = 2
} ur_kernel_launch_flag_t;

typedef enum ur_exp_kernel_arg_type_t {
    UR_EXP_KERNEL_ARG_TYPE_VALUE = 0, UR_EXP_KERNEL_ARG_TYPE_POINTER = 1,
    UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ = 2, UR_EXP_KERNEL_ARG_TYPE_LOCAL = 3,
    UR_EXP_KERNEL_ARG_TYPE_SAMPLER = 4
} ur_exp_kernel_arg_type_t;

typedef enum ur_device_type_t {
    UR_DEVICE_TYPE_DEFAULT = 1, UR_DEVICE_TYPE_ALL = 2, UR_DEVICE_TYPE_GPU = 3,
    UR_DEVICE_TYPE_CPU = 4, UR_DEVICE_TYPE_FPGA = 5, UR_DEVICE_TYPE_MCA = 6, UR_DEVICE_TYPE_VPU = 7,
    UR_DEVICE_TYPE_CUSTOM = 8
} ur_device_type_t;

typedef enum ur_device_partition_t {
    UR_DEVICE_PARTITION_EQUALLY = 0x1086, UR_DEVICE_PARTITION_BY_COUNTS = 0x1087,
    UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN = 0x1088, UR_DEVICE_PARTITION_BY_CSLICE = 0x1089
} ur_device_partition_t;

typedef enum ur_device_fp_capability_flag_t {
    UR_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1,
    UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST = 2,
    UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO = 4, UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF = 8,
    UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN = 16, UR_DEVICE_FP_CAPABILITY_FLAG_DENORM = 32,
    UR_DEVICE_FP_CAPABILITY_FLAG_FMA = 64, UR_DEVICE_FP_CAPABILITY_FLAG_SOFT_FLOAT = 128
} ur_device_fp_capability_flag_t;

typedef enum ur_device_mem_cache_type_t {
    UR_DEVICE_MEM_CACHE_TYPE_NONE = 0, UR_DEVICE_MEM_CACHE_TYPE_READ_ONLY_CACHE = 1,
    UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE = 2
} ur_device_mem_cache_type_t;

typedef enum ur_device_local_mem_type_t {
    UR_DEVICE_LOCAL_MEM_TYPE_NONE = 0, UR_DEVICE_LOCAL_MEM_TYPE_LOCAL = 1,
    UR_DEVICE_LOCAL_MEM_TYPE_GLOBAL = 2
} ur_device_local_mem_type_t;

typedef enum ur_device_exec_capability_flag_t {
    UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL = 1, UR_DEVICE_EXEC_CAPABILITY_FLAG_NATIVE_KERNEL = 2
} ur_device_exec_capability_flag_t;

typedef enum ur_device_usm_access_capability_flag_t {
    UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS = 1,
    UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS = 2,
    UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS = 4,
    UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS = 8
} ur_device_usm_access_capability_flag_t;

typedef enum ur_memory_order_capability_flag_t {
    UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED = 1, UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE = 2,
    UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE = 4, UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL = 8,
    UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST = 16
} ur_memory_order_capability_flag_t;

typedef enum ur_memory_scope_capability_flag_t {
    UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_ITEM = 1, UR_MEMORY_SCOPE_CAPABILITY_FLAG_SUB_GROUP = 2,
    UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP = 4, UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE = 8,
    UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM = 16
} ur_memory_scope_capability_flag_t;

typedef enum ur_device_info_t {
    UR_DEVICE_INFO_TYPE = 0, UR_DEVICE_INFO_VENDOR_ID = 1, UR_DEVICE_INFO_DEVICE_ID = 2,
    UR_DEVICE_INFO_MAX_COMPUTE_UNITS = 3, UR_DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS = 4,
    UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES = 5, UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE = 6,
    UR_DEVICE_INFO_SINGLE_FP_CONFIG = 7, UR_DEVICE_INFO_HALF_FP_CONFIG = 8,
    UR_DEVICE_INFO_DOUBLE_FP_CONFIG = 9, UR_DEVICE_INFO_QUEUE_PROPERTIES = 10,
    UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR = 11,
    UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_SHORT = 12,
    UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_INT = 13, UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG = 14,
    UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_FLOAT = 15,
    UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE = 16,
    UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF = 17, UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR = 18,
    UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT = 19, UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT = 20,
    UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG = 21, UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT = 22,
    UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE = 23, UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF = 24,
    UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY = 25, UR_DEVICE_INFO_MEMORY_CLOCK_RATE = 26,
    UR_DEVICE_INFO_ADDRESS_BITS = 27, UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE = 28,
    UR_DEVICE_INFO_IMAGE_SUPPORT = 29, UR_DEVICE_INFO_MAX_READ_IMAGE_ARGS = 30,
    UR_DEVICE_INFO_MAX_WRITE_IMAGE_ARGS = 31, UR_DEVICE_INFO_MAX_READ_WRITE_IMAGE_ARGS = 32,
    UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH = 33, UR_DEVICE_INFO_IMAGE2D_MAX_HEIGHT = 34,
    UR_DEVICE_INFO_IMAGE3D_MAX_WIDTH = 35, UR_DEVICE_INFO_IMAGE3D_MAX_HEIGHT = 36,
    UR_DEVICE_INFO_IMAGE3D_MAX_DEPTH = 37, UR_DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE = 38,
    UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE = 39, UR_DEVICE_INFO_MAX_SAMPLERS = 40,
    UR_DEVICE_INFO_MAX_PARAMETER_SIZE = 41, UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN = 42,
    UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE = 43, UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE = 44,
    UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE = 45, UR_DEVICE_INFO_GLOBAL_MEM_SIZE = 46,
    UR_DEVICE_INFO_GLOBAL_MEM_FREE = 47, UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE = 48,
    UR_DEVICE_INFO_MAX_CONSTANT_ARGS = 49, UR_DEVICE_INFO_LOCAL_MEM_TYPE = 50,
    UR_DEVICE_INFO_LOCAL_MEM_SIZE = 51, UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT = 52,
    UR_DEVICE_INFO_HOST_UNIFIED_MEMORY = 53, UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION = 54,
    UR_DEVICE_INFO_ENDIAN_LITTLE = 55, UR_DEVICE_INFO_AVAILABLE = 56,
    UR_DEVICE_INFO_COMPILER_AVAILABLE = 57, UR_DEVICE_INFO_LINKER_AVAILABLE = 58,
    UR_DEVICE_INFO_EXECUTION_CAPABILITIES = 59, UR_DEVICE_INFO_QUEUE_ON_DEVICE_PROPERTIES = 60,
    UR_DEVICE_INFO_QUEUE_ON_HOST_PROPERTIES = 61, UR_DEVICE_INFO_BUILT_IN_KERNELS = 62,
    UR_DEVICE_INFO_PLATFORM = 63, UR_DEVICE_INFO_REFERENCE_COUNT = 64,
    UR_DEVICE_INFO_IL_VERSION = 65, UR_DEVICE_INFO_NAME = 66, UR_DEVICE_INFO_VENDOR = 67,
    UR_DEVICE_INFO_DRIVER_VERSION = 68, UR_DEVICE_INFO_PROFILE = 69, UR_DEVICE_INFO_VERSION = 70,
    UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION = 71, UR_DEVICE_INFO_EXTENSIONS = 72,
    UR_DEVICE_INFO_PRINTF_BUFFER_SIZE = 73, UR_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC = 74,
    UR_DEVICE_INFO_PARENT_DEVICE = 75, UR_DEVICE_INFO_SUPPORTED_PARTITIONS = 76,
    UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES = 77, UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN = 78,
    UR_DEVICE_INFO_PARTITION_TYPE = 79, UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS = 80,
    UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS = 81,
    UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL = 82, UR_DEVICE_INFO_USM_HOST_SUPPORT = 83,
    UR_DEVICE_INFO_USM_DEVICE_SUPPORT = 84, UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT = 85,
    UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT = 86, UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT = 87,
    UR_DEVICE_INFO_UUID = 88, UR_DEVICE_INFO_PCI_ADDRESS = 89, UR_DEVICE_INFO_GPU_EU_COUNT = 90,
    UR_DEVICE_INFO_GPU_EU_SIMD_WIDTH = 91, UR_DEVICE_INFO_GPU_EU_SLICES = 92,
    UR_DEVICE_INFO_GPU_EU_COUNT_PER_SUBSLICE = 93, UR_DEVICE_INFO_GPU_SUBSLICES_PER_SLICE = 94,
    UR_DEVICE_INFO_GPU_HW_THREADS_PER_EU = 95, UR_DEVICE_INFO_MAX_MEMORY_BANDWIDTH = 96,
    UR_DEVICE_INFO_IMAGE_SRGB = 97, UR_DEVICE_INFO_BUILD_ON_SUBDEVICE = 98,
    UR_DEVICE_INFO_ATOMIC_64 = 99, UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES = 100,
    UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES = 101,
    UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES = 102,
    UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES = 103, UR_DEVICE_INFO_BFLOAT16 = 104,
    UR_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES = 105,
    UR_DEVICE_INFO_KERNEL_SET_SPECIALIZATION_CONSTANTS = 106, UR_DEVICE_INFO_MEMORY_BUS_WIDTH = 107,
    UR_DEVICE_INFO_MAX_WORK_GROUPS_3D = 108, UR_DEVICE_INFO_ASYNC_BARRIER = 109,
    UR_DEVICE_INFO_MEM_CHANNEL_SUPPORT = 110, UR_DEVICE_INFO_HOST_PIPE_READ_WRITE_SUPPORT = 111,
    UR_DEVICE_INFO_MAX_REGISTERS_PER_WORK_GROUP = 112, UR_DEVICE_INFO_IP_VERSION = 113,
    UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT = 114, UR_DEVICE_INFO_ESIMD_SUPPORT = 115,
    UR_DEVICE_INFO_COMPONENT_DEVICES = 116, UR_DEVICE_INFO_COMPOSITE_DEVICE = 117,
    UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT = 118, UR_DEVICE_INFO_USM_POOL_SUPPORT = 119,
    UR_DEVICE_INFO_NUM_COMPUTE_UNITS = 120,
    UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS = 121,
    UR_DEVICE_INFO_USE_NATIVE_ASSERT = 122, UR_DEVICE_INFO_CURRENT_CLOCK_THROTTLE_REASONS = 123,
    UR_DEVICE_INFO_FAN_SPEED = 124, UR_DEVICE_INFO_MIN_POWER_LIMIT = 125,
    UR_DEVICE_INFO_MAX_POWER_LIMIT = 126, UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE = 127,
    UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES = 128, UR_DEVICE_INFO_LUID = 129,
    UR_DEVICE_INFO_NODE_MASK = 130, UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG_LONG = 131,
    UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG_LONG = 132, UR_DEVICE_INFO_MAX_WORK_GROUPS = 133,
    UR_DEVICE_INFO_XE_STACK_COUNT = 134, UR_DEVICE_INFO_XE_REGIONS_PER_STACK = 135,
    UR_DEVICE_INFO_XE_CLUSTERS_PER_REGION = 136, UR_DEVICE_INFO_XE_CORES_PER_CLUSTER = 137,
    UR_DEVICE_INFO_EUS_PER_XE_CORE = 138, UR_DEVICE_INFO_MAX_LANES_PER_HW_THREAD = 139,
    UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP = 0x1000,
    UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP = 0x1001,
    UR_DEVICE_INFO_COMMAND_BUFFER_EVENT_SUPPORT_EXP = 0x1002,
    UR_DEVICE_INFO_COMMAND_BUFFER_SUBGRAPH_SUPPORT_EXP = 0x1003,
    UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP = 0x2000,
    UR_DEVICE_INFO_BINDLESS_IMAGES_SHARED_USM_SUPPORT_EXP = 0x2001,
    UR_DEVICE_INFO_BINDLESS_IMAGES_1D_USM_SUPPORT_EXP = 0x2002,
    UR_DEVICE_INFO_BINDLESS_IMAGES_2D_USM_SUPPORT_EXP = 0x2003,
    UR_DEVICE_INFO_IMAGE_PITCH_ALIGN_EXP = 0x2004,
    UR_DEVICE_INFO_MAX_IMAGE_LINEAR_WIDTH_EXP = 0x2005,
    UR_DEVICE_INFO_MAX_IMAGE_LINEAR_HEIGHT_EXP = 0x2006,
    UR_DEVICE_INFO_MAX_IMAGE_LINEAR_PITCH_EXP = 0x2007, UR_DEVICE_INFO_MIPMAP_SUPPORT_EXP = 0x2008,
    UR_DEVICE_INFO_MIPMAP_ANISOTROPY_SUPPORT_EXP = 0x2009,
    UR_DEVICE_INFO_MIPMAP_MAX_ANISOTROPY_EXP = 0x200a,
    UR_DEVICE_INFO_MIPMAP_LEVEL_REFERENCE_SUPPORT_EXP = 0x200b,
    UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP = 0x200c,
    UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP = 0x200e,
    UR_DEVICE_INFO_CUBEMAP_SUPPORT_EXP = 0x2010,
    UR_DEVICE_INFO_CUBEMAP_SEAMLESS_FILTERING_SUPPORT_EXP = 0x2011,
    UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_USM_SUPPORT_EXP = 0x2012,
    UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_1D_SUPPORT_EXP = 0x2013,
    UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_USM_SUPPORT_EXP = 0x2014,
    UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_2D_SUPPORT_EXP = 0x2015,
    UR_DEVICE_INFO_BINDLESS_SAMPLED_IMAGE_FETCH_3D_SUPPORT_EXP = 0x2017,
    UR_DEVICE_INFO_TIMESTAMP_RECORDING_SUPPORT_EXP = 0x2018,
    UR_DEVICE_INFO_IMAGE_ARRAY_SUPPORT_EXP = 0x2019,
    UR_DEVICE_INFO_BINDLESS_UNIQUE_ADDRESSING_PER_DIM_SUPPORT_EXP = 0x201a,
    UR_DEVICE_INFO_BINDLESS_SAMPLE_1D_USM_SUPPORT_EXP = 0x201b,
    UR_DEVICE_INFO_BINDLESS_SAMPLE_2D_USM_SUPPORT_EXP = 0x201c,
    UR_DEVICE_INFO_BINDLESS_IMAGES_GATHER_SUPPORT_EXP = 0x201d,
    UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP = 0x2020,
    UR_DEVICE_INFO_LOW_POWER_EVENTS_SUPPORT_EXP = 0x2021,
    UR_DEVICE_INFO_2D_BLOCK_ARRAY_CAPABILITIES_EXP = 0x2022,
    UR_DEVICE_INFO_IPC_MEMORY_SUPPORT_EXP = 0x2023,
    UR_DEVICE_INFO_IPC_PHYSICAL_MEMORY_SUPPORT_EXP = 0x2024,
    UR_DEVICE_INFO_REUSABLE_EVENTS_SUPPORT_EXP = 0x2025,
    UR_DEVICE_INFO_IPC_EVENT_SUPPORT_EXP = 0x2026,
    UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP = 0x2050,
    UR_DEVICE_INFO_CLOCK_SUB_GROUP_SUPPORT_EXP = 0x2060,
    UR_DEVICE_INFO_CLOCK_WORK_GROUP_SUPPORT_EXP = 0x2061,
    UR_DEVICE_INFO_CLOCK_DEVICE_SUPPORT_EXP = 0x2062, UR_DEVICE_INFO_IS_INTEGRATED_GPU = 0x2070,
    UR_DEVICE_INFO_GRAPH_RECORD_AND_REPLAY_SUPPORT_EXP = 0x2080,
    UR_DEVICE_INFO_USM_HOST_ALLOC_REGISTER_SUPPORT_EXP = 0x2090,
    UR_DEVICE_INFO_PER_EVENT_PROFILING_SUPPORT_EXP = 0x20a0,
    UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP = 0x4000,
    UR_DEVICE_INFO_MULTI_DEVICE_COMPILE_SUPPORT_EXP = 0x6000,
    UR_DEVICE_INFO_DEVICE_WAIT_SUPPORT_EXP = 0x6002,
    UR_DEVICE_INFO_DYNAMIC_LINK_SUPPORT_EXP = 0x6003,
    UR_DEVICE_INFO_USM_CONTEXT_MEMCPY_SUPPORT_EXP = 0x7000,
    UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP = 0x8000,
    UR_DEVICE_INFO_ENQUEUE_HOST_TASK_SUPPORT_EXP = 0x9000
} ur_device_info_t;

typedef struct ur_base_properties_t {
    ur_structure_type_t stype;
    void *pNext;
} ur_base_properties_t;

typedef struct ur_rect_offset_t {
    uint64_t x;
    uint64_t y;
    uint64_t z;
} ur_rect_offset_t;

typedef struct ur_rect_region_t {
    uint64_t width;
    uint64_t height;
    uint64_t depth;
} ur_rect_region_t;

typedef struct ur_device_binary_t {
    ur_structure_type_t stype;
    const void *pNext;
    const char *pDeviceTargetSpec;
} ur_device_binary_t;

typedef union ur_device_partition_value_t {
    uint32_t equally;
    uint32_t count;
    ur_device_affinity_domain_flags_t affinity_domain;
} ur_device_partition_value_t;

typedef struct ur_device_partition_property_t {
    ur_device_partition_t type;
    ur_device_partition_value_t value;
} ur_device_partition_property_t;

typedef struct ur_device_partition_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    const ur_device_partition_property_t *pProperties;
    size_t PropCount;
} ur_device_partition_properties_t;

typedef struct ur_context_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    ur_context_flags_t flags;
} ur_context_properties_t;

typedef struct ur_queue_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    ur_queue_flags_t flags;
} ur_queue_properties_t;

typedef struct ur_queue_index_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    uint32_t computeIndex;
} ur_queue_index_properties_t;

typedef struct ur_buffer_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    void *pHost;
} ur_buffer_properties_t;

typedef struct ur_buffer_channel_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    uint32_t channel;
} ur_buffer_channel_properties_t;

typedef struct ur_buffer_alloc_location_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    uint32_t location;
} ur_buffer_alloc_location_properties_t;

typedef struct ur_buffer_region_t {
    ur_structure_type_t stype;
    const void *pNext;
    size_t origin;
    size_t size;
} ur_buffer_region_t;

typedef struct ur_usm_desc_t {
    ur_structure_type_t stype;
    const void *pNext;
    ur_usm_advice_flags_t hints;
    uint32_t align;
} ur_usm_desc_t;

typedef struct ur_usm_host_desc_t {
    ur_structure_type_t stype;
    const void *pNext;
    ur_usm_host_mem_flags_t flags;
} ur_usm_host_desc_t;

typedef struct ur_usm_device_desc_t {
    ur_structure_type_t stype;
    const void *pNext;
    ur_usm_device_mem_flags_t flags;
} ur_usm_device_desc_t;

typedef struct ur_usm_alloc_location_desc_t {
    ur_structure_type_t stype;
    const void *pNext;
    uint32_t location;
} ur_usm_alloc_location_desc_t;

typedef struct ur_exp_enqueue_ext_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    ur_exp_enqueue_ext_flags_t flags;
} ur_exp_enqueue_ext_properties_t;

typedef union ur_program_metadata_value_t {
    uint32_t data32;
    uint64_t data64;
    char *pString;
    void *pData;
} ur_program_metadata_value_t;

typedef struct ur_program_metadata_t {
    const char *pName;
    ur_program_metadata_type_t type;
    size_t size;
    ur_program_metadata_value_t value;
} ur_program_metadata_t;

typedef struct ur_program_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    uint32_t count;
    const ur_program_metadata_t *pMetadatas;
} ur_program_properties_t;

typedef struct ur_kernel_exec_info_properties_t {
    ur_structure_type_t stype;
    void *pNext;
} ur_kernel_exec_info_properties_t;

typedef struct ur_exp_kernel_arg_mem_obj_tuple_t {
    ur_mem_handle_t hMem;
    ur_mem_flags_t flags;
} ur_exp_kernel_arg_mem_obj_tuple_t;

typedef union ur_exp_kernel_arg_value_t {
    const void *value;
    const void *pointer;
    ur_exp_kernel_arg_mem_obj_tuple_t memObjTuple;
    ur_sampler_handle_t sampler;
} ur_exp_kernel_arg_value_t;

typedef struct ur_exp_kernel_arg_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    ur_exp_kernel_arg_type_t type;
    uint32_t index;
    size_t size;
    ur_exp_kernel_arg_value_t value;
} ur_exp_kernel_arg_properties_t;

typedef struct ur_kernel_launch_ext_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    ur_kernel_launch_flags_t flags;
} ur_kernel_launch_ext_properties_t;

typedef struct ur_kernel_launch_workgroup_property_t {
    ur_structure_type_t stype;
    void *pNext;
    size_t workgroup_mem_size;
} ur_kernel_launch_workgroup_property_t;

typedef struct ur_queue_native_desc_t {
    ur_structure_type_t stype;
    const void *pNext;
    void *pNativeData;
} ur_queue_native_desc_t;

typedef struct ur_platform_native_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    bool isNativeHandleOwned;
} ur_platform_native_properties_t;

typedef struct ur_device_native_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    bool isNativeHandleOwned;
} ur_device_native_properties_t;

typedef struct ur_context_native_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    bool isNativeHandleOwned;
} ur_context_native_properties_t;

typedef struct ur_queue_native_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    bool isNativeHandleOwned;
} ur_queue_native_properties_t;

typedef struct ur_mem_native_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    bool isNativeHandleOwned;
} ur_mem_native_properties_t;

typedef struct ur_program_native_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    bool isNativeHandleOwned;
} ur_program_native_properties_t;

typedef struct ur_kernel_native_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    bool isNativeHandleOwned;
} ur_kernel_native_properties_t;

typedef struct ur_event_native_properties_t {
    ur_structure_type_t stype;
    void *pNext;
    bool isNativeHandleOwned;
} ur_event_native_properties_t;

typedef void (*ur_context_extended_deleter_t)(void *data);
typedef void (*ur_event_callback_t)(ur_event_handle_t event, ur_execution_info_t status,
    void *data);
typedef void (*ur_logger_callback_t)(ur_logger_level_t level, const char *message, void *data);

ur_result_t urLoaderInit(ur_device_init_flags_t flags, ur_loader_config_handle_t config);
ur_result_t urLoaderTearDown(void);
ur_result_t urLoaderConfigCreate(ur_loader_config_handle_t *config);
ur_result_t urLoaderConfigRetain(ur_loader_config_handle_t config);
ur_result_t urLoaderConfigRelease(ur_loader_config_handle_t config);
ur_result_t urLoaderConfigGetInfo(ur_loader_config_handle_t config, ur_loader_config_info_t name,
    size_t room, void *value, size_t *size);
ur_result_t urLoaderConfigEnableLayer(ur_loader_config_handle_t config, const char *layer);

ur_result_t urAdapterGet(uint32_t room, ur_adapter_handle_t *array, uint32_t *count);
ur_result_t urAdapterRetain(ur_adapter_handle_t adapter);
ur_result_t urAdapterRelease(ur_adapter_handle_t adapter);
ur_result_t urAdapterGetInfo(ur_adapter_handle_t adapter, ur_adapter_info_t name, size_t room,
    void *value, size_t *size);
ur_result_t urAdapterGetLastError(ur_adapter_handle_t adapter, const char **message,
    int32_t *native_code);

ur_result_t urAdapterSetLoggerCallback(ur_adapter_handle_t adapter, ur_logger_callback_t callback,
    void *data, ur_logger_level_t level);
ur_result_t urAdapterSetLoggerCallbackLevel(ur_adapter_handle_t adapter, ur_logger_level_t level);

ur_result_t urPlatformGet(ur_adapter_handle_t adapter, uint32_t room, ur_platform_handle_t *array,
    uint32_t *count);
ur_result_t urPlatformGetInfo(ur_platform_handle_t platform, ur_platform_info_t name, size_t room,
    void *value, size_t *size);
ur_result_t urPlatformGetApiVersion(ur_platform_handle_t platform, ur_api_version_t *version);
ur_result_t urPlatformGetBackendOption(ur_platform_handle_t platform, const char *frontend_option,
    const char **option);
ur_result_t urPlatformGetNativeHandle(ur_platform_handle_t platform, ur_native_handle_t *native);
ur_result_t urPlatformCreateWithNativeHandle(ur_native_handle_t native, ur_adapter_handle_t adapter,
    const ur_platform_native_properties_t *_properties, ur_platform_handle_t *platform);

ur_result_t urDeviceGet(ur_platform_handle_t platform, ur_device_type_t kind, uint32_t room,
    ur_device_handle_t *array, uint32_t *count);
ur_result_t urDeviceGetSelected(ur_platform_handle_t platform, ur_device_type_t kind, uint32_t room,
    ur_device_handle_t *array, uint32_t *count);
ur_result_t urDeviceGetInfo(ur_device_handle_t device, ur_device_info_t name, size_t room,
    void *value, size_t *size);
ur_result_t urDeviceRetain(ur_device_handle_t device);
ur_result_t urDeviceRelease(ur_device_handle_t device);
ur_result_t urDeviceGetGlobalTimestamps(ur_device_handle_t device, uint64_t *device_time,
    uint64_t *host_time);
ur_result_t urDeviceSelectBinary(ur_device_handle_t device, const ur_device_binary_t *binaries,
    uint32_t count, uint32_t *selected);
ur_result_t urDevicePartition(ur_device_handle_t device,
    const ur_device_partition_properties_t *properties, uint32_t _room, ur_device_handle_t *_array,
    uint32_t *_count);
ur_result_t urDeviceGetNativeHandle(ur_device_handle_t device, ur_native_handle_t *native);
ur_result_t urDeviceCreateWithNativeHandle(ur_native_handle_t native, ur_adapter_handle_t adapter,
    const ur_device_native_properties_t *_properties, ur_device_handle_t *device);

ur_result_t urContextCreate(uint32_t count, const ur_device_handle_t *devices,
    const ur_context_properties_t *properties, ur_context_handle_t *context);
ur_result_t urContextRetain(ur_context_handle_t context);
ur_result_t urContextRelease(ur_context_handle_t context);
ur_result_t urContextGetInfo(ur_context_handle_t context, ur_context_info_t name, size_t room,
    void *value, size_t *size);
ur_result_t urContextSetExtendedDeleter(ur_context_handle_t context,
    ur_context_extended_deleter_t deleter, void *data);
ur_result_t urContextGetNativeHandle(ur_context_handle_t context, ur_native_handle_t *native);
ur_result_t urContextCreateWithNativeHandle(ur_native_handle_t native, ur_adapter_handle_t adapter,
    uint32_t count, const ur_device_handle_t *devices,
    const ur_context_native_properties_t *_properties, ur_context_handle_t *context);

ur_result_t urQueueCreate(ur_context_handle_t context, ur_device_handle_t device,
    const ur_queue_properties_t *properties, ur_queue_handle_t *queue);
ur_result_t urQueueRetain(ur_queue_handle_t queue);
ur_result_t urQueueRelease(ur_queue_handle_t queue);
ur_result_t urQueueGetInfo(ur_queue_handle_t queue, ur_queue_info_t name, size_t room, void *value,
    size_t *size);
ur_result_t urQueueFinish(ur_queue_handle_t queue);
ur_result_t urQueueFlush(ur_queue_handle_t queue);
ur_result_t urQueueIsGraphCaptureEnabledExp(ur_queue_handle_t queue, bool *is_capturing);
ur_result_t urQueueGetNativeHandle(ur_queue_handle_t queue, ur_queue_native_desc_t *description,
    ur_native_handle_t *native);
ur_result_t urQueueCreateWithNativeHandle(ur_native_handle_t native, ur_context_handle_t context,
    ur_device_handle_t device, const ur_queue_native_properties_t *properties,
    ur_queue_handle_t *queue);

ur_result_t urMemBufferCreate(ur_context_handle_t context, ur_mem_flags_t flags, size_t size,
    const ur_buffer_properties_t *properties, ur_mem_handle_t *buffer);
ur_result_t urMemBufferPartition(ur_mem_handle_t buffer, ur_mem_flags_t flags,
    ur_buffer_create_type_t kind, const ur_buffer_region_t *region, ur_mem_handle_t *part);
ur_result_t urMemRetain(ur_mem_handle_t buffer);
ur_result_t urMemRelease(ur_mem_handle_t buffer);
ur_result_t urMemGetInfo(ur_mem_handle_t buffer, ur_mem_info_t name, size_t room, void *value,
    size_t *size);
ur_result_t urMemGetNativeHandle(ur_mem_handle_t buffer, ur_device_handle_t device,
    ur_native_handle_t *native);
ur_result_t urMemBufferCreateWithNativeHandle(ur_native_handle_t native,
    ur_context_handle_t context, const ur_mem_native_properties_t *properties,
    ur_mem_handle_t *buffer);

ur_result_t urUSMHostAlloc(ur_context_handle_t context, const ur_usm_desc_t *description,
    ur_usm_pool_handle_t pool, size_t size, void **memory);
ur_result_t urUSMDeviceAlloc(ur_context_handle_t context, ur_device_handle_t device,
    const ur_usm_desc_t *description, ur_usm_pool_handle_t pool, size_t size, void **memory);
ur_result_t urUSMSharedAlloc(ur_context_handle_t context, ur_device_handle_t device,
    const ur_usm_desc_t *description, ur_usm_pool_handle_t pool, size_t size, void **memory);
ur_result_t urUSMFree(ur_context_handle_t context, void *memory);
ur_result_t urUSMGetMemAllocInfo(ur_context_handle_t context, const void *memory,
    ur_usm_alloc_info_t name, size_t room, void *value, size_t *size);

ur_result_t urEventWait(uint32_t count, const ur_event_handle_t *list);
ur_result_t urEventRetain(ur_event_handle_t event);
ur_result_t urEventRelease(ur_event_handle_t event);
ur_result_t urEventGetInfo(ur_event_handle_t event, ur_event_info_t name, size_t room, void *value,
    size_t *size);
ur_result_t urEventGetProfilingInfo(ur_event_handle_t event, ur_profiling_info_t name, size_t room,
    void *value, size_t *size);
ur_result_t urEventSetCallback(ur_event_handle_t event, ur_execution_info_t status,
    ur_event_callback_t callback, void *data);
ur_result_t urEventGetNativeHandle(ur_event_handle_t event, ur_native_handle_t *native);
ur_result_t urEventCreateWithNativeHandle(ur_native_handle_t native, ur_context_handle_t context,
    const ur_event_native_properties_t *properties, ur_event_handle_t *event);

ur_result_t urProgramCreateWithIL(ur_context_handle_t context, const void *code, size_t length,
    const ur_program_properties_t *properties, ur_program_handle_t *program);
ur_result_t urProgramCreateWithBinary(ur_context_handle_t context, uint32_t count,
    ur_device_handle_t *devices, size_t *lengths, const uint8_t **binaries,
    const ur_program_properties_t *properties, ur_program_handle_t *program);
ur_result_t urProgramBuild(ur_context_handle_t context, ur_program_handle_t program,
    const char *options);
ur_result_t urProgramBuildExp(ur_program_handle_t program, uint32_t count,
    ur_device_handle_t *devices, ur_exp_program_flags_t flags, const char *options);
ur_result_t urProgramRetain(ur_program_handle_t program);
ur_result_t urProgramRelease(ur_program_handle_t program);
ur_result_t urProgramGetInfo(ur_program_handle_t program, ur_program_info_t name, size_t room,
    void *value, size_t *size);
ur_result_t urProgramGetBuildInfo(ur_program_handle_t program, ur_device_handle_t device,
    ur_program_build_info_t name, size_t room, void *value, size_t *size);

ur_result_t urKernelCreate(ur_program_handle_t program, const char *name,
    ur_kernel_handle_t *kernel);
ur_result_t urKernelRetain(ur_kernel_handle_t kernel);
ur_result_t urKernelRelease(ur_kernel_handle_t kernel);
ur_result_t urKernelGetInfo(ur_kernel_handle_t kernel, ur_kernel_info_t name, size_t room,
    void *value, size_t *size);
ur_result_t urKernelGetGroupInfo(ur_kernel_handle_t kernel, ur_device_handle_t device,
    ur_kernel_group_info_t name, size_t room, void *value, size_t *size);
ur_result_t urKernelGetSubGroupInfo(ur_kernel_handle_t kernel, ur_device_handle_t device,
    ur_kernel_sub_group_info_t name, size_t room, void *value, size_t *size);
ur_result_t urKernelSetExecInfo(ur_kernel_handle_t kernel, ur_kernel_exec_info_t name, size_t size,
    const ur_kernel_exec_info_properties_t *_properties, const void *value);

ur_result_t urProgramCompile(ur_context_handle_t context, ur_program_handle_t program,
    const char *options);
ur_result_t urProgramLink(ur_context_handle_t context, uint32_t count,
    const ur_program_handle_t *programs, const char *options, ur_program_handle_t *program);

ur_result_t urProgramGetNativeHandle(ur_program_handle_t program, ur_native_handle_t *native);
ur_result_t urProgramCreateWithNativeHandle(ur_native_handle_t native, ur_context_handle_t context,
    const ur_program_native_properties_t *properties, ur_program_handle_t *program);
ur_result_t urKernelGetNativeHandle(ur_kernel_handle_t kernel, ur_native_handle_t *native);
ur_result_t urKernelCreateWithNativeHandle(ur_native_handle_t native, ur_context_handle_t context,
    ur_program_handle_t program, const ur_kernel_native_properties_t *properties,
    ur_kernel_handle_t *kernel);

ur_result_t urEnqueueEventsWait(ur_queue_handle_t queue, uint32_t count,
    const ur_event_handle_t *list, ur_event_handle_t *event);
ur_result_t urEnqueueEventsWaitWithBarrier(ur_queue_handle_t queue, uint32_t count,
    const ur_event_handle_t *list, ur_event_handle_t *event);
ur_result_t urEnqueueEventsWaitWithBarrierExt(ur_queue_handle_t queue,
    const ur_exp_enqueue_ext_properties_t *properties, uint32_t count,
    const ur_event_handle_t *list, ur_event_handle_t *event);

ur_result_t urEnqueueMemBufferRead(ur_queue_handle_t queue, ur_mem_handle_t buffer, bool blocking,
    size_t offset, size_t size, void *target, uint32_t count, const ur_event_handle_t *list,
    ur_event_handle_t *event);
ur_result_t urEnqueueMemBufferWrite(ur_queue_handle_t queue, ur_mem_handle_t buffer, bool blocking,
    size_t offset, size_t size, const void *source, uint32_t count, const ur_event_handle_t *list,
    ur_event_handle_t *event);
ur_result_t urEnqueueMemBufferReadRect(ur_queue_handle_t queue, ur_mem_handle_t buffer,
    bool blocking, ur_rect_offset_t buffer_origin, ur_rect_offset_t host_origin,
    ur_rect_region_t region, size_t buffer_row_pitch, size_t buffer_slice_pitch,
    size_t host_row_pitch, size_t host_slice_pitch, void *target, uint32_t count,
    const ur_event_handle_t *list, ur_event_handle_t *event);
ur_result_t urEnqueueMemBufferWriteRect(ur_queue_handle_t queue, ur_mem_handle_t buffer,
    bool blocking, ur_rect_offset_t buffer_origin, ur_rect_offset_t host_origin,
    ur_rect_region_t region, size_t buffer_row_pitch, size_t buffer_slice_pitch,
    size_t host_row_pitch, size_t host_slice_pitch, void *source, uint32_t count,
    const ur_event_handle_t *list, ur_event_handle_t *event);
ur_result_t urEnqueueMemBufferCopy(ur_queue_handle_t queue, ur_mem_handle_t source,
    ur_mem_handle_t target, size_t source_offset, size_t target_offset, size_t size, uint32_t count,
    const ur_event_handle_t *list, ur_event_handle_t *event);
ur_result_t urEnqueueMemBufferCopyRect(ur_queue_handle_t queue, ur_mem_handle_t source,
    ur_mem_handle_t target, ur_rect_offset_t source_origin, ur_rect_offset_t target_origin,
    ur_rect_region_t region, size_t source_row_pitch, size_t source_slice_pitch,
    size_t target_row_pitch, size_t target_slice_pitch, uint32_t count,
    const ur_event_handle_t *list, ur_event_handle_t *event);
ur_result_t urEnqueueMemBufferFill(ur_queue_handle_t queue, ur_mem_handle_t buffer,
    const void *pattern, size_t pattern_size, size_t offset, size_t size, uint32_t count,
    const ur_event_handle_t *list, ur_event_handle_t *event);
ur_result_t urEnqueueMemBufferMap(ur_queue_handle_t queue, ur_mem_handle_t buffer, bool blocking,
    ur_map_flags_t flags, size_t offset, size_t size, uint32_t count, const ur_event_handle_t *list,
    ur_event_handle_t *event, void **mapped);
ur_result_t urEnqueueMemUnmap(ur_queue_handle_t queue, ur_mem_handle_t buffer, void *mapped,
    uint32_t count, const ur_event_handle_t *list, ur_event_handle_t *event);

ur_result_t urEnqueueUSMFill(ur_queue_handle_t queue, void *target, size_t pattern_size,
    const void *pattern, size_t size, uint32_t count, const ur_event_handle_t *list,
    ur_event_handle_t *event);
ur_result_t urEnqueueUSMMemcpy(ur_queue_handle_t queue, bool blocking, void *target,
    const void *source, size_t size, uint32_t count, const ur_event_handle_t *list,
    ur_event_handle_t *event);
ur_result_t urEnqueueUSMFill2D(ur_queue_handle_t queue, void *target, size_t pitch,
    size_t pattern_size, const void *pattern, size_t width, size_t height, uint32_t count,
    const ur_event_handle_t *list, ur_event_handle_t *event);
ur_result_t urEnqueueUSMMemcpy2D(ur_queue_handle_t queue, bool blocking, void *target,
    size_t target_pitch, const void *source, size_t source_pitch, size_t width, size_t height,
    uint32_t count, const ur_event_handle_t *list, ur_event_handle_t *event);
ur_result_t urEnqueueUSMPrefetch(ur_queue_handle_t queue, const void *memory, size_t size,
    ur_usm_migration_flags_t flags, uint32_t count, const ur_event_handle_t *list,
    ur_event_handle_t *event);
ur_result_t urEnqueueUSMAdvise(ur_queue_handle_t queue, const void *memory, size_t size,
    ur_usm_advice_flags_t advice, ur_event_handle_t *event);

ur_result_t urEnqueueKernelLaunchWithArgsExp(ur_queue_handle_t queue, ur_kernel_handle_t kernel,
    uint32_t dimensions, const size_t *offset, const size_t *global_size, const size_t *local_size,
    uint32_t argument_count, const ur_exp_kernel_arg_properties_t *arguments,
    const ur_kernel_launch_ext_properties_t *properties, uint32_t count,
    const ur_event_handle_t *list, ur_event_handle_t *event);

#ifdef __cplusplus
}
#endif

#endif
