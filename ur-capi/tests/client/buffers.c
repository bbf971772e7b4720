/* What the commands on buffers do. */

#include "check.h"

struct side {
    size_t size;
    ur_rect_offset_t origin;
    size_t row, slice;
};

/* oneAPI's own conformance cases. */
static const struct rect {
    struct side from, to;
    ur_rect_region_t region;
} rects[] = {
    {{256, {0, 0, 0}, 16, 256}, {256, {0, 0, 0}, 16, 256}, {16, 16, 1}},
    {{16, {2, 2, 0}, 4, 16}, {32, {4, 2, 0}, 8, 32}, {2, 2, 1}},
    {{256, {0, 0, 0}, 4, 16}, {512, {4, 0, 0}, 8, 32}, {4, 4, 1}},
    {{256, {0, 0, 0}, 1, 256}, {512, {1, 0, 0}, 2, 512}, {1, 256, 1}},
    {{256, {0, 0, 0}, 256, 256}, {512, {0, 1, 0}, 256, 512}, {256, 1, 1}},
    {{512, {0, 0, 0}, 8, 64}, {512, {0, 0, 0}, 8, 64}, {8, 8, 8}},
    {{512, {1, 2, 3}, 8, 64}, {512, {4, 1, 3}, 8, 64}, {4, 3, 2}},
    {{256, {1, 2, 0}, 8, 256}, {1024, {4, 1, 3}, 8, 256}, {4, 16, 1}},
    {{512, {7, 3, 3}, 8, 128}, {16, {1, 3, 0}, 2, 16}, {1, 4, 1}},
};

static size_t place(struct side side, size_t x, size_t y, size_t z) {
    return (side.origin.z + z) * side.slice + (side.origin.y + y) * side.row + side.origin.x + x;
}

CASE(rects_are_copied_read_and_written_as_by_a_loop) {
    for (const struct rect *rect = rects; rect < rects + COUNT(rects); rect++) {
        uint8_t source[1024], wanted[1024] = {0}, read[1024] = {0};
        for (size_t at = 0; at < sizeof source; at++) source[at] = at;
        for (size_t z = 0; z < rect->region.depth; z++)
            for (size_t y = 0; y < rect->region.height; y++)
                for (size_t x = 0; x < rect->region.width; x++)
                    wanted[place(rect->to, x, y, z)] = source[place(rect->from, x, y, z)];
        ur_mem_handle_t from = new_buffer(context, 0, rect->from.size, NULL);
        ur_mem_handle_t to = new_buffer(context, 0, rect->to.size, NULL);
        OK(urEnqueueMemBufferWrite(queue, from, true, 0, rect->from.size, source, ALONE));

        OK(urEnqueueMemBufferFill(queue, to, "", 1, 0, rect->to.size, ALONE));
        OK(urEnqueueMemBufferCopyRect(queue, from, to, rect->from.origin, rect->to.origin, rect->region,
                                      rect->from.row, rect->from.slice, rect->to.row, rect->to.slice, ALONE));
        CHECK(holds(queue, to, wanted, rect->to.size));

        OK(urEnqueueMemBufferFill(queue, to, "", 1, 0, rect->to.size, ALONE));
        OK(urEnqueueMemBufferWriteRect(queue, to, false, rect->to.origin, rect->from.origin, rect->region,
                                       rect->to.row, rect->to.slice, rect->from.row, rect->from.slice, source, ALONE));
        OK(urEnqueueMemBufferReadRect(queue, from, false, rect->from.origin, rect->to.origin, rect->region,
                                      rect->from.row, rect->from.slice, rect->to.row, rect->to.slice, read, ALONE));
        CHECK(holds(queue, to, wanted, rect->to.size));
        CHECK(!memcmp(read, wanted, sizeof read));
    }
}

CASE(a_fill_keeps_to_its_range_with_a_pattern_of_any_power_of_two) {
    for (size_t length = 1; length <= SIZE / 4; length *= 2) {
        uint8_t *wanted = new_bytes(SIZE, length), *pattern = new_bytes(length, 7);
        OK(urEnqueueMemBufferWrite(queue, buffer, true, 0, SIZE, wanted, ALONE));
        OK(urEnqueueMemBufferFill(queue, buffer, pattern, length, length, 2 * length, ALONE));
        for (size_t at = length; at < 3 * length; at++) wanted[at] = pattern[at % length];
        memset(pattern, 0, length);
        CHECK(holds(queue, buffer, wanted, SIZE));
    }
}

