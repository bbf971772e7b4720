/* Programs, kernels and launches. */

#include "check.h"

enum { NUMBERS = SIZE / 4 };

typedef ur_exp_kernel_arg_properties_t argument;

/* Adds `amount` to `count` numbers, in groups of the library's choice. The arguments are out of order. */
static ur_result_t add(ur_queue_handle_t through, ur_kernel_handle_t kernel, argument numbers,
                       uint32_t amount, uint32_t count, ur_event_handle_t *event) {
    size_t items = count;
    argument all[] = {VALUE(2, count), numbers, VALUE(1, amount)};
    return urEnqueueKernelLaunchWithArgsExp(through, kernel, 1, NULL, &items, NULL, 3, all, NULL, 0, NULL, event);
}

static uint32_t *new_numbers(unsigned seed) { return (uint32_t *)new_bytes(SIZE, seed); }

static void add_on_host(uint32_t *numbers, uint32_t amount, size_t count) {
    while (count--) numbers[count] += amount;
}

static void check_add(ur_kernel_handle_t kernel) {
    uint32_t *wanted = new_numbers(1);
    ur_mem_handle_t part = new_part(buffer, 0, alignment(), 400);
    OK(urEnqueueMemBufferWrite(queue, buffer, true, 0, SIZE, wanted, ALONE));
    OK(add(queue, kernel, MEMORY(0, buffer, UR_MEM_FLAG_READ_WRITE), 3, 1009, NULL));
    OK(add(queue, kernel, MEMORY(0, part, 0), 5, 100, NULL));
    add_on_host(wanted, 3, 1009);
    add_on_host(wanted + alignment() / 4, 5, 100);
    CHECK(holds(queue, buffer, wanted, SIZE));
}

CASE(a_kernel_runs_on_buffers_and_sub_buffers) { check_add(new_kernel(context, "add")); }

static void check_binary(const uint8_t *code, size_t length) {
    ur_program_handle_t program;
    ur_kernel_handle_t kernel;
    char names[256];
    OK(urProgramCreateWithBinary(context, 1, &device, &length, &code, NULL, &program));
    OK(urProgramBuildExp(program, 1, &device, 0, NULL));
    OK(urProgramGetInfo(program, UR_PROGRAM_INFO_KERNEL_NAMES, sizeof names, names, NULL));
    CHECK(strstr(names, "add"));
    OK(urKernelCreate(program, "add", &kernel));
    OK(urProgramRelease(program));
    check_add(kernel);
    OK(urKernelRelease(kernel));
}

CASE(a_programs_binary_makes_it_again) {
    ur_program_handle_t first = new_program(context, "add");
    OK(urProgramBuild(context, first, NULL));
    size_t length = ASK(size_t, urProgramGetInfo, first, UR_PROGRAM_INFO_BINARY_SIZES);
    const uint8_t *code = new_bytes(length, 0);
    OK(urProgramGetInfo(first, UR_PROGRAM_INFO_BINARIES, sizeof code, &code, NULL));
    check_binary(code, length);
    if (backend != UR_BACKEND_OPENCL) return;
    code = opencl_binary(&length);
    check_binary(code, length);
}

