/* Counts, releases in any order, several devices, and many threads. */

#include <pthread.h>

#include "check.h"

#define IS_COUNTED(Kind, KIND, object)                                                                 \
    do {                                                                                           \
        CHECK(ASK(uint32_t, ur##Kind##GetInfo, object, UR_##KIND##_INFO_REFERENCE_COUNT) == 1);        \
        OK(ur##Kind##Retain(object));                                                                  \
        CHECK(ASK(uint32_t, ur##Kind##GetInfo, object, UR_##KIND##_INFO_REFERENCE_COUNT) == 2);        \
        OK(ur##Kind##Release(object));                                                                 \
    } while (0)

CASE(a_count_leaves_out_children_and_pending_work) {
    ur_event_handle_t *event = new_event();
    delay(queue);
    OK(urEnqueueMemBufferFill(queue, new_part(buffer, 0, 0, 64), "x", 1, 0, 64, 0, NULL, event));
    IS_COUNTED(Context, CONTEXT, context);
    IS_COUNTED(Queue, QUEUE, queue);
    IS_COUNTED(Mem, MEM, buffer);
    IS_COUNTED(Event, EVENT, *event);
    if (backend == UR_BACKEND_NATIVE_CPU) return;
    ur_kernel_handle_t kernel = new_kernel(context, "add");
    IS_COUNTED(Kernel, KERNEL, kernel);
    ur_program_handle_t program = ASK(ur_program_handle_t, urKernelGetInfo, kernel, UR_KERNEL_INFO_PROGRAM);
    IS_COUNTED(Program, PROGRAM, program);
}

static void count_call(void *calls) { ++*(int *)calls; }

STRICT_CASE(objects_are_released_in_every_order_with_work_pending) {
    uint8_t *bytes = new_bytes(SIZE, 1), *got = new_bytes(64, 0);
    for (int order = 0; order < 24; order++) {
        ur_buffer_region_t region = {UR_STRUCTURE_TYPE_BUFFER_REGION, NULL, alignment(), 64};
        ur_context_handle_t owner;
        ur_queue_handle_t line;
        ur_mem_handle_t whole, part;
        ur_event_handle_t event;
        int deletions = 0;
        OK(urContextCreate(1, &device, NULL, &owner));
        OK(urContextSetExtendedDeleter(owner, count_call, &deletions));
        OK(urQueueCreate(owner, device, NULL, &line));
        OK(urMemBufferCreate(owner, 0, SIZE, NULL, &whole));
        OK(urMemBufferPartition(whole, 0, UR_BUFFER_CREATE_TYPE_REGION, &region, &part));
        if (order % 5 == 0) delay(line);
        memset(got, 0, 64);
        OK(urEnqueueMemBufferWrite(line, whole, false, 0, SIZE, bytes, ALONE));
        OK(urEnqueueMemBufferRead(line, part, false, 0, 64, got, 0, NULL, &event));

        struct { void *release, *object; } left[] = {
            {urContextRelease, owner}, {urQueueRelease, line}, {urMemRelease, whole}, {urMemRelease, part}};
        for (int count = 4, digits = order; count > 0; digits /= count--) {
            OK(((ur_result_t(*)(void *))left[digits % count].release)(left[digits % count].object));
            left[digits % count] = left[count - 1];
        }
        OK(urEventWait(1, &event));
        CHECK(!memcmp(got, bytes + region.origin, 64));
        CHECK(ASK(ur_queue_handle_t, urEventGetInfo, event, UR_EVENT_INFO_COMMAND_QUEUE) == line);
        CHECK(ASK(ur_context_handle_t, urQueueGetInfo, line, UR_QUEUE_INFO_CONTEXT) == owner);
        EXPECT(3, urQueueRelease(line));
        CHECK(deletions == 0);
        OK(urEventRelease(event));
        CHECK(deletions == 1);
    }
}

STRICT_CASE(the_last_release_ends_a_buffers_maps) {
    ur_buffer_region_t region = {UR_STRUCTURE_TYPE_BUFFER_REGION, NULL, 0, 64};
    ur_mem_handle_t part, whole;
    void *mapped;
    OK(urMemBufferPartition(buffer, 0, UR_BUFFER_CREATE_TYPE_REGION, &region, &part));
    OK(urEnqueueMemBufferMap(queue, part, true, UR_MAP_FLAG_WRITE, 0, 2, ALONE, &mapped));
    memcpy(mapped, "ok", 2);
    OK(urMemRelease(part));
    CHECK(holds(queue, buffer, "ok", 2));
    OK(urMemBufferCreate(context, 0, SIZE, NULL, &whole));
    delay(queue);
    OK(urEnqueueMemBufferMap(queue, whole, false, 0, 0, SIZE, ALONE, &mapped));
    OK(urMemRelease(whole));
    OK(urQueueFinish(queue));
}

STRICT_CASE(a_context_frees_the_usm_that_is_left) {
    ur_context_handle_t owner;
    uint8_t *usm;
    OK(urContextCreate(1, &device, NULL, &owner));
    OK(urUSMDeviceAlloc(owner, device, NULL, NULL, 64, (void **)&usm));
    // Only an allocation has bounds, which are checked before this wrong wait list.
    EXPECT(49, urEnqueueUSMPrefetch(queue, usm, 65, 0, 1, NULL, NULL));
    OK(urContextRelease(owner));
    EXPECT(13, urEnqueueUSMPrefetch(queue, usm, 65, 0, 1, NULL, NULL));
}

static ur_context_handle_t context_of_all(void) {
    if (device_count < 2) skip("there is one device");
    return new_context(device_count, devices);
}

CASE(every_device_of_a_context_sees_a_rect_copy) {
    ur_context_handle_t all = context_of_all();
    ur_queue_handle_t own = new_queue(all, device, 0);
    ur_mem_handle_t from = new_buffer(all, 0, SIZE, NULL), to = new_buffer(all, 0, SIZE, NULL);
    ur_rect_offset_t start = {0, 0, 0};
    uint32_t wanted[SIZE / 4];
    for (size_t at = 0; at < COUNT(wanted); at++) wanted[at] = 42;
    delay(own);
    OK(urEnqueueMemBufferFill(own, from, wanted, 4, 0, SIZE, ALONE));
    OK(urEnqueueMemBufferCopyRect(own, from, to, start, start, (ur_rect_region_t){SIZE, 1, 1}, SIZE, SIZE, SIZE, SIZE, ALONE));
    OK(urEnqueueEventsWait(own, ALONE));
    for (uint32_t at = 0; at < device_count; at++) {
        if (devices[at] == device) continue;
        ur_queue_handle_t other = new_queue(all, devices[at], 0);
        CHECK(holds(other, to, wanted, SIZE));
        EXPECT(11, urEnqueueMemBufferFill(other, buffer, wanted, 4, 0, SIZE, ALONE));
    }
}

CASE(usm_serves_every_device_of_its_context) {
    ur_context_handle_t all = context_of_all();
    ur_queue_handle_t own = new_queue(all, device, 0);
    for (uint32_t at = 0; at < device_count; at++) {
        for (size_t type = 0; type < COUNT(usm_types) && devices[at] != device; type++)
            check_usm_commands(own, new_usm(all, devices[at], usm_types[type], SIZE));
        void *usm;
        ur_event_handle_t *event = new_event();
        OK(urUSMSharedAlloc(all, devices[at], NULL, NULL, SIZE, &usm));
        delay(own);
        OK(urEnqueueUSMFill(own, usm, 1, "x", SIZE, 0, NULL, event));
        OK(urUSMFree(all, usm));
        CHECK(is_complete(*event));
    }
}

enum { THREADS = 8, ROUNDS = 60 };

static void *churn(void *number) {
    const size_t offset = 4 * (size_t)number;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        uint32_t value = 1000 * offset + round, got = 0;
        ur_queue_handle_t own;
        ur_mem_handle_t between;
        ur_event_handle_t filled;
        OK(urContextRetain(context));
        OK(urQueueCreate(context, device, NULL, &own));
        OK(urMemBufferCreate(context, 0, 4, NULL, &between));
        OK(urEnqueueMemBufferFill(queue, buffer, &value, 4, offset, 4, 0, NULL, &filled));
        OK(urEnqueueMemBufferCopy(own, buffer, between, offset, 0, 4, 1, &filled, NULL));
        OK(urEventRelease(filled));
        OK(urEnqueueMemBufferRead(own, between, true, 0, 4, &got, ALONE));
        CHECK(got == value);
        OK(urMemRelease(between));
        OK(urQueueRelease(own));
        OK(urContextRelease(context));
    }
    return NULL;
}

static void *churn_usm(void *number) {
    for (uint32_t round = 0; round < ROUNDS; round++) {
        uint32_t value = 1000 * (size_t)number + round, *near, *far;
        OK(urUSMDeviceAlloc(context, device, NULL, NULL, 64, (void **)&far));
        OK(urUSMHostAlloc(context, NULL, NULL, 64, (void **)&near));
        OK(urEnqueueUSMFill(queue, far, 4, &value, 64, ALONE));
        OK(urEnqueueUSMMemcpy(queue, false, near, far, 64, ALONE));
        OK(urUSMFree(context, far));
        CHECK(near[15] == value);
        OK(urUSMFree(context, near));
    }
    return NULL;
}

static void on_many_threads(void *(*body)(void *)) {
    pthread_t threads[THREADS];
    for (size_t at = 0; at < THREADS; at++) pthread_create(&threads[at], NULL, body, (void *)at);
    for (size_t at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
}

CASE(threads_share_a_context_a_queue_and_a_buffer) { on_many_threads(churn); }

CASE(threads_allocate_and_free_usm) {
    // Where there is none, this ends the case before the threads would end the process.
    new_usm(context, device, UR_USM_TYPE_DEVICE, 1);
    on_many_threads(churn_usm);
}
