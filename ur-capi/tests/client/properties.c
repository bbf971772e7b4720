/* What a call's properties ask for is honoured or refused: `pNext` chains, flags and metadata. */

#include "check.h"

static ur_result_t queue_with(void *extension) {
    ur_queue_properties_t properties = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, extension, 0};
    ur_queue_handle_t made;
    ur_result_t code = urQueueCreate(context, device, &properties, &made);
    return code ? code : urQueueRelease(made);
}

static ur_result_t buffer_with(void *extension) {
    ur_buffer_properties_t properties = {UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, extension, NULL};
    ur_mem_handle_t made;
    ur_result_t code = urMemBufferCreate(context, 0, 64, &properties, &made);
    return code ? code : urMemRelease(made);
}

static ur_result_t usm_with(void *extension) {
    ur_usm_desc_t description = {UR_STRUCTURE_TYPE_USM_DESC, extension, 0, 0};
    void *made;
    ur_result_t code = urUSMSharedAlloc(context, device, &description, NULL, 64, &made);
    return code ? code : urUSMFree(context, made);
}

STRICT_CASE(each_structure_of_a_chain_is_honoured_or_refused) {
    for (uint32_t index = 0; index < 2; index++) {
        ur_queue_index_properties_t engine = {UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES, NULL, index};
        ur_buffer_channel_properties_t channel = {UR_STRUCTURE_TYPE_BUFFER_CHANNEL_PROPERTIES, NULL, index};
        ur_buffer_alloc_location_properties_t bank = {UR_STRUCTURE_TYPE_BUFFER_ALLOC_LOCATION_PROPERTIES, NULL, index};
        ur_usm_alloc_location_desc_t location = {UR_STRUCTURE_TYPE_USM_ALLOC_LOCATION_DESC, NULL, index};
        ur_usm_device_desc_t on_device = {UR_STRUCTURE_TYPE_USM_DEVICE_DESC, &location, UR_USM_DEVICE_MEM_FLAG_DEVICE_READ_ONLY};
        ur_usm_host_desc_t on_host = {UR_STRUCTURE_TYPE_USM_HOST_DESC, &on_device, UR_USM_HOST_MEM_FLAG_INITIAL_PLACEMENT};
        EXPECT(44 * index, queue_with(&engine));
        EXPECT(44 * index, buffer_with(&channel));
        EXPECT(44 * index, buffer_with(&bank));
        EXPECT(44 * index, usm_with(&on_host));
    }
    ur_sampler_desc_t foreign = {UR_STRUCTURE_TYPE_SAMPLER_DESC};
    EXPECT(44, queue_with(&foreign));
    EXPECT(44, buffer_with(&foreign));
    EXPECT(44, usm_with(&foreign));
    EXPECT(53, usm_with(&(ur_usm_host_desc_t){UR_STRUCTURE_TYPE_USM_HOST_DESC, NULL, 2}));
    EXPECT(53, usm_with(&(ur_usm_device_desc_t){UR_STRUCTURE_TYPE_USM_DEVICE_DESC, NULL, 8}));
}

static ur_result_t adopt_with(ur_native_handle_t native, ur_queue_flags_t flags, int32_t kind) {
    ur_queue_native_desc_t description = {UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC, NULL, &kind};
    ur_queue_properties_t asked = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, &description, flags};
    ur_queue_native_properties_t properties = {UR_STRUCTURE_TYPE_QUEUE_NATIVE_PROPERTIES, &asked, false};
    ur_queue_handle_t made;
    ur_result_t code = urQueueCreateWithNativeHandle(native, context, device, &properties, &made);
    return code ? code : urQueueRelease(made);
}

STRICT_CASE(a_native_queue_says_what_it_is_and_gains_no_profiling) {
    if (backend == UR_BACKEND_NATIVE_CPU) skip("the device has no native queues");
    int32_t kind = -1;
    ur_queue_native_desc_t description = {UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC, NULL, &kind};
    ur_native_handle_t native;
    OK(urQueueGetNativeHandle(queue, &description, &native));
    CHECK(kind == (backend == UR_BACKEND_LEVEL_ZERO ? 1 : -1));
    EXPECT(0, adopt_with(native, UR_QUEUE_FLAG_PRIORITY_LOW, 1));
    EXPECT(44, adopt_with(native, UR_QUEUE_FLAG_PROFILING_ENABLE, 1));
    EXPECT(backend == UR_BACKEND_LEVEL_ZERO ? 44 : 0, adopt_with(native, 0, 0));
}

