/* Native handles: what is given out comes back, and the drivers' own objects come in. */

#include "check.h"

#define NATIVE(Kind, ...) ({ ur_native_handle_t native_; OK(ur##Kind##GetNativeHandle(__VA_ARGS__, &native_)); native_; })

CASE(a_platform_a_device_and_a_context_come_back) {
    ur_native_handle_t native = 0;
    ur_platform_handle_t same_platform;
    ur_device_handle_t same_device;
    ur_context_handle_t twin;
    bool is_host = backend == UR_BACKEND_NATIVE_CPU;
    int for_platform = is_host || backend == UR_BACKEND_CUDA ? 44 : 0, for_others = is_host ? 44 : 0;
    EXPECT(48, urPlatformGetNativeHandle(platform, NULL));
    EXPECT(48, urDeviceGetNativeHandle(device, NULL));
    EXPECT(48, urContextGetNativeHandle(context, NULL));
    EXPECT(48, urPlatformCreateWithNativeHandle(0, adapter, NULL, NULL));
    EXPECT(48, urDeviceCreateWithNativeHandle(0, adapter, NULL, NULL));
    EXPECT(48, urContextCreateWithNativeHandle(0, adapter, 1, &device, NULL, NULL));
    EXPECT(for_platform, urPlatformGetNativeHandle(platform, &native));
    EXPECT(for_platform, urPlatformCreateWithNativeHandle(native, adapter, NULL, &same_platform));
    CHECK(for_platform || same_platform == platform);
    EXPECT(for_others, urDeviceGetNativeHandle(device, &native));
    EXPECT(for_others, urDeviceCreateWithNativeHandle(native, adapter, NULL, &same_device));
    CHECK(is_host || same_device == device);
    EXPECT(for_others, urContextGetNativeHandle(context, &native));
    if (!EXPECT(for_others, urContextCreateWithNativeHandle(native, adapter, 1, &device, NULL, &twin)) || is_host) return;
    AT_END(urContextRelease, twin);
    CHECK(ASK(ur_device_handle_t, urContextGetInfo, twin, UR_CONTEXT_INFO_DEVICES) == device);
    CHECK(NATIVE(Context, twin) == native);
}

CASE(a_queue_comes_back) {
    ur_native_handle_t native = 0;
    ur_queue_handle_t twin;
    int code = backend == UR_BACKEND_NATIVE_CPU ? 44 : 0;
    EXPECT(48, urQueueGetNativeHandle(queue, NULL, NULL));
    EXPECT(48, urQueueCreateWithNativeHandle(0, context, device, NULL, NULL));
    if (!EXPECT(code, urQueueGetNativeHandle(queue, NULL, &native)) || code) return;
    OK(urQueueCreateWithNativeHandle(native, context, device, NULL, &twin));
    AT_END(urQueueRelease, twin);
    CHECK(NATIVE(Queue, twin, NULL) == native);
    CHECK(ASK(ur_context_handle_t, urQueueGetInfo, twin, UR_QUEUE_INFO_CONTEXT) == context);
    delay(queue);
    OK(urEnqueueMemBufferFill(queue, buffer, "ab", 2, 0, SIZE, ALONE));
    CHECK(holds(twin, buffer, "abab", 4));
}

static ur_mem_handle_t adopt(ur_native_handle_t native, bool owned) {
    ur_mem_native_properties_t properties = {UR_STRUCTURE_TYPE_MEM_NATIVE_PROPERTIES, NULL, owned};
    ur_mem_handle_t made;
    OK(urMemBufferCreateWithNativeHandle(native, context, &properties, &made));
    return made;
}

CASE(a_buffer_comes_back) {
    uint8_t *bytes = new_bytes(100, 1);
    ur_mem_handle_t small = new_buffer(context, 0, 100, NULL);
    EXPECT(48, urMemGetNativeHandle(small, device, NULL));
    EXPECT(48, urMemBufferCreateWithNativeHandle(0, context, NULL, NULL));
    ur_native_handle_t native = NATIVE(Mem, small, device);
    CHECK(native != NATIVE(Mem, buffer, NULL));
    ur_mem_handle_t twin = adopt(native, false);
    CHECK(ASK(size_t, urMemGetInfo, twin, UR_MEM_INFO_SIZE) == 100);
    OK(urEnqueueMemBufferWrite(queue, twin, false, 0, 100, bytes, ALONE));
    OK(urMemRelease(twin));
    CHECK(holds(queue, small, bytes, 100) && NATIVE(Mem, small, device) == native);
}

