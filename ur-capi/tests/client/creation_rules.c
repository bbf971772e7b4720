/* The rules of the calls that make and use objects, in the order in which they decide. */

#include "check.h"

CASE(contexts_check_their_arguments) {
    ur_context_properties_t unknown = {UR_STRUCTURE_TYPE_CONTEXT_PROPERTIES, NULL, 2};
    ur_context_handle_t made = NULL;
    EXPECT(48, urContextCreate(0, NULL, &unknown, &made));
    EXPECT(48, urContextCreate(0, &device, &unknown, NULL));
    EXPECT(53, urContextCreate(0, &device, &unknown, &made));
    EXPECT(48, urContextSetExtendedDeleter(context, NULL, NULL));
    CHECK(!made);
}

STRICT_CASE(a_context_needs_devices) {
    ur_device_handle_t with_null[] = {device, NULL};
    ur_context_handle_t made;
    EXPECT(49, urContextCreate(0, with_null + 1, NULL, &made));
    EXPECT(46, urContextCreate(2, with_null, NULL, &made));
}

static ur_result_t queue_with(ur_device_handle_t on, ur_queue_flags_t flags) {
    ur_queue_properties_t properties = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL, flags};
    ur_queue_handle_t made = NULL;
    ur_result_t code = urQueueCreate(context, on, &properties, &made);
    CHECK(!code == !!made);
    if (!made) return code;
    CHECK(ASK(ur_queue_flags_t, urQueueGetInfo, made, UR_QUEUE_INFO_FLAGS) == flags);
    return urQueueRelease(made);
}

CASE(queues_check_their_flags) {
    ur_queue_handle_t made;
    EXPECT(46, urQueueCreate(NULL, device, NULL, NULL));
    EXPECT(46, queue_with(NULL, 1 << 12));
    EXPECT(53, queue_with(device, 1 << 12));
    EXPECT(48, urQueueCreate(context, device, NULL, NULL));
    EXPECT(2, queue_with(device, UR_QUEUE_FLAG_PRIORITY_LOW | UR_QUEUE_FLAG_PRIORITY_HIGH));
    EXPECT(2, queue_with(device, UR_QUEUE_FLAG_SUBMISSION_BATCHED | UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE));
    EXPECT(0, queue_with(device, UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE | UR_QUEUE_FLAG_PROFILING_ENABLE));
    EXPECT(0, queue_with(device, 0xf00 | UR_QUEUE_FLAG_PRIORITY_HIGH | UR_QUEUE_FLAG_DISCARD_EVENTS));
    OK(urQueueCreate(context, device, NULL, &made));
    CHECK(ASK(ur_queue_flags_t, urQueueGetInfo, made, UR_QUEUE_INFO_FLAGS) == 0);
    OK(urQueueRelease(made));
    for (uint32_t at = 0; at < device_count; at++)
        if (devices[at] != device) EXPECT(19, queue_with(devices[at], 0x60));
}

STRICT_CASE(an_on_device_queue_needs_a_device_that_has_them) {
    const ur_queue_flags_t flags = UR_QUEUE_FLAG_ON_DEVICE | UR_QUEUE_FLAG_ON_DEVICE_DEFAULT | UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    EXPECT(2, queue_with(device, UR_QUEUE_FLAG_ON_DEVICE));
    CHECK(!ASK(ur_queue_handle_t, urQueueGetInfo, queue, UR_QUEUE_INFO_DEVICE_DEFAULT));
    if (!ASK(uint32_t, urDeviceGetInfo, device, UR_DEVICE_INFO_QUEUE_ON_DEVICE_PROPERTIES)) {
        EXPECT(44, queue_with(device, flags));
        return;
    }
    ur_queue_handle_t made = new_queue(context, device, flags);
    CHECK(ASK(uint32_t, urQueueGetInfo, made, UR_QUEUE_INFO_SIZE) > 0);
    CHECK(ASK(ur_queue_handle_t, urQueueGetInfo, queue, UR_QUEUE_INFO_DEVICE_DEFAULT) == made);
    EXPECT(3, urEnqueueEventsWait(made, ALONE));
}

static ur_result_t buffer_with(ur_mem_flags_t flags, size_t size, void *host) {
    ur_buffer_properties_t properties = {UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, NULL, host};
    ur_mem_handle_t made = NULL;
    ur_result_t code = urMemBufferCreate(context, flags, size, &properties, &made);
    return made && !code ? urMemRelease(made) : code;
}