CASE(a_program_tells_how_its_build_went) {
#define BUILD(type, name) ASK(type, urProgramGetBuildInfo, program, device, UR_PROGRAM_BUILD_INFO_##name)
    ur_program_handle_t program = new_program(context, "turn");
    ur_kernel_handle_t kernel;
    const char *option;
    char text[256];
    CHECK(BUILD(ur_program_build_status_t, STATUS) == UR_PROGRAM_BUILD_STATUS_NONE);
    EXPECT(36, urKernelCreate(program, "turn", &kernel));
    EXPECT(48, urProgramBuildExp(program, 1, NULL, 0, NULL));
    EXPECT(53, urProgramBuildExp(program, 1, &device, 2, NULL));
    OK(urPlatformGetBackendOption(platform, backend == UR_BACKEND_OPENCL ? "-O0" : "", &option));
    OK(urProgramBuild(context, program, option));
    CHECK(BUILD(ur_program_build_status_t, STATUS) == UR_PROGRAM_BUILD_STATUS_SUCCESS);
    CHECK(BUILD(ur_program_binary_type_t, BINARY_TYPE) == UR_PROGRAM_BINARY_TYPE_EXECUTABLE);
    OK(urProgramGetBuildInfo(program, device, UR_PROGRAM_BUILD_INFO_OPTIONS, sizeof text, text, NULL));
    CHECK(!strcmp(text, option));
    CHECK(ASK(size_t, urProgramGetInfo, program, UR_PROGRAM_INFO_NUM_KERNELS) == (backend == UR_BACKEND_UNKNOWN ? 1 : 8));

    EXPECT(48, urKernelCreate(program, NULL, &kernel));
    EXPECT(48, urKernelCreate(program, "turn", NULL));
    EXPECT(29, urKernelCreate(program, "twist", &kernel));
    OK(urKernelCreate(program, "turn", &kernel));
    AT_END(urKernelRelease, kernel);
    OK(urKernelGetInfo(kernel, UR_KERNEL_INFO_FUNCTION_NAME, sizeof text, text, NULL));
    CHECK(!strcmp(text, "turn") && ASK(uint32_t, urKernelGetInfo, kernel, UR_KERNEL_INFO_NUM_ARGS) == 1);
    CHECK(ASK(ur_context_handle_t, urKernelGetInfo, kernel, UR_KERNEL_INFO_CONTEXT) == context);
    CHECK(ASK(size_t, urKernelGetGroupInfo, kernel, device, UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE) >= 64);
    size_t fixed[3];
    OK(urKernelGetGroupInfo(kernel, device, UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE, sizeof fixed, fixed, NULL));
    CHECK(fixed[0] == (backend == UR_BACKEND_CUDA ? 0 : 64));
}

CASE(a_failed_build_leaves_its_log) {
    // Whole SPIR-V that has no entry point, and PTX that has no such instruction.
    static const uint32_t empty[] = {0x07230203, 0x10000, 0, 1, 0, 3 << 16 | 14, 0, 1};
    static const char ptx[] = ".version 6.0\n.target sm_52\n.address_size 64\n.entry a() { dance; }";
    ur_program_handle_t program;
    char log[16 << 10];
    if (backend == UR_BACKEND_UNKNOWN || backend == UR_BACKEND_CUDA) {
        if (backend == UR_BACKEND_CUDA) OK(urProgramCreateWithIL(context, ptx, sizeof ptx, NULL, &program));
        else OK(urProgramCreateWithIL(context, empty, sizeof empty, NULL, &program));
        AT_END(urProgramRelease, program);
    } else if (ASK(uint32_t, urDeviceGetInfo, device, UR_DEVICE_INFO_VENDOR_ID) == 0x10de) {
        skip("NVIDIA's OpenCL builds a binary that it has accepted, whatever the options");
    } else {
        program = new_program(context, "add");
    }
    EXPECT(41, urProgramBuild(context, program, "-no-such-option"));
    CHECK(BUILD(ur_program_build_status_t, STATUS) == UR_PROGRAM_BUILD_STATUS_ERROR);
    OK(urProgramGetBuildInfo(program, device, UR_PROGRAM_BUILD_INFO_LOG, sizeof log, log, NULL));
    CHECK(strlen(log) > 10);
}