CASE(an_event_comes_back_and_names_its_queue) {
    ur_event_handle_t *event = new_event(), *twin = new_event();
    ur_native_handle_t native = 0;
    int code = backend == UR_BACKEND_NATIVE_CPU || backend == UR_BACKEND_UNKNOWN ? 44 : 0;
    delay(queue);
    OK(urEnqueueMemBufferFill(queue, buffer, "x", 1, 0, SIZE, 0, NULL, event));
    EXPECT(48, urEventGetNativeHandle(*event, NULL));
    EXPECT(48, urEventCreateWithNativeHandle(0, context, NULL, NULL));
    if (!EXPECT(code, urEventGetNativeHandle(*event, &native)) || code) return;
    OK(urEventCreateWithNativeHandle(native, context, NULL, twin));
    CHECK(ASK(ur_queue_handle_t, urEventGetInfo, *twin, UR_EVENT_INFO_COMMAND_QUEUE) == queue);
    OK(urEventWait(1, twin));
    CHECK(is_complete(*event) && NATIVE(Event, *event) == native && NATIVE(Event, *twin) == native);
}

STRICT_CASE(a_null_native_event_is_complete) {
    ur_event_handle_t *event = new_event();
    OK(urEventCreateWithNativeHandle(0, context, NULL, event));
    CHECK(is_complete(*event) && ASK(ur_context_handle_t, urEventGetInfo, *event, UR_EVENT_INFO_CONTEXT) == context);
    OK(urEnqueueMemBufferWrite(queue, buffer, true, 0, 1, "x", 1, event, NULL));
}

CASE(a_usm_pointer_makes_a_buffer_that_is_stored_there) {
    for (size_t type = 0; type < COUNT(usm_types); type++) {
        uint8_t *usm = new_usm(context, device, usm_types[type], SIZE), *wanted = new_bytes(SIZE, type), *mapped;
        OK(urEnqueueUSMMemcpy(queue, true, usm, wanted, SIZE, ALONE));
        ur_mem_handle_t view = adopt((uintptr_t)usm + 256, false);
        CHECK(ASK(size_t, urMemGetInfo, view, UR_MEM_INFO_SIZE) == SIZE - 256);
        OK(urEnqueueMemBufferMap(queue, view, true, UR_MAP_FLAG_READ, 1, 8, ALONE, (void **)&mapped));
        CHECK(!memcmp(mapped, wanted + 257, 8) && (usm_types[type] == UR_USM_TYPE_DEVICE || mapped == usm + 257));
        OK(urEnqueueMemUnmap(queue, view, mapped, ALONE));
        delay(queue);
        OK(urEnqueueMemBufferFill(queue, view, "x", 1, 4, 4, ALONE));
        memset(wanted + 260, 'x', 4);
        OK(urMemRelease(view));
        if (usm_types[type] != UR_USM_TYPE_DEVICE) CHECK(!memcmp(usm, wanted, SIZE));
        CHECK(usm_holds(queue, usm, wanted, SIZE));
    }
    void *owned;
    OK(urUSMDeviceAlloc(context, device, NULL, NULL, 64, &owned));
    OK(urMemRelease(adopt((uintptr_t)owned, true)));
    EXPECT(11, urUSMFree(context, owned));
}

