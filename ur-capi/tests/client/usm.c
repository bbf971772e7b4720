/* What unified shared memory does. */

#include "check.h"

#define EACH_TYPE(type) for (const ur_usm_type_t *type = usm_types; type < usm_types + 3; type++)
#define ABOUT(type, pointer, name) ASK(type, urUSMGetMemAllocInfo, context, pointer, UR_USM_ALLOC_INFO_##name)

CASE(any_pointer_into_usm_names_its_allocation) {
    CHECK(ASK(uint32_t, urDeviceGetInfo, device, UR_DEVICE_INFO_USM_HOST_SUPPORT) & 1);
    CHECK(ASK(uint32_t, urDeviceGetInfo, device, UR_DEVICE_INFO_USM_DEVICE_SUPPORT) & 1);
    CHECK(ASK(uint32_t, urDeviceGetInfo, device, UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT) & 1);
    EACH_TYPE(type) {
        uint8_t *usm = new_usm(context, device, *type, 1001);
        CHECK(ABOUT(ur_usm_type_t, usm + 1000, TYPE) == *type);
        CHECK(ABOUT(void *, usm + 1000, BASE_PTR) == usm && ABOUT(size_t, usm + 1, SIZE) == 1001);
        CHECK(ABOUT(ur_device_handle_t, usm, DEVICE) == (*type == UR_USM_TYPE_HOST ? NULL : device));
        CHECK(ABOUT(ur_usm_type_t, usm + 1001, TYPE) == UR_USM_TYPE_UNKNOWN);
    }
    CHECK(ABOUT(ur_usm_type_t, &device, TYPE) == UR_USM_TYPE_UNKNOWN);
}

CASE(usm_has_the_alignment_that_is_asked_for) {
    uint8_t *bytes = new_bytes(100, 1);
    for (uint32_t align = 1; align <= 65536; align *= 4) {
        ur_usm_desc_t description = {UR_STRUCTURE_TYPE_USM_DESC, NULL, UR_USM_ADVICE_FLAG_BIAS_UNCACHED, align};
        void *all[3];
        OK(urUSMHostAlloc(context, &description, NULL, 100, &all[0]));
        OK(urUSMDeviceAlloc(context, device, &description, NULL, 100, &all[1]));
        OK(urUSMSharedAlloc(context, device, &description, NULL, 100, &all[2]));
        memcpy(all[0], bytes, 100);
        OK(urEnqueueUSMMemcpy(queue, false, all[1], all[0], 100, ALONE));
        OK(urEnqueueUSMMemcpy(queue, true, all[2], all[1], 100, ALONE));
        CHECK(!memcmp(all[2], bytes, 100));
        for (size_t at = 0; at < 3; at++) {
            CHECK((uintptr_t)all[at] % align == 0);
            OK(urUSMFree(context, all[at]));
        }
    }
}

void check_usm_commands(ur_queue_handle_t through, uint8_t *usm) {
    uint8_t *wanted = new_bytes(SIZE, 2), *pattern = new_bytes(512, 3);
    OK(urEnqueueUSMMemcpy(through, true, usm, wanted, SIZE, ALONE));
    const size_t lengths[] = {1, 3, 4, 24, 300};
    for (size_t at = 0; at < COUNT(lengths); at++) {
        OK(urEnqueueUSMFill(through, usm + 7 + at, lengths[at], pattern, 5 * lengths[at], ALONE));
        for (size_t byte = 0; byte < 5 * lengths[at]; byte++) wanted[7 + at + byte] = pattern[byte % lengths[at]];
        CHECK(usm_holds(through, usm, wanted, SIZE));
    }
    // Each has a pitch, a pattern's size, a width and a height.
    const size_t shapes[][4] = {{10, 1, 3, 5}, {40, 4, 32, 7}, {7, 16, 6, 8}, {8, 64, 8, 16}, {9, 512, 4, 256}};
    for (const size_t(*shape)[4] = shapes; shape < shapes + COUNT(shapes); shape++) {
        size_t pitch = (*shape)[0], length = (*shape)[1], width = (*shape)[2], height = (*shape)[3];
        OK(urEnqueueUSMFill2D(through, usm + 3, pitch, length, pattern, width, height, ALONE));
        for (size_t at = 0; at < width * height; at++) wanted[3 + at / width * pitch + at % width] = pattern[at % length];
        CHECK(usm_holds(through, usm, wanted, SIZE));
    }
    OK(urEnqueueUSMMemcpy2D(through, false, usm + 2001, 13, usm + 1, 11, 5, 20, ALONE));
    OK(urEnqueueUSMMemcpy2D(through, false, usm + 3000, 9, pattern, 20, 7, 10, ALONE));
    for (size_t row = 0; row < 20; row++) memcpy(wanted + 2001 + 13 * row, wanted + 1 + 11 * row, 5);
    for (size_t row = 0; row < 10; row++) memcpy(wanted + 3000 + 9 * row, pattern + 20 * row, 7);
    CHECK(usm_holds(through, usm, wanted, SIZE));
}

