/* Loads the library, leaves work in flight, and unloads it, many times over. Usage: unload LIBRARY */

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include <ur_api.h>

enum { ROUNDS = 20, BYTES = 32 << 20 };

#define REQUIRE(condition)                                                                         \
    if (!(condition)) fprintf(stderr, "round %u: not so: %s\n", round, #condition), exit(1)

#define CALL(name, ...) REQUIRE(!((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__))

static void use(void *library, uint32_t round) {
    ur_adapter_handle_t adapter;
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    ur_context_handle_t context;
    ur_queue_handle_t queue;
    ur_mem_handle_t buffer;
    uint32_t last;

    CALL(urLoaderInit, 0, NULL);
    CALL(urAdapterGet, 1, &adapter, NULL);
    CALL(urPlatformGet, adapter, 1, &platform, NULL);
    CALL(urDeviceGet, platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL);
    CALL(urContextCreate, 1, &device, NULL, &context);
    CALL(urQueueCreate, context, device, NULL, &queue);
    CALL(urMemBufferCreate, context, UR_MEM_FLAG_READ_WRITE, BYTES, NULL, &buffer);
    CALL(urEnqueueMemBufferFill, queue, buffer, &round, sizeof round, 0, BYTES, 0, NULL, NULL);
    CALL(urEnqueueMemBufferRead, queue, buffer, true, BYTES - sizeof last, sizeof last, &last, 0, NULL, NULL);
    REQUIRE(last == round);
    CALL(urEnqueueMemBufferCopy, queue, buffer, buffer, 0, BYTES / 2, BYTES / 2, 0, NULL, NULL);

    /* Releasing the context would wait for the copy, so every fourth round leaves it all. */
    if (round % 4 == 1) return;
    CALL(urMemRelease, buffer);
    CALL(urQueueRelease, queue);
    CALL(urContextRelease, context);
    CALL(urAdapterRelease, adapter);
    CALL(urLoaderTearDown);
}

int main(int count, char **arguments) {
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        void *library = count == 2 ? dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL) : NULL;
        REQUIRE(library);
        use(library, round);
        REQUIRE(!dlclose(library));
    }
    return 0;
}