CASE(buffers_check_their_flags) {
    uint8_t *host = new_bytes(64, 0);
    EXPECT(46, urMemBufferCreate(NULL, 1 << 6, 0, NULL, NULL));
    EXPECT(53, urMemBufferCreate(context, 1 << 6, 0, NULL, NULL));
    EXPECT(48, urMemBufferCreate(context, 0, 0, NULL, NULL));
    EXPECT(10, buffer_with(UR_MEM_FLAG_USE_HOST_POINTER, 0, NULL));
    EXPECT(63, buffer_with(UR_MEM_FLAG_USE_HOST_POINTER, 64, NULL));
    EXPECT(63, buffer_with(UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, 64, NULL));
    EXPECT(63, buffer_with(UR_MEM_FLAG_ALLOC_HOST_POINTER, 64, host));
    EXPECT(63, buffer_with(UR_MEM_FLAG_READ_ONLY | UR_MEM_FLAG_WRITE_ONLY, 64, host));
    EXPECT(4, buffer_with(UR_MEM_FLAG_READ_ONLY | UR_MEM_FLAG_WRITE_ONLY, 64, NULL));
    EXPECT(4, buffer_with(UR_MEM_FLAG_USE_HOST_POINTER | UR_MEM_FLAG_ALLOC_HOST_POINTER, 64, host));
    EXPECT(4, buffer_with(UR_MEM_FLAG_USE_HOST_POINTER | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, 64, host));
    EXPECT(0, buffer_with(UR_MEM_FLAG_ALLOC_HOST_POINTER | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, 64, host));
    EXPECT(10, buffer_with(0, SIZE_MAX, NULL));
}

static ur_result_t part_of(ur_mem_handle_t parent, ur_mem_flags_t flags, size_t origin, size_t size) {
    ur_buffer_region_t region = {UR_STRUCTURE_TYPE_BUFFER_REGION, NULL, origin, size};
    ur_mem_handle_t made = NULL;
    ur_result_t code = urMemBufferPartition(parent, flags, UR_BUFFER_CREATE_TYPE_REGION, &region, &made);
    return made && !code ? urMemRelease(made) : code;
}

CASE(sub_buffers_check_their_regions) {
    ur_buffer_region_t region = {UR_STRUCTURE_TYPE_BUFFER_REGION, NULL, 0, 64};
    ur_mem_handle_t made, read_only = new_buffer(context, UR_MEM_FLAG_READ_ONLY, SIZE, NULL);
    EXPECT(46, part_of(NULL, 1 << 6, 0, 0));
    EXPECT(53, urMemBufferPartition(buffer, 1 << 6, UR_BUFFER_CREATE_TYPE_REGION, &region, &made));
    EXPECT(53, urMemBufferPartition(buffer, 0, 1, &region, &made));
    EXPECT(53, urMemBufferPartition(buffer, 0, 1, NULL, &made));
    EXPECT(48, urMemBufferPartition(buffer, 0, UR_BUFFER_CREATE_TYPE_REGION, NULL, &made));
    EXPECT(48, urMemBufferPartition(buffer, 0, UR_BUFFER_CREATE_TYPE_REGION, &region, NULL));
    EXPECT(11, part_of(new_part(buffer, UR_MEM_FLAG_READ_WRITE, 0, 64), 0, 0, 16));
    EXPECT(4, part_of(buffer, UR_MEM_FLAG_ALLOC_HOST_POINTER, 0, 16));
    EXPECT(4, part_of(read_only, UR_MEM_FLAG_READ_WRITE, 0, 16));
    EXPECT(4, part_of(read_only, UR_MEM_FLAG_WRITE_ONLY, 0, 16));
    EXPECT(0, part_of(read_only, 0, 0, 16));
    EXPECT(10, part_of(buffer, 0, 1, 0));
    EXPECT(10, part_of(buffer, 0, 1, SIZE));
    EXPECT(10, part_of(buffer, 0, alignment(), SIZE_MAX));
    EXPECT(14, part_of(buffer, 0, alignment() / 2, 16));
    EXPECT(0, part_of(buffer, UR_MEM_FLAG_WRITE_ONLY, alignment(), SIZE - alignment()));
}

static ur_result_t allocate(ur_usm_type_t type, uint32_t hints, uint32_t align, void *pool, size_t size, void **out) {
    ur_usm_desc_t description = {UR_STRUCTURE_TYPE_USM_DESC, NULL, hints, align};
    if (type == UR_USM_TYPE_HOST) return urUSMHostAlloc(context, &description, pool, size, out);
    return (type == UR_USM_TYPE_DEVICE ? urUSMDeviceAlloc : urUSMSharedAlloc)(context, device, &description, pool, size, out);
}