CASE(usm_is_filled_and_copied_at_any_pointer) {
    EACH_TYPE(type) check_usm_commands(queue, new_usm(context, device, *type, SIZE));
    check_usm_commands(queue, new_bytes(SIZE, 0));
}

CASE(usm_is_copied_between_all_kinds_and_plain_memory) {
    uint8_t *sides[2][4];
    for (size_t side = 0; side < 2; side++) {
        for (size_t at = 0; at < 3; at++) sides[side][at] = new_usm(context, device, usm_types[at], SIZE);
        sides[side][3] = new_bytes(SIZE, 0);
    }
    for (unsigned pair = 0; pair < 16; pair++) {
        uint8_t *from = sides[0][pair / 4], *to = sides[1][pair % 4];
        uint8_t *bytes = new_bytes(SIZE, pair), *wanted = new_bytes(SIZE, 100 + pair);
        OK(urEnqueueUSMMemcpy(queue, false, from, bytes, SIZE, ALONE));
        OK(urEnqueueUSMMemcpy(queue, true, to, wanted, SIZE, ALONE));
        OK(urEnqueueUSMMemcpy(queue, false, to + 5, from + 2, 1000, ALONE));
        memcpy(wanted + 5, bytes + 2, 1000);
        CHECK(usm_holds(queue, to, wanted, SIZE));
    }
}

CASE(a_large_fill_of_rows_keeps_its_phase_to_the_end) {
    const size_t width = 4094, pitch = 4096, height = 16400;
    uint8_t *usm = new_usm(context, device, UR_USM_TYPE_SHARED, pitch * height), *pattern = new_bytes(16, 1);
    for (size_t row = 0; row < height; row++) usm[row * pitch + width] = 0x55;
    OK(urEnqueueUSMFill2D(queue, usm, pitch, 16, pattern, width, height, ALONE));
    OK(urQueueFinish(queue));
    size_t wrong = 0;
    for (size_t row = 0; row < height; row++)
        wrong += usm[row * pitch] != pattern[row * width % 16] || usm[row * pitch + width] != 0x55;
    CHECK(wrong == 0);
}

CASE(buffers_are_read_into_and_written_from_usm) {
    EACH_TYPE(type) {
        uint8_t *usm = new_usm(context, device, *type, 2 * SIZE), *bytes = new_bytes(SIZE, *type);
        OK(urEnqueueUSMMemcpy(queue, false, usm + 1, bytes, SIZE - 1, ALONE));
        OK(urEnqueueMemBufferWrite(queue, buffer, false, 0, SIZE - 1, usm + 1, ALONE));
        OK(urEnqueueMemBufferRead(queue, buffer, false, 0, SIZE - 1, usm + SIZE, ALONE));
        CHECK(usm_holds(queue, usm + SIZE, bytes, SIZE - 1));
    }
}

CASE(freeing_usm_waits_for_its_commands) {
    for (int use = 0; use < 3; use++) {
        uint8_t *usm, *got = new_bytes(SIZE, 0);
        ur_event_handle_t *event = new_event();
        OK(urUSMHostAlloc(context, NULL, NULL, SIZE, (void **)&usm));
        memset(usm, 1, SIZE);
        delay(queue);
        if (use == 0) OK(urEnqueueUSMFill(queue, usm, 1, "x", SIZE, 0, NULL, event));
        if (use == 1) OK(urEnqueueUSMMemcpy(queue, false, got, usm, SIZE, 0, NULL, event));
        if (use == 2) OK(urEnqueueMemBufferRead(queue, buffer, false, 0, SIZE, usm, 0, NULL, event));
        OK(urUSMFree(context, usm));
        CHECK(is_complete(*event));
    }
}

CASE(hints_wait_and_give_an_event) {
    EACH_TYPE(type) {
        uint8_t *usm = new_usm(context, device, *type, SIZE);
        ur_queue_handle_t other = new_queue(context, device, 0);
        ur_event_handle_t *slow = new_event(), *fetched = new_event(), *advised = new_event();
        delay(other);
        OK(urEnqueueEventsWait(other, 0, NULL, slow));
        OK(urEnqueueUSMPrefetch(queue, usm + 1, SIZE - 1, UR_USM_MIGRATION_FLAG_HOST_TO_DEVICE, 1, slow, fetched));
        OK(urEnqueueUSMAdvise(queue, usm, SIZE, UR_USM_ADVICE_FLAG_SET_READ_MOSTLY, advised));
        OK(urEventWait(1, advised));
        CHECK(is_complete(*slow) && is_complete(*fetched));
    }
}