CASE(a_drivers_own_buffer_comes_in) {
    uint8_t *bytes = new_bytes(1024, 1);
    ur_native_handle_t native;
    if (backend == UR_BACKEND_OPENCL) {
        native = OPENCL(uintptr_t, clCreateBuffer)(NATIVE(Context, context), (uint64_t)0, (size_t)1024, NULL, NULL);
    } else if (backend == UR_BACKEND_LEVEL_ZERO) {
        struct { uint32_t stype; void *next; uint32_t flags, ordinal; } description = {0x15};
        OK(DRIVER(int, "libze_loader.so.1", zeMemAllocDevice)(NATIVE(Context, context), &description, (size_t)1024, (size_t)256, NATIVE(Device, device), &native));
    } else if (backend == UR_BACKEND_CUDA) {
        void *popped;
        OK(DRIVER(int, "libcuda.so.1", cuCtxPushCurrent_v2)(NATIVE(Context, context)));
        OK(DRIVER(int, "libcuda.so.1", cuMemAlloc_v2)(&native, (size_t)1024));
        OK(DRIVER(int, "libcuda.so.1", cuCtxPopCurrent_v2)(&popped));
    } else {
        ur_mem_handle_t made;
        EXPECT(44, urMemBufferCreateWithNativeHandle((uintptr_t)bytes, context, NULL, &made));
        return;
    }
    ur_mem_handle_t borrowed = adopt(native, false);
    CHECK(ASK(size_t, urMemGetInfo, borrowed, UR_MEM_INFO_SIZE) == 1024);
    OK(urEnqueueMemBufferWrite(queue, borrowed, true, 0, 1024, bytes, ALONE));
    OK(urMemRelease(borrowed));
    ur_mem_handle_t owned = adopt(native, true);
    CHECK(holds(queue, owned, bytes, 1024));
    OK(urMemRelease(owned));
}

static void need_opencl(void) {
    if (backend != UR_BACKEND_OPENCL) skip("it calls OpenCL");
}

CASE(opencl_works_on_our_queue_and_buffer_and_we_on_its_queue) {
    need_opencl();
    uint8_t *bytes = new_bytes(SIZE, 1), *got = new_bytes(SIZE, 2);
    ur_native_handle_t memory = NATIVE(Mem, buffer, device), ours = NATIVE(Queue, queue, NULL);
    OK(OPENCL(int, clEnqueueWriteBuffer)(ours, memory, 0, (size_t)0, (size_t)SIZE, bytes, 0, NULL, NULL));
    OK(OPENCL(int, clEnqueueReadBuffer)(ours, memory, 0, (size_t)0, (size_t)SIZE, got, 0, NULL, NULL));
    OK(urQueueFinish(queue));
    CHECK(!memcmp(got, bytes, SIZE));
    void *gate = OPENCL(void *, clCreateUserEvent)(NATIVE(Context, context), NULL);
    OK(OPENCL(int, clEnqueueWriteBuffer)(ours, memory, 0, (size_t)0, (size_t)SIZE, got, 1, &gate, NULL));
    bytes[0] = ~bytes[0];
    OK(urEnqueueMemBufferFill(queue, buffer, bytes, 1, 0, 1, ALONE));
    OK(OPENCL(int, clSetUserEventStatus)(gate, 0));
    CHECK(holds(queue, buffer, bytes, SIZE));
    OK(OPENCL(int, clReleaseEvent)(gate));
    ur_native_handle_t theirs = OPENCL(uintptr_t, clCreateCommandQueue)(NATIVE(Context, context), NATIVE(Device, device), (uint64_t)0, NULL);
    ur_queue_handle_t adopted;
    OK(urQueueCreateWithNativeHandle(theirs, context, device, NULL, &adopted));
    CHECK(holds(adopted, buffer, bytes, SIZE));
    OK(urQueueRelease(adopted));
    OK(OPENCL(int, clReleaseCommandQueue)(theirs));
}

STRICT_CASE(no_zeroing_follows_a_native_write_to_new_memory) {
    need_opencl();
    ur_native_handle_t ours = NATIVE(Queue, queue, NULL);
    const uint32_t seven = 7;
    // One size is cut from a slab, and the other is an allocation of its own.
    for (size_t size = 64; size <= 4 << 20; size <<= 16) {
        for (size_t type = 0; type < COUNT(usm_types); type++) {
            uint8_t *last = new_usm(context, device, usm_types[type], size) + size - sizeof seven;
            OK(OPENCL(int, clEnqueueSVMMemcpy)(ours, 0, last, &seven, sizeof seven, 0, NULL, NULL));
            OK(OPENCL(int, clFinish)(ours));
            CHECK(usm_holds(queue, last, &seven, sizeof seven));
        }
        ur_mem_handle_t fresh = new_buffer(context, 0, size, NULL);
        OK(OPENCL(int, clEnqueueWriteBuffer)(ours, NATIVE(Mem, fresh, device), 1, (size_t)0, sizeof seven, &seven, 0, NULL, NULL));
        CHECK(holds(queue, fresh, (uint32_t[]){7, 0}, 8));
    }
}

