/* Events, barriers, profiles and callbacks. */

#include <semaphore.h>

#include "check.h"

static void check_event(ur_queue_handle_t timed, ur_event_handle_t event, ur_command_t command) {
    OK(urEventWait(1, &event));
    CHECK(ASK(ur_command_t, urEventGetInfo, event, UR_EVENT_INFO_COMMAND_TYPE) == command);
    CHECK(ASK(ur_queue_handle_t, urEventGetInfo, event, UR_EVENT_INFO_COMMAND_QUEUE) == timed);
    CHECK(ASK(ur_context_handle_t, urEventGetInfo, event, UR_EVENT_INFO_CONTEXT) == context);
    CHECK(ASK(uint32_t, urEventGetInfo, event, UR_EVENT_INFO_REFERENCE_COUNT) == 1);
    uint64_t last = 1;
    for (ur_profiling_info_t name = 0; name <= UR_PROFILING_INFO_COMMAND_COMPLETE; name++) {
        uint64_t time = ASK(uint64_t, urEventGetProfilingInfo, event, name);
        CHECK(last <= time && time == ASK(uint64_t, urEventGetProfilingInfo, event, name));
        last = time;
    }
}

/* In `call`, E stands for the wait list and the event. */
#define GIVES(command, call)                                                                       \
    do {                                                                                           \
        ur_event_handle_t *event = new_event();                                                    \
        OK(call);                                                                                  \
        check_event(timed, *event, UR_COMMAND_##command);                                          \
    } while (0)
#define E 0, NULL, event

CASE(an_event_names_its_command_and_has_five_times) {
    ur_queue_handle_t timed = new_queue(context, device, UR_QUEUE_FLAG_PROFILING_ENABLE);
    ur_rect_offset_t start = {0, 0, 0}, later = {64, 0, 0};
    ur_rect_region_t region = {4, 2, 1};
    uint8_t *host = new_bytes(SIZE, 0);
    void *mapped;
    GIVES(MEM_BUFFER_FILL, urEnqueueMemBufferFill(timed, buffer, host, 4, 0, SIZE, E));
    GIVES(MEM_BUFFER_WRITE, urEnqueueMemBufferWrite(timed, buffer, true, 0, 16, host, E));
    GIVES(MEM_BUFFER_READ, urEnqueueMemBufferRead(timed, buffer, false, 0, 16, host, E));
    GIVES(MEM_BUFFER_COPY, urEnqueueMemBufferCopy(timed, buffer, buffer, 0, 16, 16, E));
    GIVES(MEM_BUFFER_WRITE_RECT, urEnqueueMemBufferWriteRect(timed, buffer, false, start, start, region, 8, 0, 0, 0, host, E));
    GIVES(MEM_BUFFER_READ_RECT, urEnqueueMemBufferReadRect(timed, buffer, true, start, start, region, 8, 0, 0, 0, host, E));
    GIVES(MEM_BUFFER_COPY_RECT, urEnqueueMemBufferCopyRect(timed, buffer, buffer, start, later, region, 8, 0, 8, 0, E));
    GIVES(MEM_BUFFER_MAP, urEnqueueMemBufferMap(timed, buffer, false, UR_MAP_FLAG_WRITE, 0, 16, E, &mapped));
    GIVES(MEM_UNMAP, urEnqueueMemUnmap(timed, buffer, mapped, E));
    GIVES(EVENTS_WAIT, urEnqueueEventsWait(timed, E));
    GIVES(EVENTS_WAIT_WITH_BARRIER, urEnqueueEventsWaitWithBarrier(timed, E));
    GIVES(EVENTS_WAIT_WITH_BARRIER, urEnqueueEventsWaitWithBarrierExt(timed, NULL, E));
    for (size_t at = 0; at < COUNT(usm_types); at++) {
        uint8_t *usm = new_usm(context, device, usm_types[at], SIZE);
        GIVES(USM_FILL, urEnqueueUSMFill(timed, usm, 3, host, 9, E));
        GIVES(USM_FILL_2D, urEnqueueUSMFill2D(timed, usm, 8, 4, host, 6, 2, E));
        GIVES(USM_MEMCPY, urEnqueueUSMMemcpy(timed, false, usm, host, 16, E));
        GIVES(USM_MEMCPY_2D, urEnqueueUSMMemcpy2D(timed, true, host, 8, usm, 4, 4, 2, E));
        GIVES(USM_PREFETCH, urEnqueueUSMPrefetch(timed, usm, 16, 0, E));
        GIVES(USM_ADVISE, urEnqueueUSMAdvise(timed, usm, 16, 0, event));
    }
}

CASE(a_launch_has_an_event_like_any_other) {
    ur_queue_handle_t timed = new_queue(context, device, UR_QUEUE_FLAG_PROFILING_ENABLE);
    ur_exp_kernel_arg_properties_t numbers = MEMORY(0, buffer, 0);
    ur_kernel_handle_t turn = new_kernel(context, "turn");
    size_t items = 64;
    GIVES(KERNEL_LAUNCH, urEnqueueKernelLaunchWithArgsExp(timed, turn, 1, NULL, &items, &items, 1, &numbers, NULL, E));
}

STRICT_CASE(asking_for_a_time_that_is_yet_to_come_waits) {
    ur_queue_handle_t timed = new_queue(context, device, UR_QUEUE_FLAG_PROFILING_ENABLE);
    ur_event_handle_t *event = new_event();
    delay(timed);
    OK(urEnqueueEventsWaitWithBarrier(timed, E));
    CHECK(ASK(uint64_t, urEventGetProfilingInfo, *event, UR_PROFILING_INFO_COMMAND_END) && is_complete(*event));
}

CASE(a_barrier_orders_a_queue_that_may_reorder) {
    ur_queue_handle_t loose = new_queue(context, device, UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    uint8_t *bytes = new_bytes(SIZE, 1), *got = new_bytes(SIZE, 2);
    ur_event_handle_t *read = new_event(), *all = new_event();
    delay(loose);
    OK(urEnqueueMemBufferWrite(loose, buffer, false, 0, SIZE, bytes, ALONE));
    OK(urEnqueueEventsWaitWithBarrier(loose, ALONE));
    OK(urEnqueueMemBufferRead(loose, buffer, false, 0, SIZE, got, 0, NULL, read));
    OK(urEnqueueEventsWait(loose, 0, NULL, all));
    OK(urQueueFlush(loose));
    OK(urEventWait(1, all));
    CHECK(is_complete(*read) && !memcmp(got, bytes, SIZE));
    OK(urQueueFinish(loose));
    CHECK(ASK(ur_bool_t, urQueueGetInfo, loose, UR_QUEUE_INFO_EMPTY));
}

CASE(events_and_buffers_cross_contexts) {
    ur_queue_handle_t foreign = new_queue(new_context(1, &device), device, 0);
    uint8_t *bytes = new_bytes(SIZE, 1);
    ur_event_handle_t *written = new_event(), *seen = new_event();
    delay(queue);
    OK(urEnqueueMemBufferWrite(queue, buffer, false, 0, SIZE, bytes, 0, NULL, written));
    OK(urEnqueueEventsWait(foreign, 1, written, seen));
    OK(urEventWait(2, (ur_event_handle_t[]){*seen, *written}));
    CHECK(holds(foreign, buffer, bytes, SIZE));
}

struct call {
    sem_t done;
    ur_event_handle_t event;
    ur_execution_info_t status;
    int count;
};

static void note(ur_event_handle_t event, ur_execution_info_t status, void *data) {
    struct call *call = data;
    call->event = event, call->status = status, call->count++;
    sem_post(&call->done);
}

/* The first three callbacks are set before the event ends, one for each status, and the others after it. */
static void check_callbacks(size_t count) {
    struct call calls[6] = {0};
    ur_event_handle_t *event = new_event();
    delay(queue);
    OK(urEnqueueMemBufferFill(queue, buffer, "x", 1, 0, SIZE, E));
    for (size_t at = 0; at < count; at++) {
        if (at == 3) OK(urEventWait(1, event));
        sem_init(&calls[at].done, 0, 0);
        OK(urEventSetCallback(*event, at % 3, note, &calls[at]));
    }
    for (size_t at = 0; at < count; at++) sem_wait(&calls[at].done);
    for (size_t at = 0; at < count; at++)
        CHECK(calls[at].count == 1 && calls[at].event == *event && calls[at].status == at % 3);
}

CASE(a_callback_runs_once_when_its_event_is_complete) { check_callbacks(1); }

STRICT_CASE(each_callback_is_given_the_status_that_it_asked_for) { check_callbacks(6); }

static void go_on(ur_event_handle_t event, ur_execution_info_t status, void *done) {
    CHECK(is_complete(event));
    EXPECT(0, urEnqueueMemBufferWrite(queue, buffer, true, 0, 2, "ok", ALONE));
    sem_post(done);
}

STRICT_CASE(a_callback_outlives_its_event_needs_no_flush_and_may_block) {
    ur_event_handle_t event;
    sem_t done;
    sem_init(&done, 0, 0);
    delay(queue);
    OK(urEnqueueMemBufferFill(queue, buffer, "x", 1, 0, SIZE, 0, NULL, &event));
    OK(urEventSetCallback(event, UR_EXECUTION_INFO_COMPLETE, go_on, &done));
    OK(urEventRelease(event));
    sem_wait(&done);
    CHECK(holds(queue, buffer, "okx", 3));
}
