/* The rules of the commands on buffers and pointers, in the order in which they decide. */

#include "check.h"

#define AT(x, y, z) (ur_rect_offset_t){x, y, z}
#define REGION(width, height, depth) (ur_rect_region_t){width, height, depth}
#define START AT(0, 0, 0)
/* A wait list that is wrong, to show which rule comes first. */
#define BAD_LIST 1, NULL, NULL

/* A call that is right but for its wait list, which `count` and `list` stand for. */
#define WAIT_LISTS(call)                                                                           \
    do {                                                                                           \
        ur_event_handle_t null = NULL, untouched = (void *)&null, *event = &untouched, *list = NULL; \
        uint32_t count = 1;                                                                        \
        expect(13, call, "a count without a list in " #call);                                      \
        count = 0, list = &null;                                                                   \
        expect(13, call, "a list without a count in " #call);                                      \
        count = 1;                                                                                 \
        expect(13, call, "a null event in " #call);                                                \
        CHECK(untouched == (void *)&null);                                                         \
    } while (0)
#define W count, list, event

CASE(commands_on_buffers_check_their_wait_lists) {
    uint8_t *host = new_bytes(SIZE, 0);
    void *mapped;
    ur_exp_enqueue_ext_properties_t unknown = {UR_STRUCTURE_TYPE_EXP_ENQUEUE_EXT_PROPERTIES, NULL, 1};
    WAIT_LISTS(urEnqueueEventsWait(queue, W));
    WAIT_LISTS(urEnqueueEventsWaitWithBarrier(queue, W));
    WAIT_LISTS(urEnqueueEventsWaitWithBarrierExt(queue, NULL, W));
    WAIT_LISTS(urEnqueueMemBufferRead(queue, buffer, true, 1, SIZE, host, W));
    WAIT_LISTS(urEnqueueMemBufferWrite(queue, buffer, true, 1, SIZE, host, W));
    WAIT_LISTS(urEnqueueMemBufferReadRect(queue, buffer, true, START, START, REGION(1, 1, 1), 0, 0, 0, 0, host, W));
    WAIT_LISTS(urEnqueueMemBufferWriteRect(queue, buffer, true, START, START, REGION(1, 1, 1), 0, 0, 0, 0, host, W));
    WAIT_LISTS(urEnqueueMemBufferCopy(queue, buffer, buffer, 0, 1, SIZE, W));
    WAIT_LISTS(urEnqueueMemBufferFill(queue, buffer, host, 1, 1, SIZE, W));
    WAIT_LISTS(urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_READ, 1, SIZE, W, &mapped));
    WAIT_LISTS(urEnqueueMemUnmap(queue, buffer, host, W));
    EXPECT(53, urEnqueueEventsWaitWithBarrierExt(queue, &unknown, BAD_LIST));
    EXPECT(46, urEnqueueEventsWaitWithBarrierExt(NULL, &unknown, BAD_LIST));
    EXPECT(46, urEnqueueEventsWait(NULL, BAD_LIST));
}

CASE(a_rect_copy_checks_its_handles_wait_list_and_origin) {
    ur_mem_handle_t from = new_buffer(context, UR_MEM_FLAG_WRITE_ONLY, SIZE, NULL);
    ur_mem_handle_t to = new_buffer(context, UR_MEM_FLAG_READ_ONLY, SIZE, NULL);
#define WHOLE START, REGION(SIZE, 1, 1), SIZE, SIZE, SIZE, SIZE
    EXPECT(46, urEnqueueMemBufferCopyRect(NULL, from, to, START, WHOLE, ALONE));
    EXPECT(46, urEnqueueMemBufferCopyRect(queue, NULL, to, START, WHOLE, ALONE));
    EXPECT(46, urEnqueueMemBufferCopyRect(queue, from, NULL, START, WHOLE, ALONE));
    WAIT_LISTS(urEnqueueMemBufferCopyRect(queue, from, to, START, WHOLE, W));
    EXPECT(49, urEnqueueMemBufferCopyRect(queue, from, to, AT(UINT64_MAX, 1, 1), WHOLE, ALONE));
    EXPECT(0, urEnqueueMemBufferCopyRect(queue, from, to, START, WHOLE, ALONE));
}

CASE(transfers_check_their_pointers_and_bounds) {
    uint8_t *host = new_bytes(SIZE, 0);
    ur_mem_handle_t other = new_buffer(context, 0, 2 * SIZE, NULL);
    EXPECT(46, urEnqueueMemBufferRead(queue, NULL, true, 0, 1, NULL, BAD_LIST));
    EXPECT(48, urEnqueueMemBufferRead(queue, buffer, true, 0, 1, NULL, BAD_LIST));
    EXPECT(48, urEnqueueMemBufferWrite(queue, buffer, true, 0, 1, NULL, BAD_LIST));
    EXPECT(49, urEnqueueMemBufferRead(queue, buffer, true, 1, SIZE, host, ALONE));
    EXPECT(49, urEnqueueMemBufferWrite(queue, buffer, true, SIZE, 1, host, ALONE));
    EXPECT(49, urEnqueueMemBufferCopy(queue, buffer, other, 1, 0, SIZE, ALONE));
    EXPECT(49, urEnqueueMemBufferCopy(queue, other, buffer, 0, 1, SIZE, ALONE));
    EXPECT(62, urEnqueueMemBufferCopy(queue, buffer, buffer, 0, 15, 16, ALONE));
    EXPECT(0, urEnqueueMemBufferCopy(queue, buffer, buffer, 0, 16, 16, ALONE));
    EXPECT(62, urEnqueueMemBufferCopy(queue, buffer, new_part(buffer, 0, 0, 64), 8, 0, 16, ALONE));
    EXPECT(49, urEnqueueMemBufferRead(queue, new_part(buffer, 0, 0, 64), true, 0, 65, host, ALONE));
}

CASE(an_empty_command_moves_nothing_and_gives_an_event) {
    uint8_t byte = 7;
    void *mapped = NULL;
    ur_event_handle_t *event = new_event();
    EXPECT(0, urEnqueueMemBufferWrite(queue, buffer, true, SIZE, 0, &byte, ALONE));
    EXPECT(0, urEnqueueMemBufferCopy(queue, buffer, buffer, 0, 0, 0, ALONE));
    if (EXPECT(0, urEnqueueMemBufferMap(queue, buffer, true, 0, 0, 0, ALONE, &mapped)))
        EXPECT(0, urEnqueueMemUnmap(queue, buffer, mapped, ALONE));
    OK(urEnqueueMemBufferRead(queue, buffer, true, 0, 0, &byte, 0, NULL, event));
    CHECK(byte == 7 && is_complete(*event));
}

STRICT_CASE(sizes_that_wrap_are_out_of_bounds) {
    uint8_t *host = new_bytes(SIZE, 0);
    void *mapped;
    EXPECT(49, urEnqueueMemBufferRead(queue, buffer, true, SIZE_MAX, 2, host, ALONE));
    EXPECT(49, urEnqueueMemBufferWrite(queue, buffer, true, 2, SIZE_MAX, host, ALONE));
    EXPECT(49, urEnqueueMemBufferCopy(queue, buffer, buffer, SIZE_MAX, 16, 2, ALONE));
    EXPECT(49, urEnqueueMemBufferFill(queue, buffer, host, 1, SIZE_MAX, 2, ALONE));
    EXPECT(49, urEnqueueMemBufferMap(queue, buffer, true, 0, SIZE_MAX, 2, ALONE, &mapped));
    EXPECT(49, urEnqueueMemBufferReadRect(queue, buffer, true, START, AT(0, 1ull << 60, 0), REGION(16, 1, 1), 0, 0, 0, 0, host, ALONE));
    EXPECT(49, urEnqueueUSMMemcpy(queue, true, host, host + 16, SIZE_MAX, ALONE));
}

/* The code of a rect command with this side in a buffer, which must be the same for all four. */
static ur_result_t rect(size_t size, ur_rect_offset_t origin, ur_rect_region_t region, size_t row, size_t slice) {
    ur_mem_handle_t memory = new_buffer(context, 0, size, NULL);
    uint8_t *host = new_bytes(SIZE, 0);
    ur_result_t codes[] = {
        urEnqueueMemBufferReadRect(queue, memory, true, origin, START, region, row, slice, 0, 0, host, ALONE),
        urEnqueueMemBufferWriteRect(queue, memory, true, origin, START, region, row, slice, 0, 0, host, ALONE),
        urEnqueueMemBufferCopyRect(queue, memory, buffer, origin, START, region, row, slice, 0, 0, ALONE),
        urEnqueueMemBufferCopyRect(queue, buffer, memory, START, origin, region, 0, 0, row, slice, ALONE)};
    for (size_t at = 1; at < COUNT(codes); at++)
        if (codes[at] != codes[0]) return -1;
    return codes[0];
}

CASE(rects_check_their_pitches_and_bounds) {
    uint8_t *host = new_bytes(SIZE, 0);
    EXPECT(49, rect(256, START, REGION(0, 1, 1), 0, 0));
    EXPECT(49, rect(256, START, REGION(1, 0, 1), 0, 0));
    EXPECT(49, rect(256, START, REGION(1, 1, 0), 0, 0));
    EXPECT(49, rect(256, START, REGION(8, 2, 1), 7, 0));
    EXPECT(49, rect(256, START, REGION(8, 2, 2), 8, 8));
    EXPECT(49, rect(256, START, REGION(8, 2, 2), 8, 20));
    EXPECT(49, rect(16, START, REGION(1, 2, 1), 16, 0));
    EXPECT(0, rect(17, START, REGION(1, 2, 1), 16, 0));
    EXPECT(0, rect(20, AT(4, 3, 0), REGION(4, 1, 1), 0, 0));
    EXPECT(49, rect(19, AT(4, 3, 0), REGION(4, 1, 1), 0, 0));
    EXPECT(48, urEnqueueMemBufferReadRect(queue, buffer, true, START, START, REGION(0, 0, 0), 0, 0, 0, 0, NULL, BAD_LIST));
    EXPECT(48, urEnqueueMemBufferWriteRect(queue, buffer, true, START, START, REGION(0, 0, 0), 0, 0, 0, 0, NULL, BAD_LIST));
    EXPECT(13, urEnqueueMemBufferReadRect(queue, buffer, true, START, START, REGION(0, 0, 0), 0, 0, 0, 0, host, BAD_LIST));
    EXPECT(49, urEnqueueMemBufferReadRect(queue, buffer, true, START, START, REGION(8, 2, 1), 0, 0, 7, 0, host, ALONE));
    EXPECT(62, urEnqueueMemBufferCopyRect(queue, buffer, buffer, START, AT(3, 0, 0), REGION(4, 4, 1), 8, 0, 8, 0, ALONE));
    EXPECT(0, urEnqueueMemBufferCopyRect(queue, buffer, buffer, START, AT(4, 0, 0), REGION(4, 4, 1), 8, 0, 8, 0, ALONE));
}

CASE(a_buffers_fill_checks_its_pattern) {
    uint8_t *pattern = new_bytes(SIZE, 0);
    EXPECT(48, urEnqueueMemBufferFill(queue, buffer, NULL, 0, 0, 0, BAD_LIST));
    EXPECT(13, urEnqueueMemBufferFill(queue, buffer, pattern, 0, 0, 0, BAD_LIST));
    EXPECT(49, urEnqueueMemBufferFill(queue, buffer, pattern, 0, 0, 16, ALONE));
    EXPECT(49, urEnqueueMemBufferFill(queue, buffer, pattern, 4, 0, 0, ALONE));
    EXPECT(49, urEnqueueMemBufferFill(queue, buffer, pattern, 8, 0, 4, ALONE));
    EXPECT(49, urEnqueueMemBufferFill(queue, buffer, pattern, 3, 0, 12, ALONE));
    EXPECT(49, urEnqueueMemBufferFill(queue, buffer, pattern, 4, 0, 6, ALONE));
    EXPECT(49, urEnqueueMemBufferFill(queue, buffer, pattern, 4, 2, 8, ALONE));
    EXPECT(49, urEnqueueMemBufferFill(queue, buffer, pattern, 4, 4, SIZE, ALONE));
}

CASE(maps_check_their_flags_and_each_other) {
    void *first, *second = NULL;
    EXPECT(53, urEnqueueMemBufferMap(queue, buffer, true, 8, 0, 16, BAD_LIST, &first));
    EXPECT(53, urEnqueueMemBufferMap(queue, buffer, true, 8, 0, 16, BAD_LIST, NULL));
    EXPECT(48, urEnqueueMemBufferMap(queue, buffer, true, 0, 0, 16, BAD_LIST, NULL));
    EXPECT(49, urEnqueueMemBufferMap(queue, buffer, true, 0, 1, SIZE, ALONE, &first));
    EXPECT(48, urEnqueueMemUnmap(queue, buffer, NULL, BAD_LIST));
    EXPECT(11, urEnqueueMemUnmap(queue, buffer, &first, ALONE));
    OK(urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_READ, 0, 64, ALONE, &first));
    EXPECT(11, urEnqueueMemUnmap(queue, new_part(buffer, 0, 0, 64), first, ALONE));
    EXPECT(13, urEnqueueMemUnmap(queue, buffer, first, BAD_LIST));
    EXPECT(1, urEnqueueMemBufferFill(queue, buffer, "x", 1, 63, 1, ALONE));
    if (!EXPECT(1, urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_WRITE, 63, 2, ALONE, &second)) && second)
        OK(urEnqueueMemUnmap(queue, buffer, second, ALONE));
    OK(urEnqueueMemUnmap(queue, buffer, first, ALONE));
    OK(urQueueFinish(queue));
    EXPECT(11, urEnqueueMemUnmap(queue, buffer, first, ALONE));
}

