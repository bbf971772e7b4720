/* Usage: client                 every case on every device
 *        client CASE...         these
 *        client --list          the cases that any library can be given
 *        client --describe      the answers of the first device's queries
 * It prints a line for each wrong result and each skip, and exits with 1 if there was a wrong one. */

#include <setjmp.h>
#include <stdatomic.h>

#include "check.h"

ur_adapter_handle_t adapter;
ur_platform_handle_t platform;
ur_backend_t backend;
ur_device_handle_t device, devices[64];
ur_context_handle_t context;
ur_queue_handle_t queue;
ur_mem_handle_t buffer;
uint32_t device_count;

static struct test {
    const char *name;
    void (*body)(void);
    bool strict;
} tests[256];
static size_t test_count;

static struct {
    ur_result_t (*release)(void *);
    void *object;
} leftovers[4096];
static size_t leftover_count;

static const char *current = "start";
static atomic_int failures, checks;
static _Thread_local jmp_buf *way_out;

void add_case(const char *name, void (*body)(void), bool strict) {
    tests[test_count++] = (struct test){name, body, strict};
}

bool expect(int wanted, ur_result_t got, const char *call) {
    checks++;
    if ((int)got == wanted) return true;
    printf("%s: %s gave %d, not %d\n", current, call, got, wanted);
    failures++;
    return false;
}

bool check(bool holds, const char *condition) {
    checks++;
    if (holds) return true;
    printf("%s: %s is false\n", current, condition);
    failures++;
    return false;
}

void require(ur_result_t got, const char *call) {
    if (expect(UR_RESULT_SUCCESS, got, call)) return;
    const char *message = "";
    int32_t native;
    if (adapter) urAdapterGetLastError(adapter, &message, &native);
    fprintf(stderr, "    %s\n", message);
    if (!way_out) exit(1);
    longjmp(*way_out, 1);
}

void skip(const char *reason) {
    printf("%s: skipped on backend %d, as %s\n", current, backend, reason);
    longjmp(*way_out, 1);
}

void at_end(ur_result_t (*release)(void *), void *object) {
    if (leftover_count == COUNT(leftovers)) abort();
    leftovers[leftover_count].release = release;
    leftovers[leftover_count++].object = object;
}

static void run(const struct test *test) {
    jmp_buf here;
    current = test->name;
    way_out = &here;
    if (!setjmp(here)) {
        context = new_context(1, &device);
        queue = new_queue(context, device, 0);
        buffer = new_buffer(context, 0, SIZE, NULL);
        test->body();
    }
    way_out = NULL;
    // A case that has ended early may have left commands on its host memory.
    for (size_t at = 0; at < leftover_count; at++)
        if ((void *)leftovers[at].release == (void *)urQueueRelease) urQueueFinish(leftovers[at].object);
    while (leftover_count--) EXPECT(0, leftovers[leftover_count].release(leftovers[leftover_count].object));
    leftover_count = 0;
}

static void before_the_loader_starts(void) {
    ur_loader_config_handle_t config;
    uint32_t count;
    EXPECT(37, urAdapterGet(0, NULL, &count));
    OK(urLoaderConfigCreate(&config));
    EXPECT(0, urLoaderInit(0, config));
    EXPECT(0, urLoaderConfigRelease(config));
}

static void find_devices(void) {
    ur_adapter_handle_t adapters[8];
    ur_platform_handle_t platforms[16];
    uint32_t adapter_count, platform_count, count;
    OK(urAdapterGet(0, NULL, &adapter_count));
    if (adapter_count) OK(urAdapterGet(adapter_count, adapters, NULL));
    for (uint32_t a = 0; a < adapter_count; a++) {
        OK(urPlatformGet(adapters[a], 0, NULL, &platform_count));
        if (platform_count) OK(urPlatformGet(adapters[a], platform_count, platforms, NULL));
        for (uint32_t p = 0; p < platform_count; p++) {
            OK(urDeviceGet(platforms[p], UR_DEVICE_TYPE_ALL, 0, NULL, &count));
            OK(urDeviceGet(platforms[p], UR_DEVICE_TYPE_ALL, count, devices + device_count, NULL));
            device_count += count;
        }
    }
}

static void use(ur_device_handle_t chosen) {
    char name[256];
    device = chosen;
    platform = ASK(ur_platform_handle_t, urDeviceGetInfo, device, UR_DEVICE_INFO_PLATFORM);
    adapter = ASK(ur_adapter_handle_t, urPlatformGetInfo, platform, UR_PLATFORM_INFO_ADAPTER);
    backend = ASK(ur_backend_t, urAdapterGetInfo, adapter, UR_ADAPTER_INFO_BACKEND);
    OK(urDeviceGetInfo(device, UR_DEVICE_INFO_NAME, sizeof name, name, NULL));
    fprintf(stderr, "on %s, of backend %d\n", name, backend);
}

int main(int count, char **words) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *first = count > 1 ? words[1] : "";
    if (!strcmp(first, "--list")) {
        for (size_t at = 0; at < test_count; at++)
            if (!tests[at].strict) puts(tests[at].name);
        return 0;
    }
    if (count > 1) OK(urLoaderInit(0, NULL));
    else before_the_loader_starts();
    find_devices();
    if (!CHECK(device_count > 0)) return 1;
    if (!strcmp(first, "--describe")) {
        use(devices[0]);
        describe();
        return 0;
    }

    int runs = 0;
    for (uint32_t d = 0; d < device_count; d++) {
        use(devices[d]);
        for (size_t at = 0; at < test_count; at++) {
            bool chosen = count == 1;
            for (int word = 1; word < count; word++) chosen |= !strcmp(words[word], tests[at].name);
            if (chosen) run(&tests[at]), runs++;
        }
    }
    current = "end";
    CHECK(runs > 0);
    EXPECT(0, urLoaderTearDown());
    if (count == 1) {
        EXPECT(37, urDeviceRetain(device));
        EXPECT(37, urLoaderTearDown());
    }
    fprintf(stderr, "%d runs of cases, %d checks, %d wrong\n", runs, checks, failures);
    return failures > 0;
}
