// A mock of an NVRTC that supports sm_80 and sm_90. Its output names its own form and the
// architecture that it was asked for.

#include <stdio.h>
#include <string.h>

enum { INVALID_OPTION = 5, OUTPUT_BYTES = 64 };

static char architecture[32];

int nvrtcCompileProgram(void *program, int count, const char **options) {
    snprintf(architecture, sizeof architecture, "%s", options[0]);
    return strstr(architecture, "_80") || strstr(architecture, "_90") ? 0 : INVALID_OPTION;
}

int nvrtcCreateProgram(void) { return 0; }
int nvrtcDestroyProgram(void) { return 0; }
int nvrtcGetCUBIN(void *program, char *output) { return sprintf(output, "cubin %s", architecture), 0; }
int nvrtcGetCUBINSize(void *program, size_t *size) { return *size = OUTPUT_BYTES, 0; }
int nvrtcGetNumSupportedArchs(int *count) { return *count = 2, 0; }
int nvrtcGetPTX(void *program, char *output) { return sprintf(output, "PTX %s", architecture), 0; }
int nvrtcGetPTXSize(void *program, size_t *size) { return *size = OUTPUT_BYTES, 0; }
int nvrtcGetProgramLog(void *program, char *output) { return sprintf(output, "invalid %s", architecture), 0; }
int nvrtcGetProgramLogSize(void *program, size_t *size) { return *size = OUTPUT_BYTES, 0; }
int nvrtcGetSupportedArchs(int *list) { return list[0] = 80, list[1] = 90, 0; }
