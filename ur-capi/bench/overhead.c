/* Usage: overhead OURS INTELS
 *
 * Opens both libraries in one process, each on its first OpenCL device, and times small operations
 * through them in batches that take turns. Intel's validation is off unless the environment asks. */

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <ur_api.h>

enum { BATCHES = 101, CALLS = 2000 };

struct side {
    void *library;
    ur_device_handle_t device;
    ur_context_handle_t context;
    ur_queue_handle_t queue;
    ur_mem_handle_t buffer;
    char name[256];
};

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "overhead: %s failed\n", what);
    exit(1);
}

#define FIND(side, name) __typeof__(&name) name##_ = dlsym((side)->library, #name)
#define CALL(name, ...) require(name##_(__VA_ARGS__) == UR_RESULT_SUCCESS, #name)
#define ONCE(side, name, ...) ({ FIND(side, name); CALL(name, __VA_ARGS__); })

static void open_side(struct side *side, const char *path) {
    ur_adapter_handle_t adapters[8];
    ur_platform_handle_t platform;
    ur_backend_t backend = UR_BACKEND_UNKNOWN;
    uint32_t count, at;
    require((side->library = dlopen(path, RTLD_NOW)), path);
    ONCE(side, urLoaderInit, 0, NULL);
    ONCE(side, urAdapterGet, 0, NULL, &count);
    ONCE(side, urAdapterGet, count, adapters, NULL);
    for (at = 0; at < count && backend != UR_BACKEND_OPENCL; at++)
        ONCE(side, urAdapterGetInfo, adapters[at], UR_ADAPTER_INFO_BACKEND, sizeof backend, &backend, NULL);
    require(backend == UR_BACKEND_OPENCL, "finding OpenCL");
    ONCE(side, urPlatformGet, adapters[at - 1], 1, &platform, NULL);
    ONCE(side, urDeviceGet, platform, UR_DEVICE_TYPE_ALL, 1, &side->device, NULL);
    ONCE(side, urDeviceGetInfo, side->device, UR_DEVICE_INFO_NAME, sizeof side->name, side->name, NULL);
    ONCE(side, urContextCreate, 1, &side->device, NULL, &side->context);
    ONCE(side, urQueueCreate, side->context, side->device, NULL, &side->queue);
    ONCE(side, urMemBufferCreate, side->context, UR_MEM_FLAG_READ_WRITE, 64 << 10, NULL, &side->buffer);
}

static void check_last(struct side *side) {
    uint32_t got = 0;
    ONCE(side, urEnqueueMemBufferRead, side->queue, side->buffer, true, 0, sizeof got, &got, 0, NULL, NULL);
    require(got == CALLS, "reading the last value back");
}

static void fill(struct side *side, bool each_waits) {
    FIND(side, urEnqueueMemBufferFill);
    FIND(side, urQueueFinish);
    for (uint32_t value = 1; value <= CALLS; value++) {
        CALL(urEnqueueMemBufferFill, side->queue, side->buffer, &value, 4, 0, 4, 0, NULL, NULL);
        if (each_waits) CALL(urQueueFinish, side->queue);
    }
    check_last(side);
}

static void fill_in_a_row(struct side *side) { fill(side, false); }

/* The first fill is too large for our library to do itself, so all of them go to the driver. */
static void fill_behind_work(struct side *side) {
    ONCE(side, urEnqueueMemBufferFill, side->queue, side->buffer, "", 1, 0, 64 << 10, 0, NULL, NULL);
    fill(side, false);
}

static void fill_and_finish(struct side *side) { fill(side, true); }

static void write_blocking(struct side *side) {
    FIND(side, urEnqueueMemBufferWrite);
    for (uint32_t values[4] = {1}; values[0] <= CALLS; values[0]++)
        CALL(urEnqueueMemBufferWrite, side->queue, side->buffer, true, 0, sizeof values, values, 0, NULL, NULL);
    check_last(side);
}

static void create_and_release(struct side *side) {
    FIND(side, urQueueCreate);
    FIND(side, urQueueRelease);
    for (int call = 0; call < CALLS; call++) {
        ur_queue_handle_t queue;
        CALL(urQueueCreate, side->context, side->device, NULL, &queue);
        CALL(urQueueRelease, queue);
    }
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void measure(const char *name, void (*batch)(struct side *), struct side sides[2]) {
    double times[2][BATCHES], ratios[BATCHES];
    batch(&sides[0]), batch(&sides[1]);
    for (int round = 0; round < BATCHES; round++) {
        for (int turn = 0; turn < 2; turn++) {
            int side = (round + turn) % 2;
            double start = microseconds();
            batch(&sides[side]);
            times[side][round] = (microseconds() - start) / CALLS;
        }
        ratios[round] = times[0][round] / times[1][round];
    }
    for (int side = 0; side < 2; side++) qsort(times[side], BATCHES, sizeof(double), ascending);
    qsort(ratios, BATCHES, sizeof(double), ascending);
    printf("%-30s %9.3f %9.3f %7.2f   %.2f to %.2f\n", name, times[0][BATCHES / 2], times[1][BATCHES / 2],
           ratios[BATCHES / 2], ratios[BATCHES / 4], ratios[3 * BATCHES / 4]);
}

int main(int count, char **words) {
    struct side sides[2];
    require(count == 3, "finding the two libraries' paths among the arguments");
    for (int side = 0; side < 2; side++) open_side(&sides[side], words[1 + side]);
    require(sides[0].library != sides[1].library, "opening two libraries");
    require(!strcmp(sides[0].name, sides[1].name), "finding the same device in both");
    printf("%s: medians of %d batches of %d, in microseconds a call\n", sides[0].name, BATCHES, CALLS);
    printf("%-30s %9s %9s %7s   %s\n", "", "ours", "Intel's", "ratio", "its quartiles");
    measure("4-byte fill, in a row", fill_in_a_row, sides);
    measure("4-byte fill, behind other work", fill_behind_work, sides);
    measure("4-byte fill and finish", fill_and_finish, sides);
    measure("blocking 16-byte write", write_blocking, sides);
    measure("queue creation and release", create_and_release, sides);
    return 0;
}
