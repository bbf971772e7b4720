// CUDA's dialect for the core's kernels. `scripts/make-ptx` makes kernels.ptx from this.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__
#define INLINE static __device__ __forceinline__
#define GLOBAL
#define GROUP blockIdx.x
#define ITEM threadIdx.x
#define GROUP_SIZE blockDim.x
#define HIGH_HALF __umulhi
#define FUNNEL __funnelshift_r

#include "transfer.c"

// The time in nanoseconds. Events give it only as a float of milliseconds, which soon grows coarse.
KERNEL void stamp(u64 *time) {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    *time = now;
}
