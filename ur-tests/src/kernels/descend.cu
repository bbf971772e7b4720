// Zeroes the counter, and has a chain of `level` kernels each add one, or set -1 if a launch fails.
// `scripts/make-ptx` makes descend.ptx from this. nvrtc: -rdc=true

// What `<<<>>>` comes down to in CUDA 12 and later. NVRTC declares them behind macros, and
// has no other way to see a failure.
#undef __cudaCDP2GetParameterBufferV2
#undef __cudaCDP2LaunchDeviceV2

// The stream on which a child starts after its parent has ended.
#define TAIL ((cudaStream_t)3)

struct Parameters { int *counter; int level; };

extern "C" __global__ void step_down(Parameters given);

static __device__ void enqueue(int *counter, int level) {
    if (level > 0) {
        void *room = __cudaCDP2GetParameterBufferV2((void *)step_down, dim3(1), dim3(1), 0);
        if (room) *(Parameters *)room = Parameters{counter, level - 1};
        *counter = room && __cudaCDP2LaunchDeviceV2(room, TAIL) == 0 ? *counter + 1 : -1;
    }
}

extern "C" __global__ void step_down(Parameters given) { enqueue(given.counter, given.level); }

extern "C" __global__ void descend(int *counter, int level) {
    *counter = 0;
    enqueue(counter, level);
}