CASE(transfers_that_do_not_block_follow_their_wait_lists) {
    const size_t size = (9 << 20) + 3;
    uint8_t *bytes = new_bytes(size, 1), *got = new_bytes(size, 2);
    ur_mem_handle_t first = new_buffer(context, UR_MEM_FLAG_READ_ONLY, size, NULL);
    ur_mem_handle_t second = new_buffer(context, UR_MEM_FLAG_WRITE_ONLY, size, NULL);
    ur_queue_handle_t other = new_queue(context, device, UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    ur_event_handle_t *written = new_event(), *copied = new_event(), *read = new_event();
    delay(queue);
    OK(urEnqueueMemBufferWrite(queue, first, false, 0, size, bytes, 0, NULL, written));
    OK(urEnqueueMemBufferCopy(other, first, second, 0, 0, size, 1, written, copied));
    OK(urEnqueueMemBufferRead(other, second, false, 0, size, got, 1, copied, read));
    OK(urEventWait(1, read));
    CHECK(!memcmp(got, bytes, size));
    CHECK(is_complete(*written) && is_complete(*copied) && is_complete(*read));
}

CASE(several_maps_are_live_at_once) {
    const ur_mem_flags_t kinds[] = {0, UR_MEM_FLAG_ALLOC_HOST_POINTER};
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        ur_mem_handle_t memory = new_buffer(context, kinds[kind], SIZE, NULL);
        uint8_t *wanted = new_bytes(SIZE, 3), *read, *again, *update, *replace;
        ur_event_handle_t *mapped = new_event();
        delay(queue);
        OK(urEnqueueMemBufferWrite(queue, memory, false, 0, SIZE, wanted, ALONE));
        OK(urEnqueueMemBufferMap(queue, memory, false, UR_MAP_FLAG_READ, 1, 100, ALONE, (void **)&read));
        OK(urEnqueueMemBufferMap(queue, memory, false, UR_MAP_FLAG_READ, 1, 50, ALONE, (void **)&again));
        OK(urEnqueueMemBufferMap(queue, memory, false, 0, 101, 100, ALONE, (void **)&update));
        OK(urEnqueueMemBufferMap(queue, memory, false, UR_MAP_FLAG_WRITE_INVALIDATE_REGION, 300, 9, 0, NULL, mapped, (void **)&replace));
        OK(urEventWait(1, mapped));
        CHECK(!memcmp(read, wanted + 1, 100) && !memcmp(again, wanted + 1, 50));
        CHECK(!memcmp(update, wanted + 101, 100));
        update[5] = wanted[106] = ~update[5];
        memset(replace, 9, 9), memset(wanted + 300, 9, 9);
        uint8_t *pointers[] = {update, read, replace, again};
        for (size_t at = 0; at < COUNT(pointers); at++) OK(urEnqueueMemUnmap(queue, memory, pointers[at], ALONE));
        CHECK(holds(queue, memory, wanted, SIZE));
    }
}

CASE(a_buffer_copies_the_host_pointer_when_it_is_made) {
    uint8_t *host = new_bytes(SIZE, 4);
    ur_mem_handle_t memory = new_buffer(context, UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, SIZE, host);
    memset(host, 0, SIZE);
    CHECK(holds(queue, memory, new_bytes(SIZE, 4), SIZE));
}

STRICT_CASE(a_buffer_that_uses_the_host_pointer_is_stored_there) {
    for (size_t skew = 0; skew < 2; skew++) {
        uint8_t *host = new_bytes(SIZE + 1, 5) + skew, *wanted = new_bytes(SIZE + 1, 5) + skew, *mapped;
        ur_buffer_properties_t properties = {UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, NULL, host};
        ur_mem_handle_t memory;
        OK(urMemBufferCreate(context, UR_MEM_FLAG_USE_HOST_POINTER, SIZE, &properties, &memory));
        host[0] = wanted[0] = 77;
        OK(urEnqueueMemBufferFill(queue, memory, "a", 1, 10, 10, ALONE));
        memset(wanted + 10, 'a', 10);
        OK(urEnqueueMemBufferMap(queue, memory, true, 0, 8, 100, ALONE, (void **)&mapped));
        CHECK(mapped == host + 8 && !memcmp(mapped, wanted + 8, 100));
        mapped[0] = wanted[8] = 78;
        OK(urEnqueueMemUnmap(queue, memory, mapped, ALONE));
        delay(queue);
        OK(urEnqueueMemBufferFill(queue, memory, "b", 1, 200, 10, ALONE));
        memset(wanted + 200, 'b', 10);
        OK(urMemRelease(memory));
        CHECK(!memcmp(host, wanted, SIZE));
    }
}

CASE(a_sub_buffer_is_a_window_on_its_parent) {
    const size_t origin = alignment();
    uint8_t *wanted = new_bytes(SIZE, 6), *mapped;
    ur_mem_handle_t part = new_part(buffer, 0, origin, 100);
    CHECK(ASK(size_t, urMemGetInfo, part, UR_MEM_INFO_SIZE) == 100);
    OK(urEnqueueMemBufferWrite(queue, buffer, true, 0, SIZE, wanted, ALONE));
    CHECK(holds(queue, part, wanted + origin, 100));
    OK(urEnqueueMemBufferFill(queue, part, "ab", 2, 96, 4, ALONE));
    memcpy(wanted + origin + 96, "abab", 4);
    OK(urEnqueueMemBufferMap(queue, part, true, UR_MAP_FLAG_WRITE, 3, 1, ALONE, (void **)&mapped));
    *mapped = wanted[origin + 3] = ~*mapped;
    OK(urEnqueueMemUnmap(queue, part, mapped, ALONE));
    CHECK(holds(queue, buffer, wanted, SIZE));
}