ur_event_handle_t *new_gate(ur_native_handle_t *native) {
    for (uint32_t at = 0; at < device_count; at++) {
        ur_platform_handle_t maker = ASK(ur_platform_handle_t, urDeviceGetInfo, devices[at], UR_DEVICE_INFO_PLATFORM);
        if (ASK(ur_backend_t, urPlatformGetInfo, maker, UR_PLATFORM_INFO_BACKEND) != UR_BACKEND_OPENCL) continue;
        ur_context_handle_t owner = devices[at] == device ? context : new_context(1, &devices[at]);
        ur_event_native_properties_t owned = {UR_STRUCTURE_TYPE_EVENT_NATIVE_PROPERTIES, NULL, true};
        ur_event_handle_t *gate = new_event();
        *native = OPENCL(uintptr_t, clCreateUserEvent)(NATIVE(Context, owner), NULL);
        OK(urEventCreateWithNativeHandle(*native, owner, &owned, gate));
        return gate;
    }
    skip("it calls OpenCL");
}

CASE(nothing_blocks_behind_an_event_that_the_client_holds) {
    ur_native_handle_t native;
    ur_event_handle_t *gate = new_gate(&native), *event = new_event();
    uint8_t *bytes = new_bytes(SIZE, 1), *got = new_bytes(SIZE, 2), *mapped;
    OK(urEnqueueMemBufferWrite(queue, buffer, false, 0, SIZE, bytes, 1, gate, NULL));
    OK(urEnqueueMemBufferRead(queue, buffer, false, 0, SIZE, got, ALONE));
    OK(urEnqueueMemBufferMap(queue, buffer, false, UR_MAP_FLAG_READ, 0, SIZE, 0, NULL, event, (void **)&mapped));
    OK(urQueueFlush(queue));
    ur_event_status_t status = ASK(ur_event_status_t, urEventGetInfo, *event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS);
    CHECK(status == UR_EVENT_STATUS_QUEUED || status == UR_EVENT_STATUS_SUBMITTED);
    ur_bool_t empty = true;
    EXPECT(0, urQueueGetInfo(queue, UR_QUEUE_INFO_EMPTY, sizeof empty, &empty, NULL));
    CHECK(!empty);
    bytes[0] ^= 0xff;
    OK(OPENCL(int, clSetUserEventStatus)(native, 0));
    OK(urEventWait(1, event));
    CHECK(!memcmp(got, bytes, SIZE) && !memcmp(mapped, bytes, SIZE));
    OK(urEnqueueMemUnmap(queue, buffer, mapped, ALONE));
}

STRICT_CASE(a_failed_event_fails_what_waits_for_it) {
    ur_native_handle_t native;
    ur_event_handle_t *gate = new_gate(&native), *event = new_event();
    const char *message;
    int32_t code;
    OK(urEnqueueMemBufferFill(queue, buffer, "x", 1, 0, SIZE, 1, gate, event));
    OK(OPENCL(int, clSetUserEventStatus)(native, -77));
    EXPECT(68, urEventWait(1, event));
    OK(urAdapterGetLastError(adapter, &message, &code));
    CHECK(code == -77 && strstr(message, "opencl code -77"));
    CHECK(ASK(ur_event_status_t, urEventGetInfo, *event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS) == UR_EVENT_STATUS_ERROR);
    EXPECT(68, urEnqueueMemBufferFill(queue, buffer, "x", 1, 1, SIZE, 1, event, NULL));
    EXPECT(13, urEnqueueEventsWait(queue, 2, ((ur_event_handle_t[]){*event, NULL}), NULL));
    EXPECT(68, urQueueFinish(queue));
    OK(urEnqueueMemBufferFill(queue, buffer, "y", 1, 0, SIZE, ALONE));
    CHECK(holds(queue, buffer, "yy", 2));
}
