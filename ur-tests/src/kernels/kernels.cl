// OpenCL C's dialect. `scripts/make-spirv` makes kernels.spv from this.

typedef uchar u8;
typedef uint u32;
typedef ulong u64;

#define KERNEL __kernel
#define GLOBAL __global
#define LOCAL __local
#define GROUPS_OF_64 __attribute__((reqd_work_group_size(64, 1, 1)))
#define INDEX(d) ((u32)get_global_id(d))
#define GROUP(d) ((u32)get_group_id(d))
#define ITEM(d) ((u32)get_local_id(d))
#define GROUP_SIZE ((u32)get_local_size(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define LOCAL_ARGUMENT(name) __local u32 *name
#define AT(name) name

#include "kernels.c"
