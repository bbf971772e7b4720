// The algorithms of work/kernels/plain.rs in CUDA C, with no bounds checks and with scalars passed by value.

#define KERNEL extern "C" __global__ void
typedef const float *__restrict__ In;
typedef float *__restrict__ Out;

enum : unsigned { ITEMS = 256, EDGE = 16 };

KERNEL saxpy(uint4 sizes, In x, Out y) {
  const float a = __uint_as_float(sizes.x);
  const unsigned count = sizes.y, all = ITEMS * gridDim.x;
  for (unsigned at = threadIdx.x + ITEMS * blockIdx.x; at < count; at += all) y[at] += a * x[at];
}

KERNEL reduce(uint4 sizes, In values, Out sums) {
  __shared__ float tree[ITEMS];
  const unsigned count = sizes.x, all = ITEMS * gridDim.x, own = threadIdx.x;
  float total = 0.0f;
  for (unsigned at = own + ITEMS * blockIdx.x; at < count; at += all) total += values[at];
  tree[own] = total;
  __syncthreads();
  for (unsigned half = ITEMS >> 1; half; half >>= 1) {
    if (own < half) tree[own] += tree[own + half];
    __syncthreads();
  }
  if (!own) sums[blockIdx.x] = tree[0];
}

KERNEL stencil(uint4 sizes, In old, Out next) {
  const unsigned columns = sizes.x, rows = sizes.y;
  const unsigned column = threadIdx.x + 32 * blockIdx.x, row = threadIdx.y + 8 * blockIdx.y;
  if (column < columns && row < rows) {
    const unsigned at = column + columns * row;
    if (column && row && column + 1 != columns && row + 1 != rows) {
      next[at] = 0.5f * old[at] + 0.125f * (old[at - 1] + old[at + 1] + old[at - columns] + old[at + columns]);
    } else {
      next[at] = old[at];
    }
  }
}

KERNEL matmul(uint4 sizes, In left, In right, Out product) {
  __shared__ float of_left[EDGE][EDGE], of_right[EDGE][EDGE];
  const unsigned rows = sizes.x, columns = sizes.y, depth = sizes.z, u = threadIdx.x, v = threadIdx.y;
  const unsigned column = u + EDGE * blockIdx.x, row = v + EDGE * blockIdx.y;
  float total = 0.0f;
  for (unsigned done = 0; done < depth; done += EDGE) {
    of_left[v][u] = row < rows && done + u < depth ? left[depth * row + done + u] : 0.0f;
    of_right[v][u] = column < columns && done + v < depth ? right[columns * (done + v) + column] : 0.0f;
    __syncthreads();
    for (unsigned step = 0; step < EDGE; ++step) total += of_left[v][step] * of_right[step][u];
    __syncthreads();
  }
  if (row < rows && column < columns) product[columns * row + column] = total;
}
