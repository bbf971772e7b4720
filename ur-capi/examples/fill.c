/* Fills a buffer on the best device, and reads it back. It is C and C++ alike. */

#include <stdbool.h>
#include <stdio.h>

#include <ur_api.h>

#define TRY(call)                                                                                  \
    if (call) return fail(adapter, #call)

static int fail(ur_adapter_handle_t adapter, const char *call) {
    int32_t native_code;
    urAdapterGetLastError(adapter, &call, &native_code);
    fprintf(stderr, "%s\n", call);
    return 1;
}

int main(void) {
    ur_adapter_handle_t adapter = NULL;
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    ur_context_handle_t context;
    ur_queue_handle_t queue;
    ur_mem_handle_t buffer;
    uint32_t answer = 42, numbers[256];

    TRY(urLoaderInit(0, NULL));
    TRY(urAdapterGet(1, &adapter, NULL));
    TRY(urPlatformGet(adapter, 1, &platform, NULL));
    TRY(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
    TRY(urContextCreate(1, &device, NULL, &context));
    TRY(urQueueCreate(context, device, NULL, &queue));
    TRY(urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE, sizeof numbers, NULL, &buffer));
    TRY(urEnqueueMemBufferFill(queue, buffer, &answer, sizeof answer, 0, sizeof numbers, 0, NULL, NULL));
    TRY(urEnqueueMemBufferRead(queue, buffer, true, 0, sizeof numbers, numbers, 0, NULL, NULL));
    printf("%u\n", numbers[255]);

    TRY(urMemRelease(buffer));
    TRY(urQueueRelease(queue));
    TRY(urContextRelease(context));
    TRY(urAdapterRelease(adapter));
    return urLoaderTearDown();
}