#define CUDA(name) DRIVER(int, "libcuda.so.1", name)

STRICT_CASE(a_queue_with_a_default_stream_flag_is_ordered_with_that_stream) {
    if (backend != UR_BACKEND_CUDA) skip("only CUDA has a default stream");
    const size_t size = 64 << 20;
    const ur_queue_flags_t flags[] = {UR_QUEUE_FLAG_USE_DEFAULT_STREAM, UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM};
    uint8_t *memory = new_usm(context, device, UR_USM_TYPE_DEVICE, size), *bytes = new_bytes(size, 1), got;
    ur_native_handle_t native;
    void *popped;
    OK(urContextGetNativeHandle(context, &native));
    OK(CUDA(cuCtxPushCurrent_v2)(native));
    for (size_t index = 0; index < COUNT(flags); index++) {
        ur_queue_handle_t ordered = new_queue(context, device, flags[index]);
        for (int value = 1; value <= 200; value++) OK(CUDA(cuMemsetD8Async)(memory, value, size, NULL));
        CHECK(usm_holds(ordered, memory + size - 1, &(uint8_t){200}, 1));
        OK(urEnqueueUSMMemcpy(ordered, false, memory, bytes, size, ALONE));
        OK(CUDA(cuMemcpyDtoH_v2)(&got, memory + size - 1, (size_t)1));
        CHECK(got == bytes[size - 1]);
        OK(urQueueFinish(ordered));
        ur_queue_properties_t timed = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL, flags[index] | UR_QUEUE_FLAG_PROFILING_ENABLE};
        EXPECT(44, urQueueCreate(context, device, &timed, &ordered));
    }
    OK(CUDA(cuCtxPopCurrent_v2)(&popped));
}

static ur_result_t program_with(ur_program_metadata_t item, ur_program_handle_t *made) {
    ur_program_properties_t properties = {UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES, NULL, 1, &item};
    const uint8_t *code;
    size_t length;
    if (!intermediate_code("locate", &code, &length)) code = opencl_binary(&length);
    return urProgramCreateWithBinary(context, 1, &device, &length, &code, &properties, made);
}

/* Launches `locate` over 16 items in groups of the library's choice, which must have 4 items, and
 * then in groups of 8, which must be refused. */
static void check_groups_of_four(ur_program_metadata_t item) {
    ur_program_handle_t program;
    ur_kernel_handle_t kernel;
    uint32_t width = 16, height = 1, wanted[16];
    size_t items = 16, eight = 8;
    ur_exp_kernel_arg_properties_t all[] = {MEMORY(0, buffer, 0), VALUE(1, width), VALUE(2, height)};
    OK(program_with(item, &program));
    AT_END(urProgramRelease, program);
    OK(urProgramBuild(context, program, NULL));
    OK(urKernelCreate(program, "locate", &kernel));
    AT_END(urKernelRelease, kernel);
    OK(urEnqueueKernelLaunchWithArgsExp(queue, kernel, 1, NULL, &items, NULL, 3, all, NULL, ALONE));
    for (uint32_t x = 0; x < 16; x++) wanted[x] = x / 4 | x % 4 << 15;
    CHECK(holds(queue, buffer, wanted, sizeof wanted));
    EXPECT(15, urEnqueueKernelLaunchWithArgsExp(queue, kernel, 1, NULL, &items, &eight, 3, all, NULL, ALONE));
}

STRICT_CASE(metadata_limits_a_kernels_groups) {
    if (backend == UR_BACKEND_NATIVE_CPU) skip("the device loads no kernels");
    const ur_program_metadata_type_t array = UR_PROGRAM_METADATA_TYPE_BYTE_ARRAY;
    uint32_t four[] = {32, 0, 4};
    ur_program_handle_t program;
    check_groups_of_four((ur_program_metadata_t){"locate@reqd_work_group_size", array, 12, {.pData = four}});
    check_groups_of_four((ur_program_metadata_t){"locate@max_work_group_size", array, 12, {.pData = four}});
    check_groups_of_four((ur_program_metadata_t){"locate@max_linear_work_group_size", UR_PROGRAM_METADATA_TYPE_UINT64, 8, {.data64 = 5}});
    EXPECT(15, program_with((ur_program_metadata_t){"locate@reqd_work_group_size", array, 8, {.pData = four}}, &program));
}
