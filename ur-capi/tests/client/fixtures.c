/* The objects, memory and kernels that cases use. Each is released when its case ends. */

#include <dlfcn.h>

#include "check.h"

const ur_usm_type_t usm_types[3] = {UR_USM_TYPE_HOST, UR_USM_TYPE_DEVICE, UR_USM_TYPE_SHARED};

ur_context_handle_t new_context(uint32_t count, const ur_device_handle_t *members) {
    ur_context_handle_t made;
    OK(urContextCreate(count, members, NULL, &made));
    AT_END(urContextRelease, made);
    return made;
}

ur_queue_handle_t new_queue(ur_context_handle_t owner, ur_device_handle_t on, ur_queue_flags_t flags) {
    ur_queue_properties_t properties = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL, flags};
    ur_queue_handle_t made;
    OK(urQueueCreate(owner, on, &properties, &made));
    AT_END(urQueueRelease, made);
    return made;
}

ur_mem_handle_t new_buffer(ur_context_handle_t owner, ur_mem_flags_t flags, size_t size, void *host) {
    ur_buffer_properties_t properties = {UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, NULL, host};
    ur_mem_handle_t made;
    OK(urMemBufferCreate(owner, flags, size, host ? &properties : NULL, &made));
    AT_END(urMemRelease, made);
    return made;
}

ur_mem_handle_t new_part(ur_mem_handle_t parent, ur_mem_flags_t flags, size_t origin, size_t size) {
    ur_buffer_region_t region = {UR_STRUCTURE_TYPE_BUFFER_REGION, NULL, origin, size};
    ur_mem_handle_t made;
    OK(urMemBufferPartition(parent, flags, UR_BUFFER_CREATE_TYPE_REGION, &region, &made));
    AT_END(urMemRelease, made);
    return made;
}

static ur_result_t free_bytes(void *bytes) {
    free(bytes);
    return UR_RESULT_SUCCESS;
}

uint8_t *new_bytes(size_t size, unsigned seed) {
    uint8_t *bytes = malloc(size);
    for (size_t at = 0; at < size; at++) bytes[at] = (seed = seed * 1664525 + 1013904223) >> 24;
    at_end(free_bytes, bytes);
    return bytes;
}

struct allocation {
    ur_context_handle_t owner;
    void *start;
};

static ur_result_t free_usm(struct allocation *allocation) { return urUSMFree(allocation->owner, allocation->start); }

uint8_t *new_usm(ur_context_handle_t owner, ur_device_handle_t on, ur_usm_type_t type, size_t size) {
    struct allocation *allocation = (void *)new_bytes(sizeof *allocation, 0);
    allocation->owner = owner;
    if (type == UR_USM_TYPE_HOST) OK(urUSMHostAlloc(owner, NULL, NULL, size, &allocation->start));
    if (type == UR_USM_TYPE_DEVICE) OK(urUSMDeviceAlloc(owner, on, NULL, NULL, size, &allocation->start));
    if (type == UR_USM_TYPE_SHARED) OK(urUSMSharedAlloc(owner, on, NULL, NULL, size, &allocation->start));
    AT_END(free_usm, allocation);
    return allocation->start;
}

static ur_result_t release_event(ur_event_handle_t *place) {
    return *place ? urEventRelease(*place) : UR_RESULT_SUCCESS;
}

ur_event_handle_t *new_event(void) {
    ur_event_handle_t *place = (void *)new_bytes(sizeof *place, 0);
    *place = NULL;
    AT_END(release_event, place);
    return place;
}

bool holds(ur_queue_handle_t through, ur_mem_handle_t memory, const void *wanted, size_t size) {
    uint8_t *got = new_bytes(size, 99);
    OK(urEnqueueMemBufferRead(through, memory, true, 0, size, got, ALONE));
    return !memcmp(got, wanted, size);
}

bool usm_holds(ur_queue_handle_t through, const void *memory, const void *wanted, size_t size) {
    uint8_t *got = new_bytes(size, 99);
    OK(urEnqueueUSMMemcpy(through, true, got, memory, size, ALONE));
    return !memcmp(got, wanted, size);
}

bool is_complete(ur_event_handle_t event) {
    return ASK(ur_event_status_t, urEventGetInfo, event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS) ==
           UR_EVENT_STATUS_COMPLETE;
}

size_t alignment(void) {
    return ASK(uint32_t, urDeviceGetInfo, device, UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN) / 8;
}

