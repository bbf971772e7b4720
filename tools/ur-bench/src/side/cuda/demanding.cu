// The kernels of work/kernels/demanding.rs in CUDA C: the same algorithms, with no bounds checks and with
// scalars passed by value. Fast math stays within WGSL's accuracy here.
// nvrtc: -arch=compute_80 nvrtc: --use_fast_math nvrtc: -std=c++17
#include <cuda_fp16.h>
#include <mma.h>
typedef unsigned u32;
#define KERNEL extern "C" __global__ void
#define IN const* __restrict__
#define UNROLL _Pragma("unroll")

struct __align__(8) half4 { half2 low, high; };
__device__ void add(float4& s, float f, float4 v) { s.x += f * v.x; s.y += f * v.y; s.z += f * v.z; s.w += f * v.w; }
__device__ void add(half4& s, half f, half4 v) {
    s.low = __hfma2(__half2half2(f), v.low, s.low);
    s.high = __hfma2(__half2half2(f), v.high, s.high);
}

template <class T, class V> __device__ void gemm(u32 n, V IN a, V IN b, V* c) {
    __shared__ __align__(16) T tile_a[1024];
    __shared__ V tile_b[256];
    u32 t = threadIdx.x, quads = n / 4, x = t % 16, y = t / 16;
    V sums[16] = {};
    for (u32 k = 0; k < n; k += 8) {
        V from_a = a[(blockIdx.y * 128 + t / 2) * quads + k / 4 + t % 2];
        UNROLL for (int i = 0; i < 4; i++) tile_a[(t % 2 * 4 + i) * 128 + t / 2] = ((T*)&from_a)[i];
        tile_b[t] = b[(k + t / 32) * quads + blockIdx.x * 32 + t % 32];
        __syncthreads();
        UNROLL for (int j = 0; j < 8; j++) {
            V left = tile_b[j * 32 + x], right = tile_b[j * 32 + 16 + x];
            UNROLL for (int i = 0; i < 8; i++) {
                T factor = tile_a[j * 128 + y * 8 + i];
                add(sums[2 * i], factor, left);
                add(sums[2 * i + 1], factor, right);
            }
        }
        __syncthreads();
    }
    UNROLL for (int i = 0; i < 8; i++) {
        u32 at = (blockIdx.y * 128 + y * 8 + i) * quads + blockIdx.x * 32 + x;
        c[at] = sums[2 * i];
        c[at + 16] = sums[2 * i + 1];
    }
}
KERNEL __launch_bounds__(256) sgemm(uint4 sizes, float4 IN a, float4 IN b, float4* c) { gemm<float>(sizes.x, a, b, c); }
KERNEL __launch_bounds__(256) hgemm(uint4 sizes, half4 IN a, half4 IN b, half4* c) { gemm<half>(sizes.x, a, b, c); }

KERNEL __launch_bounds__(256) igemm(uint4 sizes, int4 IN a, int4 IN b, int* c) {
    __shared__ int4 tile_a[256], tile_b[256];
    u32 n = sizes.x, t = threadIdx.x, row = n / 16, x = t % 16, y = t / 16;
    int sums[16] = {};
    for (u32 k = 0; k < row; k += 4) {
        tile_a[t % 4 * 64 + t / 4] = a[(blockIdx.y * 64 + t / 4) * row + k + t % 4];
        tile_b[t % 4 * 64 + t / 4] = b[(blockIdx.x * 64 + t / 4) * row + k + t % 4];
        __syncthreads();
        UNROLL for (int j = 0; j < 4; j++) UNROLL for (int i = 0; i < 16; i++) {
            int4 p = tile_a[j * 64 + y + i / 4 * 16], q = tile_b[j * 64 + x + i % 4 * 16];
            sums[i] = __dp4a(p.x, q.x, __dp4a(p.y, q.y, __dp4a(p.z, q.z, __dp4a(p.w, q.w, sums[i]))));
        }
        __syncthreads();
    }
    UNROLL for (int i = 0; i < 16; i++) c[(blockIdx.y * 64 + y + i / 4 * 16) * n + blockIdx.x * 64 + x + i % 4 * 16] = sums[i];
}

