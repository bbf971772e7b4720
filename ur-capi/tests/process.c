/* What lasts for a whole process: layers, the loader's device flags, and callbacks at its exit.
 * Usage: process leak|clean LAYER | stale | flags | exit
 * scripts/test-capi checks what it prints. LAYER may be empty. */

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ur_api.h>

#define REQUIRE(condition)                                                                         \
    if (!(condition)) fprintf(stderr, "not so: %s\n", #condition), exit(1)
#define OK(call) REQUIRE((call) == UR_RESULT_SUCCESS)

static ur_adapter_handle_t adapter;
static ur_context_handle_t context;
static ur_queue_handle_t queue;
static ur_mem_handle_t buffer;

static void start(const char *layer) {
    ur_loader_config_handle_t config;
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    OK(urLoaderConfigCreate(&config));
    if (*layer) OK(urLoaderConfigEnableLayer(config, layer));
    OK(urLoaderInit(0, config));
    OK(urLoaderConfigRelease(config));
    OK(urAdapterGet(1, &adapter, NULL));
    OK(urPlatformGet(adapter, 1, &platform, NULL));
    OK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
    OK(urContextCreate(1, &device, NULL, &context));
    OK(urQueueCreate(context, device, NULL, &queue));
    OK(urMemBufferCreate(context, 0, 1 << 20, NULL, &buffer));
}

static void end(void) {
    OK(urQueueRelease(queue));
    OK(urContextRelease(context));
    OK(urAdapterRelease(adapter));
    OK(urLoaderTearDown());
}

static uint32_t adapters_for(ur_device_init_flags_t flags) {
    uint32_t count;
    OK(urLoaderInit(flags, NULL));
    OK(urAdapterGet(0, NULL, &count));
    OK(urLoaderTearDown());
    return count;
}

static void print_slowly(ur_event_handle_t event, ur_execution_info_t status, void *text) {
    usleep(10000);
    puts(text);
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "flags")) {
        REQUIRE(adapters_for(UR_DEVICE_INIT_FLAG_GPU) == 0);
        REQUIRE(adapters_for(UR_DEVICE_INIT_FLAG_CPU) == 1);
        REQUIRE(adapters_for(0) == 1);
    } else if (!strcmp(mode, "stale")) {
        const char *message;
        int32_t code;
        start("UR_LAYER_LIFETIME_VALIDATION");
        OK(urMemRelease(buffer));
        REQUIRE(urMemRetain(buffer) == UR_RESULT_ERROR_INVALID_MEM_OBJECT);
        OK(urAdapterGetLastError(adapter, &message, &code));
        puts(message);
        end();
    } else if (!strcmp(mode, "exit")) {
        start("");
        for (int round = 0; round < 3; round++) {
            ur_event_handle_t event;
            OK(urEnqueueMemBufferFill(queue, buffer, "x", 1, 0, 1 << 20, 0, NULL, &event));
            OK(urEventSetCallback(event, UR_EXECUTION_INFO_COMPLETE, print_slowly, "called"));
            OK(urEventRelease(event));
        }
        OK(urQueueFinish(queue));
    } else {
        REQUIRE(count == 3);
        start(words[2]);
        if (!strcmp(mode, "leak")) OK(urMemRetain(buffer));
        OK(urMemRelease(buffer));
        end();
    }
    return 0;
}
