// A mock of NVIDIA's driver, with one GPU whose memory is the host's. It carries out small fills and
// copies at once, and runs no kernel. `mock.rs` sets and reads the variables whose names begin with
// `mock_`. The rules for captures are those that driver 580 shows.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NOT_READY = 600, LAUNCH_OUT_OF_RESOURCES = 701, CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901 };
enum { MODE_GLOBAL = 0, LARGEST_REAL_FILL = 1 << 24 };

int mock_architecture = 90;
// How long each fill keeps the GPU busy.
int mock_fill_milliseconds;
// The code that the next queries and waits fail with, and how many of them do.
int mock_query_error, mock_failing_queries;
// The number of launches after which one is refused. None is if this is negative.
int mock_launches_until_refusal = -1;
// Counts of queries, of waits, and of the waits that had to spin.
_Atomic int mock_queries, mock_waits, mock_spinning_waits;
// The first bytes of the last module that was loaded.
char mock_image[64];

static _Atomic int64_t busy_until;
static void *captured_stream;
static int capture_mode, is_capture_invalid;
static _Thread_local int thread_mode;
static _Thread_local void *current_context;

static int64_t milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int mock_is_busy(void) { return milliseconds() < busy_until; }

static int invalidate_capture(void) {
    is_capture_invalid = 1;
    return CAPTURE_UNSUPPORTED;
}

// The result of a call that a capture in global mode forbids.
static int unless_capturing(void) {
    return captured_stream && capture_mode == MODE_GLOBAL && thread_mode == MODE_GLOBAL ? invalidate_capture() : 0;
}

static int query(void *object) {
    mock_queries++;
    if (captured_stream && object == captured_stream) return invalidate_capture();
    if (mock_failing_queries > 0) return mock_failing_queries--, mock_query_error;
    return unless_capturing() ?: mock_is_busy() ? NOT_READY : 0;
}

static int spin(void *object) {
    mock_waits++;
    mock_spinning_waits += mock_is_busy();
    int result;
    while ((result = query(object)) == NOT_READY) {}
    return result;
}

static int fill(char *target, const void *pattern, size_t width, size_t count) {
    busy_until = milliseconds() + mock_fill_milliseconds;
    for (size_t index = 0; count <= LARGEST_REAL_FILL && index < count; index++) memcpy(target + index * width, pattern, width);
    return 0;
}

static int create(void **object) { return *object = malloc(1), 0; }
static int allocate(void **start, size_t size) { return unless_capturing() ?: (*start = aligned_alloc(4096, size + -size % 4096), 0); }
static int release(void *start) { return unless_capturing() ?: (free(start), 0); }
static int copy(void *target, void *source, size_t size) { return memcpy(target, source, size), 0; }

int cuDeviceGetAttribute(int *value, int attribute) {
    enum { INTEGRATED = 18, MAJOR = 75, MINOR = 76 };
    *value = attribute == MAJOR ? mock_architecture / 10 : attribute == MINOR ? mock_architecture % 10 : attribute == INTEGRATED ? 0 : 1024;
    return 0;
}

int cuLaunchKernel(void) {
    if (mock_launches_until_refusal >= 0 && mock_launches_until_refusal-- == 0) return LAUNCH_OUT_OF_RESOURCES;
    return fill(NULL, NULL, 0, 0);
}

int cuModuleLoadData(void **module, const char *image) {
    strncpy(mock_image, image, sizeof mock_image - 1);
    return create(module);
}

int cuStreamBeginCapture_v2(void *stream, int mode) {
    captured_stream = stream, capture_mode = mode, is_capture_invalid = 0;
    return 0;
}

int cuStreamEndCapture(void *stream, void **graph) {
    captured_stream = NULL;
    return is_capture_invalid ? CAPTURE_INVALIDATED : create(graph);
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
    int earlier = thread_mode;
    thread_mode = *mode, *mode = earlier;
    return 0;
}

int cuCtxGetCurrent(void **context) { return *context = current_context, 0; }
int cuCtxPopCurrent_v2(void **context) { return current_context = NULL, 0; }
int cuCtxPushCurrent_v2(void *context) { return current_context = context, 0; }
int cuCtxSetCurrent(void *context) { return current_context = context, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "mock"), 0; }
int cuDevicePrimaryCtxRetain(void **context) { return *context = &mock_architecture, 0; }
int cuDeviceTotalMem_v2(size_t *bytes) { return *bytes = (size_t)16 << 30, 0; }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuEventCreate(void **event) { return create(event); }
int cuEventQuery(void *event) { return query(event); }
int cuEventSynchronize(void *event) { return spin(event); }
int cuMemAlloc_v2(void **start, size_t size) { return allocate(start, size); }
int cuMemFreeHost(void *start) { return release(start); }
int cuMemFree_v2(void *start) { return release(start); }
int cuMemHostAlloc(void **start, size_t size) { return allocate(start, size); }
int cuMemHostGetDevicePointer_v2(void **address, void *start) { return *address = start, 0; }
int cuMemcpyDtoDAsync_v2(void *target, void *source, size_t size) { return copy(target, source, size); }
int cuMemcpyDtoHAsync_v2(void *target, void *source, size_t size) { return copy(target, source, size); }
int cuMemcpyHtoDAsync_v2(void *target, void *source, size_t size) { return copy(target, source, size); }
int cuMemsetD16Async(char *target, uint16_t value, size_t count) { return fill(target, &value, 2, count); }
int cuMemsetD32Async(char *target, uint32_t value, size_t count) { return fill(target, &value, 4, count); }
int cuMemsetD8Async(char *target, uint8_t value, size_t count) { return fill(target, &value, 1, count); }
int cuModuleLoadDataEx(void **module, const char *image) { return cuModuleLoadData(module, image); }
int cuStreamCreate(void **stream) { return create(stream); }
int cuStreamIsCapturing(void *stream, int *status) { return *status = captured_stream && stream == captured_stream, 0; }
int cuStreamQuery(void *stream) { return query(stream); }
int cuStreamSynchronize(void *stream) { return spin(stream); }

#define FORBIDDEN_IN_CAPTURE(name) int name(void) { return unless_capturing(); }
FORBIDDEN_IN_CAPTURE(cuGraphExecDestroy) FORBIDDEN_IN_CAPTURE(cuGraphInstantiateWithFlags) FORBIDDEN_IN_CAPTURE(cuModuleUnload)

#define SUCCEEDS(name) int name(void) { return 0; }
SUCCEEDS(cuDeviceGetUuid_v2) SUCCEEDS(cuDevicePrimaryCtxGetState) SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuEventRecord) SUCCEEDS(cuFuncGetAttribute) SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuGetErrorString) SUCCEEDS(cuGraphDestroy) SUCCEEDS(cuGraphLaunch) SUCCEEDS(cuInit) SUCCEEDS(cuLinkAddData_v2)
SUCCEEDS(cuLinkAddFile_v2) SUCCEEDS(cuLinkComplete) SUCCEEDS(cuLinkCreate_v2) SUCCEEDS(cuLinkDestroy)
SUCCEEDS(cuMemGetAddressRange_v2) SUCCEEDS(cuMemcpy3DAsync_v2) SUCCEEDS(cuMemcpyPeerAsync) SUCCEEDS(cuMemsetD2D32Async)
SUCCEEDS(cuModuleGetFunction) SUCCEEDS(cuOccupancyMaxPotentialBlockSize) SUCCEEDS(cuStreamDestroy_v2) SUCCEEDS(cuStreamWaitEvent)