static void check_usm_rules(uint8_t *usm, uint8_t *host) {
    EXPECT(46, urEnqueueUSMFill(NULL, NULL, 1, host, 1, BAD_LIST));
    EXPECT(48, urEnqueueUSMFill(queue, NULL, 0, host, 1, BAD_LIST));
    EXPECT(48, urEnqueueUSMFill(queue, usm, 0, NULL, 1, BAD_LIST));
    EXPECT(49, urEnqueueUSMFill(queue, usm, 0, host, 1, BAD_LIST));
    EXPECT(49, urEnqueueUSMFill(queue, usm, 1, host, 0, BAD_LIST));
    EXPECT(49, urEnqueueUSMFill(queue, usm, 8, host, 4, BAD_LIST));
    EXPECT(49, urEnqueueUSMFill(queue, usm, 3, host, 8, BAD_LIST));
    EXPECT(49, urEnqueueUSMFill(queue, usm + 1, 1, host, 256, BAD_LIST));
    WAIT_LISTS(urEnqueueUSMFill(queue, usm, 3, host, 9, W));

    EXPECT(48, urEnqueueUSMMemcpy(queue, true, NULL, usm, 0, BAD_LIST));
    EXPECT(48, urEnqueueUSMMemcpy(queue, true, usm, NULL, 0, BAD_LIST));
    EXPECT(49, urEnqueueUSMMemcpy(queue, true, usm, host, 0, BAD_LIST));
    EXPECT(49, urEnqueueUSMMemcpy(queue, true, usm + 1, host, 256, BAD_LIST));
    EXPECT(49, urEnqueueUSMMemcpy(queue, true, host, usm + 255, 2, BAD_LIST));
    WAIT_LISTS(urEnqueueUSMMemcpy(queue, true, usm, usm + 1, 2, W));
    EXPECT(62, urEnqueueUSMMemcpy(queue, true, usm, usm + 1, 2, ALONE));
    EXPECT(62, urEnqueueUSMMemcpy(queue, true, host + 1, host, 2, ALONE));
    EXPECT(49, urEnqueueMemBufferRead(queue, buffer, true, 0, 256, usm + 1, ALONE));

    EXPECT(48, urEnqueueUSMFill2D(queue, NULL, 0, 1, host, 1, 1, BAD_LIST));
    EXPECT(48, urEnqueueUSMFill2D(queue, usm, 0, 1, NULL, 1, 1, BAD_LIST));
    // Each has a pitch, a pattern's size, a width and a height.
    const size_t wrong[][4] = {{0, 1, 1, 1}, {3, 1, 4, 1}, {4, 0, 4, 1}, {4, 16, 4, 2}, {6, 3, 6, 1},
        {4, 1, 0, 1}, {4, 1, 4, 0}, {4, 4, 3, 2}, {129, 1, 1, 2}, {SIZE_MAX, 1, 2, 2}};
    for (size_t at = 0; at < COUNT(wrong); at++)
        EXPECT(49, urEnqueueUSMFill2D(queue, usm, wrong[at][0], wrong[at][1], host, wrong[at][2], wrong[at][3], BAD_LIST));
    EXPECT(49, urEnqueueUSMFill2D(queue, usm + 125, 128, 1, host, 4, 2, BAD_LIST));
    WAIT_LISTS(urEnqueueUSMFill2D(queue, usm + 124, 128, 8, host, 4, 2, W));

    EXPECT(48, urEnqueueUSMMemcpy2D(queue, true, NULL, 0, host, 4, 4, 1, BAD_LIST));
    EXPECT(48, urEnqueueUSMMemcpy2D(queue, true, usm, 0, NULL, 4, 4, 1, BAD_LIST));
    EXPECT(49, urEnqueueUSMMemcpy2D(queue, true, usm, 0, host, 4, 0, 1, BAD_LIST));
    EXPECT(49, urEnqueueUSMMemcpy2D(queue, true, usm, 4, host, 3, 4, 1, BAD_LIST));
    EXPECT(49, urEnqueueUSMMemcpy2D(queue, true, usm, 4, host, 4, 4, 0, BAD_LIST));
    EXPECT(49, urEnqueueUSMMemcpy2D(queue, true, host, 4, usm, 129, 4, 2, BAD_LIST));
    EXPECT(49, urEnqueueUSMMemcpy2D(queue, true, usm + 125, 128, host, 4, 4, 2, BAD_LIST));
    WAIT_LISTS(urEnqueueUSMMemcpy2D(queue, true, usm, 128, host, 4, 4, 2, W));
    EXPECT(0, urEnqueueUSMMemcpy2D(queue, true, usm, 4, host, 4, 0, 1, ALONE));

    EXPECT(48, urEnqueueUSMPrefetch(queue, NULL, 0, 4, BAD_LIST));
    EXPECT(53, urEnqueueUSMPrefetch(queue, usm, 0, 4, BAD_LIST));
    EXPECT(49, urEnqueueUSMPrefetch(queue, usm, 0, 0, BAD_LIST));
    EXPECT(49, urEnqueueUSMPrefetch(queue, usm + 1, 256, 0, BAD_LIST));
    WAIT_LISTS(urEnqueueUSMPrefetch(queue, usm, 256, 0, W));
    EXPECT(48, urEnqueueUSMAdvise(queue, NULL, 0, 1 << 17, NULL));
    EXPECT(53, urEnqueueUSMAdvise(queue, usm, 0, 1 << 17, NULL));
    EXPECT(49, urEnqueueUSMAdvise(queue, usm, 0, 0, NULL));
    EXPECT(49, urEnqueueUSMAdvise(queue, usm + 1, 256, 0, NULL));
}

CASE(commands_on_pointers_check_their_sizes_first) {
    for (size_t at = 0; at < COUNT(usm_types); at++)
        check_usm_rules(new_usm(context, device, usm_types[at], 256), new_bytes(SIZE, 0));
}
