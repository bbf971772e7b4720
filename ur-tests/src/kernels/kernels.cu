// CUDA's dialect. `scripts/make-ptx` makes kernels.ptx from this.

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;

extern __shared__ u8 local_memory[];

#define KERNEL extern "C" __global__
#define GLOBAL
#define LOCAL __shared__
#define GROUPS_OF_64
#define PICK(v, d) (d == 0 ? v.x : d == 1 ? v.y : v.z)
#define INDEX(d) (GROUP(d) * PICK(blockDim, d) + ITEM(d))
#define GROUP(d) PICK(blockIdx, d)
#define ITEM(d) PICK(threadIdx, d)
#define GROUP_SIZE blockDim.x
#define BARRIER __syncthreads()
#define LOCAL_ARGUMENT(name) u32 name
#define AT(name) ((u32 *)(local_memory + name))

#include "kernels.c"
