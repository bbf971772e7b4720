/* A client of oneAPI Unified Runtime that knows only its header, and checks what it is told. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ur_api.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A case runs once for each device, with a new context, queue and buffer. */
#define CASE(name) DEFINE_CASE(name, false)
/* A case that is not run on Intel's library, which promises less and may crash or hang in it. */
#define STRICT_CASE(name) DEFINE_CASE(name, true)
#define DEFINE_CASE(name, strict)                                                                  \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void) { add_case(#name, name, strict); }   \
    static void name(void)

/* EXPECT and CHECK note a wrong result, and the case goes on. */
#define EXPECT(code, call) expect(code, call, #call)
#define CHECK(condition) check(condition, #condition)
/* OK ends the case if the call fails. */
#define OK(call) require(call, #call)

/* The answer of a query, which must have exactly the size of its type. */
#define ASK(type, function, ...)                                                                   \
    ({                                                                                             \
        type answer_;                                                                              \
        size_t size_ = 0;                                                                          \
        require(function(__VA_ARGS__, sizeof answer_, &answer_, &size_), #function " " #__VA_ARGS__); \
        check(size_ == sizeof answer_, "the size of " #function " " #__VA_ARGS__);                 \
        answer_;                                                                                   \
    })

/* The last three arguments of a command that has no wait list and no event. */
#define ALONE 0, NULL, NULL
/* The size of `buffer`. */
#define SIZE 4096

extern ur_adapter_handle_t adapter;
extern ur_platform_handle_t platform;
extern ur_backend_t backend;
extern ur_device_handle_t device;
extern ur_context_handle_t context;
extern ur_queue_handle_t queue;
extern ur_mem_handle_t buffer;

/* The devices of every adapter. */
extern ur_device_handle_t devices[];
extern uint32_t device_count;

void add_case(const char *name, void (*body)(void), bool strict);
bool expect(int wanted, ur_result_t got, const char *call);
bool check(bool holds, const char *condition);
void require(ur_result_t got, const char *call);
/* Ends a case that the device lacks something for. skips.txt has those that may. */
_Noreturn void skip(const char *reason);

/* Objects and host memory that are released when the case ends. */
ur_context_handle_t new_context(uint32_t count, const ur_device_handle_t *members);
ur_queue_handle_t new_queue(ur_context_handle_t owner, ur_device_handle_t on, ur_queue_flags_t flags);
ur_mem_handle_t new_buffer(ur_context_handle_t owner, ur_mem_flags_t flags, size_t size, void *host);
ur_mem_handle_t new_part(ur_mem_handle_t parent, ur_mem_flags_t flags, size_t origin, size_t size);
uint8_t *new_usm(ur_context_handle_t owner, ur_device_handle_t on, ur_usm_type_t type, size_t size);
/* Bytes that differ with `seed` and have no short period. */
uint8_t *new_bytes(size_t size, unsigned seed);
/* A place for an event. */
ur_event_handle_t *new_event(void);
void at_end(ur_result_t (*release)(void *), void *object);
#define AT_END(release, object) at_end((ur_result_t(*)(void *))(release), object)

extern const ur_usm_type_t usm_types[3];

bool holds(ur_queue_handle_t through, ur_mem_handle_t memory, const void *wanted, size_t size);
bool usm_holds(ur_queue_handle_t through, const void *memory, const void *wanted, size_t size);
bool is_complete(ur_event_handle_t event);
/* What a sub-buffer's origin is a multiple of. */
size_t alignment(void);
/* Puts slow work on a queue, so that a missing wait for what follows it shows. */
void delay(ur_queue_handle_t on);

/* An OpenCL user event, in the context of the first OpenCL device. Any backend can wait for it. */
ur_event_handle_t *new_gate(ur_native_handle_t *native);

/* A program that has this kernel of ur-tests/src/kernels, and that kernel. They skip on `host`. */
ur_program_handle_t new_program(ur_context_handle_t owner, const char *name);
ur_kernel_handle_t new_kernel(ur_context_handle_t owner, const char *name);
/* The device's SPIR-V or PTX with that kernel, or false if it takes neither. */
bool intermediate_code(const char *name, const uint8_t **code, size_t *length);
/* What the device's OpenCL driver compiles the kernels to. */
const uint8_t *opencl_binary(size_t *length);
/* A function of a driver's library, which returns a code or a handle. */
void *driver_function(const char *library, const char *name);
#define DRIVER(type, library, name) ((type(*)())driver_function(library, #name))
#define OPENCL(type, name) DRIVER(type, "libOpenCL.so.1", name)

#define ARGUMENT(kind, at, bytes, ...)                                                             \
    (ur_exp_kernel_arg_properties_t) {                                                             \
        UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES, NULL, UR_EXP_KERNEL_ARG_TYPE_##kind, at,      \
            bytes, {__VA_ARGS__}                                                                   \
    }
#define VALUE(at, variable) ARGUMENT(VALUE, at, sizeof(variable), .value = &(variable))
#define POINTER(at, address) ARGUMENT(POINTER, at, sizeof(void *), .pointer = address)
#define MEMORY(at, memory, flags) ARGUMENT(MEM_OBJ, at, sizeof(void *), .memObjTuple = {memory, flags})

/* Prints the answers of the platform's and the device's queries. */
void describe(void);
/* Fills and copies SIZE bytes of unified memory, of any device of the queue's context. */
void check_usm_commands(ur_queue_handle_t through, uint8_t *memory);