CASE(usm_checks_its_allocations) {
    size_t largest = ASK(uint64_t, urDeviceGetInfo, device, UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE);
    void *memory = NULL;
    for (size_t at = 0; at < COUNT(usm_types); at++) {
        ur_usm_type_t type = usm_types[at];
        EXPECT(53, allocate(type, 1 << 17, 3, NULL, 0, &memory));
        EXPECT(53, allocate(type, 1 << 17, 3, NULL, 0, NULL));
        EXPECT(48, allocate(type, 0, 3, NULL, 0, NULL));
        EXPECT(4, allocate(type, 0, 3, NULL, 0, &memory));
        EXPECT(4, allocate(type, 0, 1 << 17, NULL, 64, &memory));
        EXPECT(64, allocate(type, 0, 0, NULL, 0, &memory));
        EXPECT(64, allocate(type, 0, 0, NULL, largest + 1, &memory));
    }
    CHECK(!memory);
    EXPECT(46, urUSMDeviceAlloc(context, NULL, NULL, NULL, 64, &memory));
    EXPECT(48, urUSMFree(context, NULL));
    EXPECT(48, urUSMGetMemAllocInfo(context, NULL, 77, 0, NULL, &largest));
}

STRICT_CASE(usm_frees_only_its_own) {
    void *memory;
    uint8_t *own = new_usm(context, device, UR_USM_TYPE_DEVICE, 64);
    EXPECT(44, allocate(UR_USM_TYPE_HOST, 0, 0, own, 64, &memory));
    EXPECT(11, urUSMFree(context, &memory));
    EXPECT(11, urUSMFree(context, own + 1));
    EXPECT(11, urUSMFree(new_context(1, &device), own));
    OK(urUSMHostAlloc(context, NULL, NULL, 64, &memory));
    OK(urUSMFree(context, memory));
    EXPECT(11, urUSMFree(context, memory));
}

static void ignore(ur_event_handle_t event, ur_execution_info_t status, void *data) {}

CASE(events_check_their_arguments) {
    ur_event_handle_t *event = new_event();
    uint64_t time;
    OK(urEnqueueEventsWait(queue, 0, NULL, event));
    EXPECT(48, urEventWait(0, NULL));
    EXPECT(4, urEventWait(0, event));
    EXPECT(46, urEventSetCallback(NULL, 4, NULL, NULL));
    EXPECT(53, urEventSetCallback(*event, 4, ignore, NULL));
    EXPECT(53, urEventSetCallback(*event, 4, NULL, NULL));
    EXPECT(48, urEventSetCallback(*event, UR_EXECUTION_INFO_QUEUED, NULL, NULL));
    EXPECT(54, urEventSetCallback(*event, UR_EXECUTION_INFO_QUEUED, ignore, NULL));
    EXPECT(53, urEventGetProfilingInfo(*event, 5, 0, &time, NULL));
    EXPECT(17, urEventGetProfilingInfo(*event, UR_PROFILING_INFO_COMMAND_END, sizeof time, &time, NULL));
    EXPECT(17, urEventGetProfilingInfo(*event, UR_PROFILING_INFO_COMMAND_END, 0, &time, NULL));
}

CASE(a_null_handle_is_refused) {
    void *calls[] = {urLoaderConfigRetain, urLoaderConfigRelease, urAdapterRetain, urAdapterRelease,
        urDeviceRetain, urDeviceRelease, urContextRetain, urContextRelease, urQueueRetain,
        urQueueRelease, urQueueFinish, urQueueFlush, urMemRetain, urMemRelease, urEventRetain,
        urEventRelease, urProgramRetain, urProgramRelease, urKernelRetain, urKernelRelease};
    for (size_t at = 0; at < COUNT(calls); at++) EXPECT(46, ((ur_result_t(*)(void *))calls[at])(NULL));
}

STRICT_CASE(a_handle_of_another_kind_is_refused) {
    void *wrong = context;
    ur_event_handle_t null = NULL;
    uint32_t count;
    EXPECT(46, urAdapterRetain(wrong));
    EXPECT(46, urLoaderConfigRelease(wrong));
    EXPECT(6, urDeviceGet(wrong, UR_DEVICE_TYPE_ALL, 0, NULL, &count));
    EXPECT(19, urDeviceRetain(wrong));
    EXPECT(5, urContextRelease((void *)queue));
    EXPECT(3, urQueueFinish(wrong));
    EXPECT(3, urEnqueueEventsWait(wrong, ALONE));
    EXPECT(11, urMemRelease(wrong));
    EXPECT(11, urEnqueueMemBufferFill(queue, wrong, "x", 1, 0, 1, ALONE));
    EXPECT(12, urEventRetain(wrong));
    EXPECT(12, urEventWait(1, (void *)&wrong));
    EXPECT(46, urEventWait(1, &null));
    EXPECT(13, urEnqueueEventsWait(queue, 1, (void *)&wrong, NULL));
    EXPECT(8, urProgramBuild(context, wrong, NULL));
    EXPECT(28, urKernelRetain(wrong));
    CHECK(ASK(uint32_t, urContextGetInfo, context, UR_CONTEXT_INFO_REFERENCE_COUNT) == 1);
}