void delay(ur_queue_handle_t on) {
    const size_t size = 8 << 20;
    ur_mem_handle_t scratch;
    OK(urMemBufferCreate(ASK(ur_context_handle_t, urQueueGetInfo, on, UR_QUEUE_INFO_CONTEXT), 0, size,
                         NULL, &scratch));
    for (uint32_t round = 1; round <= 8; round++)
        OK(urEnqueueMemBufferFill(on, scratch, &round, sizeof round, 0, size, ALONE));
    OK(urMemRelease(scratch));
}

void *driver_function(const char *library, const char *name) {
    void *opened = dlopen(library, RTLD_NOW), *found = opened ? dlsym(opened, name) : NULL;
    require(found ? UR_RESULT_SUCCESS : UR_RESULT_ERROR_UNKNOWN, name);
    return found;
}

/* The conformance suite's kernels, which the assembler finds in ur-tests/src/kernels. */
#define EMBED(name, file)                                                                          \
    extern const uint8_t name[], name##_end[];                                                     \
    __asm__(".pushsection .rodata\n.balign 16\n" #name ": .incbin \"" file "\"\n" #name            \
            "_end: .byte 0\n.popsection")

EMBED(kernels_spv, "kernels.spv");
EMBED(kernels_ptx, "kernels.ptx");
EMBED(kernels_cl, "kernels.cl");
EMBED(kernels_c, "kernels.c");
EMBED(add_spv, "add.spv");
EMBED(follow_spv, "follow.spv");
EMBED(locate_spv, "locate.spv");
EMBED(turn_spv, "turn.spv");

bool intermediate_code(const char *name, const uint8_t **code, size_t *length) {
#define GIVE(name) (*code = name, *length = name##_end - name, true)
    char version[256] = "";
    urDeviceGetInfo(device, UR_DEVICE_INFO_IL_VERSION, sizeof version, version, NULL);
    if (backend == UR_BACKEND_CUDA) return GIVE(kernels_ptx);
    if (backend != UR_BACKEND_UNKNOWN) return GIVE(kernels_spv) && strstr(version, "SPIR-V");
    if (!strcmp(name, "follow")) return GIVE(follow_spv);
    if (!strcmp(name, "locate")) return GIVE(locate_spv);
    return !strcmp(name, "turn") ? GIVE(turn_spv) : GIVE(add_spv);
}

const uint8_t *opencl_binary(size_t *length) {
    enum { BINARY_SIZES = 0x1165, BINARIES = 0x1166 };
    const char *dialect = (const char *)kernels_cl, *parts[] = {dialect, (const char *)kernels_c};
    size_t lengths[] = {strstr(dialect, "#include") - dialect, kernels_c_end - kernels_c};
    ur_native_handle_t native;
    OK(urContextGetNativeHandle(context, &native));
    void *program = OPENCL(void *, clCreateProgramWithSource)(native, 2, parts, lengths, NULL);
    OK(OPENCL(int, clBuildProgram)(program, 0, NULL, "", NULL, NULL));
    OK(OPENCL(int, clGetProgramInfo)(program, BINARY_SIZES, sizeof *length, length, NULL));
    uint8_t *binary = new_bytes(*length, 0);
    OK(OPENCL(int, clGetProgramInfo)(program, BINARIES, sizeof binary, &binary, NULL));
    OK(OPENCL(int, clReleaseProgram)(program));
    return binary;
}

ur_program_handle_t new_program(ur_context_handle_t owner, const char *name) {
    ur_program_handle_t made;
    const uint8_t *code;
    size_t length;
    if (backend == UR_BACKEND_NATIVE_CPU) skip("the device loads no kernels");
    if (!intermediate_code(name, &code, &length)) {
        code = opencl_binary(&length);
        OK(urProgramCreateWithBinary(owner, 1, &device, &length, &code, NULL, &made));
    } else if (owner == context) {
        OK(urProgramCreateWithIL(owner, code, length, NULL, &made));
    } else {
        OK(urProgramCreateWithBinary(owner, 1, &device, &length, &code, NULL, &made));
    }
    AT_END(urProgramRelease, made);
    return made;
}

ur_kernel_handle_t new_kernel(ur_context_handle_t owner, const char *name) {
    ur_program_handle_t program = new_program(owner, name);
    ur_kernel_handle_t made;
    OK(urProgramBuild(owner, program, NULL));
    OK(urKernelCreate(program, name, &made));
    AT_END(urKernelRelease, made);
    return made;
}