KERNEL __launch_bounds__(256) tensor_tiled(uint4 sizes, uint4 IN a, uint4 IN b, float* c) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half tile_a[5120], tile_b[4352];
    u32 n = sizes.x, eighths = n / 8, t = threadIdx.x, row = t / 64 * 32, column = t / 32 % 2 * 64;
    fragment<accumulator, 16, 16, 16, float> sums[8];
    fragment<matrix_a, 16, 16, 16, half, row_major> left[2];
    fragment<matrix_b, 16, 16, 16, half, row_major> right[4];
    UNROLL for (int i = 0; i < 8; i++) fill_fragment(sums[i], 0.0f);
    for (u32 k = 0; k < n; k += 32) {
        UNROLL for (u32 i = 0; i < 2; i++) {
            u32 at = t + 256 * i;
            *(uint4*)&tile_a[at / 4 * 40 + at % 4 * 8] = a[(blockIdx.y * 128 + at / 4) * eighths + k / 8 + at % 4];
            *(uint4*)&tile_b[at / 16 * 136 + at % 16 * 8] = b[(k + at / 16) * eighths + blockIdx.x * 16 + at % 16];
        }
        __syncthreads();
        UNROLL for (u32 j = 0; j < 32; j += 16) {
            UNROLL for (int i = 0; i < 2; i++) load_matrix_sync(left[i], tile_a + (row + 16 * i) * 40 + j, 40);
            UNROLL for (int i = 0; i < 4; i++) load_matrix_sync(right[i], tile_b + j * 136 + column + 16 * i, 136);
            UNROLL for (int i = 0; i < 8; i++) mma_sync(sums[i], left[i / 4], right[i % 4], sums[i]);
        }
        __syncthreads();
    }
    float* corner = c + (blockIdx.y * 128 + row) * n + blockIdx.x * 128 + column;
    UNROLL for (int i = 0; i < 8; i++) store_matrix_sync(corner + i / 4 * 16 * n + i % 4 * 16, sums[i], n, mem_row_major);
}

KERNEL __launch_bounds__(256) ranks(uint4, u32 IN keys, u32* out) {
    for (u32 i = 0; i < 16; i++) {
        u32 at = (blockIdx.x * 16 + i) * 256 + threadIdx.x, key = keys[at], same = ~0u;
        UNROLL for (int bit = 0; bit < 8; bit++) {
            bool is_set = key >> bit & 1;
            u32 votes = __ballot_sync(~0u, is_set);
            same &= is_set ? votes : ~votes;
        }
        out[at] = __popc(same & ((1u << threadIdx.x % 32) - 1)) + (__reduce_add_sync(~0u, key & 255) << 8);
    }
}

KERNEL __launch_bounds__(256) histogram(uint4 sizes, uint4 IN data, u32* bins) {
    __shared__ u32 own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (u32 at = blockIdx.x * 256 + threadIdx.x; at < sizes.x; at += gridDim.x * 256) {
        uint4 words = data[at];
        UNROLL for (int i = 0; i < 16; i++) atomicAdd(&own[((u32*)&words)[i / 4] >> i % 4 * 8 & 255], 1);
    }
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

// The fast tanhf is coarser than WGSL allows.
__device__ float hyperbolic(float x) { return 1 - 2 / (expf(2 * x) + 1); }
__device__ float below(float x) { return 0.5f + 0.5f * hyperbolic(0.7978846f * (x + 0.044715f * x * x * x)); }
KERNEL __launch_bounds__(256) options(uint4, float4 IN terms, float* prices) {
    u32 id = blockIdx.x * 256 + threadIdx.x;
    float4 term = terms[id];
    float sum = 0;
    for (int i = 0; i < 64; i++) {
        float years = term.z + i * 0.01f, spread = (term.w + i * 0.001f) * sqrtf(years);
        float d = (logf((term.x + i * 0.01f) / term.y) + 0.02f * years) / spread + 0.5f * spread;
        sum += term.x * below(d) - term.y * expf(-0.02f * years) * below(d - spread);
    }
    prices[id] = sum / 64;
}
