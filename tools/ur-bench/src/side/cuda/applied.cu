// The kernels of work/kernels/applied.rs and loops.rs in CUDA C: the same algorithms, with no bounds checks
// and with scalars passed by value. Fast math stays within WGSL's accuracy here.
// nvrtc: --use_fast_math

typedef unsigned u32;
#define KERNEL(items) extern "C" __global__ void __launch_bounds__(items)
#define IN const *__restrict__
#define OUT *__restrict__
#define UNROLL _Pragma("unroll")

__device__ u32 item() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ float4 operator*(float4 v, float f) { return {v.x * f, v.y * f, v.z * f, v.w * f}; }
__device__ float4 operator*(float4 a, float4 b) { return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w}; }
__device__ void operator+=(float4 &a, float4 b) { a = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
__device__ float total_of(float4 v) { return v.x + v.y + v.z + v.w; }

KERNEL(256) nbody(uint4 sizes, float4 IN bodies, float4 OUT accelerations) {
  __shared__ float4 tile[256];
  const float4 own = bodies[item()];
  float4 sum = {};
  for (u32 first = 0; first < sizes.x; first += 256) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
#pragma unroll 16
    for (u32 j = 0; j < 256; j++) {
      const float4 other = tile[j];
      const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
      const float closeness = rsqrtf(x * x + y * y + z * z + 0.01f);
      const float pull = other.w * closeness * closeness * closeness;
      sum.x += x * pull, sum.y += y * pull, sum.z += z * pull;
    }
    __syncthreads();
  }
  accelerations[item()] = sum;
}

KERNEL(256) collatz(uint4 sizes, u32 IN starts, u32 OUT steps) {
  if (item() >= sizes.x) return;
  u32 count = 0;
  for (u32 value = starts[item()]; value > 1; count++) value = value % 2 ? 3 * value + 1 : value / 2;
  steps[item()] = count;
}

KERNEL(256) sparse(uint4 sizes, u32 IN row_starts, u32 IN columns, float IN values, float IN x, float OUT y) {
  const u32 row = item();
  if (row >= sizes.x) return;
  float sum = 0;
  for (u32 at = row_starts[row], end = row_starts[row + 1]; at < end; at++) sum += values[at] * x[columns[at]];
  y[row] = sum;
}

__device__ float4 four_weights(u32 bits) {
  return {(bits & 15) - 8.0f, (bits >> 4 & 15) - 8.0f, (bits >> 8 & 15) - 8.0f, (bits >> 12 & 15) - 8.0f};
}

KERNEL(128) quantised(uint4 sizes, u32 IN weights, float IN scales, float4 IN x, float4 OUT y) {
  __shared__ float4 tree[128];
  const u32 words = sizes.x / 8, t = threadIdx.x;
  float sums[4] = {};
  for (u32 word = t; word < words; word += 128) {
    const float4 low = x[2 * word], high = x[2 * word + 1];
    UNROLL for (u32 row = 0; row < 4; row++) {
      const u32 at = (blockIdx.x * 4 + row) * words + word, bits = weights[at];
      sums[row] += scales[at / 4] * (total_of(four_weights(bits) * low) + total_of(four_weights(bits >> 16) * high));
    }
  }
  tree[t] = {sums[0], sums[1], sums[2], sums[3]};
  __syncthreads();
  for (u32 half = 64; half; half /= 2) {
    if (t < half) tree[t] += tree[t + half];
    __syncthreads();
  }
  if (!t) y[blockIdx.x] = tree[0];
}

KERNEL(64) attention(uint4 sizes, float4 IN queries, float4 IN keys, float4 IN values, float4 OUT results) {
  __shared__ float4 tile_k[512], tile_v[512];
  const u32 n = sizes.x, head = blockIdx.y * n * 16, own = head + item() * 16;
  float4 query[16], sums[16] = {};
  UNROLL for (u32 i = 0; i < 16; i++) query[i] = queries[own + i] * 0.125f;
  float highest = -1e4f, total = 0;
  for (u32 first = 0; first < n; first += 32) {
    UNROLL for (u32 i = 0; i < 8; i++) {
      const u32 at = threadIdx.x + 64 * i;
      tile_k[at] = keys[head + first * 16 + at];
      tile_v[at] = values[head + first * 16 + at];
    }
    __syncthreads();
    for (u32 row = 0; row < 32; row++) {
      float4 products = {};
      UNROLL for (u32 i = 0; i < 16; i++) products += query[i] * tile_k[row * 16 + i];
      const float score = total_of(products);
      if (score > highest) {
        const float shrink = expf(highest - score);
        UNROLL for (u32 i = 0; i < 16; i++) sums[i] = sums[i] * shrink;
        total *= shrink;
        highest = score;
      }
      const float weight = expf(score - highest);
      UNROLL for (u32 i = 0; i < 16; i++) sums[i] += tile_v[row * 16 + i] * weight;
      total += weight;
    }
    __syncthreads();
  }
  UNROLL for (u32 i = 0; i < 16; i++) results[own + i] = sums[i] * (1 / total);
}

KERNEL(64) matvec(uint4 sizes, float IN a, float IN x, float OUT y) {
  const u32 n = sizes.x, row = item();
  if (row >= n) return;
  float sum = 0;
  for (u32 column = 0; column < n; column++) sum += a[row * n + column] * x[column];
  y[row] = sum;
}

KERNEL(256) dot(uint4 sizes, float IN x, float IN y, float OUT sums) {
  __shared__ float tree[256];
  const u32 t = threadIdx.x;
  tree[t] = item() < sizes.x ? x[item()] * y[item()] : 0;
  __syncthreads();
  for (u32 half = 128; half; half /= 2) {
    if (t < half) tree[t] += tree[t + half];
    __syncthreads();
  }
  if (!t) sums[blockIdx.x] = tree[0];
}

KERNEL(256) gelu(uint4 sizes, float IN before, float OUT after) {
  if (item() >= sizes.x) return;
  // The fast tanhf is coarser than WGSL allows.
  const float x = before[item()], tanh = 1 - 2 / (expf(2 * 0.7978846f * (x + 0.044715f * x * x * x)) + 1);
  after[item()] = 0.5f * x * (1 + tanh);
}