STRICT_CASE(a_compiled_program_is_linked_where_there_is_a_linker) {
    const uint8_t *code;
    size_t length;
    bool is_opencl = backend == UR_BACKEND_OPENCL;
    bool has_linker = intermediate_code("add", &code, &length) && (is_opencl || backend == UR_BACKEND_LEVEL_ZERO);
    CHECK(ASK(ur_bool_t, urDeviceGetInfo, device, UR_DEVICE_INFO_LINKER_AVAILABLE) == has_linker);
    ur_program_handle_t part = new_program(context, "add"), program = part;
    ur_kernel_handle_t kernel;
    EXPECT(48, urProgramLink(context, 1, NULL, NULL, &program));
    EXPECT(49, urProgramLink(context, 0, &part, NULL, &program));
    EXPECT(UR_RESULT_ERROR_INVALID_PROGRAM, urProgramLink(context, 1, &part, NULL, &program));
    CHECK(!program);
    EXPECT(has_linker ? 0 : 44, urProgramCompile(context, part, NULL));
    if (!has_linker) return;
    CHECK(ASK(ur_program_binary_type_t, urProgramGetBuildInfo, part, device, UR_PROGRAM_BUILD_INFO_BINARY_TYPE) ==
          UR_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
    OK(urProgramLink(context, 1, &part, NULL, &program));
    CHECK(BUILD(ur_program_binary_type_t, BINARY_TYPE) == UR_PROGRAM_BINARY_TYPE_EXECUTABLE);
    OK(urKernelCreate(program, "add", &kernel));
    OK(urProgramRelease(program));
    check_add(kernel);
    OK(urKernelRelease(kernel));

    // Each kernel is now defined twice.
    char log[16 << 10];
    ur_program_handle_t twice[] = {part, part};
    EXPECT(42, urProgramLink(context, 2, twice, NULL, &program));
    CHECK(BUILD(ur_program_build_status_t, STATUS) == UR_PROGRAM_BUILD_STATUS_ERROR);
    OK(urProgramGetBuildInfo(program, device, UR_PROGRAM_BUILD_INFO_LOG, sizeof log, log, NULL));
    CHECK(strstr(log, is_opencl ? "clLinkProgram" : "zeModuleCreate"));
    OK(urProgramRelease(program));
}

CASE(programs_check_their_code) {
    const uint8_t *code, *junk = new_bytes(256, 1);
    size_t length, junk_length = 256;
    bool has_compiler = intermediate_code("add", &code, &length);
    ur_program_metadata_t item = {"name", UR_PROGRAM_METADATA_TYPE_UINT32, 4, {0}};
    ur_program_properties_t no_array = {UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES, NULL, 1, NULL};
    ur_program_properties_t no_count = {UR_STRUCTURE_TYPE_PROGRAM_PROPERTIES, NULL, 0, &item};
    ur_program_handle_t made = NULL;
    CHECK(ASK(ur_bool_t, urDeviceGetInfo, device, UR_DEVICE_INFO_COMPILER_AVAILABLE) == has_compiler);
    EXPECT(48, urProgramCreateWithIL(context, NULL, 0, NULL, &made));
    EXPECT(48, urProgramCreateWithIL(context, code, 0, NULL, NULL));
    EXPECT(48, urProgramCreateWithIL(context, code, 0, &no_array, &made));
    EXPECT(49, urProgramCreateWithIL(context, code, length, &no_count, &made));
    EXPECT(49, urProgramCreateWithIL(context, code, 0, NULL, &made));
    EXPECT(7, urProgramCreateWithIL(context, junk, junk_length, NULL, &made));
    if (!has_compiler) EXPECT(16, urProgramCreateWithIL(context, code, length, NULL, &made));
    EXPECT(48, urProgramCreateWithBinary(context, 0, NULL, &length, &code, NULL, &made));
    EXPECT(48, urProgramCreateWithBinary(context, 0, &device, NULL, &code, NULL, &made));
    EXPECT(48, urProgramCreateWithBinary(context, 0, &device, &length, NULL, NULL, &made));
    EXPECT(48, urProgramCreateWithBinary(context, 0, &device, &length, &code, NULL, NULL));
    EXPECT(48, urProgramCreateWithBinary(context, 1, &device, &length, &code, &no_array, &made));
    EXPECT(49, urProgramCreateWithBinary(context, 1, &device, &length, &code, &no_count, &made));
    EXPECT(49, urProgramCreateWithBinary(context, 0, &device, &length, &code, NULL, &made));
    EXPECT(56, urProgramCreateWithBinary(context, 1, &device, &junk_length, &junk, NULL, &made));
    CHECK(!made);
}

STRICT_CASE(launches_check_their_sizes_and_arguments) {
#define LAUNCH(...) urEnqueueKernelLaunchWithArgsExp(queue, kernel, __VA_ARGS__)
    ur_kernel_handle_t kernel = new_kernel(context, "add");
    uint32_t one = 1;
    size_t items[] = {64, 1, 1, 1}, zero[] = {64, 0}, odd = 7, huge = 1 << 20;
    argument good[] = {MEMORY(0, buffer, 0), VALUE(1, one), VALUE(2, one)};
    argument unknown[] = {good[0], good[1], good[2]}, gap[] = {good[0], good[2]};
    argument forbidden[] = {MEMORY(0, new_part(buffer, UR_MEM_FLAG_READ_ONLY, 0, 64), UR_MEM_FLAG_WRITE_ONLY), good[1], good[2]};
    ur_kernel_launch_cluster_property_t cluster = {UR_STRUCTURE_TYPE_KERNEL_LAUNCH_CLUSTER_PROPERTY, NULL, {2, 1, 1}};
    ur_kernel_launch_ext_properties_t plain = {UR_STRUCTURE_TYPE_KERNEL_LAUNCH_EXT_PROPERTIES, NULL, 0};
    ur_kernel_launch_ext_properties_t strange = plain, cooperative = plain, clustered = plain;
    unknown[2].type = 5, strange.flags = 4, clustered.pNext = &cluster;
    cooperative.flags = UR_KERNEL_LAUNCH_FLAG_COOPERATIVE;
    EXPECT(46, urEnqueueKernelLaunchWithArgsExp(queue, NULL, 1, NULL, NULL, NULL, 3, good, NULL, ALONE));
    EXPECT(48, LAUNCH(1, NULL, NULL, NULL, 3, unknown, NULL, ALONE));
    EXPECT(48, LAUNCH(1, NULL, items, NULL, 3, NULL, &strange, ALONE));
    EXPECT(53, LAUNCH(1, NULL, items, NULL, 3, unknown, NULL, 1, NULL, NULL));
    EXPECT(53, LAUNCH(1, NULL, items, NULL, 3, good, &strange, 1, NULL, NULL));
    EXPECT(13, LAUNCH(0, NULL, items, NULL, 3, good, NULL, 1, NULL, NULL));
    EXPECT(26, LAUNCH(0, NULL, items, NULL, 3, good, NULL, ALONE));
    EXPECT(26, LAUNCH(4, NULL, items, NULL, 3, good, NULL, ALONE));
    EXPECT(26, LAUNCH(2, NULL, zero, zero, 3, good, NULL, ALONE));
    EXPECT(15, LAUNCH(2, NULL, items, zero, 2, gap, NULL, ALONE));
    EXPECT(15, LAUNCH(1, NULL, items, &odd, 3, good, NULL, ALONE));
    EXPECT(15, LAUNCH(1, NULL, &huge, &huge, 3, good, NULL, ALONE));
    EXPECT(27, LAUNCH(1, NULL, items, NULL, 2, gap, &cooperative, ALONE));
    EXPECT(27, LAUNCH(1, NULL, items, NULL, 2, good, &cooperative, ALONE));
    EXPECT(27, LAUNCH(1, NULL, items, NULL, 3, forbidden, NULL, ALONE));
    EXPECT(1, LAUNCH(1, NULL, items, NULL, 3, good, &cooperative, ALONE));
    EXPECT(1, LAUNCH(1, NULL, items, NULL, 3, good, &clustered, ALONE));
    EXPECT(0, LAUNCH(1, NULL, items, NULL, 3, good, &plain, ALONE));
}

CASE(the_global_size_counts_items_in_three_dimensions) {
    ur_kernel_handle_t kernel = new_kernel(context, "locate");
    uint32_t width = 8, height = 6, wanted[8 * 6 * 4];
    argument all[] = {MEMORY(0, buffer, UR_MEM_FLAG_WRITE_ONLY), VALUE(1, width), VALUE(2, height)};
    OK(LAUNCH(3, ((size_t[]){0, 0, 0}), ((size_t[]){8, 6, 4}), ((size_t[]){4, 3, 2}), 3, all, NULL, ALONE));
    for (uint32_t at = 0; at < COUNT(wanted); at++) {
        uint32_t x = at % 8, y = at / 8 % 6, z = at / 48;
        wanted[at] = x / 4 | y / 3 << 5 | z / 2 << 10 | x % 4 << 15 | y % 3 << 20 | z % 2 << 25;
    }
    CHECK(holds(queue, buffer, wanted, sizeof wanted));
}

CASE(items_count_from_an_offset_where_the_backend_has_those) {
    ur_kernel_handle_t kernel = new_kernel(context, "add");
    uint32_t *wanted = new_numbers(1), amount = 9, count = NUMBERS;
    size_t offset = 33, items = 100;
    argument all[] = {MEMORY(0, buffer, 0), VALUE(1, amount), VALUE(2, count)};
    bool has_them = backend == UR_BACKEND_OPENCL || backend == UR_BACKEND_LEVEL_ZERO;
    OK(urEnqueueMemBufferWrite(queue, buffer, true, 0, SIZE, wanted, ALONE));
    EXPECT(has_them ? 0 : 44, LAUNCH(1, &offset, &items, NULL, 3, all, NULL, ALONE));
    OK(LAUNCH(1, NULL, &items, NULL, 3, all, NULL, ALONE));
    add_on_host(wanted + offset, amount, has_them ? items : 0);
    add_on_host(wanted, amount, items);
    CHECK(holds(queue, buffer, wanted, SIZE));
}

CASE(a_launch_gives_local_memory) {
    if (backend == UR_BACKEND_UNKNOWN) skip("a shader declares its local memory");
    ur_kernel_handle_t kernel = new_kernel(context, "reflect");
    uint32_t *before = new_numbers(1), *wanted = new_numbers(1);
    size_t items = 64, group = 16;
    argument all[] = {MEMORY(0, buffer, 0), ARGUMENT(LOCAL, 1, 64, NULL), ARGUMENT(LOCAL, 2, 64, NULL)};
    OK(urEnqueueMemBufferWrite(queue, buffer, true, 0, SIZE, before, ALONE));
    OK(LAUNCH(1, NULL, &items, &group, 3, all, NULL, ALONE));
    for (size_t at = 0; at < items; at++) wanted[at] += 2 * before[at ^ 15];
    CHECK(holds(queue, buffer, wanted, SIZE));
}

static void check_pointers(ur_context_handle_t owner, ur_device_handle_t holder, ur_kernel_handle_t kernel) {
    ur_queue_handle_t own = new_queue(owner, device, 0);
    // A shader's binding must be aligned, and a pointer need not be.
    size_t first = backend == UR_BACKEND_UNKNOWN ? alignment() / 4 : 3;
    for (size_t type = 0; type < COUNT(usm_types); type++) {
        uint32_t *usm = (void *)new_usm(owner, holder, usm_types[type], SIZE), *wanted = new_numbers(type);
        if (usm_types[type] == UR_USM_TYPE_DEVICE) OK(urEnqueueUSMMemcpy(own, true, usm, wanted, SIZE, ALONE));
        else memcpy(usm, wanted, SIZE);
        ur_event_handle_t *event = new_event();
        OK(add(own, kernel, POINTER(0, usm), 1, NUMBERS, NULL));
        OK(add(own, kernel, POINTER(0, usm + first), 7, 100, event));
        add_on_host(wanted, 1, NUMBERS);
        add_on_host(wanted + first, 7, 100);
        OK(urEventWait(1, event));
        if (usm_types[type] != UR_USM_TYPE_DEVICE) CHECK(!memcmp(usm, wanted, SIZE));
        CHECK(usm_holds(own, usm, wanted, SIZE));
    }
}

CASE(a_kernel_takes_pointers_into_usm) { check_pointers(context, device, new_kernel(context, "add")); }

CASE(a_kernel_takes_pointers_into_the_usm_of_other_devices) {
    if (device_count < 2) skip("there is one device");
    ur_context_handle_t all = new_context(device_count, devices);
    ur_kernel_handle_t kernel = new_kernel(all, "add");
    for (uint32_t at = 0; at < device_count; at++)
        if (devices[at] != device) check_pointers(all, devices[at], kernel);
}

CASE(a_kernel_takes_null_for_memory_that_it_leaves_alone) {
    ur_kernel_handle_t kernel = new_kernel(context, "add");
    uint32_t none = 0;
    size_t items = 1;
    argument all[] = {MEMORY(0, NULL, 0), VALUE(1, none), VALUE(2, none)};
    EXPECT(backend == UR_BACKEND_UNKNOWN ? 27 : 0, LAUNCH(1, NULL, &items, NULL, 3, all, NULL, ALONE));
    OK(urQueueFinish(queue));
}

CASE(a_launch_with_a_pointer_is_ordered_against_all_usm) {
    ur_kernel_handle_t kernel = new_kernel(context, "follow");
    ur_queue_handle_t other = new_queue(context, device, 0);
    uint32_t *far = (void *)new_usm(context, device, UR_USM_TYPE_DEVICE, SIZE), *inner = far + 5;
    uint32_t *before = new_numbers(1), *wanted = new_numbers(1);
    ur_event_handle_t *event = new_event();
    size_t items = 64;
    void *unrelated;
    // The kernel's parameter is a number, but only on Vulkan does the library have to translate it.
    argument all[] = {MEMORY(0, buffer, 0), backend == UR_BACKEND_UNKNOWN ? POINTER(1, inner) : VALUE(1, inner)};
    OK(urUSMDeviceAlloc(context, device, NULL, NULL, 64, &unrelated));
    delay(other);
    OK(urEnqueueUSMMemcpy(other, false, far, before, SIZE, ALONE));
    OK(LAUNCH(1, NULL, &items, NULL, 2, all, NULL, 0, NULL, event));
    OK(urUSMFree(context, unrelated));
    CHECK(is_complete(*event));
    for (uint32_t at = 0; at < items; at++) wanted[5 + at] = at;
    CHECK(usm_holds(other, far, wanted, SIZE) && holds(queue, buffer, before + 5, 4 * items));
}
