/* Small USM allocations, which share slabs: their contents, and the launches that name them all. */

#include "check.h"

enum { MANY = 300 };

static ur_result_t allocate(ur_usm_type_t type, size_t size, void **memory) {
    if (type == UR_USM_TYPE_HOST) return urUSMHostAlloc(context, NULL, NULL, size, memory);
    if (type == UR_USM_TYPE_DEVICE) return urUSMDeviceAlloc(context, device, NULL, NULL, size, memory);
    return urUSMSharedAlloc(context, device, NULL, NULL, size, memory);
}

STRICT_CASE(usm_starts_as_zeros_and_keeps_its_bytes_while_its_neighbours_are_reused) {
    uint8_t *zeros = memset(new_bytes(SIZE, 0), 0, SIZE), *got = new_bytes(SIZE, 0);
    for (size_t type = 0; type < COUNT(usm_types); type++) {
        void *live[8] = {0}, *seen[MANY];
        size_t sizes[COUNT(live)], reused = 0, wrong = 0;
        for (size_t step = 0; step < MANY + COUNT(live); step++) {
            size_t slot = step % COUNT(live);
            uint8_t mark = 1 + slot;
            if (live[slot]) {
                OK(urEnqueueUSMMemcpy(queue, true, got, live[slot], sizes[slot], ALONE));
                for (size_t byte = 0; byte < sizes[slot]; byte++) wrong += got[byte] != mark;
                OK(urUSMFree(context, live[slot]));
            }
            if (step >= MANY) continue;
            sizes[slot] = 1 + step * 37 % 1500;
            OK(allocate(usm_types[type], sizes[slot], &live[slot]));
            OK(urEnqueueUSMMemcpy(queue, true, got, live[slot], sizes[slot], ALONE));
            wrong += memcmp(got, zeros, sizes[slot]) != 0;
            OK(urEnqueueUSMFill(queue, live[slot], 1, &mark, sizes[slot], ALONE));
            seen[step] = live[slot];
            for (size_t earlier = 0; earlier < step; earlier++) reused += seen[earlier] == live[slot];
        }
        CHECK(wrong == 0);
        CHECK(reused > 0 || getenv("UR_POOL"));
    }
}

/* Has the kernel `follow` copy 64 numbers from `far` to `buffer`, and leave 0 to 63 there. */
static ur_result_t follow(ur_kernel_handle_t kernel, uint32_t *far, uint32_t count, ur_event_handle_t *list) {
    size_t items = 64;
    // The kernel's parameter is a number, but only on Vulkan does the library have to translate it.
    ur_exp_kernel_arg_properties_t all[] = {MEMORY(0, buffer, 0), backend == UR_BACKEND_UNKNOWN ? POINTER(1, far) : VALUE(1, far)};
    return urEnqueueKernelLaunchWithArgsExp(queue, kernel, 1, NULL, &items, NULL, 2, all, NULL, count, list, NULL);
}

static void check_follow(ur_kernel_handle_t kernel, uint32_t *far) {
    ur_queue_handle_t other = new_queue(context, device, 0);
    uint32_t *before = (void *)new_bytes(256, (uintptr_t)far), after[64];
    for (uint32_t index = 0; index < COUNT(after); index++) after[index] = index;
    delay(other);
    OK(urEnqueueUSMMemcpy(other, false, far, before, 256, ALONE));
    OK(follow(kernel, far, 0, NULL));
    CHECK(usm_holds(other, far, after, 256) && holds(queue, buffer, before, 256));
}

STRICT_CASE(a_launch_reaches_every_slab_and_every_large_allocation) {
    ur_kernel_handle_t kernel = new_kernel(context, "follow");
    uint32_t *all[21];
    for (size_t index = 0; index < COUNT(all); index++)
        all[index] = (void *)new_usm(context, device, UR_USM_TYPE_DEVICE, index % 10 == 5 ? 3 << 19 : 300 << 10);
    for (size_t index = 0; index < COUNT(all); index += 5) check_follow(kernel, all[index]);
}

STRICT_CASE(a_launch_runs_while_a_neighbour_of_its_usm_is_mapped) {
    ur_kernel_handle_t kernel = new_kernel(context, "follow");
    uint32_t *far = (void *)new_usm(context, device, UR_USM_TYPE_DEVICE, 256);
    uint32_t *neighbour = (void *)new_usm(context, device, UR_USM_TYPE_DEVICE, 256);
    ur_mem_handle_t view;
    void *mapped;
    OK(urMemBufferCreateWithNativeHandle((uintptr_t)neighbour, context, NULL, &view));
    AT_END(urMemRelease, view);
    OK(urEnqueueMemBufferMap(queue, view, true, UR_MAP_FLAG_WRITE, 0, 256, ALONE, &mapped));
    memcpy(mapped, "ok", 2);
    check_follow(kernel, far);
    EXPECT(1, follow(kernel, neighbour, 0, NULL));
    OK(urEnqueueMemUnmap(queue, view, mapped, ALONE));
    CHECK(usm_holds(queue, neighbour, "ok", 2));
}

STRICT_CASE(a_failed_launch_spoils_the_usm_that_was_alive_and_no_later_allocation) {
    ur_kernel_handle_t kernel = new_kernel(context, "follow");
    ur_native_handle_t native;
    ur_event_handle_t *gate = new_gate(&native);
    void *first, *second;
    uint32_t got;
    OK(urUSMDeviceAlloc(context, device, NULL, NULL, 256, &first));
    OK(urUSMDeviceAlloc(context, device, NULL, NULL, 256, &second));
    OK(follow(kernel, first, 1, gate));
    OK(OPENCL(int, clSetUserEventStatus)(native, -77));
    EXPECT(68, urQueueFinish(queue));
    EXPECT(68, urEnqueueUSMMemcpy(queue, true, &got, second, sizeof got, ALONE));
    OK(urUSMFree(context, first));
    OK(urUSMFree(context, second));
    OK(urEnqueueMemBufferFill(queue, buffer, "", 1, 0, SIZE, ALONE));
    check_follow(kernel, (void *)new_usm(context, device, UR_USM_TYPE_DEVICE, 256));
}

STRICT_CASE(a_pointer_in_a_value_is_refused_where_the_kernel_could_not_follow_it) {
    ur_kernel_handle_t kernel = new_kernel(context, "follow");
    void *far = new_usm(context, device, UR_USM_TYPE_DEVICE, 256);
    ur_exp_kernel_arg_properties_t all[] = {MEMORY(0, buffer, 0), VALUE(1, far)};
    size_t items = 64;
    EXPECT(backend == UR_BACKEND_UNKNOWN ? 44 : 0,
           urEnqueueKernelLaunchWithArgsExp(queue, kernel, 1, NULL, &items, NULL, 2, all, NULL, ALONE));
}
