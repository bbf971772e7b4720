// OpenCL C's dialect for the core's kernels, whose text follows this.

typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;

#define KERNEL __kernel
#define INLINE static inline
#define GLOBAL __global
#define GROUP ((u32)get_group_id(0))
#define ITEM ((u32)get_local_id(0))
#define GROUP_SIZE ((u32)get_local_size(0))
#define HIGH_HALF mul_hi
#define FUNNEL(low, high, bits) ((u32)(upsample((u32)(high), (u32)(low)) >> (bits)))

